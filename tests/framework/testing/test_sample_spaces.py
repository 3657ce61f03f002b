"""Densities on spaces with atoms, and on the circle, are normalised unless they are flawed."""

import numpy as np
import pytest
from scipy import special, stats

import equallywrong as ew
from equallywrong.testing import checks

PRIORS = {"mu": ew.Normal(0, 2), "s": ew.Exponential(1)}


def comparison(sample, *densities):
    models = [ew.density_model(f"m{k}", f, **PRIORS) for k, f in enumerate(densities)]
    return ew.Comparison(ew.Sampled(sample, 20_000), models)


def survival(flaw, limit=lambda rng, size: 2.0):
    """A row is a time, and whether it was seen."""

    def sample(rng, size):
        t, cutoff = np.exp(0.5 * rng.logistic(size=size)), limit(rng, size)
        return np.c_[np.minimum(t, cutoff), t < cutoff]

    def weibull(x, mu, s):
        z = (np.log(x[..., 0]) - mu) / s
        return x[..., 1] * (z - np.log(s * x[..., 0])) - np.exp(z) + flaw * (1 - x[..., 1])

    def lognormal(x, mu, s):
        z = (np.log(x[..., 0]) - mu) / s
        seen = stats.norm.logpdf(z) - np.log(s * x[..., 0])
        return np.where(x[..., 1] > 0, seen, special.log_ndtr(-z) + flaw)

    return comparison(sample, weibull, lognormal)


def clipped(family, flaw, low, high):
    def log_density(x, mu, s):
        ends = np.where(x == low, family.logcdf(low, mu, s), family.logsf(high, mu, s))
        return np.where((x == low) | (x == high), ends + flaw, family.logpdf(x, mu, s))

    return log_density


def tobit(flaw, low=0, high=50):
    return comparison(
        lambda rng, size: (1 + rng.standard_t(8, size)).clip(low, high),
        *(clipped(family, flaw, low, high) for family in (stats.norm, stats.logistic)),
    )


def tobit_regression(flaw):
    def sample(rng, size):
        x = rng.normal(size=size)
        return np.c_[x, np.maximum(x + rng.normal(size=size), 0)]

    def on_x(family):
        return lambda row, mu, s: clipped(family, flaw, 0, 50)(row[..., 1], mu * row[..., 0], s)

    return comparison(sample, on_x(stats.norm), on_x(stats.logistic))


def zero_inflated(flaw):
    def inflated(family):
        return lambda x, mu, s: np.where(
            x == 0, np.log(0.3) + flaw, np.log(0.7) + family.logpdf(x, mu, s)
        )

    return comparison(
        lambda rng, size: rng.normal(1, 1, size) * (rng.random(size) > 0.3),
        inflated(stats.norm),
        inflated(stats.logistic),
    )


def angles(flaw):
    def von_mises(x, mu, s):
        return np.cos(x - mu) / s - 1 / s - np.log(2 * np.pi * special.i0e(1 / s)) + flaw

    def wrapped_cauchy(x, mu, s):
        return np.log(np.sinh(s) / (np.cosh(s) - np.cos(x - mu)) / (2 * np.pi))

    return comparison(
        lambda rng, size: rng.vonmises(1, 2, size) % (2 * np.pi), von_mises, wrapped_cauchy
    )


SPACES = {
    "fixed-censoring": survival,
    "rare-censoring": lambda flaw: survival(3 * flaw, lambda rng, size: 4.0),
    "random-censoring": lambda flaw: survival(flaw, lambda rng, size: rng.exponential(3, size)),
    "tobit": tobit,
    "two-limits": lambda flaw: tobit(flaw, 0.5, 2),
    "tobit-regression": tobit_regression,
    "zero-inflated": zero_inflated,
    "circle": angles,
}


def outcome(experiment):
    return next(c for c in checks(experiment) if "densities-normalised" in str(c)).outcome()


@pytest.mark.parametrize("name", SPACES)
def test_a_sound_density_passes_and_a_flawed_one_fails(name):
    sound, flawed = outcome(SPACES[name](0)), outcome(SPACES[name](0.2))
    assert (sound.status, sound.detail) == ("passed", "")
    assert "integrates to" in flawed.detail


def test_models_must_agree_on_whether_a_point_is_an_atom():
    def sample(rng, size):
        return np.maximum(rng.normal(1, 1, size), 0)

    def plain(family):
        return lambda x, mu, s: family.logpdf(x, mu, s)

    assert outcome(comparison(sample, plain(stats.norm), plain(stats.logistic))).status == "passed"
    unlike = comparison(sample, clipped(stats.norm, 0, 0, 50), plain(stats.logistic))
    assert "model 'm1'" in outcome(unlike).detail
