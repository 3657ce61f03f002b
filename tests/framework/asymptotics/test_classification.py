import numpy as np
import pytest

from equallywrong import Comparison, Discrete, InputError, Normal, Uniform, classify, experiment
from equallywrong_gaussian.truth import StandardNormal
from toys import FAIR, bernoulli, normal, point, toy

UNIT, LINE, RAY = Uniform(0, 1), Normal(0, 1), Normal(0, 1, low=0)
RIDGE = np.log(2) / (1 + np.log(2))


def coin(name, prior):
    return toy(name, bernoulli, p=prior)


def mean(name, place, **priors):
    """A normal model in the plane, whose mean is `place` of the parameters."""

    def log_density(x, *theta):
        first, second = place(*theta)
        return normal(x[..., 0], first) + normal(x[..., 1], second)

    return toy(name, log_density, **priors)


# For each case: the models, the behaviour, their dimensions, and their limiting mean posteriors.
COINS = {
    "pressed": ([point("a", 0.6), coin("b", Uniform(0.6, 1))], "decided", [0, 2], [1, 0]),
    "both pressed": (
        [coin("a", Uniform(0.6, 0.7)), coin("b", Uniform(0.6, 1))],
        "good",
        [2, 2],
        [0.8, 0.2],
    ),
    "bound with no pressure": (
        [coin("a", Uniform(0.5, 1)), coin("b", UNIT)],
        "bad",
        [1, 1],
        [1 - np.log(3) / 2, np.log(3) / 2],
    ),
    "discrete": (
        [coin("a", Discrete([0.3, 0.5])), point("b", 0.5)],
        "good",
        [0, 0],
        [1 / 3, 2 / 3],
    ),
    "unidentified": (
        [toy("a", lambda x, p, _: bernoulli(x, p), p=UNIT, q=LINE), coin("b", UNIT)],
        "good",
        [1, 1],
        [0.5, 0.5],
    ),
    "ridge": (
        [toy("a", lambda x, p, q: bernoulli(x, p * q), p=UNIT, q=UNIT), coin("b", UNIT)],
        "good",
        [1, 1],
        [RIDGE, 1 - RIDGE],
    ),
    "distinct, of unequal dimension": (
        [point("a", 0.4), coin("b", Uniform(0.6, 1))],
        "ugly",
        [0, 2],
        [0.5, 0.5],
    ),
    "groups": (
        [point("a", 0.4), point("b", 0.4), point("c", 0.6), coin("d", Uniform(0.6, 1))],
        "ugly",
        [0, 0, 0, 2],
        [0.25, 0.25, 0.5, 0],
    ),
    "one model in two groups": (
        [coin("a", Discrete([0.4, 0.6])), point("b", 0.6)],
        "ugly",
        [0, 0],
        [2 / 3, 1 / 3],
    ),
    "near tie": ([point("a", 0.4), point("b", 0.6 + 1e-9)], "decided", [0, 0], [1, 0]),
    "infinite divergence": ([point("a", 1.0), point("b", 0.1)], "decided", [None, 0], [0, 1]),
}
PLANES = {
    "pressed against free": (
        [mean("a", lambda t: (0, 1 + t), t=RAY), mean("b", lambda t: (t, 1), t=LINE)],
        "decided",
        [2, 1],
        [0, 1],
    ),
    "one line at two speeds": (
        [mean("a", lambda t: (t, 1), t=LINE), mean("b", lambda t: (-3 * t, 1), t=LINE)],
        "good",
        [1, 1],
        [0.75, 0.25],
    ),
    "two best fits that are the same": (
        [
            mean("a", lambda t: (t**2 - 1, 0), t=Uniform(-2, 2)),
            mean("b", lambda t: (t, 0), t=Uniform(-1, 1)),
        ],
        "good",
        [1, 1],
        [1 / 3, 2 / 3],
    ),
    "a line and a tangent curve, both right": (
        [mean("a", lambda t: (t, t**2), t=LINE), mean("b", lambda t: (t, 0), t=LINE)],
        "good",
        [1, 1],
        [0.5, 0.5],
    ),
    "a score that vanishes": (
        [mean("a", lambda t: (t**2, 0), t=LINE), mean("b", lambda: (0, 0))],
        "decided",
        [0.5, 0],
        [0, 1],
    ),
}


@pytest.mark.parametrize("case", [*COINS, *PLANES])
def test_hard_cases(case):
    models, behavior, dimensions, limits = (COINS | PLANES)[case]
    result = classify(Comparison(FAIR if case in COINS else StandardNormal(2), models))
    assert result.behavior == behavior
    assert result.winner == (models[np.argmax(limits)].name if behavior == "decided" else None)
    assert [model.dimension for model in result.models] == dimensions
    assert [model.mean_posterior for model in result.models] == pytest.approx(limits, abs=0.005)


def test_a_line_and_a_tangent_curve_that_are_both_wrong_never_settle():
    """The gains from fitting are Z²/2J with different curvatures J, so noise moves the odds."""
    models = mean("a", lambda t: (t, 1 + t**2), t=LINE), mean("b", lambda t: (t, 1), t=LINE)
    result = classify(Comparison(StandardNormal(2), models))
    assert result.behavior == "bad", result.explanation


def test_a_kinked_density_has_a_divergence_within_its_stated_error():
    laplace = toy("a", lambda x, m: -abs(x - m) - np.log(2), m=LINE)
    found = classify(Comparison(StandardNormal(), [laplace, toy("b", normal, m=LINE)])).models[0]
    exact = np.log(2) + np.sqrt(2 / np.pi) - np.log(2 * np.pi * np.e) / 2
    assert abs(found.divergence - exact) < 4 * found.divergence_error + 1e-6


def test_win_shares_are_orthant_probabilities():
    """Of points on a circle, the one nearest in angle to the sample mean wins."""
    angles = np.radians([0, 60, 180])
    models = [mean(f"m{a}", lambda a=a: (np.cos(a), np.sin(a))) for a in angles]
    result = classify(Comparison(StandardNormal(2), models, weights=[1, 100, 1]))
    assert result.behavior == "ugly"
    for model, share in zip(result.models, [4 / 12, 3 / 12, 5 / 12], strict=True):
        assert abs(model.win_share - share) < 4 * model.win_share_error + 1e-4 < 0.01


def test_prior_weights_set_the_limit_of_a_good_problem():
    result = classify(Comparison(FAIR, [coin("a", UNIT), coin("b", UNIT)], weights=[1, 3]))
    assert [m.mean_posterior for m in result.models] == pytest.approx([0.25, 0.75], abs=0.001)


def test_horizon_of_a_near_tie():
    ratios = np.log([0.42 / 0.6, 0.58 / 0.4])
    result = classify(experiment("fair-coin", p1=0.42))
    assert result.horizon == pytest.approx(ratios.var() / ratios.mean() ** 2)


def test_every_divergence_infinite_is_refused():
    with pytest.raises(InputError, match="infinite"):
        classify(Comparison(FAIR, [point("a", 0.0), point("b", 1.0)]))
