"""Level and power of each method, the honesty of the verdict, and the speed of resampling."""

import tempfile
from pathlib import Path

import numpy as np
from measure import COMMAND, ROOT, Figure, benchmark, call, command, process
from peers import iqtree_au
from scipy import stats

import equallywrong as ew
from equallywrong.asymptotics.pseudo_true import fit_to_truth
from equallywrong.diagnosis.adequacy import check_fit
from equallywrong.diagnosis.flips import flip_chances
from equallywrong.extending import Analysis

SIZES = [10**k for k in range(2, 8)]


def ties():
    """Built-in ties of every class, at default and other settings."""
    for name in (
        "fair-coin",
        "coin-intervals",
        "balance-sign",
        "balance-variance",
        "star-3",
        "star-4",
    ):
        yield ew.experiment(name)
    for case in ("A2", "A4", "B1", "B4", "C1", "C2", "C3", "C4", "point-off-line"):
        yield ew.experiment("gaussian-lines", case=case)
    for p1, p2 in ((0.005, 0.05), (0.02, 0.09), (0.1, 0.5), (0.01, 0.9)):
        tie = ew.find_tie("fair-coin", "truth", between=(p1, p2), settings={"p1": p1, "p2": p2})
        yield ew.experiment("fair-coin", truth=tie.value, p1=p1, p2=p2)
    yield ew.experiment("coin-intervals", low1=0, high1=0.45, low2=0.55, high2=1)
    yield ew.experiment("coin-intervals", low1=0, high1=0.5, low2=0.5, high2=1)
    yield ew.experiment("balance-sign", tau=9)
    yield ew.experiment("balance-variance", tau1=0.02)
    yield ew.experiment("balance-variance", tau1=0.9)
    yield ew.experiment("gaussian-lines", case="point-off-line", distance=0.05)
    yield ew.experiment("gaussian-lines", case="B1", angle=5)
    yield ew.experiment("star-3", alpha=0.3, t=0.05)
    yield ew.experiment("star-4", alpha=0.2, t=0.6)
    yield ew.experiment("star-4", alpha="inf", t=0.03)


@benchmark
def calibration():
    rows = [
        (ew.run(tie, n=n, replicates=4000, methods=["calibrated"]).row("max>0.95"), tie.name)
        for tie in ties()
        for n in SIZES
    ]
    worst, where = max(rows, key=lambda pair: pair[0].value)
    # So many estimates of a level of exactly 5% would reach about three errors above it.
    allowance = 3 * np.sqrt(0.05 * 0.95 / 4000)
    yield Figure(
        f"`calibrated` on {len(rows)} ties and sizes",
        f"highest level {worst.value:.3f} ±{worst.error:.3f}",
        f"0.05, plus {allowance:.3f} for Monte Carlo error",
        all(row.value <= 0.05 + allowance for row, _ in rows),
        f"at `{where}`, n={worst.n:.0e}",
    )
    near = ew.run(
        ew.experiment("star-4", internal=0.002), n=SIZES, replicates=4000, methods=["calibrated"]
    )
    wrong = np.max([near.row("wrong>0.95", n).value for n in SIZES])
    yield Figure(
        "Its `wrong>0.95`, `star-4` internal=0.002", f"{wrong:.4f}", "0.015", wrong <= 0.015
    )
    clear = ew.run(
        ew.experiment("star-4", internal=0.02), n=1e4, replicates=4000, methods=["calibrated"]
    )
    power = clear.row("best>0.95").value
    yield Figure("Its `best>0.95`, internal=0.02, n=10⁴", f"{power:.3f}", "0.90", power >= 0.9)


def flips(experiments, n):
    """Stated chances of a flip, and whether a second data set flipped."""
    rng, stated, flipped = np.random.default_rng(3), [], []
    for e in experiments:
        starts = fit_to_truth(e).starts(n)
        first, second = (
            Analysis(
                e.models, e.weights, e.truth.draw(rng, n, 60), starts, ew.SIMULATION, resamples=100
            )
            for _ in range(2)
        )
        stated += list(flip_chances(first)[0])
        flipped += list(first.evidence.posterior.argmax(1) != second.evidence.posterior.argmax(1))
    return np.array(stated), np.array(flipped)


@benchmark
def verdicts():
    for name, n, experiments in (
        (
            "fair-coin",
            1001,
            [ew.experiment("fair-coin", truth=p) for p in np.linspace(0.42, 0.58, 150)],
        ),
        (
            "balance-variance",
            500,
            [ew.experiment("balance-variance", tau2=t) for t in np.linspace(1.7, 3.8, 150)],
        ),
        (
            "star-4",
            10**4,
            [ew.experiment("star-4", internal=t) for t in np.linspace(0, 0.025, 100)],
        ),
    ):
        stated, flipped = flips(experiments, n)
        bins = np.digitize(stated, [0.05, 0.15, 0.3])
        worst = np.max([abs((stated - flipped)[bins == b].mean()) for b in range(4)])
        yield Figure(
            f"Chance of a flip, `{name}`",
            f"worst of four bins off by {worst:.3f}",
            "0.05",
            worst <= 0.05,
        )
    for name, settings in (
        ("coin-intervals", {}),
        ("balance-sign", {}),
        ("star-4", {"alpha": "inf", "internal": 0.05}),
    ):
        e, rng = ew.experiment(name, **settings), np.random.default_rng(4)
        space, warned = e.truth if isinstance(e.truth, ew.Categorical) else None, []
        for _ in range(400):
            batch = e.truth.draw(rng, 100, 1)
            data = batch if batch.shared else ew.Batch.of(batch.points[0])
            theta = ew.fit(e.models[0], data).theta[:, 0] if name != "balance-sign" else np.zeros(1)
            warned.append(check_fit(e.models[0], theta, data, space, rng).poor)
        share = np.mean(warned)
        yield Figure(f"False warnings of poor fit, `{name}`", f"{share:.3f}", "0.05", share <= 0.05)


@benchmark
def resampling(resamples=10_000):
    bagged = "run star-4 --n 1e4 --replicates 1000 --method bagged --resamples 100"
    yield command(bagged).figure(f"`{bagged}`", 10)
    calibrated = "run star-4 --n 1e4 --replicates 4000 --method calibrated"
    yield command(calibrated).figure(f"`{calibrated}`", 3)
    with tempfile.TemporaryDirectory() as folder:
        peer, sites = iqtree_au(Path(folder), resamples)
        timing = command(f"diagnose --method au --resamples {resamples} --format json", sites)
        values = np.loadtxt(sites, skiprows=1, usecols=range(1, 100_001)).T
    seconds, _ = call(ew.diagnose, values, methods=["au"], resamples=resamples)
    ours = [model["au"] for model in timing.json()["models"]]
    ratio = peer.seconds / timing.seconds
    yield Figure(
        f"AU, 15 trees × 100,000 sites, {resamples:,} resamples",
        f"{timing.seconds:.2f} s ({seconds:.2f} s in Python); IQ-TREE {peer.seconds:.0f} s, "
        f"{ratio:.0f} ×",
        "5 ×, 1000 MB",
        ratio >= 5 and timing.memory < 1000,
        f"at most {abs(np.subtract(ours, peer.au)).max():.3f} from IQ-TREE",
        timing.memory,
    )


# Each method, and the resamples that it gets in the table. Refitting them is most of the cost.
TABLE_METHODS = {
    **dict.fromkeys(["posterior", "calibrated", "ml", "aic", "bic", "polytomy", "shrinking"]),
    **{"bagged": 100, "bootstrap": 100, "au": 500, "kh": 500, "sh": 500, "vuong": None, "cox": 39},
}
# Ties give levels, and problems with a best model give power.
TABLE_PROBLEMS = [
    ("level", "fair-coin", {}),
    ("level", "coin-intervals", {}),
    ("level", "balance-sign", {}),
    ("level", "balance-variance", {}),
    ("level", "gaussian-lines", {}),
    ("level", "star-3", {}),
    ("level", "star-4", {}),
    ("power", "fair-coin", {"truth": 0.485}),
    ("power", "coin-intervals", {"truth": 0.615}),
    ("power", "balance-variance", {"tau2": 2.73}),
    ("power", "gaussian-lines", {"case": "point-on-line"}),
    ("power", "star-4", {"internal": 0.02}),
]


def table_cell(method, kind, name, settings, replicates=1000, n=10**4):
    if method in ("polytomy", "shrinking") and not name.startswith("star"):
        return ""
    result = ew.run(
        ew.experiment(name, **settings),
        n=n,
        replicates=replicates,
        methods=[method],
        resamples=TABLE_METHODS[method],
    )
    is_test = ew.load_registry().methods[method].test
    level, power = ("alone", "best_alone") if is_test else ("max>0.95", "best>0.95")
    return f"{100 * result.row(level if kind == 'level' else power).value:.0f}"


def level_and_power():
    """Rows of the table in docs/remedies.md."""
    yield ["Problem", "Rate", *(f"`{method}`" for method in TABLE_METHODS)]
    yield ["---"] * 2 + ["--:"] * len(TABLE_METHODS)
    for kind, name, settings in TABLE_PROBLEMS:
        label = " ".join([f"`{name}`", *(f"{key}={value}" for key, value in settings.items())])
        yield [label, kind, *(table_cell(method, kind, name, settings) for method in TABLE_METHODS)]


if __name__ == "__main__":
    for row in level_and_power():
        print("|", " | ".join(row), "|", flush=True)


@benchmark
def own_observations():
    scale = {"scale": ew.Exponential(3)}
    models = [
        ew.scipy_model("gamma", stats.gamma, a=ew.Exponential(3), **scale),
        ew.scipy_model("log-logistic", stats.fisk, c=ew.Exponential(3), **scale),
    ]
    for n in (100, 1000, 10_000, 100_000):
        seconds, result = call(ew.diagnose, stats.lognorm(0.6).rvs(n, random_state=n), models)
        job = f"`diagnose`, two `scipy_model`s on {n:,} observations, in Python"
        error = max(model.log_marginal_error for model in result.models)
        yield Figure(job, f"{seconds:.1f} s", accuracy=f"log marginals ±{error:.4f}")
    line = "diagnose examples/data/lifetimes.csv --plugin examples/lifetimes.py --problem lifetimes"
    timing = process(COMMAND, *line.split(), folder=ROOT)
    yield timing.figure("`diagnose --problem lifetimes`, three models on 400 observations")
