"""The trees of Yang and Zhu (2018). Reference values come from 40,000 data sets a row."""

import math
from collections.abc import Iterator, Sequence

import equallywrong as ew
from equallywrong.extending import Exhibit, Finding, Panel
from equallywrong_phylo.problems.stars import STAR_3, STAR_4

_REPLICATES, _IN_PAPER, _IN_REFERENCE = 12_000, 1000, 40_000

# For each n: the printed row, and the reference row.
_TABLE_1_COLUMNS = "min<0.01", "min<0.05", "max>0.95", "max>0.99", "mean_min", "mean_max"
_TABLE_1 = {
    10**3: ("0.234 0.550 0.205 0.079 0.067 0.75", "0.241 0.557 0.208 0.080 0.066 0.755"),
    10**4: ("0.812 0.931 0.606 0.450 0.011 0.89", "0.812 0.926 0.586 0.418 0.012 0.895"),
    10**5: ("0.979 0.992 0.853 0.773 0.001 0.96", "0.979 0.993 0.851 0.774 0.001 0.964"),
    10**6: ("1.000 1.000 0.953 0.919 0.000 0.98", "0.998 0.999 0.952 0.926 0.000 0.989"),
    10**7: ("0.999 1.000 0.982 0.970 0.000 0.99", "1.000 1.000 0.985 0.976 0.000 0.996"),
}
_TABLE_2_COLUMNS = "best<0.01", "best<0.05", "wrong>0.95", "wrong>0.99"
_TABLE_2 = {
    10**3: ("0.083 0.225 0.113 0.038", "0.097 0.230 0.122 0.049"),
    10**4: ("0.250 0.337 0.266 0.166", "0.255 0.333 0.267 0.184"),
    10**5: ("0.102 0.120 0.115 0.097", "0.107 0.121 0.117 0.101"),
    10**6: ("0.000 0.000 0.000 0.000", "0.000 0.000 0.000 0.000"),
    10**7: ("0.000 0.000 0.000 0.000", "0.000 0.000 0.000 0.000"),
}
_FIGURE_4_COLUMNS = "max>0.95", "max>0.99", "mean_max", "mean_min"
_FIGURE_4 = {
    "4A": (STAR_3, math.inf, 10**3, "0.038 0.007 0.623 0.135"),
    "4A′": (STAR_3, math.inf, 10**5, "0.043 0.009 0.632 0.130"),
    "4B": (STAR_3, 1, 10**3, "0.031 0.005 0.615 0.139"),
    "4B′": (STAR_3, 1, 10**5, "0.035 0.006 0.622 0.135"),
    "4C": (STAR_4, 1, 10**3, "0.208 0.080 0.755 0.066"),
    "4C′": (STAR_4, 1, 10**5, "0.851 0.774 0.964 0.001"),
}


def _row(
    label: str, result: "ew.Simulation", columns: Sequence[str], printed: str | None, right: str
) -> Iterator[Finding]:
    for j, statistic in enumerate(columns):
        row = result.row(statistic)
        yield Finding(
            f"{label}: {statistic}",
            row.value,
            printed.split()[j] if printed else None,
            error=row.error,
            printed_error=row.error * math.sqrt(_REPLICATES / _IN_PAPER),
            right=right.split()[j],
            right_error=row.error * math.sqrt(_REPLICATES / _IN_REFERENCE),
        )


def _table_1(seed: int) -> Iterator[Finding]:
    results = [ew.run(STAR_4.build(), n=n, replicates=_REPLICATES, seed=seed) for n in _TABLE_1]
    for result, (n, claims) in zip(results, _TABLE_1.items(), strict=True):
        yield from _row(f"n = {n:,}", result, _TABLE_1_COLUMNS, *claims)
    second = float(_TABLE_1[10**4][0].split()[0])
    nearest = min(
        (result.row("min<0.01") for result in results), key=lambda r: abs(r.value - second)
    )
    yield Finding("the n that fits the second row", nearest.n, "100000", right="10000")


def _table_2(seed: int) -> Iterator[Finding]:
    experiment = STAR_4.build(internal=0.002)
    for n, claims in _TABLE_2.items():
        result = ew.run(experiment, n=n, replicates=_REPLICATES, seed=seed)
        yield from _row(f"n = {n:,}", result, _TABLE_2_COLUMNS, *claims)
    theory = ew.classify(experiment)
    yield Finding("the winner", str(theory.winner), "ab|cd")
    yield Finding("D of the true tree", theory.models[0].divergence, None, right="0.0197272")
    yield Finding("D of a wrong tree", theory.models[1].divergence, None, right="0.0200539")
    yield Finding("C", theory.pairs[0].variance, None, right="0.0058504")


def _figure_1(_: int) -> Iterator[Finding]:
    for label, problem, parameters in (("A, rooted", STAR_3, "2"), ("B, unrooted", STAR_4, "5")):
        trees = problem.build().models
        yield Finding(f"{label}: {', '.join(tree.name for tree in trees)}", len(trees), "3")
        yield Finding(f"{label}: parameters of each", len(trees[0].parameters), parameters)


def _figure_4(seed: int) -> Iterator[Finding | Panel]:
    for label, (problem, alpha, n, right) in _FIGURE_4.items():
        result = ew.run(problem.build(alpha=alpha), n=n, replicates=_REPLICATES, seed=seed)
        yield from _row(label, result, _FIGURE_4_COLUMNS, None, right)
        yield Panel(f"{label} {problem.name}, α = {alpha}", result)


def _cases(_: int) -> Iterator[Finding]:
    a, b, c = (ew.classify(e) for e in (STAR_3.build(), STAR_3.build(alpha=1), STAR_4.build()))
    for case, result, printed in (("A", a, "bad"), ("B", b, "bad"), ("C", c, "ugly")):
        yield Finding(f"case {case}: the class", result.behavior, printed)
    for case, result, name, printed, right in (
        ("A", a, "t0", "0.00000", None),
        ("A", a, "t1", "0.20000", None),
        ("B", b, "t0", "0.00000", None),
        ("B", b, "t1", "0.16441", "0.164364"),
        ("C", c, "t0", "0.01037", "0.010374"),
        ("C", c, "t_a", "0.16409", "0.164208"),
    ):
        yield Finding(
            f"case {case}: {name}*", result.models[0].best_fit[name], printed, right=right
        )
    yield Finding("case B: D", b.models[0].divergence, None, right="0.0070511")
    yield Finding("case C: D", c.models[0].divergence, None, right="0.0196772")
    yield Finding("case C: C", c.pairs[0].variance, None, right="0.0052093")
    tree = c.models[0]
    yield Finding(
        "case C: a tree's share of wins", tree.win_share, "0.333", error=tree.win_share_error
    )


EXHIBITS = [
    Exhibit("yang-zhu", "fig-1", "the trees", _figure_1),
    Exhibit("yang-zhu", "fig-4", "posteriors on a star tree", _figure_4),
    Exhibit("yang-zhu", "star-trees", "classes and best fits", _cases),
    Exhibit("yang-zhu", "table-1", "extreme posteriors on a star tree", _table_1),
    Exhibit("yang-zhu", "table-2", "strong support for wrong trees", _table_2),
]
