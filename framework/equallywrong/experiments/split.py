"""The log Bayes factor as ΔA + ΔB + ΔC (Yang and Zhu 2018, SI eqs. 7 and 8), by simulation."""

import numpy as np
from attrs import evolve, frozen

from equallywrong.base.comparison import as_comparison, blaming, sample_sizes
from equallywrong.base.data import Array, Batch
from equallywrong.base.errors import InputError, unknown
from equallywrong.base.protocols import Experiment
from equallywrong.experiments.blocks import Source, blocks, check_counts, largest_block
from equallywrong.integration.ledger import Tolerance
from equallywrong.theory.landscape import survey
from equallywrong.theory.local import LocalFit


@frozen
class Term:
    """One term's mean and standard deviation over data sets, with their standard errors."""

    name: str
    mean: float
    mean_error: float
    sd: float
    sd_error: float


@frozen
class Split:
    first: str
    second: str
    n: int
    terms: tuple[Term, ...]
    """ΔA, marginal less maximised; ΔB, maximised less that at θ*; ΔC, at θ*; and their sum."""
    failures: int


def split_bayes_factor(
    experiment: Experiment, first: str, second: str, *, n: int, replicates: int = 250, seed: int = 0
) -> Split:
    """The terms of the log Bayes factor of the model `first` against `second`."""
    comparison, (n,) = as_comparison(experiment), sample_sizes([n])
    check_counts(replicates, seed)
    for name in (first, second):
        if name not in comparison.names:
            raise unknown("model", name, comparison.names)
    pair = [comparison.names.index(first), comparison.names.index(second)]
    parts, failed = [], []
    with blaming(comparison):
        landscape = survey(comparison)
        fits = [landscape.fits[i] for k in pair if (i := landscape.best_of(k)) is not None]
        if len(fits) < 2:
            raise InputError("The split needs two models of finite divergence.")
        source = Source(landscape, n)
        for block in blocks(replicates, largest_block(comparison, n)):
            analysis = evolve(source.analysis(block, seed), tolerance=Tolerance(1, 0.02))
            at_best = [_at_best_fit(fit, analysis.batch) for fit in fits]
            marginal, maximised = analysis.evidence.log_marginal.T, analysis.log_likelihood.T
            levels = np.array([marginal[pair], maximised[pair], at_best])
            total, fitted, fixed = levels[:, 0] - levels[:, 1]
            parts.append([total - fitted, fitted - fixed, fixed, total])
            failed.append(analysis.evidence.failed | analysis.unconverged)
    terms = []
    for name, values in zip(("ΔA", "ΔB", "ΔC", "Δ"), np.hstack(parts)[:, :replicates], strict=True):
        sd, root = float(values.std()), np.sqrt(replicates)
        sd_error = ((values - values.mean()) ** 2).std() / (2 * sd * root) if sd else 0.0
        terms.append(Term(name, float(values.mean()), float(sd / root), sd, float(sd_error)))
    return Split(first, second, n, tuple(terms), int(np.hstack(failed)[:replicates].sum()))


def _at_best_fit(fit: LocalFit, batch: Batch) -> Array:
    """Each data set's log-likelihood at θ*."""
    theta = fit.theta[:, None].clip(*fit.submodel.box.inner())
    return fit.submodel.log_likelihood(batch, np.repeat(theta[..., None], len(batch), axis=1))[:, 0]
