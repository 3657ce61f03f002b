"""Results of statsmodels, as they come."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import special, stats
from statsmodels.discrete.truncated_model import HurdleCountModel
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.othermod.betareg import BetaModel

import equallywrong as ew
from equallywrong.io.fits.records import Selection
from equallywrong.io.fits.statsmodels_results import maximum_likelihood

RNG, N = np.random.default_rng(3), 200
DATA = pd.DataFrame(RNG.normal(size=(N, 2)), columns=["x", "z"], index=np.arange(N) + 1000)
SIGNAL = (DATA.x + DATA.z).to_numpy()
DATA = DATA.assign(
    y=SIGNAL + RNG.normal(size=N),
    passed=RNG.binomial(1, special.expit(SIGNAL)),
    k=RNG.negative_binomial(2, 2 / (2 + np.exp(0.5 + SIGNAL / 3))),
    time=RNG.gamma(3, np.exp(SIGNAL / 3)),
    grade=np.digitize(SIGNAL + RNG.logistic(size=N), [-1, 1]),
    share=special.expit(SIGNAL + RNG.normal(size=N)),
    hits=RNG.binomial(9, special.expit(SIGNAL / 2)),
    w=RNG.integers(1, 4, N),
    clinic=np.repeat(np.arange(20), 10),
)
DATA["level"] = DATA.y + RNG.normal(size=20)[DATA.clinic]
FAMILIES, QUIET = sm.families, {"disp": 0, "maxiter": 200}
AR = 0.3 ** abs(np.subtract.outer(np.arange(N), np.arange(N)))


def glm(response, family, **options):
    return lambda x: smf.glm(f"{response} ~ {x}", DATA, family=family, **options).fit()


def design(x):
    return sm.add_constant(DATA[[x]])


# For each kind, its fit to one predictor, and its number of parameters.
KINDS = {
    "OLS": (lambda x: smf.ols(f"y ~ {x}", DATA).fit(), 3),
    "collinear OLS": (lambda x: smf.ols(f"y ~ {x} + I(2 * {x})", DATA).fit(), 3),
    "WLS": (lambda x: smf.wls(f"y ~ {x}", DATA, weights=DATA.w).fit(), 3),
    "GLS": (lambda x: sm.GLS(DATA.y, design(x), sigma=AR).fit(), 3),
    "Gaussian GLM": (glm("y", FAMILIES.Gaussian(), var_weights=DATA.w), 3),
    "Poisson GLM": (glm("k", FAMILIES.Poisson(), exposure=DATA.w), 2),
    "frequencies": (glm("k", FAMILIES.Poisson(), freq_weights=DATA.w), 2),
    "binomial GLM": (glm("hits + I(9 - hits)", FAMILIES.Binomial()), 2),
    "gamma GLM": (glm("time", FAMILIES.Gamma(FAMILIES.links.Log())), 3),
    "logit": (lambda x: smf.logit(f"passed ~ {x}", DATA).fit(**QUIET), 2),
    "probit": (lambda x: smf.probit(f"passed ~ {x}", DATA).fit(**QUIET), 2),
    "Poisson": (lambda x: smf.poisson(f"k ~ {x}", DATA, offset=DATA.w / 9).fit(**QUIET), 2),
    "negative binomial": (lambda x: smf.negativebinomial(f"k ~ {x}", DATA).fit(**QUIET), 3),
    "generalised Poisson": (lambda x: sm.GeneralizedPoisson(DATA.k, design(x)).fit(**QUIET), 3),
    "zero-inflated": (lambda x: sm.ZeroInflatedPoisson(DATA.k, design(x)).fit(**QUIET), 3),
    "hurdle": (lambda x: HurdleCountModel(DATA.k, design(x)).fit(**QUIET), 4),
    "multinomial": (lambda x: smf.mnlogit(f"grade ~ {x}", DATA).fit(**QUIET), 4),
    "ordinal": (lambda x: OrderedModel(DATA.grade, DATA[[x]]).fit(method="bfgs", **QUIET), 3),
    "beta": (lambda x: BetaModel(DATA.share, design(x)).fit(**QUIET), 3),
    "mixed": (lambda x: smf.mixedlm(f"level ~ {x}", DATA, groups="clinic").fit(reml=False), 4),
    "ARIMA": (lambda x: sm.tsa.ARIMA(DATA.y.values, DATA[x].values, order=(1, 0, 0)).fit(), 4),
    "AutoReg": (lambda x: sm.tsa.AutoReg(DATA.y.values, 2, exog=DATA[x].values).fit(), 5),
}


def diagnose(fits, **options):
    return ew.diagnose(fits, **{"methods": [], "resamples": 100} | options)


def ols(formula, data=DATA, **options):
    return smf.ols(formula, data).fit(**options)


@pytest.mark.filterwarnings("ignore:.*rank-deficient")
@pytest.mark.parametrize("kind", KINDS)
def test_log_likelihoods_and_sizes_are_statsmodels_own(kind):
    fit, size = KINDS[kind]
    fits = {x: fit(x) for x in "xz"}
    result = diagnose(fits)
    assert [m.log_likelihood for m in result.models] == pytest.approx(
        [f.llf for f in fits.values()], abs=1e-7
    )
    assert [model.parameters for model in result.models] == [size, size]
    assert not result.failed


def test_pointwise_values_are_the_densities_and_routes_agree():
    fit = ols("y ~ x")
    read = maximum_likelihood(fit, Selection())
    assert read.pointwise == pytest.approx(stats.norm(0, fit.resid.std(ddof=0)).logpdf(fit.resid))
    for first, second in [
        (fit, glm("y", FAMILIES.Gaussian())("x")),
        (KINDS["logit"][0]("x"), glm("passed", FAMILIES.Binomial())("x")),
    ]:
        a, b = (maximum_likelihood(result, Selection()) for result in (first, second))
        assert a.pointwise == pytest.approx(b.pointwise, abs=1e-6)
        assert a.scores @ a.scores.T == pytest.approx(b.scores @ b.scores.T, abs=1e-5)


def test_scores_give_takeuchis_trace():
    model = smf.poisson("k ~ x + z", DATA)
    plain, robust = model.fit(**QUIET), model.fit(cov_type="HC0", **QUIET)
    trace = np.trace(np.linalg.solve(plain.cov_params(), robust.cov_params()))
    assert trace > 4.5
    assert (maximum_likelihood(plain, Selection()).scores ** 2).sum() == pytest.approx(trace)


def test_the_posterior_is_that_of_bic_and_formulas_name_the_models():
    fits = [ols("y ~ x"), ols("y ~ x + z"), ols("y ~ x * z")]
    result = diagnose(fits)
    assert [m.name for m in result.models] == ["y ~ x", "y ~ x + z", "y ~ x * z"]
    expected = special.softmax([-fit.bic / 2 for fit in fits])
    assert [model.posterior for model in result.models] == pytest.approx(expected)
    assert result.models[0].best_fit == pytest.approx(dict(fits[0].params))
    assert (result.posterior_from, diagnose(fits[:2]).verdict) == ("Schwarz", "stable")


def test_an_overdispersed_factor_does_not_look_real():
    rng = np.random.default_rng(0)
    counts = pd.DataFrame({"k": rng.negative_binomial(1, 0.1, 400), "f": np.arange(400) % 12})
    result = diagnose([smf.poisson(f, counts).fit(**QUIET) for f in ("k ~ 1", "k ~ C(f)")])
    assert (result.winner, result.verdict) == ("k ~ C(f)", "overconfident")


def test_groups_come_from_a_column_or_from_the_fits_clusters():
    holed = DATA.assign(y=DATA.y.mask(DATA.index == 1003))
    found = diagnose([ols("y ~ x", holed), ols("y ~ z", holed)], groups="clinic").dependence
    assert [group.size for group in found.groups] == [9] + [10] * 19
    clustered = ols("level ~ x", cov_type="cluster", cov_kwds={"groups": DATA.clinic})
    for fit in clustered, KINDS["mixed"][0]("x"):
        result = diagnose([ols("level ~ z"), fit])
        assert (result.dependence.count, "clusters" in result.notices[0]) == (20, True)
    assert diagnose([ols("level ~ z"), clustered], independent=True).dependence.count == N


def test_series_are_compared_where_all_have_a_likelihood():
    level, change = (sm.tsa.ARIMA(DATA.y.values, order=(1, d, 0)).fit() for d in (0, 1))
    result = diagnose([level, change])
    assert (result.n, result.winner) == (N - 1, "ARIMA(1, 0, 0)")
    assert result.models[1].log_likelihood == pytest.approx(change.llf)


@pytest.mark.filterwarnings("ignore")
def test_a_fit_that_stopped_early_fails_and_unlike_measures_are_noted():
    result = diagnose(
        [ols("k ~ x"), smf.poisson("k ~ x", DATA).fit(disp=0, method="bfgs", maxiter=1)]
    )
    assert "calibrated" in result.failed
    assert "Poisson gives probabilities, but OLS densities" in result.notices[0]
    assert "Poisson did not converge" in result.notices[1]


@pytest.mark.parametrize(
    ("rival", "cause"),
    [
        (lambda: ols("time ~ z", DATA.assign(z=DATA.z.mask(DATA.w == 3))), "missing cell"),
        (lambda: ols("np.log(time) ~ z"), "Jacobian"),
        (lambda: ols("time ~ z", DATA.sort_values("z")), "different orders"),
        (lambda: smf.ols("time ~ z", DATA), "not been fitted"),
        (lambda: smf.rlm("time ~ z", DATA).fit(), "RLM has no log-likelihood"),
        (lambda: smf.gee("time ~ z", "clinic", DATA).fit(), "GEE has no log-likelihood"),
        (lambda: smf.ols("time ~ z", DATA).fit_regularized(alpha=0.1), "penalised"),
        (lambda: smf.mixedlm("level ~ z", DATA, groups="clinic").fit(), "reml=False"),
        (lambda: smf.glm("k ~ z", DATA, family=FAMILIES.Poisson()).fit(scale="X2"), "quasi"),
        (lambda: np.zeros(N), "in the same way"),
    ],
)
def test_bad_fits_are_refused(rival, cause):
    with pytest.raises(ew.InputError, match=cause):
        diagnose([ols("time ~ x"), rival()])


def test_one_fit_is_no_comparison():
    for data in ols("y ~ x"), [ols("y ~ x")]:
        with pytest.raises(ew.InputError, match="needs two"):
            diagnose(data)


def test_other_rows_are_refused_although_their_outcomes_tie():
    data = DATA.sort_values("passed")
    data.iloc[3, 0] = data.iloc[30, 1] = np.nan
    with pytest.raises(ew.InputError, match="observation 4 is"):
        ew.diagnose([smf.logit(f"passed ~ {x}", data).fit(**QUIET) for x in "xz"])
    data = data.dropna()
    renumbered = {"x": data, "z": data.reset_index(drop=True)}
    fits = {x: smf.logit(f"passed ~ {x}", rows).fit(**QUIET) for x, rows in renumbered.items()}
    assert ew.diagnose(fits.values(), methods=[], resamples=20).n == N - 2


def test_series_in_another_order_are_not_joined_by_position():
    shuffled = DATA.sample(frac=1, random_state=0)
    fits = [smf.ols(f"y ~ {x}", shuffled).fit() for x in "xz"]
    assert ew.diagnose(fits, groups=shuffled.clinic, methods=[]).dependence.count == 20
    with pytest.raises(ew.InputError, match="same index in different orders"):
        ew.diagnose(fits, groups=DATA.clinic)
    with pytest.raises(ew.InputError, match="'a' and 'b' have the same index"):
        ew.diagnose({"a": -1 - DATA.y**2, "b": -1 - (shuffled.y - 1) ** 2})


def test_a_result_without_its_data_is_refused():
    fits = [smf.ols(f"y ~ {x}", DATA).fit() for x in "xz"]
    fits[1].remove_data()
    with pytest.raises(ew.InputError, match="model2: its data were removed"):
        ew.diagnose(fits)
