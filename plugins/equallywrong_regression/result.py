"""What `select` returns."""

from typing import ClassVar

from attrs import frozen

from equallywrong.extending import Dependence, Displayable
from equallywrong_regression.bagging import Resampled
from equallywrong_regression.verdicts import Verdict


@frozen
class Predictor:
    """One predictor's support. `Selection` describes the fields."""

    name: str
    posterior: float
    bagged: float
    bagged_error: float
    verdict: Verdict
    levels: int | None
    coefficient: float | None
    coefficient_error: float | None
    calibrated: float | None = None
    replaced_by: tuple[str, ...] | None = None
    dependence: Dependence | None = None


@frozen
class LeadingModel:
    """One of the most probable subsets. `Selection` describes the fields."""

    predictors: tuple[str, ...]
    posterior: float
    bagged: float
    bagged_error: float
    r_squared: float
    log_bayes_factor: float

    @property
    def name(self) -> str:
        return " + ".join(self.predictors) or "(intercept only)"


@frozen
class Selection(Displayable):
    """The support for each predictor, as `select` returns it. It prints as a report.

    `selection[name]` gives one predictor.

    Attributes
    ----------
    response : str
        The column that was predicted.
    n : int
        The number of rows.
    model_prior : {"beta-binomial", "uniform"}
        The prior on subsets.
    predictors : tuple of Predictor
        In the order of the input. Each has its `name`; its `posterior` probability of inclusion;
        the `bagged` one, with `bagged_error`; and a `verdict`: "stable", "overconfident",
        "unresolved" or "disfavoured". A factor has its number of `levels`. Any other has a
        `coefficient` and `coefficient_error`, from least squares on it and the best subset.
        Unless it is disfavoured, it has `calibrated` support against its closest rival, the
        predictors that it is `replaced_by` there, and the `dependence` of that lead.
    models : tuple of LeadingModel
        Up to ten, the best first. Each has `name`, `predictors`, `posterior`, `bagged`,
        `bagged_error`, `r_squared`, and `log_bayes_factor` against the intercept alone.
    resamples : int
        How many were bagged.
    singular_resamples : int
        Those in which a column was constant or collinear, or the fit was perfect.
    resampled : {"rows", "groups", "runs"}
        What they drew. Runs are of neighbouring rows, and are drawn if these are clearly dependent.
    dependence : Dependence
        The sampling unit, and the most that dependence widened any coefficient's error.
    notices : tuple of str
        What was skipped or assumed.
    """

    reporter: ClassVar[str] = "equallywrong_regression.report:describe_selection"

    response: str
    n: int
    model_prior: str
    predictors: tuple[Predictor, ...]
    models: tuple[LeadingModel, ...]
    resamples: int
    singular_resamples: int
    resampled: Resampled
    dependence: Dependence
    notices: tuple[str, ...]

    def __getitem__(self, name: str) -> Predictor:
        return {predictor.name: predictor for predictor in self.predictors}[name]

    def ranked(self) -> list[Predictor]:
        """The predictors, the most probable first."""
        return sorted(self.predictors, key=lambda one: (-round(one.posterior, 3), -one.bagged))
