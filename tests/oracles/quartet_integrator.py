"""Slow, sturdy marginal likelihoods of Jukes-Cantor quartets. As a script, writes the hard cases.

No mode, curvature or parametric approximation is used. Tempered particles, started at every scale
of branch length, find where the mass lies. They only choose the coordinates and the panels of a
Sobol cubature over the whole domain, whose independent scramblings give the standard error.
Branches are ordered a, b, c, d, internal, on the tree ab|cd.
"""

import itertools
import json
from pathlib import Path

import numpy as np
from scipy.special import logsumexp, ndtr, softmax
from scipy.stats import differential_entropy, qmc

CLASSES = "xxxx xxxy xxyx xxyy xxyz xyxx xyxy xyxz xyyx xyyy xyyz xyzx xyzy xyzz xyzw"
PATTERNS = CLASSES.split()
TREES = {"ab|cd": (0, 1, 2, 3), "ac|bd": (0, 2, 1, 3), "ad|bc": (0, 3, 1, 2)}
# Beside a saturated branch the data fix only the total length of a path: a thin, slanted ridge.
# Taking that total as a coordinate lays the ridge along the axes. These are the candidate paths.
PATHS = [[], [(0, 1)], [(2, 3)], [(0, 1), (2, 3)], [(0, 4), (2, 3)], [(1, 4), (2, 3)]]
PATHS += [[(0, 1), (2, 4)], [(0, 1), (3, 4)], *([(i, 4)] for i in range(4))]
PATHS += [[(i, j, 4)] for i in (0, 1) for j in (2, 3)]


def site_probability(states, decay):
    """Sum over the states i, j of the internal nodes; `decay` is exp(-4t/3) for each branch."""
    a, b, c, d, inner = (x * np.eye(4) + (1 - x) / 4 for x in decay)
    p, q, r, s = states
    pairs = itertools.product(range(4), repeat=2)
    return sum(a[i, p] * b[i, q] * inner[i, j] * c[j, r] * d[j, s] / 4 for i, j in pairs)


def corner_table(order):
    """Pattern probabilities are multilinear in the decays, so 32 corners determine them."""
    states = [["xyzw".index(pattern[i]) for i in order] for pattern in PATTERNS]
    corners = list(itertools.product((0, 1), repeat=5))
    return np.array([[site_probability(s, x) for x in corners] for s in states])


def interpolate(table, t):
    weights = np.ones((1, t.shape[1]))
    for lost in -np.expm1(-4 / 3 * t):
        weights = (weights[:, None] * np.array([lost, 1 - lost])).reshape(-1, t.shape[1])
    return table @ weights


def explore(log_joint, upper, rng, size=2000, floor=0.003):
    """Temper from log-uniform lengths: the prior itself could miss a small peak by a plateau."""

    def draw():
        return floor * np.expm1(rng.random((5, size)) * np.log1p(upper / floor))

    def log_start(t):
        return -np.log(t + floor).sum(0)

    t, beta, kept = draw(), 0, []
    gain = log_joint(t) - log_start(t)
    while beta < 1:
        step = 1 - beta
        while (softmax(step * gain) ** 2).sum() > 2 / size:
            step *= 0.8
        beta = 1 if step == 1 - beta else beta + step
        chosen = rng.choice(size, size, p=softmax(step * gain))
        t, gain = t[:, chosen], gain[chosen]
        for sweep in range(150 if beta == 1 else 18):
            some = rng.random((5, size)) < 0.35
            if sweep % 3:  # Differences between particles point along the ridges.
                jump = t[:, rng.permutation(size)] - t[:, rng.permutation(size)]
                jump *= 10 ** rng.uniform(-1.2, 0.1, size) * (some if sweep % 3 == 1 else 1)
                new = np.where(((t + jump > 0) & (t + jump < upper)).all(0), t + jump, t)
                ratio = log_start(new) - log_start(t)
            else:  # Fresh draws cross between peaks and plateaus.
                new, ratio = np.where(some, draw(), t), 0
            new_gain = log_joint(new) - log_start(new)
            accept = -rng.exponential(size=size) < ratio + beta * (new_gain - gain)
            t, gain = np.where(accept, new, t), np.where(accept, new_gain, gain)
            if beta == 1 and sweep % 10 == 9:
                kept.append(t)
    return np.hstack(kept)


def convert(values, paths, upper, to_lengths):
    """Map lengths to each path's total and shares of it, or back; also return log |dt/dz|."""
    out, log_jacobian = values.copy(), np.zeros(values.shape[1])
    for path in paths:
        rest = values[path[-1]] if to_lengths else values[list(path)].sum(0)
        total = rest
        for k, i in enumerate(path[:-1]):
            low = np.maximum(0, rest - (len(path) - 1 - k) * upper)
            width = np.maximum(np.minimum(rest, upper) - low, 1e-300)
            out[i] = low + values[i] * width if to_lengths else (values[i] - low) / width
            rest = np.maximum(rest - (out[i] if to_lengths else values[i]), 0)
            log_jacobian += np.log(width)
        out[path[-1]] = rest if to_lengths else total
    return out, log_jacobian


def panels(sample, end):
    """Panel edges on [0, end], and the cumulative share of the points below each edge."""
    scores = np.linspace(-3, 3, 25)
    core = np.quantile(sample, ndtr(scores))
    # Doubling panels reach both ends, so mass that the particles missed is still integrated.
    reach = (core[14] - core[10]) * 2.0 ** np.arange(-2, 30)
    left, right = core[0] - reach[reach < core[0]], core[-1] + reach[reach < end - core[-1]]
    edges = np.r_[0, left[::-1], core, right, end]
    tails = [0.015 / np.arange(1, len(side) + 2) for side in (left, right)]
    shares = np.r_[tails[0][::-1], np.diff(ndtr(scores / 1.15)), tails[1]]
    # A share spread over all scales resolves peaks too light to hold particles beside a plateau.
    scales = np.linspace(0, 1, 25)
    ladder = 0.1 * np.expm1(scales * np.log1p(end / 0.1))
    both = np.union1d(edges, ladder[:-1])
    fitted = np.interp(both, edges, np.r_[0, shares.cumsum()] / shares.sum())
    return both, 0.75 * fitted + 0.25 * np.interp(both, ladder, scales)


def log_marginal(counts, prior, tree, rng, target=0.0003, max_points=2**25):
    """Return the log marginal likelihood of the sequences and its standard error."""
    kind, scale = prior.split(":")[0], float(prior.split(":")[1])
    # Past 30 the likelihood is flat, and 30 more means leave nothing of an exponential prior.
    upper, rate = (scale, 0) if kind == "uniform" else (30 + 30 * scale, 1 / scale)
    counts = np.array(counts, float)
    table, counts = corner_table(TREES[tree])[counts > 0], counts[counts > 0]

    def log_joint(t):
        return counts @ np.log(interpolate(table, t) + 1e-300) - rate * t.sum(0) - 5 * np.log(scale)

    def volume(paths):  # Of the product of the marginals: least where the axes fit best.
        z, log_jacobian = convert(particles, paths, upper, to_lengths=False)
        return differential_entropy(z, axis=1).sum() + log_jacobian.mean()

    def log_mean(u):
        z, log_width = np.empty_like(u), 0
        for i, (edges, shares) in enumerate(axes):
            k = shares.searchsorted(u[i], side="right") - 1
            slope = np.diff(edges) / np.diff(shares)
            z[i] = edges[k] + (u[i] - shares[k]) * slope[k]
            log_width += np.log(slope)[k]
        t, log_jacobian = convert(z, paths, upper, to_lengths=True)
        values = log_joint(t) + log_jacobian + log_width
        return values.max() + np.log(np.exp(values - values.max()).mean())

    particles = explore(log_joint, upper, rng)
    paths = min(PATHS, key=volume)
    ends = np.full(5, upper)
    for path in paths:
        ends[list(path)] = [1] * (len(path) - 1) + [len(path) * upper]
    axes = list(map(panels, convert(particles, paths, upper, to_lengths=False)[0], ends))
    rules, blocks, error = [qmc.Sobol(5, seed=rng) for _ in range(16)], [], np.inf
    while error > target and len(blocks) * 16 * 4096 < max_points:
        for _ in range(len(blocks) or 16):  # Sobol points are balanced at powers of two.
            blocks.append([log_mean(rule.random(4096).T.copy()) for rule in rules])
        estimates = logsumexp(blocks, axis=0) - np.log(len(blocks))
        error = (16 * softmax(estimates)).std(ddof=1) / 4
    return logsumexp(estimates) - np.log(16), error


def hard_cases(rng):
    """Yield 60 data sets: each shape of tree under four pairs of site count and prior."""
    e, u = "exponential:", "uniform:"
    short = [0.1, 0.2, 0.15, 0.05, 0.03]
    designs = {
        "few sites": (short, {1: u + "100", 2: e + "0.01", 5: e + "10", 10: u + "100"}),
        "few sites, long": ([0.6] * 5, {3: u + "0.5", 8: e + "1", 20: u + "10", 50: u + "100"}),
    }
    wide = {30: u + "100", 500: e + "10", 5000: u + "10", 100_000: u + "20"}
    mixed = {15: u + "100", 200: e + "1", 5000: u + "10", 100_000: e + "0.1"}
    capped = {40: u + "0.5", 1000: u + "1", 10_000: u + "2", 100_000: u + "0.5"}
    tight = {25: e + "0.01", 300: e + "0.01", 5000: e + "0.01", 100_000: e + "0.01"}
    designs |= {
        "one saturated": ([8, 0.1, 0.2, 0.1, 0.05], wide),
        "two saturated sisters": ([6, 7, 0.1, 0.2, 0.05], wide),
        "two saturated non-sisters": ([6, 0.1, 7, 0.2, 0.05], wide),
        "three saturated": ([5, 6, 7, 0.1, 0.1], wide),
        "four saturated": ([5, 6, 7, 8, 0.1], wide),
        "nearly saturated": ([2.5, 0.1, 2, 0.2, 0.05], wide),
        "very long internal branch": ([0.1, 0.2, 0.05, 0.3, 6], wide),
        "zero-length terminal branches": ([0, 0.2, 0, 0.1, 0.002], mixed),
        "two identical sequences": ([0, 0, 0.3, 1, 0], mixed),
        "four identical sequences": ([0] * 5, mixed),
        "two beyond the upper end": ([3, 0.1, 2.5, 0.2, 0.02], capped),
        "all beyond the upper end": ([2.5, 3, 2.5, 3, 2.5], capped),
        "prior in conflict": ([1.5, 0.8, 2, 1, 0.01], tight),
    }
    sizes = [(4, 12, 24, 24)[len(set(pattern)) - 1] for pattern in PATTERNS]
    for name, (lengths, settings) in designs.items():
        for sites, prior in settings.items():
            table = corner_table(rng.permutation(4))  # Any taxon can get the long branch.
            chances = sizes * interpolate(table, np.array(lengths, float)[:, None])[:, 0]
            yield f"{name}, n={sites}", prior, rng.multinomial(sites, chances).tolist()


def main():
    rng, lines = np.random.default_rng(1969), []
    for name, prior, counts in list(hard_cases(rng)):
        logs, errors = np.transpose([log_marginal(counts, prior, tree, rng) for tree in TREES])
        case = {"name": name, "branch_prior": prior, "counts": counts}
        case["posterior"] = softmax(logs).round(5).tolist()
        case["log_marginal"] = logs.round(4).tolist()
        case["log_marginal_error"] = (np.ceil(errors * 1e4) / 1e4).tolist()
        lines.append(json.dumps(case))
        print(lines[-1], flush=True)
    head = json.dumps({"trees": list(TREES), "patterns": PATTERNS})[:-1]
    path = Path(__file__).parents[1] / "plugins/phylo/data/hard_quartets.json"
    path.write_text(head + ',\n "cases": [\n  ' + ",\n  ".join(lines) + "\n ]}\n")


if __name__ == "__main__":
    main()
