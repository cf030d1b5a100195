"""Refuse a request body that is too large. FastAPI's own limit would answer in plain text."""

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stumpwork.server.http.headers import header, is_json
from stumpwork.server.settings import Settings

_MAX_SPEC_BYTES = 2**20
_CALLS_WITH_ROWS = ("/predict", "/invocations", "/infer", "/weak-learner")


class BodyLimit:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._settings = settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] == "GET":
            return await self._app(scope, receive, send)
        limit, remedy = self._limit(scope)
        declared, received = int(header(scope, b"content-length") or 0), 0

        async def receive_within_limit() -> Message:
            nonlocal received
            if declared <= limit:
                message = await receive()
                received += len(message.get("body", b""))
                if received <= limit:
                    return message
            # FastAPI turns any other exception from here into a 400.
            raise HTTPException(413, f"The request is over the limit of {limit:,} bytes. {remedy}")

        return await self._app(scope, receive_within_limit, send)

    def _limit(self, scope: Scope) -> tuple[int, str]:
        path = scope["path"]
        if path == "/v1/models":  # it is checked in memory, and has to fit there to be served
            limit = max(self._settings.model_cache_bytes, self._settings.max_json_bytes)
            return limit, "To take so large a model, raise STUMPWORK_MODEL_CACHE_BYTES."
        is_prediction = path.endswith("/predict")
        is_file = path == "/v1/datasets" or (is_prediction and not is_json(scope))
        setting = "max_upload_bytes" if is_file else "max_json_bytes"
        limit = getattr(self._settings, setting)
        holds_data = is_file or path.endswith(_CALLS_WITH_ROWS)
        if not holds_data and limit > _MAX_SPEC_BYTES:
            return _MAX_SPEC_BYTES, "A spec names columns, and holds no rows: upload those."
        return limit, f"Send less, or raise STUMPWORK_{setting.upper()}."
