"""The probabilities of listed outcomes under a fitted model."""

import numpy as np

from equallywrong.core.batch import Array, Batch
from equallywrong.core.protocols import Model
from equallywrong.core.truths import Categorical
from equallywrong.optimize.submodels import log_density_at


def outcome_probabilities(model: Model, theta: Array, space: Categorical) -> Array:
    """(R, P): the probability of each listed outcome, at `theta`, (d, R)."""
    values = log_density_at(model, theta, Batch(space.points, space.probabilities))
    return np.asarray(np.nan_to_num(np.exp(values)) * space.multiplicity)
