"""What the client raises, and what it warns of."""

import os
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from stumpwork.client._records import Job, Notice


class StumpworkError(Exception):
    """Any error of the client. Its text gives the cause and the remedy."""

    def __str__(self) -> str:
        return str(self.args[0])


class UnreachableError(StumpworkError):
    """The service did not answer."""


class ApiError(StumpworkError):
    """The service refused a call. `code` is for programs, and `errors` says where."""

    def __init__(
        self, message: str, status: int, code: str, errors: Sequence[dict[str, Any]] = ()
    ) -> None:
        super().__init__(message, status, code, errors)
        self.status, self.code, self.errors = status, code, errors


class JobError(StumpworkError):
    """A job that was waited for failed or was cancelled."""

    def __init__(self, message: str, job: Job) -> None:
        super().__init__(message, job)
        self.job, self.code = job, job.error.code if job.error else job.status


class StumpworkWarning(UserWarning):
    """The call worked, and the service has something to say about the result."""


def warn_of(notices: Iterable[Notice | dict[str, str]], prefix: str = "") -> None:
    """Each warning is put down to the line that called Stumpwork."""
    ours = (f"{Path(__file__).parents[1]}{os.sep}",)
    for notice in notices:
        message = prefix + Notice.model_validate(notice).message
        warnings.warn(message, StumpworkWarning, skip_file_prefixes=ours)
