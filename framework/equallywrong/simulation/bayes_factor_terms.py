"""The log Bayes factor as ΔA + ΔB + ΔC (Yang and Zhu 2018, SI eqs. 7 and 8), by simulation."""

import numpy as np
from attrs import evolve, frozen

from equallywrong.asymptotics.local_fit import LocalFit
from equallywrong.asymptotics.pseudo_true import fit_to_truth
from equallywrong.core.batch import Array, Batch
from equallywrong.core.comparison import as_comparison, attributing_errors, sample_sizes
from equallywrong.core.errors import InputError
from equallywrong.core.protocols import Experiment
from equallywrong.marginal.precision import Tolerance
from equallywrong.simulation.blocks import Source, blocks, check_counts, largest_block

_TOLERANCE = Tolerance(posterior=1, log_marginal=0.02)
"""Only the log marginals matter here, and their spread over data sets is far larger."""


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
    """Split the log Bayes factor of two models into its three terms, by simulation.

    ΔC is the log-likelihood ratio at the pseudo-true values, ΔB what maximising adds to that,
    and ΔA what integrating over the priors adds to the maximised ratio.

    Parameters
    ----------
    experiment : Experiment
        Gives the truth and the models.
    first, second : str
        The names of the models in the numerator and the denominator.
    n : int
        The size of each data set.
    replicates : int
        The number of data sets.
    seed : int
        Of the data sets.

    Returns
    -------
    Split
        Its `terms` hold each term's mean and standard deviation, with standard errors.

    Examples
    --------
    >>> import equallywrong as ew
    >>> split = ew.split_bayes_factor(ew.experiment("fair-coin"), "H1", "H2", n=100)
    >>> [term.name for term in split.terms]
    ['ΔA', 'ΔB', 'ΔC', 'Δ']
    """
    comparison, (n,) = as_comparison(experiment), sample_sizes([n])
    check_counts(replicates, seed)
    pair = [comparison.index_of(first), comparison.index_of(second)]
    parts, failed = [], []
    with attributing_errors(comparison):
        pseudo_true = fit_to_truth(comparison)
        fits = [pseudo_true.fits[i] for k in pair if (i := pseudo_true.best_of(k)) is not None]
        if len(fits) < 2:
            raise InputError("The split needs two models of finite divergence.")
        source = Source(pseudo_true, n)
        for block in blocks(replicates, largest_block(comparison, n)):
            analysis = evolve(source.analysis(block, seed), tolerance=_TOLERANCE)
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
