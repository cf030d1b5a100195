from contextlib import suppress

import numpy as np
import pytest

from stumpwork.checksum import load_arrays, save_arrays
from stumpwork.errors import InvalidInputError
from stumpwork.training import model_file
from tests import tables
from tests.ml.fitting import Trained


@pytest.fixture(scope="module")
def content():
    return model_file.dump(Trained(tables.mixed(), "random_forest", n_estimators=3).model)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("child", np.zeros_like),  # a loop
        ("child", lambda array: array + np.uint32(10_000)),
        ("column", lambda array: np.where(array >= 0, 99, array).astype(np.int32)),
        ("column", lambda array: array.astype(np.int64)),
        ("cut", lambda array: array + np.uint32(10**6)),
        ("cut", lambda array: array[:-1]),
        ("categories", lambda array: array + 60_000),
        ("starts", lambda array: array[::-1].copy()),
        ("values", lambda array: array[:, :1].copy()),
        ("weights", lambda array: array[:1]),
    ],
)
def test_arrays_that_would_send_a_kernel_out_of_bounds_are_refused(content, name, damage):
    arrays = load_arrays(content)
    arrays[f"model.{name}"] = damage(arrays[f"model.{name}"])
    with pytest.raises(InvalidInputError, match="damaged"):
        model_file.load(save_arrays(arrays))


def test_a_cut_off_file_is_refused(content):
    with pytest.raises(InvalidInputError, match="damaged"):
        model_file.load(content[:-10])


def test_no_flipped_bit_changes_a_model_unnoticed(content):
    random = np.random.default_rng(0)
    for at in random.integers(len(content), size=500):
        damaged = bytearray(content)
        damaged[at] ^= 1 << random.integers(8)
        with suppress(InvalidInputError):
            assert model_file.dump(model_file.load(bytes(damaged))) == content


def mutated(array, random):
    flat = array.ravel().copy()
    if flat.size:
        at = random.integers(flat.size, size=random.integers(1, 4))
        with np.errstate(all="ignore"):
            flat[at] = random.choice([0, 1, 2, 48, 57, -1, 2**31, np.nan], len(at)).astype(
                flat.dtype
            )
    shapes = [array[:-1], array[:0], array[None], array.T, array.view(np.uint8), array[::-1]]
    return (
        shapes[random.integers(len(shapes))] if random.random() < 0.4 else flat.reshape(array.shape)
    )


@pytest.mark.parametrize("table", [tables.mixed(), tables.amounts()], ids=["classes", "amounts"])
def test_a_fuzzed_file_with_a_true_checksum_is_refused_or_predicts(table):
    members = [
        {"method": each, "n_estimators": 3, "max_depth": 3}
        for each in ("adaboost", "bagging", "gradient_boosting")
    ]
    trained = Trained(table, "stacking", estimators=[*members, {"method": "linear"}])
    arrays, inputs = load_arrays(model_file.dump(trained.model)), trained.inputs()
    random, n_refused = np.random.default_rng(0), 0
    for name in random.choice(sorted(arrays), 2_000):
        try:
            model = model_file.load(save_arrays(arrays | {name: mutated(arrays[name], random)}))
        except InvalidInputError:
            n_refused += 1
            continue
        with np.errstate(all="ignore"):
            for member in model.estimator.predictor.members:
                assert member.predict(inputs).shape == (
                    inputs.n_rows,
                    len(model.target.classes) or 1,
                )
    assert 500 < n_refused < 1_900
