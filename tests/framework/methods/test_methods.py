import numpy as np
import pytest
from attrs import evolve
from scipy import special, stats

import equallywrong as ew
from equallywrong.extending import Analysis, methods_named
from equallywrong.methods.sampling_unit import SamplingUnits

FOR_TABLES = ["bagged", "ml", "aic", "bic", "bootstrap", "vuong", "kh", "sh", "au"]


def supports(data, problem=None, methods=FOR_TABLES, resamples=2000, **options):
    result = ew.diagnose(data, problem, methods=methods, resamples=resamples, **options)
    return {
        name: np.array([model.support[name] for model in result.models])
        for name in result.models[0].support
    }


def table_with_lead(z, n=1000):
    """The second model is ahead by exactly z standard errors."""
    d = stats.zscore(np.random.default_rng(0).normal(size=n))
    return np.c_[np.zeros(n), d + z / np.sqrt(n)] - 9


@pytest.mark.parametrize("z", [0, 1, 2, 5, 12])
def test_two_distinct_models_follow_the_normal_limit(z):
    found = supports(table_with_lead(z), resamples=20_000)
    for method in "bagged", "bootstrap", "vuong", "kh", "sh", "au":
        assert found[method] == pytest.approx(special.ndtr([-z, z]), abs=0.025), method
    assert found["calibrated"][1] == pytest.approx(max(0.5, 1 - 2 * special.ndtr(-z)), abs=0.04)


@pytest.mark.parametrize("heads", [100, 99, 97, 90])
def test_au_rejects_a_hopeless_model_when_resamples_hardly_vary(heads):
    found = supports([1] * heads + [0] * (100 - heads), "fair-coin", ["au"], independent=True)
    assert found["au"] == pytest.approx([0, 1], abs=1e-6)


def test_the_error_of_au_covers_its_spread_over_seeds_on_sparse_data():
    star = ew.experiment("star-4", t=0.05)
    batch = star.truth.draw(np.random.default_rng(0), 200, 30)
    analysis, (au,) = (
        Analysis(star.models, star.weights, batch, resamples=2000),
        methods_named(["au"]),
    )
    runs = [au.compute(evolve(analysis, seed=seed)) for seed in range(8)]
    spread = np.std([run.values for run in runs], axis=0, ddof=1)
    stated = np.sqrt(np.mean([run.error**2 for run in runs], axis=0))
    assert spread.max() > 0.1  # Some data sets stop at different steps with different seeds.
    assert (spread <= 2 * stated + 1e-9).all()
    assert np.median(stated) < 0.03


def test_the_bootstrap_of_a_coin_is_binomial():
    tosses = stats.binom(100, 0.55)
    found = supports([1] * 55 + [0] * 45, "fair-coin", ["bootstrap"], 50_000, independent=True)
    assert found["bootstrap"][1] == pytest.approx(tosses.sf(50) + tosses.pmf(50) / 2, abs=0.006)


def test_one_outlier_is_resampled_exactly():
    table = np.random.default_rng(1).normal(0, 0.01, (2000, 2)) - [3, 2.99]
    table[0, 1] -= 1000
    assert supports(table, resamples=20_000)["bootstrap"][1] == pytest.approx(np.exp(-1), abs=0.012)


@pytest.mark.parametrize(("points", "scale"), [(20, 1), (300, 0.5), (3000, 1.4)])
def test_reweighted_sums_have_the_moments_of_a_bootstrap(points, scale):
    rng = np.random.default_rng(2)
    values, counts = rng.standard_t(3, (points, 3)), rng.integers(1, 4, points)
    models = [ew.density_model(str(k), lambda x, k: x[..., k], k=k) for k in range(3)]
    analysis = Analysis(models, [1] * 3, ew.Batch(values, counts))
    sums = next(SamplingUnits(analysis).rell_samplers()).draw(rng, 40_000, scale)
    ratios = analysis.ratios
    covariance = counts.sum() * np.cov(ratios.pointwise[0].T, fweights=counts, ddof=0) / scale
    sd = np.sqrt(covariance.max())
    assert sums.mean(axis=1) == pytest.approx(ratios.totals[0], abs=0.02 * sd)
    assert np.cov(sums) == pytest.approx(covariance, abs=0.04 * sd**2)


@pytest.mark.parametrize("others", [1, 3])
def test_an_impossible_model_gets_nothing_and_changes_nothing(others):
    table = np.random.default_rng(3).normal(-5, 1, (200, 1 + others))
    table[:, 0] += 1
    table[7, 0] = -np.inf
    found = supports(table)
    expected = supports(table[:, 1:]) if others > 1 else dict.fromkeys(found, (1,))
    for method, values in found.items():
        assert values == pytest.approx([0, *expected[method]], abs=1e-6), method


def test_an_identical_fit_changes_no_test_of_the_others():
    table = np.random.default_rng(4).normal(-5, 1, (200, 3))
    tests = ["vuong", "kh", "sh", "au"]
    alone, doubled = (
        supports(table, methods=tests),
        supports(table[:, [0, 1, 2] * 2], methods=tests),
    )
    for method in tests:
        assert doubled[method] == pytest.approx(np.tile(alone[method], 2)), method


def test_identical_fitted_models_are_not_told_apart():
    priors = {"loc": ew.Normal(0, 1), "scale": ew.Exponential(1)}
    models = [ew.scipy_model(name, stats.norm, **priors) for name in "AB"]
    for method, (first, second) in supports(np.sin(np.arange(30)), models, FOR_TABLES, 40).items():
        assert first == pytest.approx(second, abs=1e-3), method


def test_parameters_are_charged_for():
    table = table_with_lead(0.1)
    lead = np.diff(table.sum(axis=0))[0]
    found = supports(table, parameters=[1, 4])
    assert found["ml"].tolist() == [0, 1]
    assert found["aic"][1] == pytest.approx(special.expit(lead - 3))
    for method in "bic", "posterior":
        assert found[method][1] == pytest.approx(special.expit(lead - 1.5 * np.log(1000)))


def test_calibrated_support_is_not_won_by_overfitting():
    x = np.random.default_rng(6).normal(size=(40, 200, 30))
    for sample in x:
        residuals = sample - sample.mean(axis=0)
        table = -np.c_[(sample**2).sum(axis=1), (residuals**2).sum(axis=1)] / 2
        assert supports(table, methods=[], resamples=20, parameters=[0, 30])["calibrated"][1] < 0.95


@pytest.mark.parametrize(("p1", "p2"), [(0.4, 0.6), (0.005, 0.05), (0.1, 0.5), (0.01, 0.9)])
def test_the_exact_level_of_calibrated_support_on_tied_coins(p1, p2):
    tails = np.log((1 - p1) / (1 - p2))
    tie = tails / (tails + np.log(p2 / p1))
    coin = ew.experiment("fair-coin", truth=tie, p1=p1, p2=p2)
    for n in [*range(100, 200, 3), 1000, 10_000]:
        heads = np.arange(n + 1)
        analysis = Analysis(coin.models, coin.weights, ew.Batch([0, 1], np.c_[n - heads, heads]))
        support = ew.load_registry().methods["calibrated"].compute(analysis).values
        assert stats.binom.pmf(heads, n, tie) @ (support.max(axis=1) > 0.95) <= 0.05


def test_calibrated_support_on_quartets():
    def rate(internal, statistic):
        quartet = ew.experiment("star-4", internal=internal)
        return ew.run(quartet, n=1e4, replicates=1000, methods=["calibrated"]).row(statistic).value

    assert rate(0, "max>0.95") <= 0.05
    assert rate(0.002, "wrong>0.95") <= 0.015
    assert rate(0.02, "best>0.95") >= 0.9


@pytest.mark.parametrize("method", ["bootstrap", "bagged"])
def test_support_is_uniform_between_two_equally_wrong_models(method):
    coin = ew.experiment("fair-coin")
    result = ew.run(coin, n=1e6, replicates=2000, methods=[method], resamples=1000)
    assert result.row("max>0.95").value == pytest.approx(0.1, abs=0.02)
    assert result.row("mean_max").value == pytest.approx(0.75, abs=0.01)


def test_the_bootstrap_among_three_exchangeable_models():
    models = [
        ew.density_model(str(k), lambda x, k: np.log(0.25 + (x == k) / 4), k=k) for k in range(3)
    ]
    die = ew.Comparison(ew.Categorical([0, 1, 2], [1 / 3] * 3), models)
    result = ew.run(die, n=1e6, replicates=2000, methods=["bootstrap"])
    assert result.row("mean_max").value == pytest.approx(0.644, abs=0.01)
    assert result.row("max>0.95").value == pytest.approx(0.026, abs=0.01)


def test_cox_rejects_both_coins_when_both_are_wrong():
    found = supports([1] * 60 + [0] * 40, "fair-coin", ["cox"], resamples=20_000)
    exact = stats.binom.sf(59, 100, 0.4), stats.binom.cdf(60, 100, 0.6)
    assert found["cox"] == pytest.approx(exact, abs=0.012)
    assert supports([0, 1] * 500, "fair-coin", ["cox"])["cox"].max() < 0.001


def test_cox_keeps_identical_models():
    coins = ew.experiment("fair-coin", p1=0.5, p2=0.5)
    assert supports([1] * 60 + [0] * 40, coins, ["cox"], 50)["cox"].tolist() == [1, 1]
