"""The Laplace kernel: exp(-distance)."""

import numpy as np

from stumpwork.engine.arithmetic import exp
from stumpwork.engine.arrays import Floats
from stumpwork.engine.compiling import kernel

_LANDMARKS_IN_CACHE = 256


def laplace_kernel(points: Floats, landmarks: Floats) -> Floats:
    """From (n_points, n_axes) and (n_axes, n_landmarks), shape (n_points, n_landmarks)."""
    found = np.zeros((len(points), landmarks.shape[1]))
    _find(np.ascontiguousarray(points), np.ascontiguousarray(landmarks), found)
    return found


@kernel
def _find(points: Floats, landmarks: Floats, found: Floats) -> None:
    """Differences and not a matrix product, which would lose half the digits of a near miss."""
    for start in range(0, landmarks.shape[1], _LANDMARKS_IN_CACHE):
        for row in range(len(points)):
            squares = found[row, start : start + _LANDMARKS_IN_CACHE]
            for axis in range(len(landmarks)):
                here, there = points[row, axis], landmarks[axis, start:]
                for i in range(len(squares)):
                    squares[i] += (there[i] - here) * (there[i] - here)
            for i in range(len(squares)):
                squares[i] = exp(-np.sqrt(squares[i]))
