import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from attrs import evolve
from Bio.Seq import translate
from scipy.linalg import expm

import plain_pruning as plain
from equallywrong import Batch, Exponential, fit
from equallywrong_phylo import compare_trees, read_alignment, read_trees
from equallywrong_phylo.inference import fitting as tree_fitting
from equallywrong_phylo.inference.fitting import fit_trees
from equallywrong_phylo.inference.site_data import site_data
from equallywrong_phylo.likelihood import derivatives
from equallywrong_phylo.likelihood.quartets.small_trees import quartet_trees
from equallywrong_phylo.likelihood.tree_model import tree_model
from equallywrong_phylo.partitions import Partition
from equallywrong_phylo.substitution.model_names import parse_model
from equallywrong_phylo.substitution.site_model import SiteModel
from equallywrong_phylo.substitution.stick_breaking import from_simplex
from equallywrong_phylo.topology import Topology, every_topology
from tree_data import evolved

APES = Path(__file__).parents[3] / "examples" / "data" / "apes.fasta"
TREE = "((Human:0.04,Chimpanzee:0.05):0.02,Gorilla:0.06,(Orangutan:0.1,Gibbon:0.14):0.07);"
PRIOR = Exponential(0.1)
CODON_POSITIONS = [Partition(f"p{j + 1}", np.arange(j, 895, 3), None) for j in range(3)]


def smudged(folder, alphabet):
    """The apes, or their translation, with every 23rd cell or so a gap or an ambiguity code."""
    rows = []
    for j, record in enumerate(APES.read_text().split(">")[1:]):
        name, *lines = record.split()
        text, codes = "".join(lines), "RYSWKMBDHVN-"
        if alphabet == "protein":
            text, codes = translate(text[:894], table=2, stop_symbol="X"), "BZJX-"
        cells = [codes[i % len(codes)] if i % 23 == j else cell for i, cell in enumerate(text)]
        rows.append(f">{name}\n{''.join(cells)}\n")
    path = folder / f"{alphabet}.fasta"
    path.write_text("".join(rows))
    return read_alignment(path)


def ape_tree(alignment, model, partitions=None, **options):
    [given] = read_trees(TREE, alignment.names)
    data = site_data(alignment, model, partitions, **options)
    lengths = [given.lengths[split] for split in given.topology.edges]
    return tree_model("apes", given.topology, data.sites, PRIOR), data.batch, lengths


def log_likelihood(tree, batch, theta):
    return tree.log_density(batch.points, np.asarray(theta)[:, None, None])[0] @ batch.weights[0]


KAPPA, ALPHA, INVARIANT = 0.8, 0.5, 0.2
PI = from_simplex(np.array([0.3, 0.4, 0.1, 0.2]))
RATES = from_simplex(np.array([2, 3, 0.5, 1, 6, 8]))
# IQ-TREE 2.0.7, on the files of `smudged`. The first number is from
#   iqtree2 -s FILE -te TREE -blfix -m MODEL
# with K80{4}, HKY{4}, GTR{2,6,3,0.5,8}, +F{0.3,0.4,0.1,0.2} for free frequencies, +I{0.2} and
# +G4{0.5}. The second is from the same without -blfix and the braces, and with +FO where free.
IQTREE = [
    ("JC", [], -3044.1128, -3033.0024),
    ("K80", [KAPPA], -2908.1826, -2884.8931),
    ("F81", [*PI], -2994.6821, -2958.0262),
    ("HKY+G4", [KAPPA, *PI, ALPHA], -2837.7892, -2775.8334),
    ("HKY+F+I", [KAPPA, INVARIANT], -2821.1521, -2778.7088),
    ("GTR+F+G4", [*RATES, ALPHA], -2832.0322, -2771.2918),
    ("GTR+I+G4", [*RATES, *PI, 1 / (1 + ALPHA), INVARIANT], -2855.5475, -2771.0673),
    ("Poisson", [], -2364.8965, -2280.0801),
    ("JTT+I", [INVARIANT], -2263.9704, -2183.0854),
    ("WAG+G4", [ALPHA], -2348.2405, -2261.4760),
    ("LG+G4", [ALPHA], -2388.1796, -2294.4729),
    ("LG+F+I+G4", [1 / (1 + ALPHA), INVARIANT], -2248.6874, -2148.7241),
]


@pytest.mark.parametrize(("model", "values", "there", "maximum"), IQTREE)
def test_beside_iqtree(tmp_path, model, values, there, maximum):
    alphabet = "protein" if model.startswith(("Poisson", "JTT", "WAG", "LG")) else "nucleotide"
    tree, batch, lengths = ape_tree(smudged(tmp_path, alphabet), model)
    assert log_likelihood(tree, batch, [*lengths, *values]) == pytest.approx(there, abs=0.01)
    assert -0.01 < log_likelihood(tree, batch, fit_trees([tree], batch)[0]) - maximum < 0.5


# From iqtree2 -s FILE -te TREE -blfix -m MODEL. After a profile mixture it ignores the braces of
# +G4, so there the shape was given as -a 0.5.
AT_FIXED_VALUES = {
    "TNe{2,6}": -2906.218,
    "TN{2,6}+F": -2859.5142,
    "K81{2,6}": -3177.2037,
    "K81u{2,6}+F": -3095.9969,
    "TPM2{2,6}+FQ": -2901.5303,
    "TPM2u{2,6}+F": -2834.2603,
    "TPM3{2,6}+FQ": -2904.8494,
    "TPM3u{2,6}+F": -2829.2462,
    "TIMe{2,6,3}": -3121.8689,
    "TIM{2,6,3}+F": -3045.5672,
    "TIM2e{2,6,3}": -2962.0517,
    "TIM2{2,6,3}+F": -2878.2457,
    "TIM3e{2,6,3}": -2964.1725,
    "TIM3{2,6,3}+F": -2869.1697,
    "TVMe{2,6,3,0.5}": -2910.4146,
    "TVM{2,6,3,0.5}+F": -2848.3691,
    "SYM{2,6,3,0.5,8}": -2894.7953,
    "Blosum62": -2407.0079,
    "cpREV": -2348.4138,
    "Dayhoff": -2390.255,
    "DCMut": -2390.0286,
    "FLU": -2329.4172,
    "HIVb": -2286.6173,
    "HIVw": -2272.8204,
    "JTTDCMut": -2269.8505,
    "mtART": -2594.8495,
    "mtInv": -2467.5658,
    "mtMAM": -2322.7074,
    "mtMet": -2361.2549,
    "mtREV": -2317.8713,
    "mtVer": -2278.665,
    "mtZOA": -2508.5599,
    "PMB": -2383.1248,
    "rtREV": -2376.0174,
    "VT": -2329.9443,
    "JC+R3{0.5,0.2,0.3,1,0.2,4}": -3047.8249,
    "LG+C10+R2{0.7,0.3,0.3,2}": -2537.9799,
    "LG+C10+I{0.2}+G4{0.5}": -2539.7516,
    "Poisson+C20+G4{0.5}": -2373.0941,
    "LG+C30+G4{0.5}": -2494.8002,
    "LG+C40+G4{0.5}": -2494.6275,
    "LG+C50+G4{0.5}": -2492.8912,
    "LG+C60+G4{0.5}": -2488.6309,
}
# The same without -blfix.
MAXIMA = {
    "TNe": -2877.3511,
    "K81u+F": -2804.7104,
    "TPM2u+F+G4": -2774.4836,
    "TPM3u+F+I": -2776.7814,
    "TIMe+R2": -2861.0006,
    "TIM2+F+I+G4": -2773.6042,
    "TIM3e+G4": -2859.6048,
    "TVM+F+R4": -2771.9918,
    "SYM+I+R2": -2846.6378,
    "GTR+F+R6": -2771.3028,
    "mtMAM+F+R3": -2062.7902,
    "LG+C10+F+G4": -2137.2611,
    "LG+C10+R2": -2402.8468,
}


@pytest.mark.parametrize(("model", "there"), AT_FIXED_VALUES.items())
def test_every_family_beside_iqtree(tmp_path, model, there):
    tree, batch, lengths = ape_tree(smudged(tmp_path, parse_model(model, None).alphabet), model)
    assert log_likelihood(tree, batch, lengths) == pytest.approx(there, abs=0.01)


@pytest.mark.parametrize(("model", "maximum"), MAXIMA.items())
def test_maxima_beside_iqtree(tmp_path, model, maximum):
    tree, batch, _ = ape_tree(smudged(tmp_path, parse_model(model, None).alphabet), model)
    assert log_likelihood(tree, batch, fit_trees([tree], batch)[0]) > maximum - 0.1


def test_a_rough_hessian_of_a_profile_mixture_gives_the_same_integrals(monkeypatch):
    rng, trees = np.random.default_rng(0), "((a,b),c,d);((a,c),b,d);"
    alignment = evolved("((a:.5,b:.2):.02,c:.5,d:.2);", "LG+C10+G4", 300, rng)
    options = {"model": "LG+C10+G4", "challenge": False}
    exact = compare_trees(alignment, trees, **options).diagnosis
    monkeypatch.setattr(tree_fitting, "_COSTLY_PROFILES", 0)
    rough = compare_trees(alignment, trees, **options).diagnosis
    assert not rough.failed
    for one, other in zip(exact.models, rough.models, strict=True):
        assert one.log_likelihood == pytest.approx(other.log_likelihood, abs=0.01)
        assert one.log_marginal == pytest.approx(other.log_marginal, abs=0.1)


def test_a_parameter_on_its_way_to_a_bound_does_not_stall_the_fit():
    """Some transversions are all but absent."""
    alignment = read_alignment(APES)
    topology = read_trees(TREE, alignment.names)[0].topology

    def before_and_after_newton(model):
        data = site_data(alignment, model)
        tree = tree_model("", topology, data.sites, Exponential(0.1))
        [theta] = fit_trees([tree], data.batch)
        maximum = fit(tree, data.batch, [theta[:, None]]).log_likelihood[0]
        return log_likelihood(tree, data.batch, theta), maximum

    gamma, invariant, free = map(before_and_after_newton, ["GTR+G4", "GTR+I+G4", "GTR+R4"])
    for found, maximum in gamma, invariant:
        assert found > maximum - 0.1
    assert min(invariant[0], free[0]) > gamma[1]  # Both hold that model.


def test_partitions_beside_iqtree(tmp_path):
    # As above, with a charpartition of the codon positions: under -q, and then under -p.
    tree, batch, lengths = ape_tree(smudged(tmp_path, "nucleotide"), "HKY+F+G4", CODON_POSITIONS)
    theta = [*lengths, *from_simplex(np.array([299.0, 298, 298])), *[KAPPA, ALPHA] * 3]
    assert log_likelihood(tree, batch, theta) == pytest.approx(-2813.8832, abs=0.01)
    assert -0.01 < log_likelihood(tree, batch, fit_trees([tree], batch)[0]) + 2734.1074 < 0.5


def test_pruning_is_the_sum_over_states(tmp_path):
    tree, batch, lengths = ape_tree(smudged(tmp_path, "nucleotide"), "HKY+I")
    pi = np.array([0.3, 0.4, 0.1, 0.2])
    rates = np.array([[0, 1, 4, 1], [1, 0, 1, 4], [4, 1, 0, 1], [1, 4, 1, 0]]) * pi
    rates = (rates - np.diag(rates.sum(axis=1))) / (pi @ rates.sum(axis=1))
    allowed = batch.points[..., None] >> np.arange(4) & 1
    varying = 0
    moves = [expm(rates * length / (1 - INVARIANT)) for length in lengths]
    left, right, *tips = moves
    for a, b, c in product(range(4), repeat=3):
        parents = [a, a, b, c, c]
        chances = [allowed[:, j] @ tips[j][parents[j]] for j in range(5)]
        # The first split is Orangutan and Gibbon's, and the second Human and Chimpanzee's.
        varying += pi[b] * left[b, c] * right[b, a] * np.prod(chances, axis=0)
    expected = (1 - INVARIANT) * varying + INVARIANT * allowed.prod(axis=1) @ pi
    theta = np.r_[lengths, KAPPA, PI, INVARIANT]
    found = tree.log_density(batch.points, theta[:, None, None])[0]
    assert found == pytest.approx(np.log(expected), abs=1e-10)
    assert plain.log_density(tree, batch.points, theta) == pytest.approx(found, abs=1e-10)


def caterpillar(taxa):
    return Topology.of(map(str, range(taxa)), [(1 << j) - 1 for j in range(2, taxa - 1)])


def test_a_large_tree_does_not_underflow():
    sites = site_data(read_alignment(APES), "JC").sites
    tree, x = tree_model("", caterpillar(2000), sites, PRIOR), np.ones((1, 2000), dtype=np.uint32)
    saturated = np.full((len(tree.parameters), 1, 1), 50.0)
    assert tree.log_density(x, saturated) == pytest.approx(-2000 * np.log(4))


def assert_derivatives(tree, batch):
    theta = tree.start(batch)[:, 0, 0] + 0.02
    value, gradient, hessian = (term[..., 0] for term in tree.derivatives(batch, theta[:, None]))
    steps = 1e-6 * np.eye(len(theta))
    many = batch.take(np.zeros(len(theta), dtype=int))
    above, below = (tree.gradient(many, theta[:, None] + step) for step in (steps, -steps))
    assert value == pytest.approx(log_likelihood(tree, batch, theta))
    assert gradient == pytest.approx((above[0] - below[0]) / 2e-6, rel=1e-5, abs=1e-4)
    scale = np.sqrt(np.outer(*[abs(np.diag(hessian)) + 10] * 2))
    assert hessian / scale == pytest.approx((above[1] - below[1]) / 2e-6 / scale, abs=2e-3)


@pytest.mark.parametrize(
    ("model", "partitions", "unlinked"),
    [
        ("GTR+I+G4", None, False),
        ("K80+H2", None, False),
        ("HKY+G4", CODON_POSITIONS, False),
        ("K80", CODON_POSITIONS, True),
    ],
)
def test_derivatives_are_the_differences(tmp_path, model, partitions, unlinked):
    alignment = smudged(tmp_path, "nucleotide")
    assert_derivatives(*ape_tree(alignment, model, partitions, unlinked=unlinked)[:2])


def test_derivatives_through_rescaled_nodes():
    tree = tree_model("", caterpillar(40), site_data(read_alignment(APES), "K80+G2").sites, PRIOR)
    masks = 1 << np.random.default_rng(0).choice(4, (20, 40), p=[0.85, 0.05, 0.05, 0.05])
    assert_derivatives(tree, Batch(masks.astype(np.uint32), np.ones(20)))


def random_tree(model, taxa, clades, patterns):
    """With only so many internal branches, and two data sets."""
    rng, part = np.random.default_rng(taxa), parse_model(model, None)
    topology = Topology.of(map(str, range(taxa)), plain.random_clades(rng, taxa)[:clades])
    masks = plain.random_masks(rng, patterns, taxa, part.size)
    tree = tree_model("", topology, SiteModel((part,)), PRIOR)
    batch = Batch(masks, rng.integers(4, size=(2, patterns)))
    return tree, batch, tree.start(batch)[..., 0] * rng.uniform(0.8, 1.1, (len(tree.parameters), 2))


SHAPES = [("HKY+I+G4", 9, 6), ("JC+H3", 6, 3), ("WAG+I", 6, 3), ("K80+G4", 9, 2), ("F81", 7, 0)]
SHAPES += [("TIM2+I+R3", 6, 3), ("LG+C10+FQ+G2", 4, 1)]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_many_patterns_and_polytomies_beside_plain_pruning(shape):
    tree, batch, theta = random_tree(*shape, patterns=300)
    expected = [plain.log_density(tree, batch.points, at) for at in theta.T]
    assert tree.log_density(batch.points, theta[..., None]) == pytest.approx(np.array(expected))
    assert_derivatives(tree, batch.take(slice(1)))


@pytest.mark.parametrize("shared", [True, False])
def test_data_sets_at_once_are_as_one_by_one(shared):
    tree, batch, theta = random_tree("HKY+G4+H2", 6, 3, patterns=150)
    points = [batch.points, batch.points if shared else batch.points[:, ::-1]]
    batch = batch if shared else Batch(points, batch.weights, shared=False)
    together = tree.derivatives(batch, theta)
    for r, weights in enumerate(batch.weights):
        alone = tree.derivatives(Batch(points[r], weights), theta[:, r, None])
        for term, expected in zip(together, alone, strict=True):
            assert term[..., r] == pytest.approx(expected[..., 0], rel=1e-6, abs=1e-4)


def test_derivatives_on_2000_taxa():
    tree, batch, theta = random_tree("JC+I", 2000, 1997, patterns=5)
    batch, theta = Batch(batch.points, np.ones(5)), theta[:, :1]
    _, gradient, hessian = (term[..., 0] for term in tree.derivatives(batch, theta))
    way = theta[:, 0] * np.random.default_rng(0).standard_normal(len(theta))
    above, below = (tree.gradient(batch, theta + step * way[:, None]) for step in (1e-6, -1e-6))
    assert gradient @ way == pytest.approx((above[0] - below[0])[0] / 2e-6, rel=1e-5)
    assert hessian @ way == pytest.approx((above[1] - below[1])[:, 0] / 2e-6, rel=1e-3, abs=1e-4)


def test_threads_and_pickles_change_no_bit():
    def result(case):
        tree, batch, theta = case
        return [term.tobytes() for term in tree.derivatives(batch, theta)]

    cases = [random_tree("K80+G4", 12, clades, 100 * clades + 5) for clades in (9, 3, 0, 6)] * 3
    expected = list(map(result, cases))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(result, pickle.loads(pickle.dumps(cases[::-1])))) == expected[::-1]


@pytest.mark.parametrize(
    "command",
    [
        ["--help"],
        ["list"],
        ["run", "star-4", "--n", "100", "--replicates", "5"],
        ["run", "heterotachy", "--n", "100", "--replicates", "2"],
        [
            "trees",
            str(APES),
            "--model",
            "JC",
            "--taxa",
            "Human,Chimpanzee,Gorilla,Gibbon",
            "--no-challenge",
        ],
    ],
    ids=lambda command: " ".join(command[:2]).removesuffix(f" {APES}"),
)
def test_what_needs_no_kernel_does_not_import_numba(command):
    code = "from equallywrong.terminal.main import main; import sys"
    code += f"; assert not main({command}); assert 'numba' not in sys.modules"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_quartet_fast_path_is_the_same_likelihood(tmp_path):
    alignment = smudged(tmp_path, "nucleotide").select(["Human", "Gibbon", "Gorilla", "Orangutan"])
    data, theta = site_data(alignment, "JC"), np.array([0.02, 0.05, 0.1, 0.2, 0.4])[:, None, None]
    fast = quartet_trees(PRIOR, alignment.names)
    for topology, quartet in zip(every_topology(alignment.names), fast, strict=True):
        general = tree_model("", topology, data.sites, PRIOR).log_density(data.batch.points, theta)
        assert quartet.log_density(data.batch.points, theta) == pytest.approx(general)


def test_the_gamma_shape_is_not_lost_on_its_plateau():
    apes = read_alignment(APES)
    tree, batch, _ = ape_tree(evolve(apes, states=apes.states[[0, 0, 2, 3, 4]]), "HKY+G4")
    [theta] = fit_trees([tree], batch)
    # iqtree2 -te TREE -m HKY+FO+G4 -keep-ident
    assert log_likelihood(tree, batch, theta) == pytest.approx(-2399.6826, abs=0.1)


def test_quasi_newton_steps_reach_the_same_maximum(monkeypatch):
    apes = read_alignment(APES)
    states = apes.states.copy()
    states[1, 1:] = states[0, 1:]  # Leaves one branch at 0, and one too short for a glimpse.
    states[1, 0] = states[0, 0] % 8 * 2 or 1
    tree, batch, _ = ape_tree(evolve(apes, states=states), "HKY+G4")
    maximum = log_likelihood(tree, batch, fit_trees([tree], batch)[0])
    monkeypatch.setattr(tree_fitting, "_SUBSAMPLE", 100)
    found = log_likelihood(tree, batch, tree_fitting._fit_large(tree, batch))
    assert found == pytest.approx(maximum, abs=0.02)


def costly_tree():
    tree = tree_model("", caterpillar(20), site_data(read_alignment(APES), "JC").sites, PRIOR)
    masks = (1 << np.random.default_rng(0).integers(4, size=(1000, 20))).astype(np.uint32)
    return tree, Batch(masks, np.ones(1000)), np.full((37, 1), 0.3)


@pytest.mark.parametrize("with_reference", [False, True])
def test_the_order_of_calls_changes_no_bit(with_reference):
    def results(factors):
        tree, batch, theta = costly_tree()
        tree = tree.with_reference(batch, theta[:, 0]) if with_reference else tree
        return {f: [term.tobytes() for term in tree.derivatives(batch, theta * f)] for f in factors}

    factors = [1, 1.005, 2, 2.005]
    assert results(factors) == results(factors[::-1])


def test_a_reference_hessian_serves_only_its_data_and_only_nearby():
    exact, batch, theta = costly_tree()
    tree, doubled = exact.with_reference(batch, theta[:, 0]), Batch(batch.points, 2 * batch.weights)
    for data, factor, exact_at in (batch, 1.005, 1), (batch, 2, 2), (doubled, 1.005, 1.005):
        _, gradient, hessian = tree.derivatives(data, theta * factor)
        assert gradient == pytest.approx(exact.gradient(data, theta * factor)[1])
        assert hessian == pytest.approx(derivatives.expansion(exact, data, theta * exact_at)[2])
