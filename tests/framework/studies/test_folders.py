import errno
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import equallywrong as ew
from equallywrong.extending import Method
from equallywrong.simulation.blocks import QUICK_METHODS, schedule_of
from equallywrong.simulation.jobs import JobRunner
from equallywrong.studies import folder as folders
from toys import FAIR, point

FORMAT_1 = Path(__file__).parent / "data" / "format-1"
RUN = "run fair-coin --n 10,20 --replicates 300 --method posterior --method aic --out"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def snapshot(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_pandas_reads_replicates_that_give_the_summary(cli, out):
    plain = cli(RUN.removesuffix("--out"), "--format", "json").json()
    assert cli(RUN, out, "--format", "json").json() == plain
    frame = pd.read_parquet(out / "replicates").query("replicate < 300 and model == 'H1'")
    means = frame.groupby(["n", "method"]).support.mean()
    summary = pd.read_csv(out / "summary.csv").query("statistic == 'mean:H1'")
    assert len(frame) == 1200
    assert dict(summary.set_index(["n", "method"]).value) == pytest.approx(dict(means), abs=1e-14)
    loaded = ew.load(out)
    assert loaded.csv() == (out / "summary.csv").read_text()
    assert loaded.replicates().count_rows() == len(pd.read_parquet(out / "replicates"))
    manifest = json.loads((out / "manifest.json").read_text())
    assert {"equallywrong", "plugin coin"} < set(manifest["versions"])


def test_a_folder_of_format_1_still_opens():
    results = ew.load(FORMAT_1)
    assert (results.unfinished, results.damaged) == ([], [])
    expected = pd.read_csv(FORMAT_1 / "summary.csv")
    pd.testing.assert_frame_equal(pd.DataFrame(results.records()), expected, rtol=1e-12)
    assert results.failures > 0


def test_more_of_anything_adds_only_what_is_missing(study, plugin, calls, stored, out, tmp_path):
    def run(replicates, n, p1, methods, folder):
        text = f"[[grid]]\nproblem = 'fair-coin'\n{replicates=}\n{n=}\n{methods=}\nset.{p1=}"
        return ew.run_study(study(text), out=folder, plugins=[plugin])

    run(130, [10], [0.4], ["counted", "aic"], out)
    run(600, [10], [0.4], ["counted", "aic"], out)
    run(600, [20, 10], [0.3, 0.4], ["counted", "aic"], out)
    whole = 700, [20, 10], [0.3, 0.4], ["posterior", "counted", "aic"]
    run(*whole, out)
    seeds = [seed for seed, _ in calls()]
    assert len(seeds) == 4 * 7 + 2  # Checking a grid tries the method once.
    run(*whole, tmp_path / "fresh")
    assert stored(out) == stored(tmp_path / "fresh")
    assert run(50, *whole[1:], out).csv() == run(50, *whole[1:], None).csv()
    assert stored(out)[1:] == stored(tmp_path / "fresh")[1:]


@pytest.mark.parametrize("more", [[], ["--expected-data"]])
def test_a_finished_run_computes_nothing(cli, out, monkeypatch, more):
    first, before = cli(RUN, out, *more), snapshot(out)
    assert first == cli(RUN.removesuffix("--out"), *more)
    monkeypatch.setattr(JobRunner, "do", None)
    assert (cli(RUN, out, *more), snapshot(out)) == (first, before)
    assert ew.load(out).csv() == (out / "summary.csv").read_text()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("--out", "--seed 4 --out", "seed = 0, and this run has 4"),
        ("--out", "--resamples 50 --out", "resamples = auto, and this run has 50"),
        ("--out", "--expected-data --out", "expected_data"),
        ("--out", "--set p1=0.3 --out", "p1 = 0.4, where this run has 0.3"),
        ("10,20", "10", "n = 20"),
        ("aic", "bic", "the method aic"),
        ("fair-coin", "coin-intervals", "it holds fair-coin"),
    ],
)
def test_other_settings_are_refused_by_name(cli, out, old, new, cause):
    cli(RUN, out)
    before = snapshot(out)
    cli(RUN.replace(old, new), out).assert_refused(cause)
    assert snapshot(out) == before


def test_an_edited_plugin_or_experiment_is_refused(cli, plugin, out, tmp_path):
    cli(RUN, out, "--plugin", plugin)
    plugin.write_text(plugin.read_text() + "# edited")
    cli(RUN, out, "--plugin", plugin).assert_refused("plugin file probe.py")
    first, second = (ew.Comparison(FAIR, [point("a", 0.4), point("b", p)]) for p in (0.6, 0.61))
    ew.run(first, n=10, out=tmp_path / "own")
    assert ew.replay(tmp_path / "own", 3, experiment=first).answers["posterior"].agrees
    with pytest.raises(ew.InputError, match="have changed"):
        ew.run(second, n=10, out=tmp_path / "own")


def test_folders_that_cannot_be_used(cli, out):
    out.mkdir()
    (out / "thesis.tex").write_text("mine")
    cli(RUN, out).assert_refused("not a stored run")
    cli(RUN, out / "thesis.tex").assert_refused("is a file")
    cli(RUN, out / "thesis.tex" / "inner").assert_refused("Not a directory")
    assert [file.name for file in out.iterdir()] == ["thesis.tex"]
    for text, cause in [('{"format": 2}', "in format 2"), ('{"format": 1', "is damaged")]:
        (out / "manifest.json").write_text(text)
        cli(RUN, out).assert_refused(cause)
        cli("report", out).assert_refused(cause)


@pytest.mark.parametrize(
    "harm",
    [lambda b: b[:50], lambda b: b[:900] + bytes([b[900] ^ 1]) + b[901:]],
    ids=["cut", "bit"],
)
def test_a_damaged_chunk_is_named_and_computed_again(cli, out, stored, monkeypatch, harm):
    monkeypatch.setattr(folders, "_CHUNK_ROWS", 2000)
    first, before = cli(RUN, out), stored(out)
    victim = sorted((out / "replicates").iterdir())[1]
    victim.write_bytes(harm(victim.read_bytes()))
    loaded = ew.load(out)
    assert (loaded.damaged, len(loaded.unfinished)) == ([victim], 1)
    again = cli(RUN, out)
    assert f"{victim} is damaged" in again.err
    assert (again.out, stored(out)) == (first.out, before)


def test_a_full_disk_keeps_what_was_stored(cli, out, stored, tmp_path, monkeypatch):
    replace = Path.replace

    def fill(path, target):
        if target.name.startswith("000002"):
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(folders, "_CHUNK_ROWS", 2000)
        patch.setattr(Path, "replace", fill)
        cli(RUN, out).assert_refused("No space left on device. All that was stored is kept")
    assert len(pd.read_parquet(out / "replicates")) == 2000
    cli(RUN, out), cli(RUN, tmp_path / "fresh")
    assert stored(out) == stored(tmp_path / "fresh")


def test_only_the_replicates_that_raise_fail_and_each_can_be_replayed(cli, plugin, out):
    command = f"run fair-coin --n 10 --replicates 200 --plugin {plugin} --method posterior"
    result = cli(command, "--method", "fragile", "--out", out)
    assert (result.status, "ZeroDivisionError: <b>seven</b> heads" in result.out) == (1, True)
    frame = pd.read_parquet(out / "replicates").query("model == 'H1'")
    posterior, fragile = (
        frame[frame.method == m].set_index("replicate") for m in ("posterior", "fragile")
    )
    seven = np.isclose(posterior.support, 1 / (1 + 1.5**4))
    assert 10 < seven.sum() < 60
    assert fragile.failed.tolist() == fragile.cause.notna().tolist() == seven.tolist()
    assert fragile.support[~seven].equals(posterior.support[~seven])
    summary = pd.read_csv(out / "summary.csv")
    assert dict(summary.groupby("method").failed.max()) == {"posterior": 0, "fragile": seven.sum()}
    last = np.flatnonzero(seven)[-1]
    again = cli(f"replay {out} {last} --plugin {plugin} --format json").json()
    assert again["data"]["weights"] == [3, 7]
    assert all(row["agrees"] for row in again["rows"])
    assert "seven" in again["rows"][-1]["cause"]
    cli(f"replay {out} 200").assert_refused("from 0 to 199")


def test_replay_notices_a_change_and_needs_a_condition(cli, plugin, out):
    cli(f"run fair-coin --n 10 --method counted --plugin {plugin} --out", out)
    assert cli(f"replay {out} 900 --plugin {plugin}").status == 0
    plugin.write_text(plugin.read_text().replace("/ 100", "/ 99"))
    assert "differ from what is stored: counted" in cli(f"replay {out} 900 --plugin {plugin}").err
    cli("replay", FORMAT_1, 1).assert_refused("2 conditions")


@pytest.mark.parametrize(("problem", "replicates"), [("star-3", 130), ("your-tree", 4)])
def test_a_method_does_not_depend_on_the_others(problem, replicates):
    methods, experiment = ["kh", "aic", "posterior"], ew.experiment(problem)
    options = {"n": 300, "replicates": replicates, "resamples": 20}
    together = ew.run(experiment, methods=methods, **options).rows
    assert together == sum((ew.run(experiment, methods=[m], **options).rows for m in methods), ())


def test_no_two_pieces_share_an_array_of_points():
    """A tree's model knows the data of its last Hessian by their array."""
    seen = []

    def record(analysis):
        seen.append(analysis.batch.points)
        return ew.load_registry().method("ml").compute(analysis)

    ew.run(ew.experiment("fair-coin"), n=10, methods=[Method("record", "", record)])
    assert len({id(points) for points in seen}) == len(seen) == 10


@pytest.mark.parametrize("problem", ["star-4", "your-tree", "balance-variance"])
@pytest.mark.parametrize("method", ["posterior", "cox"])
def test_pieces_cover_the_replicates_once(problem, method):
    schedule = schedule_of(ew.experiment(problem), 1000)
    pieces = list(schedule.pieces(9001, quick=method in QUICK_METHODS))
    ends = [piece.start + piece.size for piece in pieces]
    assert [piece.start for piece in pieces] == [0, *ends[:-1]]
    assert pieces[-1].start < 9001 <= ends[-1]
    assert max(piece.size for piece in pieces) <= (100 if method == "cox" else 10_000)


@pytest.mark.parametrize("problem", ["star-4", "your-tree", "balance-variance"])
@pytest.mark.parametrize("replicates", [100, 500, 2000, 10_000, 30_000, 10**6])
def test_a_round_number_of_replicates_computes_none_to_spare(problem, replicates):
    pieces = schedule_of(ew.experiment(problem), 1000).pieces(replicates, quick=True)
    assert sum(piece.size for piece in pieces) == replicates
