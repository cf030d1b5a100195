"""The web application."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Literal

from fastapi import FastAPI
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from fastapi_offline import FastAPIOffline
from pydantic import BaseModel, Field

from app.datasets import routes as datasets
from app.jobs import routes as jobs
from app.models import routes as models
from app.predictions import routes as predictions
from app.resources import Resources
from app.web.body_limit import BodyLimit
from app.web.problems import PROBLEM_RESPONSES, add_handlers
from app.web.security import BrowserGuard
from app.web.uploads import remove_stale_uploads
from app.worker.supervisor import Supervisor

_DESCRIPTION = """
Train and serve ensemble models in three calls.

1. **POST /v1/datasets** uploads a table. The examples here use sample tables, so you can skip it.
2. **POST /v1/jobs** trains. Set `wait` to 120, and copy `model_id` from the answer.
3. **GET /v1/models/{model_id}/predict** predicts. Its example row suits the iris examples.

Then **GET /v1/models/{model_id}** and its `/rounds` show why the model is what it is.
"""


class Health(BaseModel):
    status: Literal["ok"] = Field(description="The API is up.")
    worker: Literal["starting", "ready", "none"] = Field(
        description="This process's worker. Jobs stay queued while it starts."
    )


def create_app(resources: Resources) -> FastAPI:
    supervisor = Supervisor(resources) if resources.settings.workers else None

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        remove_stale_uploads(resources.settings.upload_dir)
        if supervisor is None:
            yield
            return
        thread = threading.Thread(target=supervisor.run, name="supervisor")
        thread.start()
        try:
            yield
        finally:
            supervisor.stop()
            await run_in_threadpool(thread.join)

    app = FastAPIOffline(
        title="Stumpwork",
        version=version("stumpwork"),
        description=_DESCRIPTION,
        redoc_url=None,  # its page fetches a logo from another host
        swagger_ui_parameters={"tryItOutEnabled": True, "validatorUrl": None},
        responses=PROBLEM_RESPONSES,
        generate_unique_id_function=lambda route: route.name,
        separate_input_output_schemas=False,
        lifespan=lifespan,
    )
    app.state.resources = resources
    add_handlers(app)
    app.add_middleware(BodyLimit, resources.settings)
    app.add_middleware(BrowserGuard, resources.settings)
    for feature in (predictions, datasets, jobs, models):
        app.include_router(feature.router)
    app.openapi_tags = [{"name": name} for name in ("Datasets", "Jobs", "Predictions", "Models")]

    @app.get("/health", tags=["Service"])
    async def health() -> Health:
        """Answers as soon as the API is up."""
        if supervisor is None:
            return Health(status="ok", worker="none")
        return Health(status="ok", worker="ready" if supervisor.ready.is_set() else "starting")

    @app.get("/", include_in_schema=False)
    async def home() -> RedirectResponse:
        return RedirectResponse("/docs")

    return app
