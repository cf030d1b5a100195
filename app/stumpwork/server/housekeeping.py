"""Background tasks that every process repeats. Any number may run them at once."""

import logging
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from sqlalchemy import select

from stumpwork.server.resources import Resources
from stumpwork.server.storage.failures import is_disk_full, is_outage, outage_cause
from stumpwork.server.storage.idempotency import remove_expired_keys
from stumpwork.server.storage.queue import Claim
from stumpwork.server.storage.tables import JobRow

_REFRESH_SECONDS = 0.25
_CLEAN_UP_SECONDS = 60
_STALE_UPLOAD_SECONDS = 3_600

logger = logging.getLogger(__name__)


def start_housekeeping(resources: Resources) -> None:
    _repeat(resources, resources.refresh, _REFRESH_SECONDS)
    _repeat(resources, lambda: clean_up(resources), _CLEAN_UP_SECONDS)


def clean_up(resources: Resources) -> None:
    """Remove what has expired, and what killed processes left behind."""
    for folder in resources.settings.upload_dir.glob("*"):
        with suppress(FileNotFoundError):
            touched = max(path.stat().st_mtime for path in (folder, *folder.iterdir()))
            if time.time() - touched > _STALE_UPLOAD_SECONDS:
                shutil.rmtree(folder, ignore_errors=True)
    remove_working_files(resources)
    resources.datasets.remove_loose()
    with resources.database.transaction() as session:
        remove_expired_keys(session)
    resources.database.erase_deleted()


def remove_working_files(resources: Resources) -> None:
    if folders := list(resources.settings.scratch_dir.glob("*")):
        with resources.database.transaction() as session:
            running = select(JobRow.id, JobRow.attempt).where(JobRow.status == "running")
            in_use = {Claim(*row).folder for row in session.execute(running)}
        for folder in folders:
            if folder.name not in in_use:
                shutil.rmtree(folder, ignore_errors=True)
    resources.checkpoints.remove_ended()


def _repeat(resources: Resources, task: Callable[[], None], seconds: float) -> None:
    def loop() -> None:
        failing = False
        while not resources.stopping.is_set():
            try:
                task()
                failing = False
            except Exception as error:
                if not is_outage(error) and not is_disk_full(error):
                    logger.exception("A background chore failed.")
                elif not failing:
                    logger.warning("A background chore has to wait: %s", outage_cause(error))
                failing = True
            resources.stopping.wait(seconds)

    threading.Thread(target=loop, daemon=True).start()
