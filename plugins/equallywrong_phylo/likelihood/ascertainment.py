"""The likelihood of sites that are in the data only because they vary (Lewis 2001).

Each site's probability is divided by that of not being constant. The derivatives are those of the
plain likelihood, with the constant patterns added as often as they are expected to have been lost.
"""

import numpy as np
from attrs import evolve, frozen

from equallywrong import Array
from equallywrong_phylo.substitution.eigensystem import EigenSystem

from .evaluation import constant_patterns
from .partition_likelihood import Derivatives, PartitionLikelihood

_LEAST_VARIABLE = 1e-15
"""A smaller probability that a site varies is rounding error."""


@frozen(eq=False)
class AscertainedLikelihood(PartitionLikelihood):
    def _plain(self, masks: Array) -> PartitionLikelihood:
        return PartitionLikelihood(self.tree, self.substitution, masks)

    def _constant(self, system: EigenSystem, lengths: Array) -> tuple[Array, Array, Array]:
        """The constant patterns, their probabilities (B, S), and that of any other, (B, 1)."""
        masks = constant_patterns(self.substitution.size, self.masks.shape[1])
        chances = np.exp(self._plain(masks).pointwise(system, lengths))
        return masks, chances, np.maximum(1 - chances.sum(axis=1, keepdims=True), _LEAST_VARIABLE)

    def pointwise(self, system: EigenSystem, lengths: Array) -> Array:
        *_, variable = self._constant(system, lengths)
        return np.asarray(super().pointwise(system, lengths) - np.log(variable))

    def derivatives(
        self, system: EigenSystem, lengths: Array, weights: Array, *, second: bool
    ) -> Derivatives:
        masks, chances, variable = self._constant(system, lengths)
        weights = weights[np.arange(len(lengths)) % len(weights)]
        sites, odds = weights.sum(axis=1), chances / variable
        lost = sites[:, None] * odds
        whole = self._plain(np.r_[self.masks, masks])
        found = whole.derivatives(system, lengths, np.c_[weights, lost], second=second)
        value = found.value - (lost * np.log(chances)).sum(axis=1) - sites * np.log(variable[:, 0])
        if not second:
            return evolve(found, value=value)
        # The numbers of lost sites depend on the lengths too.
        each = (self._plain(mask[None]) for mask in masks)
        scores = [
            c.derivatives(system, lengths, np.ones((1, 1)), second=False).lengths for c in each
        ]
        mean = np.einsum("bs,sib->ib", odds, scores)
        spread = np.einsum("bs,sib,sjb->ijb", odds, scores, scores) + mean[:, None] * mean
        return evolve(found, value=value, hessian=found.hessian + sites * spread)
