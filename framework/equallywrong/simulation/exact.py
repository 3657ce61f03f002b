"""Exact statistics of the posterior, for a truth that can list its data sets."""

import math
from collections.abc import Iterator

import numpy as np

from equallywrong.asymptotics.pseudo_true import PseudoTrueFits
from equallywrong.core.batch import Array
from equallywrong.core.protocols import HasOutcomes
from equallywrong.marginal.evidence import evidence
from equallywrong.marginal.precision import SIMULATION
from equallywrong.simulation.statistics import Row, histogram, statistics


def exact_posteriors(
    pseudo_true: PseudoTrueFits, truth: HasOutcomes, n: int
) -> Iterator[tuple[Array, Array, Array]]:
    """In parts: the posteriors (R, K), their probabilities (1 + G, R), and which failed.

    The G further rows are alternative quadrature weights, whose results show the error.
    """
    models, weights = pseudo_true.comparison.models, pseudo_true.comparison.weights
    starts = pseudo_true.starts(n)
    for batch, chance in truth.outcomes(n):
        result = evidence(models, batch, weights=weights, tolerance=SIMULATION, starts=starts)
        posterior = np.nan_to_num(result.levelled, nan=1 / len(models))
        yield posterior, np.atleast_2d(chance), result.failed


def exact_summary(
    pseudo_true: PseudoTrueFits, truth: HasOutcomes, n: int
) -> tuple[list[Row], Array]:
    """The statistics, whose errors count the probability left out or failed; and the histogram."""
    totals: dict[str, Array] = {}
    counts, missed = [], 1.0
    for posterior, chance, failed in exact_posteriors(pseudo_true, truth, n):
        for name, values in statistics(
            posterior, pseudo_true.comparison.names, pseudo_true.best
        ).items():
            totals[name] = totals.get(name, 0) + chance @ values
        counts.append(histogram(posterior, chance[0]))
        missed -= chance[0, ~failed].sum()
    rows = []
    for name, total in totals.items():
        error = round(abs(missed) + math.hypot(*total[1:] - total[0]), 12)
        rows.append(Row(n, "exact", name, min(float(total[0]), 1.0), error))
    return rows, np.sum(counts, axis=0)
