"""Predict, simulate and diagnose the overconfidence of Bayesian model selection."""

from equallywrong.base.comparison import Comparison, Theory
from equallywrong.base.data import Array, Batch
from equallywrong.base.errors import ComputationError, InputError, unknown
from equallywrong.base.models import density_model, scipy_model
from equallywrong.base.priors import (
    Discrete,
    Exponential,
    Normal,
    Parameter,
    Prior,
    Uniform,
    scipy_prior,
)
from equallywrong.base.problem import Problem, Setting
from equallywrong.base.protocols import Experiment, Model, TrueDistribution
from equallywrong.base.truths import Categorical, Sampled, normal_nodes, scipy_truth
from equallywrong.catalogue.by_name import experiment, find_tie, methods_named, reproduce
from equallywrong.catalogue.diagnose import diagnose
from equallywrong.catalogue.hooks import hookimpl
from equallywrong.catalogue.registry import Registry, load_registry
from equallywrong.catalogue.scaffold import new_plugin
from equallywrong.experiments.adequacy import Adequacy, check_fit
from equallywrong.experiments.diagnosis import Diagnosis, assess, verdict
from equallywrong.experiments.forecasting import Forecast, forecast
from equallywrong.experiments.reproduction import Chart, Exhibit, Finding, Panel
from equallywrong.experiments.simulation import Simulation
from equallywrong.experiments.split import split_bayes_factor
from equallywrong.integration.evidence import evidence
from equallywrong.integration.fitting import Starts, fit, peaks_of
from equallywrong.integration.ledger import PRECISE, SIMULATION, Evidence, Tolerance
from equallywrong.integration.linalg import single_threaded
from equallywrong.methods.analysis import Analysis, Method, Support
from equallywrong.methods.per_site import prior_predictive
from equallywrong.reports.notebook import show_core_results
from equallywrong.reports.plots import plot_distributions, plot_forecast
from equallywrong.reports.study_page import report
from equallywrong.studies.replaying import replay
from equallywrong.studies.results import Results, load
from equallywrong.studies.running import run, run_study
from equallywrong.tables import Reader, Scores
from equallywrong.testing import verify
from equallywrong.theory.classification import Classification, classify

show_core_results()

__all__ = [
    "PRECISE",
    "SIMULATION",
    "Adequacy",
    "Analysis",
    "Array",
    "Batch",
    "Categorical",
    "Chart",
    "Classification",
    "Comparison",
    "ComputationError",
    "Diagnosis",
    "Discrete",
    "Evidence",
    "Exhibit",
    "Experiment",
    "Exponential",
    "Finding",
    "Forecast",
    "InputError",
    "Method",
    "Model",
    "Normal",
    "Panel",
    "Parameter",
    "Prior",
    "Problem",
    "Reader",
    "Registry",
    "Results",
    "Sampled",
    "Scores",
    "Setting",
    "Simulation",
    "Starts",
    "Support",
    "Theory",
    "Tolerance",
    "TrueDistribution",
    "Uniform",
    "assess",
    "check_fit",
    "classify",
    "density_model",
    "diagnose",
    "evidence",
    "experiment",
    "find_tie",
    "fit",
    "forecast",
    "hookimpl",
    "load",
    "load_registry",
    "methods_named",
    "new_plugin",
    "normal_nodes",
    "peaks_of",
    "plot_distributions",
    "plot_forecast",
    "prior_predictive",
    "replay",
    "report",
    "reproduce",
    "run",
    "run_study",
    "scipy_model",
    "scipy_prior",
    "scipy_truth",
    "single_threaded",
    "split_bayes_factor",
    "unknown",
    "verdict",
    "verify",
]
