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
from equallywrong.extending import Analysis, Support
from equallywrong_phylo.inference.quasi_newton import climb, inside, precision_at
from equallywrong_phylo.likelihood.pruning import prune
from equallywrong_phylo.likelihood.tree_model import Subtrees, TreeModel, tree_model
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
        found = fit(tree, batch, [start[:, None]])
        theta = inside(tree, found.theta[:, 0])
        return cls(tree, batch, theta, precision_at(tree, batch, theta), bool(found.converged[0]))


@frozen(eq=False)
class Neighbourhood:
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
            self.trees,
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


def neighbourhood(fitted: FittedTree, edge: int, seed: int, resamples: int | None) -> Neighbourhood:
    tree, x = fitted.tree, fitted.batch.points
    edges = np.array([edge, *(own for _, own in tree.topology.around(edge))])
    local = (edges + len(tree.topology.edges) * np.arange(tree.sites.length_sets)[:, None]).ravel()
    places = np.empty((len(x), 2), dtype=int)
    for part, own in tree.partitions(x):
        places[own] = np.c_[np.arange(len(own)), np.full(len(own), part)]
    batch = Batch(places, fitted.batch.weights)

    def quartet(k: int, theta: Array, subtrees: Subtrees) -> tuple[TreeModel, Array, float]:
        """Arrangement k with its five branches refitted, all parameters, and its height."""
        sites = tree.sites.holding(theta[tree.branch_count :])
        model = tree_model(_NAMES[k], _QUARTETS[k], sites, tree.parameters[0].prior)
        model, theta = evolve(model, subtrees=subtrees), theta.copy()
        found = fit(model, batch, [np.maximum(theta[local], 1e-3 * (k > 0))[:, None]])
        theta[local] = found.theta[:, 0]
        return model, inside(tree, theta), float(found.log_likelihood[0])

    trees = [tree, *(evolve(tree, topology=other) for other in tree.topology.rearrangements(edge))]
    shared = _subtrees(tree, x, fitted.theta, edge)
    first = [quartet(k, fitted.theta, shared) for k in range(3)]
    best = max(height for _, _, height in first)
    models, thetas = [], []
    for k, (model, theta, height) in enumerate(first):
        if k and height > best - _HOPELESS:
            theta = climb(trees[k], fitted.batch, theta, fitted.precision, gain=0.005)
            model, theta, _ = quartet(k, theta, _subtrees(tree, x, theta, edge))
        models.append(model)
        thetas.append(theta)
    starts = [[theta[local, None]] for theta in thetas]
    analysis = Analysis(models, [1.0] * 3, batch, starts, _TOLERANCE, seed, None, resamples or 2000)
    return Neighbourhood(analysis, trees, thetas, local, fitted.batch)


def _subtrees(tree: TreeModel, x: Array, theta: Array, edge: int) -> Subtrees:
    traversals = [
        (node, tree.topology.traversal(node, without=own))
        for node, own in tree.topology.around(edge)
    ]
    partials, log_scales = [], []
    for part, own in tree.partitions(x):
        links = tree.chain(theta[:, None], part)
        partial, log_scale = np.empty((4, *links.root.shape[1:], len(own))), np.zeros(len(own))
        for block in tree.blocks(1, len(own), part)[1]:
            tips, _ = tree.tips(x[own[block]], part)
            for j, (node, traversal) in enumerate(traversals):
                pruned = prune(traversal, links, tips)
                partial[j, ..., block] = pruned.partials[node]
                log_scale[block] += np.ravel(pruned.log_scale)
        partials.append(partial)
        log_scales.append(log_scale)
    return Subtrees(partials, log_scales)
