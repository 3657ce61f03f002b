"""The distribution of the posterior at one n: exact, by large-sample theory, or by simulation."""

from typing import Literal

import numpy as np
from attrs import evolve, frozen

from equallywrong.asymptotics.pseudo_true import PseudoTrueFits
from equallywrong.core.batch import Array
from equallywrong.core.layout import layout_of
from equallywrong.core.truths import Sampled
from equallywrong.marginal.precision import Tolerance
from equallywrong.simulation.blocks import Source, blocks, largest_block, reference_sample

UNUSABLE_ERROR = 0.1
"""Where the large-sample approximation may be off by more, no conclusion is drawn from it."""
_WORK = 6 * 10**7
"""A few seconds of simulation, in data sets times points times (parameters + 1)³."""
_MIN_POINTS = 200
"""A smaller data set costs no less, since its posterior is further from normal."""
_TOLERANCE = Tolerance(posterior=0.01, log_marginal=np.inf, effort=2**13)


@frozen(eq=False)
class Draws:
    """Posteriors (R, K) of R data sets, with each one's probability and whether it failed, (R,)."""

    posterior: Array
    probability: Array
    failed: Array
    source: Literal["exact", "approximation", "simulation"]


def affordable(pseudo_true: PseudoTrueFits, n: float) -> int:
    """How many data sets of size n can be simulated in a few seconds."""
    comparison = pseudo_true.comparison
    drawing = n if isinstance(comparison.truth, Sampled) else 0
    if np.isinf(n) or drawing > _WORK / 1000:
        return 0
    size = sum((len(layout_of(model).coordinates) + 1) ** 3 for model in comparison.models)
    points = max(reference_sample(comparison, int(n)).weights.size, _MIN_POINTS)
    return int(_WORK // max(points * size, 10 * drawing))


def simulated(pseudo_true: PseudoTrueFits, n: int, count: int, seed: int) -> Draws:
    source, models = Source(pseudo_true, n), len(pseudo_true.comparison.models)
    parts = [
        evolve(source.analysis(block, seed), tolerance=_TOLERANCE).evidence
        for block in blocks(count, largest_block(pseudo_true.comparison, n))
    ]
    posterior = np.concatenate([part.levelled for part in parts])[:count]
    failed = np.concatenate([part.failed for part in parts])[:count]
    return Draws(
        np.nan_to_num(posterior, nan=1 / models), np.full(count, 1 / count), failed, "simulation"
    )
