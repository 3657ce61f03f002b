import numpy as np
import pytest
from attrs import frozen

import equallywrong as ew
from equallywrong.experiments.adequacy import check_fit


@frozen
class Noise:
    """Standard normal columns."""

    width: int
    name: str = "noise"
    parameters: tuple = ()

    def log_density(self, x, theta):
        return -(x**2).sum(axis=-1) / 2

    def simulate(self, rng, theta, like):
        shape = len(like), round(like.n[0])
        return ew.Batch(rng.normal(size=(*shape, self.width)), np.ones(shape), shared=False)


@pytest.mark.parametrize("width", [1, 12])
@pytest.mark.parametrize("shift", [0, 0.5])
def test_one_bad_column_is_found_among_any_number(width, shift):
    rng = np.random.default_rng(0)
    data = rng.normal(size=(200, width))
    data[:, -1] += shift
    fit = check_fit(Noise(width), np.zeros(0), ew.Batch.of(data), None, rng)
    assert fit.poor == bool(shift)
    assert all(one.p_value > 0.025 for one in fit.discrepancies[:-1])


def test_a_true_model_is_seldom_blamed():
    quartet, rng = ew.experiment("star-4", alpha="inf", internal=0.05), np.random.default_rng(1)
    tree, batch = quartet.models[0], quartet.truth.draw(rng, 500, 100)
    thetas = ew.fit(tree, batch).theta.T
    fits = [
        check_fit(tree, theta, batch.take([r]), quartet.truth, rng)
        for r, theta in enumerate(thetas)
    ]
    assert np.mean([fit.poor for fit in fits]) <= 0.05
