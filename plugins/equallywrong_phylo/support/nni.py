"""Fit one internal branch and its two NNI rearrangements, at about the cost of a quartet.

The four subtrees around the branch become the tips of a quartet, whose five branches are free.
Every other parameter is held at that arrangement's maximum-likelihood estimate.
"""

import numpy as np
from attrs import evolve, frozen

from equallywrong import Array, Batch, Prior, fit
from equallywrong.extending import fit_by_gradient
from equallywrong_phylo.inference.fitting import fit_trees, inside, precision_at
from equallywrong_phylo.inference.site_data import SiteData
from equallywrong_phylo.likelihood.subtree_quartet import (
    SubtreeQuartet,
    join_column_sets,
    subtree_partials,
)
from equallywrong_phylo.likelihood.tree_model import TreeModel, tree_model
from equallywrong_phylo.topology import Topology, every_topology

from .arrangements import TOLERANCE, Arrangements, WholeTrees

_QUARTETS = tuple(every_topology(tuple("abcd")))
_NAMES = "given", "first", "second"
_HOPELESS = 60
"""An arrangement this many log units behind gains too little from refitting the rest to matter."""
_MIN_START = 1e-3
"""A rival's branch lengths start at least so long, since at 0 the arrangements coincide."""
_RIVAL_START = 0.2
"""A rival's central branch is seldom longer than this share of the given one's."""
_RESAMPLES = 2000
"""By default. That gives about 0.01 in a support, and a tree has many branches to resample."""


@frozen(eq=False)
class FittedTree:
    tree: TreeModel
    batch: Batch
    theta: Array
    precision: Array
    """Minus the Hessian at `theta`, with every curvature made positive."""
    converged: bool


def fit_tree(data: SiteData, topology: Topology, prior: Prior) -> FittedTree:
    tree, batch = tree_model("the tree", topology, data.sites, prior), data.batch
    [start] = fit_trees([tree], batch)
    model = tree.with_reference(batch, start)
    found = fit(model, batch, [start[:, None]])
    theta = inside(tree, found.theta[:, 0])
    precision = precision_at(model, batch, theta)
    return FittedTree(tree, batch, theta, precision, bool(found.converged[0]))


def fit_arrangements(
    fitted: FittedTree, edge: int, seed: int, resamples: int | None
) -> Arrangements:
    """The arrangement that the tree has at `edge`, and its two NNI neighbours."""
    tree, x = fitted.tree, fitted.batch.points
    edges = np.array([edge, *(stem for _, stem in tree.topology.around(edge))])
    local = (edges + len(tree.topology.edges) * np.arange(tree.sites.length_sets)[:, None]).ravel()
    counts, parameters = fitted.batch.weights, tuple(tree.parameters[j] for j in local)

    def quartet(k: int, theta: Array, partials: Array) -> tuple[SubtreeQuartet, Array, float]:
        """Arrangement k with its five branches refitted: model, parameters, log-likelihood."""
        held, theta = theta[tree.branch_count :], theta.copy()
        model = SubtreeQuartet(_NAMES[k], _QUARTETS[k], tree.sites, parameters, held)
        start = np.maximum(theta[local], _MIN_START * (k > 0))
        found = fit(model, Batch(partials, counts), [start[:, None]])
        theta[local] = found.theta[:, 0]
        return model, inside(tree, theta), float(found.log_likelihood[0])

    trees = [tree, *(evolve(tree, topology=other) for other in tree.topology.rearrangements(edge))]
    column_sets = [subtree_partials(tree, x, fitted.theta, edge)]
    shortened = fitted.theta.copy()
    shortened[local[:: len(edges)]] *= _RIVAL_START
    first = [quartet(k, shortened if k else fitted.theta, column_sets[0]) for k in range(3)]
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
    whole = WholeTrees(trees, thetas, fitted.batch, local, models)
    count = resamples or _RESAMPLES
    return Arrangements(
        models, [1.0] * 3, batch, starts, TOLERANCE, seed, resamples=count, whole=whole
    )
