"""Switch off each stage of the engine, and each allowance in its errors, on hard cases."""

import json
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np
from attrs import astuple, evolve
from measure import ROOT, Figure, benchmark, call
from scipy import special

import equallywrong as ew
from equallywrong.asymptotics.pseudo_true import fit_to_truth
from equallywrong.marginal import (
    evidence,
    importance_sampling,
    laplace,
    quadrature,
    quadrature_rules,
    shared_grid as grid,
)
from equallywrong.simulation.blocks import Block, Source
from equallywrong_phylo.branch_priors import parse_branch_prior
from equallywrong_phylo.likelihood.quartets.jukes_cantor import pattern_classes
from equallywrong_phylo.likelihood.quartets.small_trees import quartet_trees

TIGHT = ew.Tolerance(posterior=4e-4, log_marginal=np.inf)
CHECKED = 60
"""The data sets of a simulated block that are compared with a tighter run."""


def joined(parts):
    return ew.Evidence(*map(np.concatenate, zip(*(astuple(p) for p in parts), strict=True)))


def simulated(experiment, n, size, *, late=False, tolerance=ew.SIMULATION):
    """A block of a run: a function that integrates it, and reference posteriors with errors."""
    block = Source(fit_to_truth(experiment), n).analysis(Block(3, 10**5 * late, size), seed=7)
    right = ew.evidence(block.models, block.batch.take(slice(CHECKED)), tolerance=TIGHT, seed=1)
    return (
        lambda: evolve(block, tolerance=tolerance).evidence,
        right.posterior,
        right.posterior_error,
    )


def hard_quartets(tolerance, count):
    cases = json.loads((ROOT / "tests/plugins/phylo/data/hard_quartets.json").read_text())["cases"]

    def integrate():
        parts = [
            ew.evidence(
                quartet_trees(parse_branch_prior(case["branch_prior"])),
                ew.Batch(pattern_classes(4)[0], case["counts"]),
                tolerance=tolerance,
            )
            for case in cases[:count]
        ]
        return joined(parts)

    return integrate, np.array([case["posterior"] for case in cases[:count]]), 2e-4


def ridge(d, width, tolerance):
    """A parabolic ridge beside a rival of the same marginal likelihood, under several seeds."""

    def log_density(x, p0, p1, **rest):
        return 0 * x - ((p1 - p0**2) / width) ** 2 / 2 - sum(p**2 for p in rest.values()) / 2

    priors = {f"p{j}": ew.Normal(0, 10 if j == 1 else 1) for j in range(d)}
    z, weights = np.polynomial.hermite_e.hermegauss(80)
    along = np.exp(-(z**4) / 2 / (100 + width**2)) @ weights / weights.sum()
    exact = np.log(along * width / np.hypot(10, width)) - (d - 2) / 2 * np.log(2)
    models = [
        ew.density_model("ridge", log_density, **priors),
        ew.density_model("rival", lambda x: 0 * x + exact),
    ]

    def integrate():
        parts = [
            ew.evidence(models, ew.Batch([0.0], [1]), tolerance=tolerance, seed=seed)
            for seed in range(6)
        ]
        return joined(parts)

    return integrate, np.full((6, 2), 0.5), 0


def coin_models():
    def bernoulli(x, p):
        return np.log(np.where(x == 1, p, 1 - p))

    def funnel(x, a, b):
        return bernoulli(x[..., 0], special.expit(a * b)) + bernoulli(x[..., 1], special.expit(b))

    unit, pairs = ew.Normal(0, 1), np.indices([2, 2]).reshape(2, -1).T
    yield ew.Comparison(
        ew.Categorical(pairs, [0.15, 0.35, 0.15, 0.35]),
        [
            ew.density_model("funnel", funnel, a=ew.Normal(0, 3), b=unit),
            ew.density_model("plain", funnel, a=0, b=unit),
        ],
    )
    saturating = ew.density_model(
        "saturating", lambda x, t: bernoulli(x, 0.5 - np.exp(-t) / 2), t=ew.Exponential(100)
    )
    free = ew.density_model("free", bernoulli, p=ew.Uniform(0, 1))
    yield ew.Comparison(ew.Categorical([0, 1], [0.65, 0.35]), [saturating, free])


def cases():
    funnel, plateau = coin_models()
    mixture = ew.experiment("heterotachy", share=0.3, analysis="JC+H2")
    block = Source(fit_to_truth(mixture), 5000).analysis(Block(0, 0, 1), seed=7)
    return {
        "hard quartets": hard_quartets(ew.SIMULATION, 30),
        "hard quartets, precise": hard_quartets(ew.PRECISE, 8),
        "star, n = 100": simulated(ew.experiment("star-4"), 100, 400),
        "star, n = 1,000": simulated(ew.experiment("star-4"), 1000, 1000),
        "star, late": simulated(ew.experiment("star-4"), 1000, 10_000, late=True),
        "short star, late": simulated(ew.experiment("star-4", t=0.05), 1000, 10_000, late=True),
        "star, precise": simulated(ew.experiment("star-4"), 10_000, 60, tolerance=ew.PRECISE),
        "star, n = 300, precise": simulated(ew.experiment("star-4"), 300, 30, tolerance=ew.PRECISE),
        "long branches": simulated(ew.experiment("felsenstein-zone"), 500, 3000, late=True),
        "long branches, n = 1,500": simulated(
            ew.experiment("felsenstein-zone"), 1500, 2000, late=True
        ),
        "funnel": simulated(funnel, 300, 400),
        "plateau": simulated(plateau, 300, 400),
        "gentle ridge, d = 14": ridge(14, 1.5, ew.Tolerance(0.01, 0.05)),
        "thin ridge, d = 14": ridge(14, 0.3, ew.Tolerance(0.01, 0.05, 2**15)),
        "mixture": (lambda: evolve(block).evidence, np.empty((0, 3)), 0),
    }


def without(name):
    schedule_for = evidence.schedule_for

    def shorter(*arguments):
        # An idle stage keeps its place, so that the others keep their random numbers.
        stages = schedule_for(*arguments)
        off = [stage.name.startswith(name) for stage in stages]
        first = stages[place := off.index(False)]
        if isinstance(first.integrator, quadrature.Quadrature):  # It must take every data set.
            rule = evolve(first.integrator, most_points=np.inf, guesses=True)
            stages[place] = type(first)(first.name, rule)
        return [
            evolve(s, suits=nothing) if idle else s for s, idle in zip(stages, off, strict=True)
        ]

    return [patch.object(evidence, "schedule_for", shorter)]


def nothing(budget, pending):
    return np.zeros_like(pending)


def without_grid(place):
    on_grid = evidence.evidence

    def fewer(models, batch, *, grids=None, **options):
        kept = grids and evolve(grids, in_turn=grids.in_turn[place])
        return on_grid(models, batch, grids=kept, **options)

    return [patch("equallywrong.fitted.analysis.evidence", fewer)]


def switches():
    names = {
        stage.name: None
        for tolerance in (ew.SIMULATION, ew.PRECISE)
        for stage in evidence.schedule_for(5, tolerance)
    }
    return {
        "Every shared grid": without_grid(slice(0)),
        "The first grid": without_grid(slice(1, None)),
        "The later grids": without_grid(slice(1)),
        **{name: without(name) for name in [*names, "Antithetic", "moment matching"]},
        "Tail probes": [
            patch.object(quadrature, name, lambda _, mode, *__: np.zeros(len(mode.value)))
            for name in ("tail_mass", "far_tail_mass")
        ],
        "Extra rounds": [patch.object(importance_sampling, "_EXTRA_ROUNDS", 0)],
        "`UNCANCELLED`": [patch.object(module, "UNCANCELLED", 0) for module in (quadrature, grid)],
        "`_ERROR_PER_INTERACTION`": [patch.object(grid, "_ERROR_PER_INTERACTION", 0)],
        "`_MISSED_PER_VARIANCE`": [patch.object(quadrature_rules, "_MISSED_PER_VARIANCE", 0)],
        "`_SLOPE_WIDTH`": [patch.object(laplace, "_SLOPE_WIDTH", 0)],
        "`_ERROR_PER_GROWTH`": [patch.object(importance_sampling, "_ERROR_PER_GROWTH", 0)],
    }


def outcome(integrate, right, right_error):
    """Seconds, failures, and posteriors that are off by more than three stated errors."""
    seconds, found = call(integrate)
    if seconds < 0.3:
        seconds = min(seconds, *(call(integrate)[0] for _ in range(2)))
    off = abs(found.posterior[: len(right)] - right)
    allowed = 3 * np.hypot(found.posterior_error[: len(right)], right_error) + 1e-6
    return seconds, int(found.failed.sum()), int((off > allowed).any(axis=1).sum())


@benchmark
def stages():
    hard = cases()
    usual = {name: outcome(*case) for name, case in hard.items()}
    seconds, failed, outside = np.sum(list(usual.values()), axis=0)
    yield Figure(
        "Nothing off", f"{seconds:.1f} s", accuracy=f"{failed:.0f} failed, {outside:.0f} outside"
    )
    for switch, patches in switches().items():
        with ExitStack() as stack:
            for one in patches:
                stack.enter_context(one)
            found = usual | {
                name: outcome(*case)
                for name, case in hard.items()
                if name != "mixture" or switch == "SMC"  # It meets no other stage.
            }
        ratios = {name: found[name][0] / usual[name][0] for name in hard}
        slowest = max(ratios, key=ratios.get)
        _, failed, outside = np.sum(list(found.values()), axis=0)
        yield Figure(
            switch,
            f"{ratios[slowest]:.1f} × on {slowest}",
            accuracy=f"{failed:.0f} failed, {outside:.0f} outside",
        )
