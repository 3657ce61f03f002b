"""The posterior over all trees, by weighting draws from the prior with their likelihoods.

It suits only a few sites. With the sampler it shares nothing but the likelihood and the priors on
substitution parameters.
"""

from functools import partial

import numpy as np
from attrs import frozen

from equallywrong import Exponential
from equallywrong_phylo.likelihood.tree_model import tree_model
from equallywrong_phylo.topology import every_topology


@frozen
class WeightedDraws:
    topologies: list
    lengths: np.ndarray
    """(topologies, draws, sets, edges)"""
    log_weights: np.ndarray
    """(topologies, draws)"""

    @property
    def _weights(self):
        weights = np.exp(self.log_weights - self.log_weights.max())
        return weights / weights.sum()

    @property
    def log_marginal(self):
        """With its standard error."""
        logs = self.log_weights.ravel()
        error = np.sqrt(self._weights.var() * len(logs))
        return np.logaddexp.reduce(logs) - np.log(len(logs)), error

    def mean(self, values):
        """The posterior mean of (topologies, draws), and its standard error."""
        weights = self._weights
        mean = (weights * values).sum()
        return mean, np.sqrt(((weights * (values - mean)) ** 2).sum())

    @property
    def splits(self):
        """Each one's posterior and its standard error."""
        return {
            split: self.mean(np.array([[split in tree.splits] for tree in self.topologies]))
            for split in sorted({split for tree in self.topologies for split in tree.splits})
        }


def _lengths(rng, branch_prior, shape):
    """With the log of prior over proposal, for each tree."""
    kind, _, number = branch_prior.partition(":")
    if kind == "gamma-dirichlet":
        # Most of this prior is on saturated trees, so half of the draws are of shorter ones.
        totals = rng.exponential(rng.choice([10, 1], shape[:-1]))
        lengths = totals[..., None] * rng.dirichlet(np.ones(shape[-1]), shape[:-1])
        return lengths, -np.log((1 + 10 * np.exp(-0.9 * totals)) / 2).sum(axis=-1)
    draw = rng.exponential if kind == "exponential" else partial(rng.uniform, 0)
    return draw(float(number), shape), np.zeros(shape[:2])


def weighted_draws(data, branch_prior, draws):
    """About so many in all, for a `SiteData`."""
    rng, topologies = np.random.default_rng(1), list(every_topology(data.taxa))
    count = draws // len(topologies)
    shape = len(topologies), count, data.sites.length_sets, len(topologies[0].edges)
    lengths, log_weights = _lengths(rng, branch_prior, shape)
    for topology, drawn, row in zip(topologies, lengths, log_weights, strict=True):
        others = [one.prior.quantile(rng.random(count)) for one in data.sites.parameters]
        theta = np.vstack([drawn.reshape(count, -1).T, *others])
        model = tree_model("", topology, data.sites, Exponential(1))
        pointwise = model.log_density(data.batch.points, theta[..., None])
        row += pointwise @ data.batch.weights[0]
    return WeightedDraws(topologies, lengths, log_weights)
