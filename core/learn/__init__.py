"""Training. This file loads without torch; import the others after `require_torch()`."""

from __future__ import annotations

import importlib
from types import ModuleType

from ..errors import MissingPackageError
from ..language import tr
from .installing import torch_steps


def require_torch() -> ModuleType:
    """The torch module, or a `MissingPackageError` that says how to install it."""
    try:
        return importlib.import_module("torch")
    except (ImportError, OSError) as error:  # OSError: a library of torch's that does not load
        raise MissingPackageError(
            tr(
                "Training needs the Python package torch (PyTorch), which did not load: {}. "
                "Searching works without it. Install torch as follows, and then restart QGIS.\n"
            ).format(error)
            + torch_steps()
        ) from error
