import numpy as np
from pytest import approx
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_auc_score, roc_curve

from app.ml.scoring.curves import curves
from app.ml.scoring.metrics import Scored


def guesses(n_rows):
    random = np.random.default_rng(0)
    chances = random.random(n_rows)
    return chances, random.random(n_rows) < chances**2


def test_roc_and_reliability_match_scikit_learn():
    for n_rows in (150, 5_000):
        chances, truth = guesses(n_rows)
        found = curves(Scored(np.c_[chances, 1 - chances], 1.0 - truth, np.ones(n_rows)), 0)
        false, true = np.transpose([list(dict(point).values()) for point in found.roc])
        assert len(false) <= 200
        assert np.trapezoid(true, false) == approx(roc_auc_score(truth, chances), abs=1e-3)
        exact = roc_curve(truth, chances, drop_intermediate=False)[:2]
        assert {*zip(false, true, strict=True)} <= {*zip(*exact, strict=True)}
        ours = [[each.observed, each.predicted] for each in found.reliability]
        assert np.transpose(ours) == approx(np.array(calibration_curve(truth, chances, n_bins=10)))


def test_residual_bands_widen_with_the_noise():
    predictions = np.linspace(1, 10, 20_000)
    truth = predictions * (1 + np.random.default_rng(0).uniform(-1, 1, 20_000))
    bands = curves(Scored(predictions[:, None], truth, np.ones(20_000)), 1).residual_bands
    assert [each.high / each.predicted for each in bands] == approx([0.8] * 20, abs=0.07)
