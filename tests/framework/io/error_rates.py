"""How often generated tables of log-likelihoods are refused, and spoilt ones are read.

python tests/framework/io/error_rates.py TABLES SEED
"""

import sys
from collections import Counter

import numpy as np
from scipy import special, stats

from equallywrong import InputError
from equallywrong.io.tables import as_scores


def by_moments(y):
    """Densities of positive data, fitted by their moments."""
    mean, variance, logs = y.mean(), y.var(), np.log(y)
    shape = 1.28 / logs.std()
    return [
        stats.gamma.logpdf(y, mean**2 / variance, scale=variance / mean),
        stats.lognorm.logpdf(y, logs.std(), scale=np.exp(logs.mean())),
        stats.weibull_min.logpdf(y, shape, scale=np.mean(y**shape) ** (1 / shape)),
        stats.expon.logpdf(y, scale=mean),
        stats.norm.logpdf(y, mean, y.std()),
        stats.halfnorm.logpdf(y, scale=np.sqrt(np.mean(y**2))),
    ]


def lifetimes(rng, n, k):
    y = rng.gamma(rng.uniform(0.5, 8), 10 ** rng.uniform(-2, 2), n)
    return rng.permutation(by_moments(y))[:k], y


def locations(rng, n, k):
    y = rng.standard_t(rng.uniform(2, 30), n) * (scale := 10 ** rng.uniform(-3, 2))
    shifts = rng.normal(size=k) * scale * 10 ** rng.uniform(-1.5, 0.5)
    return [stats.t.logpdf(y, rng.uniform(2, 50), shift, scale) for shift in shifts], y


def coins(rng, n, k):
    y = rng.random(n) < rng.uniform(0.2, 0.8)
    return [np.log(np.where(y, p, 1 - p)) for p in [0.5, *rng.uniform(0.1, 0.9, k - 1)]], y


def proportions(rng, n, k):
    shapes = 10 ** rng.uniform(-0.5, 0.8, 2)
    y = rng.beta(*shapes, n).clip(1e-9, 1 - 1e-9)
    rivals = shapes * np.exp(rng.normal(0, rng.uniform(0.1, 1), (k - 1, 2)))
    return [stats.beta.logpdf(y, *pair) for pair in [shapes, *rivals]], y


def predictions(rng, n, k, size):
    """A linear predictor, and k fits to it on some of its covariates."""
    x = rng.normal(size=(n, 5))
    signal = x @ (rng.normal(size=5) * (rng.random(5) < 0.6)) * size
    return signal, [np.c_[np.ones(n), x[:, rng.random(5) < 0.5]] for _ in range(k)]


def project(design, y):
    return design @ np.linalg.lstsq(design, y)[0]


def regressions(rng, n, k):
    signal, designs = predictions(rng, n, k, 10 ** rng.uniform(-1, 2))
    y = (signal + rng.standard_t(rng.uniform(3, 50), n)) * 10 ** rng.uniform(-2, 1)
    residuals = [y - project(design, y) for design in designs]
    return [stats.norm.logpdf(r, 0, r.std()) for r in residuals], y


def logistic(rng, n, k):
    signal, designs = predictions(rng, n, k, 10 ** rng.uniform(-1, 0.7))
    y = rng.random(n) < special.expit(signal)
    return [special.log_expit((2 * y - 1) * project(design, signal)) for design in designs], y


def poisson(rng, n, k):
    signal, designs = predictions(rng, n, k, 10 ** rng.uniform(-1, -0.2))
    y = rng.poisson(np.exp(signal := signal + rng.uniform(-1, 4)))
    return [stats.poisson.logpmf(y, np.exp(project(design, signal))) for design in designs], y


def vectors(rng, n, k):
    size = rng.integers(2, 12)
    x = rng.normal(size=(n, size)) + rng.normal(size=(n, 1)) * rng.uniform(0, 3)
    x *= 10 ** rng.uniform(-1.5, 1)
    covariances = [x.var() * (r + (1 - r) * np.eye(size)) for r in rng.uniform(0, 0.9, k)]
    return [stats.multivariate_normal.logpdf(x, cov=c) for c in covariances], x[:, 0]


def angles(rng, n, k):
    y = rng.vonmises(0, kappa := 10 ** rng.uniform(-0.5, 1.5), n)
    fits = rng.normal(0, 0.4, (k, 2))
    return [stats.vonmises.logpdf(y, kappa * np.exp(a), b) for a, b in fits], y


def mixtures(rng, n, k):
    y = rng.normal(size=n) + (gap := rng.uniform(0, 4)) * rng.choice([-1, 1], n)

    def fit(mean):
        sd = np.sqrt(1 + gap**2 - mean**2)
        return np.logaddexp(stats.norm.logpdf(y, mean, sd), stats.norm.logpdf(y, -mean, sd))

    return [fit(mean) - np.log(2) for mean in gap * rng.random(k)], y


def censored(rng, n, k):
    y, end = rng.weibull(shape := rng.uniform(0.6, 3), n), rng.uniform(0.5, 2)
    fits = [stats.weibull_min(shape * a, scale=b) for a, b in rng.lognormal(0, 0.3, (k, 2))]
    return [np.where(y < end, f.logpdf(y), f.logsf(end)) for f in fits], np.minimum(y, end)


def volatilities(rng, n, k):
    log_sd, designs = predictions(rng, n, k, rng.uniform(0.1, 0.7))
    y = rng.normal(0, np.exp(log_sd := log_sd + rng.uniform(-5, 2)))
    fits = [np.exp(project(design, log_sd)) for design in designs]
    return [stats.norm.logpdf(y, 0, sd * np.sqrt(np.mean((y / sd) ** 2))) for sd in fits], y


def dice(rng, n, k):
    chances = rng.dirichlet(np.full(rng.integers(3, 30), 3.0))
    y = rng.choice(len(chances), n, p=chances)
    return np.log(rng.dirichlet(1 + chances * 10 ** rng.uniform(1, 3), k))[:, y], y


def overdispersed(rng, n, k):
    mean, size = 10 ** rng.uniform(-0.5, 2), 10 ** rng.uniform(-0.3, 1.5)
    y = rng.negative_binomial(size, size / (size + mean), n)
    sizes = [1e4, *size * rng.lognormal(0, 1, k - 1)]
    return [stats.nbinom.logpmf(y, r, r / (r + mean)) for r in sizes], y


# The checks' constants were tuned on the first seven only.
FAMILIES = [lifetimes, locations, coins, proportions, regressions, logistic, poisson]
FAMILIES += [vectors, angles, mixtures, censored, volatilities, dice, overdispersed]
STRAYS = {
    "difference": lambda rng, t, y: np.subtract(*rng.permutation(t.T)[:2]),
    "total": lambda rng, t, y: t.sum(axis=1),
    "row mean": lambda rng, t, y: t.mean(axis=1),
    "row maximum": lambda rng, t, y: t.max(axis=1),
    "likelihood": lambda rng, t, y: np.exp(t[:, 0]),
    "equal weights": lambda rng, t, y: np.full(len(y), 1 / len(y)),
    "weights": lambda rng, t, y: rng.gamma(rng.uniform(1, 10), 0.3, len(y)),
    "covariate": lambda rng, t, y: rng.normal(rng.normal(), 10 ** rng.uniform(-1, 1), len(y)),
    "response": lambda rng, t, y: y,
    "log response": lambda rng, t, y: np.log(abs(y) + 0.01),
    "residual": lambda rng, t, y: (y - y.mean()) / (y.std() or 1),
}


def refused(table):
    try:
        as_scores(table)
    except InputError:
        return True
    return False


def draws(rng):
    """Of a normal regression's log-likelihood, under a flat prior."""
    n = int(10 ** rng.uniform(1, 2.3))
    x, y = np.c_[np.ones(n), rng.normal(size=(n, rng.integers(4)))], rng.normal(size=n)
    residuals = y - project(x, y)
    sigma = np.sqrt(residuals @ residuals / rng.chisquare(n - x.shape[1], (400, 1)))
    moves = rng.normal(size=(400, x.shape[1])) @ np.linalg.qr(x)[0].T * sigma
    return stats.norm.logpdf(residuals, moves, sigma)


def trials(count, seed):
    """The kind of table, its rows, and whether it was wrongly refused or wrongly read."""
    rng = np.random.default_rng(seed)
    for trial in range(count):
        n, family = int(10 ** rng.uniform(1, 5)), FAMILIES[trial % len(FAMILIES)]
        columns, y = family(rng, n, min(n - 1, int(2 * 10.4 ** rng.random())))
        table, decimals = np.transpose(columns), rng.choice([4, 6, 12])
        yield f"sound: {family.__name__}", n, refused(table.round(decimals))
        stray = STRAYS[kind := rng.choice(list(STRAYS))](rng, table, y.astype(float))
        spoilt = np.insert(table, rng.integers(table.shape[1] + 1), stray, axis=1).round(decimals)
        wins = stray.sum() > table.sum(axis=0).max()
        yield f"{'winning' if wins else 'losing'} stray: {kind}", n, not refused(spoilt)
        yield "whole table: likelihoods", n, not refused(np.exp(table).round(decimals))
        yield "whole table: negated", n, not refused(-table.round(decimals))
        yield "whole table: draws", 400, not refused(draws(rng).round(decimals))


def report(results):
    tables, errors = Counter(), Counter()
    for kind, n, wrong in results:
        group = kind.partition(":")[0]
        for key in (kind, group, f"{group}, n {'<' if n < 50 else '≥'} 50"):
            tables[key] += 1
            errors[key] += wrong
    for key in sorted(tables):
        print(f"{key:32}{errors[key]:6} of {tables[key]:6}{errors[key] / tables[key]:8.1%}")


if __name__ == "__main__":
    report(trials(*map(int, sys.argv[1:])))
