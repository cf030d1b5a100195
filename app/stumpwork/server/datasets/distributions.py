"""Histograms and value counts of a dataset's columns."""

import numpy as np
import polars as pl

from stumpwork.engine.arrays import Floats
from stumpwork.reading.table import Column
from stumpwork.server.datasets import service
from stumpwork.server.datasets.schemas import Distribution
from stumpwork.server.paging import Page, Paging
from stumpwork.server.resources import Resources
from stumpwork.server.storage.dataset_store import columns_of

_N_BINS, _MAX_INTEGER_BINS, _MAX_VALUES = 20, 30, 12


def distributions(resources: Resources, dataset_id: str, paging: Paging) -> Page[Distribution]:
    dataset = service.record(resources, dataset_id)
    columns = columns_of(dataset)
    page = paging.of(len(columns))
    items = [
        _distribution(column, cells.drop_nulls().alias("value"))
        for column, cells in resources.datasets.by_column(dataset, columns[page.start : page.stop])
    ]
    return Page[Distribution].at(page, len(columns), items)


def _distribution(column: Column, cells: pl.Series) -> Distribution:
    is_ordered = column.type in ("number", "datetime")
    cells = cells.filter(cells.is_finite()) if cells.dtype.is_float() else cells
    if is_ordered and len(cells) and column.n_distinct > _MAX_VALUES:
        numbers = cells.to_physical().cast(pl.Float64).to_numpy()
        edges = _edges(numbers, column.type == "number")
        shown = pl.Series(edges).cast(cells.dtype if column.type == "datetime" else pl.Float64)
        return Distribution(
            column=column.name,
            edges=shown.to_list(),
            counts=np.histogram(numbers, edges)[0].tolist(),
            typical=_median(cells),
        )
    counts = cells.value_counts().sort("count", "value", descending=[True, False])
    commonest = counts.sort("value") if is_ordered else counts.head(_MAX_VALUES)
    typical = None if not len(cells) else _median(cells) if is_ordered else counts["value"][0]
    return Distribution(
        column=column.name,
        values=commonest["value"].to_list(),
        counts=commonest["count"].to_list(),
        typical=typical,
    )


def _edges(numbers: Floats, may_be_integers: bool) -> Floats:
    low, high = numbers.min(), numbers.max()
    if may_be_integers and max(-low, high) < 2**52 and (numbers == numbers.round()).all():
        # Bins that held unequal numbers of whole values would show spikes that are not there.
        width = np.ceil((high - low + 1) / _MAX_INTEGER_BINS)
        return np.arange(low, high + width + 1, width, dtype=np.float64)
    # Quartered, since the range itself can overflow.
    edges: Floats = 4 * np.linspace(low / 4, high / 4, _N_BINS + 1)
    return edges


def _median(cells: pl.Series) -> object:
    middle = (len(cells) - 1) // 2
    return cells[int(np.argpartition(cells.to_numpy(), middle)[middle])]
