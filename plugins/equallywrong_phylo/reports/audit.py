"""The report of an audit."""

import math
from collections import Counter
from typing import Any

from attrs import asdict

from equallywrong.extending import Dependence
from equallywrong.terminal import (
    Report,
    Table,
    dependence_text,
    fit_warning,
    group_table,
    support_text,
)
from equallywrong_phylo.support.branches import Branch, BranchSupport
from equallywrong_phylo.support.result import Audit, ModelSummary

from .branch_tables import branch_tables, taxa_table
from .challenge import challenge_alarms, challenge_data, challenge_lines
from .clade_names import CladeNames
from .wording import ATTRACTION, newick_text, prior_text

_OUTLOOKS = {
    "distinct": "look distinct (`ugly` if they tie): more data will drive the posterior to 0 or 1",
    "indistinct": "look indistinct (`bad`): the posterior will keep wandering",
    "undetermined": "may or may not be distinct: these data cannot tell",
}
_TREE_SHOWN = range(5, 13)
"""The numbers of taxa whose Newick text is worth reading. `--annotate` writes any."""
_MOST_BY_GENE = 6
"""The branches that get a table and a panel of their genes."""


def _record(support: BranchSupport) -> dict[str, Any]:
    keys = "verdict", "model", "length", "winner", "winner_posterior", "rival", "rival_posterior"
    record = {key: getattr(support, key) for key in (*keys, "long_branches", "failed", "rivals")}
    record |= {f"{name}_error": error for name, error in support.errors.items()}
    return {
        **support.support,
        **record,
        "widening": support.dependence and support.dependence.widening,
    }


def _details(support: BranchSupport) -> dict[str, Any]:
    """What JSON holds and a row of CSV cannot."""
    return _record(support) | {
        "dependence": support.dependence and asdict(support.dependence),
        "challenge": support.challenged and asdict(support.challenged),
    }


def _alarms(result: Audit) -> list[str]:
    alarms = [
        "UNFINISHED: the analysis was interrupted. The posteriors are those so far, and the chains "
        "may not yet have found every likely tree."
    ] * result.unfinished
    alarms += [
        f"WARNING: under {one.model} the chains still disagree, with standard errors up to "
        f"{one.worst_error:.3f}. Some posteriors may be far off."
        for one in result.by_model
        if one.worst_error > result.precision and not result.unfinished
    ]
    alarms += [
        f"{line.replace('the winning model', one.model, 1)} {one.advice}".rstrip()
        for one in result.by_model
        for line in fit_warning(one.fit)
    ]
    alarms += [
        f"WARNING: the fit under {one.model} did not converge. The data may be too few for this "
        "model."
        for one in result.by_model
        if not one.converged
    ]
    if count := sum(any(support.long_branches for support in b.by_model) for b in result.branches):
        where = "1 contested branch" if count == 1 else f"{count} contested branches"
        alarms.append(f"WARNING: at {where}, the likeliest clade {ATTRACTION}.")
    return alarms + challenge_alarms(result.challenge, CladeNames.of(result))


def _summary(result: Audit) -> str:
    first, *others = result.fits
    if not result.branches:
        return f"Under {first}, no clade has a posterior above 0.01."
    counts = Counter(branch.verdict for branch in result.branches).most_common()
    text = f"Branches under {first}: {', '.join(f'{n} {verdict}' for verdict, n in counts)}."
    changing = sum(branch.model_dependent for branch in result.branches)
    where = f"{changing or 'none'} of them"
    return f"{text} The winner changes with the model at {where}." if others else text


def dependences(result: Audit) -> list[Dependence]:
    return [one for branch in result.branches if (one := branch.by_model[0].dependence)]


def _unit(result: Audit) -> list[str]:
    if not (found := dependences(result)):
        return []
    widest, least = max(found, key=lambda one: one.widening), min(one.widening for one in found)
    factors = dict.fromkeys(f"{factor:.1f}" for factor in (least, widest.widening))
    return [dependence_text(widest, " to ".join(factors))]


def _contested(result: Audit) -> list[Branch]:
    return [branch for branch in result.branches if branch.verdict not in ("stable", "unfinished")]


def _outlook(result: Audit) -> list[str]:
    counts = Counter(b.by_model[0].rivals for b in _contested(result) if b.verdict != "refuted")
    parts = [
        f"At {count} unsettled branch{'es' * (count > 1)}, the clade and its rival "
        f"{_OUTLOOKS[kind]}."
        for kind, count in counts.most_common()
    ]
    return [" ".join(parts)] * bool(parts)


def gene_leads(result: Audit) -> dict[tuple[str, str], Dependence]:
    """For the most contested branches under the first model, by the clade and its rival. Whichever
    of the two is favoured comes first."""
    # Between indistinct arrangements no gene has much of a lead.
    branches = sorted(_contested(result), key=lambda b: b.by_model[0].rivals == "indistinct")
    leads, names = {}, CladeNames.of(result)
    for branch in branches[:_MOST_BY_GENE]:
        support = branch.by_model[0]
        clade = f"#{result.branches.index(branch) + 1} ({names.spanned(branch.clade)})"
        if support.dependence and support.dependence.groups:
            rival = f"({names.joined(support.rival)})"
            pair = (clade, rival) if support.winner == branch.clade else (rival, clade)
            leads[pair] = support.dependence
    return leads


def _gene_tables(result: Audit) -> list[str | Table]:
    leads, blocks = gene_leads(result), list[str | Table]()
    for (clade, rival), dependence in leads.items():
        blocks += group_table(dependence, clade, rival)
    if leads and (more := len(_contested(result)) - len(leads)):
        blocks.append(f"JSON holds each gene's lead at the other contested branches ({more}) too.")
    return blocks


def clade_lists(result: Audit) -> list[Table]:
    """What a page has room for, and a terminal has not."""
    return [taxa_table(result)] * bool(result.branches)


def summary_lines(result: Audit) -> list[str]:
    marginals = [
        support_text(*one.log_marginal) + f" under {one.model}" * (len(result.by_model) > 1)
        for one in result.by_model
        if not math.isnan(one.log_marginal[0])
    ]
    lines = [f"Log marginal likelihood over all trees: {'; '.join(marginals)}."] * bool(marginals)
    shown = len(result.topology.taxa) in _TREE_SHOWN
    return lines + [f"Summary tree: {newick_text(result.tree)}"] * shown


def _model_data(one: ModelSummary) -> dict[str, Any]:
    return {
        "tree": one.tree,
        "log_marginal": one.log_marginal[0],
        "log_marginal_error": one.log_marginal[1],
        "clades": [asdict(clade) for clade in one.clades],
    }


def posterior_data(result: Audit) -> dict[str, Any]:
    """The JSON of the posterior under the first model, and of the branches under all."""
    branches = [
        {"number": number, "clade": b.clade, "given": b.given, "model_dependent": b.model_dependent}
        | _details(b.by_model[0])
        | {"verdict": b.verdict, "by_model": [_details(support) for support in b.by_model]}
        for number, b in enumerate(result.branches, 1)
    ]
    return _model_data(result.by_model[0]) | {"branches": branches}


def describe_audit(result: Audit, title: str = "Audit") -> Report:
    alarms = _alarms(result)
    widest = max(dependences(result), key=lambda one: one.widening, default=None)
    data = {
        "sites": result.sites,
        "dependence": widest and {key: getattr(widest, key) for key in ("basis", "unit", "count")},
        "branch_prior": result.branch_prior,
        "outgroup": result.outgroup,
        "precision": result.precision,
        "unfinished": result.unfinished,
        **posterior_data(result),
        **challenge_data(result.challenge),
        "models": [
            {
                "model": one.model,
                "log_likelihood": one.log_likelihood,
                "substitution": one.substitution,
                "poor_fit": one.fit and one.fit.poor,
                "converged": one.converged,
                "largest_posterior_error": one.worst_error,
            }
            | _model_data(one)
            for one in result.by_model
        ],
        "notices": result.notices,
    }
    records = [
        {"number": number, "clade": ",".join(b.clade), "given": b.given}
        | _record(support)
        | {"winner": ",".join(support.winner), "rival": ",".join(support.rival)}
        for number, b in enumerate(result.branches, 1)
        for support in b.by_model
    ]
    blocks: list[str | Table] = [*alarms, _summary(result), *_unit(result)]
    blocks += branch_tables(result) if result.branches else []
    blocks += [
        *challenge_lines(result.challenge),
        *_outlook(result),
        *_gene_tables(result),
        *summary_lines(result),
    ]
    blocks.append(prior_text(result.branch_prior))
    return Report(f"{title} under {', '.join(result.fits)}", blocks, data, records, alarms)


def picture_subtitle(result: Audit) -> str:
    """A picture has room for one model's numbers, and must carry its warning."""
    (first, fit), *others = result.fits.items()
    checked = f", checked under {', '.join(name for name, _ in others)}" * bool(others)
    text = f"Under {first}{' (which fits badly)' * bool(fit and fit.poor)}{checked}"
    return text + " (unfinished)" * result.unfinished


def annotations(result: Audit) -> dict[int, dict[str, float | str]]:
    """Each branch's support under the first model, by split, for tree files and pictures."""
    notes: dict[int, dict[str, float | str]]
    notes = {split: {"verdict": "not audited"} for split in result.topology.splits}
    for number, branch in enumerate(result.branches, 1):
        notes[branch.split] = {
            name: v for name, v in branch.by_model[0].support.items() if not math.isnan(v)
        }
        notes[branch.split]["verdict"] = branch.verdict
        notes[branch.split]["number"] = number
        if any(support.long_branches for support in branch.by_model):
            notes[branch.split]["long_branches"] = "yes"
        if branch.given:
            notes[branch.split]["given"] = branch.given
        if branch.model_dependent or branch.verdict == "model-dependent":
            notes[branch.split]["model_dependent"] = "yes"
    return notes
