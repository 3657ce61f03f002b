"""What every stage of the engine returns."""

import numpy as np
from attrs import frozen

from equallywrong.core.batch import Array

COMPONENTS = 12
UNKNOWN = 1e3
"""The doubt, in log units, of an estimate that its own stage does not vouch for."""


@frozen(eq=False)
class Estimate:
    """Logarithms of integrals, with their errors."""

    log_value: Array
    noise: Array
    """(..., COMPONENTS), whose length is the standard error.

    Models are integrated on common random numbers, so much of their error cancels from the
    posterior. Kept as a vector, the error cancels there too.
    """
    doubt: Array
    """Further error, which cancels nowhere."""

    def take(self, *index: Array | slice | int) -> "Estimate":
        return Estimate(self.log_value[index], self.noise[index], self.doubt[index])

    def put(self, index: tuple[Array | slice | int, ...], new: "Estimate") -> None:
        self.log_value[index], self.noise[index] = new.log_value, new.noise
        self.doubt[index] = new.doubt

    def summed(self, owner: Array) -> "Estimate":
        """The sum of the integrals, along the first axis, for each run of one `owner`."""
        first = np.flatnonzero(np.diff(owner, prepend=-1))
        if len(first) == len(owner):
            return self
        total = np.logaddexp.reduceat(self.log_value, first)
        share = np.exp(self.log_value - np.where(np.isfinite(total), total, 0)[owner])
        # An unsound part may be underestimated, so it spoils the sum unless it is far too small.
        doubt = np.where((self.doubt >= UNKNOWN) & (share > 1e-7), UNKNOWN, share * self.doubt)
        return Estimate(
            total,
            np.add.reduceat(share[..., None] * self.noise, first),
            np.add.reduceat(doubt, first),
        )

    @property
    def error(self) -> Array:
        return np.asarray(np.sqrt(np.einsum("...g,...g", self.noise, self.noise) + self.doubt**2))


def blank(*shape: int) -> Estimate:
    """Estimates to be filled in."""
    return Estimate(
        np.full(shape, -np.inf), np.zeros((*shape, COMPONENTS)), np.full(shape, UNKNOWN)
    )
