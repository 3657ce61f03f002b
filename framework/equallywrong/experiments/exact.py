"""Exact statistics of the posterior, for a truth that can list its data sets."""

from collections import defaultdict

import numpy as np

from equallywrong.base.data import Array
from equallywrong.base.protocols import HasOutcomes
from equallywrong.experiments.statistics import Row, histogram, statistics
from equallywrong.integration.evidence import evidence
from equallywrong.integration.ledger import SIMULATION
from equallywrong.theory.landscape import Landscape


def exact_summary(landscape: Landscape, truth: HasOutcomes, n: int) -> tuple[list[Row], Array]:
    """The statistics, whose error is the probability left out or failed; and the histogram."""
    comparison, starts = landscape.comparison, landscape.starts(n)
    totals: dict[str, float] = defaultdict(float)
    counts, missed = [], 1.0
    for batch, chance in truth.outcomes(n):
        result = evidence(
            comparison.models,
            batch,
            weights=comparison.weights,
            tolerance=SIMULATION,
            starts=starts,
        )
        posterior = np.nan_to_num(result.posterior, nan=1 / len(comparison.models))
        for name, values in statistics(posterior, comparison.names, landscape.best).items():
            totals[name] += float(chance @ values)
        counts.append(histogram(posterior, chance))
        missed -= chance[~result.failed].sum()
    error = round(max(missed, 0.0), 12)
    rows = [Row(n, "exact", name, min(value, 1.0), error) for name, value in totals.items()]
    return rows, np.sum(counts, axis=0)
