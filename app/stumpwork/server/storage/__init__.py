"""Records in the database, and tables in the dataset store."""
