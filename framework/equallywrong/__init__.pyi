# The public names. lazy_loader reads this file at import, and type checkers read it too.
from .asymptotics.classification import Classification as Classification, classify as classify
from .core.batch import Array as Array, Batch as Batch
from .core.comparison import Comparison as Comparison, Theory as Theory
from .core.errors import ComputationError as ComputationError, InputError as InputError
from .core.models import density_model as density_model, scipy_model as scipy_model
from .core.parameters import Parameter as Parameter, vector_prior as vector_prior
from .core.priors import (
    Discrete as Discrete,
    Exponential as Exponential,
    Normal as Normal,
    Prior as Prior,
    Uniform as Uniform,
    scipy_prior as scipy_prior,
)
from .core.problem import Problem as Problem, Setting as Setting
from .core.protocols import (
    Experiment as Experiment,
    Model as Model,
    TrueDistribution as TrueDistribution,
)
from .core.truths import Categorical as Categorical, Sampled as Sampled
from .diagnosis.assessment import Diagnosis as Diagnosis
from .diagnosis.diagnose import diagnose as diagnose
from .forecasts.forecast import Forecast as Forecast, forecast as forecast
from .marginal.evidence import evidence as evidence
from .marginal.precision import (
    PRECISE as PRECISE,
    SIMULATION as SIMULATION,
    Evidence as Evidence,
    Tolerance as Tolerance,
)
from .optimize.fitting import fit as fit
from .registry.by_name import experiment as experiment, find_tie as find_tie, reproduce as reproduce
from .registry.hooks import hookimpl as hookimpl
from .registry.loading import load_registry as load_registry
from .registry.scaffold import new_plugin as new_plugin
from .reports.plots import plot_distributions as plot_distributions, plot_forecast as plot_forecast
from .reports.study_page import report as report
from .simulation.bayes_factor_terms import split_bayes_factor as split_bayes_factor
from .simulation.summary import Simulation as Simulation
from .studies.replaying import replay as replay
from .studies.results import Results as Results, load as load
from .studies.running import run as run, run_study as run_study
from .testing import verify as verify
