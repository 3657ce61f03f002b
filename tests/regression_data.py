"""Tables for variable selection, and its posterior by brute force."""

import itertools
import math

import numpy as np
import scipy.special


def brute_force(table, response="y", prior="beta-binomial"):
    """Each subset's posterior and each predictor's, from one least-squares fit a subset."""
    y = np.asarray(table[response], float)
    blocks = {}
    for name in (name for name in table if name != response):
        x = np.asarray(table[name])[:, None]
        blocks[name] = x == np.unique(x)[:-1] if x.dtype.kind in "OU" else x - x.mean()
    n, p, weights = len(y), len(blocks), {}
    for size in range(p + 1):
        for names in itertools.combinations(blocks, size):
            x = np.column_stack([np.ones(n), *(blocks[name] for name in names)])
            left = ((y - x @ np.linalg.lstsq(x, y)[0]) ** 2).sum() / (n * y.var())
            weights[names] = (
                (n - x.shape[1]) / 2 * math.log(1 + n)
                - (n - 1) / 2 * math.log(1 + n * left)
                - (prior == "beta-binomial") * math.log(math.comb(p, size))
            )
    subsets = dict(zip(weights, scipy.special.softmax(list(weights.values())), strict=True))
    return subsets, {name: sum(w for s, w in subsets.items() if name in s) for name in blocks}


def named(x, y):
    return {**{f"x{j + 1}": column for j, column in enumerate(x.T)}, "y": y}


def correlated(rng, n, p, correlation):
    """Standard normal predictors, each with this correlation to the next."""
    lags = abs(np.subtract.outer(np.arange(p), np.arange(p)))
    return rng.normal(size=(n, p)) @ np.linalg.cholesky(correlation**lags).T


def linear(rng, n, p, slopes, correlation=0.5):
    x = correlated(rng, n, p, correlation)
    return named(x, x[:, : len(slopes)] @ np.array(slopes, float) + rng.normal(size=n))


def tie(rng, n, correlation, t, cubic=False, groups=0, useless=3):
    """x1 and x2 matter equally, each with this t statistic given the other, if the errors were
    normal and independent. The truth is not linear. Half of each variance lies between `groups`."""

    def draw(columns):
        rows = rng.normal(size=(n, columns))
        if not groups:
            return rows
        return (rows + rng.normal(size=(groups, columns))[np.arange(n) * groups // n]) / 2**0.5

    z = draw(3 + useless)
    common, apart = z[:, 0] * (1 + correlation) ** 0.5, z[:, 1] * (1 - correlation) ** 0.5
    x = np.column_stack([common + apart, common - apart]) / 2**0.5
    # Either curve has variance 1, and no correlation with any predictor.
    curve = (z[:, 1] ** 3 - 3 * z[:, 1]) / 6**0.5 if cubic else (z[:, 0] ** 2 - 1) / 2**0.5
    slope = t / (n * (1 - correlation**2)) ** 0.5
    return named(np.c_[x, z[:, 3:]], slope * x.sum(axis=1) + (curve + z[:, 2]) / 2**0.5)


def strong(rng, n, p, correlation=0.0, others=(), t=7):
    """x1 has this t statistic in the regression on all, and x2, x3 and so on have the `others`."""
    x = correlated(rng, n, p, correlation)
    errors = np.sqrt(np.diag(np.linalg.inv(np.cov(x.T).reshape(p, p) * n)))
    slopes = np.r_[t, others, np.zeros(p - 1 - len(others))] * errors
    return named(x, x @ slopes + rng.normal(size=n))
