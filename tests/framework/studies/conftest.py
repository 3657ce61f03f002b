import sys
from pathlib import Path

import pandas as pd
import pytest

# `counted` writes a line for each call, so that a test can tell what was computed.
PLUGIN = """
import os, time
import numpy as np
import equallywrong as ew
from equallywrong.extending import Method, Support

def counted(analysis):
    with open(os.path.join(os.path.dirname(__file__), "calls"), "a") as log:
        log.write(f"{analysis.seed} {os.getpid()}\\n")
    time.sleep(float(os.environ.get("PAUSE", 0)))
    values = analysis.rng("counted").dirichlet([1] * len(analysis.models), len(analysis.batch))
    return Support(values, values / 100, np.zeros(len(values), bool))

def fragile(analysis):
    if (analysis.batch.weights[:, 1] == 7).any():
        raise ZeroDivisionError("<b>seven</b> heads")
    found = analysis.evidence
    return Support(found.posterior, found.posterior_error, found.failed)

@ew.hookimpl
def equallywrong_methods():
    return [Method("counted", "", counted), Method("fragile", "", fragile)]
"""


@pytest.fixture
def plugin(tmp_path):
    (file := tmp_path / "probe.py").write_text(PLUGIN)
    return file


@pytest.fixture
def calls(tmp_path):
    """The seed and the process of each call of `counted` so far."""
    log = tmp_path / "calls"
    return lambda: [line.split() for line in log.read_text().splitlines()] if log.exists() else []


@pytest.fixture
def study(tmp_path):
    def write(text):
        (file := tmp_path / "study.toml").write_text(text, "utf-8")
        return file

    return write


@pytest.fixture
def stored():
    """A folder's summary and its replicates, read without the package, as bytes to compare."""

    def read(folder):
        frame = pd.read_parquet(folder / "replicates")
        frame = frame.sort_values(["condition", "n", "method", "replicate", "model"])
        keys = (
            frame[["condition", "n", "method", "replicate", "model", "failed"]].to_numpy().tolist()
        )
        numbers = frame[["support", "error"]].to_numpy().tobytes()
        return (folder / "summary.csv").read_bytes(), keys, numbers

    return read


@pytest.fixture
def program():
    return str(Path(sys.executable).with_name("run-experiment"))
