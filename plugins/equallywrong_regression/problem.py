"""Linear regressions on two correlated predictors, when the truth is not linear.

An observation is the row (x1, x2, y). Every density is that of y, given the predictors.
"""

from functools import cache
from itertools import product

import numpy as np
from attrs import frozen

from equallywrong import (
    Array,
    Batch,
    Comparison,
    Exponential,
    Normal,
    Parameter,
    Problem,
    Sampled,
    Setting,
    Theory,
)

_COEFFICIENT, _SD = Normal(0, 2), Exponential(2)
_ORDERS = 9, 7
"""Of Gauss-Hermite rules. The first is exact for the fourth moment of a log-density."""
_STEPS = np.linspace(-8, 10, 37)
"""The trapezoid rule for log sd, in standard errors about its estimate."""
_FEWEST_ROWS, _NEGLIGIBLE = 20, 1e-7
"""With fewer rows, or more weight at either end of that rule, the engine integrates instead."""


def _log_normal(deviation: Array, sd: Array | float) -> Array:
    return np.asarray(-((deviation / sd) ** 2) / 2 - np.log(sd * np.sqrt(2 * np.pi)))


@cache
def _gauss_hermite(order: int) -> tuple[Array, Array]:
    nodes, weights = np.polynomial.hermite_e.hermegauss(order)
    index = np.array(list(product(range(order), repeat=3)))
    return nodes[index], (weights / weights.sum())[index].prod(axis=1)


@frozen
class CurvedTruth:
    """y = slope1 x1 + slope2 x2 + interaction x1 x2 + e, for standard normal x1, x2 and e."""

    correlation: float
    slope1: float
    slope2: float
    interaction: float

    def _mean(self, x1: Array, x2: Array) -> Array:
        return np.asarray(self.slope1 * x1 + self.slope2 * x2 + self.interaction * x1 * x2)

    def rows(self, z: Array) -> Array:
        """From independent standard normal variables, (..., 3)."""
        x1 = z[..., 0]
        x2 = self.correlation * x1 + np.sqrt(1 - self.correlation**2) * z[..., 1]
        return np.stack([x1, x2, self._mean(x1, x2) + z[..., 2]], axis=-1)

    def log_density(self, x: Array) -> Array:
        return _log_normal(x[..., 2] - self._mean(x[..., 0], x[..., 1]), 1)

    def draw(self, rng: "np.random.Generator", n: int, replicates: int) -> Batch:
        sampled = Sampled(lambda rng, size: self.rows(rng.standard_normal((size, 3))))
        return sampled.draw(rng, n, replicates)

    def expectation(self) -> Batch:
        (fine, fine_mass), (coarse, coarse_mass) = map(_gauss_hermite, _ORDERS)
        weights = [np.r_[fine_mass, coarse_mass] / 2, np.r_[fine_mass, 0 * coarse_mass]]
        return Batch(self.rows(np.r_[fine, coarse]), weights)


@frozen
class LinearModel:
    """y is normal about a linear function of some of the predictors."""

    columns: tuple[int, ...]
    truth: CurvedTruth
    """It gives the predictors of simulated rows."""

    @property
    def name(self) -> str:
        return "+".join(f"x{j + 1}" for j in self.columns) or "none"

    @property
    def parameters(self) -> list[Parameter]:
        names = ["intercept", *(f"slope{j + 1}" for j in self.columns)]
        return [*(Parameter(name, _COEFFICIENT) for name in names), Parameter("sd", _SD)]

    def _mean(self, x: Array, theta: Array) -> Array:
        terms = (slope * x[..., j] for slope, j in zip(theta[1:-1], self.columns, strict=True))
        return np.asarray(sum(terms, theta[0]))

    def log_density(self, x: Array, theta: Array) -> Array:
        return _log_normal(x[..., 2] - self._mean(x, theta), theta[-1])

    def simulate(self, rng: "np.random.Generator", theta: Array, like: Batch) -> Batch:
        z = rng.standard_normal((len(like), round(like.n[0]), 3))
        x, theta = self.truth.rows(z), theta[..., None]
        x[..., 2] = self._mean(x, theta) + theta[-1] * z[..., 2]
        return Batch(x, np.ones(x.shape[:2]), shared=False)

    def _least_squares(self, batch: Batch) -> tuple[Array, Array, Array]:
        """X'X (R, k, k), the coefficients (R, k), and the residual sum of squares (R,)."""
        x = batch.points
        rows = np.stack([np.ones(x.shape[:-1]), *(x[..., j] for j in (*self.columns, 2))], axis=-2)
        sums = (rows * batch.weights[:, None]) @ rows.mT
        gram, cross = sums[:, :-1, :-1], sums[:, :-1, -1]
        slopes = (np.linalg.pinv(gram, hermitian=True) @ cross[..., None])[..., 0]
        squares = sums[:, -1, -1] - (slopes * cross).sum(axis=1)
        return gram, slopes, np.maximum(squares, 1e-12 * sums[:, -1, -1] + 1e-100)

    def start(self, batch: Batch) -> Array:
        _, slopes, squares = self._least_squares(batch)
        return np.vstack([slopes.T, np.sqrt(squares / batch.n)])[..., None]

    def log_marginal(self, batch: Batch) -> Array:
        """The coefficients integrate in closed form, which leaves a quadrature over the sd."""
        (gram, slopes, squares), n = self._least_squares(batch), batch.n
        scales, axes = np.linalg.eigh(gram)
        scales, along = scales.clip(0), (slopes[:, None] @ axes)[:, 0]
        unit = 1 / np.sqrt(2 * (n - len(self.columns)).clip(1))
        sd = np.sqrt(squares / n) * np.exp(np.outer(_STEPS, unit))
        spread = sd[..., None] ** 2 + _COEFFICIENT.sd**2 * scales
        occam = (np.log(spread / sd[..., None] ** 2) + scales * along**2 / spread).sum(axis=2) / 2
        fit = -squares / sd**2 / 2 - n * np.log(sd * np.sqrt(2 * np.pi))
        terms = fit - occam + _SD.log_density(sd) + np.log(sd * unit * (_STEPS[1] - _STEPS[0]))
        total = np.logaddexp.reduce(terms, axis=0)
        exact = (n >= _FEWEST_ROWS) & (terms[[0, -1]].max(axis=0) < total + np.log(_NEGLIGIBLE))
        return np.where(exact, total, np.nan)


def regression(
    correlation: float, slope1: float, slope2: float, interaction: float, subsets: str
) -> Comparison:
    truth = CurvedTruth(correlation, slope1, slope2, interaction)
    chosen = [(0,), (1,)] if subsets == "single" else [(), (0,), (1,), (0, 1)]
    tied = subsets == "single" and abs(slope1) == abs(slope2) != 0
    models = [LinearModel(columns, truth) for columns in chosen]
    return Comparison(truth, models, sizes=(100, 1000), theory=Theory("ugly" if tied else None))


REGRESSION = Problem(
    "regression",
    "Which of two correlated predictors explains y, when both do and the truth is not linear?",
    regression,
    [
        Setting("correlation", 0.8, "Of the predictors.", "[-0.999, 0.999]", typical=(0, 0.9)),
        *(
            Setting(f"slope{j}", 1.0, f"The true slope on x{j}.", "[-10, 10]", typical=(0.3, 2))
            for j in (1, 2)
        ),
        Setting(
            "interaction",
            0.5,
            "The true coefficient of x1 x2, which every model lacks.",
            "[-10, 10]",
            typical=(0, 1),
        ),
        Setting("subsets", "single", "Each predictor alone, or all subsets.", ("single", "all")),
    ],
)
