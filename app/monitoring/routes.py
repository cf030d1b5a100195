"""HTTP routes for health checks and metrics."""

from typing import Literal

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel, Field

from app.errors import UnavailableError
from app.monitoring.metrics import exposition
from app.web.parameters import Shared

router = APIRouter(tags=["Service"])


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
async def ready(request: Request, shared: Shared) -> Health:
    """Readiness: 503 while the database or the store is down, or the process is stopping."""
    if shared.stopping.is_set():
        raise UnavailableError("stopping", "This process is shutting down. Use another.")
    await run_in_threadpool(shared.catch_up)
    await run_in_threadpool(shared.files.check)
    return await health(request)


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(shared: Shared) -> PlainTextResponse:
    """Metrics in Prometheus's text format."""
    return PlainTextResponse(exposition(shared), media_type=CONTENT_TYPE_PLAIN_0_0_4)
