"""The reference distribution of bridge sampling is normalised, and draws as it says."""

from collections import Counter

import numpy as np
import pytest
from scipy import special, stats

from equallywrong_phylo.likelihood.linked_tree import joined, linked, unlinked
from equallywrong_phylo.sampling.tree_distribution import TreeDistribution, log_topologies
from equallywrong_phylo.topology import every_topology
from tree_data import names

TOPOLOGIES = list(every_topology(names(6)))
EDGES = 9


def log_probabilities(distribution, trees):
    """Of the topologies alone: a second set of the same lengths adds their density once more."""
    once, twice = (trees._replace(lengths=trees.lengths[..., [0] * sets]) for sets in (1, 2))
    return 2 * distribution.log_density(once) - distribution.log_density(twice)


def trees_of(topologies, lengths):
    return joined([linked(t, row).take(None) for t, row in zip(topologies, lengths, strict=True)])


@pytest.fixture(scope="module")
def distribution():
    """Fitted to few trees, so that many draws divide a clade in a way that was never seen."""
    rng = np.random.default_rng(0)
    sample = [TOPOLOGIES[k] for k in [0] * 5 + [1] * 3 + [17, 17, 40, 77, 104]]
    return TreeDistribution.fitted(trees_of(sample, rng.exponential(size=(13, EDGES, 1))))


@pytest.fixture(scope="module")
def probabilities(distribution):
    return np.exp(log_probabilities(distribution, trees_of(TOPOLOGIES, np.ones((105, EDGES, 1)))))


def test_every_topology_has_a_probability_and_they_sum_to_one(probabilities):
    assert probabilities.min() > 0
    assert probabilities.sum() == pytest.approx(1)
    assert log_topologies(6) == pytest.approx(np.log(105))


def test_topologies_are_drawn_with_those_probabilities(distribution, probabilities):
    trees = distribution.draw(np.random.default_rng(1), 8000, 1)
    counts = Counter(unlinked(trees.take(row), names(6))[0] for row in range(8000))
    assert stats.chisquare([counts[t] for t in TOPOLOGIES], 8000 * probabilities).pvalue > 0.001


@pytest.mark.parametrize("sets", [1, 2])
def test_proportions_are_drawn_with_their_density(distribution, sets):
    """Meng and Wong's identity with a Dirichlet density p: E_q[p / (p + q)] = E_p[q / (p + q)].

    Its terms are bounded, where p / q alone may have no variance.
    """
    rng, shape = np.random.default_rng(2), 2.5
    drawn = distribution.draw(rng, 25_000, sets)
    assert drawn.lengths.sum(axis=1) == pytest.approx(1)
    other = drawn._replace(lengths=rng.dirichlet([shape] * EDGES, (25_000, sets)).swapaxes(1, 2))
    constant = special.gammaln(EDGES * shape) - EDGES * special.gammaln(shape)
    topologies = log_probabilities(distribution, drawn)

    def log_ratios(trees):
        dirichlet = sets * constant + (shape - 1) * np.log(trees.lengths).sum(axis=(1, 2))
        return topologies + dirichlet - distribution.log_density(trees)

    under_q, under_p = special.expit(log_ratios(drawn)), special.expit(-log_ratios(other))
    ratios = 1 + (under_q - under_p) / under_p.mean()
    assert stats.sem(ratios) < 0.04
    assert ratios.mean() == pytest.approx(1, abs=4 * stats.sem(ratios))
