"""The three NNI arrangements of a branch, as fitted models for any measure of support.

Integrating over five branches alone assumes that the held parameters are about equally uncertain
under all three arrangements. Where that could show in the posterior, the whole trees are
integrated instead, or else the stated error allows for it.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import cast

import numpy as np
from attrs import evolve, field, frozen

from equallywrong import Array, Batch, Evidence, Model, Prior, Tolerance, evidence
from equallywrong.extending import Analysis
from equallywrong_phylo.likelihood.tree_model import TreeModel

TOLERANCE = Tolerance(posterior=0.003, log_marginal=np.inf, effort=2**13)
"""An audit shows posteriors, and no marginal likelihoods."""
_HELD_ERROR = 0.15
"""The typical error in log odds from holding parameters, on real alignments of few sites."""
_AFFORDABLE = 5e7
"""The most that a whole tree's `cost` times its number of parameters may be, to integrate it."""
_WORK_PER_TREE, _EFFORT_RANGE = 1e9, (800, 2**14)
"""About a second in units of `cost`, and bounds on the likelihood evaluations that it buys."""


@frozen(eq=False)
class WholeTrees:
    """The three fitted trees that some `quartets` approximate, and their alignment."""

    trees: list[TreeModel]
    thetas: list[Array]
    batch: Batch
    local: Array
    """The indices among their parameters of the five branches."""
    quartets: Sequence[Model]

    def refine(self, approximate: Evidence, seed: int) -> Evidence:
        """The quartets' evidence with its full error, or the whole trees' if that is smaller."""
        error = np.hypot(approximate.posterior_error, self._held_error(approximate.posterior[0]))
        approximate = evolve(approximate, posterior_error=error)
        cost, size = self.trees[0].cost(self.batch), len(self.thetas[0])
        if error.max() <= TOLERANCE.posterior or cost * size > _AFFORDABLE:
            return approximate
        whole = evidence(
            [
                t.with_reference(self.batch, at)
                for t, at in zip(self.trees, self.thetas, strict=True)
            ],
            self.batch,
            tolerance=evolve(TOLERANCE, effort=np.clip(_WORK_PER_TREE / cost, *_EFFORT_RANGE)),
            starts=[[theta[:, None]] for theta in self.thetas],
            seed=seed,
        )
        if whole.posterior_error.max() >= error.max():
            return approximate
        return evolve(whole, failed=whole.failed & approximate.failed)

    def _held_error(self, posterior: Array) -> Array:
        """It grows with the differences in the held parameters' log prior between arrangements."""
        priors = (cast(Prior, parameter.prior) for parameter in self.trees[0].parameters)
        logs = [p.log_density(x) for p, x in zip(priors, np.transpose(self.thetas), strict=True)]
        held = np.delete(logs, self.local, axis=0).sum(axis=0)
        log_odds_error = _HELD_ERROR + abs(held[:, None] - held) / 2
        np.fill_diagonal(log_odds_error, 0)
        return np.asarray(posterior * (log_odds_error @ posterior))


@frozen(eq=False)
class Arrangements(Analysis):
    """The given arrangement and its two rivals, as quartets.

    It is an `Analysis`, so that a method may refit the quartets to a resample or change their
    priors. The whole trees then no longer apply, and the evidence is the quartets' alone.
    """

    whole: WholeTrees = field(kw_only=True)

    @cached_property
    def evidence(self) -> Evidence:
        problem = self.models, self.weights, self.batch, self.starts, self.tolerance, self.seed
        found = Analysis(*problem, grids=self.grids).evidence
        same_data = np.array_equal(self.batch.weights, self.whole.batch.weights)
        applies = same_data and self.models is self.whole.quartets
        return self.whole.refine(found, self.seed) if applies else found
