"""The posterior over subsets, and its bagged mean, against brute force."""

import numpy as np
import pytest

from equallywrong_regression import select
from equallywrong_regression.bagging import _correlations
from equallywrong_regression.data import regression_data
from equallywrong_regression.subsets import Subsets, log_model_prior
from regression_data import brute_force, linear


def with_factors(rng, n, p):
    table = linear(rng, n, p, [0.4, 0, 0.3], correlation=0.8)
    table |= {"site": rng.choice(list("abcd"), n), "sex": rng.choice(["f", "m"], n)}
    table["y"] = table["y"] + 0.8 * (table["site"] == "b")
    return table


@pytest.mark.parametrize("prior", ["beta-binomial", "uniform"])
@pytest.mark.parametrize(("n", "p"), [(25, 3), (3000, 7)])
def test_the_posterior_is_that_of_brute_force(n, p, prior):
    table = with_factors(np.random.default_rng(n), n, p)
    result = select(table, "y", model_prior=prior, resamples=20)
    subsets, inclusion = brute_force(table, prior=prior)
    found = {one.name: one.posterior for one in result.predictors}
    assert found == pytest.approx(inclusion, abs=1e-8)
    best = sorted(subsets, key=subsets.get, reverse=True)[:5]
    assert [model.predictors for model in result.models[:5]] == best
    assert [m.posterior for m in result.models[:5]] == pytest.approx([subsets[s] for s in best])


def test_resamples_are_refitted_and_pruned_within_the_tolerance():
    rng = np.random.default_rng(1)
    table = with_factors(rng, 200, 7)
    data = regression_data(table, "y", None, (), None, True)
    counts = rng.poisson(1, (2, 200))
    grams = np.stack([_correlations(data.values, row) for row in counts], axis=2)
    subsets = Subsets.of(data, log_model_prior("beta-binomial", 9), grams, counts.sum(axis=1))
    exact = [
        list(brute_force({name: v.repeat(row) for name, v in table.items()})[1].values())
        for row in counts
    ]
    assert 0 < abs(subsets.posterior(0.01).inclusion - exact).max() < 0.01
    assert abs(subsets.posterior(1e-9).inclusion - exact).max() < 1e-8


@pytest.mark.parametrize("grouped", [False, True])
def test_bagged_is_the_mean_over_a_plain_bootstrap(grouped):
    rng = np.random.default_rng(2)
    table, size = linear(rng, 120, 2, [0.4]), 6 if grouped else 1
    for name in "x2", "y":
        table[name] = table[name] + grouped * rng.normal(size=20).repeat(6)
    units, draws = np.arange(120).reshape(-1, size), []
    for _ in range(600):
        rows = rng.choice(units, len(units)).ravel()
        subsets, inclusion = brute_force({name: v[rows] for name, v in table.items()})
        draws.append([*inclusion.values(), subsets["x1",]])
    result = select(table, "y", groups=np.arange(120) // size if grouped else None)
    assert result.resampled == ("groups" if grouped else "rows")
    found = [*result.predictors, next(m for m in result.models if m.name == "x1")]
    for one, plain in zip(found, np.transpose(draws), strict=True):
        error = np.hypot(one.bagged_error, plain.std() / 600**0.5)
        assert one.bagged == pytest.approx(plain.mean(), abs=3.5 * error)


def test_units_and_offsets_change_only_the_coefficients():
    table = linear(np.random.default_rng(3), 100, 3, [0.5, 0.2])
    moved = table | {"x1": 1e9 + 1e3 * table["x1"], "x2": 1e-170 * table["x2"]}
    first, second = (select(t, "y", resamples=20).predictors for t in (table, moved))
    for a, b, scale in zip(first, second, [1e3, 1e-170, 1], strict=True):
        assert (a.posterior, a.bagged, a.coefficient) == pytest.approx(
            (b.posterior, b.bagged, b.coefficient * scale)
        )


def test_a_coefficient_has_the_hc3_error():
    table = linear(np.random.default_rng(4), 60, 2, [1, 1])
    x = np.column_stack([np.ones(60), table["x1"], table["x2"]])
    weights = np.linalg.pinv(x)
    deleted = (table["y"] - x @ weights @ table["y"]) / (1 - np.diag(x @ weights))
    found = select(table, "y", independent=True, resamples=20)["x2"]
    expected = weights[2] @ table["y"], np.linalg.norm(weights[2] * deleted)
    assert (found.coefficient, found.coefficient_error) == pytest.approx(expected)


def test_thirty_predictors_are_weighed():
    result = select(linear(np.random.default_rng(5), 400, 30, [1] * 20, 0), "y", resamples=20)
    assert result.models[0].predictors == tuple(f"x{j + 1}" for j in range(20))
