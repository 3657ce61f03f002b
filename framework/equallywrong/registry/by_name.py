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
    """Load the registry, and warn of any plugin that failed."""
    registry = load_registry(files)
    for fault in registry.faults:
        warnings.warn(fault, stacklevel=3)
    return registry


def experiment(problem: str, /, **settings: Value) -> Comparison:
    """Build an experiment from an installed problem.

    Parameters
    ----------
    problem : str
        A name that `run-experiment list` shows.
    **settings
        Values for the problem's parameters. The others keep their defaults.

    Returns
    -------
    Comparison
        Its name spells out every setting.

    Examples
    --------
    >>> import equallywrong as ew
    >>> ew.experiment("fair-coin", p1=0.42).name
    'fair-coin truth=0.5 p1=0.42 p2=0.6'
    """
    return installed().problem(problem).build(**settings)


def methods_named(
    methods: Iterable[str | Method], registry: Registry | None = None
) -> list[Method]:
    """Look up methods by name, and drop repeats.

    Parameters
    ----------
    methods : iterable of str or Method
        A `Method` is passed through.
    registry : Registry, optional
        Where to look; by default, among the installed plugins.

    Returns
    -------
    list of Method
        In the order given.

    Examples
    --------
    >>> from equallywrong.extending import methods_named
    >>> [method.name for method in methods_named(["posterior", "aic", "posterior"])]
    ['posterior', 'aic']
    """
    found = {}
    for method in [methods] if isinstance(methods, str) else methods:
        if not isinstance(method, Method):
            registry = registry or installed()
            method = registry.method(method)
        found[method.name] = method
    return list(found.values())


def find_tie(
    problem: str | Problem | Callable[[float], Experiment],
    parameter: str | None = None,
    *,
    between: tuple[float, float],
    models: tuple[str, str] | None = None,
    settings: Mapping[str, Value] | None = None,
) -> Tie:
    """Solve for the value of one setting at which two models are equally wrong.

    Parameters
    ----------
    problem : str, Problem or callable
        A problem, or a function from the value to an experiment.
    parameter : str, optional
        The setting to solve for. A function needs none.
    between : (float, float)
        The interval to search. The smallest solution is returned.
    models : (str, str), optional
        By default the generating model, or else the first, against the least wrong of the others.
    settings : mapping, optional
        Values for the problem's other settings.

    Returns
    -------
    Tie
        Its `value`, and the `error` that inexact expectations leave in it.

    Examples
    --------
    >>> import equallywrong as ew
    >>> tie = ew.find_tie("fair-coin", "p2", between=(0.5, 0.9), settings={"p1": 0.3})
    >>> round(tie.value, 3)
    0.7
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
    """Recompute the tables and figures of papers, and compare them with the printed values.

    Parameters
    ----------
    *names : str
        Papers ("yang-zhu"), exhibits ("table-1") or both ("yang-zhu/fig-4"); all by default.
    seed : int
        Seeds the simulations.
    progress : callable
        Called with the fraction done.
    registry : Registry, optional
        The source of the exhibits; by default, the installed plugins.

    Returns
    -------
    list of Reproduction
        One for each exhibit, with its `findings` and the `panels` of its figure.

    Examples
    --------
    >>> import equallywrong as ew
    >>> (result,) = ew.reproduce("yang-zhu/problem-2")
    >>> {finding.status for finding in result.findings}
    {'agrees'}
    """
    check_counts(1, seed)
    exhibits = (registry or installed()).exhibits
    return reproduction.compute(reproduction.choose(exhibits, names), seed, progress)
