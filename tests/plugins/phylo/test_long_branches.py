"""Kolaczkowski and Thornton's problems, against values from an independent integrator."""

import numpy as np
import pytest
from scipy.special import ndtr, ndtri

import equallywrong as ew
from equallywrong.methods import per_site
from equallywrong_phylo.papers import accuracy
from equallywrong_phylo.papers.accuracy import mean_and_error, needed_lengths, picks


@pytest.mark.parametrize(
    ("prior", "right"),
    [
        ("uniform:10", [0.618, 0.640, 0.647, 0.651]),
        ("exponential:0.1", [0.710, 0.672, 0.658, 0.651]),
    ],
)
def test_the_bias_on_expected_data_levels_off(prior, right):
    sizes, star = [500, 5000, 50_000, 10**9], ew.experiment("felsenstein-zone", branch_prior=prior)
    result = ew.run(star, n=sizes, expected_data=True, methods=["posterior"])
    assert [result.row("mean:ac|bd", n).value for n in sizes] == pytest.approx(right, abs=0.002)


def test_debiasing_evens_out_the_wins_on_a_star():
    methods = ["posterior", "ml", "debiased"]
    result = ew.run(ew.experiment("felsenstein-zone"), n=10**8, replicates=8000, methods=methods)
    for method, right in (("posterior", 0.727), ("ml", 0.306)):
        assert result.row("top:ac|bd", method=method).value == pytest.approx(right, abs=0.015)
    for tree in result.models:
        assert 0.28 < result.row(f"top:{tree}", method="debiased").value < 0.39


@pytest.mark.parametrize(
    ("prior", "right"), [("uniform:10", 0.0050), ("uniform:1", 0.142), ("exponential:0.1", 0.285)]
)
def test_the_per_site_formula_gains_at_every_site(prior, right):
    star = ew.experiment("felsenstein-zone", branch_prior=prior)
    result = ew.run(star, n=20, expected_data=True, methods=["per-site"])
    odds = result.row("mean:ac|bd").value / result.row("mean:ab|cd").value
    assert np.log(odds) / 20 == pytest.approx(right, rel=0.02)
    assert "not the posterior" in result.cautions[0]


def test_a_true_discrete_prior_misleads_only_the_per_site_formula():
    methods = ["posterior", "per-site"]
    result = ew.run(ew.experiment("discrete-prior"), expected_data=True, methods=methods)
    posteriors = [result.row("mean:ab|cd", n).value for n in (5000, 100_000)]
    assert posteriors == pytest.approx([0.550, 0.983], abs=0.001)
    assert result.row("mean:ab|cd", method="per-site").value < 0.01


@pytest.mark.parametrize(
    ("problem", "setting", "right"),
    [("gc-convergence", "rise", 0.392), ("heterotachy", "share", 0.0284)],
)
def test_a_violation_ties_the_trees(problem, setting, right):
    tie = ew.find_tie(problem, setting, between=(0, 1.6 * right)).value
    assert tie == pytest.approx(right, rel=0.002)
    assert ew.classify(ew.experiment(problem, **{setting: tie})).behavior == "ugly"


def test_random_quartets_are_calibrated_overall_but_not_in_a_zone():
    rng = np.random.default_rng(1)
    posterior = picks(ew.experiment("random-quartets"), 4000, rng).posterior
    gap, error = mean_and_error(posterior.max(axis=1) - (posterior.argmax(axis=1) == 0))
    assert abs(gap) < 3 * error
    wins = picks(ew.experiment("random-quartets", zone="strong-inverse"), 4000, rng).wins
    gain, error = mean_and_error(wins[0, :, 0] - wins[1, :, 0])
    assert gain > 3 * error


def test_random_quartets_pass_their_checks():
    assert ew.verify("random-quartets").passed


def test_a_probit_curve_is_crossed_where_it_should_be():
    lengths = np.array([0.01, 0.02, 0.03])
    found = accuracy._crossing(lengths, ndtr(100 * lengths - 1), 1000, 0.9)
    assert found == pytest.approx((ndtri(0.9) + 1) / 100)


@pytest.mark.parametrize("share", [0, 0.5, 0.9, 1])
def test_a_flat_curve_is_never_crossed_whatever_its_last_digits(share):
    shares = share * (1 - 1e-15 * np.random.default_rng(0).integers(3, size=(50, 3)))
    assert np.isinf(accuracy._crossing(np.array([0.01, 0.02, 0.03]), shares, 100, 0.9)).all()


def test_a_claim_that_our_own_fault_breaks_is_missed(monkeypatch):
    def statuses():
        (figure,) = ew.reproduce("kolaczkowski-thornton/fig-5")
        return [finding.status for finding in figure.findings if finding.argued]

    assert statuses() == ["refuted", "agrees"]
    monkeypatch.setattr(per_site, "normalise", lambda values: np.ones(values.shape))
    assert statuses() == ["refuted", "missed"]


def test_the_posterior_needs_the_longer_branch():
    build = ew.load_registry().problem("felsenstein-zone").build
    ratio, error = needed_lengths(build, [0.008, 0.014, 0.02], 500).ratio
    assert ratio - 1 > 4 * error
    with pytest.raises(ew.ComputationError, match="do not span"):
        needed_lengths(build, [0.001, 0.004], 100)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("run gc-convergence --set gc=1.2", "gc must lie"),
        ("run gc-convergence --set rise=0.8", "gc + rise"),
        ("run gc-convergence --set rise=-0.4", "gc + rise"),
        ("run heterotachy --set share=1.1", "share must lie"),
        ("run heterotachy --set share=0 --set analysis=partitioned", "share cannot be 0"),
        ("run heterotachy --set analysis=JC+H7", "analysis must be"),
        ("run felsenstein-zone --set long=2 --set branch_prior=uniform:1", "long"),
        ("run gc-convergence --set internal=2 --set branch_prior=uniform:1", "internal"),
        ("run random-quartets --set zone=strong-inverse --set threshold=1", "threshold=1"),
        ("run random-quartets --expected-data", "truth of its own"),
        ("classify random-quartets", "truth of its own"),
        ("classify heterotachy --set analysis=JC+H2", "mixture analysis"),
        ("forecast heterotachy --set analysis=JC+H2", "mixture analysis"),
    ],
)
def test_bad_input(cli, words, cause):
    cli(words).assert_refused(cause)
