"""Counts that vary more than a Poisson allows, and less than a geometric does."""

import numpy as np
from scipy import special, stats

import equallywrong as ew


def poisson(x, mean):
    return x * np.log(mean) - mean - special.gammaln(x + 1)


def geometric(x, mean):
    return x * np.log(mean) - (x + 1) * np.log1p(mean)


def recipe(mean, shape):
    truth = stats.nbinom(shape, shape / (shape + mean))
    models = [ew.density_model(f.__name__, f, mean=ew.Exponential(5)) for f in (poisson, geometric)]
    return ew.Comparison(truth, models, sizes=[100, 1000, 10_000])


MEAN = ew.Setting("mean", 3.0, "The true mean count.", "(0, 100]", typical=(0.5, 10))
SHAPE = ew.Setting("shape", 2.7, "1 is geometric; large is Poisson.", "(0, 1e4]", typical=(1, 10))
PROBLEM = ew.Problem("counts", "Poisson or geometric counts?", recipe, [MEAN, SHAPE])


@ew.hookimpl
def equallywrong_problems():
    return [PROBLEM]
