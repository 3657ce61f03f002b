import csv
import io
from pathlib import Path

import numpy as np
import pytest
from scipy import special, stats

import equallywrong as ew
from equallywrong.diagnosis.assessment import verdict

EXAMPLES = Path(__file__).parents[3] / "examples"
COUNTS = EXAMPLES / "counts_plugin/equallywrong_counts/__init__.py"
FOR_TABLES = ["bagged", "ml", "aic", "bic", "bootstrap", "vuong", "kh", "sh", "au"]
TABLE = np.random.default_rng(0).normal(-5, 1, (60, 3))


class Frame:
    """As much of a data frame as `diagnose` uses. Mixed columns give an array of objects."""

    def __init__(self, **columns):
        self.data, self.columns = columns, list(columns)
        self.index = [f"row{i}" for i in range(len(columns[self.columns[0]]))]

    def __array__(self, dtype=None, copy=None):
        return np.array(list(self.data.values()), dtype=object).T

    def __getitem__(self, names):
        return Frame(**{name: self.data[name] for name in names})


@pytest.fixture
def saved(tmp_path):
    def save(rows, names=None):
        with (file := tmp_path / "data.csv").open("w", newline="") as stream:
            csv.writer(stream).writerows([names, *rows] if names else rows)
        return file

    return save


def column(result, method):
    return np.array([model.support[method] for model in result.models])


def tosses(heads, n):
    return [1] * heads + [0] * (n - heads)


@pytest.mark.parametrize("seed", range(3))
def test_mammals_match_consel(outside_data, seed):
    folder = outside_data / "site-likelihoods"
    lines = (folder / "mam15-pv.txt").read_text().replace("|", "").replace("#", "").splitlines()
    _, header, *rows = filter(None, map(str.split, lines))
    consel = dict(
        zip(header, np.array(sorted(rows, key=lambda r: int(r[1])), float).T, strict=True)
    )
    result = ew.diagnose(folder / "mam15.lnf", seed=seed)
    for ours, theirs, tolerance in [
        ("posterior", "pp", 0.002),
        ("bootstrap", "bp", 0.02),
        ("kh", "kh", 0.02),
        ("sh", "sh", 0.02),
        ("au", "au", 0.03),
    ]:
        assert column(result, ours) == pytest.approx(consel[theirs], abs=tolerance), ours


@pytest.mark.parametrize("name", ["apes-iqtree.sitelh", "RAxML_perSiteLLs.apes", "apes-paml.lnf"])
def test_three_programs_agree_on_the_apes(outside_data, name):
    result = ew.diagnose(outside_data / "site-likelihoods" / name, methods=["bootstrap", "bagged"])
    assert result.verdict == "overconfident"
    # IQ-TREE's bootstrap and expected likelihood weights.
    assert column(result, "bootstrap") == pytest.approx([0.837, 0.110, 0.053], abs=0.02)
    assert column(result, "bagged") == pytest.approx([0.786, 0.128, 0.085], abs=0.02)


@pytest.mark.parametrize("gap", [0, 1e-5])
@pytest.mark.parametrize("form", ["text", "array", "npy", "single"])
def test_the_last_digit_tells_no_models_apart(saved, tmp_path, form, gap):
    first = np.random.default_rng(1).normal(-5, 1, 2000).round(5)
    data = np.c_[first, first + gap, first[::-1] - 0.01].round(5)
    if form == "text":
        data = saved([[f"{value:.5f}" for value in row] for row in data], ["A", "B", "C"])
    elif form == "npy":
        np.save(tmp_path / "data.npy", data)
        data = tmp_path / "data.npy"
    elif form == "single":
        data = data.astype(np.float32)
        data[:, 1] = np.nextafter(data[:, 0], 0) if gap else data[:, 0]
    result = ew.diagnose(data, methods=FOR_TABLES, resamples=200)
    assert result.models[0].support == pytest.approx(result.models[1].support)
    assert result.verdict == "unresolved"


def test_an_impossible_value_is_not_a_rounding_error():
    table = TABLE[:, [0, 0]].copy()
    table[3, 0] = -np.inf
    result = ew.diagnose(table, resamples=100)
    assert (result.winner, result.verdict, result.notices) == ("model2", "stable", ())
    assert (result.carried_by, result.influential[0].label) == (1, "4")


def test_the_three_verdicts():
    assert verdict(0.9, 0.96) == "stable"
    assert verdict(0.96, 0.95) == "overconfident"
    assert verdict(0.95, 0.95) == "unresolved"


def test_the_prospects_of_an_overconfident_coin():
    result = ew.diagnose(tosses(5050, 10_000), "fair-coin", independent=True)
    assert (result.verdict, result.winner) == ("overconfident", "H2")
    assert result.flip_chance == pytest.approx(special.ndtr(-1 / np.sqrt(2)), abs=0.02)
    assert result.carried_by == 100
    assert (result.influential[0].label, result.influential[0].count) == ("1", 5050)
    larger = ew.experiment("fair-coin", truth=0.505)
    settled = ew.run(larger, n=result.n_to_settle, replicates=2000, methods=["calibrated"])
    assert settled.row("best>0.95").value == pytest.approx(0.8, abs=0.03)


def test_a_bad_fit_is_said_first(cli, saved):
    file = saved([[toss] for toss in tosses(90, 100)])
    assert cli("diagnose --problem fair-coin", file).out.splitlines()[1].startswith("WARNING")
    assert "fits badly" in cli("diagnose --problem fair-coin --format csv", file).err
    assert not ew.diagnose(tosses(60, 100), "fair-coin", methods=[]).fit.poor


def test_data_frames_give_names_labels_and_columns():
    result = ew.diagnose(Frame(a=TABLE[:, 0], b=TABLE[:, 1]), methods=[])
    assert [model.name for model in result.models] == ["a", "b"]
    assert result.influential[0].label.startswith("row")
    frame = Frame(who=["x"] * 10, toss=tosses(9, 10))
    assert ew.diagnose(frame, "fair-coin", columns=["toss"], methods=[]).winner == "H2"


def test_names_replace_those_of_a_file(saved):
    result = ew.diagnose(saved(TABLE, ["A", "B", "C"]), names=["x", "y", "z"], methods=[])
    assert [model.name for model in result.models] == ["x", "y", "z"]


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (TABLE.T, {}, "transposed"),
        (TABLE[:, :1], {}, "two models"),
        ([[1, 2], [3]], {}, "differ in length"),
        ([[1, 2], [3, np.nan]], {}, "observation 2, 'model2'"),
        ([[1, 2], [3, None]], {}, "None"),
        (np.ma.masked_less(TABLE, -6), {}, "masked"),
        (np.zeros((2, 100_001)), {}, "limit of 100,000"),
        ([[-1, -2], [-np.inf, -np.inf]], {}, "observation 2"),
        (TABLE, {"names": ["a"]}, "1 names"),
        (TABLE, {"parameters": [1, 2, np.inf]}, "whole number"),
        (TABLE, {"parameters": {"a": 1, "b": 1, "c": 2}}, "in a list"),
        (TABLE, {"parameters": 3}, "each of the 3 models"),
        (TABLE, {"methods": ["cox"]}, "cannot be simulated"),
        (np.random.default_rng(0).normal(size=(50, 50)), {"resamples": 10**6}, "at most 400,000"),
        ([0, 1, 2], {"problem": "fair-coin"}, "observation 2"),
        ([0, 1, 0.5], {"problem": "fair-coin"}, "whole numbers"),
        ([0, 1, np.nan], {"problem": "balance-sign"}, "Observation 3"),
        (TABLE, {"problem": "balance-sign"}, "columns"),
        ([0, 1, 1], {"problem": "fair-coin", "columns": ["toss"]}, "no header"),
    ],
)
def test_bad_arrays_are_refused(data, options, cause):
    with pytest.raises(ew.InputError, match=cause):
        ew.diagnose(data, **options)


def test_a_negative_count_is_refused(cli, saved):
    outcome = cli("diagnose --problem counts --plugin", COUNTS, saved([[0], [3], [-1], [1], [3]]))
    outcome.assert_refused("-1 is not an outcome")


@pytest.mark.parametrize(
    ("problem", "plugin", "draw", "winner", "poor"),
    [
        ("counts", COUNTS, lambda rng: rng.poisson(80, (100, 1)), "poisson", False),
        ("counts", COUNTS, lambda rng: rng.binomial(5, 0.8, (100, 1)), "poisson", True),
        (
            "lifetimes",
            "lifetimes.py",
            lambda rng: rng.lognormal(0, 1.5, (200, 1)),
            "log-normal",
            False,
        ),
        (
            "regressions",
            "regressions.py",
            lambda rng: rng.normal(size=(80, 3)).cumsum(1),
            "x2",
            None,
        ),
    ],
)
def test_the_example_plugins(cli, saved, problem, plugin, draw, winner, poor):
    file = saved(draw(np.random.default_rng(2)))
    line = f"diagnose --format json --resamples 20 --problem {problem} --plugin"
    result = cli(line, EXAMPLES / plugin, file).json()
    assert (result["winner"], result["verdict"], result["poor_fit"]) == (winner, "stable", poor)
    assert (result["rests_on"]["posterior"], result["rests_on"]["au"]) == ("marginal", "maximised")


def test_model_names_stay_text(cli, saved):
    names = ["=1+1", "[red]x", "a\x1b[2Jb"]
    line, file = "diagnose --resamples 50 --format", saved(TABLE, names)
    shown = cli(line, "table", file).out
    assert "[red]x" in shown
    assert "\x1b" not in shown
    records = csv.DictReader(io.StringIO(cli(line, "csv", file).out))
    assert [record["name"] for record in records] == ["'=1+1", "[red]x", "a\\x1b[2Jb"]
    assert [model["name"] for model in cli(line, "json", file).json()["models"]] == names


def test_a_long_table_shows_its_leading_models(cli, saved):
    names = [f"m{k}" for k in range(25)]
    table = np.random.default_rng(3).normal(-200, 1, (60, 25)) + 5 * np.arange(25)
    line, file = "diagnose --resamples 50 --format", saved(table, names)
    shown = cli(line, "table", file).out
    assert "20 leading models of 25" in shown
    assert [word for word in shown.split("─\n")[1].split() if word in names][:20] == names[:4:-1]
    assert not set(names[:5]) & set(shown.split())
    assert [model["name"] for model in cli(line, "json", file).json()["models"]] == names


def test_row_numbers_are_never_a_model(tmp_path):
    frame = Frame(**{"Unnamed: 0": np.arange(60), "a": TABLE[:, 0], "b": TABLE[:, 1]})
    np.savez(archive := tmp_path / "scores.npz", **frame.data)
    for data in (frame, frame.data, np.array(frame), archive):
        with pytest.raises(ew.InputError, match="counts or an index"):
            ew.diagnose(data)


def test_a_dictionary_names_its_columns():
    result = ew.diagnose({"a": TABLE[:, 0], "b": TABLE[:, 1]}, methods=[])
    assert result == ew.diagnose(TABLE[:, :2], names=["a", "b"], methods=[])


def test_negated_log_likelihoods_get_a_notice():
    assert not ew.diagnose(TABLE, methods=[]).notices
    assert "not their negatives" in ew.diagnose(-TABLE, methods=[]).notices[0]


def regressions(noise):
    """Log-likelihoods of y on x and on nothing, and y itself."""
    x, error = np.random.default_rng(5).normal(size=(2, 300))
    y = 3 + x + noise * error
    return {
        "x": stats.norm(3 + x, noise).logpdf(y),
        "none": stats.norm(3, y.std()).logpdf(y),
        "y": y,
    }


def test_a_column_of_data_is_never_a_model(cli, saved):
    columns = regressions(1)
    file = saved(np.transpose(list(columns.values())), list(columns))
    cli("diagnose", file).assert_refused("'y' looks like data")
    assert cli("diagnose --format json --columns x,none", file).json()["winner"] == "x"
    for data in (columns, Frame(**columns)):
        with pytest.raises(ew.InputError, match="looks like data"):
            ew.diagnose(data)
        assert ew.diagnose(data, columns=["none", "x"], methods=[]).winner == "x"


def test_positive_log_densities_pass_and_negated_ones_do_not():
    sharp, plain = ({k: v for k, v in regressions(s).items() if k != "y"} for s in (0.01, 1))
    assert sharp["x"].mean() > 0
    assert ew.diagnose(sharp, methods=[]).winner == "x"
    with pytest.raises(ew.InputError, match="negated"):
        ew.diagnose({name: -values for name, values in plain.items()})


def test_a_printed_result_is_its_report_and_explains_a_win_by_size():
    first = regressions(1)["x"]
    nested = {
        "small": first,
        "large": first + stats.zscore(np.sin(np.arange(300.0) ** 2)) / 6 + 0.014,
    }
    text = " ".join(str(ew.diagnose(nested, parameters=[3, 11], methods=[])).split())
    assert "small leads" in text
    assert "It wins by being smaller" in text
    assert "equally large" in " ".join(str(ew.diagnose(nested, methods=[])).split())
