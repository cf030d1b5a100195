import numpy as np
from numba import njit

from app.ml.tree.compiling import Repeated


def test_repeated_calls_use_their_own_arguments():
    repeated = Repeated(njit(lambda values, at: values[at]))
    assert [repeated.call(np.arange(3) * n, n) for n in (1, 2)] == [1, 4]


def test_a_kernel_compiled_for_several_types_keeps_choosing_among_them():
    first = njit(lambda values: values[0])
    first(np.array([1]))
    repeated = Repeated(first)
    assert [repeated.call(np.array([each])) for each in (0.5, 1.5)] == [0.5, 1.5]
