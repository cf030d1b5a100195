"""Small seeded tables, as columns by name. The target is always `y`."""

import numpy as np
import polars as pl


def columns(features, target):
    return {
        **{f"x{index}": column for index, column in enumerate(np.transpose(features))},
        "y": target,
    }


def matrix(table):
    return np.column_stack([values for name, values in table.items() if name != "y"])


def records(table):
    return pl.DataFrame(table).to_dicts()


def classes(n_rows=200, n_columns=4, n_classes=2, noise=0.5, seed=0):
    random = np.random.default_rng(seed)
    features = random.normal(size=(n_rows, n_columns))
    signal = features[:, 0] + features[:, 1] + noise * random.normal(size=n_rows)
    edges = np.quantile(signal, np.arange(1, n_classes) / n_classes)
    return columns(features, np.searchsorted(edges, signal))


def amounts(n_rows=200, n_columns=4, noise=0.3, seed=0):
    random = np.random.default_rng(seed)
    features = random.normal(size=(n_rows, n_columns))
    signal = 2 * features[:, 0] + np.sin(2 * features[:, 1])
    return columns(features, signal + noise * random.normal(size=n_rows))


def noise(n_rows=400, n_columns=5, seed=0):
    random = np.random.default_rng(seed)
    return columns(random.normal(size=(n_rows, n_columns)), random.integers(2, size=n_rows))


def mixed(n_rows=300, seed=0):
    """Every type of column, with gaps."""
    random = np.random.default_rng(seed)
    size, colour = (
        random.normal(size=n_rows).round(3),
        random.choice(["red", "blue", "007"], n_rows),
    )
    leaves = size + (colour == "red") + random.normal(size=n_rows) / 2 > 0.4
    days = np.datetime64("2026-01-01") + random.integers(365, size=n_rows)
    return {
        "size": [None if row % 11 == 0 else value for row, value in enumerate(size.tolist())],
        "colour": [None if row % 13 == 0 else value for row, value in enumerate(colour.tolist())],
        "member": random.random(n_rows) < 0.5,
        "joined": days.astype(str),
        "y": np.where(leaves, "leaves", "stays"),
    }


FIRST_EXAMPLE = {"x": list(range(10)), "y": [1, 1, 1, -1, -1, -1, 1, 1, 1, -1]}
SECOND_EXAMPLE = {"x": list(range(1, 9)), "y": [0, 0, 0, 0, 1, 1, 0, 1]}
XOR = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [0, 1, 1, 0]}
