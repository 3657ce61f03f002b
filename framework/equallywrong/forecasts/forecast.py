"""The distribution of the posterior at any n, without simulating data."""

import math
from collections.abc import Iterable

import numpy as np
from attrs import evolve, frozen

from equallywrong.asymptotics.accuracy import approximation_error, probability_error
from equallywrong.asymptotics.classification import behavior, unresolved_gap
from equallywrong.asymptotics.divergences import are_absolute
from equallywrong.asymptotics.limits import mean_and_error, posteriors
from equallywrong.asymptotics.pseudo_true import PseudoTrueFits, fit_to_truth
from equallywrong.core.batch import Array
from equallywrong.core.comparison import Behavior, as_comparison, attributing_errors, sample_sizes
from equallywrong.core.display import Displayable
from equallywrong.core.errors import InputError
from equallywrong.core.protocols import Experiment, HasOutcomes
from equallywrong.core.threads import single_threaded
from equallywrong.forecasts.draws import UNUSABLE_ERROR, affordable, simulated
from equallywrong.forecasts.sample_sizes import scan
from equallywrong.simulation.exact import exact_summary
from equallywrong.simulation.statistics import Row, Tally, histogram, statistics
from equallywrong.simulation.summary import Summary

_DRAWS = 8192
_EXACT_UNTIL = 10**10
_CAUTION_ABOVE = 0.025
"""An approximation error above this is reported with its cause."""
_MIN_REPLICATES, _MAX_REPLICATES = 100, 2000
"""How many data sets are simulated where the approximation fails."""


@frozen(eq=False)
class Forecast(Summary, Displayable):
    """The predicted distribution of the posterior at each sample size: the result of `forecast`.

    Like a `Simulation`, it has `rows` of statistics, and `row(statistic, n=...)` picks one.

    Attributes
    ----------
    behavior : {"good", "bad", "ugly", "decided"}
        As in a `Classification`.
    exact, simulated : tuple of int
        The sizes whose rows come from the problem's exact distribution, and those that were
        simulated because the approximation fails there.
    cautions : tuple of str
        Where the approximation is poor, and why.
    support, level : float
        As given to `forecast`.
    twilight : (float, float) or None
        The interval of n in which a wrong model (any model, at a tie) passes `support` with
        probability above `level`.
    reliable_from : float or None
        The n from which the best model comes first with probability at least 1 - `level`.
    scanned_from : int or None
        The smallest n that the search for those two tried; None if it could try none.
    unsearched : (float, float) or None
        The sizes that it skipped, as too small to approximate and too costly to simulate.
    unresolved_gap : float or None
        As in a `Classification`.
    curve : tuple of Row
        Less precise statistics on a grid of n, for plots.
    """

    reporter = "equallywrong.reports.summaries:describe_forecast"

    behavior: Behavior
    exact: tuple[int, ...]
    cautions: tuple[str, ...]
    support: float
    level: float
    twilight: tuple[float, float] | None
    reliable_from: float | None
    scanned_from: int | None
    unsearched: tuple[float, float] | None
    simulated: tuple[int, ...]
    unresolved_gap: float | None
    curve: tuple[Row, ...]


def forecast(
    experiment: Experiment,
    *,
    n: float | Iterable[float] | None = None,
    support: float = 0.99,
    level: float = 0.01,
    seed: int = 0,
) -> Forecast:
    """Predict the statistics that `run` would give at any sample size, including infinity.

    It uses the exact distribution where the truth can enumerate its data sets, and otherwise
    large-sample theory. Where that is poor and simulation is quick, it simulates.

    Parameters
    ----------
    experiment : Experiment
        The true distribution and the models.
    n : float or iterable of float, optional
        Sample sizes; by default the experiment's, and `math.inf`.
    support : float
        The posterior probability that counts as strong support, in [0.5, 1).
    level : float
        The acceptable probability of an error, in [0.001, 0.5].
    seed : int
        Seeds the draws.

    Returns
    -------
    Forecast
        The statistics with their errors, and the sizes at which the posterior is overconfident.

    Examples
    --------
    >>> import equallywrong as ew
    >>> result = ew.forecast(ew.experiment("fair-coin"), n=1000)
    >>> print(f"{result.row('max>0.99').value:.2f}")
    0.73
    """
    comparison = as_comparison(experiment)
    comparison.require_fixed_truth("forecast")
    asked = (
        [*comparison.sizes, math.inf] if n is None else list(n) if isinstance(n, Iterable) else [n]
    )
    sizes = dict.fromkeys(size if size == math.inf else sample_sizes([size])[0] for size in asked)
    if not (0.5 <= support < 1 and 0.001 <= level <= 0.5):
        raise InputError("support must lie in [0.5, 1), and level in [0.001, 0.5].")
    with attributing_errors(comparison), single_threaded():
        pseudo_true = fit_to_truth(comparison)
        are_absolute(pseudo_true)  # This refuses a model that fits better than the truth.
        parts = {size: predict(pseudo_true, size, seed, or_simulate=True) for size in sizes}
        found = scan(pseudo_true, support, level, seed)
    return Forecast(
        comparison.name,
        comparison.names,
        pseudo_true.name_of(pseudo_true.best),
        tuple(row for part in parts.values() for row in part.rows),
        {(size, "posterior"): part.histogram for size, part in parts.items()},
        behavior(pseudo_true),
        tuple(int(size) for size, part in parts.items() if part.source == "exact"),
        tuple(caution for part in parts.values() for caution in part.cautions),
        support,
        level,
        found.overconfident,
        found.reliable_from,
        found.first,
        found.unsearched,
        tuple(int(size) for size, part in parts.items() if part.source == "simulation"),
        unresolved_gap(pseudo_true),
        found.curve,
    )


@frozen(eq=False)
class Prediction:
    rows: list[Row]
    histogram: Array
    source: str
    cautions: list[str]


def predict(
    pseudo_true: PseudoTrueFits, n: float, seed: int, *, or_simulate: bool = False
) -> Prediction:
    """The forecast at one n. With `or_simulate`, simulation replaces a poor approximation."""
    if isinstance(truth := pseudo_true.comparison.truth, HasOutcomes) and n <= _EXACT_UNTIL:
        rows, counts = exact_summary(pseudo_true, truth, int(n))
        return Prediction([evolve(row, method="posterior") for row in rows], counts, "exact", [])
    error = approximation_error(pseudo_true, n)
    cause, remedy = _cause(pseudo_true, n, error) if error > _CAUTION_ABOVE else ("", "")
    count = affordable(pseudo_true, n) if or_simulate and error >= UNUSABLE_ERROR else 0
    if (count := min(count, _MAX_REPLICATES)) >= _MIN_REPLICATES:
        found = simulated(pseudo_true, int(n), count, seed)
        tally = Tally.of(
            found.posterior, found.failed, pseudo_true.comparison.names, pseudo_true.best
        )
        caution = f"{cause}, so {count:,} data sets were simulated"
        caution += f", of which {tally.failures:,} failed." if tally.failures else "."
        return Prediction(tally.rows(n, "posterior"), tally.histogram, "simulation", [caution])
    draws, failed = posteriors(pseudo_true, n, _DRAWS, seed)
    cautions = [f"{cause}, which may be off by {error:.2f}. {remedy}"] if cause else []
    if failed.any():
        cautions.append(
            f"At n = {n:g}, {failed.sum()} of the forecast's {len(failed)} draws failed."
        )
    rows = _rows(pseudo_true, n, draws, error + failed.mean())
    return Prediction(rows, histogram(draws), "approximation", cautions)


def _rows(pseudo_true: PseudoTrueFits, n: float, draws: Array, bias: float) -> list[Row]:
    values = statistics(
        draws, pseudo_true.comparison.names, pseudo_true.best, tie=1e-4 if np.isinf(n) else 1e-9
    )
    means, errors = mean_and_error(np.array(list(values.values()), dtype=float).T)
    errors = np.hypot(errors, probability_error(means, bias))
    return [
        Row(n, "posterior", name, float(mean), float(error))
        for name, mean, error in zip(values, means, errors, strict=True)
    ]


def _cause(pseudo_true: PseudoTrueFits, n: float, error: float) -> tuple[str, str]:
    """Why the approximation is poor, and what to do about it."""
    persists = error < 1 and approximation_error(pseudo_true, 4 * n) > 0.9 * error
    if persists and len(pseudo_true.nodes.perturbations):
        return (
            f"At n = {n:g} the truth's expectations are too noisy for the approximation",
            "Give the truth a larger sample, or simulate.",
        )
    return f"n = {n:g} is too small for the approximation", "Simulate it."
