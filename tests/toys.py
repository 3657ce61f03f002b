"""Models with only what the protocol requires, so that they take the general route."""

from collections.abc import Callable

import numpy as np
from attrs import frozen

from equallywrong import Batch, Categorical, Parameter


@frozen
class Toy:
    name: str
    parameters: list
    log_density: Callable


def toy(name, log_density, **priors):
    parameters = [Parameter(*item) for item in priors.items()]
    return Toy(name, parameters, lambda x, theta: log_density(x, *theta))


def bare(model):
    """The model without its closed form or derivatives."""
    return Toy(model.name, model.parameters, model.log_density)


def normal(x, mean):
    return -((x - mean) ** 2 + np.log(2 * np.pi)) / 2


def bernoulli(x, p):
    return np.log(np.where(x == 1, p, 1 - p))


def point(name, p):
    return toy(name, lambda x: bernoulli(x, p))


def tosses(heads, n):
    return Batch([0, 1], [n - heads, heads])


FAIR = Categorical([0, 1], [0.5, 0.5])
