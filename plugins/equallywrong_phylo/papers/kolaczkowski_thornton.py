"""The figures of Kolaczkowski and Thornton (2009), under JC with uniform:10 unless named."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import equallywrong as ew
from equallywrong.extending import Chart, Exhibit, Finding, Panel
from equallywrong_phylo.problems.attraction import FELSENSTEIN_ZONE, GC_CONVERGENCE, HETEROTACHY
from equallywrong_phylo.problems.random_quartets import RANDOM_QUARTETS

from .accuracy import METHODS, mean_and_error, needed_lengths, picks
from .per_site_figures import ATTRACTED, TRUE, claim, figure_5, figure_6a, figure_6b, figure_6c

_CLEAR = 3
"""The standard errors by which a difference must pass 0 to uphold a claim."""


def _simulated(
    label: str,
    result: "ew.Simulation",
    statistic: str,
    right: str | None = None,
    method: str = "posterior",
) -> Finding:
    row = result.row(statistic, method=method)
    return Finding(label, row.value, None, error=row.error, right=right, right_error=0.002)


def _wins(
    problem: ew.Problem, parameter: str, values: list[float], replicates: int, seed: int
) -> dict[str, dict[str, list[float]]]:
    """By tree and method, the proportion of wins on 5,000 sites at each value of a setting."""
    experiments = (problem.build(**{parameter: value}) for value in values)
    runs = [ew.run(e, n=5000, replicates=replicates, seed=seed) for e in experiments]
    return {
        tree: {m: [run.row(f"top:{tree}", method=m).value for run in runs] for m in METHODS}
        for tree in (TRUE, ATTRACTED)
    }


def _figure_1(seed: int) -> Iterator[Finding | Panel | Chart]:
    sizes, curves = [500, 5000, 50_000, 10**9], {}
    for prior, rights in (
        ("uniform:10", "0.618 0.640 0.647 0.651"),
        ("exponential:0.1", "0.710 0.672 0.658 0.651"),
    ):
        result = ew.run(
            FELSENSTEIN_ZONE.build(branch_prior=prior), n=sizes, expected_data=True, seed=seed
        )
        rows = [result.row(f"mean:{ATTRACTED}", n) for n in sizes]
        curves[prior] = [row.value for row in rows]
        for row, right in zip(rows, rights.split(), strict=True):
            label = f"expected data, {prior}, n = {row.n:,}: P({ATTRACTED})"
            printed = "1.000" if row.n == sizes[-1] else None
            yield Finding(
                label,
                row.value,
                printed,
                error=row.error,
                right=right,
                right_error=0.0005,
                argued=True,
            )
    yield Chart(
        "1: a star tree, expected data",
        "sites",
        "posterior of the long-branch tree",
        sizes,
        curves | {"no bias": [1 / 3] * 4},
        "log-lines",
    )

    zone = FELSENSTEIN_ZONE.build()
    star = ew.run(zone, n=10**8, replicates=20_000, methods=[*METHODS, "debiased"], seed=seed)
    top = f"top:{ATTRACTED}"
    yield _simulated("random data, large n: the long-branch tree wins", star, top, "0.727")
    yield _simulated("its mean posterior", star, f"mean:{ATTRACTED}", "0.570")
    yield _simulated("it wins by maximum likelihood", star, top, "0.306", "ml")
    for tree in star.models:
        yield _simulated(f"debiased: {tree} wins", star, f"top:{tree}", method="debiased")
    short = ew.run(zone, n=5000, replicates=10_000, methods=["posterior"], seed=seed)
    yield Panel("1: a star tree", short)

    lengths = [0.001, 0.005, 0.01, 0.015, 0.02, 0.03, 0.04, 0.06]
    accuracy = _wins(FELSENSTEIN_ZONE, "internal", lengths, 2000, seed)[TRUE]
    yield claim(
        "on a resolved tree, ML is right more often",
        all(np.greater(accuracy["ml"], accuracy["posterior"])[:6]),
    )
    yield Chart(
        "1: a resolved tree, 5,000 sites",
        "internal branch",
        "share of data sets right",
        lengths,
        accuracy,
    )
    long = ew.run(FELSENSTEIN_ZONE.build(internal=0.001), n=10**8, replicates=2000, seed=seed)
    yield _simulated("internal 0.001, 10⁸ sites: the true tree wins", long, f"top:{TRUE}")
    yield claim(
        "the posterior is inconsistent there", long.row(f"top:{TRUE}").value < 0.99, expected=False
    )


def _violation(
    problem: ew.Problem, parameter: str, highest: float, right: str, title: str, seed: int
) -> Iterator[Finding | Chart]:
    tie = ew.find_tie(problem, parameter, between=(0, highest)).value
    yield Finding(f"the {parameter} at which the wrong tree ties", tie, None, right=right)
    behavior = ew.classify(problem.build(**{parameter: tie})).behavior
    yield Finding("the class there", behavior, None, right="ugly")
    for side, winner in ((0.95, TRUE), (1.05, ATTRACTED)):
        result = ew.run(
            problem.build(**{parameter: side * tie}), n=10**8, replicates=500, seed=seed
        )
        yield _simulated(
            f"at {side} times that, 10⁸ sites: {winner} wins", result, f"top:{winner}", "1.000"
        )
    values = np.linspace(0, highest, 9).tolist()
    wins = _wins(problem, parameter, values, 1000, seed)
    kinds = {TRUE: "true tree", ATTRACTED: "long-branch tree"}
    methods = {"posterior": "posterior", "ml": "ML"}
    curves = {
        f"{kind} by {word}": wins[tree][method]
        for tree, kind in kinds.items()
        for method, word in methods.items()
    }
    advantage = np.subtract(wins[TRUE]["ml"], wins[TRUE]["posterior"])
    yield Finding(
        "ML's greatest advantage in accuracy", advantage.max(), None, error=0.5 / np.sqrt(1000)
    )
    yield claim("ML is the less sensitive", advantage.min() > -0.01 and advantage.max() > 0.05)
    across = {"rise": "rise in G+C on the long branches", "share": "share of swapped sites"}
    yield Chart(title, across[parameter], "share of wins", values, curves)


_figure_2a = partial(_violation, GC_CONVERGENCE, "rise", 0.64, "0.392", "2a: convergent G+C")
_figure_2b = partial(_violation, HETEROTACHY, "share", 0.08, "0.0284", "2b: heterotachy")


def _calibration(posterior: ew.Array) -> Iterator[Finding]:
    stated, right = posterior.max(axis=1), posterior.argmax(axis=1) == 0
    for low, high in ((0, 0.6), (0.6, 0.8), (0.8, 0.95), (0.95, 1)):
        in_bin = (low < stated) & (stated <= high)
        yield Finding(
            f"share right, of posteriors {low} to {high}",
            right[in_bin].mean(),
            None,
            error=np.sqrt((stated * (1 - stated))[in_bin].sum()) / in_bin.sum(),
            right=f"{stated[in_bin].mean():.4f}",
        )


def _figure_4(seed: int) -> Iterator[Finding | Chart]:
    rng = np.random.default_rng(seed)
    zones = "strong-felsenstein", "weak-felsenstein", "weak-inverse", "strong-inverse"
    found = {
        zone: picks(RANDOM_QUARTETS.build(zone=zone), 10_000, rng)
        for zone in ("all", *zones, "felsenstein", "inverse")
    }
    failures = sum(selections.failures for selections in found.values())
    yield Finding("data sets that failed", failures, None, right="0")
    yield from _calibration(found["all"].posterior)

    wrong = np.stack([1 - found[zone].wins[..., 0] for zone in zones], axis=1)
    excess, error = mean_and_error(wrong[0] - wrong[1])
    for zone, value, its_error in zip(zones, excess, error, strict=True):
        yield Finding(f"{zone}: the posterior's errors less ML's", value, None, error=its_error)
    yield claim("it errs more in the strong Felsenstein zone", excess[0] > _CLEAR * error[0])
    yield claim("and less in the strong inverse zone", excess[-1] < -_CLEAR * error[-1])
    names = "strong zone", "weak zone", "weak inverse", "strong inverse"
    error_rates = dict(zip(METHODS, map(mean_and_error, wrong), strict=True))
    yield Chart(
        "4a: Bayesian simulation",
        "Felsenstein zone, or its inverse",
        "share of data sets wrong",
        names,
        error_rates,
        "bars",
    )

    # The two longest branches are sisters in a third of the trees: in the inverse zone.
    joined = (2 * found["felsenstein"].wins[..., 1] + found["inverse"].wins[..., 0] - 1) / 3
    surplus = dict(zip(METHODS, map(mean_and_error, joined[:, None]), strict=True))
    for method, ((value,), (its_error,)) in surplus.items():
        yield Finding(f"{method} joins the two longest, less 1/3", value, None, error=its_error)
    value, its_error = mean_and_error(joined[0] - joined[1])
    yield Finding("the difference", value, None, error=its_error)
    yield claim("the posterior joins them more often than ML", value > _CLEAR * its_error)
    title = "4b: the two longest as sisters"
    yield Chart(title, "", "share inferred, less the true 1/3", [""], surplus, "bars")


def _table_s1(seed: int) -> Iterator[Finding | Chart]:
    """The mixture takes minutes, and is left to examples/complexity.py."""
    tried = [0.008, 0.012, 0.016, 0.02, 0.024]
    cases: dict[str, Callable[..., ew.Comparison]] = {
        "JC": FELSENSTEIN_ZONE.build,
        "needless partitions": partial(FELSENSTEIN_ZONE.build, analysis="partitioned"),
        "true partitions": partial(HETEROTACHY.build, share=0.5, analysis="partitioned"),
    }
    found = [needed_lengths(build, tried, 1000, seed) for build in cases.values()]
    for name, needs in zip(cases, found, strict=True):
        for method, (length, error) in zip(METHODS, needs.lengths.T, strict=True):
            yield Finding(f"{name}: {method} needs", length, None, error=error)
        yield Finding(f"{name}: their ratio", needs.ratio[0], None, error=needs.ratio[1])
    yield Finding("data sets that failed", sum(needs.failures for needs in found), None, right="0")
    lengths = np.array([needs.lengths for needs in found]).T
    series = dict(zip(METHODS, lengths, strict=True))
    yield Chart("S1: right in 90% of data sets", "", "internal branch", list(cases), series, "bars")


EXHIBITS = [
    Exhibit("kolaczkowski-thornton", name, title, compute)
    for name, title, compute in (
        ("fig-1", "the bias on a star tree, and on resolved ones", _figure_1),
        ("fig-2a", "convergent G+C", _figure_2a),
        ("fig-2b", "heterotachy", _figure_2b),
        ("fig-4", "Bayesian simulation", _figure_4),
        ("fig-5", "a true discrete prior", figure_5),
        ("fig-6a", "likelihood surfaces", figure_6a),
        ("fig-6b", "what each site pattern says", figure_6b),
        ("fig-6c", "the Bayes factor against n", figure_6c),
        ("table-s1", "the internal branch that is right nine times in ten", _table_s1),
    )
]
