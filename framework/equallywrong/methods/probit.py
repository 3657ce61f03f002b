"""Probit regression, for many small designs at once."""

import numpy as np
import scipy

from equallywrong.core.batch import Array

_STEPS = 12
"""Of Fisher scoring, which starts from the observed proportions and so converges in a few."""
_FARTHEST, _LONGEST_STEP = 6, 2
"""In normal deviates. They keep the fit finite where proportions of 0 and 1 separate."""


def probit_fit(design: Array, shares: Array, count: int) -> tuple[Array, Array]:
    """Fit the probit regression Φ(design @ b) to binomial proportions, by Fisher scoring.

    Parameters
    ----------
    design : array, (S, d)
        The design matrix, which all the regressions share.
    shares : array, (..., S)
        The observed proportions of successes.
    count : int
        The number of trials behind each proportion.

    Returns
    -------
    b : array, (..., d)
        The maximum-likelihood coefficients.
    covariance : array, (..., d, d)
        Their inverse Fisher information.

    Examples
    --------
    >>> import numpy as np
    >>> from equallywrong.extending import probit_fit
    >>> design = np.array([[1.0, -1.0], [1.0, 0.0], [1.0, 1.0]])
    >>> b, covariance = probit_fit(design, np.array([0.5, 0.8413, 0.9772]), 1000)
    >>> b.round(2).tolist()
    [1.0, 1.0]
    """
    z = scipy.special.ndtri(shares.clip(0.5 / count, 1 - 0.5 / count))
    ridge = 1e-9 * np.eye(design.shape[1])
    for _ in range(_STEPS):
        chance, density = scipy.special.ndtr(z), np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
        weight = count * density**2 / (chance * (1 - chance))
        covariance = np.linalg.inv((design.T * weight[..., None, :]) @ design + ridge)
        working = z + ((shares - chance) / density).clip(-_LONGEST_STEP, _LONGEST_STEP)
        fitted = (covariance @ ((weight * working) @ design)[..., None])[..., 0]
        z = (fitted @ design.T).clip(-_FARTHEST, _FARTHEST)
    return fitted, covariance
