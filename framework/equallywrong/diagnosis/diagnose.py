"""The public call that diagnoses a user's own data."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from attrs import evolve
from numpy.typing import ArrayLike

from equallywrong.core.batch import Array
from equallywrong.core.comparison import as_comparison, attributing_errors
from equallywrong.core.errors import InputError
from equallywrong.core.protocols import Experiment, Model
from equallywrong.core.threads import single_threaded
from equallywrong.diagnosis.assessment import Diagnosis, assess
from equallywrong.fitted.analysis import Analysis
from equallywrong.fitted.given_fits import joined
from equallywrong.fitted.observations import analysis_of_observations
from equallywrong.fitted.table import FittedTable, fitted_table
from equallywrong.io.fits.records import LeaveOneOut, MaximumLikelihood, Selection
from equallywrong.io.fits.sources import sources_in
from equallywrong.io.tables import (
    Reader,
    Scores,
    as_scores,
    chosen_columns,
    read_labels,
    read_observations,
    read_scores,
    without_groups,
)
from equallywrong.methods.method import Method
from equallywrong.registry.by_name import installed, methods_named
from equallywrong.registry.loading import Registry
from equallywrong.simulation.blocks import check_resampling

DEFAULT_METHODS = "bootstrap", "au", "kh", "sh"
_MOST_TESTED = 2000
"""Of more models, only the first of those is computed by default: the tests would take minutes."""


def diagnose(
    data: ArrayLike | Mapping[str, Any] | Sequence[Any] | Path,
    problem: str | Experiment | Sequence[Model] | None = None,
    *,
    names: Sequence[str] | None = None,
    parameters: Sequence[float] | None = None,
    columns: Sequence[str] | None = None,
    variable: str | None = None,
    log_marginals: Sequence[Any] | Mapping[str, Any] | Array | None = None,
    groups: str | Path | ArrayLike | None = None,
    independent: bool = False,
    methods: Iterable[str | Method] | None = None,
    resamples: int | None = None,
    seed: int = 0,
    registry: Registry | None = None,
) -> Diagnosis:
    """Say whether the posterior for one data set can be trusted, from fits, a table or raw data.

    Parameters
    ----------
    data : list or mapping of fits, array_like, data frame or path
        The rival fits: statsmodels results, ArviZ objects, NetCDF or CmdStan files, or arrays of
        log-likelihoods that are draws × observations. Or one table of log-likelihoods, with a row
        for each observation and a column for each model. With a `problem`, raw observations.
    problem : str, Experiment or sequence of Model, optional
        The rival models, or the name of a problem that has them.
    names : sequence of str, optional
        For fits or a table, each model's name.
    parameters : sequence of int, optional
        Each model's number of fitted parameters. Fits have their own. A table's count as equal by
        default, but a lead that overfitting could explain is then not "stable".
    columns : sequence of str, optional
        The columns to use of a file or a data frame.
    variable : str, optional
        Which log-likelihood to use of an ArviZ object that has several, or its name in Stan if
        that is not `log_lik`.
    log_marginals : sequence or mapping, optional
        Each model's log marginal likelihood, as from bridge sampling or SMC, so that the verdict
        is on that posterior. Several estimates of one, as from several chains, give its error.
    groups : str, path or array_like, optional
        Each observation's subject, gene or other group; the name of a column or a coordinate that
        holds them; or a file with one on each line. Five groups or more are the independent units.
        By default they are a statsmodels fit's clusters, or dependence is measured along the rows.
    independent : bool
        Take the observations as independent, whatever their order shows.
    methods : iterable of str or Method, optional
        Those to compute beside the posterior and calibrated support, which are always given. By
        default "bootstrap" and, for up to 2,000 models, "au", "kh" and "sh".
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
    chosen = methods_named(DEFAULT_METHODS if methods is None else methods, registry)

    if independent and groups is not None:
        raise InputError("Give groups, or say that the observations are independent, not both.")
    column, groups = (groups, None) if isinstance(groups, str) else (None, groups)

    index = getattr(data, "index", None) if hasattr(data, "iloc") else None

    def judged(
        fitted: Analysis | FittedTable, found: Any, notices: Sequence[str], **description: Any
    ) -> Diagnosis:
        design, notices, computed = None if independent else fitted.design, [*notices], chosen
        if not independent and (labels := found if groups is None else groups) is not None:
            if design is None:
                raise InputError("Rows that stand for several observations cannot be in groups.")
            if isinstance(labels, Path):
                labels = read_labels(labels, len(design.rows))
            design = design.labelled(labels, description["labels"] if problem is None else index)
            if column is None and groups is None:
                notices.append("The groups are the clusters that the fits name.")
        if methods is None and len(fitted.models) > _MOST_TESTED:
            computed = chosen[:1]
        if not fitted.can_refit and any(method.name == "bagged" for method in computed):
            notices.append("`bagged` is approximate: its resamples are reweighted, not refitted.")
        fitted = evolve(fitted, seed=seed, resamples=resamples, design=design)
        return assess(fitted, computed, notices=notices, **description)

    with single_threaded():
        if problem is None:
            scores, fits = _read(
                data,
                Selection(variable, column, columns),
                list(registry.readers.values()),
                grouped=groups is not None,
                models=max((np.size(v) for v in (names, parameters) if v is not None), default=0),
            )
            table, notices = fitted_table(scores, names, parameters, log_marginals, fits)
            return judged(table, scores.groups, notices, labels=scores.labels, unit=scores.unit)

        if any(given is not None for given in (parameters, names, variable, log_marginals)):
            raise InputError(
                "A problem's models have their own names and parameters, and are fitted and "
                "integrated here. Give only the observations, or leave out the problem."
            )
        if isinstance(data, str | Path):
            values, remarks, found = read_observations(data, columns, column)
        else:
            data, found = without_groups(data, column, columns)
            values, remarks = chosen_columns(data, columns), ()
        if isinstance(problem, str):
            problem = registry.problem(problem).build()
        elif not isinstance(problem, Experiment):
            analysis, labels = analysis_of_observations(values, problem, [1.0] * len(problem), None)
            return judged(analysis, found, remarks, labels=labels)
        with attributing_errors(comparison := as_comparison(problem)):
            analysis, labels = analysis_of_observations(
                values, comparison.models, comparison.weights, comparison.truth
            )
            return judged(analysis, found, remarks, labels=labels)


def _read(
    data: Any, selection: Selection, readers: Sequence[Reader], *, grouped: bool, models: int
) -> tuple[Scores, Sequence[MaximumLikelihood | LeaveOneOut]]:
    """The table of pointwise values, and any fits behind its columns."""
    if (sources := sources_in(data, selection, readers)) is not None:
        return joined(sources, selection.group, grouped=grouped)
    if selection.variable is not None:
        raise InputError("Only posterior draws have variables. A table has --columns.")
    if isinstance(data, list | tuple) and len(data) == 1 and isinstance(data[0], str | Path):
        data = data[0]
    columns, group = selection.columns, selection.group
    if isinstance(data, str | Path):
        return read_scores(data, readers, columns, group, grouped=grouped, models=models), ()
    return as_scores(data, columns, group, grouped=grouped, models=models), ()
