from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import equallywrong as ew
from equallywrong_regression import select
from regression_data import linear

CLINICS = Path(__file__).parents[3] / "examples" / "data" / "clinics.csv"
SELECT = "select --resamples 50 --response"


@pytest.fixture
def frame():
    return pd.DataFrame(linear(np.random.default_rng(0), 40, 3, [1, 1])).round(4)


@pytest.fixture
def saved(tmp_path):
    def save(frame, index=False, **options):
        frame.to_csv(file := tmp_path / "table.csv", index=index, **options)
        return file

    return save


def test_a_file_and_a_data_frame_give_the_same_result(cli, tmp_path):
    outputs = "--plot", tmp_path / "a.svg", "--page", tmp_path / "a.html"
    outcome = cli(f"{SELECT} pressure --groups clinic --format json", CLINICS, *outputs)
    found = outcome.json()
    result = select(pd.read_csv(CLINICS), "pressure", groups="clinic", resamples=50)
    for one, same in zip(found["predictors"], result.predictors, strict=True):
        assert (one["name"], one["verdict"]) == (same.name, same.verdict)
        assert (one["posterior"], one["bagged"]) == pytest.approx((same.posterior, same.bagged))
    assert (found["dependence"]["unit"], found["dependence"]["count"]) == ("group", 20)
    assert len(found["predictors"][0]["dependence"]["groups"]) == 20
    assert found["models"][0]["predictors"] == ["age", "weight", "smoking", "altitude"]
    assert "'patient' is text that differs in every row" in outcome.err
    assert "waist in its place" in (tmp_path / "a.html").read_text("utf-8")
    assert "altitude" in (tmp_path / "a.svg").read_text("utf-8")


@pytest.mark.parametrize("options", [{"sep": ";", "decimal": ","}, {"sep": "\t"}, {"index": True}])
def test_other_layouts_are_read_alike(frame, saved, options):
    frame.insert(0, "grade", ["None", "good", "poor", "average"] * 10)
    plain, other = (select(t, "y", resamples=20) for t in (frame, saved(frame, **options)))
    assert (other.n, other["grade"].levels) == (40, 4)
    assert str(other) == str(plain)


def test_numbers_are_levels_if_the_user_says_so(frame, saved):
    frame["dose"] = [1, 2, 4, 8] * 10
    assert select(frame, "y", resamples=20)["dose"].levels is None
    assert select(saved(frame), "y", factors=["dose"], resamples=20)["dose"].levels == 4
    assert select(frame.astype({"dose": "category"}), "y", resamples=20)["dose"].levels == 4


def test_spellings_of_a_level_are_joined_or_pointed_out(frame):
    result = select(frame.assign(f=["\u00e9", "e\u0301", "b", "B."] * 10), "y", resamples=20)
    assert result["f"].levels == 3
    assert result.notices == ("In 'f', 'B.' and 'b' count as different levels.",)


def test_an_index_is_skipped_but_a_measurement_of_the_same_name_is_not(frame):
    result = select(frame.assign(Obs=range(40), NO=frame.x1**2), "y", resamples=20)
    assert [one.name for one in result.predictors] == ["x1", "x2", "x3", "NO"]


def test_columns_that_are_left_out_may_hold_anything(frame, saved, cli):
    file = saved(frame.assign(x3=frame.x3.mask(frame.x3 > 0)))
    found = cli(f"{SELECT} y --columns x2,x1 --format json", file).json()
    assert [one["name"] for one in found["predictors"]] == ["x2", "x1"]


def test_names_stay_text(frame, saved, cli, tmp_path):
    file = saved(frame.rename(columns={"x1": "=$\\frac$<b>"}))
    outcome = cli(f"{SELECT} y --format csv --page", tmp_path / "a.html", file)
    assert "\n'=$" in outcome.out
    assert "$<b>" not in (tmp_path / "a.html").read_text("utf-8")


def hole(column):
    return column.mask(column.index == 4)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"x2": 7}, "'x2' is constant. Leave it out with --columns"),
        ({"x2": "a"}, "'x2' is constant"),
        ({"y": 1.5}, "response 'y' is constant"),
        ({"sum": lambda t: t.x1 + 2 * t.x3}, "'sum' is collinear with 'x1', 'x3', so"),
        (
            {"mean": lambda t: ((t.x1 + t.x2) / 2).round(4)},
            "'mean' is collinear with 'x1', 'x2', so",
        ),
        ({"x2": lambda t: ["lost", *map(str, t.x2[1:])]}, "olumn 'x2'.*'lost'"),
        ({"f": ["a", "b"] * 20, "g": ["c", "d"] * 20}, "'g' is collinear with 'f'"),
        ({"double": lambda t: 2 * t.y}, "exact linear function of 'double'."),
        ({"x2": lambda t: hole(t.x2)}, "column 'x2'.*missing"),
        ({"y": lambda t: hole(t.y)}, "column 'y'.*missing"),
        ({"f": hole(pd.Series(["a", "b"] * 20))}, "column 'f': the value is missing"),
        ({"x2": [-np.inf, *range(39)]}, "column 'x2': the value is infinite"),
        ({"y": ["no", "yes"] * 20}, "response 'y' holds text"),
        ({"name": [f"n{i % 35}" for i in range(40)]}, "35 levels in 40 rows"),
        ({f"z{j}": np.arange(40) % (j + 2) for j in range(28)}, "31 predictors are past the limit"),
        ({f"f{j}": [f"n{i % 20}" for i in range(40)] for j in (1, 2)}, "41 coefficients need"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(frame, saved, columns, cause):
    for table in (bad := frame.assign(**columns)), saved(bad):
        with pytest.raises(ew.InputError, match=cause):
            select(table, "y")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("Y", "Did you mean 'y'?"),
        ("y --columns x1,y", "both the response and a predictor"),
        ("y --groups x1 --columns x1", "both the groups and a predictor"),
        ("y --groups x1 --independent", "not both"),
        ("y --factors x1", "Every row has its own level"),
        ("y --factors x1 --columns x2", "not among --columns"),
        ("y --resamples 5", "from 20 to"),
    ],
)
def test_bad_options_are_refused(frame, saved, cli, options, cause):
    cli(f"{SELECT} {options}", saved(frame)).assert_refused(cause)


def test_series_in_another_order_are_not_joined_by_position():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), columns=["x", "y"])
    shuffled = frame.sample(frac=1, random_state=0)
    with pytest.raises(ew.InputError, match="same index in different orders"):
        select({"x": frame.x, "y": shuffled.y}, "y")
    with pytest.raises(ew.InputError, match="same index in different orders"):
        select(shuffled, "y", groups=pd.Series(np.arange(40) // 4))


def test_levels_that_look_like_numbers_are_pointed_to_factors(tmp_path):
    y, file = np.random.default_rng(0).normal(size=40), tmp_path / "t.csv"
    pd.DataFrame({"y": y, "dose": ["<5", "5+"] * 20}).to_csv(file, index=False)
    with pytest.raises(ew.InputError, match="give it to --factors"):
        select(file, "y")
    assert select(file, "y", factors=["dose"], resamples=20)["dose"].levels == 2
