"""What every integrator returns."""

import numpy as np
from attrs import astuple, frozen

from equallywrong.core.batch import Array

COMPONENTS = 12
"""Independent parts of an error: enough replicates to estimate it to about a fifth."""
UNCANCELLED = 0.07
"""The share of a common error that counts as independent too, since a few null rules can cancel
between models by luck. The benchmark `stages` weighs it."""
_TRIVIAL_SHARE = 1e-7
"""An unreliable part may be far too low, so it spoils a sum unless it is smaller than this."""


@frozen(eq=False)
class Estimate:
    """Logarithms of integrals, with their standard errors and their status."""

    log_value: Array
    common_error: Array
    """(..., COMPONENTS), whose length is a standard error.

    Models are integrated on common random numbers, so much of their error cancels from the
    posterior. Kept as a vector, the error cancels there too.
    """
    independent_error: Array
    """Further error, which cancels nowhere."""
    reliable: Array
    """False where the integrator's diagnostics failed. The value is then a rough guess, and its
    errors mean nothing."""

    @classmethod
    def blank(cls, *shape: int) -> "Estimate":
        """To be filled in."""
        errors = np.zeros((*shape, COMPONENTS)), np.zeros(shape)
        return cls(np.full(shape, -np.inf), *errors, np.zeros(shape, dtype=bool))

    def take(self, *index: Array | slice | int) -> "Estimate":
        return Estimate(*(part[index] for part in astuple(self, recurse=False)))

    def put(self, index: tuple[Array | slice | int, ...], new: "Estimate") -> None:
        for part, values in zip(*(astuple(e, recurse=False) for e in (self, new)), strict=True):
            part[index] = values

    def summed(self, group: Array) -> "Estimate":
        """The sum of the integrals, along the first axis, for each run of one `group`."""
        first = np.flatnonzero(np.diff(group, prepend=-1))
        if len(first) == len(group):
            return self
        total = np.logaddexp.reduceat(self.log_value, first)
        share = np.exp(self.log_value - np.where(np.isfinite(total), total, 0)[group])
        return Estimate(
            total,
            np.add.reduceat(share[..., None] * self.common_error, first),
            np.add.reduceat(share * self.independent_error, first),
            np.logical_and.reduceat(self.reliable | (share < _TRIVIAL_SHARE), first),
        )

    @property
    def error(self) -> Array:
        common = np.einsum("...g,...g", self.common_error, self.common_error)
        return np.asarray(np.sqrt(common + self.independent_error**2))
