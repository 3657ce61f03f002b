"""Long-branch attraction."""

from measure import Figure, benchmark, command
from simulation import posterior_rms, rate, totals

import equallywrong as ew


@benchmark
def long_branch_paper():
    timing = command("reproduce kolaczkowski-thornton --format json")
    yield timing.figure("`reproduce kolaczkowski-thornton`", 60, totals(timing))
    mixture = "run heterotachy --set analysis=JC+H2 --replicates 4"
    yield command(mixture).figure(f"`{mixture}`")


@benchmark
def long_branch_rates():
    for problem, n, target in [
        ("felsenstein-zone", 500, 2000),
        ("felsenstein-zone", 5000, 2000),
        ("felsenstein-zone", 50_000, 2000),
        ("random-quartets", 5000, 500),
    ]:
        experiment = ew.experiment(problem)
        # Most random quartets leave no doubt, so it takes many to meet a few that do.
        count = 40 if experiment.fixed_truth else 400
        speed, rms = rate(experiment, n, 50_000), posterior_rms(experiment, n, count)
        yield Figure(
            f"`{problem}` n={n:,}, posterior and ml",
            f"{speed:,.0f} a second",
            f"{target:,} a second, RMS 0.002",
            speed >= target and rms <= 0.002,
            f"RMS {rms:.5f}",
        )
