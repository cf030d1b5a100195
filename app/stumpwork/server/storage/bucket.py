"""Files in an S3 bucket. obstore and polars both take their settings from the AWS_* variables."""

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl
from obstore.exceptions import BaseError
from obstore.store import S3Store

from stumpwork.errors import UnavailableError
from stumpwork.server.storage.files import Query

# The libraries would keep a request waiting for minutes.
_RETRIES = 3
_ENDPOINT_VARIABLES = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")  # the first wins

logger = logging.getLogger(__name__)


class Bucket:
    def __init__(self, url: str, staging: Path) -> None:
        self._url, self._staging = url, staging
        endpoint = next(filter(None, map(os.environ.get, _ENDPOINT_VARIABLES)), "")
        # Told this, both libraries choose alike, and polars does not ask Amazon for a region.
        self._endpoint: dict[str, Any] = {"endpoint": endpoint} if endpoint else {}
        self._store = S3Store.from_url(
            url,
            **self._endpoint,
            disable_bulk_delete=True,  # some stores lack it, and files go one at a time anyway
            client_options={"allow_http": endpoint.startswith("http://"), "timeout": "10m"},
            retry_config={"max_retries": _RETRIES, "retry_timeout": timedelta(seconds=10)},
        )

    @contextmanager
    def writing(self, key: str) -> Iterator[BinaryIO]:
        with tempfile.TemporaryFile(dir=self._staging) as file:
            yield file
            file.seek(0)
            with _as_unavailable():
                self._store.put(key, file)

    def chunks(self, key: str) -> Iterator[bytes]:
        with _as_unavailable():
            yield from map(bytes, self._store.get(key))

    def read_parquet(self, key: str, query: Query) -> pl.DataFrame:
        scan = pl.scan_parquet(
            f"{self._url}/{key}",
            glob=False,
            hive_partitioning=False,
            credential_provider=None,
            storage_options={"max_retries": _RETRIES, **self._endpoint},
        )
        with _as_unavailable():
            return query(scan).collect()

    def keys(self, folder: str) -> list[str]:
        with _as_unavailable():
            return [each["path"] for each in self._store.list(folder).collect()]

    def delete(self, key: str) -> None:
        with suppress(FileNotFoundError), _as_unavailable():
            self._store.delete(key)

    def check(self) -> None:
        self.keys("none")


@contextmanager
def _as_unavailable() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise
    except (BaseError, OSError) as error:
        # What follows is the server's own answer, which can echo the credentials' id.
        logger.error("The bucket failed: %s", str(error).partition("<")[0].partition("\n")[0])
        raise UnavailableError(
            "store_unavailable",
            "The S3 bucket did not answer, or refused. Try again; if this lasts, check "
            "STUMPWORK_STORE_URL and the AWS_* variables.",
        ) from error
