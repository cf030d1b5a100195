"""Read a stored dataset with the column names and types that a model expects."""

from collections.abc import Collection, Iterator
from functools import partial

from stumpwork.errors import Notice
from stumpwork.model import Model
from stumpwork.reading.column_warnings import about_fractions
from stumpwork.reading.grid import chunk_slices
from stumpwork.reading.reader import (
    ReadResult,
    match_stored_names,
    typed_like,
    with_sheet_percentages,
)
from stumpwork.reading.table import Table, unknown_column
from stumpwork.server.predictions.batches import Batch, require_kept
from stumpwork.server.predictions.encoding import ChunkEncoder, require_features
from stumpwork.server.storage.dataset_store import DatasetStore, Retrying, columns_of
from stumpwork.server.storage.tables import DatasetRow


class DatasetView:
    def __init__(
        self,
        store: DatasetStore,
        dataset: DatasetRow,
        model: Model,
        retrying: Retrying = lambda load: load(),
    ) -> None:
        self.model, self.n_rows = model, dataset.n_rows
        self._load, self._retrying = partial(store.load, dataset, with_sources=True), retrying
        own, known = columns_of(dataset), [column.name for column in model.columns]
        names = match_stored_names(
            [each.name for each in own], dataset.reading, known, model.encoder.names
        )
        self._own_names = {name: each.name for name, each in zip(names, own, strict=True)}
        self._columns = [
            each.model_copy(update={"name": name}) for name, each in zip(names, own, strict=True)
        ]
        trained = with_sheet_percentages(model.columns, dataset.reading)
        self._typing = {each.name: each for each in (*self._columns, *trained)}
        require_features(model, names, "The dataset")

    def columns(self, names: Collection[str]) -> Table:
        """Load whole columns, such as the target."""
        return self._typed(self._stored(names, None), names, 0)

    def batches(
        self, keep: list[str], warnings: list[Notice], slices: list[slice] | None = None
    ) -> Iterator[Batch]:
        """Load and encode the rows in chunks. `warnings` is filled after the last batch."""
        require_kept(keep, list(self._own_names), "The dataset")
        encoder, features = ChunkEncoder(self.model), self.model.encoder.names
        for rows in slices or chunk_slices(self.n_rows, len(features) + len(keep)):
            stored = self._stored({*features, *keep}, rows)
            typed = self._typed(stored, features, rows.start)
            read = ReadResult(typed, {}, about_fractions(typed), {}, rows.start)
            yield Batch(encoder.encode(read), {name: stored.series(name) for name in keep})
        warnings += encoder.warnings()

    def _stored(self, names: Collection[str], rows: slice | None) -> Table:
        for name in {*names} - self._own_names.keys():
            raise unknown_column(name, list(self._own_names), "column")
        own = {self._own_names[name] for name in names}
        stored = self._retrying(lambda: self._load(own, rows))
        # The dataset may have been corrected meanwhile, so the types are those that were loaded.
        named = zip(stored.columns, self._columns, strict=True)
        return Table(
            [each.model_copy(update={"name": its.name}) for each, its in named], stored.frame
        )

    def _typed(self, stored: Table, names: Collection[str], first_row: int) -> Table:
        return typed_like(stored, [self._typing[name] for name in sorted(names)], first_row)
