"""Hand jobs to local processes or to Dask, and take their outcomes back in order."""

import itertools
import logging
import math
import time
from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import contextmanager
from typing import TypeAlias

from attrs import evolve, frozen

from equallywrong.core.errors import ComputationError, InputError
from equallywrong.simulation.jobs import Job, Outcome
from equallywrong.studies.workers import WorkerSetup, work

Notify: TypeAlias = Callable[[str], None]
Keep: TypeAlias = Callable[[Job, Outcome], None]

_MAX_JOBS_PER_TASK = 64
_CONNECT_SECONDS = 5


@frozen
class Pool:
    executor: futures.Executor
    width: Callable[[], int]
    """How many tasks can run at once just now."""


@contextmanager
def local_pool(jobs: int) -> Iterator[Pool]:
    import loky

    from equallywrong.studies.processes import local_executor

    width = min(jobs, max(2, loky.cpu_count()))  # More would only take turns, and cost memory.
    try:
        with local_executor(width) as executor:
            yield Pool(executor, lambda: width)
    except futures.BrokenExecutor as error:
        raise ComputationError("A worker process died, perhaps for lack of memory.") from error


@contextmanager
def _quiet(name: str) -> Iterator[None]:
    """Dask logs, with tracebacks, the faults that are raised here in plain words."""
    log = logging.getLogger(name)
    level = log.level
    log.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        log.setLevel(level)


@contextmanager
def dask_pool(address: str, notify: Notify) -> Iterator[Pool]:
    try:
        import distributed
    except ImportError:
        raise InputError("A scheduler needs Dask: pip install 'equallywrong[cluster]'.") from None
    with _quiet("distributed"), _quiet("distributed.client"):
        try:
            client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(f"The scheduler at {address} cannot be reached: {error}.") from error

        def width() -> int:
            if client.status != "running":
                raise ConnectionError
            return int(sum(client.nthreads().values()))

        with client:
            try:
                if not width():
                    notify(f"The scheduler at {address} has no workers yet. Waiting for one.")
                yield Pool(client.get_executor(pure=False), width)
            except distributed.KilledWorker as error:
                raise ComputationError("Several workers died on the same task.") from error
            except (
                ConnectionError,
                futures.CancelledError,
                distributed.comm.CommClosedError,
            ) as error:
                raise ComputationError(f"The scheduler at {address} was lost.") from error


def distribute(
    jobs: Iterator[Job], pool: Pool, setup: WorkerSetup, keep: Keep
) -> Iterator[Outcome]:
    """Run jobs on a pool, and yield their outcomes in order.

    `keep` receives each outcome as soon as it arrives. The number of jobs in a task adapts to their
    duration, which affects no result.
    """
    unsent = enumerate(jobs)
    running: dict[futures.Future[list[Outcome]], list[tuple[int, Job]]] = {}
    to_resend: list[tuple[int, Job]] = []
    finished: dict[int, Outcome] = {}
    next_number, length, width, counted_at = 0, 1, 1, -math.inf
    while True:
        if time.monotonic() > counted_at + 2:  # A cluster may grow or shrink.
            width, counted_at = max(1, pool.width()), time.monotonic()
        while len(running) < 2 * width:
            task, to_resend = to_resend[:length], to_resend[length:]
            # Behind one slow job, the outcomes that wait their turn must not pile up for ever.
            if not task and len(finished) < 16 * _MAX_JOBS_PER_TASK * width:
                task = list(itertools.islice(unsent, length))
            if not task:
                break
            running[pool.executor.submit(work, setup, [job for _, job in task])] = task
        if not running:
            return
        for future in futures.wait(running, timeout=2, return_when=futures.FIRST_COMPLETED).done:
            task, outcomes = running.pop(future), future.result()
            for (number, job), outcome in zip(task, outcomes, strict=False):
                keep(job, outcome)
                finished[number] = evolve(outcome, results={})
            if rest := task[len(outcomes) :]:
                to_resend = sorted(to_resend + rest, key=lambda pair: pair[0])
                length = len(outcomes)
            else:
                length = min(max(length, 2 * len(task)), _MAX_JOBS_PER_TASK)
        while next_number in finished:
            yield finished.pop(next_number)
            next_number += 1
