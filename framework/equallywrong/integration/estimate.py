"""What every stage of the engine returns."""

import numpy as np
from attrs import frozen

from equallywrong.base.data import Array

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

    @property
    def error(self) -> Array:
        return np.asarray(np.sqrt(np.einsum("...g,...g", self.noise, self.noise) + self.doubt**2))


def blank(*shape: int) -> Estimate:
    """Estimates to be filled in."""
    return Estimate(
        np.full(shape, -np.inf), np.zeros((*shape, COMPONENTS)), np.full(shape, UNKNOWN)
    )
