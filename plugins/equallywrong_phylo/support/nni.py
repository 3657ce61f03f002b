"""One internal branch against its two rearrangements, at the cost of a quartet.

The four subtrees around the branch become the tips of a quartet. Its five branches are
integrated over. All other parameters are held at each arrangement's own best fit, on the
assumption that they are about equally uncertain under all three. Where that assumption could show
in the posterior, the whole trees are integrated instead, or else its error allows for it.
"""

from typing import Self, cast

import numpy as np
from attrs import evolve, frozen

from equallywrong import Array, Batch, Prior, Tolerance, evidence, fit
from equallywrong.extending import Analysis, Support, fit_by_gradient
from equallywrong_phylo.inference.fitting import inside, precision_at
from equallywrong_phylo.likelihood.subtree_quartet import (
    SubtreeQuartet,
    join_column_sets,
    subtree_partials,
)
from equallywrong_phylo.likelihood.tree_model import TreeModel
from equallywrong_phylo.topology import every_topology

_QUARTETS = tuple(every_topology(tuple("abcd")))
_NAMES = "given", "first", "second"
_HOPELESS = 60
"""An arrangement this many log units behind gains too little from refitting the rest to matter."""
_TOLERANCE = Tolerance(posterior=0.003, log_marginal=np.inf, effort=2**13)
_HELD_ERROR = 0.15
"""The typical error in log odds that holding the rest makes, on real alignments of few sites."""
_AFFORDABLE = 5e7
"""The most that a whole tree's `cost` times its number of parameters may be, to integrate it."""


@frozen(eq=False)
class FittedTree:
    tree: TreeModel
    batch: Batch
    theta: Array
    precision: Array
    """Minus the Hessian at `theta`, with every curvature made positive."""
    converged: bool

    @classmethod
    def at(cls, tree: TreeModel, batch: Batch, start: Array) -> Self:
        model = tree.with_reference(batch, start)
        found = fit(model, batch, [start[:, None]])
        theta = inside(tree, found.theta[:, 0])
        return cls(tree, batch, theta, precision_at(model, batch, theta), bool(found.converged[0]))


@frozen(eq=False)
class Arrangements:
    analysis: Analysis
    """Of the given arrangement and its two rivals, in that order."""
    trees: list[TreeModel]
    thetas: list[Array]
    """The three whole trees, and their fits."""
    local: Array
    """The places among their parameters of the five branches."""
    batch: Batch
    """The data of the whole trees."""

    def posterior(self) -> Support:
        """Of the three arrangements, from the quartets or the whole trees, whichever is surer."""
        near = self.analysis.evidence
        error = np.hypot(near.posterior_error, self._held_error(near.posterior[0]))
        result = Support(near.posterior, error, near.failed)
        cost, size = self.trees[0].cost(self.batch), len(self.thetas[0])
        if error.max() <= _TOLERANCE.posterior or cost * size > _AFFORDABLE:
            return result
        whole = evidence(
            [
                t.with_reference(self.batch, at)
                for t, at in zip(self.trees, self.thetas, strict=True)
            ],
            self.batch,
            tolerance=evolve(_TOLERANCE, effort=np.clip(1e9 / cost, 800, 2**14)),
            starts=[[theta[:, None]] for theta in self.thetas],
            seed=self.analysis.seed,
        )
        if whole.posterior_error.max() >= error.max():
            return result
        return Support(whole.posterior, whole.posterior_error, whole.failed & near.failed)

    def _held_error(self, posterior: Array) -> Array:
        """It grows where what is held differs between arrangements, as their priors then show."""
        priors = (cast(Prior, parameter.prior) for parameter in self.trees[0].parameters)
        logs = [p.log_density(x) for p, x in zip(priors, np.transpose(self.thetas), strict=True)]
        held = np.delete(logs, self.local, axis=0).sum(axis=0)
        log_odds_error = _HELD_ERROR + abs(held[:, None] - held) / 2
        np.fill_diagonal(log_odds_error, 0)
        return np.asarray(posterior * (log_odds_error @ posterior))


def fit_arrangements(
    fitted: FittedTree, edge: int, seed: int, resamples: int | None
) -> Arrangements:
    tree, x = fitted.tree, fitted.batch.points
    edges = np.array([edge, *(stem for _, stem in tree.topology.around(edge))])
    local = (edges + len(tree.topology.edges) * np.arange(tree.sites.length_sets)[:, None]).ravel()
    counts = fitted.batch.weights

    def quartet(k: int, theta: Array, partials: Array) -> tuple[SubtreeQuartet, Array, float]:
        """Arrangement k with its five branches refitted, all parameters, and its log_likelihood."""
        sites = tree.sites.holding(theta[tree.branch_count :])
        parameters = tuple(tree.parameters[j] for j in local)
        model, theta = SubtreeQuartet(_NAMES[k], _QUARTETS[k], sites, parameters), theta.copy()
        found = fit(
            model, Batch(partials, counts), [np.maximum(theta[local], 1e-3 * (k > 0))[:, None]]
        )
        theta[local] = found.theta[:, 0]
        return model, inside(tree, theta), float(found.log_likelihood[0])

    trees = [tree, *(evolve(tree, topology=other) for other in tree.topology.rearrangements(edge))]
    column_sets = [subtree_partials(tree, x, fitted.theta, edge)]
    first = [quartet(k, fitted.theta, column_sets[0]) for k in range(3)]
    best = max(log_likelihood for _, _, log_likelihood in first)
    models, thetas = [], []
    for k, (model, theta, log_likelihood) in enumerate(first):
        if k and log_likelihood > best - _HOPELESS:
            theta = fit_by_gradient(trees[k], fitted.batch, theta, fitted.precision, 0.005)
            column_sets.append(subtree_partials(tree, x, theta, edge))
            model, theta, _ = quartet(k, theta, column_sets[-1])
            model = evolve(model, column_set=len(column_sets) - 1)
        models.append(model)
        thetas.append(theta)
    starts = [[theta[local, None]] for theta in thetas]
    batch = Batch(join_column_sets(column_sets), counts)
    analysis = Analysis(models, [1.0] * 3, batch, starts, _TOLERANCE, seed, None, resamples or 2000)
    return Arrangements(analysis, trees, thetas, local, fitted.batch)
