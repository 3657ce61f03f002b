"""For plugins that add methods, readers, exhibits or checks of their own data."""

from equallywrong.core.display import Displayable
from equallywrong.core.errors import unknown
from equallywrong.core.notices import Notice
from equallywrong.core.protocols import is_multimodal, pooled_counts
from equallywrong.core.threads import single_threaded
from equallywrong.core.truths import normal_nodes
from equallywrong.diagnosis.adequacy import Adequacy, check_fit
from equallywrong.diagnosis.assessment import assess, verdict
from equallywrong.diagnosis.dependence import Dependence, dependence_of
from equallywrong.diagnosis.rivalry import rivalry
from equallywrong.fitted.analysis import Analysis
from equallywrong.fitted.design import Design
from equallywrong.fitted.fitted_models import FittedModels
from equallywrong.io.escaping import printable
from equallywrong.io.tables import Reader, Scores
from equallywrong.io.tables.columns import Columns, read_columns
from equallywrong.io.writing import check_output, write_whole
from equallywrong.methods.calibrated import CALIBRATED
from equallywrong.methods.method import Method, Support
from equallywrong.methods.per_site import prior_predictive
from equallywrong.methods.probit import probit_fit
from equallywrong.methods.sampling_unit import bootstrap_counts
from equallywrong.optimize.fitting import Fit, Starts, fit_by_gradient, peaks_of
from equallywrong.registry.by_name import methods_named
from equallywrong.registry.loading import Registry
from equallywrong.reproduction.exhibits import Chart, Exhibit, Finding, Panel

__all__ = [
    "CALIBRATED",
    "Adequacy",
    "Analysis",
    "Chart",
    "Columns",
    "Dependence",
    "Design",
    "Displayable",
    "Exhibit",
    "Finding",
    "Fit",
    "FittedModels",
    "Method",
    "Notice",
    "Panel",
    "Reader",
    "Registry",
    "Scores",
    "Starts",
    "Support",
    "assess",
    "bootstrap_counts",
    "check_fit",
    "check_output",
    "dependence_of",
    "fit_by_gradient",
    "is_multimodal",
    "methods_named",
    "normal_nodes",
    "peaks_of",
    "pooled_counts",
    "printable",
    "prior_predictive",
    "probit_fit",
    "read_columns",
    "rivalry",
    "single_threaded",
    "unknown",
    "verdict",
    "write_whole",
]
