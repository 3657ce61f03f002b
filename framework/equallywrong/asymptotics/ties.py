"""Solve for the value of a parameter at which two models are equally wrong."""

from collections.abc import Callable
from functools import cache
from itertools import pairwise

import numpy as np
import scipy
from attrs import frozen

from equallywrong.asymptotics.expectations import nodes_of
from equallywrong.asymptotics.local_fit import local_fits
from equallywrong.core.comparison import as_comparison, attributing_errors
from equallywrong.core.errors import InputError
from equallywrong.core.protocols import Experiment

_STEPS = 12
"""The interval is cut into so many parts, to bracket the first root."""


@frozen
class Tie:
    value: float
    error: float
    """From inexact expectations; 0 for exact ones."""


def _gap(experiment: Experiment, pair: tuple[str, str] | None) -> tuple[float, float]:
    """The rival's divergence less the first model's, with its error."""
    comparison = as_comparison(experiment)
    comparison.require_fixed_truth("ties")
    names = comparison.names
    first = pair[0] if pair else comparison.generating or names[0]
    rivals = pair[1:] if pair else tuple(name for name in names if name != first)
    best = {}
    with attributing_errors(comparison):
        nodes = nodes_of(comparison.truth)
        for name in (first, *rivals):
            k = comparison.index_of(name)
            fits = [fit.log_density for fit in local_fits(k, comparison.models[k], nodes)]
            impossible = np.full(len(nodes.weights), -1e100)
            best[name] = max(fits, key=lambda values: float(nodes.mean(values)), default=impossible)
    closest = max(rivals, key=lambda name: float(nodes.mean(best[name])))
    contrast = best[first] - best[closest]
    return float(nodes.mean(contrast)), float(nodes.error(contrast))


def solve_tie(
    build: Callable[[float], Experiment], between: tuple[float, float], pair: tuple[str, str] | None
) -> Tie:
    """The first root of the gap in divergence, by bracketing and Brent's method."""
    low, high = between
    if not -np.inf < low < high < np.inf:
        raise InputError(
            f"A tie is sought between two finite numbers, the lower first: not {between}."
        )
    if pair is not None and not len(pair) == len(set(pair)) == 2:
        raise InputError(f"A tie is between two different models, not {pair}.")
    gap = cache(lambda value: _gap(build(float(value)), pair))
    for left, right in pairwise(np.linspace(low, high, _STEPS + 1)):
        side = np.sign(gap(left)[0])
        if abs(gap(left)[0]) < 1e-14:
            return Tie(float(left), 0.0)
        if side * gap(right)[0] < 1e-14:
            # The gap may be 0 over an interval. Solving for a tiny offset finds where that begins.
            root = scipy.optimize.brentq(
                lambda value, side=side: side * gap(value)[0] - 1e-14, left, right, xtol=1e-15
            )
            if abs(gap(root)[0]) > 1e-6 + gap(root)[1]:
                raise InputError(
                    f"The models do not tie at {root:g}: the gap in divergence jumps past 0 there."
                )
            slope = abs(gap(right)[0] - gap(left)[0]) / (right - left)
            return Tie(float(root), round(float(gap(root)[1] / slope), 12))
    raise InputError(
        f"The models do not tie between {low:g} and {high:g}: the gap in divergence goes from "
        f"{gap(low)[0]:.3g} to {gap(high)[0]:.3g}."
    )
