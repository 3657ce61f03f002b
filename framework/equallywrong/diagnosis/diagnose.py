"""The public call that diagnoses a user's own data."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from attrs import evolve
from numpy.typing import ArrayLike

from equallywrong.core.comparison import as_comparison, attributing_errors
from equallywrong.core.errors import InputError
from equallywrong.core.protocols import Experiment, Model
from equallywrong.core.threads import single_threaded
from equallywrong.diagnosis.assessment import Diagnosis, assess
from equallywrong.fitted.analysis import Analysis
from equallywrong.fitted.observations import analysis_of_observations
from equallywrong.fitted.table import FittedTable, fitted_table
from equallywrong.io.tables import (
    as_scores,
    chosen_columns,
    read_observations,
    read_scores,
    without_groups,
)
from equallywrong.methods.method import Method
from equallywrong.registry.by_name import installed, methods_named
from equallywrong.registry.loading import Registry
from equallywrong.simulation.blocks import check_resampling

DEFAULT_METHODS = "bootstrap", "au", "kh", "sh"


def diagnose(
    data: ArrayLike | Mapping[str, ArrayLike] | Path,
    problem: str | Experiment | Sequence[Model] | None = None,
    *,
    names: Sequence[str] | None = None,
    parameters: Sequence[float] | None = None,
    columns: Sequence[str] | None = None,
    groups: str | ArrayLike | None = None,
    independent: bool = False,
    methods: Iterable[str | Method] = DEFAULT_METHODS,
    resamples: int | None = None,
    seed: int = 0,
    registry: Registry | None = None,
) -> Diagnosis:
    """Say whether the posterior for one data set, an array or a file, can be trusted.

    Parameters
    ----------
    data : array_like, data frame, mapping or path
        Without a `problem`, log-likelihoods with a row for each observation and a column for each
        model. With one, raw observations, to which its models are fitted.
    problem : str, Experiment or sequence of Model, optional
        The rival models, or the name of a problem that has them.
    names : sequence of str, optional
        For log-likelihoods, each model's name.
    parameters : sequence of int, optional
        For log-likelihoods, each model's number of fitted parameters. By default they count as
        equal, but a lead that overfitting could explain is then not "stable".
    columns : sequence of str, optional
        The columns to use of a file or a data frame.
    groups : str or array_like, optional
        Each observation's subject, gene or other group, or the name of a column that holds them.
        Five groups or more are the independent units. Without them, dependence is measured along
        the order of the rows.
    independent : bool
        Take the observations as independent, whatever their order shows.
    methods : iterable of str or Method
        Those to compute beside the posterior and calibrated support, which are always given.
    resamples : int, optional
        From 20 to 1,000,000, in place of each method's default.
    seed : int
        Of integration and resampling.
    registry : Registry, optional
        Where to look up problems, methods and readers. By default, the installed plugins.

    Returns
    -------
    Diagnosis
        The verdict, each method's support, and the chance that new data would disagree.

    Raises
    ------
    InputError
        If the data cannot be read, or do not suit the models or a method.

    Examples
    --------
    The posterior all but rules out one of two coins, on a lead that may well be chance:

    >>> import equallywrong as ew
    >>> result = ew.diagnose([1] * 520 + [0] * 480, "fair-coin", methods=[])
    >>> result.winner, result.verdict
    ('H2', 'overconfident')

    From log-likelihoods:

    >>> table = {"a": [-1.1, -2.3, -0.4, -1.7], "b": [-1.4, -2.0, -0.9, -1.8]}
    >>> ew.diagnose(table, methods=["au"]).verdict
    'unresolved'
    """
    check_resampling(resamples, seed)
    registry = registry or installed()
    chosen = methods_named(methods, registry)

    if independent and groups is not None:
        raise InputError("Give groups, or say that the observations are independent, not both.")
    column, groups = (groups, None) if isinstance(groups, str) else (None, groups)

    def judged(fitted: Analysis | FittedTable, found: Any, **description: Any) -> Diagnosis:
        design = None if independent else fitted.design
        if (labels := found if groups is None else groups) is not None:
            if design is None:
                raise InputError("Rows that stand for several observations cannot be in groups.")
            design = design.labelled(labels)
        fitted = evolve(fitted, seed=seed, resamples=resamples, design=design)
        return assess(fitted, chosen, **description)

    with single_threaded():
        if problem is None:
            if isinstance(data, str | Path):
                scores = read_scores(data, list(registry.readers.values()), columns, column)
            else:
                scores = as_scores(data, columns, column)
            table, notices = fitted_table(scores, names, parameters)
            return judged(
                table, scores.groups, labels=scores.labels, unit=scores.unit, notices=notices
            )

        if parameters is not None or names is not None:
            raise InputError("A problem's models have their own names and parameters.")
        if isinstance(data, str | Path):
            values, remarks, found = read_observations(data, columns, column)
        else:
            data, found = without_groups(data, column, columns)
            values, remarks = chosen_columns(data, columns), ()
        if isinstance(problem, str):
            problem = registry.problem(problem).build()
        elif not isinstance(problem, Experiment):
            analysis, labels = analysis_of_observations(values, problem, [1.0] * len(problem), None)
            return judged(analysis, found, labels=labels, notices=remarks)
        with attributing_errors(comparison := as_comparison(problem)):
            analysis, labels = analysis_of_observations(
                values, comparison.models, comparison.weights, comparison.truth
            )
            return judged(analysis, found, labels=labels, notices=remarks)
