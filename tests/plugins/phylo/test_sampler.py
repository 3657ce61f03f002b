"""The sampler is exact: it agrees with draws from the prior, and with enumeration."""

import math
from functools import cache

import numpy as np
import pytest
from attrs import evolve
from scipy import special, stats

from equallywrong import Exponential
from equallywrong_phylo import audit_tree, compare_trees, read_trees
from equallywrong_phylo.branch_priors import parse_branch_prior
from equallywrong_phylo.inference.site_data import site_data
from equallywrong_phylo.likelihood.linked_tree import key_of
from equallywrong_phylo.likelihood.tree_model import tree_model
from equallywrong_phylo.moves.state import LENGTH, NNI, REDRAW, SPR_ABOVE, SPR_BELOW
from equallywrong_phylo.partitions import Partition
from equallywrong_phylo.sampling import marginal, parameter_draws, posterior
from equallywrong_phylo.sampling.chains import advance
from equallywrong_phylo.sampling.clades import clades_in
from equallywrong_phylo.sampling.posterior import sample_trees
from equallywrong_phylo.sampling.target import Target
from equallywrong_phylo.topology import every_topology
from oracles.prior_sampling import weighted_draws
from tree_data import alignment_of, names, simulated

Z = 4
"""Standard errors. These tests make some hundreds of comparisons."""
MARGINAL_ERROR = math.log(2) / Z
"""At most, so that a factor of 2 that is left out cannot hide in the error."""
FIVE = alignment_of("AAAGTC", "AAAGTC", "ACAGTC", "CCAGTC", "CCGGTC")
SIX = alignment_of("AAAGTC", "AAAGTC", "ACAGTC", "CCAGTC", "CCGGTC", "CAGGTC")
PROTEIN = alignment_of("MKLVD", "MKIVD", "MRIVE", "LRLVE", "LRLVD", alphabet="protein")
PARTS = [Partition("first", np.arange(2)), Partition("rest", np.arange(2, 6))]
GAMMA_DIRICHLET, EXPONENTIAL, UNIFORM = "gamma-dirichlet", "exponential:0.2", "uniform:0.15"


@pytest.fixture(autouse=True)
def _precise_marginals(monkeypatch):
    """Bridge sampling gets more draws than usual, which narrows the tolerance."""
    monkeypatch.setattr(marginal, "_DRAWS", (1500, 1500))


def assert_agree(found, expected, most_error):
    """Two estimates with their errors, which must be small enough for agreement to be a test."""
    error = math.hypot(found[1], expected[1])
    assert error < most_error
    assert found[0] == pytest.approx(expected[0], abs=Z * error)


def assert_clades_agree(audit, expected):
    found = {clade.clade: (clade.posterior, clade.posterior_error) for clade in audit.clades}
    assert found.keys() <= expected.keys()
    for clade, (value, error) in expected.items():
        if clade in found:
            assert_agree(found[clade], (value, error), 0.015)
        else:
            assert value < 0.01 + Z * math.hypot(error, 0.001)


def assert_exact(alignment, model, prior, **options):
    audit = audit_tree(
        alignment, model=model, branch_prior=prior, jobs=1, challenge=False, **options
    )
    exact = weighted_draws(site_data(alignment, model, **options), prior, 100_000)
    assert not audit.failed
    assert_clades_agree(audit, {audit.topology.clade(s): p for s, p in exact.splits.items()})
    assert_agree((audit.log_marginal, audit.log_marginal_error), exact.log_marginal, MARGINAL_ERROR)


@pytest.mark.parametrize(
    ("alignment", "model", "prior", "options"),
    [
        (FIVE, "JC", GAMMA_DIRICHLET, {}),
        (SIX, "JC", EXPONENTIAL, {}),
        (SIX, "JC", UNIFORM, {}),
        (FIVE, "HKY+G4", GAMMA_DIRICHLET, {}),
        (FIVE, "HKY+G4", UNIFORM, {}),
        (FIVE, "JC+I", GAMMA_DIRICHLET, {}),
        (FIVE, "K80", GAMMA_DIRICHLET, {"partitions": PARTS}),
        (FIVE, "JC", EXPONENTIAL, {"partitions": PARTS}),
        (FIVE, "JC", UNIFORM, {"partitions": PARTS}),
        (FIVE, "K80", GAMMA_DIRICHLET, {"partitions": PARTS, "unlinked": True}),
        (FIVE, "JC", EXPONENTIAL, {"partitions": PARTS, "unlinked": True}),
        (FIVE, "JC+H2", GAMMA_DIRICHLET, {}),
        (FIVE, "JC+H2", EXPONENTIAL, {}),
        (FIVE, "JC+R2", EXPONENTIAL, {}),
        (PROTEIN, "LG", EXPONENTIAL, {}),
    ],
    ids=lambda value: value if isinstance(value, str) else "+".join(getattr(value, "keys", list)()),
)
def test_the_posterior_is_that_of_weighted_draws_from_the_prior(alignment, model, prior, options):
    assert_exact(alignment, model, prior, **options)


def test_local_draws_of_the_parameters_are_exact(monkeypatch):
    monkeypatch.setattr(parameter_draws, "_STUCK", math.inf)
    monkeypatch.setattr(parameter_draws, "_LOCAL_SHARE", 1)
    assert_exact(FIVE, "K80+I", EXPONENTIAL)


def test_the_posterior_is_that_of_enumeration():
    alignment = simulated("((t0,t1),t2,(t3,(t4,t5)));", 60, length=0.03)
    exact = compare_trees(alignment, model="JC", branch_prior=EXPONENTIAL)
    audit = audit_tree(alignment, model="JC", branch_prior=EXPONENTIAL, jobs=1)
    [analysis], summary = exact.analyses, exact.summary
    assert any(0.2 < clade.posterior < 0.8 for clade in audit.clades)
    assert_clades_agree(
        audit, {c: (p, analysis.clade_errors[c]) for c, p in analysis.clades.items()}
    )
    assert_agree(*(result.by_model[0].log_marginal for result in (audit, summary)), MARGINAL_ERROR)


@pytest.mark.parametrize("unlinked", [False, True])
def test_well_known_lengths_have_their_posterior_spread(unlinked):
    """Such lengths are overrelaxed, and mapped between neighbours in a redraw."""
    alignment = simulated("((t0:.3,t1:.1):.004,t2:.3,t3:.1);", 400, seed=3)
    halves = [Partition("a", np.arange(200)), Partition("b", np.arange(200, 400))] * unlinked
    data, prior = site_data(alignment, "JC", halves, unlinked=unlinked), Exponential(0.2)
    rng, target = np.random.default_rng(0), Target(data, prior)
    run = sample_trees(target, None, 0.05, rng, map, lambda _: None)
    trees = advance(target, run.chains[0], run.proposals, 40_000, 1, rng).states.trees
    keys = clades_in(trees)

    # The reference is by importance sampling of each tree, from wide independent gammas.
    tips = np.stack([trees.lengths[keys == key_of(split, 4)] for split in (14, 2, 4, 8)], axis=1)
    sets, draws = 1 + unlinked, 60_000
    means = np.r_[np.full((1, sets), 0.03), tips.mean(axis=0)].T.reshape(-1, 1)
    spread = np.r_[np.ones((1, sets)), 1.2 * tips.std(axis=0) / tips.mean(axis=0)]
    shapes = spread.T.reshape(-1, 1) ** -2
    proposal = stats.gamma(shapes, scale=means / shapes)
    theta = proposal.rvs((5 * sets, draws), rng)
    ratio = (prior.log_density(theta) - proposal.logpdf(theta)).sum(axis=0)
    topologies = list(every_topology(data.taxa))
    models = [tree_model("", topology, data.sites, prior) for topology in topologies]
    logs = [m.log_density(data.batch.points, theta[..., None]) @ target.counts for m in models]
    weights = special.softmax(logs + ratio)

    def expected(values):
        mean = (weights * values).sum()
        return mean, np.linalg.norm((weights * (values - mean)).sum(axis=0))

    for k, topology in enumerate(topologies):
        found = batch_mean((keys == key_of(topology.splits[0], 4)).any(axis=1))
        assert_agree(found, expected(np.eye(3)[k, :, None]), 0.015)
    for tip in range(4):
        for power in 1, 2:
            centre, unit = means[1 + tip, 0], tips[:, tip, 0].std()
            found = batch_mean(((tips[:, tip, 0] - centre) / unit) ** power)
            assert_agree(found, expected(((theta[1 + tip] - centre) / unit) ** power), 0.04)


@pytest.mark.parametrize(
    ("alignment", "model", "options"),
    [(FIVE, "GTR+I+G4", {}), (FIVE.select(names(4)), "HKY+G4", {"partitions": PARTS})],
    ids=["five", "partitions"],
)
def test_every_small_tree_has_its_posterior_under_a_rich_model(alignment, model, options):
    result = compare_trees(alignment, model=model, challenge=False, **options)
    exact = weighted_draws(site_data(alignment, model, **options), GAMMA_DIRICHLET, 250_000)
    assert not result.failed
    summary = result.summary
    assert_clades_agree(summary, {summary.topology.clade(s): p for s, p in exact.splits.items()})
    assert_agree(summary.by_model[0].log_marginal, exact.log_marginal, MARGINAL_ERROR)


def test_chains_reach_the_peak_of_a_long_alignment_in_the_warm_up():
    alignment = simulated("((t0:.9,t1):.1,t2,((t3:.7,t4),t5));", 150_000, length=0.3)
    target = Target(site_data(alignment, "JC"), parse_branch_prior(GAMMA_DIRICHLET))
    ensemble = posterior._warmed_up(target, np.random.default_rng(0), map)
    ensemble.run(3)
    assert np.ptp([chain.log_likelihoods[-1] for chain in ensemble.chains]) < 20


def rooted_trees(taxa):
    return math.prod(range(1, 2 * taxa - 2, 2))


@pytest.mark.parametrize(
    ("taxa", "model", "prior", "tree_length"),
    [
        (7, "JC", GAMMA_DIRICHLET, stats.expon(scale=10)),
        (8, "HKY+G4", EXPONENTIAL, stats.gamma(13, scale=0.2)),
        (7, "JC", UNIFORM, stats.irwinhall(11, scale=0.15)),
    ],
)
def test_without_data_the_posterior_is_the_prior(tmp_path, taxa, model, prior, tree_length):
    gaps, path = alignment_of(*["----"] * taxa), tmp_path / "sample.nwk"
    audit = audit_tree(gaps, model=model, branch_prior=prior, samples=path, jobs=1)
    assert_agree((audit.log_marginal, audit.log_marginal_error), (0, 0), MARGINAL_ERROR)
    assert sum(len(clade.clade) == 2 for clade in audit.clades) == math.comb(taxa, 2)
    for clade in audit.clades:
        size = len(clade.clade)
        expected = rooted_trees(size) * rooted_trees(taxa - size) / rooted_trees(taxa - 1)
        assert_agree((clade.posterior, clade.posterior_error), (expected, 0.001), 0.01)
    totals = [sum(tree.lengths.values()) for tree in read_trees(path)]
    # The written trees are not quite independent, so they count as a quarter of their number.
    assert stats.kstest(totals, tree_length.cdf).statistic < stats.kstwo.isf(
        0.001, len(totals) // 4
    )


@cache
def prepared(prior):
    """The posterior of six taxa to be sampled, the exact one, and a run to take proposals from.

    That run is on fewer sites, so that its proposals reach every tree and fit none too well.
    """
    fewer = evolve(SIX, states=SIX.states[:, 1:4])
    target, other = (Target(site_data(a, "JC"), parse_branch_prior(prior)) for a in (SIX, fewer))
    run = sample_trees(other, None, 0.01, np.random.default_rng(0), map, lambda _: None)
    return target, weighted_draws(target.data, prior, 600_000), run


def batch_mean(values, batches=50):
    means = values.reshape(batches, -1).mean(axis=1)
    # Batches say nothing of the error of a split that was hardly visited.
    return means.mean(), max(means.std(ddof=1) / math.sqrt(batches), 10 / len(values))


@pytest.mark.parametrize("prior", [GAMMA_DIRICHLET, EXPONENTIAL, UNIFORM])
@pytest.mark.parametrize(
    "moves", [[NNI], [SPR_BELOW, SPR_ABOVE], [REDRAW]], ids=["nni", "spr", "redraw"]
)
def test_each_topology_move_is_exact_by_itself(prior, moves):
    (target, exact, run), rng = prepared(prior), np.random.default_rng(2)
    table = run.proposals.table
    rates = table.attempt_rates.copy()
    # Lengths are seldom updated by themselves, so that those which the move leaves are seen.
    rates[:], rates[:, LENGTH] = 0, 0.1
    # Uneven rates, which a move must allow for if it changes the split that it is tried at.
    rates[:, moves] = rng.uniform(0.3, 1, (len(rates), len(moves)))
    proposals = evolve(run.proposals, table=table._replace(attempt_rates=rates), draws_per_sweep=0)
    thinning = 5 if moves == [REDRAW] else 1  # It is cheap, and less often accepted.
    states = advance(target, run.chains[0], proposals, 30_000, thinning, rng).states
    keys, lengths = clades_in(states.trees), states.trees.lengths[..., 0]
    for split, expected in exact.splits.items():
        assert_agree(batch_mean((keys == key_of(split, 6)).any(axis=1)), expected, 0.015)
    internal = (states.trees.ring.reshape(*keys.shape, 2) >= 0).all(axis=2)
    for found, expected in (lengths, exact.lengths), (lengths * internal, exact.lengths[..., :3]):
        mean_log = exact.mean(np.log(expected.sum(axis=(2, 3))))
        assert_agree(batch_mean(np.log(found.sum(axis=1))), mean_log, 0.05)
    shortest = exact.mean(np.log(exact.lengths.min(axis=(2, 3)) / exact.lengths.sum(axis=(2, 3))))
    assert_agree(batch_mean(np.log(lengths.min(axis=1) / lengths.sum(axis=1))), shortest, 0.05)


def test_the_mean_rate_stays_one_over_a_long_run():
    target = Target(site_data(FIVE, "K80", PARTS), parse_branch_prior(GAMMA_DIRICHLET))
    rng = np.random.default_rng(0)
    sample = sample_trees(target, None, 0.2, rng, map, lambda _: None)
    found = advance(target, sample.chains[0], sample.proposals, 20, 2000, rng).states
    assert found.part_rates @ target.shares == pytest.approx(np.ones(20), abs=1e-9)
