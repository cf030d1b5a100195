"""The Python client of a Stumpwork service."""

from stumpwork._client import Client
from stumpwork._errors import (
    ApiError,
    JobError,
    StumpworkError,
    StumpworkWarning,
    UnreachableError,
)
from stumpwork._frames import to_pandas
from stumpwork._records import Alias, Dataset, Job, Model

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
