"""Branch-length mixtures on a user's alignment, and the partitions that their classes suggest."""

from collections.abc import Sequence
from typing import cast

import numpy as np
from attrs import evolve

from equallywrong import Array, Diagnosis, InputError, Prior, fit
from equallywrong_phylo.alignment import Alignment
from equallywrong_phylo.likelihood.tree_model import TreeModel, tree_model
from equallywrong_phylo.methods.internal_branches import strict_consensus
from equallywrong_phylo.partitions import Partition
from equallywrong_phylo.substitution.site_model import SiteModel
from equallywrong_phylo.substitution.stick_breaking import ordered_simplex
from equallywrong_phylo.topology import Topology

from .inputs import Inputs
from .site_data import SiteData, site_data

_ROUGH, _UNBOUNDED = 0.5, 100
"""Errors in a log marginal likelihood: one that the user is told of, and one that means nothing."""


def imprecision_notice(model: str, diagnosis: Diagnosis) -> list[str]:
    """A notice, if a mixture's marginal likelihoods are too rough to be taken at face value."""
    error = max(model.log_marginal_error or 0 for model in diagnosis.models)
    if error < _ROUGH:
        return []
    size = f"about {error:.1f}" if error < _UNBOUNDED else "an unknown amount"
    return [
        f"Under {model} the likelihood has many modes, too close together or too easily missed, so "
        f"log marginal likelihoods may be off by {size}. The posterior is only a rough guide. "
        "Calibrated support does not rest on it."
    ]


def partition_by_class(inputs: Inputs, topologies: Sequence[Topology]) -> Inputs:
    """Replace each mixture by unlinked partitions, one for each of its classes."""
    if not any(data.sites.is_mixture for data in inputs.by_model):
        raise InputError("--by-class needs a mixture of branch lengths, such as --model JC+H2.")
    result, notices = [], []
    for data in inputs.by_model:
        if not data.sites.is_mixture:
            result.append(data)
            continue
        mixture, theta = _fitted(data, inputs.prior, topologies)
        result.append(partitioned := partitioned_like(inputs.alignment, mixture, theta))
        sizes = " and ".join(f"{size:,}" for size in partitioned.sites.sizes)
        basis = "the candidates' consensus" if topologies[1:] else "this tree, which favours it"
        notices.append(
            f"Classes of {sizes} sites were found under {data.sites.name} on {basis}. They come "
            "from the same data but are treated as known, so support may be overstated."
        )
    return evolve(inputs, by_model=result, notices=(*inputs.notices, *notices))


def _fitted(
    data: SiteData, prior: Prior, topologies: Sequence[Topology]
) -> tuple[TreeModel, Array]:
    """Several trees are fitted as their consensus: classes found on one would confirm it."""
    if len(topologies) == 1:
        from equallywrong_phylo.sampling.target import Target

        from .variant_fits import as_model, fit_topology

        target = Target(data, prior)
        return as_model(target, fit_topology(target, topologies[0]), "")
    trees = [
        tree_model("", one.ordered_like(topologies[0]), data.sites, prior) for one in topologies
    ]
    return trees[0], fit(strict_consensus(trees, None)[0], data.batch).theta[:, 0]


def partitioned_like(alignment: Alignment, mixture: TreeModel, theta: Array) -> SiteData:
    """The alignment with an unlinked partition for each class that is some site's likeliest."""
    patterns, _, pattern_of = alignment.patterns()
    labels = class_log_probabilities(mixture, theta, patterns).argmax(axis=0)[pattern_of]
    partitions = [
        Partition(f"class_{h + 1}", np.flatnonzero(labels == h)) for h in np.unique(labels)
    ]
    return site_data(alignment, _one_class(mixture).sites.name, partitions, unlinked=True)


def class_log_probabilities(mixture: TreeModel, theta: Array, patterns: Array) -> Array:
    """(classes, P): the log joint probability of each class and pattern, at `theta`, (d,)."""
    classes, plain = mixture.sites.length_sets, _one_class(mixture)
    lengths, rest, fractions = np.split(theta, [mixture.branch_count, 1 - classes])
    theta_by_class = np.c_[lengths.reshape(classes, -1), np.tile(rest, (classes, 1))].T
    proportions = np.maximum(ordered_simplex(fractions[:, None]).T, 1e-300)
    return np.asarray(plain.log_density(patterns, theta_by_class[..., None]) + np.log(proportions))


def _one_class(mixture: TreeModel) -> TreeModel:
    sites = SiteModel((evolve(mixture.sites.parts[0], classes=1),))
    prior = cast(Prior, mixture.parameters[0].prior)
    return tree_model(mixture.name, mixture.topology, sites, prior)
