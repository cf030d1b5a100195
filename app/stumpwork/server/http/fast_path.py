"""Call endpoints directly. FastAPI's routing and dependencies take as long as predicting a row."""

from collections.abc import Awaitable, Callable, Collection
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.routing import iter_route_contexts
from starlette.types import ASGIApp, Receive, Scope, Send

# It takes the path's `model_id` and the request, and its route has no dependencies.
type Endpoint = Callable[[str, Request], Awaitable[Response]]


class FastPath:
    """Serves the routes of some of an API's endpoints, and passes other requests on."""

    def __init__(self, app: ASGIApp, api: FastAPI, endpoints: Collection[Endpoint]) -> None:
        self._app = app
        self._handlers: dict[Any, Any] = api.exception_handlers
        self._routes = [
            (method, route.path_regex, route.original_route, route.endpoint)
            for route in iter_route_contexts(api.routes)
            if route.endpoint and route.endpoint in endpoints
            for method in route.methods or ()
        ]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        for method, pattern, route, endpoint in self._routes:
            if method == scope.get("method") and (path := pattern.match(scope["path"])):
                scope["route"], scope["path_params"] = route, path.groupdict()
                request = Request(scope, receive, send)
                try:
                    response: Response = await endpoint(path["model_id"], request)
                except tuple(self._handlers) as error:
                    kind = next(each for each in type(error).__mro__ if each in self._handlers)
                    response = await self._handlers[kind](request, error)
                return await response(scope, receive, send)
        return await self._app(scope, receive, send)
