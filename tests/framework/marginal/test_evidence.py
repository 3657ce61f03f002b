"""The engine on models whose integrals are known by other means."""

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import special, stats

from equallywrong import (
    PRECISE,
    SIMULATION,
    Batch,
    Discrete,
    Normal,
    Tolerance,
    Uniform,
    density_model,
    evidence,
    fit,
)
from toys import bernoulli, normal, point, tosses, toy

UNIT = Uniform(0, 1)


class Jeffreys:
    low, high = 0.0, 1.0

    def log_density(self, x):
        return -np.log(np.pi * np.sqrt(x * (1 - x)))

    def quantile(self, u):
        return np.sin(np.pi * u / 2) ** 2


def midpoint_rule(log_integrand, low, high, cells=200_000):
    width = (high - low) / cells
    return special.logsumexp(log_integrand(low + width * (np.arange(cells) + 0.5))) + np.log(width)


def two_peaks(n):
    model = toy("m", lambda x, a: normal(x, a**2), a=Normal(0.3, 1))
    exact = midpoint_rule(lambda a: n * normal(1, a**2) + normal(a, 0.3), -2, 2)
    return model, Batch([1.0], [n]), exact


def many_peaks(count):
    model = toy("m", lambda x, a: normal(x, np.cos(count * np.pi * a)), a=UNIT)
    exact = midpoint_rule(lambda a: 1e4 * normal(0.3, np.cos(np.pi * a)), 0, 1)
    return model, Batch([0.3], [1e4]), exact


def flat_direction(n):
    model = toy("m", lambda x, p, _: bernoulli(x, p), p=UNIT, unused=Normal(0, 3))
    return model, tosses(0.3 * n, n), special.betaln(0.3 * n + 1, 0.7 * n + 1)


def curved_ridge(n):
    """The product of two uniform numbers has the density -log p."""
    model = toy("m", lambda x, a, b: bernoulli(x, a * b), a=UNIT, b=UNIT)
    a, b = 0.3 * n + 1, 0.7 * n + 1
    exact = special.betaln(a, b) + np.log(special.digamma(a + b) - special.digamma(a))
    return model, tosses(0.3 * n, n), exact


def discrete(n):
    model = toy("m", lambda x, s, p: bernoulli(x, s * p), s=Discrete([0.5, 1], [1, 3]), p=UNIT)
    a, b = 0.5 * n + 1, 0.5 * n + 1
    return model, tosses(0.5 * n, n), special.betaln(a, b) + np.log(0.25 + 0.75)


def pressed(n):
    model = toy("m", bernoulli, p=Uniform(0.6, 1))
    slope = n / 2 * (1 / 0.4 - 1 / 0.6)
    return model, tosses(n / 2, n), n / 2 * np.log(0.24) - np.log(0.4 * slope)


def moving_support(n):
    model = toy("m", lambda x, top: np.where(x <= top, -np.log(top), -np.inf), top=Uniform(0, 5))
    exact = (1 - n) * np.log(2) + np.log1p(-(0.4 ** (n - 1))) - np.log(5 * (n - 1))
    return model, Batch([0.5, 2.0], [n - 1, 1]), exact


def kink(n):
    model = toy("m", lambda x, m: -abs(x - m) - np.log(2), m=Normal(0, 1))
    x, counts = np.array([-1, 0.2, 2]), np.array([0.3, 0.3, 0.4]) * n
    exact = midpoint_rule(lambda m: -counts @ abs(x[:, None] - m) + normal(m, 0), -4, 4)
    return model, Batch(x, counts), exact - n * np.log(2)


def infinite_prior(heads):
    exact = special.betaln(heads + 0.5, 50.5 - heads) - np.log(np.pi)
    return toy("m", bernoulli, p=Jeffreys()), tosses(heads, 50), exact


def heavy_tails(gap):
    model = toy("m", lambda x, m: -np.log(np.pi * (1 + (x - m) ** 2)), m=Normal(0, 30))
    x = np.array([0, gap])
    exact = midpoint_rule(
        lambda m: stats.cauchy.logpdf(x[:, None] - m).sum(0) + stats.norm.logpdf(m, 0, 30),
        -300,
        300,
    )
    return model, Batch(x, [1, 1]), exact


@pytest.mark.parametrize("tolerance", [PRECISE, SIMULATION], ids=["precise", "simulation"])
@pytest.mark.parametrize(
    ("case", "size"),
    [
        *[(case, n) for case in (two_peaks, flat_direction, curved_ridge) for n in (10, 1e6)],
        *[(case, n) for case in (moving_support, kink) for n in (10, 1000)],
        (many_peaks, 4),
        (discrete, 100),
        (pressed, 1e9),
        (infinite_prior, 0),
        (infinite_prior, 1),
        (infinite_prior, 50),
        (heavy_tails, 40),
    ],
)
def test_known_integrals(case, size, tolerance):
    model, batch, exact = case(size)
    # A rival with the same marginal likelihood makes the posterior as sensitive as it can be.
    rival = toy("rival", lambda x: np.full(x.shape, exact / batch.n[0]))
    found = evidence([model, rival], batch, tolerance=tolerance)
    assert not found.failed[0]
    assert abs(found.log_marginal[0, 0] - exact) < 4 * found.log_marginal_error[0, 0] + 0.002
    assert found.posterior[0, 0] == pytest.approx(0.5, abs=0.005)


def test_an_integral_over_many_peaks_is_precise():
    model, batch, exact = many_peaks(20)
    found = evidence([model], batch)
    error = found.log_marginal_error[0, 0]
    assert abs(found.log_marginal[0, 0] - exact) < 4 * error
    assert not found.failed[0]
    assert error <= 3 * PRECISE.log_marginal


@given(st.permutations(range(3)), st.integers(0, 40), st.floats(0.1, 10))
def test_posteriors_follow_bayes_rule_in_any_order(order, heads, weight):
    models = [point("a", 0.3), toy("b", bernoulli, p=UNIT), point("c", 0.6)]
    weights = np.array([1, weight, 2])
    first, last = (p**heads * (1 - p) ** (40 - heads) for p in (0.3, 0.6))
    joint = weights * [first, special.beta(heads + 1, 41 - heads), last]
    found = evidence([models[k] for k in order], tosses(heads, 40), weights=weights[order])
    assert found.posterior.sum() == pytest.approx(1)
    assert found.posterior[0] == pytest.approx(joint[order] / joint.sum(), abs=0.002)


def test_data_that_no_model_allows_fail():
    found = evidence([point("a", 0.0), point("b", 1.0)], Batch([0, 1], [[3, 0], [2, 1]]))
    assert found.failed.tolist() == [False, True]
    assert found.posterior[0].tolist() == [1, 0]


@given(st.integers(0, 100))
def test_fit_respects_bounds(heads):
    found = fit(toy("m", bernoulli, p=Uniform(0.2, 0.7)), tosses(heads, 100))
    p = np.clip(heads / 100, 0.2, 0.7)
    assert found.converged[0]
    assert found.theta[0, 0] == pytest.approx(p, abs=1e-5)
    assert found.log_likelihood[0] == pytest.approx(
        heads * np.log(p) + (100 - heads) * np.log1p(-p)
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_long_curved_ridge_in_many_dimensions_is_followed_to_its_ends(seed):
    """The second parameter follows the square of the first, whose own spread is its prior's."""
    d, width = 14, 0.15

    def log_density(x, *theta):
        first, second, *rest = theta
        return 0 * x - ((second - first**2) / width) ** 2 / 2 - sum(p**2 for p in rest) / 2

    names = [f"p{j}" for j in range(d)]
    priors = dict.fromkeys(names, Normal(0, 1)) | {"p1": Normal(0, 10)}
    model = density_model("ridge", lambda x, **p: log_density(x, *p.values()), **priors)
    z, weights = np.polynomial.hermite_e.hermegauss(80)
    along = stats.norm.pdf(z**2, 0, np.hypot(10, width)) @ weights / weights.sum()
    exact = np.log(along * width * np.sqrt(2 * np.pi)) - (d - 2) / 2 * np.log(2)
    tolerance = Tolerance(1, 0.05, effort=2**16)
    found = evidence([model], Batch([0.0], [1.0]), tolerance=tolerance, seed=seed)
    off = abs(found.log_marginal[0, 0] - exact)
    assert not found.failed[0]
    assert off < min(4 * found.log_marginal_error[0, 0], tolerance.log_marginal)
