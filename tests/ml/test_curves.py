import numpy as np
import pytest
from pytest import approx
from sklearn.metrics import roc_auc_score, roc_curve

from stumpwork.metrics.breakdown import by_threshold
from stumpwork.metrics.curves import curves
from stumpwork.metrics.scoring import ScoredRows


def guesses(n_rows):
    random = np.random.default_rng(0)
    chances = random.random(n_rows)
    return chances, random.random(n_rows) < chances**2


def test_roc_matches_scikit_learn():
    for n_rows in (150, 5_000):
        chances, truth = guesses(n_rows)
        found = curves(ScoredRows(np.c_[chances, 1 - chances], 1.0 - truth, np.ones(n_rows)), 0)
        false, true = np.transpose([list(dict(point).values()) for point in found.roc])
        assert len(false) <= 200
        assert np.trapezoid(true, false) == approx(roc_auc_score(truth, chances), abs=1e-3)
        exact = roc_curve(truth, chances, drop_intermediate=False)[:2]
        assert {*zip(false, true, strict=True)} <= {*zip(*exact, strict=True)}


@pytest.mark.parametrize("n_rows", [150, 5_000])
def test_reliability_describes_consecutive_runs_of_the_sorted_rows(n_rows):
    chances, truth = guesses(n_rows)
    bins = curves(
        ScoredRows(np.c_[1 - chances, chances], 1.0 * truth, np.ones(n_rows)), 1
    ).reliability
    ends = np.cumsum([round(each.share * n_rows) for each in bins])
    runs = np.split(chances.argsort(), ends[:-1])
    assert len(bins) == 10 and ends[-1] == n_rows
    assert [each.predicted for each in bins] == approx([chances[run].mean() for run in runs])
    assert [each.observed for each in bins] == approx([truth[run].mean() for run in runs])


def test_a_rare_event_gets_thresholds_and_bins_where_its_scores_are():
    random = np.random.default_rng(0)
    chances = random.lognormal(np.log(0.001), 1.1, 100_000).clip(max=1)
    truth = 1.0 * (random.random(len(chances)) < chances)
    scored = ScoredRows(np.c_[1 - chances, chances], truth, np.ones(len(truth)))
    bins = curves(scored, 1).reliability
    assert len(bins) == 10 and bins[0].predicted < 0.0005 and bins[-1].predicted > 0.01
    table = by_threshold(scored, 1)
    for field in ("recall", "share_flagged"):
        assert -np.diff([1, *(getattr(row, field) for row in table), 0]).min() < 0.06
    assert {row.threshold for row in table} > {step / 100 for step in range(1, 100)}


def test_residual_bands_widen_with_the_noise():
    predictions = np.linspace(1, 10, 20_000)
    truth = predictions * (1 + np.random.default_rng(0).uniform(-1, 1, 20_000))
    bands = curves(ScoredRows(predictions[:, None], truth, np.ones(20_000)), 1).residual_bands
    assert [each.high / each.predicted for each in bands] == approx([0.8] * 20, abs=0.07)
