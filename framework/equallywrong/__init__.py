"""Predict, simulate and diagnose the overconfidence of Bayesian model selection."""

from equallywrong.base.comparison import Comparison, Theory
from equallywrong.base.data import Array, Batch
from equallywrong.base.errors import ComputationError, InputError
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
from equallywrong.base.truths import Categorical, Sampled
from equallywrong.catalogue.by_name import experiment, find_tie, reproduce
from equallywrong.catalogue.diagnose import diagnose
from equallywrong.catalogue.hooks import hookimpl
from equallywrong.catalogue.registry import load_registry
from equallywrong.catalogue.scaffold import new_plugin
from equallywrong.experiments.diagnosis import Diagnosis
from equallywrong.experiments.forecasting import Forecast, forecast
from equallywrong.experiments.simulation import Simulation
from equallywrong.experiments.split import split_bayes_factor
from equallywrong.integration.evidence import evidence
from equallywrong.integration.fitting import fit
from equallywrong.integration.ledger import PRECISE, SIMULATION, Evidence, Tolerance
from equallywrong.reports.display import show_core_results
from equallywrong.reports.plots import plot_distributions, plot_forecast
from equallywrong.reports.study_page import report
from equallywrong.studies.replaying import replay
from equallywrong.studies.results import Results, load
from equallywrong.studies.running import run, run_study
from equallywrong.testing import verify
from equallywrong.theory.classification import Classification, classify

show_core_results()

__all__ = [
    "PRECISE",
    "SIMULATION",
    "Array",
    "Batch",
    "Categorical",
    "Classification",
    "Comparison",
    "ComputationError",
    "Diagnosis",
    "Discrete",
    "Evidence",
    "Experiment",
    "Exponential",
    "Forecast",
    "InputError",
    "Model",
    "Normal",
    "Parameter",
    "Prior",
    "Problem",
    "Results",
    "Sampled",
    "Setting",
    "Simulation",
    "Theory",
    "Tolerance",
    "TrueDistribution",
    "Uniform",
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
    "new_plugin",
    "plot_distributions",
    "plot_forecast",
    "replay",
    "report",
    "reproduce",
    "run",
    "run_study",
    "scipy_model",
    "scipy_prior",
    "split_bayes_factor",
    "verify",
]
