"""Studies: cores, storage, memory and the size of a grid."""

import tempfile
from pathlib import Path

from attrs import evolve
from measure import COMMAND, Figure, benchmark, call, process

import equallywrong as ew
from equallywrong.studies.folder import Writer

QUARTETS = """
replicates = {replicates}
[[grid]]
problem = "star-4"
n = [1e3, 1e5]
set = {{ internal = {{ from = 0, to = 0.01, count = 10 }} }}
"""
COINS = """
replicates = 100
[[grid]]
problem = "fair-coin"
n = 100
set = {{ p1 = {{ from = 0.1, to = 0.5, count = {count} }} }}
"""


def timed(folder, text, *options, cores=1):
    (file := Path(folder) / "study.toml").write_text(text)
    return process(COMMAND, "run", file, *options, cores=cores, folder=folder)


@benchmark
def study_cores():
    text = QUARTETS.format(replicates=400_000)
    with tempfile.TemporaryDirectory() as folder:
        one = timed(folder, text, "--out", "one")
        two = timed(folder, text, "--out", "two", "--jobs", 2, cores=2)
        same = (
            len({(Path(folder) / name / "summary.csv").read_bytes() for name in ("one", "two")})
            == 1
        )
        again = timed(folder, text, "--out", "one")
    yield one.figure("8 × 10⁶ quartets, stored, one core")
    ratio = one.seconds / two.seconds
    accuracy = "identical" if same else "DIFFERENT"
    yield Figure("The same, two cores", f"{ratio:.2f} ×", "1.7 ×", ratio >= 1.7 and same, accuracy)
    yield again.figure("The same, with nothing left to compute")


@benchmark
def study_storage():
    """Whole runs differ by a few percent from noise alone, so the writing is also timed itself."""
    text = QUARTETS.format(replicates=50_000)
    flush, spent = Writer.flush, []
    with tempfile.TemporaryDirectory() as folder:
        plain, stored = timed(folder, text), timed(folder, text, "--out", "out")
        Writer.flush = lambda writer: spent.append(call(flush, writer)[0])
        try:
            seconds, _ = call(ew.run_study, Path(folder) / "study.toml", out=Path(folder) / "again")
        finally:
            Writer.flush = flush
    for job, share in [
        ("10⁶ quartets: time added by `--out`", stored.seconds / plain.seconds - 1),
        ("The same: time spent in writing", sum(spent) / seconds),
    ]:
        yield Figure(job, f"{share:.1%}", "10%", share < 0.1)


@benchmark
def study_memory():
    line = "run fair-coin --n 1000 --replicates 1e7 --format json --out out"
    with tempfile.TemporaryDirectory() as folder:
        for job in (
            "10⁷ replicates, stored and summarised",
            "The same, summarised from the folder",
        ):
            timing = process(COMMAND, *line.split(), folder=folder)
            row, exact = (timing.json()[kind][0] for kind in ("rows", "references"))
            off = abs(row["value"] - exact["value"]) / row["error"]
            figure = timing.figure(job, None, f"{off:.1f} standard errors from exact", 1000)
            yield evolve(figure, target=f"{figure.target}, 4 errors", met=figure.met and off <= 4)
        yield process(COMMAND, "report", "out", folder=folder).figure("Its page", None, "", 1000)


@benchmark
def study_grid():
    with tempfile.TemporaryDirectory() as folder:
        small, large = (
            timed(folder, COINS.format(count=count), "--out", count) for count in (1000, 10_000)
        )
        page = process(COMMAND, "report", 10_000, folder=folder)
        size = (Path(folder) / "10000/report.html").stat().st_size
    yield small.figure("1,000 conditions")
    yield large.figure("10,000 conditions")
    ratio = large.seconds / small.seconds
    yield Figure("Their ratio", f"{ratio:.1f}", "10, plus 2 for noise in timing", ratio <= 12)
    yield page.figure(f"The page of 10,000, {size / 1e6:.1f} MB")
