"""What the readers make of one fit, whichever program it came from."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from attrs import field, frozen

from equallywrong.core.batch import Array
from equallywrong.io.tables import Scores

MAX_DRAWN_VALUES = 250 * 10**6
"""Draws times observations of one fit: 2 GB. Fits are read one at a time."""


@frozen
class Selection:
    """The parts of each fit that the user named."""

    variable: str | None = None
    group: str | None = None
    columns: Sequence[str] | None = None


@frozen(eq=False)
class Observations:
    """What a fit says of its n observations. Any of it may be unknown."""

    count: int
    labels: Sequence[str] | None = None
    response: Array | None = None
    frequencies: Array | None = None
    groups: Any = None
    """Those that the user named, or else the fit's own clusters."""
    group_choices: tuple[str, ...] = ()
    """The names that could have given groups."""


@frozen(eq=False)
class MaximumLikelihood:
    """A fit at its maximum."""

    observations: Observations
    pointwise: Array
    parameter_count: int
    estimates: Mapping[str, float]
    scores: Array | None
    """(n, d): standardised by the information."""
    converged: bool
    discrete: bool | None
    """Whether it gives probabilities, and not densities; None if that is unknown."""
    burn_in: int
    """The first observations of a series, which its likelihood leaves out."""
    descriptions: tuple[str, ...]
    """Names for a fit that was given none, the best first."""


@frozen(eq=False)
class Draws:
    """A sample from a posterior."""

    observations: Observations
    log_likelihood: Array
    """(chains, draws, n)"""
    parameters: Sequence[Array] = ()
    """Each is (chains, draws, m)."""
    divergences: int = 0


@frozen(eq=False)
class LeaveOneOut:
    """One model's cross-validation."""

    observations: Observations
    pointwise: Array
    """(n,): each observation's log predictive density, given the others."""
    penalties: Array
    """(n,): how far that is below its density given all. They sum to p_loo."""
    pareto_k: Array
    draws: int
    error: float = field(default=math.nan, kw_only=True)
    """The Monte Carlo error of the sum of `pointwise`, where it is known."""
    r_hat: float = field(default=math.nan, kw_only=True)
    """Of the total log-likelihood, which does not depend on how parameters are labelled."""
    divergences: int = field(default=0, kw_only=True)

    @property
    def k_threshold(self) -> float:
        """That of Vehtari et al. (2024), and of ArviZ."""
        return min(1 - 1 / math.log10(max(self.draws, 11)), 0.7)

    @property
    def unreliable(self) -> Array:
        """(n,): the observations whose importance sampling failed."""
        return np.asarray(self.pareto_k > self.k_threshold)


GivenFit: TypeAlias = MaximumLikelihood | Draws | LeaveOneOut | Scores
