"""The speed of `select`, and the level and power of its verdict."""

import tempfile
from pathlib import Path

import numpy as np
from dependent_data import at_most
from measure import Figure, benchmark, command

from equallywrong_regression import select
from regression_data import brute_force, linear, named, strong, tie

FOR_LEVEL, FOR_POWER = 300, 500
"""Data sets a row."""
TIES = {
    "n = 100, correlation 0.9, t = 1": (100, 0.9, 1),
    "n = 1,000, correlation 0.3, t = 2": (1000, 0.3, 2),
    "n = 1,000, correlation 0.9, t = 2": (1000, 0.9, 2),
    "n = 1,000, correlation 0.99, t = 2": (1000, 0.99, 2),
    "n = 1,000, correlation 0.9, t = 3": (1000, 0.9, 3),
    "n = 1,000, correlation 0.9, t = 2, cubic": (1000, 0.9, 2, True),
    "n = 5,000, correlation 0.99, t = 2": (5000, 0.99, 2),
}
STRONG = {
    "n = 100, 5 predictors": (100, 5),
    "n = 500, 10 predictors": (500, 10),
    "n = 500, 10 predictors, correlation 0.7": (500, 10, 0.7),
    "n = 500, 10 predictors, correlation 0.5, others of t = 2 to 5": (500, 10, 0.5, (2, 3, 4, 5)),
    "n = 5,000, 5 predictors": (5000, 5),
}


def selected(table, **options):
    return select(table, "y", resamples=100, **options)


def tie_figure(job, tables, **options):
    pairs = [selected(table, **options).predictors[:2] for table in tables]
    stable = np.mean([any(one.verdict == "stable" for one in pair) for pair in pairs])
    posterior, bagged = (
        np.mean([any(getattr(one, key) > 0.95 for one in pair) for pair in pairs])
        for key in ("posterior", "bagged")
    )
    beside = f"posterior {100 * posterior:.1f}%, bagged {100 * bagged:.1f}%"
    return at_most(f"Tie, {job}", [stable], 0.06, beside)


def whole_groups(rng, groups, size, useless):
    """Useless predictors of whole groups, which differ in their means."""
    x, effects = np.split(rng.normal(size=(groups, useless + 1)).repeat(size, axis=0), [-1], axis=1)
    return named(x, effects[:, 0] + rng.normal(size=groups * size))


@benchmark
def selection_level():
    rng, each = np.random.default_rng(2040), range(FOR_LEVEL)
    for job, settings in TIES.items():
        yield tie_figure(job, (tie(rng, *settings) for _ in each))
    for groups, told in (10, True), (40, False):
        yield tie_figure(
            f"n = 1,000, correlation 0.9, t = 2, {groups} groups, {'told' if told else 'not told'}",
            (tie(rng, 1000, 0.9, 2, groups=groups) for _ in each),
            groups=np.arange(1000) * groups // 1000 if told else None,
        )
    labels = np.arange(20).repeat(30)
    results = [selected(whole_groups(rng, 20, 30, 5), groups=labels).predictors for _ in each]
    stable = np.mean([any(one.verdict == "stable" for one in found) for found in results])
    posterior = np.mean([any(one.posterior > 0.95 for one in found) for found in results])
    job = "Any of 5 useless predictors of 20 whole groups"
    yield at_most(job, [stable], 0.06, f"posterior {100 * posterior:.1f}%")


@benchmark
def selection_power():
    rng = np.random.default_rng(2041)
    for job, settings in STRONG.items():
        verdicts = [selected(strong(rng, *settings))["x1"].verdict for _ in range(FOR_POWER)]
        power = np.mean(np.equal(verdicts, "stable"))
        yield Figure(f"t = 7, {job}", f"{100 * power:.1f}%", "90%", power >= 0.9)


@benchmark
def selection_speed():
    rng = np.random.default_rng(2042)
    jobs = [
        ("10 predictors, 1,000 resamples", linear(rng, 500, 10, [0.3] * 3), "", 2),
        ("20 predictors, 3 of them real", linear(rng, 500, 20, [0.3] * 3), "", 10),
        ("20 predictors, nothing to prune", linear(rng, 50, 20, []), "--model-prior uniform", 10),
        ("25 predictors, 3 of them real", linear(rng, 500, 25, [0.3] * 3), "", None),
        ("10 predictors, 100,000 rows", linear(rng, 100_000, 10, [0.3] * 3), "", None),
    ]
    with tempfile.TemporaryDirectory() as folder:
        for job, table, options, limit in jobs:
            file, values = Path(folder, "table.csv"), np.column_stack(list(table.values()))
            np.savetxt(file, values, delimiter=",", header=",".join(table), comments="")
            timing, accuracy = command(f"select --response y --format json {options}", file), ""
            if values.shape == (500, 11):
                exact = brute_force(table)[1]
                found = timing.json()["predictors"]
                error = max(abs(one["posterior"] - exact[one["name"]]) for one in found)
                accuracy = f"{error:.0e} from brute force"
            yield timing.figure(f"`select`, {job}", limit, accuracy)
