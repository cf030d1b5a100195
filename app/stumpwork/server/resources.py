"""The database, stores and caches that the services share within one process."""

import threading
from collections.abc import Callable, Iterator
from itertools import batched
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from stumpwork.server.settings import Settings
from stumpwork.server.storage.cache import Cache
from stumpwork.server.storage.checkpoint_store import CheckpointStore
from stumpwork.server.storage.counters import count_changes
from stumpwork.server.storage.database import Database
from stumpwork.server.storage.dataset_store import DatasetStore
from stumpwork.server.storage.files import Files, Folder
from stumpwork.server.storage.keys import Keyring
from stumpwork.server.storage.records import is_generated_id
from stumpwork.server.storage.tables import AliasRow, DatasetRow, ModelRow, Record
lazy from stumpwork.model import Model  # it loads numba, which most commands do not need
lazy from stumpwork.server.storage.bucket import Bucket

_REPLAY_CACHE_BYTES = 256 * 2**20
_IDS_PER_QUERY = 10_000


class Resources:
    def __init__(self, settings: Settings) -> None:
        # Private to the user who runs the service: it holds their data.
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.settings = settings
        self.database = Database(settings.database)
        self.files = _open_files(settings)
        self.datasets = DatasetStore(self.database, self.files)
        self.checkpoints = CheckpointStore(self.database, self.files)
        self.keys = Keyring(settings.api_key)
        self.models: Cache[Model] = Cache(settings.model_cache_bytes)
        # Results computed from a model and a dataset, whose ids come first in each key.
        self.replays: Cache[Any] = Cache(_REPLAY_CACHE_BYTES)
        self._aliases: dict[str, str] = {}
        # These wake this process's worker, and its waiting requests, before their next poll.
        self.job_submitted = threading.Event()
        self.job_waiters: set[Callable[[], object]] = set()
        self.stopping = threading.Event()
        self.n_streams = 0  # only changed on the event loop
        self._n_changes: int | None = None
        self._refresh_lock = threading.Lock()

    def announce_job_ended(self) -> None:
        for wake in self.job_waiters.copy():
            wake()

    def resolve(self, name: str) -> str:
        """Return the model id that an alias stands for. Any other name comes back as it is."""
        if not is_generated_id(name):
            self.refresh()
        return self._aliases.get(name, name)

    def cached_model(self, name: str) -> tuple[str, Model] | None:
        """Return the id and model for an id or alias, or None if it is not in memory."""
        model_id = self._aliases.get(name, name)
        model = self.models.peek(model_id)
        return None if model is None else (model_id, model)

    def refresh(self) -> None:
        """Reload keys and aliases, and drop stale cache entries, if any process changed them."""
        with self._refresh_lock, self.database.transaction() as session:
            if (n_changes := count_changes(session)) != self._n_changes:
                self.keys.reload(session)
                self._aliases = {row.id: row.model_id for row in session.scalars(select(AliasRow))}
                self.models.invalidate(lambda cached: _changed_models(session, cached))
                self.replays.invalidate(lambda cached: _orphaned_replays(session, cached))
                self._n_changes = n_changes


def _open_files(settings: Settings) -> Files:
    if settings.store_url is None:
        return Folder(settings.data_dir)
    return Bucket(settings.store_url, settings.data_dir)


def _changed_models(session: Session, cached: dict[str, Model]) -> set[str]:
    ready = select(ModelRow.id, ModelRow.threshold).filter_by(status="ready")
    rows = _having_ids(session, ModelRow, ready, [*cached])
    return {*cached} - {
        each for each, threshold in rows if cached[each].decision.threshold == threshold
    }


def _orphaned_replays(session: Session, cached: dict[Any, Any]) -> list[Any]:
    def existing(table: type[Record], ids: list[str]) -> set[str]:
        return {row.id for row in _having_ids(session, table, select(table.id), ids)}

    models = existing(ModelRow, [key[0] for key in cached])
    datasets = existing(DatasetRow, [key[1] for key in cached])
    return [key for key in cached if key[0] not in models or key[1] not in datasets]


def _having_ids(session: Session, table: type[Record], query: Any, ids: list[str]) -> Iterator[Any]:
    for batch in batched(ids, _IDS_PER_QUERY, strict=False):
        yield from session.execute(query.where(table.id.in_(batch)))
