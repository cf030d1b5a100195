import numpy as np
import pytest

from stumpwork.features.design_matrix import DesignMatrix
from stumpwork.features.inputs import Inputs
from tests import tables
from tests.ml.fitting import Trained

MEMBERS = [{"method": "linear"}, {"method": "kernel"}, {"method": "tree", "max_depth": 3}]


@pytest.mark.parametrize(
    "spec",
    [*MEMBERS, {"method": "stacking", "estimators": MEMBERS}],
    ids=lambda spec: spec["method"],
)
def test_swapping_columns_gives_what_predicting_the_changed_rows_does(spec):
    trained = Trained(tables.mixed(), **spec)
    own = trained.inputs().take(np.arange(40, dtype=np.uint32))
    donors = trained.inputs().take(np.arange(40, 80, dtype=np.uint32))
    predict = trained.model.estimator.swapping(own, donors, 2)
    last = len(own.values) - 1
    for swaps in ([[0], [1, last]], [[], [2]], [[3], [0]]):
        changed = np.hstack([own.values] * 2)
        for copy, columns in enumerate(swaps):
            changed[columns, 40 * copy : 40 * copy + 40] = donors.values[columns]
        expected = trained.model.estimator.predict(Inputs.from_values(changed, trained.model.bins))
        assert predict(swaps) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("method", ["linear", "kernel"])
def test_the_cells_that_are_read_grow_as_the_columns_do(method, monkeypatch):
    read, plain = [], DesignMatrix.of

    def counted(terms, cells, tamed=False):
        read.append(cells.size)
        return plain(terms, cells, tamed)

    monkeypatch.setattr(DesignMatrix, "of", counted)
    totals = []
    for n_columns in (64, 256):
        cells = np.random.default_rng(0).normal(size=(n_columns + 1, 60))
        columns = {f"x{at}": each for at, each in enumerate(cells[1:])} | {"y": cells[0]}
        Trained(columns, method, validation={"kind": "holdout"})
        totals.append(sum(read))
        read.clear()
    assert totals[1] < 6 * totals[0]
