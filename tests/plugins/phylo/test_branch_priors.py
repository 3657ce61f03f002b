"""The gamma-Dirichlet prior, against its density integrated by plain importance sampling."""

import math
from pathlib import Path

import numpy as np
import pytest
from attrs import evolve
from scipy import special, stats

import equallywrong as ew
from equallywrong_phylo import compare_trees, read_alignment, read_trees, tree_experiment
from equallywrong_phylo.branch_priors import GammaDirichlet, parse_branch_prior, prior_name
from equallywrong_phylo.inference.length_proportions import by_proportions
from equallywrong_phylo.inference.marginals import analysis_of_trees
from equallywrong_phylo.inference.prior_ratio import with_prior_ratio, with_ratio_point
from equallywrong_phylo.inference.site_data import site_data
from equallywrong_phylo.likelihood.quartets.jukes_cantor import pattern_classes
from equallywrong_phylo.likelihood.quartets.small_trees import quartet_trees
from equallywrong_phylo.likelihood.tree_model import tree_model
from equallywrong_phylo.partitions import Partition
from equallywrong_phylo.topology import every_topology

APES = Path(__file__).parents[3] / "examples" / "data" / "apes.fasta"
PATTERNS, QUARTETS = pattern_classes(4)[0], quartet_trees(ew.Exponential(1))
COUNTS = {
    "star": [573, 62, 75, 16, 16, 62, 16, 17, 12, 79, 16, 13, 17, 20, 6],
    "two long branches": [51, 2, 47, 0, 2, 7, 11, 2, 1, 45, 0, 1, 21, 8, 2],
    "one saturated branch": [5, 17, 0, 0, 2, 0, 0, 4, 1, 0, 1, 0, 0, 0, 0],
    "all saturated": [1, 4, 1, 4, 2, 1, 0, 6, 2, 0, 6, 4, 3, 3, 3],
    "identical": [500, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0],
    "two changes": [300, 1, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0],
    "three sites": [0, 1, 0, 0, 0, 0, 0, 1, 0, 1, 0, 0, 0, 0, 0],
}


def quartet(*counts):
    """An alignment with so many sites of each pattern, one block after another."""
    states = np.hstack([np.repeat(PATTERNS, block, axis=0).T for block in counts])
    apes = read_alignment(APES)
    return evolve(apes.select(apes.names[:4]), states=states.astype(apes.states.dtype))


def log_prior(t):
    """Rannala, Zhu and Yang's density of lengths (m, N)."""
    m, total = len(t), t.sum(axis=0)
    return math.log(0.1) - 0.1 * total + math.lgamma(m) - (m - 1) * np.log(total)


def log_integral(log_integrand, d, size=60_000):
    """Over positive parameters (d, N), from a Student distribution fitted to their logarithms."""
    rng, mean, shape = np.random.default_rng(1), np.full(d, -2.0), 4 * np.eye(d)
    for count in [size // 10] * 10 + [size]:
        proposal = stats.multivariate_t(mean, shape, df=4)
        z = proposal.rvs(count, rng)
        with np.errstate(all="ignore"):
            logs = log_integrand(np.exp(z.T)) + z.sum(axis=1) - proposal.logpdf(z)
        logs[~np.isfinite(logs)] = -np.inf
        weights = special.softmax(np.minimum(logs, np.sort(logs)[-10 * d]))
        mean, shape = weights @ z, np.cov(z.T, aweights=weights)
    assert (special.softmax(logs) ** 2).sum() < 0.015**2
    return special.logsumexp(logs) - math.log(size)


def log_likelihood(tree, counts, t):
    return counts @ np.log(tree.pattern_probabilities(PATTERNS, t))


def log_marginals(counts):
    return np.array(
        [
            log_integral(lambda t, tree=tree: log_likelihood(tree, counts, t) + log_prior(t), 5)
            for tree in QUARTETS
        ]
    )


def analyse(alignment, model, **options):
    data, prior = site_data(alignment, model, **options), GammaDirichlet()
    topologies = list(every_topology(data.taxa))
    trees = [tree_model("", t.ordered_like(topologies[0]), data.sites, prior) for t in topologies]
    return analysis_of_trees(trees, data, prior)


def support(counts, method):
    result = compare_trees(quartet(counts), model="JC", methods=[method], resamples=10).diagnosis
    assert not result.failed
    return [model.support[method] for model in result.models]


@pytest.mark.parametrize("case", COUNTS)
def test_marginal_likelihoods_of_a_quartet(case):
    found = analyse(quartet(COUNTS[case]), "JC").evidence
    assert not found.failed[0]
    assert found.log_marginal[0] == pytest.approx(log_marginals(COUNTS[case]), abs=0.03)


@pytest.mark.parametrize("second", ["two long branches", "two changes"])
def test_each_unlinked_partition_has_a_prior_of_its_own(second):
    blocks = COUNTS["star"], COUNTS[second]
    sites = np.split(np.arange(np.sum(blocks)), [sum(blocks[0])])
    partitions = [Partition(name, at) for name, at in zip("ab", sites, strict=True)]
    found = analyse(quartet(*blocks), "JC", partitions=partitions, unlinked=True).evidence
    assert not found.failed[0]
    assert found.log_marginal[0] == pytest.approx(sum(map(log_marginals, blocks)), abs=0.1)


def test_each_class_of_a_mixture_has_a_prior_of_its_own():
    counts, rng, size = (
        [4, 1, 0, 2, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0],
        np.random.default_rng(0),
        10**6,
    )
    first, second = (
        QUARTETS[0].pattern_probabilities(
            PATTERNS, rng.exponential(10, size) * rng.dirichlet(np.ones(5), size).T
        )
        for _ in range(2)
    )
    share = rng.random(size)
    logs = counts @ np.log(share * first + (1 - share) * second)
    analysis = analyse(quartet(counts), "JC+H2")
    found = evolve(analysis, tolerance=ew.Tolerance(0.01, 0.03, 1e7)).evidence
    assert found.log_marginal[0, 0] == pytest.approx(
        special.logsumexp(logs) - math.log(size), abs=0.1
    )


def test_gamma_rates_on_long_branches():
    analysis = analyse(quartet(COUNTS["two long branches"]), "JC+G4")
    tree, batch = analysis.models[0], analysis.batch

    def log_integrand(theta):
        sites = tree.log_density(batch.points, theta.clip(1e-12, 1e4)[..., None])
        return sites @ batch.weights[0] + log_prior(theta[:5]) - theta[5]

    expected = log_integral(log_integrand, 6, size=30_000)
    assert analysis.evidence.log_marginal[0, 0] == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("case", ["star", "two changes"])
def test_a_polytomy_divides_the_tree_length_among_one_branch_fewer(case):
    counts = COUNTS[case]
    star = log_integral(
        lambda t: log_likelihood(QUARTETS[0], counts, np.r_[0 * t[:1], t]) + log_prior(t), 4
    )
    expected = special.softmax([*log_marginals(counts), star])[:3]
    assert support(counts, "polytomy") == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("case", ["two long branches", "two changes"])
def test_shrinking_leaves_the_joint_prior_to_the_other_branches(case):
    counts = COUNTS[case]
    internal = stats.expon(scale=0.1 * sum(counts) ** (-2 / 3))
    expected = [
        log_integral(
            lambda t, tree=tree: (
                log_likelihood(tree, counts, t) + internal.logpdf(t[0]) + log_prior(t[1:])
            ),
            5,
        )
        for tree in QUARTETS
    ]
    assert support(counts, "shrinking") == pytest.approx(special.softmax(expected), abs=0.005)


def test_debiasing_removes_the_pull_of_long_branches_on_a_star():
    lengths = np.array([[0, 0.75, 0.05, 0.75, 0.05]]).T
    probabilities = QUARTETS[0].pattern_probabilities(PATTERNS, lengths)[:, 0]
    counts = np.rint(200_000 * probabilities * pattern_classes(4)[1]).astype(int)
    assert support(counts, "posterior")[1] > 0.6
    assert support(counts, "debiased") == pytest.approx([1 / 3] * 3, abs=0.03)


def test_per_site_draws_from_the_joint_prior():
    counts, rng = COUNTS["two long branches"], np.random.default_rng(0)
    t = rng.exponential(10, 10**5) * rng.dirichlet(np.ones(5), 10**5).T
    logs = [counts @ np.log(q.pattern_probabilities(PATTERNS, t).mean(axis=1)) for q in QUARTETS]
    assert support(counts, "per-site") == pytest.approx(special.softmax(logs), abs=0.01)


def test_resamples_on_shared_grids_are_integrated_under_the_same_prior():
    analysis = analyse(quartet(COUNTS["star"]), "JC")
    weights = analysis.batch.weights[0]
    counts = np.random.default_rng(0).multinomial(sum(COUNTS["star"]), weights / weights.sum(), 100)
    counts[0] = weights
    source = analysis.for_resampling(analysis.refit(counts))
    assert source.grids.in_turn
    found = source.refit(counts).evidence.log_marginal[0]
    assert found == pytest.approx(log_marginals(COUNTS["star"]), abs=0.05)


@pytest.mark.parametrize("form", [by_proportions, with_prior_ratio])
def test_derivatives_match_differences(form):
    partitions = [Partition("a", np.arange(400)), Partition("b", np.arange(400, 895))]
    data = site_data(read_alignment(APES), "JC", partitions, unlinked=True)
    tree = tree_model("", next(iter(every_topology(data.taxa))), data.sites, GammaDirichlet())
    model = form(tree, [np.arange(1, 7), np.arange(7, 14)], 10.0)
    batch = with_ratio_point(data.batch) if form is with_prior_ratio else data.batch
    theta = np.random.default_rng(0).uniform(0.1, 0.5, (len(tree.parameters), 1))
    value, gradient, hessian = model.derivatives(batch, theta)
    assert value == pytest.approx(model.log_density(batch.points, theta) @ batch.weights[0])
    for j, step in enumerate(1e-6 * np.eye(len(theta))[..., None]):
        after, before = (model.derivatives(batch, theta + sign * step) for sign in (1, -1))
        assert gradient[j] == pytest.approx((after[0] - before[0]) / 2e-6, rel=1e-5, abs=1e-4)
        assert hessian[j] == pytest.approx((after[1] - before[1]) / 2e-6, rel=1e-5, abs=1e-3)


def test_five_apes_agree_with_mrbayes_at_its_default_prior():
    # MrBayes 3.2.7a: lset nst=1; prset statefreqpr=fixed(equal); mcmc nchains=1 ngen=3000000
    clades = compare_trees(APES, model="JC", resamples=10).analyses[0].clades
    assert clades["Chimpanzee", "Gorilla"] == pytest.approx(0.5475, abs=0.005)


@pytest.mark.parametrize(
    ("option", "name"),
    [("", "gamma-dirichlet"), ("--branch-prior Exponential:.50", "exponential:0.5")],
)
def test_the_report_states_the_prior(cli, option, name):
    command = f"trees --model JC --taxa Human,Chimpanzee,Gorilla,Gibbon {option}"
    assert f"Prior on branch lengths: {name}" in cli(command, APES).out
    assert cli(f"{command} --format json", APES).json()["branch_prior"] == name


@pytest.mark.parametrize(
    "text", ["gamma-dirichlet", "gamma-dirichlet:2", "exponential:0.1", "uniform:10"]
)
def test_a_prior_is_named_as_it_is_spelled(text):
    assert prior_name(parse_branch_prior(text)) == text


@pytest.mark.parametrize(
    ("text", "cause"), [("gamma-dirichlet:0", "needs a number"), ("gammadir", "gamma-dirichlet")]
)
def test_bad_spellings(text, cause):
    with pytest.raises(ew.InputError, match=cause):
        parse_branch_prior(text)


@pytest.mark.parametrize(
    "problem", ["star-4", "felsenstein-zone", "gc-convergence", "gene-trees", "your-tree"]
)
def test_simulated_problems_refuse_the_joint_prior(problem):
    with pytest.raises(ew.InputError, match="independent priors"):
        ew.experiment(problem, branch_prior="gamma-dirichlet")


def test_a_users_tree_as_the_truth_keeps_exponential_priors():
    [model, *_] = tree_experiment("((a:0.1,b:0.2):0.01,c:0.1,d:0.2);").models
    assert {parameter.prior for parameter in model.parameters} == {ew.Exponential(0.1)}


def test_the_mean_tree_length_changes_the_marginal_likelihood_by_the_ratio_of_the_priors():
    wide, narrow = (
        compare_trees(
            APES,
            model="JC",
            branch_prior=f"gamma-dirichlet:{mean}",
            taxa=read_alignment(APES).names[:4],
        )
        for mean in (10, 0.5)
    )
    k = int(np.argmax([model.log_marginal for model in wide.diagnosis.models]))
    length = sum(read_trees(wide.analyses[0].newicks[k])[0].lengths.values())
    change = narrow.diagnosis.models[k].log_marginal - wide.diagnosis.models[k].log_marginal
    assert change == pytest.approx(math.log(20) - length * (2 - 0.1), abs=0.05)
