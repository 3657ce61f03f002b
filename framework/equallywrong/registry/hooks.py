"""The pluggy hook specifications. A plugin marks its implementations with `hookimpl`."""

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
    raise NotImplementedError


@hookspec
def equallywrong_methods() -> Iterable[Method]:
    """Measures of support, for `--method`."""
    raise NotImplementedError


@hookspec
def equallywrong_readers() -> Iterable[Reader]:
    """Formats of per-observation log-likelihoods, for `diagnose`."""
    raise NotImplementedError


@hookspec
def equallywrong_exhibits() -> Iterable[Exhibit]:
    """Tables and figures of papers, for `reproduce`."""
    raise NotImplementedError


@hookspec
def equallywrong_commands() -> Iterable[click.Command]:
    """Subcommands of `run-experiment`."""
    raise NotImplementedError
