"""The coin's part of Yang and Zhu (2018)."""

from collections.abc import Iterator

import numpy as np
import scipy

import equallywrong as ew
from equallywrong.extending import Exhibit, Finding, Panel
from equallywrong_coin.coins import FACES
from equallywrong_coin.problems import COIN_INTERVALS, FAIR_COIN, moderate_band

# n: the chance of a moderate posterior, exactly and by eq. 3; printed, and to more places.
_MODERATE = {
    10**3: {"exact": ("0.272", "0.27203"), "eq. 3": ("0.280", "0.27994")},
    10**4: {"exact": ("0.0876", "0.08759"), "eq. 3": ("0.090", "0.09023")},
    10**5: {"exact": ("0.0277", "0.02775"), "eq. 3": ("0.0286", "0.02859")},
    10**6: {"exact": ("0.0088", "0.00878"), "eq. 3": ("0.0090", "0.00904")},
}


def _moderate_heads(p1: float, n: int) -> ew.Array:
    heads = np.arange(n + 1)
    result = ew.evidence(FAIR_COIN.build(p1=p1).models, ew.Batch(FACES, np.c_[n - heads, heads]))
    return np.asarray(heads[result.posterior.max(axis=1) < 0.99])


def _chance_of_strong_h2(p1: float, p2: float, n: ew.Array) -> ew.Array:
    """P(P2 > 0.99) for a fair coin, at every n at once. H2 must have the larger p."""
    head, tail = np.log(p2 / p1), np.log((1 - p2) / (1 - p1))
    most = np.floor((np.log(99) - n * tail) / (head - tail))
    return np.asarray(scipy.special.bdtrc(np.minimum(most, n), n, 0.5))


def _problem_1(seed: int) -> Iterator[Finding]:
    yield Finding("B for α = 1%", moderate_band(0.4, 0.6, 0.99), "11.33296")
    yield Finding("moderate outcomes, n = 1000", len(_moderate_heads(0.4, 1000)), "11")
    for row in ew.run(FAIR_COIN.build(), n=_MODERATE, replicates=1, seed=seed).references:
        if row.statistic == "max>0.99":
            printed, right = _MODERATE[int(row.n)][row.method]
            label = f"P(0.01 < P1 < 0.99), n = {row.n:,}, {row.method}"
            yield Finding(label, 1 - row.value, printed, right=right)

    heads = _moderate_heads(0.42, 1000)
    yield Finding("0.42 v 0.6: moderate outcomes", len(heads), "13")
    yield Finding("0.42 v 0.6: their heads", f"{heads[0]} to {heads[-1]}", "504 to 516")
    exact = ew.run(FAIR_COIN.build(p1=0.42), n=1000, replicates=1, seed=seed).references
    wrong = next(row.value for row in exact if row.statistic == "wrong>0.99")
    yield Finding("0.42 v 0.6: P(P2 > 0.99), n = 1000", wrong, "0.148", right="0.14834")
    sizes = np.arange(1, 30_000)
    chance = _chance_of_strong_h2(0.42, 0.6, sizes)
    low, worst_n = sizes[chance <= 0.01], sizes[chance.argmax()]
    span = f"{low[low < worst_n].max() + 1} to {low[low > worst_n].min() - 1}"
    yield Finding("0.42 v 0.6: n with P(P2 > 0.99) > 0.01", span, "36 to 11611")
    yield Finding("0.42 v 0.6: the highest such chance", chance.max(), None, right="0.1647")
    yield Finding("0.4 v 0.42: the winner", str(ew.classify(FAIR_COIN.build(p2=0.42)).winner), "H2")


def _figure_2(_: int) -> Iterator[Finding]:
    cases = {
        "A1, coin: 0.5 twice": (FAIR_COIN.build(p1=0.5, p2=0.5), "good"),
        "A2, coin: 0.5 twice, truth 0.3": (FAIR_COIN.build(truth=0.3, p1=0.5, p2=0.5), "good"),
        "A3, coin: 0.4 to 0.6 v 0 to 1": (COIN_INTERVALS.build(), "good"),
        "C1, coin: 0.4 v 0.6": (FAIR_COIN.build(), "ugly"),
    }
    for label, (experiment, printed) in cases.items():
        yield Finding(label, ew.classify(experiment).behavior, printed)
    limit = ew.classify(COIN_INTERVALS.build()).models[0].mean_posterior
    yield Finding("A3, coin: the limit of P1, 5/6", limit, "0.8333")


def _figure_3a(seed: int) -> Iterator[Finding | Panel]:
    for title, p1 in (("3A(i) 0.4 v 0.6", 0.4), ("3A(ii) 0.42 v 0.6", 0.42)):
        result = ew.run(FAIR_COIN.build(p1=p1), n=1000, replicates=100_000, seed=seed)
        exact = next(row.value for row in result.references if row.statistic == "max>0.99")
        row = result.row("max>0.99")
        yield Finding(f"{title}: max>0.99", row.value, None, error=row.error, right=f"{exact:.5f}")
        yield Panel(title, result)


EXHIBITS = [
    Exhibit("yang-zhu", "problem-1", "the fair-coin paradox", _problem_1),
    Exhibit("yang-zhu", "fig-2", "the class of each case", _figure_2),
    Exhibit("yang-zhu", "fig-3a", "coins, simulated and exact", _figure_3a),
]
