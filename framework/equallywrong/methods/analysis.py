"""What a method is, and the work on a batch that methods share."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from attrs import frozen

from equallywrong.base.data import Array, Batch
from equallywrong.base.protocols import Model
from equallywrong.integration.evidence import evidence
from equallywrong.integration.fitting import Fit, Starts, fit
from equallywrong.integration.ledger import PRECISE, Evidence, Tolerance


@frozen(eq=False)
class Analysis:
    """Rival models and a batch of data sets. Fits and integrals are computed once, on demand."""

    models: Sequence[Model]
    weights: Sequence[float]
    batch: Batch
    starts: Sequence[Starts] | None = None
    tolerance: Tolerance = PRECISE
    seed: int = 0

    @cached_property
    def evidence(self) -> Evidence:
        return evidence(
            self.models,
            self.batch,
            weights=self.weights,
            tolerance=self.tolerance,
            starts=self.starts,
            seed=self.seed,
        )

    @cached_property
    def fits(self) -> list[Fit]:
        starts = self.starts or [None] * len(self.models)
        return [fit(model, self.batch, own) for model, own in zip(self.models, starts, strict=True)]

    @property
    def log_likelihood(self) -> Array:
        """The maximised log-likelihoods, (R, K)."""
        return np.stack([own.log_likelihood for own in self.fits], axis=1)


@frozen(eq=False)
class Support:
    """A method's number for each data set and model, (R, K), with its numerical error."""

    values: Array
    error: Array
    failed: Array
    """(R,): the data sets whose numbers could not be computed to the usual precision."""


@frozen
class Method:
    name: str
    summary: str
    compute: Callable[[Analysis], Support]
