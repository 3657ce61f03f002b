"""Simulation and the engine."""

import json
from functools import cache

import numpy as np
from measure import ROOT, Figure, benchmark, call, command
from peers import mrbayes_quartet

import equallywrong as ew
from equallywrong.asymptotics.pseudo_true import fit_to_truth
from equallywrong.simulation.blocks import Block, Source
from equallywrong_phylo.branch_priors import parse_branch_prior
from equallywrong_phylo.likelihood.quartets.jukes_cantor import pattern_classes
from equallywrong_phylo.likelihood.quartets.small_trees import quartet_trees


def posterior_rms(experiment, n, count=40):
    """The error of a simulation's posteriors, against the engine at a far tighter tolerance.

    It is the larger of that in a run's first blocks and that in later ones, which share grids.
    """
    return np.max([_rms(experiment, n, Block(0, start, count // 4)) for start in (0, 10**6)])


def _rms(experiment, n, block):
    source, errors = Source(fit_to_truth(experiment), n), []
    for seed in range(4):
        analysis = source.analysis(block, seed)
        tight = ew.Tolerance(posterior=2e-4, log_marginal=0.01)
        precise = ew.evidence(experiment.models, analysis.batch, tolerance=tight)
        errors.append(analysis.evidence.posterior - precise.posterior)
    return np.sqrt(np.mean(np.square(errors)))


def rate(experiment, n, replicates, **options):
    """Data sets a second, through `run`."""
    seconds, result = call(ew.run, experiment, n=n, replicates=replicates, seed=11, **options)
    assert not any(result.failures.values()), result.failures
    return replicates / seconds


@cache
def mrbayes_seconds():
    counts = ew.experiment("star-4").truth.draw(np.random.default_rng(5), 1000, 1).weights[0]
    return min(mrbayes_quartet(counts.astype(int))[0] for _ in range(2))


def totals(timing):
    return ", ".join(f"{count} {status}" for status, count in timing.json()["totals"].items())


@benchmark
def papers():
    timing = command("reproduce yang-zhu --format json")
    yield timing.figure("`reproduce yang-zhu`", 20, totals(timing))
    table = "run star-4 --n 1e3,1e4,1e5,1e6,1e7 --replicates 1000"
    yield command(table).figure(f"`{table}`", 2)
    many = "run star-4 --n 1e4 --replicates 1e6"
    yield command(many).figure(f"`{many}`", memory_limit=500)


@benchmark
def quartets_beside_mrbayes():
    yield Figure("MrBayes, one quartet of 1,000 sites", f"{mrbayes_seconds():.2f} s")
    timing = command(f"{(line := 'run star-4 --n 1e3 --replicates 1e6')} --format json")
    ratio = 1e6 / timing.seconds * mrbayes_seconds()
    result = f"{timing.seconds:.2f} s, {ratio:,.0f} × MrBayes"
    yield Figure(f"`{line}`, with start-up", result, "300,000 ×", ratio >= 3e5, "", timing.memory)
    ew.run(ew.experiment("star-3"), n=100, replicates=1)  # The first run imports parts of SciPy.
    for settings, n in [
        ({}, 10**3),
        ({}, 10**5),
        ({}, 10**9),
        ({"t": 0.35, "alpha": 2, "internal": 0.004}, 10**3),
        ({"t": 0.15, "alpha": 0.6, "branch_prior": "uniform:10"}, 10**3),
        ({"t": 0.1, "alpha": "inf"}, 10**3),
        ({"t": 0.05}, 10**3),
        ({"t": 0.05}, 10**4),
        ({"t": 0.27, "alpha": 0.45, "internal": 0.007}, 2500),
    ]:
        experiment = ew.experiment("star-4", **settings)
        speed, rms = rate(experiment, n, 100_000), posterior_rms(experiment, n, 400)
        ratio = speed * mrbayes_seconds()
        shown = " ".join(f"{key}={value}" for key, value in settings.items())
        target = 100_000 if settings else 300_000
        yield Figure(
            f"`star-4` {shown} n={n:,}",
            f"{speed:,.0f} a second, {ratio:,.0f} × MrBayes",
            f"{target:,} ×, RMS 0.001",
            ratio >= target and rms <= 0.001,
            f"RMS {rms:.5f}",
        )


@benchmark
def hard_quartets():
    for name in ("quartets", "hard_quartets"):
        cases = json.loads((ROOT / f"tests/plugins/phylo/data/{name}.json").read_text())["cases"]
        total, rows, failed = 0, [], 0
        for case in cases:
            trees = quartet_trees(parse_branch_prior(case["branch_prior"]))
            seconds, found = call(
                ew.evidence, trees, ew.Batch(pattern_classes(4)[0], case["counts"])
            )
            total += seconds
            failed += found.failed[0]
            stated = found.log_marginal_error[0]
            off = abs(found.log_marginal[0] - case["log_marginal"])
            inside = off <= 3 * np.hypot(stated, case["log_marginal_error"])
            rows.append([abs(found.posterior[0] - case["posterior"]), off, stated, inside])
        (posterior, marginal, stated, _), inside = np.max(rows, (0, 2)), np.mean(rows, (0, 2))[3]
        yield Figure(
            f"{len(cases)} {name.replace('_', ' ')}",
            f"{total / len(cases):.2f} s each",
            "0.005, 0.02, 0.01, 95%",
            posterior <= 0.005
            and marginal <= 0.02
            and stated <= 0.01
            and inside >= 0.95
            and not failed,
            f"worst posterior {posterior:.4f}, log marginal {marginal:.4f}, stated error "
            f"{stated:.4f}; {inside:.0%} inside three errors; {failed} failed",
        )
