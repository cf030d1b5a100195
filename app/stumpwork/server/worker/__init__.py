"""Claims jobs from the database queue and runs them in other processes."""
