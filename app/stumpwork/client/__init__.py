"""The Python client. Importing it loads no engine and no server."""
