"""The forecast, the classifier, `verify`, and plugins that have only a density."""

import math
from collections import Counter

import numpy as np
from measure import ROOT, Figure, benchmark, call, command
from scipy import special, stats
from simulation import posterior_rms, rate

import equallywrong as ew
from equallywrong.asymptotics.pseudo_true import fit_to_truth
from equallywrong.forecasts.forecast import predict
from equallywrong.testing.agreement import drawn_as_counts
from equallywrong.testing.verification import choices

EXAMPLES = ["counts_plugin/equallywrong_counts/__init__.py", "lifetimes.py", "regressions.py"]
# Yang and Zhu's (2018) Tables 1 and 2, simulated again with 40,000 data sets a row.
TABLES = {
    "star-4": (
        ["min<0.01", "min<0.05", "max>0.95", "max>0.99", "mean_min", "mean_max"],
        {
            10**3: [0.241, 0.557, 0.208, 0.080, 0.066, 0.755],
            10**4: [0.812, 0.926, 0.586, 0.418, 0.012, 0.895],
            10**5: [0.979, 0.993, 0.851, 0.774, 0.001, 0.964],
            10**6: [0.998, 0.999, 0.952, 0.926, 0.000, 0.989],
            10**7: [1.000, 1.000, 0.985, 0.976, 0.000, 0.996],
        },
    ),
    "star-4 --set internal=0.002": (
        ["best<0.01", "best<0.05", "wrong>0.95", "wrong>0.99"],
        {
            10**3: [0.097, 0.230, 0.122, 0.049],
            10**4: [0.255, 0.333, 0.267, 0.184],
            10**5: [0.107, 0.121, 0.117, 0.101],
            10**6: [0, 0, 0, 0],
            10**7: [0, 0, 0, 0],
        },
    ),
}


@benchmark
def forecast_tables():
    for problem, (statistics, table) in TABLES.items():
        line = f"forecast {problem} --n 1e3,1e4,1e5,1e6,1e7"
        timing = command(f"{line} --format json")
        found = {(row["n"], row["statistic"]): row["value"] for row in timing.json()["rows"]}
        worst = np.max(
            [
                abs(found[n, statistic] - value)
                for n, values in table.items()
                for statistic, value in zip(statistics, values, strict=True)
            ]
        )
        met = timing.seconds <= 2 and worst <= 0.015
        yield Figure(
            f"`{line}`", f"{timing.seconds:.2f} s", "2 s, 0.015", met, f"worst {worst:.4f}"
        )


def tied(problem, settings, rng, offset):
    """The settings, with one moved to a tie and then by the share `offset` of its range."""
    numeric = [setting for setting in problem.settings if isinstance(setting.default, float)]
    for setting in rng.permutation(numeric):
        values = [value for value in choices(setting) if math.isfinite(value)]
        low, high = min(values), max(values)
        try:
            tie = ew.find_tie(problem, setting.name, between=(low, high), settings=settings)
        except ew.InputError:
            continue
        step = math.copysign(offset * (high - low), (low + high) / 2 - tie.value)
        return settings | {setting.name: tie.value + step}
    return settings


def draw_problem(problems, rng):
    """A third are as drawn, a third tied, and a third nearly tied, where a tie can be found."""
    problem = problems[rng.integers(len(problems))]
    while True:
        options = {setting.name: choices(setting) for setting in problem.settings}
        settings = {name: values[rng.integers(len(values))] for name, values in options.items()}
        if kind := rng.integers(3):
            offset = 0 if kind == 1 else 10 ** rng.uniform(-3, -1.5)
            settings = tied(problem, settings, rng, offset)
        try:
            return problem.build(**settings)
        except ew.InputError:  # A combination that the problem refuses.
            continue


def disagreements(experiment, classification, seed):
    """Each statistic's distance from simulation, as a share of 0.015 plus four of its errors."""
    cheap = drawn_as_counts(experiment)
    replicates = 2000 if cheap and not experiment.name.startswith("your-tree") else 100
    n = int(np.clip(classification.horizon or 1e6, 1e5, 1e9)) if cheap else 1500
    expected = {
        (n, row.statistic): row.value for row in predict(fit_to_truth(experiment), n, seed).rows
    }
    # The class speaks of the limit, which only a truth that is drawn as counts can come near.
    if cheap and (classification.horizon or 0) < 1e9 and not classification.unresolved_gap:
        for model in classification.models:
            expected[10**11, f"mean:{model.name}"] = model.mean_posterior
        if classification.behavior in ("ugly", "decided"):
            expected[10**11, "mean_max"] = 1.0
    sizes = {n for n, _ in expected}
    seen = ew.run(experiment, n=sizes, replicates=replicates, methods=["posterior"], seed=seed)
    shares = {
        f"{statistic} at n={n:.2g}": abs((row := seen.row(statistic, n)).value - value)
        / (0.015 + 4 * row.error)
        for (n, statistic), value in expected.items()
    }
    return shares, sum(seen.failures.values())


@benchmark
def random_problems(seeds=range(200)):
    registry = ew.load_registry(ROOT / "examples" / file for file in EXAMPLES)
    problems = [problem for problem in registry.problems.values() if problem.build().fixed_truth]
    classes, worst, failures = Counter(), [], 0
    for seed in seeds:
        experiment = draw_problem(problems, np.random.default_rng(seed))
        classification = ew.classify(experiment)
        shares, failed = disagreements(experiment, classification, seed)
        near = (classification.horizon or 0) > 1e4
        classes["nearly tied" if near else classification.behavior] += 1
        failures += failed
        where = list(shares)[np.argmax(list(shares.values()))]  # Unlike `max`, it finds a NaN.
        worst.append(shares[where])
        if not worst[-1] <= 1 or failed:
            result = f"{where}: {worst[-1]:.2f} of the allowance; {failed} failed"
            yield Figure(f"`{experiment.name}`, seed {seed}", result, "1", False)
    yield Figure(
        f"{len(worst)} problems: " + ", ".join(f"{k} {name}" for name, k in classes.items()),
        f"{sum(share <= 1 for share in worst)} agree",
        "all, within 0.015 + 4 errors",
        np.max(worst) <= 1 and not failures,
        f"worst {np.max(worst):.2f} of the allowance; {failures} data sets failed",
    )


def negative_binomial(x, n, p, zeros=0):
    ways = special.gammaln(x + n) - special.gammaln(n) - special.gammaln(x + 1)
    plain = ways + n * np.log(p) + x * np.log1p(-p)
    if np.isscalar(zeros):
        return plain
    return np.where(x == 0, np.log(zeros + (1 - zeros) * p**n), np.log1p(-zeros) + plain)


def student(x, df, loc, scale):
    constant = -special.betaln(df / 2, 0.5) - np.log(scale * np.sqrt(df))
    return constant - (df + 1) / 2 * np.log1p(((x - loc) / scale) ** 2 / df)


def density_only(make, student_t, counts):
    """For 1 to 3 parameters: a model with that many, against one with one that rivals it."""
    wide, centre, chance = ew.Exponential(5), ew.Normal(0, 2), ew.Uniform(0, 1)
    fifty = np.arange(50)
    mass = stats.nbinom.pmf(fifty, 5, 0.28)
    truth = ew.Categorical(fifty, mass / mass.sum())
    rival = make("rival", counts, n=5.8, p=chance)
    models = [make("custom", counts, n=4.7, p=chance), make("custom", counts, n=wide, p=chance)]
    if make is ew.density_model:  # SciPy has no such family with three continuous parameters.
        models.append(make("custom", counts, n=wide, p=chance, zeros=chance))
    for model in models:
        yield ew.Comparison(truth, [model, rival]), "50 points", 2000
    rival = make("rival", student_t, df=5, loc=centre, scale=1.07)
    for df, scale in [(5, 0.93), (5, wide), (wide, wide)]:
        model = make("custom", student_t, df=df, loc=centre, scale=scale)
        yield ew.Comparison(stats.t(5), [model, rival]), "1,000 continuous", 100
    if make is ew.scipy_model:  # It has its own formula for Student's t, but not for this family.
        model = make("custom", stats.gennorm, beta=wide, loc=centre, scale=wide)
        yield ew.Comparison(stats.t(5), [model, rival]), "1,000 continuous, `gennorm`", 100


@benchmark
def plugin_throughput():
    for make, *families in [
        (ew.density_model, student, negative_binomial),
        (ew.scipy_model, stats.t, stats.nbinom),
    ]:
        for experiment, data, target in density_only(make, *families):
            speed, rms = rate(experiment, 1000, 2 * target), posterior_rms(experiment, 1000, 16)
            yield Figure(
                f"`{make.__name__}`, d = {len(experiment.models[0].parameters)}, {data}",
                f"{speed:,.0f} a second",
                f"{target:,}, RMS 0.002",
                speed >= target and rms <= 0.002,
                f"RMS {rms:.5f}",
            )


@benchmark
def verify():
    for problem in ew.load_registry().problems.values():
        seconds, result = call(ew.verify, problem)
        failed = "; ".join(outcome.detail for outcome in result.outcomes if outcome.detail)
        met = seconds <= 20 and result.passed
        yield Figure(
            f"`verify {problem.name}`", f"{seconds:.1f} s", "20 s", met, failed or "passes"
        )
