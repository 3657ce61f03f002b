"""The Gaussian part of Yang and Zhu (2018)."""

import math
from collections.abc import Iterator

import numpy as np

import equallywrong as ew
from equallywrong.extending import Exhibit, Finding, Panel
from equallywrong_gaussian.balance import (
    BALANCE_SIGN,
    BALANCE_VARIANCE,
    sign_cdf,
    tying_precision,
    variance_cdf,
)
from equallywrong_gaussian.lines import CASES, GAUSSIAN_LINES
from equallywrong_gaussian.truth import StandardNormal

_TAU2 = 2.586666


def _figure_2(_: int) -> Iterator[Finding]:
    for case, (about, _theory) in CASES.items():
        if printed := {"A": "good", "B": "bad", "C": "ugly"}.get(case[0]):
            yield Finding(
                f"{case}: {about}", ew.classify(GAUSSIAN_LINES.build(case=case)).behavior, printed
            )


def _problem_2(_: int) -> Iterator[Finding]:
    for label, tau in (("1/9", 1 / 9), ("1", 1), ("9", 9)):
        result = ew.classify(BALANCE_SIGN.build(tau=tau))
        yield Finding(f"τ = {label}: the class", result.behavior, "bad")
        yield Finding(f"τ = {label}: μ*", result.models[0].best_fit["mu"], "0.0000")


def _problem_3(seed: int) -> Iterator[Finding]:
    yield Finding(
        "τ2 that ties with τ1 = 0.25", tying_precision(0.25), "2.586666", right="2.5866630"
    )
    tie = ew.classify(BALANCE_VARIANCE.build())
    yield Finding("the class", tie.behavior, "ugly")
    first = tie.models[0]
    yield Finding("H1's share of wins", first.win_share, "0.500", error=first.win_share_error)
    label, printed, right = "τ1 = 0.3, n = 100: P(P2 > 0.99)", "0.0504", "0.2520"
    yield Finding(
        f"{label}, quadrature", variance_cdf(0.01, 0.3, _TAU2, 1, 100), printed, right=right
    )
    experiment = BALANCE_VARIANCE.build(tau1=0.3, tau2=_TAU2)
    row = ew.run(experiment, n=100, replicates=40_000, seed=seed).row("wrong>0.99")
    yield Finding(f"{label}, simulated", row.value, printed, error=row.error, right=right)

    scatter = 5 * StandardNormal().draw(np.random.default_rng(seed), 5, 10_000).points.var(axis=1)
    label = "degrees of freedom of ns², less n"
    yield Finding(label, scatter.mean() - 5, "-2.0", error=scatter.std() / 100, right="-1.0")
    gap = ew.classify(experiment).pairs[0].gap
    drift = ew.split_bayes_factor(experiment, "H1", "H2", n=10**6, seed=seed).terms[2].mean
    order = "n(D2 - D1)" if drift * gap > 0 else "n(D1 - D2)"
    yield Finding("SI eq. 2: the mean of log M1/M2", order, "n(D1 - D2)", right="n(D2 - D1)")


def _figure_3b(seed: int) -> Iterator[Finding | Panel]:
    for label, tau in (("1/9", 1 / 9), ("1", 1), ("9", 9)):
        result = ew.run(BALANCE_SIGN.build(tau=tau), n=1000, replicates=100_000, seed=seed)
        (counts,) = result.histograms.values()
        for share in (0.05, 0.25):
            found = counts[: round(share * len(counts))].sum() / counts.sum()
            exact = float(sign_cdf(share, tau, 1, 1000))
            error = math.sqrt(exact * (1 - exact) / counts.sum())
            yield Finding(f"τ = {label}: P(P1 < {share})", found, f"{exact:.5f}", error=error)
        yield Panel(f"3B τ = {label}", result)


def _figure_3c(seed: int) -> Iterator[Finding | Panel]:
    for title, tau1 in (("3C(i) τ1 = 0.25", 0.25), ("3C(ii) τ1 = 0.3", 0.3)):
        result = ew.run(
            BALANCE_VARIANCE.build(tau1=tau1, tau2=_TAU2), n=100, replicates=100_000, seed=seed
        )
        exact = [row.value for row in result.references if row.statistic == "max>0.99"][-1]
        row = result.row("max>0.99")
        yield Finding(f"{title}: max>0.99", row.value, None, error=row.error, right=f"{exact:.5f}")
        yield Panel(title, result)


def _order(first_sd: float, last_sd: float, first_mean: float, last_mean: float) -> str:
    """A term that is bounded has order 1, even if it fades. One of order 0 is only rounding."""
    if last_sd > 30 * first_sd + 1:
        return "√n"
    if abs(last_mean - first_mean) > 2:
        return "log n"
    return "1" if first_sd + abs(first_mean) > 1e-6 else "0"


def _table_s1(seed: int) -> Iterator[Finding]:
    """The orders that the classifier gives, and those seen as n goes from 10⁴ to 10⁸."""
    rows = {
        "indistinct, d1 = d2": ("B3", "1, 1, 0", "bad"),
        "indistinct, d1 ≠ d2": ("point-on-line", "log n, 1, 0", "decided"),
        "distinct, d1 = d2": ("C3", "1, 1, √n", "ugly"),
        "distinct, d1 ≠ d2": ("point-off-line", "log n, 1, √n", "ugly"),
    }
    for label, (case, orders, behavior) in rows.items():
        experiment = GAUSSIAN_LINES.build(case=case)
        result = ew.classify(experiment)
        yield Finding(f"{label}: the class", result.behavior, behavior)
        yield Finding(f"{label}: ΔA, ΔB, ΔC in theory", ", ".join(result.pairs[0].orders), orders)
        small, large = (
            ew.split_bayes_factor(experiment, "H1", "H2", n=n, seed=seed).terms[:3]
            for n in (10**4, 10**8)
        )
        seen = [
            _order(before.sd, after.sd, before.mean, after.mean)
            for before, after in zip(small, large, strict=True)
        ]
        yield Finding(f"{label}: ΔA, ΔB, ΔC simulated", ", ".join(seen), orders)


EXHIBITS = [
    Exhibit("yang-zhu", "fig-2", "the class of each case", _figure_2),
    Exhibit("yang-zhu", "problem-2", "the sign of a balance's bias", _problem_2),
    Exhibit("yang-zhu", "problem-3", "two wrong variances", _problem_3),
    Exhibit("yang-zhu", "fig-3b", "the sign of a bias, simulated and by eq. 4", _figure_3b),
    Exhibit("yang-zhu", "fig-3c", "two variances, simulated and by SI eq. 14", _figure_3c),
    Exhibit("yang-zhu", "table-s1", "the orders of the log Bayes factor's terms", _table_s1),
]
