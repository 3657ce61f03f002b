import numpy as np
import pytest
from attrs import frozen
from scipy import stats

import equallywrong as ew
from equallywrong.diagnosis.adequacy import check_fit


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


@pytest.mark.parametrize(
    ("start", "turn"), [(0, 2 * np.pi), (-np.pi, 2 * np.pi), (5, 2 * np.pi), (0, 360)]
)
@pytest.mark.parametrize("modes", [1, 2])
def test_angles_are_checked_on_whichever_turn_they_lie(start, turn, modes):
    rng, scale = np.random.default_rng(2), turn / (2 * np.pi)
    angles = rng.vonmises(4 + 2.5 * rng.integers(modes, size=300), 4) * scale
    data = ew.Batch.of(start + (angles - start) % turn)
    model = ew.scipy_model(
        "von Mises", stats.vonmises, kappa=ew.Exponential(3), loc=ew.Uniform(0, turn), scale=scale
    )
    fit = check_fit(model, ew.fit(model, data).theta[:, 0], data, None, rng)
    assert fit.poor == (modes == 2)


def test_a_frozen_circular_distribution_is_checked_on_its_own_turn():
    rng, model = np.random.default_rng(3), ew.scipy_model("", stats.vonmises(2, 3))
    for centre in 3, 4:
        data = ew.Batch.of(rng.vonmises(centre, 2, 300) % (2 * np.pi))
        assert check_fit(model, np.zeros(0), data, None, rng).poor == (centre == 4)
