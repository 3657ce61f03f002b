"""What runs in a worker, on this machine or another."""

import os
import pickle
import socket
import threading
import time
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from attrs import evolve, frozen
from threadpoolctl import threadpool_limits

from equallywrong.core.errors import InputError
from equallywrong.core.threads import single_threaded
from equallywrong.registry.loading import load_registry
from equallywrong.simulation.jobs import Job, JobRunner, Outcome, Sampling
from equallywrong.studies import versions
from equallywrong.studies.plan import Plan, builder

_TASK_SECONDS = 1.0
_local = threading.local()
"""A Dask worker may have several threads, and models are not safe to share between them."""


@frozen
class WorkerSetup:
    """All that a worker needs to set up its own `JobRunner`."""

    run: str
    sampling: Sampling
    versions: Mapping[str, str]
    files: tuple[str, ...]
    pickled: bytes | None
    keep: bool
    """Whether to send back every replicate, and not only the tallies."""

    @classmethod
    def of(cls, plan: Plan, needed: Mapping[str, str], *, keep: bool) -> Self:
        import cloudpickle

        pickled = None
        if plan.experiment is not None:
            try:
                pickled = cloudpickle.dumps((plan.experiment, plan.methods))
            except Exception as error:
                raise InputError(
                    f"{plan.title} cannot be sent to other processes ({error}). Use one job, or "
                    "register it as a problem."
                ) from error
        return cls(uuid.uuid4().hex, plan.sampling, needed, plan.files, pickled, keep)

    def runner(self) -> JobRunner:
        who = f"The worker on {socket.gethostname()} (process {os.getpid()})"
        here = versions.available(self.files)
        for name, wanted in self.versions.items():
            if name not in here:
                paths = [file for file in self.files if name.endswith(f" {Path(file).name}")]
                remedy = f"Put it at {paths[0]} there" if paths else "Install it and restart"
                raise InputError(f"{who} lacks the {name}. {remedy}.")
            if here[name] != wanted:
                raise InputError(f"{who} has {name} {here[name]}, but this run needs {wanted}.")
        try:
            if self.pickled is not None:
                experiment, methods = pickle.loads(self.pickled)
                return JobRunner(lambda _: experiment, methods, self.sampling)
            registry = load_registry(self.files)
        except (ImportError, AttributeError, InputError) as error:
            raise InputError(f"{who} cannot load the experiment: {error}") from error
        for fault in registry.faults:
            if any(fault.startswith(f"Plugin {name[7:]!r} could not") for name in self.versions):
                raise InputError(f"{who}: {fault}")
        return JobRunner(builder(registry), registry.methods, self.sampling)


def work(setup: WorkerSetup, jobs: Sequence[Job]) -> list[Outcome]:
    """Do the first of these jobs, for about a second, and leave the rest to be sent again."""
    if getattr(_local, "run", None) != setup.run:
        _local.runner, _local.run = setup.runner(), setup.run
        threadpool_limits(1)  # Never restored, or one thread would lift another's limit.
    outcomes, deadline = [], time.monotonic() + _TASK_SECONDS
    with single_threaded():
        for job in jobs:
            outcome = _local.runner.do(job)
            outcomes.append(outcome if setup.keep else evolve(outcome, results={}))
            if time.monotonic() > deadline:
                break
    return outcomes
