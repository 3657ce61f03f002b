"""Share the chains among threads, as far as the memory allows."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeAlias

import loky
import psutil

from equallywrong import InputError

Map: TypeAlias = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
"""Like `map`, perhaps on several threads."""

_USABLE = 0.8
"""Of the available memory. The samples and the fits need the rest."""


def threads_for(workspace_bytes: int, jobs: int | None, most: int) -> int:
    """Each thread has a workspace, and with several the main thread has one too."""
    available = psutil.virtual_memory().available
    room = int(_USABLE * available // workspace_bytes)
    if not room:
        raise InputError(
            "The partial likelihoods of this alignment and model need "
            f"{workspace_bytes / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB is "
            "available. Use fewer taxa, sites or rate categories."
        )
    return max(1, min(jobs or loky.cpu_count(), room - 1, most))


@contextmanager
def thread_map(threads: int) -> Iterator[Map]:
    if threads == 1:
        yield map
        return
    executor = ThreadPoolExecutor(threads)
    try:
        yield executor.map
    finally:
        executor.shutdown(cancel_futures=True)
