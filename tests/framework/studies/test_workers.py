"""Real processes: local workers, kills, and a Dask cluster on loopback."""

import json
import os
import random
import signal
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pandas as pd
import pytest
from attrs import evolve

import equallywrong as ew
from equallywrong.simulation.jobs import Sampling
from equallywrong.studies import pools
from equallywrong.studies.versions import available
from equallywrong.studies.workers import WorkerSetup
from toys import FAIR, point

STUDY = """
seed = 5
[[grid]]
problem = "star-4"
n = [200, 1e4]
replicates = 300
methods = ["posterior", "aic"]
[[grid]]
problem = "fair-coin"
n = 100
replicates = 8000
methods = ["counted", "posterior"]
set.p1 = [0.3, 0.4]
"""
# Chunks come faster than usual, so that ten short lives see many of them written.
HURRIED = """
import sys
from equallywrong.studies import folder
from equallywrong.terminal.main import main
folder._CHUNK_SECONDS = 0.01
sys.exit(main())
"""


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return found


@contextmanager
def started(*words, **environment):
    with subprocess.Popen(
        list(map(str, words)),
        env=os.environ | environment,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE if "run" in words else subprocess.DEVNULL,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture
def command(study, plugin):
    return ["run", study(STUDY), "--plugin", plugin, "--out"]


@pytest.fixture
def expected(cli, command, stored, tmp_path):
    assert cli("", *command, tmp_path / "one").status == 0
    (tmp_path / "calls").unlink()
    return stored(tmp_path / "one")


def test_two_jobs_give_the_same_bits(cli, command, expected, stored, calls, tmp_path):
    assert cli("", *command, tmp_path / "two", "--jobs", 2).status == 0
    assert stored(tmp_path / "two") == expected
    assert {pid for _, pid in calls()} - {str(os.getpid())}


def test_ten_kills_give_the_same_bits(cli, command, expected, stored, calls, tmp_path):
    rng, out = random.Random(0), tmp_path / "killed"
    for _ in range(10):
        before = len(calls())
        with started(sys.executable, "-c", HURRIED, *command, out, PAUSE="0.02") as process:
            until(lambda: len(calls()) > before + 2)  # noqa: B023
            time.sleep(rng.uniform(0, 0.1))
            process.kill()
            assert process.wait() == -signal.SIGKILL
        assert not ew.load(out).damaged
    assert cli("", *command, out).status == 0
    assert stored(out) == expected
    # Each of 11 starts tries the method once, and each kill may lose the one piece in hand.
    assert len(calls()) <= 2 * 80 + 11 + 10


def test_a_running_folder_is_locked_and_ctrl_c_keeps_its_work(
    cli, command, program, calls, tmp_path
):
    out = tmp_path / "out"
    with started(program, *command, out, PAUSE="0.2") as process:
        until(lambda: len(calls()) > 3)
        cli("run fair-coin --out", out).assert_refused("still going")
        process.send_signal(signal.SIGINT)
        message = process.communicate()[1]
    assert (process.returncode, "Traceback" in message) == (130, False)
    assert "Finished work is in" in message
    kept = pd.read_parquet(out / "replicates").query("method == 'counted'")
    assert len(kept) >= 2 * 100 * (len(calls()) - 2)


def test_workers_die_with_a_killed_run(command, program, calls, tmp_path):
    with started(program, *command, tmp_path / "out", "--jobs", 2, PAUSE="0.2") as process:
        until(lambda: len(calls()) > 2)
        process.kill()
        process.communicate(timeout=30)  # The pipe closes only when every worker has gone.


@pytest.mark.parametrize(("end", "status"), [("finish", 0), ("interrupt", 130), ("kill one", 1)])
def test_jobs_end_without_psutil_or_pgrep(plugin, program, calls, tmp_path, end, status):
    (slim := tmp_path / "slim").mkdir()
    (slim / "psutil.py").write_text("raise ImportError")
    words = "run", "fair-coin", "--method", "counted", "--plugin", plugin, "--jobs", 2
    pause = "0" if end == "finish" else "600"
    with started(program, *words, PATH=str(slim), PYTHONPATH=str(slim), PAUSE=pause) as process:
        worker = int(until(calls)[0][1])
        if end == "interrupt":
            process.send_signal(signal.SIGINT)
        elif end == "kill one":
            os.kill(worker, signal.SIGKILL)
        message = process.communicate(timeout=30)[1]
    assert (process.returncode, len(message.strip().splitlines())) == (status, bool(status)), (
        message
    )


def test_python_experiments_use_jobs_if_they_can_be_sent():
    experiment = ew.Comparison(FAIR, [point("a", 0.4), point("b", 0.55)])
    assert ew.run(experiment, jobs=2).rows == ew.run(experiment).rows
    lock = threading.Lock()
    held = evolve(experiment, theory=ew.Theory(formulas={"none": lambda n: {} if lock else None}))
    with pytest.raises(ew.InputError, match="cannot be sent"):
        ew.run(held, jobs=2)


def test_a_scheduler_that_is_not_there(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(pools, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        result = cli("run fair-coin --scheduler", address, "--out", tmp_path / "out")
    result.assert_refused("cannot be reached")
    cli("run fair-coin --jobs 0").assert_refused("jobs must be")


def test_a_dask_cluster(cli, command, expected, stored, calls, program, plugin, tmp_path):
    dask, file = Path(sys.executable).with_name("dask"), tmp_path / "scheduler.json"
    local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    with ExitStack() as stack:
        scheduler = stack.enter_context(
            started(dask, "scheduler", *local, "--port", 0, "--scheduler-file", file)
        )
        until(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        options = "--nthreads", 1, "--no-nanny", "--local-directory", tmp_path
        workers = [
            stack.enter_context(started(dask, "worker", address, *local, *options, PAUSE="0.02"))
            for _ in range(2)
        ]

        # One worker is killed in the middle of its work.
        with started(program, *command, tmp_path / "dask", "--scheduler", address) as process:
            until(lambda: Counter(pid for _, pid in calls())[str(workers[0].pid)] > 1)
            workers[0].kill()
            message = process.communicate(timeout=60)[1]
            assert process.returncode == 0, message
        assert stored(tmp_path / "dask") == expected

        # A plugin that is installed here, and not where the workers are.
        (info := tmp_path / "probe-1.0.dist-info").mkdir()
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: probe\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text("[equallywrong]\nprobe = probe\n")
        words = "run", "fair-coin", "--method", "counted", "--scheduler", address
        with started(program, *words, PYTHONPATH=str(tmp_path)) as process:
            (line,) = process.communicate(timeout=60)[1].splitlines()
            assert (process.returncode, "lacks the plugin probe" in line) == (2, True)

        before = len(calls())
        with started(program, *command, tmp_path / "lost", "--scheduler", address) as process:
            until(lambda: len(calls()) > before + 5)
            scheduler.kill()
            message = process.communicate(timeout=60)[1]
        assert message == f"Error: The scheduler at {address} was lost.\n"
        assert ew.load(tmp_path / "lost").simulations


def test_a_worker_names_what_it_lacks(plugin):
    needed = available([str(plugin)])
    setup = WorkerSetup("run", Sampling(), needed, (str(plugin),), None, keep=False)
    assert "counted" in setup.runner().methods
    with pytest.raises(ew.InputError, match=r"but this run needs 0\.0\.1"):
        evolve(setup, versions=needed | {"plugin coin": "0.0.1"}).runner()
    plugin.unlink()
    with pytest.raises(ew.InputError, match=r"lacks the plugin file probe\.py\. Put it at"):
        setup.runner()


def test_replicates_on_grids_are_the_same_in_any_worker_and_replayed(stored, tmp_path):
    star = ew.experiment("star-4")
    for jobs in (1, 2):
        ew.run(star, n=[1000, 3000], replicates=5000, jobs=jobs, out=tmp_path / str(jobs))
    assert stored(tmp_path / "1") == stored(tmp_path / "2")
    assert ew.replay(tmp_path / "2", 4321, n=1000, experiment=star).answers["posterior"].agrees
