"""The verdict on models of different sizes, and on few censored observations."""

import numpy as np
from dependent_data import TABLES, at_most, share
from measure import Figure, benchmark

import equallywrong as ew
from verdict_data import (
    censored_lifetimes,
    counts_by_level,
    diagnosis_of,
    factor_models,
    factor_table,
    group_covariates,
    nested_regressions,
    tied_regressions,
    verdict_of,
)

POWER_UNDER_HALF_K = {
    (3, 1, 0.055): 0.857,
    (10, 6, 0.15): 0.986,
    (40, 6, 0.25): 1.0,
    (40, 6, 0.15): 0.981,
}
"""By levels, dispersion and effect: that of version 0.1.0 on these data."""


def real_factors(levels, dispersion, effect):
    rng = np.random.default_rng(1)
    return (
        factor_table(*counts_by_level(rng, 2000, levels, dispersion, effect)) for _ in range(TABLES)
    )


def factor_is_stable(data, *models, **options):
    result = diagnosis_of(data, *models, **options)
    return (result.winner, result.verdict) == ("factor", "stable")


@benchmark
def model_sizes():
    rng = np.random.default_rng(2032)
    for given in True, False:
        rates = [
            share(
                verdict_of(
                    factor_table(*counts_by_level(rng, n, levels, 6)),
                    parameters=[1, levels] if given else None,
                )
                == "stable"
                for _ in range(TABLES)
            )
            for levels, n in [(5, 300), (20, 2000), (50, 400), (50, 3000)]
        ]
        job = f"Random factor of 5 to 50 levels, {'with' if given else 'without'} `--parameters`"
        yield at_most(job, rates, 0.05)
    models = factor_models(8)
    sets = (np.transpose(counts_by_level(rng, 400, 8, 6)) for _ in range(100))
    rate = share(verdict_of(rows, models) == "stable" for rows in sets)
    yield at_most("The same with 8 levels, from 100 sets of raw observations", [rate], 0.05)
    for count, limit in (10, 0.1), (20, 0.06), (40, 0.06):
        rates = []
        for extra in count // 5, count // 2:
            sets = (group_covariates(rng, count, extra) for _ in range(TABLES))
            rates.append(
                share(verdict_of(t, parameters=k, groups=g) == "stable" for t, k, g in sets)
            )
        yield at_most(f"Useless covariates of {count} whole groups", rates, limit)
    for (levels, dispersion, effect), before in POWER_UNDER_HALF_K.items():
        rate = share(
            factor_is_stable(t, parameters=[1, levels])
            for t in real_factors(levels, dispersion, effect)
        )
        job = f"Real factor, {levels} levels, effects of {effect}, dispersion {dispersion}"
        yield Figure(
            job, f"{rate:.1%}", "10 points less", rate >= before - 0.1, f"{before:.1%} in 0.1.0"
        )

    rates = []
    for n, extra in (100, 3), (1000, 1), (1000, 10):
        sets = (nested_regressions(rng, n, extra) for _ in range(TABLES))
        results = [diagnosis_of(table, parameters=sizes) for table, sizes in sets]
        rates.append(share(r.verdict == "simpler" for r in results if r.models[0].posterior > 0.95))
    result = f"{min(rates):.1%} to {max(rates):.1%}"
    yield Figure("True smaller model above 0.95 is `simpler`", result, "90%", min(rates) >= 0.9)
    rates = []
    for n, extra, slope in (100, 1, 1), (200, 3, 0.5), (2000, 1, 0.2), (2000, 8, 1):
        sets = (tied_regressions(rng, n, extra, slope) for _ in range(TABLES))
        rates.append(share(verdict_of(t, parameters=k) in ("stable", "simpler") for t, k in sets))
    yield at_most("Tie of distinct sizes is `stable` or `simpler`", rates, 0.07)

    sizes = [50, 100, 200, 1000]
    found = ew.run(censored_lifetimes(), n=sizes, replicates=4000, methods=["calibrated"], seed=5)
    rates = [found.row("max>0.95", n=n).value for n in sizes]
    yield at_most("Censored tie, n = 50 to 1,000", rates, 0.06)
