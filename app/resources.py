"""What the services share within one process."""

import threading
from typing import Any

from app.ml.model import Model
from app.settings import Settings
from app.storage.cache import Cache
from app.storage.database import Database
from app.storage.dataset_store import DatasetStore

_REPLAY_CACHE_BYTES = 256 * 2**20


class Resources:
    def __init__(self, settings: Settings) -> None:
        # Private to the user who runs the service: it holds their data.
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.settings = settings
        self.database = Database(settings.database)
        self.datasets = DatasetStore(settings.data_dir / "datasets")
        self.models: Cache[Model] = Cache(settings.model_cache_bytes)
        self.replays: Cache[Any] = Cache(_REPLAY_CACHE_BYTES)
        # Spares a worker in this process the wait for its next look at the queue.
        self.job_submitted = threading.Event()
