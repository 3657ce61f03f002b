"""Keep BLAS to one thread."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController


@contextmanager
def single_threaded() -> Iterator[None]:
    """Limit BLAS to one thread inside a `with` block.

    On many small matrices its threads only wait for each other, and their number can change
    rounding.

    Yields
    ------
    None
        The earlier limit is restored on exit.

    Examples
    --------
    >>> import numpy as np
    >>> from equallywrong.extending import single_threaded
    >>> with single_threaded():
    ...     inverse = np.linalg.inv(np.eye(3))
    """
    # Freeing one large array stops glibc from handing memory back to the kernel after every
    # smaller one, which would cost more than the arithmetic.
    np.empty(3 * 2**20)
    with _controller().limit(limits=1):
        yield


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()
