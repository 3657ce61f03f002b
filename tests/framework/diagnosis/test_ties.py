"""Verdicts on few observations, at ties, and where resamples cannot tell."""

from pathlib import Path

import numpy as np
import pytest
from attrs import evolve
from scipy import stats

import equallywrong as ew
from equallywrong.diagnosis.flips import flip_chances
from equallywrong.extending import Analysis, FittedModels, methods_named

DATA = Path(__file__).parent / "data"
TESTS, SHARES = ["au", "kh", "sh", "vuong"], ["bootstrap", "bagged"]
BASE = np.random.default_rng(0).normal(-5, 1, 2000)


def diagnosed(data, problem=None, resamples=2000, **options):
    return ew.diagnose(data, problem, methods=TESTS + SHARES, resamples=resamples, **options)


def column(result, method):
    return np.array([model.support[method] for model in result.models])


def text(result):
    return " ".join(str(result).split())


def with_leads(d):
    """The first model leads the second by `d` in each row."""
    return np.c_[BASE[: len(d)], BASE[: len(d)] - d]


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (DATA / "two-genes.partlh", None),
        (with_leads([3.0, 3.001]), None),
        (with_leads(np.r_[3.0, 4.0, np.zeros(500)]), None),
        ([1, 1], "fair-coin"),
        ([2.0, 2.1], "balance-sign"),
    ],
    ids=["genes", "alike", "among-ties", "coin", "refitted"],
)
def test_two_observations_settle_nothing(data, problem):
    result = diagnosed(data, problem, 200)
    assert result.verdict != "stable"
    assert result.flip_chance >= 0.25
    for method in TESTS:
        assert column(result, method).min() >= 0.25, method
    for method in SHARES:
        assert column(result, method).max() <= 0.75 + 1e-12, method
        assert column(result, method).sum() == pytest.approx(1)


def test_the_rows_of_a_table_of_partitions_are_not_called_sites(tmp_path):
    assert "Support from 2 partitions" in text(diagnosed(DATA / "two-genes.partlh"))
    for best, unit in (-80.5, "partition"), (-2.5, "site"):
        (file := tmp_path / "rows").write_text(f"2 3\nA {best} -310.2 -95.1\nB {best} -312.7 -94.6")
        assert ew.diagnose(file, methods=[]).unit == unit


@pytest.mark.parametrize("n", [3, 4, 5, 8, 12])
def test_rows_that_all_agree_count_as_in_a_sign_test(n):
    result = diagnosed(with_leads(5 + np.arange(n) / 100))
    for method in TESTS + SHARES:
        assert column(result, method)[1] == pytest.approx(0.5**n, rel=0.1), method
    assert result.flip_chance == pytest.approx(0.5**n, rel=0.1)


@pytest.mark.parametrize("n", [8, 15, 40])
def test_few_normal_rows_give_students_test(n):
    d = stats.zscore(stats.norm.ppf((np.arange(n) + 0.5) / n), ddof=1) + 2 / np.sqrt(n)
    result = diagnosed(with_leads(d), resamples=20_000, independent=True)
    for method in [*TESTS, "bootstrap"]:
        assert column(result, method)[1] == pytest.approx(stats.t.sf(2, n - 1), abs=0.008), method


@pytest.mark.parametrize("n", [2, 3, 6, 12])
def test_the_level_holds_on_few_rows(n):
    count = 500
    models = [ew.density_model(str(k), lambda x, k: x[..., k], k=k) for k in range(2)]
    rows = np.random.default_rng(n).normal(size=(count, n, 2))
    batch = ew.Batch(rows, np.ones((count, n)), shared=False)
    analysis = Analysis(models, [1, 1], batch, resamples=300)
    for method in methods_named([*TESTS, "bootstrap"]):
        level = (method.compute(analysis).values < 0.05).mean()
        assert level <= 0.05 + 3 * np.sqrt(0.1 * 0.9 / count) / 2, method.name
    assert (flip_chances(analysis)[0] < 0.01).mean() <= 0.02


@pytest.mark.parametrize(
    "data",
    [DATA / "tied.sitelh", BASE[:, None] - [0, 4e-6, 1e-5] * np.exp(BASE[::-1, None] + 5)],
    ids=["iqtree", "every-row-agrees"],
)
def test_fits_that_differ_by_the_optimisers_error_tie(data):
    result = diagnosed(data)
    for method in TESTS:
        assert column(result, method).tolist() == [1, 1, 1], method
    for method in "bootstrap", "calibrated":
        assert column(result, method) == pytest.approx(1 / 3), method
    assert result.flip_chance == pytest.approx(2 / 3)
    assert (result.n_to_settle, result.carried_by, len(result.tied_with)) == (np.inf, None, 2)
    assert "ties with" in text(result)


@pytest.mark.parametrize(("lead", "rejected"), [(0.04, False), (0.06, False), (1, True)])
def test_a_steady_lead_counts_only_beyond_the_optimisers_error(lead, rejected):
    result = diagnosed(with_leads(np.full(2000, lead / 2000)))
    assert (result.verdict == "stable") == rejected
    for method in TESTS:
        assert (column(result, method)[1] < 0.05) == rejected, method


def test_integration_error_does_not_order_identical_models():
    priors = {"loc": ew.Normal(0, 1), "scale": ew.Exponential(1)}
    models = [ew.scipy_model(name, stats.norm, **priors) for name in "AB"]
    for n in 30, 2000:  # Resamples are refitted, and then reweighted.
        result = ew.diagnose(BASE[:n] + 5, models, methods=[], resamples=40)
        assert result.flip_chance == pytest.approx(0.5)


def test_reweighting_cannot_tell_when_a_nested_model_would_lose():
    result = diagnosed(with_leads(np.zeros(2000)), parameters=[1, 2])
    assert "another model cannot be told: a rival has the same fit" in text(result)


@pytest.mark.parametrize(
    ("chance", "error", "words"),
    [
        (0.372, 0.021, "is 37% ±2%."),
        (0.0, 0.002, "is under 1%."),
        (0.009, 0.004, "is under 3%."),
        (0.0, 0.05, "is under 15%."),
        (0.0, 1.0, "cannot be told: a fit or an integral failed."),
    ],
)
def test_the_chance_of_a_flip_is_stated_as_precisely_as_it_is_known(chance, error, words):
    result = ew.diagnose([0, 1, 1], "fair-coin", methods=[])
    assert words in text(evolve(result, flip_chance=chance, flip_chance_error=error))


def test_a_fit_that_did_not_converge_gives_no_sample_size(monkeypatch):
    monkeypatch.setattr(FittedModels, "unconverged", np.array([True]))
    result = diagnosed(with_leads(BASE[::-1] + 5.05))
    assert "cannot be told" in text(result)
    assert "would settle" not in text(result)
    assert max(max(model.errors.values()) for model in result.models) <= 1


@pytest.mark.parametrize(
    "d",
    [np.zeros(40), np.tile([0.3, -0.3], 20), np.r_[2.0, 1.0, np.zeros(38)], np.full(6, 0.7)],
    ids=["same", "balanced", "sparse", "constant"],
)
def test_no_number_hangs_on_the_last_digits(d):
    def numbers(seed):
        noise = np.random.default_rng(seed).normal(0, 1e-15, (len(d), 2))
        result = diagnosed(with_leads(d) * (1 + noise), resamples=20_000)
        support = [column(result, method) for method in ["calibrated", *TESTS, *SHARES]]
        return np.r_[np.ravel(support), result.flip_chance, result.n_to_settle or 0]

    first = numbers(0)
    for seed in range(1, 5):
        assert numbers(seed) == pytest.approx(first, abs=0.02)
