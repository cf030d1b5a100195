"""From a table to the Dataset that methods learn from."""
