"""How often the posterior and maximum likelihood find a tree, on the same data sets."""

from collections.abc import Callable, Sequence

import numpy as np
import scipy
from attrs import frozen

from equallywrong import Array, Batch, Comparison, ComputationError, Tolerance, fit
from equallywrong.extending import Analysis, is_multimodal, methods_named, probit_fit

METHODS = "posterior", "ml"
SITES = 5000
_FLAT = 1e-9
"""Proportions that rise by less over the lengths tried do so only by rounding."""


@frozen(eq=False)
class Selections:
    wins: Array
    """(methods, R, trees): 1 for the tree that a method picks, with ties split."""
    posterior: Array
    """(R, trees)"""
    failures: int


def picks(
    experiment: Comparison, count: int, rng: "np.random.Generator", effort: float = np.inf
) -> Selections:
    batch, expected = experiment.truth.draw(rng, SITES, count), experiment.truth.expectation()
    typical = Batch(expected.points, SITES * expected.weights)
    starts = [
        None if is_multimodal(model) else [fit(model, typical).theta] for model in experiment.models
    ]
    tolerance, seed = Tolerance(experiment.precision, np.inf, effort), int(rng.integers(2**63))
    analysis = Analysis(experiment.models, experiment.weights, batch, starts, tolerance, seed)
    posterior, ml = (method.compute(analysis) for method in methods_named(METHODS))
    wins = np.stack([np.eye(len(experiment.models))[posterior.values.argmax(axis=1)], ml.values])
    return Selections(wins, posterior.values, int((posterior.failed | ml.failed).sum()))


def mean_and_error(values: Array) -> Array:
    """(2, ...), over the last axis."""
    return np.stack([values.mean(axis=-1), values.std(axis=-1) / np.sqrt(values.shape[-1])])


@frozen(eq=False)
class RequiredLengths:
    """The internal branch that each method needs. Arrays begin with a value and its error."""

    lengths: Array
    """(2, methods)"""
    ratio: Array
    """(2,): the posterior's length over ML's."""
    accuracy: Array
    """(2, methods, lengths tried)"""
    failures: int


def needed_lengths(
    experiment_at: Callable[..., Comparison],
    tried: Sequence[float],
    count: int,
    seed: int = 0,
    accuracy: float = 0.9,
    effort: float = np.inf,
) -> RequiredLengths:
    """From a probit curve through `count` data sets at each length, with bootstrap errors.

    `experiment_at` takes the keyword `internal`, and `effort` is that of a `Tolerance`.
    """
    rng = np.random.default_rng(seed)
    found = [picks(experiment_at(internal=length), count, rng, effort) for length in tried]
    right = np.stack([selections.wins[..., 0] for selections in found], axis=1)
    again = [right[..., rng.integers(count, size=count)].mean(axis=2) for _ in range(400)]
    lengths = _crossing(np.array(tried), np.array([right.mean(axis=2), *again]), count, accuracy)
    if not ((min(tried) <= lengths[0]) & (lengths[0] <= max(tried))).all():
        raise ComputationError(f"The lengths tried do not span an accuracy of {accuracy:.0%}.")
    if np.isinf(lengths).any():
        raise ComputationError(f"{count} data sets are too few to show that accuracy rises.")
    ratio = lengths[:, 0] / lengths[:, 1]
    return RequiredLengths(
        np.stack([lengths[0], lengths[1:].std(axis=0)]),
        np.array([ratio[0], ratio[1:].std()]),
        mean_and_error(right),
        sum(selections.failures for selections in found),
    )


def _crossing(lengths: Array, proportions: Array, count: int, accuracy: float) -> Array:
    """Where each probit curve through `proportions` (..., lengths) reaches `accuracy`.

    Each proportion is of `count` data sets. The result is infinite for a curve that does not rise.
    """
    design = np.c_[np.ones(len(lengths)), lengths / lengths.max()]
    intercept, slope = np.moveaxis(probit_fit(design, proportions, count)[0], -1, 0)
    rises = (proportions @ (design[:, 1] - design[:, 1].mean()) > _FLAT) & (slope > 0)
    distance = (scipy.special.ndtri(accuracy) - intercept) * lengths.max()
    return np.asarray(np.divide(distance, slope, out=np.full(slope.shape, np.inf), where=rises))
