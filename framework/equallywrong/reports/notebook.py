"""Show results as tables in a notebook.

The results' own layers know nothing of reports, so the method that Jupyter looks for is added here.
"""

from collections.abc import Callable
from typing import Any

from equallywrong.experiments.diagnosis import Diagnosis
from equallywrong.experiments.forecasting import Forecast
from equallywrong.experiments.reproduction import Reproduction
from equallywrong.experiments.simulation import Simulation
from equallywrong.reports.classification import describe_classification
from equallywrong.reports.diagnosis import describe_diagnosis
from equallywrong.reports.layout import Report
from equallywrong.reports.pages import fragment
from equallywrong.reports.problems import describe_verifications
from equallywrong.reports.studies import describe_replay, describe_study
from equallywrong.reports.summaries import (
    describe_forecast,
    describe_reproductions,
    describe_simulation,
)
from equallywrong.studies.replaying import Replay
from equallywrong.studies.results import Results
from equallywrong.testing import Verification
from equallywrong.theory.classification import Classification


def show_in_notebooks(kind: Any, describe: Callable[[Any], Report]) -> None:
    """Make the results of a class display as the tables of their report."""
    kind._repr_html_ = lambda result: fragment(describe(result))


def show_core_results() -> None:
    show_in_notebooks(Simulation, describe_simulation)
    show_in_notebooks(Results, describe_study)
    show_in_notebooks(Replay, describe_replay)
    show_in_notebooks(Forecast, describe_forecast)
    show_in_notebooks(Classification, describe_classification)
    show_in_notebooks(Diagnosis, describe_diagnosis)
    show_in_notebooks(Reproduction, lambda result: describe_reproductions([result]))
    show_in_notebooks(Verification, lambda result: describe_verifications([result]))
