"""A paragraph for a paper's methods, from which the analysis can be repeated."""

from importlib.metadata import version
from math import isnan

from equallywrong import Exponential
from equallywrong.extending import Dependence
from equallywrong_phylo.branch_priors import GammaDirichlet, parse_branch_prior
from equallywrong_phylo.support.challenge import CONFIDENT, Challenge
from equallywrong_phylo.support.comparison import TreeComparison
from equallywrong_phylo.support.result import Audit

from .audit import dependences

_SUBSTITUTION_PRIORS = (
    "Free substitution parameters had the program's default priors: where a model has them, flat "
    "Dirichlet for frequencies and exchangeabilities, uniform for κ/(1 + κ) and the proportion of "
    "invariant sites, and exponential with mean 1 for the gamma shape."
)


def methods_paragraph(result: Audit | TreeComparison, command: str, seed: int) -> str:
    if isinstance(result, Audit):
        models = {one.model: one.substitution for one in result.by_model}
        dependence, error = next(iter(dependences(result)), None), result.by_model[0].worst_error
        how = (
            f"The posterior over all trees of {len(result.topology.taxa):,} taxa and "
            f"{result.sites:,} sites was sampled by MCMC under {' and '.join(models)}"
            f"{', but interrupted' * result.unfinished}; the largest standard error of a clade's "
            f"posterior was {error:.2g}{' under the first' * (len(models) > 1)}."
        )
    else:
        models = {one.model: one.substitution for one in result.analyses}
        dependence, count = result.diagnosis.dependence, len(result.diagnosis.models)
        trees = f"all {count:,}" if result.exhaustive else f"{count:,} candidate"
        how = (
            f"The marginal likelihoods of {trees} trees of {len(result.taxa):,} taxa were "
            f"integrated under {' and '.join(models)}."
        )
    sentences = [
        f"Methods. Trees were analysed with equallywrong {version('equallywrong')} (seed {seed}).",
        how,
        f"Topologies had a uniform prior, and branch lengths {_prior(result.branch_prior)}.",
        *[_SUBSTITUTION_PRIORS] * any(models.values()),
        *([_unit(dependence)] if dependence else []),
        _challenger(result.challenge),
        *[f"The outgroup was {', '.join(result.outgroup)}."] * bool(result.outgroup),
        f"The command was: {command}",
    ]
    return " ".join(sentences)


def _prior(name: str) -> str:
    prior = parse_branch_prior(name)
    if isinstance(prior, GammaDirichlet):
        return (
            f"a gamma-Dirichlet prior (an exponential tree length with mean {prior.mean:g}, "
            "divided by a flat Dirichlet)"
        )
    if isinstance(prior, Exponential):
        return f"independent exponential priors with mean {prior.mean:g}"
    return f"independent uniform priors from 0 to {prior.high:g}"


def _unit(dependence: Dependence) -> str:
    how = {
        "groups": "as independent units",
        "order": "as units, allowing for dependence along their order",
        "independent": "as independent units",
    }[dependence.basis]
    return f"Calibrated support took the {dependence.count:,} {dependence.unit}s {how}."


def _challenger(challenge: Challenge | None) -> str:
    if challenge is None:
        return "No richer model was fitted as a challenger."
    if challenge.better:
        return (
            f"The richer model {challenge.model} predicted clearly better, so whatever had a "
            f"posterior above {CONFIDENT} was weighed again under it."
        )
    outcome = "did not fit in memory" if isnan(challenge.gain) else "did not predict clearly better"
    return f"The richer model {challenge.model}, tried as a challenger, {outcome}."
