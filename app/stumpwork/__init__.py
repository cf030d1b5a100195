"""The Python client of a Stumpwork service. scikit-learn's interface is `stumpwork.estimators`."""

lazy from stumpwork.client._client import Client
lazy from stumpwork.client._errors import (
    ApiError,
    JobError,
    StumpworkError,
    StumpworkWarning,
    UnreachableError,
)
lazy from stumpwork.client._frames import to_pandas
lazy from stumpwork.client._records import Alias, Dataset, Job, Model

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
