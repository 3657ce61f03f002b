"""A faulty plugin gets one message that says where the fault is."""

import pytest

PLUGIN = """
import numpy as np
from scipy import stats
import equallywrong as ew

def recipe(size):
    sound = ew.scipy_model("sound", stats.poisson, mu=ew.Exponential(2))
    return ew.Comparison({truth}, [{models}])

@ew.hookimpl
def equallywrong_problems():
    return [ew.Problem("{name}", "", recipe, [ew.Setting("size", 2.0, "")])]
"""


@pytest.fixture
def plugin(tmp_path):
    def write(models, truth="stats.poisson(size)", name="mine"):
        (tmp_path / "mine.py").write_text(PLUGIN.format(models=models, truth=truth, name=name))
        return tmp_path / "mine.py"

    return write


def odd(density, prior="ew.Uniform(1, 3)"):
    return f"sound, ew.density_model('odd', lambda x, a: {density}, a={prior})"


@pytest.mark.parametrize("command", ["classify", "forecast", "run"])
@pytest.mark.parametrize(
    ("models", "causes"),
    [
        (odd("np.log(a - x)"), ["model 'odd' returned nan", " at a="]),
        (odd("(a * x).sum()"), ["model 'odd' returned shape ()", " at a="]),
        (odd("[].pop()"), ["model 'odd' raised IndexError", " at a="]),
        (odd("-x * a", "ew.Uniform(0, np.inf)"), ["prior of 'a' in model 'odd' is improper"]),
        (odd("-x * a", "ew.Exponential(-1)"), ["prior of 'a' in model 'odd' is improper"]),
        (odd("-x * a", "(0, 1)"), ["prior of 'a' in model 'odd' is improper"]),
        (odd("-x * a", "stats.gamma"), ["'a'", "model 'odd'", "gamma needs its parameters"]),
        (odd("-x * a", "ew.scipy_prior(stats.expon(), -2, -1)"), ["model 'odd' is improper"]),
        ("sound, ew.scipy_model('odd', stats.poisson, mean=ew.Uniform(1, 3))", ["'odd'", "mean="]),
        ("sound, sound", ["2 models are named 'sound'"]),
        (
            "*(ew.scipy_model(name, stats.binom(3, 0.5)) for name in 'ab')",
            ["None of the models (a, b) has mass"],
        ),
    ],
)
def test_a_faulty_model_is_named(cli, plugin, command, models, causes):
    outcome = cli(f"{command} mine --plugin", plugin(models))
    for cause in ["mine.py", "mine size=2", *causes]:
        outcome.assert_refused(cause)


@pytest.mark.parametrize(
    ("truth", "cause"),
    [
        ("stats.poisson(-1)", "parameters outside their range"),
        ("stats.poisson", "poisson needs its parameters"),
        ("ew.Categorical([0, 1], [0.5, 0.6])", "sum to 1.1"),
        ("ew.Sampled(lambda rng, size: rng.poisson(2))", "one row an observation"),
        ("ew.Sampled(lambda rng, size: np.full(size, np.nan))", "not finite"),
        ("ew.Sampled(lambda rng, size: rng.poisson(2, size), 0)", "size must lie"),
    ],
)
def test_a_faulty_truth_is_named(cli, plugin, truth, cause):
    outcome = cli("classify mine --plugin", plugin(odd("stats.poisson.logpmf(x, a)"), truth))
    outcome.assert_refused(cause)
    outcome.assert_refused("mine.py")


def test_a_name_that_is_taken_is_refused(cli, plugin):
    outcome = cli("list --plugin", plugin("sound", name="fair-coin"))
    outcome.assert_refused("mine.py' offers the problem 'fair-coin', but plugin 'coin'")


def test_a_model_without_mass_where_the_truth_has_some_loses(cli, plugin):
    file = plugin("sound, ew.scipy_model('odd', stats.binom, n=3, p=ew.Uniform(0, 1))")
    said = cli("classify mine --format json --plugin", file).json()["explanation"]
    assert "odd has no mass where the truth has some, so it loses." in said
    for command in ("run", "forecast"):
        rows = cli(f"{command} mine --n 1000 --format json --plugin", file).json()["rows"]
        assert [row["value"] for row in rows if row["statistic"] == "mean:odd"] == [0]
