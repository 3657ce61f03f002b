"""Time a command or a call on one core, and print the figure beside its target."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from attrs import frozen

ROOT = Path(__file__).parents[2]
sys.path.append(str(ROOT / "tests"))
COMMAND = str(Path(sys.executable).with_name("run-experiment"))
BENCHMARKS = {}
# An installed package has its bytecode, so an editable one may keep it too.
_ENVIRONMENT = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}


def benchmark(function):
    """Register a generator of `Figure`s."""
    BENCHMARKS[function.__name__.replace("_", "-")] = function
    return function


@frozen
class Figure:
    job: str
    result: str
    target: str = ""
    met: bool | None = None
    accuracy: str = ""
    memory: float | None = None

    def line(self):
        verdict = "" if self.met is None else " ✓" if self.met else " **missed**"
        memory = "" if self.memory is None else f"{self.memory:.0f} MB"
        return (
            f"| {self.job} | {self.result} | {memory} | {self.accuracy} | {self.target}{verdict} |"
        )


@frozen
class Timing:
    seconds: float
    memory: float
    output: str

    def json(self):
        return json.loads(self.output)

    def figure(self, job, limit=None, accuracy="", memory_limit=None):
        targets = [f"{limit} s"] * bool(limit) + [f"{memory_limit} MB"] * bool(memory_limit)
        met = self.seconds <= (limit or self.seconds) and self.memory <= (
            memory_limit or self.memory
        )
        result = f"{self.seconds:.2f} s"
        return Figure(
            job, result, ", ".join(targets), met if targets else None, accuracy, self.memory
        )


def process(*arguments, cores=1, folder=None):
    """Wall time and peak memory of a whole process."""
    allowed = set(sorted(ALL_CORES)[-cores:])
    with tempfile.NamedTemporaryFile("r") as peak:
        # GNU time measures the memory, since a child of this process would inherit its peak.
        line = ["/usr/bin/time", "--format=%M", f"--output={peak.name}", *map(str, arguments)]
        start = time.perf_counter()
        child = subprocess.run(
            line,
            stdout=subprocess.PIPE,
            text=True,
            cwd=folder,
            env=_ENVIRONMENT,
            preexec_fn=lambda: os.sched_setaffinity(0, allowed),
            check=False,
        )
        seconds = time.perf_counter() - start
        if child.returncode:
            raise RuntimeError(f"{arguments} failed:\n{child.stdout[-2000:]}")
        return Timing(seconds, int(peak.read()) / 1024, child.stdout)


def command(line, *more, cores=1):
    """`run-experiment` with these arguments; the best of three if it is quick."""
    first = process(COMMAND, *line.split(), *more, cores=cores)
    again = [
        process(COMMAND, *line.split(), *more, cores=cores)
        for _ in range(2 * (first.seconds < 1.5))
    ]
    return min([first, *again], key=lambda timing: timing.seconds)


def call(function, *arguments, **keywords):
    """The seconds that a Python call takes, and its result."""
    start = time.perf_counter()
    result = function(*arguments, **keywords)
    return time.perf_counter() - start, result


ALL_CORES = os.sched_getaffinity(0)
