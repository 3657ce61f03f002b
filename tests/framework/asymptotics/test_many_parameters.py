"""The short cuts that many parameters take, against closed forms and the general engine."""

import numpy as np
import pytest

import equallywrong as ew
from equallywrong.asymptotics.limits import TOLERANCE
from equallywrong.asymptotics.quadratic import Quadratic, stack_quadratics
from equallywrong.asymptotics.shared_sample import evidence_of_draws
from equallywrong.extending import peaks_of
from toys import normal


def test_a_regression_is_fitted_to_a_sampled_truth_by_least_squares():
    def sample(rng, size):
        x = rng.normal(size=(size, 10)).cumsum(axis=1)
        return np.c_[x, np.sin(x).sum(axis=1) + rng.normal(size=size)]

    def regression(x, beta, sd):
        return normal(x[..., -1] / sd, np.einsum("...j,j...", x[..., :-1], beta) / sd) - np.log(sd)

    truth, sd = ew.Sampled(sample, 3000), ew.Exponential(2)
    models = [
        ew.density_model("all", regression, beta=ew.vector_prior(ew.Normal(0, 1), 10), sd=sd),
        ew.density_model("none", regression, beta=np.zeros(10), sd=sd),
    ]
    points = truth.expectation().points
    beta, (squares,), *_ = np.linalg.lstsq(points[:, :-1], points[:, -1])
    found = ew.classify(ew.Comparison(truth, models)).models[0]
    assert found.dimension == 11
    expected = [*beta, np.sqrt(squares / len(points))]
    assert list(found.best_fit.values()) == pytest.approx(expected, abs=1e-6)


def test_a_second_mode_is_found_among_many_parameters():
    def two_peaks(x, v):
        return -((v[0] ** 2 - 1) ** 2) - ((v[1:] - v[0]) ** 2).sum(axis=0) + v[0] / 20 + 0 * x

    model = ew.density_model("m", two_peaks, v=ew.vector_prior(ew.Normal(0, 1), 10))
    (modes,) = peaks_of(model, ew.Batch([0.0], [50]))
    assert modes == pytest.approx(np.tile([1, -1], (10, 1)), abs=0.02)


def test_draws_on_shared_points_agree_with_their_own_integrals():
    """Each posterior is a ridge that the bounds cut."""
    rng, parts = np.random.default_rng(0), []
    for name, correlation in ("a", 0.95), ("b", -0.3):
        precision = 40 * (correlation + (1 - correlation) * np.eye(3))
        parameters = tuple(ew.Parameter(f"t{j}", ew.Exponential(1)) for j in range(3))
        scores = rng.multivariate_normal(np.zeros(3), precision, 300)
        model = Quadratic(name, parameters, np.array([0, 0.2, 0.4]), precision)
        parts.append((model, np.c_[rng.normal(size=300), scores]))
    models, batch = stack_quadratics(parts)
    found = evidence_of_draws(models, batch, [1, 2], TOLERANCE)
    right = ew.evidence(models, batch.take(slice(30)), weights=[1, 2], tolerance=ew.SIMULATION)
    assert not found.failed.any()
    assert np.sqrt(np.mean((found.posterior[:30] - right.posterior) ** 2)) < TOLERANCE.posterior
