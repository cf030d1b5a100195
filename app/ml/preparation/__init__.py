"""From a spec and a table to the rows, columns and splits that learners see."""
