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
    """Part by part: the posteriors (R, K), their chances (1 + G, R), and which of them failed."""
    comparison, starts = pseudo_true.comparison, pseudo_true.starts(n)
    for batch, chance in truth.outcomes(n):
        result = evidence(
            comparison.models,
            batch,
            weights=comparison.weights,
            tolerance=SIMULATION,
            starts=starts,
        )
        posterior = np.nan_to_num(result.posterior, nan=1 / len(comparison.models))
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
    rows = [
        Row(
            n,
            "exact",
            name,
            min(float(value), 1.0),
            round(abs(missed) + math.hypot(*others - value), 12),
        )
        for name, value, others in ((name, total[0], total[1:]) for name, total in totals.items())
    ]
    return rows, np.sum(counts, axis=0)
