"""Fit one tree by maximum likelihood, and then many variants of it, each from that fit."""

import threading
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import product

import numpy as np
from attrs import evolve, field, frozen

from equallywrong import Array
from equallywrong_phylo.likelihood.linked_tree import (
    LinkedTree,
    key_of,
    linked,
    splits_of,
    unlinked,
)
from equallywrong_phylo.likelihood.optimisation import fit_lengths
from equallywrong_phylo.likelihood.tree_model import TreeModel, tree_model
from equallywrong_phylo.moves.state import CladeTable
from equallywrong_phylo.sampling.regrafts import closest_regrafts
from equallywrong_phylo.sampling.substitution import (
    PartFit,
    constrained,
    scoring_step,
    starting_fits,
    systems_of,
)
from equallywrong_phylo.sampling.target import Target
from equallywrong_phylo.substitution.stick_breaking import from_simplex
from equallywrong_phylo.topology import Topology
from equallywrong_phylo.variants import Variant

_MOST_ROUNDS, _SETTLED = 40, 0.003
"""Lengths and substitution parameters are fitted in turn, until a round gains so little."""
_SCREENED = 0.1
"""Several starts are compared once a round gains so little."""
_TOLERANCES, _COSTLY = (5e-4, 0.02), 2e6
"""An edge that gains less does not disturb its neighbours. Past this `edge_cost` there are so many
sites that the second is a small part of any lead's error."""
_NEW_EDGE = 0.2
"""An NNI's branch starts at this share of the length of the one that it replaces. After a larger
rearrangement, each new branch starts as long as the old one that it is most like."""
_LEAST_START = 1e-4
"""At lengths of 0, different arrangements coincide, and an edge could not tell where to go."""


@frozen(eq=False)
class FittedTree:
    tree: LinkedTree
    fits: Sequence[PartFit]
    log_likelihood: float
    pointwise: Array
    converged: bool = True


def _with_lengths_fitted(
    target: Target, tree: LinkedTree, fits: Sequence[PartFit], due: Array, best: float, new: bool
) -> FittedTree:
    """Unless the `fits` are `new`, this thread's workspace must already have them."""
    work = target.workspace()
    if new:
        rates = np.exp([[fit.estimate[-1] for fit in fits]])
        free = [fit.estimate[None, :-1] for fit in fits]
        work.systems[:] = systems_of(target.data.sites.parts, free, rates)[0]
    tolerance = _TOLERANCES[target.edge_cost > _COSTLY]
    value = fit_lengths(work, tree, due, best, target.length_prior.upper, tolerance, new)
    return FittedTree(work.tree.copy(), fits, value, work.pointwise[target.places])


def fit_whole(
    target: Target,
    tree: LinkedTree,
    fits: Sequence[PartFit],
    settled: float = _SETTLED,
    *,
    with_prior: bool = False,
) -> FittedTree:
    """Every parameter, by maximum likelihood, until a round gains less than `settled`.

    `with_prior`, the substitution parameters stop short of what their prior rules out.
    """

    def with_lengths(tree: LinkedTree, fits: Sequence[PartFit]) -> FittedTree:
        return _with_lengths_fitted(target, tree, fits, np.ones(target.edges, bool), -np.inf, True)

    sites, found = target.data.sites, with_lengths(tree, fits)
    for _ in range(_MOST_ROUNDS):
        steps = scoring_step(
            target.workspace(), sites.parts, found.fits, found.tree, with_prior=with_prior
        )
        for shrinkage in 1, 1 / 3, 1 / 9:
            moved = [
                evolve(new, estimate=old.estimate + shrinkage * (new.estimate - old.estimate))
                for old, new in zip(found.fits, steps, strict=True)
            ]
            trial = with_lengths(*_at_mean_rate_one(target, found.tree, moved))
            if trial.log_likelihood > found.log_likelihood:
                break
        gain = trial.log_likelihood - found.log_likelihood
        found = trial if gain > 0 else found
        if gain < settled:
            return found
    return evolve(found, converged=gain < 10 * settled)


def fit_topology(
    target: Target,
    topology: Topology,
    fits: Sequence[PartFit] | None = None,
) -> FittedTree:
    """From parsimony branch lengths, and from these `fits` of another tree or else afresh.

    Where the likelihood often has several peaks, it is the best from several starts.
    """
    sites, upper = target.data.sites, target.length_prior.upper
    model = tree_model("", topology, sites, target.prior)
    lengths = np.minimum(model.start(target.data.batch)[: model.branch_count, 0], upper)
    trees = [linked(topology, one.reshape(sites.length_sets, -1).T) for one in lengths.T]
    starts = list(product(trees, [fits] if fits else starting_fits(sites.parts)))
    if len(starts) > 1:
        rough = (fit_whole(target, *start, _SCREENED) for start in starts)
        best = max(rough, key=lambda found: found.log_likelihood)
        starts = [(best.tree, best.fits)]
    return fit_whole(target, *starts[0])


def fit_in_turn(
    target: Target, topologies: Sequence[Topology]
) -> Iterator[tuple[FittedTree, Array]]:
    """Each tree from the best so far, with its parameters as a `Model` of its topology has them."""
    best = None
    for topology in topologies:
        found = fit_topology(target, topology, best.fits if best else None)
        best = best if best and best.log_likelihood > found.log_likelihood else found
        yield found, as_model(target, found, "", topology)[1]


def _at_mean_rate_one(
    target: Target, tree: LinkedTree, fits: Sequence[PartFit]
) -> tuple[LinkedTree, list[PartFit]]:
    rates = np.exp([fit.estimate[-1] for fit in fits])
    means = target.mean_rates(rates)
    lengths = np.minimum(tree.lengths * means, target.length_prior.upper)
    return tree._replace(lengths=lengths), [
        evolve(fit, estimate=np.r_[fit.estimate[:-1], np.log(rate)])
        for fit, rate in zip(fits, rates / means, strict=True)
    ]


def as_model(
    target: Target, fitted: FittedTree, name: str, like: Topology | None = None
) -> tuple[TreeModel, Array]:
    """The tree as a `Model`, and its parameters, perhaps with the edges ordered `like` these."""
    sites, (topology, lengths) = target.data.sites, unlinked(fitted.tree, target.data.taxa)
    if like is not None:
        topology, lengths = like, lengths[[topology.edges.index(split) for split in like.edges]]
    rates = from_simplex(target.shares * np.exp([fit.estimate[-1] for fit in fitted.fits]))
    pairs = zip(sites.parts, fitted.fits, strict=True)
    values = [constrained(part, fit.estimate[:-1]) for part, fit in pairs]
    theta = np.concatenate([lengths.T.ravel(), [] if sites.unlinked else rates, *values])
    return tree_model(name, topology, sites, target.prior), theta


def _distance(a: int, taxa: int, b: int) -> int:
    """The taxa that must cross over to turn one split into the other."""
    return min((a ^ b).bit_count(), taxa - (a ^ b).bit_count())


@frozen(eq=False)
class VariantFits:
    """It uses the workspace of the thread that calls it, and nothing else may meanwhile."""

    target: Target
    reference: FittedTree
    _local: threading.local = field(factory=threading.local, init=False)

    @cached_property
    def _splits(self) -> list[int]:
        return splits_of(self.reference.tree)

    @cached_property
    def _edges(self) -> dict[int, int]:
        return {split: edge for edge, split in enumerate(self._splits)}

    def fitted(self, variant: Variant, *, wholly: bool = False) -> FittedTree:
        """Unless `wholly`, the substitution parameters stay as they are in the reference."""
        (tree, due), fits = self._rearranged(variant), self.reference.fits
        new, self._local.ready = not getattr(self._local, "ready", False), not wholly
        found = _with_lengths_fitted(
            self.target, tree, fits, due, self.reference.log_likelihood, new
        )
        return fit_whole(self.target, found.tree, fits) if wholly else found

    def closest_regrafts(self, table: CladeTable) -> set[tuple[int, int]]:
        self.fitted(Variant())  # It puts the reference's parameters in the workspace.
        return closest_regrafts(self.target, self.reference.tree, table)

    def _rearranged(self, variant: Variant) -> tuple[LinkedTree, Array]:
        """The variant, with its new splits on the edges of those that it lacks; and the edges that
        touch those."""
        tree, taxa = self.reference.tree.copy(), self.target.taxa
        ring, changed = tree.ring, [self._edges[split] for split in sorted(variant.removed)]
        lower = {edge: 2 * edge + int(tree.keys[2 * edge] & 1) for edge in changed}
        around = {
            int(h)
            for e in changed
            for end in (2 * e, 2 * e + 1)
            for h in (ring[end], ring[ring[end]])
        }
        # Each half-edge at a node that changes leads either up to a parent, or down to a child.
        parents = {
            self._splits[h >> 1]: h for h in around if h >> 1 not in lower and not tree.keys[h] & 1
        }
        children = {
            self._splits[h >> 1]: h for h in around if h >> 1 not in lower and tree.keys[h] & 1
        }
        waiting = sorted(variant.added)
        for edge in changed:
            split = min(waiting, key=partial(_distance, self._splits[edge], taxa))
            waiting.remove(split)
            parents[split], children[split] = lower[edge], lower[edge] ^ 1
            tree.keys[lower[edge]] = key_of(split, taxa)
            tree.keys[lower[edge] ^ 1] = tree.keys[lower[edge]] ^ 1
            share = _NEW_EDGE if len(changed) == 1 else 1
            tree.lengths[edge] = np.maximum(share * tree.lengths[edge], _LEAST_START)
        for parent in sorted(parents, key=int.bit_count):
            a, b = [children.pop(c) for c in list(children) if c & parent == c != parent]
            ring[parents[parent]], ring[a], ring[b] = a, b, parents[parent]
        due = np.zeros(len(tree.lengths), bool)
        due[[*changed, *(half >> 1 for half in around)]] = True
        due[0] |= not changed
        return tree, due
