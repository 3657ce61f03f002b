import math

import numpy as np
import pytest
from scipy import optimize, stats

import equallywrong as ew
from toys import FAIR, normal, point
from unusual import UNUSUAL


def test_the_fair_coin_is_exact():
    result = ew.forecast(ew.experiment("fair-coin"), n=[10**3, 10**4, 10**5, 10**6])
    moderate = [1 - result.row("max>0.99", n).value for n in result.exact]
    assert moderate == pytest.approx([0.27203, 0.08759, 0.02775, 0.00878], abs=6e-6)
    assert (result.twilight[1], result.reliable_from) == (math.inf, None)


def test_the_twilight_of_a_near_tie():
    result = ew.forecast(ew.experiment("fair-coin", p1=0.42), n=1000)
    assert result.twilight == (36, 11_611)
    n = np.arange(10_000, 15_000)
    heads = n * np.log(0.58 / 0.4) / (np.log(0.6 / 0.42) + np.log(0.58 / 0.4))
    assert result.reliable_from == n[stats.binom.sf(heads, n, 0.5) > 0.01].max() + 1


def test_the_gaussian_route_finds_nearly_the_same_twilight():
    result = ew.forecast(ew.Comparison(FAIR, [point("a", 0.42), point("b", 0.6)]), n=[5, 1000])
    assert result.twilight == pytest.approx((36, 11_611), rel=0.1)
    (caution,) = result.cautions
    assert caution.startswith("n = 5 is too small")


def test_overlapping_coins_settle_at_five_sixths():
    result = ew.forecast(ew.experiment("coin-intervals"), n=math.inf)
    assert result.row("mean_max").value == pytest.approx(5 / 6, abs=1e-4)


def test_the_sign_of_a_balance_follows_equation_4():
    """With variances equal, P1 is uniform in the limit; otherwise Φ⁻¹(P1) is scaled by √τ."""
    for tau in (1, 1 / 9, 9):
        result = ew.forecast(ew.experiment("balance-sign", tau=tau), n=math.inf)
        counts = result.histograms[math.inf, "posterior"]
        edges = np.linspace(0, 1, len(counts) + 1)[1:]
        expected = stats.norm.cdf(stats.norm.ppf(edges) / np.sqrt(tau))
        assert counts.cumsum() / counts.sum() == pytest.approx(expected, abs=0.004)


def test_quartets_match_the_simulated_tables():
    star = ew.forecast(ew.experiment("star-4"), n=[1e3, 1e5])
    near = ew.forecast(ew.experiment("star-4", internal=0.002), n=[1e3, 1e5])
    found = [star.row("max>0.99", n).value for n in (1e3, 1e5)]
    found += [near.row("wrong>0.95", n).value for n in (1e3, 1e5)]
    assert found == pytest.approx([0.080, 0.774, 0.122, 0.117], abs=0.015)


def laplace_or_normal(truth):
    return ew.Comparison(truth, UNUSUAL["laplace_or_normal"]().models)


@pytest.mark.parametrize("truth", [stats.gamma(3), stats.t(4), stats.laplace(1)])
def test_a_density_with_a_kink_is_fitted(truth):
    laplace, median = ew.classify(laplace_or_normal(truth)).models[0], truth.median()
    scale = truth.expect(lambda x: x - median, lb=median) * 2 + median - truth.mean()
    assert laplace.best_fit == pytest.approx({"loc": median, "scale": scale}, abs=1e-4)
    assert laplace.dimension == 2


def test_heavy_tails_get_a_caution():
    (caution,) = ew.forecast(laplace_or_normal(stats.t(4)), n=500).cautions
    assert caution.startswith("n = 500 is too small")


def test_the_tie_of_equation_5():
    tie = ew.find_tie("balance-variance", "tau2", between=(1, 10), settings={"tau1": 0.25})
    exact = optimize.brentq(lambda tau: np.log(tau / 0.25) - tau + 0.25, 1, 10)
    assert (tie.value, tie.error) == (pytest.approx(exact, abs=1e-9), 0)


def coins(truth):
    return lambda p: ew.Comparison(truth, [point("a", 0.4), point("b", p)])


def test_a_sampled_truth_carries_its_error_into_the_tie_and_the_class():
    build = coins(ew.Sampled(lambda rng, size: rng.integers(2, size=size)))
    tie = ew.find_tie(build, between=(0.5, 0.9))
    assert abs(tie.value - 0.6) < 4 * tie.error < 0.02
    result = ew.classify(build(0.6))
    assert (result.behavior, result.unresolved_gap > 0) == ("ugly", True)


@pytest.mark.parametrize("p", np.linspace(0.588, 0.612, 9))
def test_a_gap_too_small_to_resolve_is_still_forecast_within_its_error(p):
    sampled = coins(ew.Sampled(lambda rng, size: rng.integers(2, size=size)))(p)
    sizes = [2000, 10**5, 10**9]
    rough, exact = ew.forecast(sampled, n=sizes), ew.forecast(coins(FAIR)(p), n=sizes)
    for n in sizes:
        row = rough.row("mean:a", n)
        assert abs(row.value - exact.row("mean:a", n).value) <= 2 * row.error + 1e-6
    assert all("too noisy" in caution for caution in rough.cautions)


def test_a_range_without_a_tie_is_refused():
    with pytest.raises(ew.InputError, match="do not tie"):
        ew.find_tie(coins(FAIR), between=(0.7, 0.9))


def test_a_jump_in_the_gap_is_not_a_tie():
    with pytest.raises(ew.InputError, match="jumps"):
        ew.find_tie(lambda value: coins(FAIR)(0.5 if value < 0.3 else 0.9), between=(0, 1))


def test_a_model_is_not_tied_with_itself():
    with pytest.raises(ew.InputError, match="two different"):
        ew.find_tie(coins(FAIR), between=(0.5, 0.9), models=("a", "a"))


def normal_or_student(df):
    scale = ew.Exponential(3)
    return ew.Comparison(
        stats.t(df),
        [
            ew.density_model("normal", lambda x, s: normal(x / s, 0) - np.log(s), s=scale),
            ew.scipy_model("t3", stats.t, df=3, scale=scale),
        ],
    )


@pytest.mark.parametrize("df", [3, 2.5])
def test_where_rare_observations_make_the_variance_the_horizon_is_that_of_real_data(df):
    result = ew.classify(heavy := normal_or_student(df))
    assert result.pairs[0].variance == math.inf
    sizes = round(result.horizon / 3), round(3 * result.horizon)
    seen = ew.run(heavy, n=sizes, replicates=500)
    assert seen.row("top:normal", sizes[0]).value > 0.16 > seen.row("top:normal", sizes[1]).value


def test_an_infinite_divergence_is_not_given_as_a_number():
    assert ew.classify(normal_or_student(2)).models[0].divergence == math.inf


def test_a_failed_approximation_gives_way_to_simulation():
    result = ew.forecast(normal_or_student(3), n=300)
    row = result.row("top:t3")
    assert (result.simulated, result.unsearched) == ((300,), None)
    assert abs(row.value - 0.998) < 4 * row.error < 0.01
    assert 100 <= result.reliable_from <= 300


def test_sizes_that_nothing_reaches_are_said_to_be_unknown():
    result = ew.forecast(normal_or_student(6.5), n=math.inf)
    assert result.twilight[1] == result.unsearched[0] < result.unsearched[1] == result.reliable_from
    text = " ".join(str(result).split())
    assert all(words in text for words in ("or more.", "on, or sooner.", "cannot be told"))
