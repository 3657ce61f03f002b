"""Groups and order as the unit of the verdict."""

import numpy as np
import pytest
from scipy import special, stats

import equallywrong as ew
from equallywrong.methods.long_run_variance import _bell_mccaffrey
from verdict_data import diagnosis_of, means_table, series, subjects, verdict_of

RESAMPLED = ["bootstrap", "bagged", "vuong", "kh", "sh", "au"]


def with_group_t(t, count=60, size=30):
    """A table whose groups' sums have exactly this t, and vary far more than its rows explain."""
    rng = np.random.default_rng(0)
    effects = rng.permutation(
        stats.zscore(stats.norm.ppf((np.arange(count) + 0.5) / count), ddof=1)
    )
    noise = rng.normal(size=(count, size))
    y = (effects + t / np.sqrt(count))[:, None] + noise - noise.mean(axis=1, keepdims=True)
    return y.ravel(), np.repeat(np.arange(count), size)


@pytest.mark.parametrize(
    ("draw", "told", "limit"),
    [
        (lambda rng: subjects(rng, 20, 1, "spread"), True, 0.06),
        (lambda rng: subjects(rng, 6, 0.3, "two"), True, 0.1),
        (lambda rng: subjects(rng, 24, 1), False, 0.1),
        (lambda rng: (series(rng, 2000, 0.9), None), False, 0.07),
    ],
)
def test_a_tie_is_seldom_stable(draw, told, limit):
    rng = np.random.default_rng(1)
    sets = [draw(rng) for _ in range(200)]
    level = np.mean([verdict_of(t, groups=g if told else None) == "stable" for t, g in sets])
    assert level <= limit + 2 * np.sqrt(limit / len(sets))
    assert np.mean([verdict_of(t, independent=True) == "stable" for t, _ in sets[:50]]) > 0.3


def test_every_method_takes_the_group_as_its_unit_in_any_order():
    y, groups = with_group_t(1.5)
    order = np.random.default_rng(1).permutation(len(y))
    result = ew.diagnose(means_table(y[order]), groups=groups[order], methods=RESAMPLED)
    p = stats.t.sf(1.5, 59)
    for method in RESAMPLED:
        assert result.models[1].support[method] == pytest.approx(p, abs=0.012), method
    assert result.models[0].calibrated == pytest.approx(1 - 2 * p, abs=0.02)
    assert result.flip_chance == pytest.approx(stats.t.sf(1.5 / np.sqrt(2), 59), abs=0.02)
    assert result.n_to_settle == pytest.approx(len(y) * (2.84 / 1.5) ** 2, rel=0.05)
    assert result.dependence.widening == pytest.approx(np.sqrt(30 / 2), rel=0.05)


@pytest.mark.parametrize("told", [True, False])
def test_refitted_resamples_allow_for_dependence(told):
    y, groups = with_group_t(1.5)
    models = [
        ew.density_model(
            name, lambda x, s, m: -(((x - m) / s) ** 2) / 2 - np.log(s), s=ew.Exponential(1), m=m
        )
        for name, m in [("above", 0.5), ("below", -0.5)]
    ]
    options = {"groups": groups if told else None, "methods": ["bootstrap"], "resamples": 400}
    result = ew.diagnose(y.round(1), models, **options)
    z = y.sum() / np.sqrt(len(y) * y.var()) / result.dependence.widening
    assert result.dependence.widening > 2.5
    assert result.models[0].support["bootstrap"] == pytest.approx(special.ndtr(z), abs=0.06)
    assert result.verdict == "overconfident"


def test_the_posterior_does_not_depend_on_the_unit():
    table, groups = subjects(np.random.default_rng(2), 12, 0.2)
    found = [diagnosis_of(table, **o) for o in ({"groups": groups}, {}, {"independent": True})]
    assert len({result.models[0].posterior for result in found}) == 1
    assert [result.dependence.basis for result in found] == ["groups", "order", "independent"]


def test_bell_and_mccaffreys_correction_matches_its_definition():
    share = np.array([1, 2, 2, 5, 10]) / 20
    residuals = (np.eye(5) - share[:, None]) / np.sqrt(1 - share)[:, None]
    values = np.linalg.eigvalsh(residuals * share**2 @ residuals.T)
    expected = values.sum() / (share**2).sum(), values.sum() ** 2 / (values**2).sum()
    assert _bell_mccaffrey(share) == pytest.approx(expected)
    assert _bell_mccaffrey(np.full(8, 1 / 8)) == pytest.approx((1, 7))


def test_the_groups_that_carry_the_lead_are_named():
    leads = {"a": -1, "b": 30, "c": -2, "d": 0, "e": 20, "f": -22}
    y = np.repeat(list(leads.values()), 10) / 10
    result = diagnosis_of(means_table(y), groups=np.repeat(list(leads), 10))
    found = result.dependence
    assert {group.name: group.lead for group in found.groups} == pytest.approx(leads)
    assert (found.favouring, found.opposing, found.carried_by) == (2, 3, ("b",))
    assert "Of 6 groups, 2 favour model1 and 3 favour model2" in " ".join(str(result).split())


def test_few_groups_go_by_the_order_and_the_report_says_so():
    table, groups = subjects(np.random.default_rng(3), 3, 0.5)
    told, untold = diagnosis_of(table, groups=groups), diagnosis_of(table)
    assert told.models[0].calibrated == untold.models[0].calibrated
    assert "about these groups alone" in " ".join(str(told).split())


@pytest.mark.parametrize(
    ("line", "header", "separator"),
    [
        ("{a},{b},s{g}", "A,B,who", ","),
        ("{g},{a},{b}", "who,A,B", ","),
        ("{i},{a},{g},{b}", "id,A,who,B", ","),
        ('"Smith, {g}",{i},{a},{b}', "who,id,A,B", ","),
        ("{a};{b};p {g}", "A;B;who", ";"),
        ("{a}\t{g}\t{b}", "A\twho\tB", "\t"),
    ],
)
def test_a_column_of_groups_may_stand_anywhere(cli, tmp_path, line, header, separator):
    table, groups = subjects(np.random.default_rng(4), 8, 0.5)
    rows = [
        line.format(i=i, a=a, b=b, g=g).replace(".", "," if separator == ";" else ".")
        for i, ((a, b), g) in enumerate(zip(table, groups, strict=True))
    ]
    (file := tmp_path / "table.csv").write_text("\r\n".join([header, *rows]), "utf-8-sig")
    found = cli("diagnose --groups who --resamples 20 --format json", file).json()
    expected = diagnosis_of(table, groups=groups)
    assert [model["name"] for model in found["models"]] == ["A", "B"]
    assert found["models"][0]["calibrated"] == pytest.approx(expected.models[0].calibrated)
    assert (found["dependence"]["unit"], found["dependence"]["count"]) == ("group", 8)


def test_raw_observations_take_a_column_of_groups(cli, tmp_path):
    rng = np.random.default_rng(5)
    who = np.repeat(np.arange(10), 30)
    tosses = 1 * (rng.random(300) < rng.random(10)[who])
    np.savetxt(
        file := tmp_path / "t.csv", np.c_[who, tosses], "%d", ",", header="who,toss", comments=""
    )
    words = "diagnose --problem fair-coin --groups who --format json --plot"
    found = cli(words, tmp_path / "a.svg", file).json()
    expected = diagnosis_of({"toss": tosses, "who": who}, "fair-coin", groups="who")
    assert found["dependence"]["widening"] == expected.dependence.widening > 2
    assert "lead in log-likelihood" in (tmp_path / "a.svg").read_text()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"groups": [1, 2, 3]}, "6 observations, but 3 group labels"),
        ({"groups": ["a", "a", None, "b", "b", "b"]}, "Observation 3 has no group"),
        ({"groups": np.array([1, 1, 2, 2, np.nan, np.nan])}, "Observation 5 has no group"),
        ({"groups": ["a"] * 6}, "the one group 'a'"),
        ({"groups": np.ones((6, 2))}, "one label for each"),
        ({"groups": "who"}, "no named columns"),
        ({"groups": [1, 2, 3] * 2, "independent": True}, "not both"),
    ],
)
def test_bad_groups_are_refused(options, cause):
    with pytest.raises(ew.InputError, match=cause):
        diagnosis_of(means_table(np.array([0.3, -1.2, 0.8, 2.1, -0.4, 0.1])), **options)


@pytest.mark.parametrize("groups", [None, np.arange(50) // 5])
def test_a_constant_lead_shows_no_dependence(groups):
    assert diagnosis_of([1] * 50, "fair-coin", groups=groups).dependence.widening == 1
