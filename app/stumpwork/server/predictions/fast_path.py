"""Answer a one-row GET for a cached model without FastAPI, which would double its time."""

import re

from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from stumpwork.server.http.lanes import INLINE_SECONDS
from stumpwork.server.predictions.costs import predicting_seconds
from stumpwork.server.predictions.routes import ONE_ROW, predict_row, query_pairs
from stumpwork.server.resources import Resources

_PATH = re.compile(ONE_ROW.replace("{model_id}", "([^/]+)"))


class OneRowFastPath:
    def __init__(self, app: ASGIApp, resources: Resources) -> None:
        self._app, self._resources = app, resources
        self._route = Route(ONE_ROW, app)  # for the log and the metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = _PATH.fullmatch(scope["path"]) if scope.get("method") == "GET" else None
        # Requests with options go through FastAPI, where mistakes in them are explained.
        query = scope.get("query_string", b"")
        has_options = b"$" in query or b"%24" in query
        held = self._resources.cached_model(path[1]) if path and not has_options else None
        if held is None or predicting_seconds(held[1], 1) > INLINE_SECONDS:
            return await self._app(scope, receive, send)
        scope.update(route=self._route, path_params={"model_id": held[0]})
        return await predict_row(*held, query_pairs(query))(scope, receive, send)
