"""HTTP routes for health checks and metrics."""

from typing import Literal

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel, Field

from stumpwork.errors import UnavailableError
from stumpwork.server.http.lanes import lanes_of
from stumpwork.server.http.parameters import ResourcesDep
from stumpwork.server.monitoring.metrics import exposition

router = APIRouter(tags=["Service"])

# The threads that other routes share may all be taken.
_OWN_THREADS = CapacityLimiter(4)


class Health(BaseModel):
    status: Literal["ok"] = Field(description="The API is up.")
    worker: Literal["starting", "ready", "none"] = Field(
        description="This process's worker. Jobs stay queued while it starts."
    )


@router.get("/health")
async def health(request: Request) -> Health:
    """Liveness: answers as soon as the API is up, whatever the state of the database."""
    if (worker_is_ready := request.app.state.worker_is_ready) is None:
        return Health(status="ok", worker="none")
    return Health(status="ok", worker="ready" if worker_is_ready.is_set() else "starting")


@router.get("/ready")
async def ready(request: Request, resources: ResourcesDep) -> Health:
    """Readiness: 503 while the database or the store is down, or the process is stopping."""
    if resources.stopping.is_set():
        raise UnavailableError("stopping", "This process is shutting down. Use another.")
    await to_thread.run_sync(resources.refresh, limiter=_OWN_THREADS)
    await to_thread.run_sync(resources.files.check, limiter=_OWN_THREADS)
    return await health(request)


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(request: Request, resources: ResourcesDep) -> PlainTextResponse:
    """Metrics in Prometheus's text format."""
    text = await to_thread.run_sync(exposition, resources, lanes_of(request), limiter=_OWN_THREADS)
    return PlainTextResponse(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
