"""Predict, simulate and diagnose the overconfidence of Bayesian model selection."""

from importlib import import_module
from typing import TYPE_CHECKING

from equallywrong.core.batch import Array, Batch
from equallywrong.core.comparison import Comparison, Theory
from equallywrong.core.errors import ComputationError, InputError
from equallywrong.core.models import density_model, scipy_model
from equallywrong.core.priors import (
    Discrete,
    Exponential,
    Normal,
    Parameter,
    Prior,
    Uniform,
    scipy_prior,
)
from equallywrong.core.problem import Problem, Setting
from equallywrong.core.protocols import Experiment, Model, TrueDistribution
from equallywrong.core.truths import Categorical, Sampled
from equallywrong.marginal.evidence import evidence
from equallywrong.marginal.precision import PRECISE, SIMULATION, Evidence, Tolerance
from equallywrong.optimize.fitting import fit
from equallywrong.registry.hooks import hookimpl
from equallywrong.registry.loading import load_registry

if TYPE_CHECKING:
    from equallywrong.calls import (
        Classification,
        Diagnosis,
        Forecast,
        Results,
        Simulation,
        classify,
        diagnose,
        experiment,
        find_tie,
        forecast,
        load,
        new_plugin,
        plot_distributions,
        plot_forecast,
        replay,
        report,
        reproduce,
        run,
        run_study,
        split_bayes_factor,
        verify,
    )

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


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:  # Seen by a type checker, this would let any misspelt name pass.

    def __getattr__(name: str) -> object:
        """Every command loads the plugins, so the calls that they do not need load when used."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("equallywrong.calls"), name)
