"""`diagnose` on other programs' fits and on very many models."""

import importlib.util
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from measure import Figure, benchmark, process

import equallywrong as ew
from posteriors import Regression, all_subsets

DATA_SETS = 400
SCRIPT = """
import sys, time, numpy as np, equallywrong as ew
table, sizes = np.load(sys.argv[1]), np.load(sys.argv[2])
ew.diagnose(table, parameters=sizes)
print(time.process_time())
"""


@benchmark
def many_rivals():
    for n, models in (500, 1024), (500, 2**14), (250, 100_000):
        with tempfile.TemporaryDirectory() as folder:
            files = Path(folder, "table.npy"), Path(folder, "sizes.npy")
            for pair in zip(files, all_subsets(np.random.default_rng(0), n, models), strict=True):
                np.save(*pair)
            timing = process(sys.executable, "-c", SCRIPT, *files)
        job = f"{models:,} models × {n} rows"
        yield Figure(job, f"{float(timing.output):.1f} s of CPU", memory=timing.memory)


def _distinct(rng, n, slope=1.0):
    x, z, noise = rng.normal(size=(3, n))
    return (slope * x + z) / 2 + noise * np.sqrt(0.75), [x], [z]


def _nested(rng, n, extra):
    """Each extra coefficient gains, on average, just what estimating it costs."""
    x = rng.normal(size=(extra, n))
    return x.sum(axis=0) / np.sqrt(n) + rng.normal(size=n), [], x


@benchmark
def leave_one_out_level():
    rng = np.random.default_rng(0)
    for job, draw, tied in [
        ("Two equally wrong predictors, n = 100", lambda: _distinct(rng, 100), True),
        ("Nested by 1 parameter, n = 100", lambda: _nested(rng, 100, 1), True),
        ("Nested by 5 parameters, n = 100", lambda: _nested(rng, 100, 5), True),
        ("One predictor twice as strong, n = 100", lambda: _distinct(rng, 100, 2), False),
    ]:
        rates = np.zeros(3)
        for seed in range(DATA_SETS):
            y, *covariates = draw()
            fits = [Regression.sampled(y, *x, seed=2 * seed + k) for k, x in enumerate(covariates)]
            result = ew.diagnose([fit.matrix for fit in fits], methods=[], resamples=20)
            rates += [
                result.verdict == "stable",
                any(m.loo.elpd_diff > 2 * m.loo.elpd_diff_se for m in result.models),
                max(model.posterior for model in result.models) > 0.95,
            ]
        stable, two_errors, weight = rates / DATA_SETS
        beside = f"past 2 SE: {two_errors:.1%}; pseudo-BMA past 0.95: {weight:.1%}"
        yield Figure(
            job, f"{stable:.1%} stable", "6%" * tied, stable <= 0.06 if tied else None, beside
        )


@benchmark
def pymc_fits():
    if not importlib.util.find_spec("pymc"):
        yield Figure("Differences in elpd, against `az.compare`", "skipped: PyMC is not installed")
        return
    import arviz as az
    import pymc as pm

    y, (x,), (z,) = _distinct(np.random.default_rng(1), 200)
    fits = {}
    for name, covariate in {"x": x, "z": z, "sum": x + z}.items():
        with pm.Model(), warnings.catch_warnings(action="ignore"):
            mean = pm.Normal("a", 0, 2) + pm.Normal("b", 0, 2) * covariate
            pm.Normal("y", mean, pm.Exponential("sd", 1), observed=y)
            fits[name] = pm.sample(
                400, tune=200, chains=2, cores=1, random_seed=1, progressbar=False
            )
            pm.compute_log_likelihood(fits[name], progressbar=False)
    theirs = az.compare(fits, **({} if az.__version__ < "1" else {"round_to": "none"}))
    gap = max(
        abs(abs(theirs.loc[model.name, "elpd_diff"]) - model.loo.elpd_diff)
        for model in ew.diagnose(fits, methods=[]).models
    )
    job = f"Differences in elpd, against `az.compare` {az.__version__}"
    yield Figure(job, f"within {gap:.0e}", "0.001", gap < 0.001)
