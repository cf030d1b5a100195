"""The methods, one to a module or folder."""
