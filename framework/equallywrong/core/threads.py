"""Keep BLAS to one thread."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController


@contextmanager
def single_threaded() -> Iterator[None]:
    """Set up for many small matrices, on which BLAS threads would only wait for each other."""
    # Freeing one large array stops glibc from handing memory back to the kernel after every
    # smaller one, which would cost more than the arithmetic.
    np.empty(3 * 2**20)
    with _controller().limit(limits=1):
        yield


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()
