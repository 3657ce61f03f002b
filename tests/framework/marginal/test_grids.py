"""Grids that many data sets share, against closed forms and the stages that take each alone."""

import numpy as np
import pytest
from attrs import evolve
from scipy import special, stats

import equallywrong as ew
from equallywrong.asymptotics.pseudo_true import fit_to_truth
from equallywrong.core.errors import ModelError
from equallywrong.marginal.evidence import closed_forms, on_grid
from equallywrong.simulation.blocks import Block, Source

PLACES = np.linspace(-5, 5, 41)


def late_block(experiment, n, size):
    return Source(fit_to_truth(experiment), n).analysis(Block(20, 10**5, size), seed=3)


def on_first_grid(analysis):
    budget, integrands = closed_forms(
        analysis.models, analysis.batch, analysis.weights, analysis.tolerance
    )
    return on_grid(budget, integrands, analysis.grids.in_turn[0])


def coins(x, **chances):
    """Independent coins, one a column."""
    return sum(
        special.xlogy(x[..., j], p) + special.xlog1py(1 - x[..., j], -p)
        for j, p in enumerate(chances.values())
    )


@pytest.mark.parametrize(("d", "n"), [(1, 200), (3, 300), (4, 10**4), (5, 500), (6, 10**9)])
def test_marginals_are_those_of_the_closed_form(d, n):
    outcomes, chances = np.indices([2] * d).reshape(d, -1).T, np.linspace(0.2, 0.6, d)
    truth = ew.Categorical(outcomes, np.where(outcomes, chances, 1 - chances).prod(axis=1))
    models = [
        ew.density_model(f"beta {a}", coins, **{f"p{j}": stats.beta(a, 2) for j in range(d)})
        for a in (1, 3)
    ]
    analysis = late_block(ew.Comparison(truth, models), n, 200)
    heads = analysis.batch.weights @ analysis.batch.points
    exact = np.transpose(
        [(special.betaln(a + heads, 2 + n - heads) - special.betaln(a, 2)).sum(1) for a in (1, 3)]
    )
    found, settled = on_first_grid(analysis)
    assert settled.mean() > 0.9
    assert abs(found.log_marginal - exact)[settled].max() < 0.002


@pytest.mark.parametrize(
    ("problem", "settings", "n"),
    [
        ("star-4", {}, 1000),
        ("star-4", {"t": 0.07, "alpha": 3}, 700),
        ("star-4", {"internal": 0.01, "branch_prior": "uniform:10"}, 10**4),
        ("star-3", {"t": 0.3}, 2000),
        ("felsenstein-zone", {}, 20_000),
    ],
)
def test_trees_agree_with_the_other_stages_within_the_stated_errors(problem, settings, n):
    analysis = late_block(ew.experiment(problem, **settings), n, 150)
    assert on_first_grid(analysis)[1].mean() > 0.8
    tight = ew.Tolerance(posterior=3e-4, log_marginal=0.009)
    found, precise = analysis.evidence, evolve(analysis, grids=None, tolerance=tight).evidence
    off = abs(found.posterior - precise.posterior)
    assert not found.failed.any()
    assert np.sqrt(np.mean(off**2)) < 0.0005
    errors = np.hypot(found.posterior_error, precise.posterior_error) + 1e-6
    assert (off <= 3 * errors).mean() > 0.97


def test_a_data_set_unlike_the_others_goes_on_to_the_other_stages():
    analysis = late_block(ew.experiment("star-4"), 1000, 20)
    other = ew.experiment("star-4", t=0.04).truth.expectation()
    weights = np.vstack([analysis.batch.weights, 1000 * other.weights * np.linspace(1, 1.5, 15)])
    analysis = evolve(analysis, batch=ew.Batch(other.points, weights))
    assert not on_first_grid(analysis)[1][-1]
    precise = ew.evidence(analysis.models, analysis.batch.take(slice(-1, None)))
    assert analysis.evidence.posterior[-1] == pytest.approx(precise.posterior[0], abs=0.005)


def test_a_kink_is_not_passed_off_as_precise():
    mass = stats.gennorm.pdf(PLACES, 1.4)
    priors = {"loc": ew.Normal(0, 2), "scale": ew.Exponential(2)}
    models = [ew.scipy_model(f.name, f, **priors) for f in (stats.laplace, stats.norm)]
    analysis = late_block(
        ew.Comparison(ew.Categorical(PLACES, mass / mass.sum()), models), 2000, 30
    )
    found, settled = on_first_grid(analysis)
    loc, scale = np.linspace(-0.3, 0.3, 1201), np.linspace(0.5, 0.85, 351)[:, None, None]
    distance = analysis.batch.weights @ abs(analysis.batch.points[:, None] - loc)
    terms = -distance / scale - 2000 * np.log(2 * scale)
    terms += stats.norm.logpdf(loc, 0, 2) + stats.expon.logpdf(scale, scale=2)
    exact = special.logsumexp(terms, axis=(0, 2)) + np.log(0.0005 * 0.001)
    off = abs(found.log_marginal[:, 0] - exact)
    assert settled.any()
    assert (off <= 4 * found.log_marginal_error[:, 0])[settled].all()


def test_grids_are_ignored_once_the_models_are_others():
    analysis = late_block(ew.experiment("star-4"), 1000, 20)
    others = evolve(analysis, models=ew.experiment("star-4", branch_prior="uniform:10").models)
    assert np.array_equal(
        others.evidence.log_marginal, evolve(others, grids=None).evidence.log_marginal
    )


def failing_grids(monkeypatch, error):
    def broken(*_):
        raise error

    monkeypatch.setattr("equallywrong.marginal.grid_selection.lay_grid", broken)
    return late_block(ew.experiment("star-3"), 1000, 20)


def test_a_run_goes_on_without_grids_if_the_model_fails_at_their_nodes(monkeypatch):
    analysis = failing_grids(monkeypatch, ModelError("too far"))
    assert not analysis.grids.in_turn
    assert not analysis.evidence.failed.any()


def test_a_bug_in_laying_a_grid_is_not_swallowed(monkeypatch):
    with pytest.raises(IndexError):
        failing_grids(monkeypatch, IndexError())
