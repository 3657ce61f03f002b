"""Show results as tables, when they are printed and in a notebook.

The results' own layers know nothing of reports, so the methods that do so are added here.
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
from equallywrong.reports.text import as_text
from equallywrong.studies.replaying import Replay
from equallywrong.studies.results import Results
from equallywrong.testing import Verification
from equallywrong.theory.classification import Classification


def display_as_report(kind: Any, describe: Callable[[Any], Report]) -> None:
    """Make the results of a class display as the tables of their report."""
    kind._repr_html_ = lambda result: fragment(describe(result))
    kind.__str__ = lambda result: as_text(describe(result)).rstrip()


def show_core_results() -> None:
    display_as_report(Simulation, describe_simulation)
    display_as_report(Results, describe_study)
    display_as_report(Replay, describe_replay)
    display_as_report(Forecast, describe_forecast)
    display_as_report(Classification, describe_classification)
    display_as_report(Diagnosis, describe_diagnosis)
    display_as_report(Reproduction, lambda result: describe_reproductions([result]))
    display_as_report(Verification, lambda result: describe_verifications([result]))
