"""The public call that diagnoses a user's own data."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from attrs import evolve
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from equallywrong.core.comparison import as_comparison, attributing_errors
from equallywrong.core.errors import InputError
from equallywrong.core.protocols import Experiment, Model
from equallywrong.diagnosis.assessment import Diagnosis, assess
from equallywrong.fitted.analysis import Analysis, Method
from equallywrong.fitted.observations import analysis_of_observations
from equallywrong.fitted.table import analysis_of_scores
from equallywrong.io.tables import as_scores, chosen_columns, read_observations, read_scores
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
    methods: Iterable[str | Method] = DEFAULT_METHODS,
    resamples: int | None = None,
    seed: int = 0,
    registry: Registry | None = None,
) -> Diagnosis:
    """Say whether the posterior for one data set, an array or a file, can be trusted.

    Without a `problem`, the data are log-likelihoods, with a row for each observation and a column
    for each model. `names` and `parameters` then give each model's name and number of fitted
    parameters. With a problem, an experiment or a list of models, the data are raw observations,
    and the models are fitted to them. `columns` picks from a file or a data frame by name.

    The posterior and calibrated support are always given, beside the other `methods`.
    """
    check_resampling(resamples, seed)
    registry = registry or installed()
    chosen = methods_named(methods, registry)

    def judged(analysis: Analysis, **description: Any) -> Diagnosis:
        return assess(evolve(analysis, seed=seed, resamples=resamples), chosen, **description)

    with threadpool_limits(1):
        if problem is None:
            if isinstance(data, str | Path):
                scores = read_scores(data, list(registry.readers.values()), columns)
            else:
                scores = as_scores(data, columns)
            analysis, notices = analysis_of_scores(scores, names, parameters)
            return judged(analysis, labels=scores.labels, unit=scores.unit, notices=notices)

        if parameters is not None or names is not None:
            raise InputError("A problem's models have their own names and parameters.")
        if isinstance(data, str | Path):
            values, remarks = read_observations(data, columns)
        else:
            values, remarks = chosen_columns(data, columns), ()
        if isinstance(problem, str):
            problem = registry.problem(problem).build()
        elif not isinstance(problem, Experiment):
            analysis, labels = analysis_of_observations(values, problem, [1.0] * len(problem), None)
            return judged(analysis, labels=labels, notices=remarks)
        with attributing_errors(comparison := as_comparison(problem)):
            analysis, labels = analysis_of_observations(
                values, comparison.models, comparison.weights, comparison.truth
            )
            return judged(analysis, labels=labels, notices=remarks)
