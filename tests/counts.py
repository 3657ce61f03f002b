"""The Poisson model, and the negative binomial in the forms in which people write it."""

import numpy as np
from scipy import special, stats

import equallywrong as ew


def poisson(mean):
    return ew.scipy_model("poisson", stats.poisson, mu=ew.Exponential(mean))


def with_scipy(x, m, a):
    return stats.nbinom.logpmf(x, 1 / a, 1 / (1 + a * m))


def with_gammaln(x, m, a):
    r = 1 / a
    choices = special.gammaln(x + r) - special.gammaln(r) - special.gammaln(x + 1)
    return choices + r * np.log(r / (r + m)) + x * np.log(m / (r + m))


def without_cancellation(x, m, a):
    rising = sum(np.where(x > j, np.log1p(j * a), 0) for j in range(1, int(x.max())))
    return rising + x * np.log(m) - special.gammaln(x + 1) - (x + 1 / a) * np.log1p(a * m)


def negative_binomial(log_density, prior):
    return lambda mean: ew.density_model("nb", log_density, m=ew.Exponential(mean), a=prior)


def in_scipys_parameters(_):
    return ew.scipy_model("nb", stats.nbinom, n=ew.Exponential(20), p=ew.Uniform(0, 1))


# Each form, and its dimension at the Poisson limit where that follows from its prior's tail.
NEGATIVE_BINOMIALS = {
    "scipy": (negative_binomial(with_scipy, ew.Exponential(1)), 2),
    "gammaln": (negative_binomial(with_gammaln, ew.Exponential(1)), 2),
    "linear variance": (
        negative_binomial(lambda x, m, a: with_scipy(x, m, a / m), ew.Exponential(1)),
        2,
    ),
    "size": (
        negative_binomial(lambda x, m, a: with_scipy(x, m, 1 / a), stats.invgamma(0.4, scale=0.3)),
        1.4,
    ),
    "root": (negative_binomial(lambda x, m, a: with_scipy(x, m, a * a), stats.halfnorm()), 1.5),
    "logarithm": (
        negative_binomial(lambda x, m, a: with_gammaln(x, m, np.exp(a)), ew.Normal(0, 3)),
        np.inf,
    ),
    "n and p": (in_scipys_parameters, None),
}
