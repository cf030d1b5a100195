"""The Idempotency-Key header, for calls that create something."""

from collections.abc import Callable
from typing import Annotated

from fastapi import Depends, Header, Request, Response

from stumpwork.server.http.parameters import ResourcesDep
from stumpwork.server.storage.idempotency import IdempotencyKey, digest


class Idempotency:
    def __init__(
        self,
        request: Request,
        response: Response,
        resources: ResourcesDep,
        idempotency_key: Annotated[
            str | None,
            Header(
                min_length=1,
                max_length=255,
                description="Any unique text. For 24 hours, the same request with the same key "
                "creates nothing more, and gets what the first one created.",
            ),
        ] = None,
    ) -> None:
        # Each API key has its own, so that one caller cannot get another's answer.
        self.key = idempotency_key and digest(request.scope.get("key_id"), idempotency_key)
        self._path, self._response, self._database = request.url.path, response, resources.database

    def create[Created](
        self,
        describe: Callable[[], object],
        create: Callable[[IdempotencyKey], Created],
        get: Callable[[str], Created],
    ) -> Created:
        """Create a record once per key. `describe` returns JSON that identifies the request."""
        key = IdempotencyKey(self.key, digest(self._path, describe()) if self.key else "")
        created = key.run_once(self._database, lambda: create(key), get)
        if key.replayed:
            self._response.headers["Idempotent-Replayed"] = "true"
        return created


IdempotencyDep = Annotated[Idempotency, Depends()]
