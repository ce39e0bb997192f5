"""The type of an array, read-only arrays, and a product that is safe inside QGIS."""

from typing import TYPE_CHECKING, Any

import numpy as np

__all__ = ["NDArray", "frozen", "product"]

if TYPE_CHECKING:
    from numpy.typing import NDArray
else:
    # NumPy 1.20, which QGIS for macOS brings, has no `NDArray`.
    class NDArray:
        def __class_getitem__(cls, _dtype):
            return np.ndarray


def frozen(array: Any) -> Any:
    """An array that nobody can change: this one if that holds already, or else a copy."""
    if not (isinstance(array, np.ndarray) and array.base is None and not array.flags.writeable):
        array = np.array(array)
        array.flags.writeable = False
    return array


def product(left: Any, right: Any) -> Any:
    """`left @ right` for arrays or tensors, where the matrices of a stack have few rows.

    Inside QGIS on Linux, torch's product of stacks calls the OpenBLAS that QGIS has loaded in place
    of its own library, and recent versions of that crash the process.
    """
    if isinstance(left, np.ndarray) or right.ndim <= 2:
        return left @ right
    return (left[..., None] * right[..., None, :, :]).sum(-2)
