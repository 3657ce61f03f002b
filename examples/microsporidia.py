"""Kolaczkowski and Thornton's Fig. 3, for any alignment and a file of two trees.

The first tree is the suspected artefact, and the second the one believed to be true. They are
weighed under a homogeneous model, a mixture of branch lengths, and partitions by the mixture's
classes. Then short alignments are simulated on the second tree from the fitted models.
"""

import click
import numpy as np
from attrs import evolve

import equallywrong as ew
from equallywrong.extending import Analysis, methods_named, single_threaded
from equallywrong_phylo import compare_trees, read_trees
from equallywrong_phylo.branch_priors import PROBLEM_BRANCH_PRIOR, parse_independent_prior
from equallywrong_phylo.inference.inputs import load_alignment
from equallywrong_phylo.inference.site_data import site_data
from equallywrong_phylo.likelihood.tree_model import tree_model
from equallywrong_phylo.papers.accuracy import mean_and_error

RESIDUES = 500
ROUGH = ew.Tolerance(posterior=0.03, log_marginal=np.inf, effort=200)


def weigh(alignment, trees, model, by_class=False):
    """Print the support for the artefact, and return each tree's fitted parameters."""
    result = compare_trees(
        alignment, trees, model=model, by_class=by_class, branch_prior=PROBLEM_BRANCH_PRIOR
    )
    artefact, true = result.diagnosis.models
    print(
        f"{result.analyses[0].model}: the artefact has posterior "
        f"{artefact.support['posterior']:.3f} ±{artefact.errors['posterior']:.3f}, calibrated "
        f"support {artefact.support['calibrated']:.3f} and a lead in log-likelihood of "
        f"{artefact.log_likelihood - true.log_likelihood:.2f}",
        *result.notices,
        *(f"Imprecise: {name}" for name in result.diagnosis.failed),
        sep="\n  ",
        flush=True,
    )
    return [np.array(list(model.best_fit.values()))[:, None] for model in (artefact, true)]


def simulate(alignment, trees, fits, truth, analysis, replicates, rng):
    """Each fit starts from the one to the real data."""
    prior, taxa = parse_independent_prior(PROBLEM_BRANCH_PRIOR), len(alignment.names)

    def models(name):
        sites, first = site_data(alignment, name).sites, trees[0].topology
        return [
            tree_model(str(k), t.topology.ordered_like(first), sites, prior)
            for k, t in enumerate(trees)
        ]

    source, rivals = models(truth)[1], models(analysis)
    starts = [[theta.clip(1e-3)] for theta in fits[analysis]]
    blank, rows = ew.Batch(np.ones((1, taxa), dtype=np.uint32), [RESIDUES]), []
    for _ in range(replicates):
        batch = ew.Batch.of(source.simulate(rng, fits[truth][1], blank).points[0])
        analysis = Analysis(rivals, [1, 1], batch, starts, ROUGH)
        posterior, ml = (m.compute(analysis) for m in methods_named(["posterior", "ml"]))
        support = posterior.values[0, 0]
        rows.append([support, support > 0.5, ml.values[0, 0], (posterior.failed | ml.failed)[0]])
    (mean, bayes, ml, failed), (error, *_) = mean_and_error(np.transpose(rows))
    print(
        f"{truth} analysed as {analysis}: the artefact has mean posterior {mean:.2f} ±{error:.2f}."
        f" Of {replicates}, it wins {bayes * replicates:g} by the posterior and "
        f"{ml * replicates:g} by ML; {failed * replicates:g} were imprecise.",
        flush=True,
    )


@click.command(help=__doc__)
@click.argument("alignment")
@click.argument("trees")
@click.option("--taxa", help="Use only these, separated by commas.")
@click.option("--every", type=click.IntRange(1), default=1, help="Use every so many sites.")
@click.option("--model", default="JTT+G4", show_default=True)
@click.option("--classes", type=click.IntRange(2, 6), default=2, show_default=True)
@click.option("--replicates", type=click.IntRange(2), default=20, show_default=True)
@click.option("--seed", type=click.IntRange(0), default=0)
def main(alignment, trees, taxa, every, model, classes, replicates, seed):
    try:
        data = load_alignment(alignment, taxa and taxa.split(","))
        data = evolve(data, states=data.states[:, ::every])
        pair = read_trees(trees, data.names, prune=bool(taxa))
        if len(pair) != 2:
            raise ew.InputError(f"Two trees are needed, not {len(pair)}.")
        print("{} taxa, {:,} sites".format(*data.states.shape))
        mixture, rng = f"{model}+H{classes}", np.random.default_rng(seed)
        fits = {name: weigh(data, pair, name) for name in (model, mixture)}
        weigh(data, pair, mixture, by_class=True)
        for truth, analysis in ((model, model), (mixture, mixture), (mixture, model)):
            simulate(data, pair, fits, truth, analysis, replicates, rng)
    except ew.InputError as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    with single_threaded():
        main()
