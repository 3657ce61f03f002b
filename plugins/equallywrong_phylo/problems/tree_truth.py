"""A user's tree as a truth: what would happen with more sites, or if one branch were not there?"""

import warnings
from collections.abc import Sequence
from functools import cached_property
from itertools import product
from pathlib import Path

import numpy as np
from attrs import evolve, frozen

from equallywrong import (
    Array,
    Batch,
    Categorical,
    Comparison,
    InputError,
    Model,
    Sampled,
    TrueDistribution,
)
from equallywrong.extending import Notice, unknown
from equallywrong_phylo.alignment import Alignment
from equallywrong_phylo.branch_priors import PROBLEM_BRANCH_PRIOR, parse_independent_prior
from equallywrong_phylo.inference.fitting import fit_trees
from equallywrong_phylo.inference.inputs import load_alignment
from equallywrong_phylo.inference.site_data import site_data
from equallywrong_phylo.likelihood.simulation import evolve_sites
from equallywrong_phylo.likelihood.tree_model import TreeModel, tree_model
from equallywrong_phylo.substitution.model_names import parse_model
from equallywrong_phylo.substitution.site_model import SiteModel
from equallywrong_phylo.support.given_trees import tree_for
from equallywrong_phylo.topology import Topology, split_of
from equallywrong_phylo.tree_files import GivenTree

_LISTED = 4096
"""Up to so many site patterns (six nucleotide taxa), expectations are exact sums."""
_SAMPLE = 30_000
"""Beyond that, so many simulated sites give them, with an error."""


def _log_density(tree: TreeModel, theta: Array, x: Array) -> Array:
    return tree.log_density(x, theta[:, None])


@frozen(eq=False)
class _SampledTree:
    """A tree with too many site patterns to list."""

    tree: TreeModel
    theta: Array
    nearby: Sequence[tuple[TreeModel, Array]]
    """Distributions near the truth. Their likelihood ratios have mean 1: control variates."""

    def _sample(self, rng: np.random.Generator, size: int) -> Array:
        matrices = self.tree.transition_matrices(self.theta[:, None], 0)
        return evolve_sites(self.tree.traversal, matrices, len(self.tree.topology.taxa), size, rng)

    def log_density(self, x: Array) -> Array:
        return _log_density(self.tree, self.theta, x)

    def draw(self, rng: np.random.Generator, n: int, replicates: int) -> Batch:
        """Each data set has its own patterns, padded with ones of weight 0."""
        data_sets = [Sampled(self._sample).draw(rng, n, 1) for _ in range(replicates)]
        width = max(len(batch.points) for batch in data_sets)
        points = [np.resize(batch.points, (width, batch.points.shape[1])) for batch in data_sets]
        weights = [np.pad(batch.weights[0], (0, width - len(batch.points))) for batch in data_sets]
        return Batch(np.array(points), np.array(weights), shared=False)

    def expectation(self) -> Batch:
        return self._calibrated

    @cached_property
    def _calibrated(self) -> Batch:
        """A sample, reweighted so that it gives each nearby distribution a total of exactly 1."""
        sample = Sampled(self._sample, _SAMPLE).expectation()
        true_log_density = self.log_density(sample.points)
        controls = np.expm1(
            [_log_density(*near, sample.points) - true_log_density for near in self.nearby]
        )
        weights = sample.weights[0]
        # One that is the truth itself differs from it by rounding alone, which nothing can balance.
        sizes = np.sqrt(controls**2 @ weights)
        controls = np.vstack(
            [np.ones(len(true_log_density)), controls[sizes > 1e-9] / sizes[sizes > 1e-9, None]]
        )

        def shift(excess: Array) -> Array:
            """The relative change of weights that takes an excess out of the controls' means."""
            return np.asarray(
                -excess @ np.linalg.pinv(controls * weights @ controls.T, rtol=1e-9) @ controls
            )

        for _ in range(8):
            weights = weights * np.exp(
                shift(controls @ weights - np.eye(len(controls))[0]).clip(-1, 1)
            )
        changes = sample.weights[1:] - sample.weights[0]
        changes += weights * shift(changes @ controls.T)
        return Batch(sample.points, np.vstack([weights, weights + changes]) / weights.sum())


def _listed(tree: TreeModel, theta: Array, analysis: SiteModel) -> Categorical:
    """One pattern for each class that neither the truth nor the analysis tells apart."""
    symmetries = tree.sites.parts[0].symmetries() & analysis.parts[0].symmetries()
    taxa = len(tree.topology.taxa)
    states = np.array(list(product(range(4), repeat=taxa)))
    least = (np.array(sorted(symmetries))[:, states] @ 4 ** np.arange(taxa)[::-1]).min(axis=0)
    first, sizes = np.unique(least, return_counts=True)
    patterns = (1 << states[first]).astype(np.uint32)
    probabilities = np.exp(_log_density(tree, theta, patterns)) * sizes
    return Categorical(patterns, probabilities / probabilities.sum(), sizes)


def _truth(tree: TreeModel, theta: Array, edge: int, analysis: SiteModel) -> TrueDistribution:
    if tree.sites.parts[0].size ** len(tree.topology.taxa) <= _LISTED:
        return _listed(tree, theta, analysis)
    nearby = [(tree, theta * (1 - 1e-3 * row)) for row in np.eye(len(theta))[theta > 0]]
    for topology in (tree.topology, *tree.topology.rearrangements(edge)):
        for length in (0.0, 0.01):
            changed = np.where(np.arange(len(theta)) == edge, length, theta)
            nearby.append((evolve(tree, topology=topology), changed))
    return _SampledTree(tree, theta, nearby)


def _edge(topology: Topology, clade: Sequence[str], lengths: Array) -> int:
    if not clade:
        return int(np.argmin(lengths[: len(topology.splits)]))
    for name in clade:
        if name not in topology.taxa:
            raise unknown("taxon", name, topology.taxa)
    split = split_of(sum(1 << topology.taxa.index(name) for name in set(clade)), len(topology.taxa))
    if split not in topology.splits:
        raise InputError(f"No internal branch of the tree sets {', '.join(clade)} apart.")
    return topology.splits.index(split)


def tree_experiment(
    tree: GivenTree | str | Path,
    alignment: Alignment | str | Path | None = None,
    *,
    model: str | None = None,
    analysis: str | None = None,
    clade: Sequence[str] = (),
    collapse: bool = False,
    branch_prior: str = PROBLEM_BRANCH_PRIOR,
) -> Comparison:
    """Make a tree the true distribution, with one branch and its two NNI neighbours as rivals.

    Parameters
    ----------
    tree : GivenTree, str or Path
        A fully resolved tree, as a file or Newick text.
    alignment : Alignment, str or Path, optional
        The truth is fitted to it. Without one, the truth has the tree's branch lengths and typical
        substitution parameters.
    model : str, optional
        The true substitution model. The default is JC, or with an alignment as in `compare_trees`.
    analysis : str, optional
        The rivals' substitution model; by default the true one.
    clade : sequence of str
        The taxa on one side of the branch. By default it is the shortest internal branch.
    collapse : bool
        Set the branch's true length to 0.
    branch_prior : str
        "exponential:MEAN" or "uniform:UPPER".

    Returns
    -------
    Comparison
        An experiment for `run`, `classify` or `forecast`.

    Examples
    --------
    >>> from equallywrong_phylo import tree_experiment
    >>> experiment = tree_experiment("((a:0.1,b:0.2):0.01,c:0.1,d:0.2);")
    >>> sorted(model.name for model in experiment.models)
    ['a,b', 'a,c', 'a,d']
    """
    prior = parse_independent_prior(branch_prior)
    loaded = None if alignment is None else load_alignment(alignment, None)
    tree, notices = tree_for(loaded, tree, resolved=True)
    for notice in [*(loaded.notices if loaded else ()), *notices]:
        warnings.warn(notice, Notice, stacklevel=2)
    topology = tree.topology
    if not (topology.resolved and topology.splits):
        raise InputError("The tree must be fully resolved, with four taxa or more.")
    if loaded is None:
        if not all(tree.lengths.get(edge, -1) >= 0 for edge in topology.edges):
            raise InputError("Without an alignment, the tree needs a length on every branch.")
        true_sites, sites = (
            SiteModel((parse_model(text or "JC", None),)) for text in (model, analysis or model)
        )
        source = tree_model("truth", topology, true_sites, prior)
        lengths = [tree.lengths[edge] for edge in topology.edges]
        theta, length = np.r_[np.tile(lengths, true_sites.length_sets), true_sites.start], 1000
    else:
        data, sites = site_data(loaded, model), site_data(loaded, analysis or model).sites
        source = tree_model("truth", topology, data.sites, prior)
        theta, length = fit_trees([source], data.batch)[0], loaded.states.shape[1]
    if sites.parts[0].size != source.sites.parts[0].size:
        raise InputError("model and analysis must both be for nucleotides, or both for proteins.")
    edge = _edge(topology, clade, source.lengths(theta))
    if collapse:
        theta[edge : source.branch_count : len(topology.edges)] = 0
    rivals: list[Model] = [
        tree_model(",".join(rival.clade(rival.splits[edge])), rival, sites, prior)
        for rival in (topology, *topology.rearrangements(edge))
    ]
    generating = rivals[0].name if source.lengths(theta)[edge] > 0 else None
    return Comparison(
        _truth(source, theta, edge, sites),
        rivals,
        sizes=(length, 10 * length),
        name="your-tree",
        generating=generating,
    )
