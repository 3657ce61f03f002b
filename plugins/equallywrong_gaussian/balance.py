"""The fair-balance problems: measurement errors are N(0, 1), and both models misdescribe them."""

import math
from functools import partial

import numpy as np
import scipy

from equallywrong import Array, Comparison, Normal, Problem, Setting, Theory
from equallywrong_gaussian.means import NormalMean
from equallywrong_gaussian.truth import Balance

CITATION = "Yang and Zhu (2018), PNAS 115:1854-1859"


def sign_cdf(p: Array | float, tau: float, xi: float, n: float) -> Array:
    """P(P1 < p) in `balance-sign`: the integral of eq. 4."""
    return np.asarray(scipy.special.ndtr(scipy.special.ndtri(p) * math.sqrt(tau + xi / n) / tau))


def _sign_formula(tau: float, xi: float, n: int) -> dict[str, float]:
    one, five = (2 * float(sign_cdf(level, tau, xi, n)) for level in (0.01, 0.05))
    return {"max>0.95": five, "max>0.99": one, "min<0.01": one, "min<0.05": five}


def variance_cdf(p: float, tau1: float, tau2: float, xi: float, n: int) -> float:
    """P(P1 < p) in `balance-variance`, by quadrature of SI eq. 14 over the sample mean.

    Given the mean, the log odds are linear in ns², which is χ² with n - 1 degrees of freedom.
    """
    z, weights = np.polynomial.hermite_e.hermegauss(64)

    def log_marginal_but_for_scatter(tau: float) -> Array:
        xi_n = xi + n * tau  # The posterior's precision.
        return np.asarray(n * math.log(tau) - math.log(xi_n) - tau * xi * z**2 / xi_n) / 2

    odds = log_marginal_but_for_scatter(tau1) - log_marginal_but_for_scatter(tau2)
    threshold = np.maximum(2 * (math.log(p / (1 - p)) - odds) / (tau2 - tau1), 0)
    below = float(scipy.special.chdtr(n - 1, threshold) @ weights / weights.sum())
    return below if tau2 > tau1 else 1 - below


def _variance_formula(tau1: float, tau2: float, xi: float, n: int) -> dict[str, float]:
    if n < 2 or tau1 == tau2:
        return {}
    cdf = partial(variance_cdf, tau1=tau1, tau2=tau2, xi=xi, n=n)
    one, five = (cdf(level) + 1 - cdf(1 - level) for level in (0.01, 0.05))
    return {"max>0.95": five, "max>0.99": one, "min<0.01": one, "min<0.05": five}


def tying_precision(tau: float) -> float:
    """The precision on the other side of 1 that is as wrong as `tau`: the root of eq. 5."""
    twice_divergence = tau - 1 - math.log(tau)
    # Newton's method on the logarithm; convexity brings it in steadily from outside the root.
    x = math.log(2 + 2 * twice_divergence) if tau < 1 else -1 - twice_divergence
    for _ in range(100 if twice_divergence else 0):
        x -= (math.expm1(x) - x - twice_divergence) / math.expm1(x)
    return math.exp(x) if twice_divergence else 1.0


def balance_sign(tau: float, xi: float) -> Comparison:
    sd = xi**-0.5
    models = (
        NormalMean("H1", Normal(0, sd, high=0), tau),
        NormalMean("H2", Normal(0, sd, low=0), tau),
    )
    theory = Theory("bad", formulas={"eq. 4": partial(_sign_formula, tau, xi)})
    return Comparison(Balance(), models, sizes=(1000,), theory=theory)


def balance_variance(tau1: float, tau2: float | None, xi: float) -> Comparison:
    tau2 = tying_precision(tau1) if tau2 is None else tau2
    prior = Normal(0, xi**-0.5)
    gap = (tau2 - math.log(tau2) - tau1 + math.log(tau1)) / 2
    formulas = {"SI eq. 14": partial(_variance_formula, tau1, tau2, xi)}
    if abs(gap) > 1e-13:
        theory = Theory("decided", "H1" if gap > 0 else "H2", formulas)
    else:
        theory = Theory("good" if tau1 == tau2 else "ugly", None, formulas)
    models = NormalMean("H1", prior, tau1), NormalMean("H2", prior, tau2)
    return Comparison(Balance(), models, sizes=(100, 1000, 10_000), theory=theory)


_XI = Setting(
    "xi", 1.0, "The precision of the prior on the mean.", "[1e-12, 1e12]", typical=(0.1, 10)
)

BALANCE_SIGN = Problem(
    "balance-sign",
    "A fair balance: is its bias negative (H1) or positive (H2)?",
    balance_sign,
    [
        Setting(
            "tau", 1.0, "The precision that both models assume.", "[1e-6, 1e6]", typical=(0.1, 10)
        ),
        _XI,
    ],
    f"{CITATION}, Problem 2",
)
BALANCE_VARIANCE = Problem(
    "balance-variance",
    "A fair balance: one model overstates its variance, and one understates it.",
    balance_variance,
    [
        Setting("tau1", 0.25, "The precision that H1 assumes.", "[1e-4, 100]", typical=(0.1, 0.9)),
        Setting(
            "tau2",
            None,
            "H2's precision; by default, the one that ties.",
            "[1e-6, 1e6]",
            typical=(1.1, 4),
        ),
        _XI,
    ],
    f"{CITATION}, Problem 3",
)
