"""A Numba pipeline for functions that only other kernels call (part of `_phylo.compiled`).

Numba optimises every function, and generates its machine code, together with all that it calls.
Deep in a call tree that is repeated at each level, which would take minutes. This pipeline leaves
both to the entry point.
"""

from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _LinkedLibrary(JITCodeLibrary):
    @property
    def codegen(self) -> Any:
        # It has no machine code, and so no place for the environment that Python objects need.
        return SimpleNamespace(set_env=lambda *_: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class LinkOnly(Compiler):
    def compile_extra(self: Any, function: Any) -> Any:
        library: Any = _LinkedLibrary
        self.state.library = library(self.state.targetctx.codegen(), function.__qualname__)
        return Compiler.compile_extra(self, function)  # type: ignore[no-untyped-call]
