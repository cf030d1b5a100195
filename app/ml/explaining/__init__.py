"""Why a model says what it does: for one row, and along one column."""
