import numpy as np
import pytest
import safetensors.numpy

from app.errors import InvalidInputError
from app.ml import model_file
from tests import tables
from tests.ml.fitting import Trained


@pytest.fixture(scope="module")
def content():
    return model_file.dump(Trained(tables.mixed(), "random_forest", n_estimators=3).model)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("child", np.zeros_like),  # a loop
        ("child", lambda array: array + 10_000),
        ("column", lambda array: np.where(array >= 0, 99, array).astype(np.int32)),
        ("column", lambda array: array.astype(np.int64)),
        ("threshold", lambda array: array + 1e6),
        ("threshold", lambda array: array[:-1]),
        ("categories", lambda array: array + 60_000),
        ("starts", lambda array: array[::-1].copy()),
        ("values", lambda array: array[:, :1].copy()),
        ("weights", lambda array: array[:1]),
    ],
)
def test_arrays_that_would_send_a_kernel_out_of_bounds_are_refused(content, name, damage):
    arrays = safetensors.numpy.load(content)
    arrays[f"model.{name}"] = damage(arrays[f"model.{name}"])
    with pytest.raises(InvalidInputError, match="damaged"):
        model_file.load(safetensors.numpy.save(arrays))


def test_a_cut_off_file_is_refused(content):
    with pytest.raises(InvalidInputError, match="damaged"):
        model_file.load(content[:-10])
