"""What the fork server of `forking.py` imports. No thread that a child needs may start here."""

from importlib import import_module

from stumpwork.server.startup import starting_up

with starting_up():
    for name in (
        "psycopg",
        "sklearn.datasets",
        "sqlalchemy.dialects.postgresql",
        "sqlalchemy.dialects.sqlite",
        "stumpwork.server.serving",
        "stumpwork.server.storage.migrate",
        "tests.forking",
    ):
        import_module(name)
