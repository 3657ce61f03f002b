"""Local worker processes, which end when they are told to and when their parent does."""

import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection

import loky
from loky.backend.context import LokyContext
from loky.backend.process import LokyProcess

from equallywrong.core.notices import Notice

_ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)


class _Process(LokyProcess):  # type: ignore[misc]
    def kill(self) -> None:
        """Without psutil and pgrep loky calls this, which its own class lacks, and so it hangs."""
        self.terminate()


class _Context(LokyContext):  # type: ignore[misc]
    Process = _Process


@contextmanager
def local_executor(width: int) -> Iterator[Executor]:
    # Nothing is sent. Every system closes the pipe when this process ends, however it ends.
    reading, writing = multiprocessing.Pipe(duplex=False)
    with reading, writing, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Failed to kill subprocesses")  # `kill` does it.
        executor = loky.ProcessPoolExecutor(
            width, context=_Context(), initializer=_set_up, initargs=(reading,), env=_ONE_THREAD
        )
        try:
            _start(executor)
            yield executor
        finally:
            executor.shutdown(kill_workers=True)


def _start(executor: Executor) -> None:
    """Workers inherit the mask, so that Ctrl-C during their imports prints no traceback."""
    if sys.platform != "win32":
        from multiprocessing import resource_tracker

        resource_tracker.ensure_running()  # Left to loky, its start would lift the mask.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            executor.submit(int)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _set_up(parent: Connection) -> None:
    """Leave Ctrl-C and notices to the parent, and never outlive it, even if it is killed."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            parent.recv_bytes()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warnings.simplefilter("ignore", Notice)
    threading.Thread(target=watch, daemon=True).start()
