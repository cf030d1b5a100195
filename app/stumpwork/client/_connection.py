"""HTTP to one service, with its failures turned into our errors."""

import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from random import uniform
from typing import Any, BinaryIO, Literal
from urllib.parse import quote

import httpx
from pydantic_core import PydanticSerializationError, to_json

from stumpwork.client._errors import ApiError, StumpworkError, UnreachableError

FileFormat = Literal["csv", "parquet", "json"]

_MEDIA_TYPES: dict[FileFormat, str] = {
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
    "json": "application/json",
}
DEFAULT_URL = "http://127.0.0.1:8000"
# A proxy named in the environment is for other machines, and would be shown the key.
_DIRECT = dict.fromkeys(f"all://{host}" for host in ("localhost", "127.0.0.1", "[::1]"))
_PROXY_LIMIT = (
    "A proxy in front of it limits the size of requests. In nginx, raise client_max_body_size."
)
_CONNECT_SECONDS = 10
_BUSY_SECONDS = 120  # of asking again, while the service is busy with other long calls


class Connection:
    def __init__(self, url: str | None, api_key: str | None, timeout: float | None) -> None:
        url = url or os.environ.get("STUMPWORK_URL") or DEFAULT_URL
        key = (api_key or os.environ.get("STUMPWORK_API_KEY", "")).strip()
        if not re.fullmatch(r"[!-~]*", key):
            raise StumpworkError("An API key has only ASCII letters, digits and punctuation.")
        try:
            self._http = httpx.Client(
                base_url=url if "://" in url else f"http://{url}",
                headers={"Authorization": f"Bearer {key}"} if key else None,
                timeout=httpx.Timeout(timeout, connect=_CONNECT_SECONDS),
                mounts=_DIRECT,
            )
        except httpx.InvalidURL as error:
            raise StumpworkError(f"{error}. Give an address such as {DEFAULT_URL}.") from error
        self.url = str(self._http.base_url.copy_with(userinfo=b"")).rstrip("/")

    def close(self) -> None:
        self._http.close()

    @contextmanager
    def stream(
        self,
        method: str,
        path: str,
        params: Mapping[str, Any] | None = None,
        *,
        json: Any = None,
        file: BinaryIO | None = None,
        accept: FileFormat | None = None,
    ) -> Iterator[httpx.Response]:
        """A successful answer, not yet read. Parameters that are None are left out."""
        headers = {"Accept": _MEDIA_TYPES[accept]} if accept else {}
        content: BinaryIO | bytes | None = file
        if json is not None:
            headers["Content-Type"] = _MEDIA_TYPES["json"]
            content = _to_json(json)
        given = {name: value for name, value in (params or {}).items() if value is not None}
        url = httpx.URL(path).copy_merge_params(given)
        if url.is_absolute_url:
            raise StumpworkError("Give a path, such as /v1/jobs: the key is for this service.")
        deadline = time.monotonic() + min(_BUSY_SECONDS, self._http.timeout.read or _BUSY_SECONDS)
        try:
            while True:
                with self._http.stream(method, url, content=content, headers=headers) as response:
                    if response.is_success:
                        yield response
                        return
                    refusal = self._refusal(response)
                if refusal.code != "busy" or time.monotonic() > deadline:
                    raise refusal
                # Unevenly, or those who were refused together would come back together.
                time.sleep(float(response.headers["Retry-After"]) * uniform(1, 1.5))
                if file is not None:
                    file.seek(0)
        except httpx.TransportError as error:
            cause = str(error).rstrip(".") or type(error).__name__
            raise UnreachableError(
                f"No answer from {self.url}: {cause}. Start the "
                "service with `stumpwork serve`, or give its address as STUMPWORK_URL."
            ) from error

    def json(
        self, method: str, path: str, params: Mapping[str, Any] | None = None, **content: Any
    ) -> Any:
        with self.stream(method, path, params, **content) as response:
            try:
                return response.json() if response.read() else None
            except ValueError:
                raise StumpworkError(f"{self.url} did not answer {path} in JSON.") from None

    def _refusal(self, response: httpx.Response) -> ApiError:
        status = response.status_code
        response.read()
        if response.headers.get("content-type") != "application/problem+json":
            message = f"{self.url} answered {status} {response.reason_phrase}."
            remedy = _PROXY_LIMIT if status == 413 else "Check that it is Stumpwork's address."
            return ApiError(f"{message} {remedy}", status, "unknown")
        problem = response.json()
        remedy = " This client reads it from STUMPWORK_API_KEY." * (status == 401)
        return ApiError(problem["detail"] + remedy, status, problem["code"], problem["errors"])


def _to_json(body: Any) -> bytes:
    def plain(value: Any) -> Any:
        if hasattr(value, "as_base_learner"):
            return value.as_base_learner()
        if hasattr(value, "tolist"):
            return value.tolist()
        raise TypeError(
            f"{value!r} cannot be sent as JSON. Give numbers, text, dates, lists, dicts or None."
        )

    try:
        return to_json(body, fallback=plain)
    except PydanticSerializationError as error:
        raise TypeError(str(error).rpartition("TypeError: ")[2]) from None


def path_to(collection: str, name: str, *rest: str) -> str:
    """A user's name stays one part of the path, whatever is in it."""
    if not name.strip(".") or "/" in name:
        raise StumpworkError(f"{name!r} is not an id or a name among {collection}.")
    return "/".join(["/v1", collection, quote(name, safe=""), *rest])
