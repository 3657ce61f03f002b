"""The coin problems."""

import math
from functools import partial

from equallywrong import Comparison, Problem, Setting, Theory
from equallywrong_coin.coins import Bias, coin

CITATION = "Yang and Zhu (2018), PNAS 115:1854-1859"


def moderate_band(p1: float, p2: float, level: float) -> float:
    """B of eq. 3: the posterior stays within `level` while |2x - n| is within B of its centre."""
    return 2 * math.log(level / (1 - level)) / abs(math.log(p1 * (1 - p2) / (p2 * (1 - p1))))


def equation_3(p1: float, p2: float, n: int) -> dict[str, float]:
    """The normal approximation for a fair coin between two equally wrong ones."""
    extreme: dict[str, float] = {}
    for level in (0.95, 0.99):
        chance = math.erfc(moderate_band(p1, p2, level) / math.sqrt(2 * n))
        extreme |= {f"max>{level}": chance, f"min<{1 - level:.2f}": chance}
    return extreme


def _theory(truth: float, first: Bias, second: Bias) -> Theory:
    """The class, derived from the point of each interval that is nearest the truth."""
    models = first, second
    nearest = [min(max(truth, model.low), model.high) for model in models]
    fits = [
        sum(w * math.log(q) if q else -math.inf for w, q in ((truth, p), (1 - truth, 1 - p)) if w)
        for p in nearest
    ]
    if abs(fits[0] - fits[1]) > 1e-13:
        return Theory("decided", models[fits[1] > fits[0]].name)
    if nearest[0] != nearest[1]:
        return Theory("ugly")
    p = nearest[0]
    bound_is_active = p != truth or truth in (0, 1)
    dimensions = [0 if model.low == model.high else 1 + bound_is_active for model in models]
    if dimensions[0] != dimensions[1]:
        return Theory("decided", models[dimensions[1] < dimensions[0]].name)
    cones = {(model.low < p, p < model.high) for model in models}
    return Theory("good" if bound_is_active or len(cones) == 1 else "bad")


def fair_coin(truth: float, p1: float, p2: float) -> Comparison:
    models = Bias("H1", p1, p1), Bias("H2", p2, p2)
    theory = _theory(truth, *models)
    if truth == 0.5 and theory.behavior == "ugly" and 0 < p1 < 1:
        theory = Theory("ugly", formulas={"eq. 3": partial(equation_3, p1, p2)})
    return Comparison(coin(truth), models, sizes=(10**3, 10**4, 10**5, 10**6), theory=theory)


def coin_intervals(
    truth: float, low1: float, high1: float, low2: float, high2: float
) -> Comparison:
    models = Bias("H1", low1, high1), Bias("H2", low2, high2)
    return Comparison(coin(truth), models, sizes=(10**2, 10**4), theory=_theory(truth, *models))


_TRUTH = Setting("truth", 0.5, "The true chance of heads.", "[0, 1]", typical=(0.1, 0.9))

FAIR_COIN = Problem(
    "fair-coin",
    "Two fixed values of a coin's chance of heads.",
    fair_coin,
    [
        _TRUTH,
        Setting("p1", 0.4, "The chance of heads under H1.", "[0, 1]", typical=(0.05, 0.95)),
        Setting("p2", 0.6, "The chance of heads under H2.", "[0, 1]", typical=(0.05, 0.95)),
    ],
    f"{CITATION}, Problem 1",
)
COIN_INTERVALS = Problem(
    "coin-intervals",
    "Two intervals for a coin's chance of heads, with uniform priors.",
    coin_intervals,
    [
        _TRUTH,
        Setting("low1", 0.4, "H1's lower end.", "[0, 1]", typical=(0, 0.5)),
        Setting(
            "high1", 0.6, "H1's upper end; equal ends make a point.", "[0, 1]", typical=(0.5, 1)
        ),
        Setting("low2", 0.0, "H2's lower end.", "[0, 1]", typical=(0, 0.5)),
        Setting("high2", 1.0, "H2's upper end.", "[0, 1]", typical=(0.5, 1)),
    ],
    f"{CITATION}, overlapping models",
)
