"""The Python client of a Stumpwork service."""

from stumpwork.client._client import Client
from stumpwork.client._errors import (
    ApiError,
    JobError,
    StumpworkError,
    StumpworkWarning,
    UnreachableError,
)
from stumpwork.client._frames import to_pandas
from stumpwork.client._records import Alias, Dataset, Job, Model

__all__ = [
    "Alias",
    "ApiError",
    "Client",
    "Dataset",
    "Job",
    "JobError",
    "Model",
    "StumpworkError",
    "StumpworkWarning",
    "UnreachableError",
    "to_pandas",
]
