"""The web application."""

import threading
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from stumpwork.server.aliases import routes as aliases
from stumpwork.server.dashboard import routes as dashboard
from stumpwork.server.datasets import routes as datasets
from stumpwork.server.http.access import KeyAuthentication, document_access
from stumpwork.server.http.body_limit import BodyLimit
from stumpwork.server.http.browser_guard import BrowserGuard
from stumpwork.server.http.fast_path import FastPath
from stumpwork.server.http.lanes import Lanes
from stumpwork.server.http.problems import PROBLEM_RESPONSES, add_handlers
from stumpwork.server.http.request_logging import RequestLogging
from stumpwork.server.jobs import routes as jobs
from stumpwork.server.models import routes as models
from stumpwork.server.monitoring import routes as monitoring
from stumpwork.server.predictions import routes as predictions
from stumpwork.server.protocols import mlflow, open_inference
from stumpwork.server.protocols import routes as protocols
from stumpwork.server.resources import Resources

_DESCRIPTION = """
Train and serve ensemble models in three calls. If the service has keys, press **Authorize** first.

1. **POST /v1/datasets** uploads a table. The examples here use sample tables, so you can skip it.
2. **POST /v1/jobs** trains. Set `wait` to 120, and copy `model_id` from the answer.
3. **GET /v1/models/{model_id}/predict** predicts. Its example row suits the iris examples.

Then **GET /v1/models/{model_id}** and its `/rounds` show why the model is what it is.
"""
_PREDICTING = predictions.predict_one_row, predictions.predict, open_inference.infer, mlflow.invoke


def create_app(resources: Resources, worker_is_ready: threading.Event | None) -> FastAPI:
    app = FastAPIOffline(
        title="Stumpwork",
        version=version("stumpwork"),
        description=_DESCRIPTION,
        redoc_url=None,  # its page fetches a logo from another host
        swagger_ui_parameters={"tryItOutEnabled": True, "validatorUrl": None},
        responses=PROBLEM_RESPONSES,
        generate_unique_id_function=lambda route: route.name,
        # Its spans and logs would hold queries and exceptions' messages, and so users' rows.
        telemetry={"tracing": False, "metrics": False, "logs": False},
        separate_input_output_schemas=False,
    )
    app.state.resources = resources
    app.state.lanes = Lanes.of(resources.settings)
    app.state.worker_is_ready = worker_is_ready
    add_handlers(app)
    # The last one added is the first to see a request.
    app.add_middleware(FastPath, app, _PREDICTING)
    app.add_middleware(BodyLimit, resources.settings)
    app.add_middleware(KeyAuthentication, resources)
    app.add_middleware(BrowserGuard, resources)
    app.add_middleware(RequestLogging)
    features = predictions, datasets, jobs, models, aliases, protocols, monitoring, dashboard
    for feature in features:
        app.include_router(feature.router)
    app.openapi_tags = [{"name": name} for name in ("Datasets", "Jobs", "Predictions", "Models")]
    describe = app.openapi

    def describe_fully() -> dict[str, Any]:
        document_access(document := describe())
        document["components"]["schemas"] |= jobs.EXTRA_SCHEMAS
        return document

    app.openapi = describe_fully  # type: ignore[method-assign]
    return app
