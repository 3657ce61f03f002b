"""A tree with its substitution model, as an ordinary `Model` of site patterns."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np
from attrs import field, frozen

from equallywrong import Array, Batch, Discrete, Parameter, Prior
from equallywrong_phylo.likelihood import derivatives, simulation
from equallywrong_phylo.likelihood.parsimony import parsimony_lengths
from equallywrong_phylo.likelihood.pruning import Chain, chain, log_likelihoods
from equallywrong_phylo.substitution.site_model import SiteModel
from equallywrong_phylo.substitution.stick_breaking import scattered_classes
from equallywrong_phylo.topology import Topology, Traversal

_BLOCK = 24_000
"""Numbers in one conditional likelihood, so that a node's work stays in the cache."""
_COSTLY = 10**5
"""From this `cost` on, a Hessian is worth keeping for the next request nearby."""


@frozen(eq=False)
class Subtrees:
    """Conditional likelihoods that stand in for tips: for each partition, (tips, H, G, S, P)."""

    partials: Sequence[Array]
    log_scales: Sequence[Array]


@frozen(eq=False)
class TreeModel:
    """Parameters are the branch lengths, set by set, and then those of the `sites`.

    A point is a row of state masks, with its partition's index last if there are several. With
    `subtrees`, it is the pattern's place in its partition, and the partition's index.
    """

    name: str
    topology: Topology
    sites: SiteModel
    parameters: tuple[Parameter, ...]
    subtrees: Subtrees | None = None
    _last: dict[str, Array] = field(factory=dict, init=False, repr=False)

    @cached_property
    def traversal(self) -> Traversal:
        return self.topology.traversal(self.topology.centre)

    @cached_property
    def branch_count(self) -> int:
        return len(self.topology.edges) * self.sites.length_sets

    @cached_property
    def bounds(self) -> Array:
        """(2, d)"""
        priors = [parameter.prior for parameter in self.parameters]
        ends = [(0, np.inf) if isinstance(p, Discrete) else (p.low, p.high) for p in priors]
        return np.array(ends, dtype=float).T

    def branches_of(self, part: int) -> Array:
        """The places among the parameters of one partition's branch lengths."""
        sets = np.arange(self.branch_count).reshape(self.sites.length_sets, -1)
        return sets[self.sites.sets_of(part)].ravel()

    def others_of(self, part: int) -> Array:
        """The places of the other parameters that its likelihood depends on."""
        return self.branch_count + self.sites.bearing_on(part)

    def cost(self, batch: Batch) -> int:
        """The numbers that one likelihood carries along branches; each takes about a nanosecond."""
        return len(self.topology.edges) * len(batch.points) * self.sites.parts[0].hidden_states

    @property
    def many_peaked(self) -> bool:
        return self.sites.is_mixture and self.subtrees is None

    @property
    def splits(self) -> dict[int, int]:
        edges, splits = len(self.topology.edges), self.topology.splits
        return {j: splits[j % edges] for j in range(self.branch_count) if j % edges < len(splits)}

    def lengths(self, theta: Array) -> Array:
        """Each branch's mean length over sites, at `theta`, (d,)."""
        sets = theta[: self.branch_count].reshape(self.sites.length_sets, -1)
        shares = self.sites.process(theta[self.branch_count :, None], 0).weights[0].sum(axis=1)
        return np.asarray(
            np.average(sets, axis=0, weights=self.sites.sizes if self.sites.unlinked else shares)
        )

    def chain(self, theta: Array, part: int) -> Chain:
        sets = theta[: self.branch_count].reshape(self.sites.length_sets, -1, theta.shape[1])
        lengths = sets[self.sites.sets_of(part)].transpose(1, 2, 0)
        return chain(self.sites.process(theta[self.branch_count :], part), lengths)

    def partitions(self, x: Array) -> Iterator[tuple[int, Array]]:
        """Each partition, with the places of its patterns among the points."""
        several = len(self.sites.parts) > 1
        for part in range(len(self.sites.parts)):
            if len(own := np.flatnonzero(x[:, -1] == part) if several else np.arange(len(x))):
                yield part, own

    def tips(self, x: Array, part: int) -> tuple[list[Array], Array | float]:
        """The conditional likelihood at each tip, and the log of their scale."""
        if self.subtrees is not None:
            partials = self.subtrees.partials[part].take(x[:, 0], axis=-1)
            return list(partials[:, None]), self.subtrees.log_scales[part][x[:, 0]]
        masks = np.ascontiguousarray(x[:, : len(self.topology.taxa)].T, dtype=np.uint32)
        bits = 1 << np.arange(self.sites.parts[part].size, dtype=np.uint32)[:, None]
        return list((masks[:, None] & bits != 0).astype(float)), 0.0

    def blocks(
        self, count: int, patterns: int, part: int, crowding: int = 1
    ) -> tuple[list[slice], list[slice]]:
        """Runs of parameter values, and of patterns, that fit the cache `crowding` times over."""
        own = self.sites.parts[part]
        room = max(64, _BLOCK // (crowding * own.hidden_states))
        width = -(-patterns // max(1, round(patterns / room)))
        height = max(1, room // max(width, 4 * own.size))
        runs = [slice(i, i + height) for i in range(0, count, height)]
        return runs, [slice(i, i + width) for i in range(0, patterns, width)]

    def log_density(self, x: Array, theta: Array) -> Array:
        if x.ndim > 2:  # Each data set has points of its own.
            return np.stack([self.log_density(own[0], theta[:, r]) for r, own in enumerate(x)])
        flat = theta.reshape(len(theta), -1)
        result = np.empty((flat.shape[1], len(x)))
        for part, own in self.partitions(x):
            many = self._chains_at_once(part)
            for some in (slice(i, i + many) for i in range(0, len(result), many)):
                result[some, own] = self._log_likelihoods(x[own], flat[:, some], part)
        return result.reshape(*theta.shape[1:-1], -1)

    def _chains_at_once(self, part: int) -> int:
        own = self.sites.parts[part]
        matrices = len(self.topology.edges) * own.hidden_states * own.size + own.size**3
        return max(8, 8 * _BLOCK // matrices)

    def _log_likelihoods(self, x: Array, theta: Array, part: int) -> Array:
        """(B, P), for the patterns of one partition."""
        links, result = self.chain(theta, part), np.empty((theta.shape[1], len(x)))
        runs, blocks = self.blocks(*result.shape, part)
        for block in blocks:
            tips, log_scale = self.tips(x[block], part)
            for run in runs:
                result[run, block] = log_likelihoods(self.traversal, links[run], tips) + log_scale
        return result

    def gradient(self, batch: Batch, theta: Array) -> tuple[Array, Array]:
        """The log-likelihood (R,) and its gradient (d, R), for shared points."""
        return derivatives.gradient(self, batch, theta)

    def derivatives(self, batch: Batch, theta: Array) -> tuple[Array, Array, Array]:
        if not batch.shared:
            rows = [
                derivatives.expansion(self, Batch(x, weights), theta[:, r, None])
                for r, (x, weights) in enumerate(zip(batch.points, batch.weights, strict=True))
            ]
            value, gradient, hessian = (np.concatenate(own, -1) for own in zip(*rows, strict=True))
            return value, gradient, hessian
        if self._barely_moved(batch, theta):
            return *self.gradient(batch, theta), self._last["hessian"].copy()
        value, gradient, hessian = derivatives.expansion(self, batch, theta)
        # Only counts qualify: the theory, which weighs points by their chances, needs exact ones.
        if len(batch) == 1 and self.cost(batch) > _COSTLY and batch.weights.min() >= 1:
            self._last.update(points=batch.points, weights=batch.weights)
            self._last.update(theta=theta.copy(), hessian=hessian.copy())
        return value, gradient, hessian

    def _barely_moved(self, batch: Batch, theta: Array) -> bool:
        """Whether the last Hessian will do. It steers climbs and samplers, and biases neither."""
        last = self._last
        if last.get("points") is not batch.points:
            return False
        width = (abs(np.diagonal(last["hessian"]).T) + 1) ** -0.5
        room = np.minimum(theta - self.bounds[0, :, None], self.bounds[1, :, None] - theta)
        near = abs(theta - last["theta"]) <= np.maximum(0.01 * room, 0.2 * np.minimum(width, room))
        return np.array_equal(last["weights"], batch.weights) and bool(near.all())

    def start(self, batch: Batch) -> Array:
        """(d, R, M). A tree's likelihood has one peak but for rare data; a mixture's has many."""
        rows = [
            parsimony_lengths(
                self.topology, batch.points if batch.shared else batch.points[r], weights
            )
            for r, weights in enumerate(batch.weights)
        ]
        sets, starts = self.sites.length_sets, []
        for row in rows:
            if self.sites.unlinked or sets == 1:
                starts.append(np.r_[np.tile(row, sets), self.sites.start][:, None])
                continue
            lengths, shares = scattered_classes(row, sets)
            rest = np.repeat(self.sites.start[: 1 - sets, None], shares.shape[1], axis=1)
            starts.append(np.r_[lengths, rest, shares][: len(self.parameters)])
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
        for part, places in self.partitions(x):
            for j in range(values.shape[1]):
                own = places[which[places] == j] if values.shape[1] > 1 else places
                drawn = simulation.evolve_sites(
                    self.traversal, self.chain(values[:, j, None], part), taxa, len(own), rng
                )
                known = x[own, :taxa]
                x[own, :taxa] = np.where(np.bitwise_count(known) == 1, drawn, known)
        return Batch(
            x.reshape(len(like), -1, x.shape[1]),
            np.ones((len(like), len(x) // len(like))),
            shared=False,
        )

    def discrepancies(self, batch: Batch) -> Mapping[str, Array]:
        masks = batch.points[..., : len(self.topology.taxa)]
        return simulation.discrepancies(masks, batch.weights, self.sites.parts[0].size)


def tree_model(
    name: str, topology: Topology, sites: SiteModel, prior: Prior | Discrete
) -> TreeModel:
    internal = (
        ["t0"] if len(topology.splits) == 1 else [f"t{j + 1}" for j in range(len(topology.splits))]
    )
    names = [*internal, *(f"t_{taxon}" for taxon in topology.taxa)]
    sets = [f"[{j + 1}]" * (sites.length_sets > 1) for j in range(sites.length_sets)]
    lengths = [Parameter(name + own, prior) for own in sets for name in names]
    return TreeModel(name, topology, sites, (*lengths, *sites.parameters))
