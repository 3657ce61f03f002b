"""One internal branch against its two rearrangements, at the cost of a quartet.

The four subtrees around the branch become the tips of a quartet. Its five branches are
integrated over. All other parameters are held at each arrangement's own best fit, on the
assumption that they are about equally uncertain under all three.
"""

from typing import Self

import numpy as np
from attrs import evolve, frozen

from equallywrong import Analysis, Array, Batch, Tolerance, fit
from equallywrong_phylo.likelihood.model import Subtrees, TreeModel, tree_model
from equallywrong_phylo.likelihood.pruning import prune
from equallywrong_phylo.topology import every_topology

_QUARTETS = tuple(every_topology(tuple("abcd")))
_HOPELESS = 60
"""An arrangement this many log units behind gains too little from refitting the rest to matter."""
_TOLERANCE = Tolerance(posterior=0.003, log_marginal=np.inf, effort=2**13)


@frozen(eq=False)
class FittedTree:
    tree: TreeModel
    batch: Batch
    theta: Array
    precision: Array
    """Minus the Hessian at `theta`, with every curvature made positive."""

    @classmethod
    def at(cls, tree: TreeModel, batch: Batch, theta: Array) -> Self:
        hessian = tree.derivatives(batch, _inside(tree, theta)[:, None])[2][..., 0]
        unit = np.sqrt(abs(np.diag(hessian)) + 1)
        values, vectors = np.linalg.eigh(hessian / unit / unit[:, None])
        precision = vectors * (abs(values) + 1e-4) @ vectors.T * unit * unit[:, None]
        return cls(tree, batch, _inside(tree, theta), precision)


def _inside(tree: TreeModel, theta: Array) -> Array:
    low, high = np.array(
        [[getattr(p.prior, end) for p in tree.parameters] for end in ("low", "high")]
    )
    return np.asarray(theta.clip(low + 1e-10, high - 1e-10))


@frozen(eq=False)
class Neighbourhood:
    analysis: Analysis
    """Of the given arrangement and its two rivals, in that order."""
    trees: list[TreeModel]
    thetas: list[Array]
    """The three whole trees, and their fits."""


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
        model = evolve(
            tree_model(
                ("given", "first", "second")[k], _QUARTETS[k], sites, tree.parameters[0].prior
            ),
            subtrees=subtrees,
        )
        found = fit(model, batch, [np.maximum(theta[local], 1e-3 * (k > 0))[:, None]])
        theta = theta.copy()
        theta[local] = found.theta[:, 0]
        return model, _inside(tree, theta), float(found.log_likelihood[0])

    trees = [tree, *(evolve(tree, topology=other) for other in tree.topology.rearrangements(edge))]
    shared = _subtrees(tree, x, fitted.theta, edge)
    results = [quartet(k, fitted.theta, shared) for k in range(3)]
    best = max(value for _, _, value in results)
    for k in (1, 2):
        if results[k][2] > best - _HOPELESS:
            theta = _refit(fitted, trees[k], results[k][1])
            results[k] = quartet(k, theta, _subtrees(tree, x, theta, edge))
    models, thetas = [model for model, _, _ in results], [theta for _, theta, _ in results]
    starts = [[theta[local, None]] for theta in thetas]
    return Neighbourhood(
        Analysis(models, [1.0] * 3, batch, starts, _TOLERANCE, seed, None, resamples or 2000),
        trees,
        thetas,
    )


def _refit(fitted: FittedTree, tree: TreeModel, theta: Array) -> Array:
    """Newton steps on a neighbouring tree, with the fitted tree's curvature for its own."""
    value, gradient = (part[..., 0] for part in tree.gradient(fitted.batch, theta[:, None]))
    stride = 1.0
    for _ in range(12):
        free = _inside(tree, theta + 1e-9 * np.sign(gradient)) != theta
        step = np.zeros(len(theta))
        step[free] = np.linalg.solve(fitted.precision[np.ix_(free, free)], gradient[free])
        if stride * step @ gradient < 0.01:
            break
        trial = _inside(tree, theta + stride * step)
        new_value, new_gradient = (
            part[..., 0] for part in tree.gradient(fitted.batch, trial[:, None])
        )
        if new_value > value:
            theta, value, gradient = trial, new_value, new_gradient
        else:
            stride /= 3
    return theta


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
