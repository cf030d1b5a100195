"""Partial dependence, over a sample of a stored dataset."""

import numpy as np

from stumpwork.budget import charge, stop_if_abandoned
from stumpwork.engine.arrays import Floats
from stumpwork.errors import InvalidInputError, Notice, closest, listing, quoted
from stumpwork.inspection.partial_dependence import partial_dependence
from stumpwork.inspection.sample import sampled_rows
from stumpwork.reading.grid import CHUNK_CELLS
from stumpwork.server.datasets import service as datasets
from stumpwork.server.models import service as models
from stumpwork.server.predictions import costs
from stumpwork.server.predictions.dataset_view import DatasetView
from stumpwork.server.predictions.schemas import Dependence
from stumpwork.server.resources import Resources

_SECONDS_PER_CELL, _SECONDS_PER_OUTPUT = 2e-8, 3e-8


def dependence_on_column(
    resources: Resources,
    model_id: str,
    column: str,
    dataset_id: str | None,
    n_rows: int,
    n_points: int,
) -> Dependence:
    model = models.load(resources, model_id)
    names = [feature.name for feature in model.encoder.features]
    if column not in names:
        meant = closest(column, names)
        hint = f"Did you mean {quoted(meant)}?" if meant else f"It uses {listing(names, 30)}."
        raise InvalidInputError(
            "unknown_column",
            f"The model does not use {quoted(column)}, so nothing depends on it. {hint}",
            [{"column": column}],
        )
    dataset = (
        datasets.record_for_request(resources, dataset_id)
        if dataset_id
        else models.training_dataset(
            resources, models.get(resources, model_id), "give a dataset_id with its columns"
        )
    )
    n_rows = min(n_rows, max(CHUNK_CELLS // max(len(names), len(model.target.classes)), 1))
    n_sampled = min(n_rows, dataset.n_rows)
    sorting = n_sampled * max(len(model.target.classes), 1) * _SECONDS_PER_OUTPUT
    charge(n_points * (costs.predicting_seconds(model, n_sampled) + sorting))

    def sample() -> tuple[tuple[Floats, list[Notice]], int]:
        rows, start, taken = sampled_rows(dataset.n_rows, n_rows), 0, []
        warnings: list[Notice] = []
        for batch in DatasetView(resources.datasets, dataset, model).batches([], warnings):
            stop_if_abandoned()
            end = start + batch.values.shape[1]
            taken.append(batch.values[:, rows[(rows >= start) & (rows < end)] - start])
            start = end
        encoded = np.hstack(taken)
        return (encoded, warnings), encoded.nbytes

    # People go through the columns one by one. A retyped dataset has a new key.
    key = model_id, dataset.id, dataset.key, n_rows
    if resources.replays.peek(key) is None:  # waiting for another call's sample takes as long
        charge(len(names) * (dataset.n_rows * _SECONDS_PER_CELL + costs.SECONDS_PER_COLUMN_READ))
    encoded, warnings = resources.replays.get(key, sample)
    return Dependence(
        model_id=model_id,
        column=column,
        type=model.encoder.features[names.index(column)].type,
        classes=model.target.classes or None,
        n_rows=encoded.shape[1],
        points=partial_dependence(model, names.index(column), encoded, n_points),
        warnings=warnings if dataset_id else [],
    )
