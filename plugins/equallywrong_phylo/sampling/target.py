"""The posterior to be sampled: an alignment, its model and a prior, with workspaces for them."""

import math
import threading
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from attrs import evolve, field, frozen

from equallywrong import Array, Exponential, Prior
from equallywrong_phylo.branch_priors import GammaDirichlet
from equallywrong_phylo.inference.site_data import SiteData
from equallywrong_phylo.likelihood.evaluation import columns_of, workspace_for
from equallywrong_phylo.likelihood.workspace import Workspace, workspace_bytes
from equallywrong_phylo.moves.state import LengthPrior
from equallywrong_phylo.substitution.models import Substitution

_FIXED_COST, _COST_PER_BYTE_AND_STATE = 1200, 0.04
_MOST_IN_SINGLE_PRECISION = 200_000
"""Sites. Up to here rounding moves a log-likelihood by about 0.01."""


@frozen(eq=False)
class Target:
    data: SiteData
    prior: Prior
    _local: threading.local = field(factory=threading.local)

    @property
    def taxa(self) -> int:
        return len(self.data.taxa)

    @property
    def edges(self) -> int:
        return 2 * self.taxa - 3

    @property
    def counts(self) -> Array:
        return np.asarray(self.data.batch.weights[0])

    @property
    def dtype(self) -> Any:
        # On a short tree, the chance that a site varies is a small difference from 1.
        ascertained = any(part.ascertained for part in self.data.sites.parts)
        large = self.counts.sum() > _MOST_IN_SINGLE_PRECISION
        return np.float64 if ascertained or large else np.float32

    @cached_property
    def workspace_bytes(self) -> int:
        columns, _ = columns_of(self.data.sites, self.data.batch.points, self.taxa)
        return workspace_bytes(columns, self.dtype)

    @cached_property
    def shares(self) -> Array:
        """(parts,): each partition's share of the sites that have its branch lengths."""
        sizes = np.array(self.data.sites.sizes, dtype=float)
        return np.ones(len(sizes)) if self.data.sites.unlinked else sizes / sizes.sum()

    def mean_rates(self, rates: Array) -> Array:
        """Over the sites that share each set of lengths, from the partitions' `rates`."""
        return rates if self.data.sites.unlinked else np.array([self.shares @ rates])

    @cached_property
    def edge_cost(self) -> float:
        """Roughly the nanoseconds that it takes to fit an edge. Schedules rest on this and not on a
        clock, so that a seed gives the same result on every run."""
        states = max(part.size for part in self.data.sites.parts)
        return _FIXED_COST + self.workspace_bytes / self.edges * states * _COST_PER_BYTE_AND_STATE

    @cached_property
    def length_prior(self) -> LengthPrior:
        if isinstance(self.prior, GammaDirichlet):
            return LengthPrior(1 / self.prior.mean, self.edges - 1.0, math.inf)
        rate = 1 / self.prior.mean if isinstance(self.prior, Exponential) else 0.0
        return LengthPrior(rate, 0.0, float(self.prior.high))

    def log_length_prior(self, lengths: Array) -> Array:
        """(B,), normalised, of lengths (B, E, sets)."""
        rate, power, upper = self.length_prior
        if power:
            constant = math.log(rate) + math.lgamma(self.edges)
        else:
            constant = self.edges * math.log(rate or 1 / upper)
        totals = lengths.sum(axis=1)
        result = (constant - rate * totals - power * np.log(totals)).sum(axis=1)
        return np.where(lengths.max(axis=(1, 2)) <= upper, result, -np.inf)

    def workspace(self, counts: Array | None = None) -> Workspace:
        """This thread's, with these counts of the patterns in place of the data's."""
        if not hasattr(self._local, "work"):
            sites, points = self.data.sites, self.data.batch.points
            self._local.work, self._local.places = workspace_for(
                sites, points, self.taxa, self.dtype
            )
        work: Workspace = self._local.work
        work.weights[self._local.places] = self.counts if counts is None else counts
        work.part_rates[:] = 1
        return work

    def with_values(self, parts: Sequence[Substitution]) -> "Target":
        """Under models that differ only in their fixed values, which can share the workspaces."""
        return evolve(self, data=self.data.under(parts), local=self._local)

    @property
    def places(self) -> Array:
        """Of each pattern, in a workspace."""
        if not hasattr(self._local, "work"):
            self.workspace()
        return np.asarray(self._local.places)
