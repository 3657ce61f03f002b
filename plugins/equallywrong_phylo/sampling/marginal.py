"""The marginal likelihood over all trees, by bridge sampling (Meng and Wong 1996).

The reference distribution is fitted to half of the chains and bridged to the others, and then the
halves change places.
"""

import math
from collections.abc import Sequence

import numpy as np
from attrs import frozen

from equallywrong import Array
from equallywrong_phylo.likelihood.evaluation import log_likelihoods

from .chains import States, together
from .substitution import MOST_SYSTEM_BYTES, Student, log_prior, systems_of
from .target import Target
from .threads import Map
from .tree_distribution import TreeDistribution, log_topologies

_EDGES, _COST, _DRAWS = 150_000, 3e9, (150, 1500)
"""Each half draws up to so many edges, and so much `edge_cost`, within these numbers of trees."""
_FITTED_EDGES = 90_000
"""At most, in the trees that the reference is fitted to, so that it forgets none of them."""
_FREEDOM = 30
"""Of the reference for the parameters. A bridge needs overlap, and no heavy tails."""
_LEAST_OVERLAP = 3
"""In effective draws. With less, only the bounds that the two samples give can be trusted."""


def _log_totals(target: Target, states: States) -> list[Array]:
    """For each partition (N, classes): the log of the substitutions that it adds to a site."""
    totals, sites = states.trees.lengths.sum(axis=1), target.data.sites
    return [
        np.log(totals[:, sites.sets_of(p)] * (share * states.part_rates[:, p, None]))
        for p, share in enumerate(target.shares)
    ]


def _coordinates(target: Target, states: States) -> list[Array]:
    pairs = zip(states.parameters, _log_totals(target, states), strict=True)
    return [np.hstack(pair) for pair in pairs]


def _log_posterior(target: Target, states: States) -> Array:
    """Not normalised, as a density of the lengths' proportions and of the `_coordinates`."""
    sites, lengths = target.data.sites, states.trees.lengths
    result = states.log_likelihoods + target.log_length_prior(lengths) - log_topologies(target.taxa)
    result += target.edges * np.log(lengths.sum(axis=1)).sum(axis=1)
    if not sites.unlinked:
        result += math.lgamma(len(sites.parts)) + np.log(target.shares * states.part_rates).sum(
            axis=1
        )
    return np.asarray(result + sum(map(log_prior, sites.parts, states.parameters)))


@frozen(eq=False)
class _Reference:
    target: Target
    trees: TreeDistribution
    parts: Sequence[Student]

    def draw(self, rng: np.random.Generator, count: int) -> States:
        target, sites = self.target, self.target.data.sites
        trees, classes = self.trees.draw(rng, count, sites.length_sets), sites.parts[0].classes
        drawn = [part.draw(rng, count) for part in self.parts]
        parameters = [values[:, :-classes] for values in drawn]
        totals, rates = (
            np.exp(np.hstack([v[:, -classes:] for v in drawn])),
            np.ones((count, len(drawn))),
        )
        if len(drawn) > 1 and not sites.unlinked:
            rates, totals = totals / target.shares, totals.sum(axis=1, keepdims=True)
            rates /= totals
        trees.lengths[:] *= totals[:, None]
        values, work = np.empty(rates.shape), target.workspace()
        step = max(MOST_SYSTEM_BYTES // work.systems.nbytes, 1)
        for some in (slice(start, start + step) for start in range(0, count, step)):
            systems = systems_of(sites.parts, [z[some] for z in parameters], rates[some])
            log_likelihoods(work, trees.take(some), systems, values[some], np.empty((0, 0)))
        return States(trees, parameters, rates, values.sum(axis=1))

    def log_ratios(self, states: States) -> Array:
        """Of the posterior to this."""
        pairs = zip(self.parts, _coordinates(self.target, states), strict=True)
        own = self.trees.log_density(states.trees) + sum(part.log_density(x) for part, x in pairs)
        return np.asarray(_log_posterior(self.target, states) - own)


def _student(samples: Array) -> Student:
    """Correlations are shrunk a little, which keeps them positive definite."""
    centred, shrinkage = (
        samples - samples.mean(axis=0),
        samples.shape[1] / (samples.shape[1] + len(samples)),
    )
    covariance = centred.T @ centred / len(samples)
    diagonal = np.diag(shrinkage * np.diag(covariance) + 1e-8)
    return Student(samples.mean(axis=0), (1 - shrinkage) * covariance + diagonal, _FREEDOM)


def _bridge(posterior: Array, reference: Array) -> tuple[float, float]:
    """The estimate and its error, from log ratios at samples (chains, N) and at draws (M,)."""
    low = float(np.logaddexp.reduce(reference) - np.log(len(reference)))
    high = float(np.log(posterior.size) - np.logaddexp.reduce(-posterior, axis=None))

    def terms(estimate: float) -> tuple[Array, Array]:
        return np.exp(-np.logaddexp(0, posterior - estimate)), np.exp(
            -np.logaddexp(0, estimate - reference)
        )

    below, above = min(low, high) - 50, max(low, high) + 50
    for _ in range(50):
        middle = (below + above) / 2
        from_samples, from_draws = terms(middle)
        below, above = (
            (middle, above) if from_draws.mean() > from_samples.mean() else (below, middle)
        )
    if from_draws.mean() * min(posterior.size, len(reference)) < _LEAST_OVERLAP:
        return (low + high) / 2, max(abs(high - low) / 2, 1)
    by_chain = from_samples.mean(axis=1).var(ddof=1) / len(posterior)
    variance = max(by_chain, from_samples.var() / posterior.size) + from_draws.var() / len(
        reference
    )
    return middle, float(np.sqrt(variance) / from_draws.mean())


def log_marginal(
    target: Target, chains: Sequence[States], rng: np.random.Generator, map: Map
) -> tuple[float, float]:
    """With its standard error. The prior on topologies is uniform."""
    count = int(np.clip(min(_EDGES, _COST / target.edge_cost) // target.edges, *_DRAWS))

    def spread(states: States, most: int) -> States:
        return states.take(np.linspace(0, len(states) - 1, min(most, len(states))).astype(int))

    def half(job: tuple[int, np.random.Generator]) -> tuple[float, float]:
        k, rng = job
        fitted = spread(together(chains[k::2]), _FITTED_EDGES // target.edges)
        students = [_student(x) for x in _coordinates(target, fitted)]
        reference = _Reference(target, TreeDistribution.fitted(fitted.trees), students)
        others = [spread(chain, count // 2) for chain in chains[1 - k :: 2]]
        at_samples = reference.log_ratios(together(others)).reshape(len(others), -1)
        return _bridge(at_samples, reference.log_ratios(reference.draw(rng, count)))

    (a, a_error), (b, b_error) = map(half, enumerate(rng.spawn(2)))
    # The halves share their chains, so their errors are not independent.
    return (a + b) / 2, max((a_error + b_error) / 2, abs(a - b) / 2)
