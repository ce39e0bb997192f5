"""The type of an array. NumPy 1.20, which QGIS for macOS brings, has no `NDArray`."""

from typing import TYPE_CHECKING

import numpy as np

__all__ = ["NDArray"]

if TYPE_CHECKING:
    from numpy.typing import NDArray
else:

    class NDArray:
        def __class_getitem__(cls, _dtype):
            return np.ndarray
