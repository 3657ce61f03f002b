"""A tree with its substitution model, as an ordinary `Model` of site patterns."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np
from attrs import field, frozen

from equallywrong import Array, Batch, Discrete, Parameter, Prior
from equallywrong_phylo.likelihood import simulation
from equallywrong_phylo.likelihood.parsimony import parsimony_lengths
from equallywrong_phylo.likelihood.pruning import Chain, Slopes, chain, log_likelihoods, slopes
from equallywrong_phylo.likelihood.sites import SiteModel
from equallywrong_phylo.topology import Topology, Traversal

_BLOCK = 2**15
"""Numbers in one conditional likelihood, so that a node's work stays in the cache."""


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
        states = np.arange(self.sites.parts[part].size, dtype=np.uint32)[:, None]
        return list((masks[:, None] >> states & 1).astype(float)), 0.0

    def blocks(
        self, count: int, patterns: int, part: int, budget: int = _BLOCK
    ) -> tuple[list[slice], list[slice]]:
        """Runs of parameter values and runs of patterns, whose product is near the budget."""
        own = self.sites.parts[part]
        room = max(64, budget // (own.size * own.classes * (max(own.gamma, 1) + own.invariant)))
        width = -(-patterns // max(1, round(patterns / room)))
        height = max(1, room // max(width, 4 * own.size))
        return [slice(i, i + height) for i in range(0, count, height)], [
            slice(i, i + width) for i in range(0, patterns, width)
        ]

    def log_density(self, x: Array, theta: Array) -> Array:
        if x.ndim > 2:  # Each data set has points of its own.
            return np.stack([self.log_density(own[0], theta[:, r]) for r, own in enumerate(x)])
        flat = theta.reshape(len(theta), -1)
        result = np.empty((flat.shape[1], len(x)))
        for part, own in self.partitions(x):
            runs, blocks = self.blocks(flat.shape[1], len(own), part)
            chains = [self.chain(flat[:, run], part) for run in runs]
            for block in blocks:
                tips, log_scale = self.tips(x[own[block]], part)
                for run, links in zip(runs, chains, strict=True):
                    result[run, own[block]] = (
                        log_likelihoods(self.traversal, links, tips) + log_scale
                    )
        return result.reshape(*theta.shape[1:-1], -1)

    def _slopes(self, x: Array, weights: Array, theta: Array, part: int, second: bool) -> Slopes:
        budget = _BLOCK // 3 if second else _BLOCK // 2
        runs, blocks = self.blocks(theta.shape[1], len(x), part, budget)
        rows = []
        for run in runs:
            links, total = self.chain(theta[:, run], part), None
            for block in blocks:
                tips, log_scale = self.tips(x[block], part)
                own = slopes(self.traversal, links, tips, weights[run, block], second=second)
                own.value[:] += (weights[run, block] * log_scale).sum(axis=1)
                total = own if total is None else total + own
            assert total is not None
            rows.append(total)
        return Slopes.joined(rows)

    def _steps(self, theta: Array, own: Array, size: float) -> tuple[Array, Array]:
        """Copies (d, len(own), B) of `theta`, with one parameter a little lower or higher."""
        low, high = (
            np.array([[getattr(self.parameters[j].prior, end)] for j in own])
            for end in ("low", "high")
        )
        step = size * np.maximum(np.minimum(theta[own] - low, high - theta[own]), 1e-2)
        down, up = (np.repeat(theta[:, None], len(own), axis=1) for _ in range(2))
        down[own, np.arange(len(own))] = np.maximum(
            theta[own] - step, np.minimum(theta[own], low + 1e-9)
        )
        up[own, np.arange(len(own))] = np.minimum(
            theta[own] + step, np.maximum(theta[own], high - 1e-9)
        )
        return down, up

    def _part(
        self, x: Array, weights: Array, theta: Array, part: int, second: bool
    ) -> tuple[Array, Array, Array]:
        """One partition's value, gradient, and Hessian in the branch lengths if `second`."""
        (d, count), found, links = (
            theta.shape,
            self._slopes(x, weights, theta, part, second),
            self.chain(theta, part),
        )
        gradient, hessian = np.zeros((d, count)), np.zeros((d * second, d * second, count))
        branches = (
            np.arange(self.branch_count)
            .reshape(self.sites.length_sets, -1)[self.sites.sets_of(part)]
            .ravel()
        )
        once = links.generator @ links.transitions
        gradient[branches] = np.einsum("ebhgij,ebhgij->heb", found.transitions, once).reshape(
            -1, count
        )
        if found.cross is not None:
            hessian[np.ix_(branches, branches)] = found.cross.reshape(count, len(branches), -1).T
            twice = np.einsum("ebhgij,ebhgij->heb", found.transitions, links.generator @ once)
            hessian[branches, branches] += twice.reshape(-1, count)
        # The other parameters act only through the small matrices, so only those are differenced.
        if len(own := self.branch_count + self.sites.bearing_on(part)):
            down, up = self._steps(theta, own, 1e-5)
            below, above = (self.chain(ends.reshape(d, -1), part) for ends in (down, up))
            moved = (above.transitions - below.transitions).reshape(
                -1, len(own), *found.transitions.shape[1:]
            )
            shifted = (above.root - below.root).reshape(len(own), *found.root.shape)
            change = np.einsum("embhgij,ebhgij->mb", moved, found.transitions)
            gradient[own] = (change + np.einsum("mbhgs,bhgs->mb", shifted, found.root)) / (
                up - down
            ).sum(axis=0)
        return found.value, gradient, hessian

    def gradient(self, batch: Batch, theta: Array) -> tuple[Array, Array]:
        """The log-likelihood (R,) and its gradient (d, R), for shared points."""
        x = batch.points
        parts = [
            self._part(x[own], batch.weights[:, own], theta, part, False)
            for part, own in self.partitions(x)
        ]
        return np.sum([part[0] for part in parts], axis=0), np.sum(
            [part[1] for part in parts], axis=0
        )

    def derivatives(self, batch: Batch, theta: Array) -> tuple[Array, Array, Array]:
        if not batch.shared:
            rows = [
                self.derivatives(Batch(x, w), theta[:, r, None])
                for r, (x, w) in enumerate(zip(batch.points, batch.weights, strict=True))
            ]
            value, gradient, hessian = (
                np.concatenate(part, axis=-1) for part in zip(*rows, strict=True)
            )
            return value, gradient, hessian
        if self._barely_moved(batch, theta):
            return *self.gradient(batch, theta), self._last["hessian"].copy()
        d, count = theta.shape
        value, gradient, hessian = np.zeros(count), np.zeros((d, count)), np.zeros((d, d, count))
        for part, places in self.partitions(batch.points):
            x, weights = batch.points[places], batch.weights[:, places]
            own_value, own_gradient, own_hessian = self._part(x, weights, theta, part, True)
            if len(own := self.branch_count + self.sites.bearing_on(part)):
                down, up = self._steps(theta, own, 1e-4)
                beside = np.where(
                    (up - theta[:, None]).sum(axis=0) >= (theta[:, None] - down).sum(axis=0) / 2,
                    up,
                    down,
                )
                moved = self._part(
                    x, np.tile(weights, (len(own), 1)), beside.reshape(d, -1), part, False
                )[1]
                columns = (moved.reshape(beside.shape) - own_gradient[:, None]) / (
                    beside - theta[:, None]
                ).sum(axis=0)
                columns[own] = (columns[own] + columns[own].swapaxes(0, 1)) / 2
                own_hessian[:, own], own_hessian[own] = columns, columns.swapaxes(0, 1)
            value, gradient, hessian = (
                value + own_value,
                gradient + own_gradient,
                hessian + own_hessian,
            )
        self._last.update(
            points=batch.points, weights=batch.weights, theta=theta.copy(), hessian=hessian.copy()
        )
        return value, gradient, hessian

    def _barely_moved(self, batch: Batch, theta: Array) -> bool:
        """Whether the last Hessian, which costs twenty gradients, will do. It only steers."""
        last = self._last
        if not (
            len(batch) == 1
            and last.get("points") is batch.points
            and np.array_equal(last["weights"], batch.weights)
        ):
            return False
        width = (abs(np.diagonal(last["hessian"]).T) + 1) ** -0.5
        room = np.minimum(theta, abs(1 - theta))
        return bool(
            (
                abs(theta - last["theta"])
                <= np.maximum(0.004 * room, 0.1 * np.minimum(width, room))
            ).all()
        )

    def start(self, batch: Batch) -> Array:
        """(d, R, 1): one start, since a tree's likelihood has one peak but for rare data."""
        rows = [
            parsimony_lengths(
                self.topology, batch.points if batch.shared else batch.points[r], weights
            )
            for r, weights in enumerate(batch.weights)
        ]
        # Classes of branch lengths must start apart, or they would stay together.
        sets = self.sites.length_sets
        spread = np.ones(sets) if self.sites.unlinked or sets == 1 else np.geomspace(0.3, 2.5, sets)
        return np.array([np.r_[np.outer(spread, row).ravel(), self.sites.start] for row in rows]).T[
            ..., None
        ]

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
