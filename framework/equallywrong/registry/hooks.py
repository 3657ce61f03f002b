"""The pluggy hook specifications. A plugin marks its implementations with `hookimpl`."""

# pluggy reads these signatures, and never calls them.
# mypy: disable-error-code=empty-body

from collections.abc import Iterable

import click
import pluggy

from equallywrong.core.problem import Problem
from equallywrong.io.tables import Reader
from equallywrong.methods.method import Method
from equallywrong.reproduction.exhibits import Exhibit

PROJECT = "equallywrong"
hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


@hookspec
def equallywrong_problems() -> Iterable[Problem]:
    """Problems for `list`, `classify`, `run` and the rest."""


@hookspec
def equallywrong_methods() -> Iterable[Method]:
    """Measures of support, for `--method`."""


@hookspec
def equallywrong_readers() -> Iterable[Reader]:
    """Formats of per-observation log-likelihoods, for `diagnose`."""


@hookspec
def equallywrong_exhibits() -> Iterable[Exhibit]:
    """Tables and figures of papers, for `reproduce`."""


@hookspec
def equallywrong_commands() -> Iterable[click.Command]:
    """Subcommands of `run-experiment`."""
