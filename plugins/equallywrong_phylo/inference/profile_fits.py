"""Fit a tree under a profile mixture, one profile at a time.

Given each profile's likelihoods, EM finds their weights at no further cost. The gradient in the
other parameters is each profile's own, over the patterns as far as they belong to it.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from attrs import define, evolve

from equallywrong import Array, Batch, Parameter
from equallywrong.extending import fit_by_gradient
from equallywrong_phylo.likelihood.tree_model import ReferenceHessian, TreeModel
from equallywrong_phylo.substitution.stick_breaking import from_simplex, to_simplex

_EM_STEPS, _LEAST_WEIGHT, _LEAST_START = 200, 1e-6, 1e-3
"""EM would be slow to raise a weight that started lower."""
_NEGLIGIBLE = 2e-3
"""A pattern that belongs less to a profile is left out of its gradient, and the others count for
it. The fit still ends within the tolerance of its maximum."""
_TOLERANCE = 0.005


def fitted_weights(logs: Array, counts: Array, weights: Array) -> Array:
    """By EM from these `weights`, for each profile's log-likelihoods (M, P)."""
    likelihoods, weights = np.exp(logs - logs.max(axis=0)), weights.clip(_LEAST_START)
    for _ in range(_EM_STEPS):
        shares = likelihoods @ (counts / (weights @ likelihoods)) / counts.sum()
        weights = np.maximum(weights * shares, _LEAST_WEIGHT)
    return np.asarray(weights / weights.sum())


def is_separable(tree: TreeModel) -> bool:
    """Whether it is one profile mixture, whose profiles are all given."""
    part, *others = tree.sites.parts
    plain = part.frequencies != "free" and not part.ascertained and part.classes == 1
    return bool(part.profiles) and plain and not others


def with_one_matrix(tree: TreeModel, frequencies: Array | None = None) -> TreeModel:
    """With one profile in place of the mixture; by default the data's frequencies."""
    [part] = tree.sites.parts
    fixed = {key: row for key, row in part.fixed.items() if key != "profiles"}
    if frequencies is not None:
        fixed["frequencies"] = frequencies.tolist()
    single = evolve(part, profiles=0, frequencies="counted", fixed=fixed)
    sites = evolve(tree.sites, parts=(single,))
    return evolve(
        tree, sites=sites, parameters=(*tree.parameters[: tree.branch_count], *sites.parameters)
    )


@define(eq=False)
class _Mixture:
    """As a model of the parameters that its profiles share, with any free weights maximised out."""

    profiles: Sequence[TreeModel]
    weights: Array
    is_weight: Array
    """For each parameter of the whole mixture."""
    name: str = ""

    @classmethod
    def of(cls, tree: TreeModel, values: Array) -> "_Mixture":
        """With the weights that these substitution parameters give."""
        [part] = tree.sites.parts
        system = part.eigensystem(values[:, None])
        return cls(
            [with_one_matrix(tree, profile) for profile in system.frequencies[0]],
            system.weights[0].sum(axis=(0, 2)),
            np.r_[np.zeros(tree.branch_count, bool), part.only_weighs],
        )

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return self.profiles[0].parameters

    def log_density(self, x: Array, theta: Array) -> Array:
        pairs = zip(self.profiles, np.log(self.weights), strict=True)
        return np.asarray(np.logaddexp.reduce([p.log_density(x, theta) + w for p, w in pairs]))

    def memberships(self, batch: Batch, theta: Array) -> tuple[Array, Array]:
        """At `theta` (d, 1): the log-likelihood (1,), and each pattern's share (M, P) in each
        profile."""
        logs = np.vstack([one.log_density(batch.points, theta[..., None]) for one in self.profiles])
        if self.is_weight.any():
            self.weights = fitted_weights(logs, batch.weights[0], self.weights)
        logs += np.log(self.weights)[:, None]
        whole = np.logaddexp.reduce(logs)
        return batch.weights @ whole, np.exp(logs - whole)

    def divided(self, batch: Batch, shares: Array) -> Iterator[tuple[TreeModel, Batch]]:
        shares = shares * (shares > _NEGLIGIBLE)
        for profile, row in zip(self.profiles, shares / shares.sum(axis=0), strict=True):
            if row.any():
                yield profile, Batch(batch.points[row > 0], (batch.weights[0] * row)[row > 0])

    def gradient(self, batch: Batch, theta: Array) -> tuple[Array, Array]:
        value, shares = self.memberships(batch, theta)
        parts = self.divided(batch, shares)
        return value, np.sum([one.gradient(part, theta)[1] for one, part in parts], axis=0)


def fit_profile_mixture(tree: TreeModel, batch: Batch, start: Array, precision: Array) -> Array:
    """From the fit `with_one_matrix`, and its precision."""
    mixture = _Mixture.of(tree, tree.sites.start)
    theta = np.empty(len(tree.parameters))
    theta[~mixture.is_weight] = fit_by_gradient(mixture, batch, start, precision, _TOLERANCE)
    theta[mixture.is_weight] = from_simplex(mixture.weights)[: mixture.is_weight.sum()]
    return theta


def with_profile_hessian(tree: TreeModel, batch: Batch, theta: Array) -> TreeModel:
    """With a rough Hessian at the fit, in place of exact ones that would each cost 30 gradients.

    The shared parameters get the Hessian that they would have if each site's profile were known.
    """
    mixture = _Mixture.of(tree, theta[tree.branch_count :])
    own, shared = (np.flatnonzero(mixture.is_weight == kind) for kind in (True, False))
    _, shares = mixture.memberships(batch, at := theta[shared, None])
    hessian = np.zeros((len(theta), len(theta), 1))
    for profile, part in mixture.divided(batch, shares):
        hessian[np.ix_(shared, shared)] += profile.derivatives(part, at)[2]
    if len(own):
        # The weights are linear in each of the stick-breaking fractions.
        slopes = to_simplex(theta[own, None] + np.eye(len(own))) - to_simplex(theta[own, None])
        scores = slopes @ (shares / mixture.weights[:, None])
        hessian[np.ix_(own, own)] = -(scores * batch.weights @ scores.T)[..., None]
    return evolve(tree, reference=ReferenceHessian(batch, None, hessian))
