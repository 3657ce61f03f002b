"""Kolaczkowski and Thornton's Figs. 5 and 6, which rest on their per-site formula."""

from collections.abc import Iterator, Sequence

import numpy as np

import equallywrong as ew
from equallywrong.extending import Chart, Finding, prior_predictive
from equallywrong_phylo.likelihood.quartets.jukes_cantor import pattern_classes
from equallywrong_phylo.problems.attraction import FELSENSTEIN_ZONE
from equallywrong_phylo.problems.discrete_prior import DISCRETE_PRIOR, TERMINALS

TRUE, ATTRACTED = "ab|cd", "ac|bd"


def claim(label: str, holds: bool, *, expected: bool = True) -> Finding:
    """One that the paper makes. It is refuted only if it was `expected` not to hold."""
    words = "no", "yes"
    return Finding(label, words[bool(holds)], "yes", right=words[expected], argued=True)


def _integrated(trees: Sequence[ew.Model], patterns: ew.Array) -> ew.Array:
    """(trees, patterns): each pattern's probability, averaged over the prior."""
    return np.array([prior_predictive(tree, patterns).mean(axis=0) for tree in trees])


def _per_site_ratio(experiment: ew.Comparison) -> float:
    """The paper's log Bayes factor for each site, for the long-branch tree over the true one."""
    expected = experiment.truth.expectation()
    true, attracted = _integrated(experiment.models[:2], expected.points)
    return float(expected.weights[0] @ np.log(attracted / true))


def figure_5(seed: int) -> Iterator[Finding | Chart]:
    cases = {
        f"{terminals} {internal}": ew.run(
            DISCRETE_PRIOR.build(terminals=terminals, internal=internal),
            expected_data=True,
            methods=["posterior", "per-site"],
            seed=seed,
        )
        for internal in ("0.1", "0.001")
        for terminals in TERMINALS
    }
    support = {
        m: [case.row(f"mean:{TRUE}", 5000, m).value for case in cases.values()]
        for m in ("posterior", "per-site")
    }
    for n, right in ((5000, "0.550"), (100_000, "0.983")):
        yield Finding(
            f"LSLS 0.001, n = {n:,}: P(true tree)",
            cases["LSLS 0.001"].row(f"mean:{TRUE}", n).value,
            None,
            right=right,
        )
    yield claim("the posterior picks a wrong tree", min(support["posterior"]) < 0.5, expected=False)
    yield claim("the per-site formula does", min(support["per-site"]) < 0.5)
    for internal, right in (("0.1", "0.033"), ("0.001", "0.051")):
        yield Finding(
            f"LSLS {internal}: its log ratio a site",
            _per_site_ratio(DISCRETE_PRIOR.build(internal=internal)),
            None,
            right=right,
        )
    yield Chart(
        "5: a true discrete prior, 5,000 sites",
        "long (L) and short (S) tips; internal branch",
        "support for the true tree",
        list(cases),
        support,
        "bars",
    )


def figure_6a(_: int) -> Iterator[Finding | Chart]:
    experiment = FELSENSTEIN_ZONE.build()
    expected, star = experiment.truth.expectation(), np.array([0, 0.75, 0.05, 0.75, 0.05])

    def surface(tree: ew.Model, changes: dict[tuple[int, ...], ew.Array]) -> ew.Array:
        """The log-likelihood of 5,000 expected sites, less that of the truth."""
        theta = list(star)
        for branches, values in changes.items():
            for branch in branches:
                theta[branch] = values
        at = tree.log_density(expected.points, np.array(np.broadcast_arrays(*theta))[..., None])
        return np.asarray(
            5000 * (at - tree.log_density(expected.points, star[:, None])) @ expected.weights[0]
        )

    axes = {
        "internal": ((0,), np.linspace(0, 0.05, 201)),
        "long": ((1, 3), np.linspace(0.7, 0.8, 61)),
        "short": ((2, 4), np.linspace(0.04, 0.06, 61)),
    }
    for name, (branches, values) in axes.items():
        curves = {
            tree.name: np.exp(surface(tree, {branches: values})) for tree in experiment.models
        }
        ratio = curves[ATTRACTED].sum() / curves[TRUE].sum()
        yield Finding(
            f"integrated over the {name} branches alone: {ATTRACTED} over {TRUE}",
            ratio,
            None if name == "internal" else "1.000",
        )
        yield Chart(
            f"6a: {name} branches",
            "length",
            "likelihood, relative to the star",
            values.tolist(),
            curves,
        )
    # The paths between taxa keep their lengths as far as they can, which follows the ridge.
    t0, short = np.linspace(0, 0.045, 61), np.linspace(0.044, 0.056, 61)
    height = np.exp(
        surface(experiment.models[1], {(0,): t0, (1, 3): 0.75 - t0, (2, 4): short[:, None]})
    )
    yield Chart(
        f"6a: {ATTRACTED}",
        "internal branch",
        "short branches",
        t0.tolist(),
        {"relative likelihood": height},
        "surface",
        short.tolist(),
    )


def figure_6b(_: int) -> Iterator[Finding | Chart]:
    experiment, patterns = FELSENSTEIN_ZONE.build(branch_prior="uniform:1"), pattern_classes(4)[0]
    names = [
        "".join("xyzw"[int(mask).bit_length() - 1] for mask in pattern) for pattern in patterns
    ]
    expected = ew.Batch(patterns, 1e6 * experiment.truth.expectation().weights)
    fixed = np.exp([ew.fit(tree, expected).pointwise[0] for tree in experiment.models])
    for title, probabilities, printed in (
        ("lengths fixed at their best", fixed, "0.333"),
        ("lengths integrated (uniform:1)", _integrated(experiment.models, patterns), None),
    ):
        support = dict(zip(experiment.names, probabilities / probabilities.sum(0), strict=True))
        share = support[ATTRACTED][names.index("xyxy")]
        yield Finding(f"{title}: xyxy's share for {ATTRACTED}", share, printed)
        yield Chart(f"6b: {title}", "", "one site's support", names, support, "bars")


def figure_6c(seed: int) -> Iterator[Finding | Chart]:
    ratios = {}
    for prior, right in (
        ("uniform:10", "0.0050"),
        ("uniform:1", "0.142"),
        ("exponential:0.1", "0.285"),
    ):
        ratios[prior] = _per_site_ratio(FELSENSTEIN_ZONE.build(branch_prior=prior))
        yield Finding(
            f"per-site formula, {prior}: log ratio a site", ratios[prior], None, right=right
        )
    sizes = [300, 1000, 3000, 10_000]
    result = ew.run(
        FELSENSTEIN_ZONE.build(), n=sizes, expected_data=True, methods=["posterior"], seed=seed
    )
    true = [
        np.log(result.row(f"mean:{ATTRACTED}", n).value / result.row(f"mean:{TRUE}", n).value)
        for n in sizes
    ]
    yield claim(
        "the log Bayes factor grows in proportion to n", true[-1] > 5 * true[1], expected=False
    )
    curves = {"per-site formula": ratios["uniform:10"] * np.array(sizes), "the Bayes factor": true}
    yield Chart(
        "6c: expected data",
        "sites",
        "log ratio for the long-branch tree",
        sizes,
        curves,
        "log-lines",
    )
