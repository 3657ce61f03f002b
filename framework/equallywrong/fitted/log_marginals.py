"""The log marginal likelihoods that a user brings, as from bridge sampling or SMC."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from equallywrong.core.errors import InputError, unknown


def given_log_marginals(given: Any, names: Sequence[str]) -> list[tuple[float, float]]:
    """Each value and its standard error. Repeated estimates give an error; one alone has NaN."""
    if hasattr(given, "keys"):
        given = _in_order({str(name): given[name] for name in list(given.keys())}, names)
    count = len(given) if hasattr(given, "__len__") and not isinstance(given, str) else 1
    if count != len(names):
        raise InputError(
            f"There are {len(names):,} models, so give as many log marginal likelihoods, not "
            f"{count:,}, in this order: {', '.join(names[:5])}{', …' if len(names) > 5 else '.'}"
        )
    return [_mean(*pair) for pair in zip(names, given, strict=True)]


def _in_order(given: Mapping[str, Any], names: Sequence[str]) -> list[Any]:
    if strangers := sorted(given.keys() - set(names)):
        raise unknown("model", strangers[0], names)
    return [given[name] for name in names if name in given]


def _mean(name: str, estimates: Any) -> tuple[float, float]:
    try:
        values = np.asarray(estimates, dtype=object)
        # PyMC's SMC has a list for each chain, with NaN at every stage but the last.
        values = np.hstack([[], *values.ravel()]).astype(float)
    except (TypeError, ValueError):
        values = np.empty(0)
    values = values[~np.isnan(values)]
    if not len(values) or np.isinf(values).any():
        raise InputError(f"The log marginal likelihood of {name} must be a finite number.")
    error = values.std(ddof=1) / math.sqrt(len(values)) if len(values) > 1 else math.nan
    return float(values.mean()), float(error)
