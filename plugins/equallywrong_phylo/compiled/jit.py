"""Decorators that compile kernels, and cache them on disk."""

import hashlib
import os
import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from platformdirs import user_cache_path

from equallywrong.extending import Notice

from .linking import LinkOnly

F = TypeVar("F", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parents[1]
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
"""Kernels allocate nothing, so they do without Numba's reference counts."""
_INTERNAL = _OPTIONS | {"no_cpython_wrapper": True, "pipeline_class": LinkOnly}
_jit: Any = numba.njit
_entry_points: set[Any] = set()


def kernel(function: F) -> F:
    """Compile a function that only other kernels call."""
    return cast(F, _jit(**_INTERNAL)(function))


def inlined(function: F) -> F:
    """As `kernel`, copied into each caller, so that constant arguments unroll its loops."""
    return cast(F, _jit(forceinline=True, **_INTERNAL)(function))


def entry_point(function: F) -> F:
    """Compile a function that Python calls. It is cached, and releases the GIL."""
    settings: Any = numba.config
    folder, before = _cache_folder(), settings.CACHE_DIR
    settings.CACHE_DIR = str(folder)
    try:
        compiled = _jit(nogil=True, cache=folder is not None, **_OPTIONS)(function)
    finally:
        settings.CACHE_DIR = before
    _entry_points.add(compiled)
    return cast(F, compiled)


@cache
def _cache_folder() -> Path | None:
    """Named for the source of all kernels, since Numba checks only a function's own file."""
    sources = (path.read_bytes() for path in sorted(_PACKAGE.glob("*/*.py")))
    digest = hashlib.sha256(b"".join(s for s in sources if b"_phylo.compiled" in s)).hexdigest()
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    for parent in (
        [chosen] if chosen else [_PACKAGE / "__pycache__", user_cache_path("equallywrong")]
    ):
        folder = Path(parent, f"kernels-{digest[:16]}")
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError:
            continue
        if os.access(folder, os.W_OK):
            return folder
    return None


class _Announcer(event.Listener):
    """Says why the first run is slow."""

    announced = False

    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"] in _entry_points and not self.announced:
            self.announced = True
            once = "This is done once." if _cache_folder() else "Set NUMBA_CACHE_DIR to keep them."
            text = f"Compiling the tree kernels, which takes up to a minute. {once}"
            warnings.warn(text, Notice, stacklevel=1)

    def on_end(self, ended: Any) -> None:
        pass


cast(Any, event).register("numba:compile", _Announcer())
