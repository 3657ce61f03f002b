"""The public calls that take registered things by name."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from equallywrong.asymptotics.ties import Tie, solve_tie
from equallywrong.core.comparison import Comparison
from equallywrong.core.errors import InputError
from equallywrong.core.problem import Problem, Value
from equallywrong.core.protocols import Experiment
from equallywrong.methods.method import Method
from equallywrong.registry.loading import Registry, load_registry
from equallywrong.reproduction import exhibits as reproduction
from equallywrong.reproduction.exhibits import Reproduction
from equallywrong.simulation.blocks import check_counts
from equallywrong.simulation.summary import Progress


def installed(files: Iterable[str | Path] = ()) -> Registry:
    registry = load_registry(files)
    for fault in registry.faults:
        warnings.warn(fault, stacklevel=3)
    return registry


def experiment(problem: str, /, **settings: Value) -> Comparison:
    """An installed problem's experiment: `experiment("star-4", internal=0.002)`."""
    return installed().problem(problem).build(**settings)


def methods_named(
    methods: Iterable[str | Method], registry: Registry | None = None
) -> list[Method]:
    """Each method once, with names looked up among the installed ones."""
    found = [
        method
        if isinstance(method, Method)
        else (registry := registry or installed()).method(method)
        for method in ([methods] if isinstance(methods, str) else methods)
    ]
    return list({method.name: method for method in found}.values())


def find_tie(
    problem: str | Problem | Callable[[float], Experiment],
    parameter: str | None = None,
    *,
    between: tuple[float, float],
    models: tuple[str, str] | None = None,
    settings: Mapping[str, Value] | None = None,
) -> Tie:
    """The smallest value of one parameter, `between` two, at which two models are equally wrong.

    `problem` may also be a function from the value to an experiment. The `models` default to the
    generating one, or else the first, against the least wrong of the others.
    """
    if isinstance(problem, str):
        problem = problem_named(problem)
    if not isinstance(problem, Problem):
        return solve_tie(problem, between, models)
    if parameter is None:
        raise InputError("Name the parameter to solve for.")
    build, given = problem.build, dict(settings or {})
    return solve_tie(lambda value: build(**given | {parameter: value}), between, models)


def problem_named(problem: str | Problem) -> Problem:
    return installed().problem(problem) if isinstance(problem, str) else problem


def reproduce(
    *names: str,
    seed: int = 0,
    progress: Progress = lambda _: None,
    registry: Registry | None = None,
) -> list[Reproduction]:
    """Compute papers' tables and figures: `reproduce("yang-zhu")`, `reproduce("table-1")`."""
    check_counts(1, seed)
    exhibits = (registry or installed()).exhibits
    return reproduction.compute(reproduction.choose(exhibits, names), seed, progress)
