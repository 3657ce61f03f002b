"""Data with dependence, or with useless parameters, for tests and benchmarks of the verdict."""

import numpy as np
from scipy import signal, special, stats

import equallywrong as ew
from equallywrong.registry.by_name import installed
from equallywrong_phylo import Alignment

EFFECTS = {
    "normal": lambda rng, count: rng.normal(size=count),
    "heavy-tailed": lambda rng, count: rng.standard_t(4, count) / np.sqrt(2),
    "skewed": lambda rng, count: (rng.gamma(2, size=count) - 2) / np.sqrt(2),
}
SIZES = {
    "equal": lambda rng, count: np.full(count, 60),
    "spread": lambda rng, count: np.rint(20 * 10 ** rng.random(count)).astype(int),
    "two": lambda rng, count: rng.permutation(np.where(np.arange(count) % 3, 15, 150)),
}


def means_table(y):
    """Normal models with means of 1/2 and -1/2, which tie if y has mean 0."""
    return np.c_[-((y - 0.5) ** 2), -((y + 0.5) ** 2)] / 2 - np.log(2 * np.pi) / 2


def subjects(rng, count, spread, sizes="equal", effects="normal", z=0):
    """A table and its groups. Without `spread`, the expected lead is z standard errors."""
    groups = np.repeat(np.arange(count), SIZES[sizes](rng, count))
    y = spread * EFFECTS[effects](rng, count)[groups] + rng.normal(size=len(groups))
    return means_table(y + z / np.sqrt(len(y))), groups


def series(rng, n, correlation):
    noise = rng.normal(size=n + 200) * np.sqrt(1 - correlation**2)
    return means_table(signal.lfilter([1], [1, -correlation], noise)[200:])


def counts_by_level(rng, n, levels, dispersion, effect=0.0):
    """Counts of mean about 5, and each one's level of a factor whose log effects have this sd."""
    level = rng.permutation(np.arange(n) % levels)
    mean = 5 * np.exp(effect * stats.zscore(rng.normal(size=levels))[level])
    if dispersion > 1:
        mean = rng.gamma(mean / (dispersion - 1), dispersion - 1)
    return rng.poisson(mean), level


def _poisson(y, mean):
    return special.xlogy(y, mean) - mean - special.gammaln(y + 1)


def factor_table(y, level):
    means = np.bincount(level, y) / np.bincount(level)
    return {"constant": _poisson(y, y.mean()), "factor": _poisson(y, means[level])}


def factor_models(levels):
    """The same two models, for rows of a count and its level."""

    def factor(x, **means):
        y, level = x[..., 0], x[..., 1]
        return _poisson(y, sum(mean * (level == j) for j, mean in enumerate(means.values())))

    prior = ew.Exponential(5)
    return [
        ew.density_model("constant", lambda x, mean: _poisson(x[..., 0], mean), mean=prior),
        ew.density_model("factor", factor, **{f"mean{j}": prior for j in range(levels)}),
    ]


def regression(y, *covariates):
    """Each row's log-likelihood under a normal regression with an intercept."""
    design = np.column_stack([np.ones(len(y)), *covariates])
    residuals = y - design @ np.linalg.lstsq(design, y)[0]
    return -((residuals / residuals.std()) ** 2 + np.log(2 * np.pi * residuals.var())) / 2


def nested_regressions(rng, n, extra):
    """The smaller is true. Gives the table and the numbers of parameters."""
    x, *useless = rng.normal(size=(1 + extra, n))
    y = x + rng.normal(size=n)
    return {"small": regression(y, x), "large": regression(y, x, *useless)}, [3, 3 + extra]


def group_covariates(rng, count, extra, effect=0.0):
    """Regressions on covariates of whole groups: the table, its parameters and its groups."""
    groups = np.repeat(np.arange(count), 30)
    covariates = rng.normal(size=(extra, count))[:, groups]
    y = effect * covariates[0] + rng.normal(size=count)[groups] + rng.normal(size=len(groups))
    return {"small": regression(y), "large": regression(y, *covariates)}, [2, 2 + extra], groups


def tied_regressions(rng, n, extra, slope=1.0):
    """Each has half of the signal, and the larger needs 1 + `extra` covariates for its half."""
    x, *others = rng.normal(size=(2 + extra, n))
    y = slope * (x + sum(others) / np.sqrt(1 + extra)) + rng.normal(size=n)
    return {"small": regression(y, x), "large": regression(y, *others)}, [3, 3 + extra]


def censored_lifetimes(follow_up=1.487779):
    """Log-logistic lifetimes. At the default follow-up the Weibull and the log-normal tie."""

    def weibull(x, mu, s):
        z = (np.log(x[..., 0]) - mu) / s
        return x[..., 1] * (z - np.log(s * x[..., 0])) - np.exp(z)

    def lognormal(x, mu, s):
        z = (np.log(x[..., 0]) - mu) / s
        density = -z * z / 2 - np.log(s * x[..., 0] * np.sqrt(2 * np.pi))
        return np.where(x[..., 1] > 0, density, special.log_ndtr(-z))

    def sample(rng, size):
        times = np.exp(rng.logistic(size=size) / 2)
        return np.c_[np.minimum(times, follow_up), times < follow_up]

    priors = {"mu": ew.Normal(0, 2), "s": ew.Exponential(1)}
    models = [ew.density_model(f.__name__, f, **priors) for f in (weibull, lognormal)]
    return ew.Comparison(ew.Sampled(sample), models)


def quartet_genes(rng, sizes, internal, share=1 / 3):
    """An alignment under JC, and its genes. Each has ab|cd with chance `share`."""

    def changed(states, length):
        redrawn = rng.random(len(states)) < -np.expm1(-4 * length / 3)
        return np.where(redrawn, rng.integers(4, size=len(states)), states)

    genes = []
    for size in sizes:
        mate = 1 + rng.choice(3, p=[share, (1 - share) / 2, (1 - share) / 2])
        left = rng.integers(4, size=size)
        right = changed(left, internal())
        genes.append([changed(left if tip in (0, mate) else right, 0.1) for tip in range(4)])
    states = (1 << np.hstack(genes)).astype(np.uint32)
    return Alignment(tuple("abcd"), states, "nucleotide"), np.repeat(np.arange(len(sizes)), sizes)


REGISTRY = installed()


def diagnosis_of(data, *models, **options):
    return ew.diagnose(data, *models, methods=[], resamples=20, registry=REGISTRY, **options)


def verdict_of(data, *models, **options):
    return diagnosis_of(data, *models, **options).verdict
