"""The rungs that the engine tries, cheapest first."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from attrs import frozen

from equallywrong.marginal.precision import Tolerance
from equallywrong.marginal.quadrature_rules import Rule, rule, sample_rule
from equallywrong.marginal.smc import cost

Rung: TypeAlias = tuple[bool, Callable[[int, "np.random.Generator"], Rule]]
"""Whether to take cube roots, and the rule for a number of dimensions."""


@frozen
class Ladder:
    gaussian: tuple[Rung, ...]
    learning: tuple[int, ...]
    """The sizes of the mixture's first rounds, whose estimates are not used."""
    sampling: tuple[int, ...]
    annealing: tuple[int, ...]


def _stars(order: int, shells: int, repeats: int, *, roots: bool = False) -> Rung:
    # In few dimensions a second shell costs little, and one alone has too few stars to compare.
    return roots, lambda d, rng: rule(d, order, max(shells, 2 * (d < 4)), repeats, rng)


def _sample(size: int) -> Rung:
    return True, lambda d, rng: sample_rule(d, size, rng)


def ladder_for(d: int, tolerance: Tolerance) -> Ladder:
    """For models of up to d parameters."""
    # Errors can cancel from a posterior, but not from a marginal likelihood wanted for itself.
    thorough = tolerance.log_marginal < 0.01
    many = d > (12 if np.isinf(tolerance.log_marginal) else 8)
    rungs: tuple[Rung, ...]
    if many:
        rungs = tuple(_sample(48 * 4**step) for step in range(2 * thorough, 5 + thorough))
    elif thorough:
        rungs = _stars(8, 3, 6), _stars(10, 3, 12, roots=True)
    else:
        rungs = (
            _stars(3, 1, 1),  # Two nodes could not tell a funnel from a skew.
            _stars(5, 2, 1),
            _stars(4, 2, 1, roots=True),
            _stars(8, 3, 3),
            _stars(8, 3, 4, roots=True),
            _stars(8, 3, 9),
        )
    learning, sampling = (
        (range(12, 16), range(16, 22)) if thorough else (range(10, 11), range(12, 20))
    )
    if d > 8 and not thorough:
        learning, sampling = range(12, 14), range(14, 20)
    affordable = tuple(2**power for power in sampling if 2**power <= tolerance.effort)
    crowds = tuple(
        size for size in (1536, 6144, 24576) if size * cost(d) <= min(tolerance.effort, 1e8)
    )
    return Ladder(rungs, tuple(2**power for power in learning), affordable, crowds)
