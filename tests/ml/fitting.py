"""Train in this process, without the service around it."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl
from pydantic import TypeAdapter

from stumpwork.execution.compute import Compute
from stumpwork.execution.progress import Progress
from stumpwork.features.dataset import encode_rows
from stumpwork.features.inputs import Inputs
from stumpwork.inspection.replay import Replay
from stumpwork.methods.registry import Spec
from stumpwork.reading import reader
from stumpwork.training import model_file
from stumpwork.training.train import Sources, train

NONE = {"kind": "none"}
SPEC = TypeAdapter(Spec)


def table_of(columns):
    frame = pl.DataFrame(columns, nan_to_null=True)
    dated = frame.with_columns(pl.col("^joined$").str.to_datetime())
    return reader.table_of(dated.to_dict())


@contextmanager
def working(checkpoints=None):
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as executor:
        yield Compute(executor, 1, Path(folder), checkpoints), Progress.create(Path(folder))


class Trained:
    def __init__(self, columns, method, test=None, earlier=None, checkpoints=None, **keys):
        self.table = table_of(columns)
        self.rounds = []
        keys = {"dataset_id": "train", "target": "y", "method": method} | keys
        sources = Sources(self.table, test and table_of(test), earlier)
        with working(checkpoints) as (compute, progress):
            model, self.report = train(SPEC.validate_python(keys), sources, compute, progress, self)
        self.model = model_file.load(model_file.dump(model))
        self.predictor = self.model.estimator.predictor
        self.validation = self.report.metrics.validation
        self.warnings = {notice.code: notice.message for notice in self.report.warnings}

    def on_plan(self, report):
        pass

    def on_stage(self, stage):
        pass

    def on_round(self, boosting_round):
        self.rounds.append(boosting_round)

    def by_round(self, field):
        return np.array([getattr(each, field) for each in self.rounds])

    def inputs(self, columns=None):
        table = self.table if columns is None else table_of(columns)
        return Inputs.from_values(
            encode_rows(self.model.encoder, table, np.arange(len(table.frame))), self.model.bins
        )

    def outputs(self, columns=None):
        return self.model.estimator.predict(self.inputs(columns))

    def predict(self, columns=None):
        outputs, classes = self.outputs(columns), self.model.target.classes
        return np.array(classes)[self.model.decision.choose(outputs)] if classes else outputs[:, 0]

    def replay(self):
        return Replay(self.report.spec, self.model, self.table)


def boost(columns, n_estimators, max_depth=1, **keys):
    keys = {"validation": NONE} | keys
    return Trained(columns, "adaboost", n_estimators=n_estimators, max_depth=max_depth, **keys)


def same_splits(first, second):
    ours, theirs = first.predictor.trees, second.predictor.trees
    return np.array_equal(ours.column, theirs.column) and np.array_equal(ours.cut, theirs.cut)
