"""Choose and fit a richer model on one tree.

A profile mixture's weights are fitted by EM from each profile's own likelihoods, which together
cost one likelihood of the mixture. They are then held, and shared by all partitions.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np
from attrs import evolve, frozen

from equallywrong import Array, InputError, Prior
from equallywrong_phylo.likelihood.evaluation import log_likelihoods
from equallywrong_phylo.likelihood.linked_tree import LinkedTree, linked
from equallywrong_phylo.likelihood.workspace import packed
from equallywrong_phylo.sampling.substitution import PartFit, constrained, first_fits
from equallywrong_phylo.sampling.target import Target
from equallywrong_phylo.sampling.threads import threads_for
from equallywrong_phylo.substitution.eigensystem import EigenSystem
from equallywrong_phylo.substitution.richer import PROFILES, with_free_rates, with_profiles
from equallywrong_phylo.topology import Topology

from .profile_fits import fitted_weights
from .site_data import SiteData
from .variant_fits import FittedTree, fit_whole

_SETTLED, _MOST_ROUNDS = 0.3, 5
"""Parameters are fitted to this gain in a round, and in turn with the weights at most so often."""
_MOST_BYTES = 1.5e9
"""The larger mixture is tried only where its partial likelihoods take less."""
_SCREENED = tuple(product((0.5, 1.2), (1.0, 1.5)))
"""The gamma shapes and rates at which mixtures are compared. They imply longer branches."""


@frozen(eq=False)
class RicherFit:
    target: Target
    fitted: FittedTree | None
    """None if it does not fit in memory."""
    parameter_count: int


def _by_profile(system: EigenSystem, rate: float) -> EigenSystem:
    """With each matrix as a value of the parameters, and no longer as a part of a mixture."""
    arrays = system.frequencies, system.eigenvalues, system.right, system.left
    frequencies, eigenvalues, right, left = (array.swapaxes(0, 1) for array in arrays)
    weights = system.weights.sum(axis=2, keepdims=True).repeat(len(left), axis=0)
    rates = (system.rates * rate).repeat(len(left), axis=0)
    return EigenSystem(frequencies, eigenvalues, right, left, rates, weights)


def _weighted(target: Target, tree: LinkedTree, fits: Sequence[PartFit]) -> tuple[float, Target]:
    """The log-likelihood at the best weights of the profiles, and the mixture with those."""
    parts, counts = target.data.sites.parts, target.counts
    plain = [evolve(part, profiles=0, fixed={}) for part in parts]
    single = Target(target.data.under(plain), target.prior)
    systems = np.hstack(
        [
            packed(
                _by_profile(
                    part.eigensystem(constrained(part, fit.estimate[:-1])[:, None]),
                    np.exp(fit.estimate[-1]),
                )
            )
            for part, fit in zip(parts, fits, strict=True)
        ]
    )
    work = single.workspace()
    logs = np.empty((len(systems), len(work.pointwise)))
    log_likelihoods(work, tree.take(None), systems, np.empty((len(logs), len(parts))), logs)
    logs = logs[:, single.places]
    weights = fitted_weights(logs, counts, np.array(parts[0].fixed["profiles"]))
    mixtures = [evolve(part, fixed={"profiles": weights.tolist()}) for part in parts]
    value = counts @ np.logaddexp.reduce(logs + np.log(weights)[:, None])
    return float(value), target.with_values(mixtures)


def _best_mixture(data: SiteData, prior: Prior, tree: LinkedTree) -> tuple[Target, list[PartFit]]:
    found = []
    for profiles, poisson in product(PROFILES, (False, True)):
        parts = [with_profiles(part, profiles, poisson=poisson) for part in data.sites.parts]
        target = Target(data.under(parts), prior)
        if profiles > PROFILES[0] and target.workspace_bytes > _MOST_BYTES:
            break
        for start in np.log(_SCREENED):
            fits = [evolve(fit, estimate=start) for fit in first_fits(target.data.sites.parts)]
            found.append((*_weighted(target, tree, fits), fits))
    return max(found, key=lambda one: one[0])[1:]


def fit_richer(
    data: SiteData, prior: Prior, topology: Topology, lengths: Array
) -> RicherFit | None:
    """From the `lengths` under the user's model. None if we have no richer one."""
    parts = data.sites.parts
    proteins = all(part.alphabet == "protein" and part.profiles < PROFILES[0] for part in parts)
    richer = [
        with_profiles(p, PROFILES[0], poisson=False) if proteins else with_free_rates(p)
        for p in parts
    ]
    if all(new is old for new, old in zip(richer, parts, strict=True)):
        return None
    target, fits = Target(data.under(richer), prior), first_fits(richer)
    tree = linked(topology, np.tile(lengths.clip(1e-6)[:, None], target.data.sites.length_sets))
    try:
        threads_for(target.workspace_bytes, 1, 1)
    except InputError:
        return RicherFit(target, None, len(target.data.sites.start))
    if proteins:
        target, fits = _best_mixture(data, prior, tree)
    target, fitted = refitted(target, tree, fits)
    sites = target.data.sites
    return RicherFit(target, fitted, len(sites.start) + proteins * sites.parts[0].profiles)


def refitted(
    target: Target, tree: LinkedTree, fits: Sequence[PartFit]
) -> tuple[Target, FittedTree]:
    """Every parameter of a richer model, with any weights of profiles."""
    fitted = fit_whole(target, tree, fits, _SETTLED)
    for _ in range(_MOST_ROUNDS if "profiles" in target.data.sites.parts[0].fixed else 0):
        value, better = _weighted(target, fitted.tree, fitted.fits)
        if value < fitted.log_likelihood + _SETTLED:
            break
        target = better
        fitted = fit_whole(target, fitted.tree, fitted.fits, _SETTLED)
    return target, fitted
