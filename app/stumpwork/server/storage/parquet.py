"""Write Parquet, reporting a full disk as an OSError."""

import os
import re
from typing import IO

import polars as pl


def write_uncompressed(frame: pl.DataFrame, file: IO[bytes]) -> None:
    try:
        # Measured numbers hardly compress, and trying takes longer than writing them.
        frame.write_parquet(file, compression="uncompressed", statistics=False)
    except (pl.exceptions.PolarsError, OSError) as error:
        # polars gives the system's error number only in its message.
        if number := re.search(r"\(os error (\d+)\)", str(error)):
            raise OSError(int(number[1]), os.strerror(int(number[1]))) from error
        raise
