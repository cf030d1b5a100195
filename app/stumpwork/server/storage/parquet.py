"""Write Parquet so that a full disk shows as one."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import polars as pl


def write_uncompressed(frame: pl.DataFrame, file: IO[bytes]) -> None:
    with system_errors():
        # Measured numbers hardly compress, and trying takes longer than writing them.
        frame.write_parquet(file, compression="uncompressed", statistics=False)


@contextmanager
def system_errors() -> Iterator[None]:
    """polars gives the system's error number only in words."""
    try:
        yield
    except (pl.exceptions.PolarsError, OSError) as error:
        if number := re.search(r"\(os error (\d+)\)", str(error)):
            raise OSError(int(number[1]), os.strerror(int(number[1]))) from error
        raise
