import subprocess
import sys
from pathlib import Path

import pytest

import equallywrong as ew
from equallywrong.studies.plan import plan_study
from equallywrong.studies.study import read_study

COIN = '[[grid]]\nproblem = "fair-coin"\n'
EXAMPLES = sorted((Path(__file__).parents[3] / "examples").glob("*.toml"))


def test_a_grid_is_every_combination_and_each_is_a_plain_run(study):
    text = f"seed = 3\nn = 50\nreplicates = 9\n{COIN}replicates = 300\n[grid.set]\n"
    results = ew.run_study(study(text + "p1 = {from = 0.1, to = 0.4, count = 4}\np2 = [0.6, 0.7]"))
    assert [(c.settings["p1"], c.settings["p2"]) for c in results.manifest.conditions] == [
        (p1, p2) for p1 in (0.1, 0.2, 0.3, 0.4) for p2 in (0.6, 0.7)
    ]
    alone = ew.run(ew.experiment("fair-coin", p1=0.3, p2=0.7), n=50, replicates=300, seed=3)
    assert results.simulations[alone.name].rows == alone.rows


def test_a_study_prints_a_table_json_and_csv(cli, study):
    file = study(f"replicates = 20\n{COIN}n = {{from = 10, to = 1000, count = 3, log = true}}")
    assert "1. fair-coin" in cli("run", file).out
    rows = cli("run --format json", file).json()["rows"]
    assert {row["n"] for row in rows} == {10, 100, 1000}
    assert len(cli("run --format csv", file).out.splitlines()) == len(rows) + 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            f"replicats = 5\n{COIN}",
            "study.toml: Unknown key 'replicats'. Did you mean 'replicates'",
        ),
        (f"{COIN}{COIN}method = 'ml'", "grid 2: Unknown key 'method'"),
        (f"{COIN}set.p3 = 0.1", "grid 1, set.p3: Unknown fair-coin parameter"),
        (f"{COIN}set.p1 = [0.1, 2]", "grid 1, set.p1: p1 must lie in [0, 1], not 2"),
        (f"{COIN}set.p1 = [[0.1]]", "set.p1: Each value must be a number or text"),
        (f"{COIN}set.p1 = []", "set.p1: The list is empty"),
        (f"{COIN}set.p1 = {{from = 0, to = 1}}", "'count' is missing"),
        (f"{COIN}set.p1 = {{from = 0, to = 1, count = 3, log = true}}", "above 0"),
        (f"{COIN}n = [10, 0.5]", "grid 1, n: n must be a whole number"),
        (f"{COIN}n = {10**400}", "grid 1, n: "),
        (f"{COIN}replicates = true", "replicates must be a number"),
        (f"replicates = 0\n{COIN}", "study.toml: replicates must be"),
        (f"seed = -1\n{COIN}", "study.toml: The seed"),
        (f"{COIN}methods = ['bagd']", "grid 1, methods: Unknown method 'bagd'"),
        (f"{COIN}{COIN}", "grid 2: fair-coin truth=0.5 p1=0.4 p2=0.6 is also in"),
        (f"{COIN}{COIN}set.p1 = 0.3\nmethods = 'polytomy'", "grid 2: "),
        (f"{COIN}[[grid]]\nproblem = 'coin-intervals'\nset.low1 = [0.1, 0.9]", "grid 2: "),
        ("[grid]\nproblem = 'fair-coin'", "[[grid]]"),
        ("[[grid]]\nn = 5", "'problem' is missing"),
        ("seed = ", "not valid TOML"),
        (f"{COIN}set.p1 = {{from = 0, to = 1, count = 1000000000000}}", "100,000 conditions"),
        (
            COIN + "".join(f"set.{p} = {{from = 0, to = 1, count = 400}}\n" for p in ("p1", "p2")),
            "has 160,000",
        ),
    ],
    ids=lambda text: text[-30:],
)
def test_a_fault_is_named_with_its_place_before_any_work(cli, study, tmp_path, text, cause):
    cli("run", study(text), "--out", tmp_path / "out").assert_refused(cause)
    assert not (tmp_path / "out").exists()


def test_options_that_belong_in_the_file_are_refused(cli, study):
    cli("run --seed 0", study(COIN)).assert_refused("--seed cannot go with a study")


@pytest.mark.parametrize("file", EXAMPLES, ids=lambda file: file.name)
def test_the_examples_are_valid(file):
    registry = ew.load_registry()
    assert len(plan_study(read_study(file, registry), registry, (), stored=True).conditions) > 5


def test_a_plain_run_imports_nothing_heavy():
    script = """
import sys
from equallywrong.terminal.main import main
for words in ("--help", "list", "run fair-coin --n 10"):
    assert main(words.split()) == 0
assert not {"pyarrow", "distributed", "dask", "matplotlib", "loky", "pandas"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
