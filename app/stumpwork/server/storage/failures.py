"""Tell a full disk from an outage, whichever layer reported it."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import exc

from stumpwork.errors import UnavailableError

FULL_DISK = (
    "The disk is full, so nothing was stored. Delete datasets or models, or make room on the disk, "
    "and try again."
)
_POSTGRES_DISK_FULL = "53100"


def is_disk_full(error: BaseException) -> bool:
    if isinstance(error, exc.DBAPIError):
        return (
            getattr(error.orig, "sqlite_errorcode", None)
            in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE)
            or getattr(error.orig, "sqlstate", None) == _POSTGRES_DISK_FULL
        )
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def is_outage(error: BaseException) -> bool:
    """Whether an error is temporary, so that the same call may work later."""
    if isinstance(error, exc.DBAPIError) and error.connection_invalidated:
        return True
    is_transient = isinstance(error, exc.OperationalError | exc.TimeoutError | UnavailableError)
    return is_transient and not is_disk_full(error)


@contextmanager
def suppress_outages() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not is_outage(error):
            raise


def outage_cause(error: BaseException) -> str:
    """Return the error's first line, for the log. Later lines can quote users' rows."""
    return str(getattr(error, "orig", error)).partition("\n")[0]
