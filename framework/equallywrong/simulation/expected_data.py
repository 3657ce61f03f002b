"""Support on expected data: the one data set that has every outcome at its expected count."""

from collections.abc import Sequence

import numpy as np

from equallywrong.asymptotics.pseudo_true import PseudoTrueFits
from equallywrong.core.errors import InputError
from equallywrong.core.truths import Categorical
from equallywrong.fitted.analysis import Analysis
from equallywrong.methods.method import Support
from equallywrong.simulation.statistics import Row, statistics


def expected_analysis(
    pseudo_true: PseudoTrueFits, n: int, seed: int, resamples: int | None
) -> Analysis:
    comparison = pseudo_true.comparison
    comparison.require_fixed_truth("expected data")
    if not isinstance(space := comparison.truth, Categorical):
        raise InputError("Expected data need a problem whose outcomes can be listed.")
    batch, starts = pseudo_true.nodes.expected(n), pseudo_true.starts(n)
    models, weights = comparison.models, comparison.weights
    return Analysis(models, weights, batch, starts, seed=seed, space=space, resamples=resamples)


def expected_rows(
    n: int, method: str, support: Support, names: Sequence[str], best: int | None
) -> list[Row]:
    """Each error is the most that the support's own errors could change the statistic."""
    error = support.error[0] + support.failed[0]
    # Models that are alike by symmetry differ by their errors, and must still share first place.
    tie = 1e-9 + 3 * np.hypot(error, error[support.values[0].argmax()])
    shifts = np.vstack([0 * error, np.diag(error), -np.diag(error)])
    return [
        Row(n, method, name, float(values[0]), float(abs(1.0 * values - values[0]).max()))
        for name, values in statistics(support.values + shifts, names, best, tie).items()
    ]
