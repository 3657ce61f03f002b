"""The precision that is asked of marginal likelihoods, and what comes back."""

import numpy as np
from attrs import Factory, astuple, field, frozen

from equallywrong.core.batch import Array

_TIED_WITHIN, _MOST_LEVELLED = 4, 0.006
"""Standard errors of one posterior, which are two of a difference; and a cap for failures."""


@frozen
class Tolerance:
    """The standard errors to reach. A data set fails if it ends more than three times above.

    Parameters
    ----------
    posterior : float
        Of each posterior probability.
    log_marginal : float
        Of each log marginal likelihood. Infinity asks for none, which spares the models that are
        far behind.
    effort : float
        The most likelihoods that one round of an integrator may ask of one model, past the first.
    """

    posterior: float = 0.0005
    log_marginal: float = 0.003
    effort: float = np.inf


PRECISE = Tolerance()
SIMULATION = Tolerance(posterior=0.0015, log_marginal=np.inf)


@frozen(eq=False)
class Evidence:
    """Marginal likelihoods and posterior probabilities of K models, for R data sets.

    Parameters
    ----------
    log_marginal, log_marginal_error : Array
        (R, K): values and their standard errors.
    posterior, posterior_error : Array
        (R, K): likewise.
    failed : Array
        (R,): the data sets that could not be brought near the tolerance.
    bounded : Array
        (R, K): the log marginal likelihoods that are only known to lie between bounds, as when a
        model is too far behind to be worth integrating. The error is then the distance to the
        farther bound, and may be infinite.
    """

    log_marginal: Array
    log_marginal_error: Array
    posterior: Array
    posterior_error: Array
    failed: Array
    bounded: Array = field(
        default=Factory(lambda self: np.zeros(self.posterior.shape, dtype=bool), takes_self=True)
    )

    def put(self, rows: Array, new: "Evidence") -> None:
        for whole, part in zip(*(astuple(e, recurse=False) for e in (self, new)), strict=True):
            whole[rows] = part

    @property
    def levelled(self) -> Array:
        """The posteriors, with those that are within their errors of the highest made equal.

        Data sets share their integration's noise, which would break all their exact ties alike.
        """
        posterior, error = np.asfortranarray(self.posterior), self.posterior_error
        slack = np.minimum(_TIED_WITHIN * np.asfortranarray(error).max(axis=1), _MOST_LEVELLED)
        top = posterior >= (posterior.max(axis=1) - slack)[:, None]
        count = np.maximum(top.sum(axis=1, keepdims=True), 1)
        return np.where(top, (posterior * top).sum(axis=1, keepdims=True) / count, posterior)
