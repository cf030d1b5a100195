"""HTTP routes for every protocol."""

from fastapi import APIRouter

from stumpwork.server.protocols import inference, mlflow

router = APIRouter(tags=["Protocols"])
router.include_router(inference.router)
router.include_router(mlflow.router)
