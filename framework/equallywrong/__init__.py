"""Predict, simulate and diagnose the overconfidence of Bayesian model selection."""

from equallywrong.base.comparison import Comparison, Theory
from equallywrong.base.data import Array, Batch
from equallywrong.base.errors import ComputationError, InputError, unknown
from equallywrong.base.priors import Discrete, Exponential, Normal, Parameter, Prior, Uniform
from equallywrong.base.problem import Problem, Setting
from equallywrong.base.protocols import Experiment, Model, TrueDistribution
from equallywrong.base.truths import Categorical
from equallywrong.catalogue.by_name import experiment, reproduce, run
from equallywrong.catalogue.hooks import hookimpl
from equallywrong.catalogue.registry import Registry, load_registry
from equallywrong.experiments.reproduction import Exhibit, Finding, Panel
from equallywrong.experiments.simulation import Simulation
from equallywrong.experiments.split import split_bayes_factor
from equallywrong.integration.evidence import evidence
from equallywrong.integration.fitting import fit
from equallywrong.integration.ledger import PRECISE, SIMULATION, Evidence, Tolerance
from equallywrong.methods.analysis import Analysis, Method, Support
from equallywrong.reports.plots import plot_distributions
from equallywrong.theory.classification import Classification, classify

__all__ = [
    "PRECISE",
    "SIMULATION",
    "Analysis",
    "Array",
    "Batch",
    "Categorical",
    "Classification",
    "Comparison",
    "ComputationError",
    "Discrete",
    "Evidence",
    "Exhibit",
    "Experiment",
    "Exponential",
    "Finding",
    "InputError",
    "Method",
    "Model",
    "Normal",
    "Panel",
    "Parameter",
    "Prior",
    "Problem",
    "Registry",
    "Setting",
    "Simulation",
    "Support",
    "Theory",
    "Tolerance",
    "TrueDistribution",
    "Uniform",
    "classify",
    "evidence",
    "experiment",
    "fit",
    "hookimpl",
    "load_registry",
    "plot_distributions",
    "reproduce",
    "run",
    "split_bayes_factor",
    "unknown",
]
