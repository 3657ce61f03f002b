"""Comparisons that are right, but unlike the built-in ones. Each comes with its class."""

import numpy as np
from scipy import special, stats

import equallywrong as ew
from toys import bernoulli, normal, point

UNUSUAL = {}


def unusual(behavior):
    def register(parts):
        UNUSUAL[parts.__name__] = lambda: ew.Comparison(*parts(), theory=ew.Theory(behavior))

    return register


@unusual("decided")
def laplace_or_normal():
    priors = {"loc": ew.Normal(0, 2), "scale": ew.Exponential(2)}
    return stats.gennorm(1.4), [
        ew.scipy_model("laplace", stats.laplace, **priors),
        ew.scipy_model("normal", stats.norm, **priors),
    ]


@unusual("ugly")
def betas():
    return stats.beta(2, 2), [
        ew.scipy_model("left", stats.beta, a=ew.Exponential(2), b=3),
        ew.scipy_model("right", stats.beta, a=3, b=ew.Exponential(2)),
    ]


@unusual("bad")
def multivariate_normal():
    def shifted(x, first, second):
        return normal(x[..., 0], first) + normal(x[..., 1], second)

    return stats.multivariate_normal([0, 0]), [
        ew.density_model("first", shifted, first=ew.Normal(0, 1), second=0),
        ew.density_model("second", shifted, first=0, second=ew.Normal(0, 1)),
    ]


@unusual("ugly")
def multivariate_discrete():
    def counts(x, first, second):
        return stats.poisson.logpmf(x[..., 0], first) + stats.poisson.logpmf(x[..., 1], second)

    return ew.Sampled(lambda rng, size: rng.poisson(1.3, (size, 2))), [
        ew.density_model("first", counts, first=ew.Exponential(2), second=1),
        ew.density_model("second", counts, first=1, second=ew.Exponential(2)),
    ]


@unusual("ugly")
def logistic_regression():
    def sample(rng, size):
        x = rng.standard_normal((size, 2))
        return np.c_[x, rng.random(size) < special.expit(x.sum(axis=1))]

    def logistic(x, column, slope):
        return -np.logaddexp(0, (1 - 2 * x[..., 2]) * slope * x[..., column])

    return ew.Sampled(sample), [
        ew.density_model(f"x{j}", logistic, column=j, slope=ew.Normal(0, 2)) for j in (0, 1)
    ]


@unusual("good")
def discrete_priors():
    return stats.binom(4, 0.5), [
        ew.scipy_model("few", stats.binom, n=stats.randint(4, 6), p=ew.Uniform(0, 1)),
        ew.scipy_model("many", stats.binom, n=ew.Discrete([2, 4, 6, 8]), p=ew.Uniform(0, 1)),
    ]


@unusual("bad")
def poles_at_a_bound():
    def lowered(x, drop):
        return bernoulli(x, 0.5 - drop)

    def raised(x, rise):
        return bernoulli(x, 0.5 + rise)

    pole = stats.beta(0.5, 1, scale=0.5)
    return stats.bernoulli(0.5), [
        ew.density_model("lower", lowered, drop=pole),
        ew.density_model("higher", raised, rise=pole),
    ]


@unusual("decided")
def mixture():
    def two(x, first, second):
        return np.logaddexp(*(stats.binom.logpmf(x, 8, p) for p in (first, second))) - np.log(2)

    return stats.betabinom(8, 20, 20), [
        ew.density_model("two", two, first=ew.Uniform(0, 1), second=ew.Uniform(0, 1)),
        ew.scipy_model("one", stats.binom, n=8, p=ew.Uniform(0, 1)),
    ]


@unusual("decided")
def new_style_scipy():
    return stats.Normal(), [
        ew.scipy_model("free", stats.Normal, mu=stats.Uniform(a=-2, b=2), sigma=1),
        ew.scipy_model("fixed", stats.Normal()),
    ]


@unusual("ugly")
def infinite_divergence():
    return stats.bernoulli(0.5), [point("never", 0), point("low", 0.4), point("high", 0.6)]
