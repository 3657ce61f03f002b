"""Kolaczkowski and Thornton's Fig. 3, for any alignment and a file of two trees.

The first tree is the suspected artefact, and the second the one believed to be true. ML compares
the two, and the posterior is over all trees. They are analysed under a homogeneous model, a mixture
of branch lengths, and partitions by the mixture's classes. Then short alignments are simulated on
the second tree from the fitted models.
"""

import click
import numpy as np
from attrs import evolve

import equallywrong as ew
from equallywrong.extending import single_threaded
from equallywrong_phylo import Alignment, read_trees
from equallywrong_phylo.branch_priors import PROBLEM_BRANCH_PRIOR, parse_branch_prior
from equallywrong_phylo.inference.inputs import load_alignment
from equallywrong_phylo.inference.site_classes import partitioned_like
from equallywrong_phylo.inference.site_data import site_data
from equallywrong_phylo.inference.variant_fits import VariantFits, as_model, fit_whole
from equallywrong_phylo.likelihood.linked_tree import key_of, unlinked
from equallywrong_phylo.papers.accuracy import mean_and_error
from equallywrong_phylo.sampling.chains import together
from equallywrong_phylo.sampling.posterior import sample_trees
from equallywrong_phylo.sampling.target import Target
from equallywrong_phylo.variants import Reference

RESIDUES, PRECISION, SETTLED = 500, 0.15, 0.02
PRIOR = parse_branch_prior(PROBLEM_BRANCH_PRIOR)


def analyse(data, pair, rng):
    """The artefact's lead in log-likelihood, the posterior and error (2, 2) of each tree's
    smallest clade that the other lacks, and the second tree's fit."""
    target = Target(data, PRIOR)
    sample = sample_trees(target, None, PRECISION, rng, map, lambda _: None)
    # A mixture has many modes, so both trees are fitted from the best that the chains found.
    states = together(sample.chains)
    best = states.take(states.log_likelihoods.argmax(keepdims=True))
    start = fit_whole(target, best.trees.take(0), sample.proposals.fits_at(best), SETTLED)
    reference, fits = Reference(unlinked(start.tree, data.taxa)[0]), VariantFits(target, start)
    artefact, true = (fits.fitted(reference.variant({*t.splits}), wholly=True) for t in pair)
    own = [
        min({*one.splits} - {*other.splits}, key=lambda split: len(one.clade(split)))
        for one, other in (pair, pair[::-1])
    ]
    posteriors = sample.estimates.at(np.array([key_of(split, target.taxa) for split in own]))
    posteriors[:, 1] = posteriors[:, 1].clip(1 / sample.sweeps)
    return artefact.log_likelihood - true.log_likelihood, posteriors, as_model(target, true, "")


def weigh(data, pair, rng):
    lead, posteriors, fit = analyse(data, pair, rng)
    artefact, true = ("{:.3f} ±{:.3f}".format(*row) for row in posteriors)
    print(
        f"{data.sites.name}: the artefact leads by {lead:.2f} in log-likelihood. Its clade has "
        f"posterior {artefact}, and the true one {true}.",
        flush=True,
    )
    return fit


def simulate(alignment, pair, fit, model, replicates, rng):
    (source, theta), rows = fit, []
    blank = ew.Batch(np.ones((1, len(alignment.names)), dtype=np.uint32), [RESIDUES])
    for _ in range(replicates):
        states = source.simulate(rng, theta[:, None], blank).points[0].T
        data = site_data(Alignment(alignment.names, states, alignment.alphabet), model)
        lead, ((artefact, _), (true, _)), _ = analyse(data, pair, rng)
        rows.append([artefact, artefact > true, lead > SETTLED])
    (mean, bayes, ml), (error, *_) = mean_and_error(np.transpose(rows))
    print(
        f"{source.sites.name} analysed as {model}: the artefact has mean posterior {mean:.2f} "
        f"±{error:.2f}. Of {replicates}, it wins {bayes * replicates:g} by the posterior and "
        f"{ml * replicates:g} by ML.",
        flush=True,
    )


@click.command(help=__doc__)
@click.argument("alignment")
@click.argument("trees")
@click.option("--taxa", help="Use only these, separated by commas.")
@click.option("--every", type=click.IntRange(1), default=1, help="Use every so many sites.")
@click.option("--model", default="JTT+G4", show_default=True)
@click.option("--classes", type=click.IntRange(2, 6), default=2, show_default=True)
@click.option("--replicates", type=click.IntRange(0), default=20, show_default=True)
@click.option("--seed", type=click.IntRange(0), default=0)
def main(alignment, trees, taxa, every, model, classes, replicates, seed):
    try:
        alignment = load_alignment(alignment, taxa and taxa.split(","))
        alignment = evolve(alignment, states=alignment.states[:, ::every])
        pair = [tree.topology for tree in read_trees(trees, alignment.names, prune=bool(taxa))]
        if len(pair) != 2 or pair[0] == pair[1] or not all(one.resolved for one in pair):
            raise ew.InputError("Two different trees are needed, both fully resolved.")
        print("{} taxa, {:,} sites".format(*alignment.states.shape))
        mixture, rng = f"{model}+H{classes}", np.random.default_rng(seed)
        fits = {name: weigh(site_data(alignment, name), pair, rng) for name in (model, mixture)}
        weigh(partitioned_like(alignment, *fits[mixture]), pair, rng)
        for truth, analysis in [(model, model), (mixture, mixture), (mixture, model)]:
            if replicates > 1:
                simulate(alignment, pair, fits[truth], analysis, replicates, rng)
    except ew.InputError as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    with single_threaded():
        main()
