"""HTTP routes for every protocol."""

from fastapi import APIRouter

from stumpwork.server.protocols import mlflow, open_inference

router = APIRouter(tags=["Protocols"])
router.include_router(open_inference.router)
router.include_router(mlflow.router)
