"""The files that let a job resume. They are removed when it ends."""

import time

from sqlalchemy import select

from stumpwork.server.storage.database import Database
from stumpwork.server.storage.files import Files
from stumpwork.server.storage.queue import ACTIVE
from stumpwork.server.storage.tables import JobRow

_FOLDER = "checkpoints"
_SUFFIX = ".safetensors"


class CheckpointStore:
    def __init__(self, database: Database, files: Files) -> None:
        self._database, self._files = database, files

    def write(self, job_id: str, content: bytes) -> None:
        with self._files.writing(f"{_FOLDER}/{job_id}-{time.time_ns()}{_SUFFIX}") as file:
            file.write(content)

    def keys(self, job_id: str) -> list[str]:
        """List a job's checkpoints, oldest first."""
        keys = self._files.keys(_FOLDER)
        return sorted(key for key in keys if _job_of(key) == job_id and key.endswith(_SUFFIX))

    def read(self, key: str) -> bytes:
        return b"".join(self._files.chunks(key))

    def remove_ended(self) -> None:
        if keys := self._files.keys(_FOLDER):
            with self._database.transaction() as session:
                active = {*session.scalars(select(JobRow.id).where(JobRow.status.in_(ACTIVE)))}
            for key in keys:
                if _job_of(key) not in active:
                    self._files.delete(key)


def _job_of(key: str) -> str:
    return key.removeprefix(f"{_FOLDER}/").partition("-")[0]
