"""Tell a full disk from an outage, whichever layer reported it."""

import errno
import sqlite3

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
    """Whether the same call may work in a while."""
    if isinstance(error, exc.DBAPIError) and error.connection_invalidated:
        return True
    is_transient = isinstance(error, exc.OperationalError | exc.TimeoutError | UnavailableError)
    return is_transient and not is_disk_full(error)


def outage_cause(error: BaseException) -> str:
    """For the log. The driver's first line names the trouble; later ones can quote rows."""
    return str(getattr(error, "orig", error)).partition("\n")[0]
