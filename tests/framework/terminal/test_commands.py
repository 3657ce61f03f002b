import csv
import os
import subprocess
import sys
from pathlib import Path

import pytest

PLUGIN = """
from equallywrong import hookimpl
from equallywrong.extending import Exhibit, Finding

@hookimpl
def equallywrong_exhibits():
    return [Exhibit("toy", "sum", "A sum", lambda seed: [Finding("total", 0.5, "0.900", {})])]
"""


@pytest.mark.parametrize(
    ("command", "text"),
    [
        ("list", "star-4"),
        ("list star-4", "alpha"),
        ("classify fair-coin --n 100", "ugly"),
        ("run fair-coin --n 100", "max>0.95"),
    ],
)
def test_tables(cli, command, text):
    result = cli(command)
    assert (result.status, result.err) == (0, "")
    assert text in result.out


def test_classify_writes_strict_json(cli):
    data = cli("classify fair-coin --set p1=0 --format json").json()
    assert (data["behavior"], data["winner"]) == ("decided", "H2")
    first = data["models"][0]
    assert (first["name"], first["divergence"], first["best_fit"]) == ("H1", "inf", {})


def test_run_writes_the_same_rows_as_json_and_csv(cli):
    command = "run fair-coin --set p1=0.42 --n 10,1e3 --replicates 50 --format"
    rows = cli(command, "json").json()["rows"]
    assert list(rows[0]) == ["n", "method", "statistic", "value", "error"]
    assert {row["n"] for row in rows} == {10, 1000}
    assert {row["statistic"] for row in rows} == {
        *("max>0.95", "max>0.99", "min<0.01", "min<0.05", "mean_max", "mean_min"),
        *("mean:H1", "mean:H2", "top:H1", "top:H2"),
        *("best>0.95", "best<0.01", "best<0.05", "wrong>0.95", "wrong>0.99"),
    }
    written = list(csv.DictReader(cli(command, "csv").out.splitlines()))
    assert written == [{key: str(value) for key, value in row.items()} for row in rows]


@pytest.mark.parametrize(
    ("problem", "name", "mark"), [("balance-sign", "a.png", b"PNG"), ("star-3", "a.svg", b"<svg")]
)
def test_plots_are_written(cli, tmp_path, problem, name, mark):
    assert cli(f"run {problem} --n 1e3 --replicates 50 --plot", tmp_path / name).status == 0
    assert mark in (tmp_path / name).read_bytes()


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("classify fair-con", "'fair-coin'"),
        ("run star-4 --set alfa=1", "'alpha'"),
        ("run fair-coin --set p1=1.5", "p1"),
        ("run fair-coin --set p1=nan", "p1"),
        ("run fair-coin --set p1", "KEY=VALUE"),
        ("run coin-intervals --set low1=0.9", "low"),
        ("run fair-coin --n 0", "whole number"),
        ("run fair-coin --n inf", "whole number"),
        ("run fair-coin --n 10,000", "comma"),
        ("run fair-coin --n 1,500,000", "comma"),
        ("run fair-coin --replicates 2.5", "replicates"),
        ("run fair-coin --seed -1", "seed"),
        ("run fair-coin --method posterio", "'posterior'"),
        ("run fair-coin --plot absent/a.png", "absent"),
        ("reproduce yang-zu", "'yang-zhu'"),
        ("list --plugin absent.py", "absent.py"),
    ],
)
def test_bad_input(cli, command, cause):
    cli(command).assert_refused(cause)


def test_reproduce_yang_zhu(cli):
    data = cli("reproduce yang-zhu --format json").json()
    assert data["totals"]["missed"] == 0
    assert {"table-1", "table-2"} <= {finding["exhibit"] for finding in data["findings"]}
    assert "0.0504" in {f["printed"] for f in data["findings"] if f["status"] == "misprint"}


@pytest.mark.parametrize(
    ("options", "status", "word"),
    [
        ("", 1, "missed"),
        ("right='0.700'", 1, "missed"),
        ("right='0.500'", 0, "misprint"),
        ("error=0.2", 0, "agrees"),
    ],
)
def test_only_a_missed_finding_fails(cli, tmp_path, options, status, word):
    (path := tmp_path / "paper.py").write_text(PLUGIN.format(options))
    result = cli("reproduce toy --format csv --plugin", path)
    (row,) = csv.DictReader(result.out.splitlines())
    assert (result.status, row["status"]) == (status, word)


@pytest.mark.parametrize("form", ["table", "csv"])
def test_a_figure_is_drawn_though_the_reader_has_left(tmp_path, form):
    reading, writing = os.pipe()
    os.close(reading)
    program, plot = Path(sys.executable).with_name("run-experiment"), tmp_path / "coin.svg"
    words = [program, "run", "fair-coin", "--n", "10", "--format", form, "--plot", plot]
    done = subprocess.run(words, stdout=writing, stderr=subprocess.PIPE, check=False)
    os.close(writing)
    assert (done.returncode, done.stderr) == (0, b"")
    assert "<svg" in plot.read_text()


@pytest.mark.parametrize(
    ("text", "sizes", "note"),
    [
        ("2,500", {2, 500}, "they are 2 and 500"),
        ("50,100", {50, 100}, "they are 50 and 100"),
        ("1e3,1,250", {1000, 1, 250}, "they are 1e3 and 1 and 250"),
        ("20,5000", {20, 5000}, ""),
    ],
)
def test_sizes_that_look_like_one_number_get_a_note(cli, text, sizes, note):
    result = cli(f"run fair-coin --replicates 5 --format json --n {text}")
    assert {row["n"] for row in result.json()["rows"]} == sizes
    assert note in result.err if note else not result.err
