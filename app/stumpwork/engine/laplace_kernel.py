"""The Laplace kernel: exp(-distance)."""

import numpy as np

from stumpwork.engine.arithmetic import exp
from stumpwork.engine.arrays import Floats
from stumpwork.engine.compiling import kernel

_LANDMARKS_IN_CACHE = 256


def laplace_kernel(points: Floats, landmarks: Floats) -> Floats:
    """From (n_points, n_axes) and (n_axes, n_landmarks), shape (n_points, n_landmarks)."""
    out = np.zeros((len(points), landmarks.shape[1]))
    _laplace_kernel(np.ascontiguousarray(points), np.ascontiguousarray(landmarks), out)
    return out


@kernel
def _laplace_kernel(points: Floats, landmarks: Floats, out: Floats) -> None:
    """Write the kernel to `out`, which must start at zero.

    Distances come from differences: a matrix product would lose half the digits of small ones.
    """
    for start in range(0, landmarks.shape[1], _LANDMARKS_IN_CACHE):
        for row in range(len(points)):
            squares = out[row, start : start + _LANDMARKS_IN_CACHE]
            for axis in range(len(landmarks)):
                here, there = points[row, axis], landmarks[axis, start:]
                for i in range(len(squares)):
                    squares[i] += (there[i] - here) * (there[i] - here)
            for i in range(len(squares)):
                squares[i] = exp(-np.sqrt(squares[i]))
