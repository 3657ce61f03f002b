"""A tree with its substitution model, as a `Model` of site patterns."""

from collections import Counter
from collections.abc import Mapping
from typing import Self

import numpy as np
from attrs import evolve, frozen

from equallywrong import Array, Batch, Discrete, Parameter, Prior
from equallywrong_phylo.substitution.site_model import SiteModel
from equallywrong_phylo.substitution.stick_breaking import mixture_starts
from equallywrong_phylo.topology import Topology

from . import derivatives, simulation
from .parsimony import parsimony_lengths
from .tree_likelihood import TreeLikelihood

_COSTLY = 10**5
"""Below this `cost` a Hessian is so cheap that a reference saves nothing."""
_REUSE_RANGE = 0.01, 0.2
"""A reference Hessian serves within one standard error of each parameter, which takes in the
posterior mode. That radius is kept between these fractions of the distance from a bound, since
the curvature changes in proportion to that distance."""
_NEGLIGIBLE = 0.1
"""In standard errors: a move that is always allowed, so that a branch can end on its bound."""


@frozen(eq=False)
class ReferenceHessian:
    """The Hessian (d, d, 1) for one alignment at its fit `theta`, (d, 1).

    Nearby it stands in for the exact one, as in the chord method. It only scales Newton steps and
    importance proposals; likelihoods and gradients stay exact, so no estimate is biased.
    """

    batch: Batch
    theta: Array | None
    """None if it is to serve everywhere."""
    hessian: Array

    def applies(self, batch: Batch, theta: Array, bounds: Array) -> bool:
        errors = (abs(np.diagonal(self.hessian).T) + 1) ** -0.5
        room = np.minimum(theta - bounds[0, :, None], bounds[1, :, None] - theta)
        radius = errors.clip(*(fraction * room for fraction in _REUSE_RANGE))
        moved = 0 if self.theta is None else abs(theta - self.theta)
        return (
            bool((moved <= np.maximum(radius, _NEGLIGIBLE * errors)).all())
            and np.array_equal(batch.weights, self.batch.weights)
            and np.array_equal(batch.points, self.batch.points)
        )


@frozen(eq=False)
class TreeModel(TreeLikelihood):
    """A tree's likelihood, with its derivatives, starting values and simulator."""

    reference: ReferenceHessian | None = None

    @property
    def many_peaked(self) -> bool:
        return self.sites.is_mixture

    def with_reference(self, batch: Batch, theta: Array) -> Self:
        """A copy that reuses the Hessian at the fit `theta`, (d,), if computing one is costly."""
        if self.cost(batch) <= _COSTLY:
            return self
        at = theta.clip(self.bounds[0] + 1e-10, self.bounds[1] - 1e-10)[:, None]
        hessian = derivatives.expansion(self, batch, at)[2]
        return evolve(self, reference=ReferenceHessian(batch, at, hessian))

    def gradient(self, batch: Batch, theta: Array) -> tuple[Array, Array]:
        """The log-likelihood (R,) and its gradient (d, R), for shared points."""
        return derivatives.gradient(self, batch, theta)

    def derivatives(self, batch: Batch, theta: Array) -> tuple[Array, Array, Array]:
        """The log-likelihood (R,), its gradient (d, R) and its Hessian (d, d, R)."""
        if not batch.shared:
            rows = [
                derivatives.expansion(self, Batch(x, weights), theta[:, r, None])
                for r, (x, weights) in enumerate(zip(batch.points, batch.weights, strict=True))
            ]
            value, gradient, hessian = (
                np.concatenate(terms, -1) for terms in zip(*rows, strict=True)
            )
            return value, gradient, hessian
        if self.reference and self.reference.applies(batch, theta, self.bounds):
            return *self.gradient(batch, theta), self.reference.hessian.copy()
        return derivatives.expansion(self, batch, theta)

    def start(self, batch: Batch) -> Array:
        """Starting values (d, R, M): parsimony branch lengths, scattered if it is a mixture."""
        sets, starts = self.sites.length_sets, []
        for r, weights in enumerate(batch.weights):
            patterns = batch.points if batch.shared else batch.points[r]
            row = parsimony_lengths(self.topology, patterns, weights)
            if self.sites.unlinked or sets == 1:
                starts.append(np.r_[np.tile(row, sets), self.sites.start][:, None])
                continue
            lengths, fractions = mixture_starts(row, sets)
            rest = np.repeat(self.sites.start[: 1 - sets, None], fractions.shape[1], axis=1)
            starts.append(np.r_[lengths, rest, fractions][: len(self.parameters)])
        return np.stack(starts, axis=1)

    def simulate(self, rng: np.random.Generator, theta: Array, like: Batch) -> Batch:
        """Alignments with the same partitions, and the same cells missing or ambiguous."""
        rows = np.broadcast_to(like.points, (*like.weights.shape, like.points.shape[-1]))
        x = np.repeat(
            rows.reshape(like.weights.size, -1), np.rint(like.weights).astype(int).ravel(), axis=0
        )
        values, which = np.unique(theta, axis=1, return_inverse=True)
        which = np.repeat(which, len(x) // len(like))
        taxa = len(self.topology.taxa)
        for part, rows_of_part in self.partitions(x):
            places, (_, model) = np.arange(len(x))[rows_of_part], self.sites.sections[part]
            draw = simulation.variable_sites if model.ascertained else simulation.evolve_sites
            for j in range(values.shape[1]):
                chosen = places[which[places] == j] if values.shape[1] > 1 else places
                matrices = self.transition_matrices(values[:, j, None], part)
                drawn = draw(self.traversal, matrices, taxa, len(chosen), rng)
                known = x[chosen, :taxa]
                x[chosen, :taxa] = np.where(np.bitwise_count(known) == 1, drawn, known)
        return Batch(
            x.reshape(len(like), -1, x.shape[1]),
            np.ones((len(like), len(x) // len(like))),
            shared=False,
        )

    def discrepancies(self, batch: Batch) -> Mapping[str, Array]:
        """Of the sequences, or of the commoner kind if there are two. Morphology has none."""
        sites, taxa = self.sites, len(self.topology.taxa)
        pairs = zip(sites.parts, sites.sizes, strict=True)
        lengths = Counter[int]()
        for part, length in pairs:
            lengths[part.size] += round(length) * (part.alphabet != "standard")
        [(size, length)] = lengths.most_common(1)
        if not length:
            return {}
        kept = np.array([m.size == size and m.alphabet != "standard" for _, m in sites.sections])
        weights = batch.weights if kept.all() else batch.weights * kept[batch.points[..., taxa]]
        return simulation.discrepancies(batch.points[..., :taxa], weights, size)


def tree_model(
    name: str, topology: Topology, sites: SiteModel, prior: Prior | Discrete
) -> TreeModel:
    """The model with this `prior` on every branch length."""
    internal = (
        ["t0"] if len(topology.splits) == 1 else [f"t{j + 1}" for j in range(len(topology.splits))]
    )
    names = [*internal, *(f"t_{taxon}" for taxon in topology.taxa)]
    sets = [f"[{j + 1}]" * (sites.length_sets > 1) for j in range(sites.length_sets)]
    lengths = [Parameter(name + suffix, prior) for suffix in sets for name in names]
    return TreeModel(name, topology, sites, (*lengths, *sites.parameters))
