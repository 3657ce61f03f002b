"""Numbers that are not log-likelihoods, and log-likelihoods that look odd, by every route."""

from pathlib import Path

import numpy as np
import pytest
from scipy import special, stats

import equallywrong as ew

LIFETIMES = Path(__file__).parents[3] / "examples/data/lifetime-scores.csv"
HOURS = np.loadtxt(LIFETIMES.with_name("lifetimes.csv"), skiprows=1)
TABLE = np.loadtxt(LIFETIMES, delimiter=",", skiprows=1)
NAMES = ["log-normal", "gamma", "Weibull"]
SCORES = dict(zip(NAMES, TABLE.T, strict=True))
X, Z, W, NOISE = np.random.default_rng(0).normal(size=(4, 300))
Y = 3 + X + NOISE


@pytest.fixture(params=["csv", "npz", "dictionary"])
def given(request, tmp_path):
    def give(columns, decimals=6):
        columns = {name: np.round(values, decimals) for name, values in columns.items()}
        if request.param == "csv":
            rows, header = np.transpose(list(columns.values())), ",".join(columns)
            np.savetxt(tmp_path / "t.csv", rows, f"%.{decimals}f", ",", header=header, comments="")
        elif request.param == "npz":
            np.savez(tmp_path / "t.npz", **columns)
        return columns if request.param == "dictionary" else tmp_path / f"t.{request.param}"

    return give


def diagnose(data, **options):
    return ew.diagnose(data, methods=[], resamples=20, **options)


def regression(y, *covariates):
    design = np.c_[np.ones(len(y)), *covariates]
    residuals = y - design @ np.linalg.lstsq(design, y)[0]
    return stats.norm.logpdf(residuals, 0, residuals.std())


def coins(heads, n, *chances):
    return {f"p{p}": np.log(np.where(np.arange(n) < heads, p, 1 - p)) for p in chances}


REGRESSIONS = {"x": regression(Y, X), "xz": regression(Y, X, Z), "xw": regression(Y, X, W)}
FITS = np.transpose(list(REGRESSIONS.values()))


@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize(
    ("models", "stray"),
    [
        ({name: SCORES[name] for name in NAMES[:2]}, TABLE[:, 0] - TABLE[:, 1]),
        (SCORES, np.log(HOURS)),
        (SCORES, HOURS),
        (SCORES, np.full(400, 1 / 400)),
        (SCORES, TABLE.sum(axis=1)),
        (SCORES, TABLE.mean(axis=1)),
        (SCORES, TABLE.max(axis=1)),
        (SCORES, np.exp(TABLE[:, 1])),
        (REGRESSIONS, FITS[:, 2] - FITS[:, 0]),
        (REGRESSIONS, Y - Y.mean()),
        (REGRESSIONS, special.expit(W)),
        (REGRESSIONS, np.log(abs(W))),
        (REGRESSIONS, Z / 10 - 0.6),
        (coins(60, 100, 0.4, 0.6), np.full(100, 0.01)),
    ],
)
def test_a_stray_column_is_named_and_columns_get_past_it(given, models, stray, first):
    data = given({"stray": stray} | models if first else models | {"stray": stray})
    with pytest.raises(ew.InputError, match=r"Column 'stray' .*--columns"):
        diagnose(data)
    best = max(models, key=lambda name: models[name].sum())
    assert diagnose(data, columns=list(models)).winner == best


def sound_tables():
    rng, sharp = np.random.default_rng(1), X + NOISE / 1000
    u, counts = rng.beta(0.5, 0.5, 300), rng.poisson(np.exp(2 + X))
    yes = rng.random(300) < special.expit(4 * X)
    return {
        "three coins": coins(51, 100, 0.5, 0.4, 0.6),
        "a fair coin and two far off": coins(30, 100, 0.5, 0.9, 0.95),
        "anticorrelated coins": coins(90, 100, 0.6, 0.4, 0.3),
        "anticorrelated means": {f"m{m}": stats.norm.logpdf(X + 1, m) for m in (2, -2, -3)},
        "a grid of means": {f"m{m}": stats.norm.logpdf(X - X.mean(), m / 50) for m in (0, -1, 1)},
        "far better": {k: regression(sharp, v) for k, v in {"x": X, "z": Z, "w": W}.items()},
        "far better counts": {
            name: stats.poisson.logpmf(counts, mean)
            for name, mean in {"x": np.exp(2 + X), "a": 12, "b": 13}.items()
        },
        "far better odds": {
            name: special.log_expit((2 * yes - 1) * odds)
            for name, odds in {"x": 4 * X, "a": 0.1 + Z / 50, "b": 0.2 + Z / 50}.items()
        },
        "all positive": {"x": regression(Y / 10**4, X), "z": regression(Y / 10**4, Z)},
        "U against humps": {f"a{a}": stats.beta.logpdf(u, a, a) for a in (0.5, 2, 3)},
        "U against U": {f"a{a}": stats.beta.logpdf(u, a, a) for a in (0.5, 0.3, 0.7)},
        "uniform": {f"a{a}": stats.beta.logpdf(stats.norm.cdf(X), a, a) for a in (1, 2, 3)},
        "identical fits": {"a": FITS[:, 0], "b": FITS[:, 0], "c": FITS[:, 0]},
    }


@pytest.mark.parametrize("kind", sound_tables())
def test_odd_log_likelihoods_are_read(given, kind):
    models = sound_tables()[kind]
    assert diagnose(given(models)).winner == next(iter(models))


@pytest.mark.parametrize("table", [TABLE, FITS, FITS + 3, FITS[:5]])
def test_likelihoods_are_not_their_logarithms(given, table):
    with pytest.raises(ew.InputError, match="not their logarithms"):
        diagnose(given(dict(zip("abc", np.exp(table).T, strict=True))))


@pytest.mark.parametrize("name", ["log_lik.{}", "V{}"])
@pytest.mark.parametrize("family", ["normal", "Poisson"])
def test_one_models_draws_are_not_models(given, tmp_path, name, family):
    rng = np.random.default_rng(2)
    if family == "normal":
        draws = stats.norm.logpdf(Y[:20], rng.normal(Y[:20].mean(), 0.3, (100, 1)), 1.4)
    else:
        y = rng.poisson(4, 60)
        draws = stats.poisson.logpmf(y, rng.gamma(y.sum(), 1 / 60, (1000, 1)))
    np.save(tmp_path / "draws.npy", draws)
    named = given({name.format(k + 1): column for k, column in enumerate(draws.T)})
    for data in (named, draws, tmp_path / "draws.npy"):
        with pytest.raises(ew.InputError, match="one model's posterior draws"):
            diagnose(data)


@pytest.mark.parametrize("table", [TABLE, FITS])
@pytest.mark.parametrize("header", ["0,10,100", "2,4,8", "0,0.5,1", "-1,0,1", "0.001,0.01,0.1"])
def test_a_header_of_numbers_is_never_a_row(tmp_path, table, header):
    file, names = tmp_path / "t.csv", header.split(",")
    np.savetxt(file, table, "%.6f", ",", header=header, comments="")
    expected = diagnose(table.round(6), names=names)
    assert diagnose(file, columns=names).models == expected.models
    if header in ("0,10,100", "2,4,8", "-1,0,1"):
        assert diagnose(file).models == expected.models
    else:
        with pytest.raises(ew.InputError, match=r"line 1 may hold names or values.*--columns"):
            diagnose(file)
    with pytest.raises(ew.InputError, match="first row may hold names or values"):
        diagnose(np.loadtxt(file, delimiter=","))


@pytest.mark.parametrize(
    ("heads", "n", "chance", "decimals"), [(10_700, 20_000, 0.504, 3), (30_000, 50_000, 0.5003, 4)]
)
def test_a_systematic_lead_is_not_rounding(given, heads, n, chance, decimals):
    models = coins(heads, n, 0.5, chance)
    coarse, fine = (diagnose(given(models, digits), independent=True) for digits in (decimals, 6))
    assert (coarse.winner, coarse.verdict, coarse.notices) == (f"p{chance}", "stable", ())
    assert coarse.models[1].posterior == pytest.approx(fine.models[1].posterior, abs=1e-3)


def test_a_lead_within_the_last_digit_asks_for_more_digits(given):
    with pytest.raises(ew.InputError, match="more digits"):
        diagnose(given(coins(15_000, 20_000, 0.5, 0.5005), 3))


def test_rounding_that_falls_either_way_is_no_lead(given):
    first, noise = np.random.default_rng(3).normal([[-5], [0]], [[1], [2e-4]], (2, 20_000))
    result = diagnose(given({"a": first, "b": first + noise}, 3))
    assert [model.posterior for model in result.models] == pytest.approx([0.5, 0.5])
