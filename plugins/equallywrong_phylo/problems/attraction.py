"""The long-branch problems of Kolaczkowski and Thornton (2009). The true tree is ab|cd."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from equallywrong import (
    Array,
    Categorical,
    Comparison,
    InputError,
    Model,
    Prior,
    Problem,
    Setting,
    Theory,
    TrueDistribution,
)
from equallywrong_phylo.branch_priors import parse_independent_prior, prior_setting
from equallywrong_phylo.likelihood.quartets.heterotachy import ANALYSES, mixtures, partitioned
from equallywrong_phylo.likelihood.quartets.jukes_cantor import (
    class_of,
    pattern_classes,
    site_patterns,
)
from equallywrong_phylo.likelihood.quartets.small_trees import QUARTETS, quartet_trees

CITATION = "Kolaczkowski and Thornton (2009), PLoS ONE 4:e7891"


class _OfMixtures(Comparison):
    def require_fixed_truth(self, need: str) -> None:
        if need != "expected data":
            raise InputError(
                f"The theory gives no {need} for a mixture analysis, whose likelihoods have ridges "
                "and many modes. Run it, or set analysis=partitioned."
            )


def beside_ml(
    truth: TrueDistribution,
    models: Sequence[Model],
    *,
    resolved: bool = True,
    kind: type[Comparison] = Comparison,
    **options: Any,
) -> Comparison:
    """The paper's design: the posterior beside maximum likelihood, on 5,000 sites."""
    options = {"sizes": (5000,), "precision": 0.004, "methods": ("posterior", "ml"), **options}
    return kind(truth, models, generating="ab|cd" if resolved else None, **options)


def _two_classes(
    first: Sequence[float],
    second: Sequence[float],
    share: float,
    analysis: str,
    prior: Prior,
    **options: Any,
) -> Comparison:
    """Sites have the `first` branch lengths with probability `share`. The internal one leads."""
    options["resolved"] = first[0] > 0
    patterns, sizes = pattern_classes(4)
    probabilities = np.array(
        [site_patterns(QUARTETS[0], lengths).probabilities for lengths in (first, second)]
    )
    probabilities *= [[share], [1 - share]]
    if analysis == "partitioned":
        if not 0 < share < 1:
            raise InputError(
                f"A partitioned analysis needs two classes, so share cannot be {share:g}."
            )
        classes = np.repeat([0, 1], len(patterns))
        points = np.c_[np.tile(patterns, (2, 1)), classes].astype(np.uint32)
        truth = Categorical(points, probabilities.ravel(), np.tile(sizes, 2))
        return beside_ml(truth, partitioned(quartet_trees(prior), share), **options)
    truth = Categorical(patterns, probabilities.sum(axis=0), sizes)
    if analysis == "JC":
        return beside_ml(truth, quartet_trees(prior), **options)
    models = mixtures(quartet_trees(prior), int(analysis[-1]))
    return beside_ml(truth, models, precision=0.08, kind=_OfMixtures, **options)


def felsenstein_zone(
    long: float, short: float, internal: float, analysis: str, branch_prior: str
) -> Comparison:
    prior = parse_independent_prior(branch_prior, long=long, short=short, internal=internal)
    lengths = internal, long, short, long, short
    under_jc = Theory("decided", "ab|cd") if internal else Theory("bad")
    theory = under_jc if analysis == "JC" else Theory()
    return _two_classes(lengths, lengths, 0.5, analysis, prior, sizes=(5000, 50_000), theory=theory)


def heterotachy(
    share: float, long: float, short: float, internal: float, analysis: str, branch_prior: str
) -> Comparison:
    prior = parse_independent_prior(branch_prior, long=long, short=short, internal=internal)
    swapped, usual = (internal, short, long, short, long), (internal, long, short, long, short)
    return _two_classes(swapped, usual, share, analysis, prior)


def _f81(gc: float, length: float) -> tuple[Array, Array]:
    """Frequencies with this G+C, and the transitions of F81 at a rate of 1 for them."""
    frequencies = np.array([1 - gc, gc, gc, 1 - gc]) / 2
    kept = np.exp(-length / (1 - frequencies @ frequencies))
    return frequencies, kept * np.eye(4) + (1 - kept) * frequencies


def gc_convergence(
    rise: float, gc: float, long: float, short: float, internal: float, branch_prior: str
) -> Comparison:
    if not 0 <= gc + rise <= 1:
        raise InputError(
            f"G+C on the long branches, gc + rise, is {gc + rise:g}. It must lie in [0, 1]."
        )
    prior = parse_independent_prior(branch_prior, long=long, short=short, internal=internal)
    (root, middle), (_, far), (_, near) = _f81(gc, internal), _f81(gc + rise, long), _f81(gc, short)
    probabilities = np.einsum("u,uv,ua,ub,vc,vd->abcd", root, middle, far, near, far, near)
    patterns, sizes = pattern_classes(4)
    truth = Categorical(patterns, np.bincount(class_of(4), probabilities.ravel()), sizes)
    return beside_ml(truth, quartet_trees(prior), resolved=internal > 0)


def _lengths(internal: float) -> list[Setting]:
    return [
        Setting(
            "long",
            0.75,
            "The length of the branches to a and c.",
            "[0.0001, 5]",
            typical=(0.3, 0.9),
        ),
        Setting(
            "short", 0.05, "The length of those to b and d.", "[0.0001, 5]", typical=(0.02, 0.2)
        ),
        Setting(
            "internal", internal, "The internal branch of ab|cd.", "[0, 5]", typical=(0.005, 0.05)
        ),
    ]


_PRIOR = prior_setting("branch_prior", "uniform:10", "each branch")
_ANALYSIS = Setting(
    "analysis",
    "JC",
    "The model: one class of sites, a mixture of several, or two known classes.",
    ANALYSES,
    typical=("JC",),
)

FELSENSTEIN_ZONE = Problem(
    "felsenstein-zone",
    "A quartet with two long branches that are not sisters.",
    felsenstein_zone,
    [*_lengths(0.0), _ANALYSIS, _PRIOR],
    f"{CITATION}, Figs. 1 and 6",
)
GC_CONVERGENCE = Problem(
    "gc-convergence",
    "The Felsenstein zone, where G+C also rises on both long branches.",
    gc_convergence,
    [
        Setting(
            "rise", 0.3, "How far G+C rises on the long branches.", "[-1, 1]", typical=(0, 0.5)
        ),
        Setting("gc", 0.3, "The share of G and C elsewhere.", "(0, 1)", typical=(0.2, 0.5)),
        *_lengths(0.02),
        _PRIOR,
    ],
    f"{CITATION}, Fig. 2a",
)
HETEROTACHY = Problem(
    "heterotachy",
    "The Felsenstein zone, where some sites have the long and short branches swapped.",
    heterotachy,
    [
        Setting(
            "share",
            0.02,
            "The share of swapped sites; the other class has the rest.",
            "[0, 1]",
            typical=(0, 0.5),
        ),
        *_lengths(0.02),
        _ANALYSIS,
        _PRIOR,
    ],
    f"{CITATION}, Fig. 2b",
)
