"""The public calls that load on first use, and the reports that their results display as."""

from equallywrong.asymptotics.classification import Classification, classify
from equallywrong.diagnosis.assessment import Diagnosis
from equallywrong.diagnosis.diagnose import diagnose
from equallywrong.forecasts.forecast import Forecast, forecast
from equallywrong.registry.by_name import experiment, find_tie, reproduce
from equallywrong.registry.scaffold import new_plugin
from equallywrong.reports.classification import describe_classification
from equallywrong.reports.diagnosis import describe_diagnosis
from equallywrong.reports.display import display_as_report
from equallywrong.reports.plots import plot_distributions, plot_forecast
from equallywrong.reports.problems import describe_verifications
from equallywrong.reports.reproduction import describe_reproductions
from equallywrong.reports.studies import describe_replay, describe_study
from equallywrong.reports.study_page import report
from equallywrong.reports.summaries import (
    describe_forecast,
    describe_simulation,
)
from equallywrong.reproduction.exhibits import Reproduction
from equallywrong.simulation.bayes_factor_terms import split_bayes_factor
from equallywrong.simulation.summary import Simulation
from equallywrong.studies.replaying import Replay, replay
from equallywrong.studies.results import Results, load
from equallywrong.studies.running import run, run_study
from equallywrong.testing import Verification, verify

__all__ = [
    "Classification",
    "Diagnosis",
    "Forecast",
    "Results",
    "Simulation",
    "classify",
    "diagnose",
    "experiment",
    "find_tie",
    "forecast",
    "load",
    "new_plugin",
    "plot_distributions",
    "plot_forecast",
    "replay",
    "report",
    "reproduce",
    "run",
    "run_study",
    "split_bayes_factor",
    "verify",
]

display_as_report(Simulation, describe_simulation)
display_as_report(Results, describe_study)
display_as_report(Replay, describe_replay)
display_as_report(Forecast, describe_forecast)
display_as_report(Classification, describe_classification)
display_as_report(Diagnosis, describe_diagnosis)
display_as_report(Reproduction, lambda result: describe_reproductions([result]))
display_as_report(Verification, lambda result: describe_verifications([result]))
