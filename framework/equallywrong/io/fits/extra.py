"""The libraries of the optional extra `bayes`."""

import importlib
from typing import Any

from equallywrong.core.errors import InputError


def from_bayes_extra(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"Posterior draws need the extra `bayes`, but {error.name or module} is missing. "
            "In the clone, run: pip install '.[bayes]'"
        ) from error
