"""The tables that benchmarks run on: made-up shapes, and public tables from a folder."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.datasets import make_classification, make_friedman1

from stumpwork.reading.options import Limits, ReadOptions
from stumpwork.reading.reader import read_table

TEST_ROWS = 20_000
PAIRED = {"sat.trn": "sat.tst", "adult-train.csv": "adult-test.csv"}


@dataclass
class Problem:
    """The target is `y`: class numbers from 0, or values. Text columns are categories."""

    train: pl.DataFrame
    test: pl.DataFrame
    task: str
    categorical: list[int] = field(init=False)

    def __post_init__(self) -> None:
        kinds = self.train.drop("y").dtypes
        self.categorical = [at for at, kind in enumerate(kinds) if kind == pl.String]

    def matrix(self, frame: pl.DataFrame) -> np.ndarray:
        """For the peers: float32, with category codes, and NaN where missing or unseen."""
        columns = []
        for series in frame.drop("y"):
            if series.dtype == pl.String:
                known = self.train[series.name].drop_nulls().unique().sort()
                series = series.replace_strict(known, range(len(known)), default=None)
            columns.append(series.to_physical().cast(pl.Float32))
        return pl.DataFrame(columns).to_numpy(order="c")

    def loss(self, outputs: np.ndarray, probabilistic: bool = True) -> float:
        """RMSE; for classes log loss, or else the share of mistakes."""
        truth = self.test["y"].to_numpy()
        if self.task == "regression":
            return float(np.sqrt(np.mean((outputs - truth) ** 2)))
        if probabilistic:
            return float(-np.log(np.maximum(outputs[np.arange(len(truth)), truth], 1e-6)).mean())
        return float(np.mean(outputs.argmax(axis=1) != truth))


def made_up(
    n_rows: int,
    n_columns: int,
    n_classes: int = 2,
    missing: float = 0,
    n_categories: int = 0,
    seed: int = 0,
) -> Problem:
    random, n_all = np.random.default_rng(seed), n_rows + TEST_ROWS
    if n_classes:
        n_informative = min(n_columns // 2, 20)
        features, target = make_classification(
            n_all,
            n_columns,
            n_informative=n_informative,
            n_classes=n_classes,
            flip_y=0.05,
            random_state=seed,
        )
    else:
        features, target = make_friedman1(n_all, n_columns, noise=1, random_state=seed)
    if missing:
        features[random.random(features.shape) < missing] = np.nan
    frame = pl.DataFrame(features, orient="row", nan_to_null=True)
    for name in frame.columns[:3] if n_categories else []:
        # The signal stays, in an order that the names do not show.
        names = pl.Series(random.permutation(n_categories)).cast(pl.String)
        frame = frame.with_columns(
            ("c" + names[frame[name].rank("ordinal") * n_categories // (n_all + 1)]).alias(name)
        )
    frame = frame.with_columns(y=target)
    return Problem(
        frame[TEST_ROWS:], frame[:TEST_ROWS], "classification" if n_classes else "regression"
    )


MAIN_SHAPE = "100,000 x 30"
SHAPES: dict[str, Callable[[], Problem]] = {
    MAIN_SHAPE: partial(made_up, 100_000, 30),
    "10,000 x 10": partial(made_up, 10_000, 10),
    "10,000 x 100": partial(made_up, 10_000, 100),
    "10,000 x 1,000": partial(made_up, 10_000, 1_000),
    "1,000,000 x 10": partial(made_up, 1_000_000, 10),
    "30,000 x 30, 26 classes": partial(made_up, 30_000, 30, n_classes=26),
    "100,000 x 30, regression": partial(made_up, 100_000, 30, n_classes=0),
    "100,000 x 15, 3,000 categories": partial(made_up, 100_000, 15, n_categories=3_000),
    "100,000 x 30, 30% missing": partial(made_up, 100_000, 30, missing=0.3),
}


def public(folder: Path, fewest_rows: int = 0) -> Iterator[tuple[str, Callable[[], Problem]]]:
    """The tables of a folder's manifest.json, on their published split or else every fourth row."""
    for entry in json.loads((folder / "manifest.json").read_text()):
        if entry["file"] not in (*PAIRED.values(), "penguins.csv") and entry["rows"] >= fewest_rows:
            yield entry["file"], partial(_public, folder, entry)


def _public(folder: Path, entry: dict) -> Problem:
    def named(column: int | str) -> str:
        return f"column_{column}" if isinstance(column, int) else column

    name, flag = entry["file"], entry["test_flag"]
    first = read_table(folder / name, ReadOptions(), Limits()).table
    parts = [first]
    if name in PAIRED:
        parts.append(
            read_table(folder / PAIRED[name], ReadOptions(), Limits(), first.columns).table
        )
    frame = pl.concat(
        [
            pl.DataFrame({each.name: part.series(each.name) for each in part.columns})
            for part in parts
        ],
        how="vertical_relaxed",
    )
    row = np.arange(len(frame))
    is_test = (
        row >= len(first.frame)
        if name in PAIRED
        else row >= 16_000
        if "letter" in name
        else row % 4 == 3
    )
    ignored = [
        *map(named, entry["ignore"]),
        *(each.name for each in first.columns if each.type == "text"),
    ]
    if flag:
        is_test = (frame[flag["column"]] == flag["test_value"]).to_numpy()
        ignored.append(flag["column"])
    target = frame[named(entry["target"])]
    if entry["task"] == "classification":
        target = target.cast(pl.String).str.strip_suffix(".").rank("dense").cast(pl.Int64) - 1
    frame = frame.drop(target.name, *{*ignored} - {target.name}).select(
        pl.all().name.prefix("x "), y=target
    )
    return Problem(
        frame.filter(~is_test).drop_nulls("y"), frame.filter(is_test).drop_nulls("y"), entry["task"]
    )
