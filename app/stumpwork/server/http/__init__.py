"""HTTP matters that every route shares."""
