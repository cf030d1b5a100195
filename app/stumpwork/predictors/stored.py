"""A model file's arrays, checked as they are read. Every failed check raises ValueError."""

from dataclasses import dataclass, replace

import numpy as np

from stumpwork.engine.arrays import Array, Floats
from stumpwork.engine.binning import Bins
from stumpwork.engine.trees import require

_LARGEST = 1e140  # the product of two, summed over every tree, is still finite


@dataclass(frozen=True)
class StoredArrays:
    """The arrays whose names start with `prefix`, and the model that they must fit."""

    arrays: dict[str, Array]
    bins: Bins
    empty_columns: list[int]  # categorical ones that have no category
    n_outputs: int  # classes, or 1 for regression
    prefix: str = ""

    def __getitem__(self, name: str) -> Array:
        return self.arrays[self.prefix + name]

    def under(self, name: object) -> StoredArrays:
        return replace(self, prefix=f"{self.prefix}{name}.")

    def floats(self, name: str, *shape: int | None, largest: float = _LARGEST) -> Floats:
        """A float64 array of this shape, where None is any length."""
        array = self[name]
        fits = array.ndim == len(shape) and all(
            wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
        )
        require(fits and array.dtype == np.float64, "array shapes")
        require((np.abs(array) < largest).all(), "numbers")
        return array
