"""For plugins that add methods, readers, exhibits or checks of their own data."""

from equallywrong.base.errors import unknown
from equallywrong.base.files import check_output, write_whole
from equallywrong.base.notices import Notice
from equallywrong.base.text import printable
from equallywrong.base.truths import normal_nodes
from equallywrong.catalogue.by_name import methods_named
from equallywrong.catalogue.registry import Registry
from equallywrong.experiments.adequacy import Adequacy, check_fit
from equallywrong.experiments.diagnosis import assess, verdict
from equallywrong.experiments.reproduction import Chart, Exhibit, Finding, Panel
from equallywrong.integration.fitting import Starts, peaks_of
from equallywrong.integration.linalg import single_threaded
from equallywrong.methods.analysis import Analysis, Method, Support
from equallywrong.methods.per_site import prior_predictive
from equallywrong.methods.probit import probit_fit
from equallywrong.tables import Reader, Scores

__all__ = [
    "Adequacy",
    "Analysis",
    "Chart",
    "Exhibit",
    "Finding",
    "Method",
    "Notice",
    "Panel",
    "Reader",
    "Registry",
    "Scores",
    "Starts",
    "Support",
    "assess",
    "check_fit",
    "check_output",
    "methods_named",
    "normal_nodes",
    "peaks_of",
    "printable",
    "prior_predictive",
    "probit_fit",
    "single_threaded",
    "unknown",
    "verdict",
    "write_whole",
]
