"""The report of an audit."""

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
from equallywrong_phylo.support.audit import Audit, Branch, BranchSupport

from .comparison import ATTRACTION, clade_text

_KEY = (
    "Each posterior weighs the branch against its two nearest-neighbour rearrangements, given the "
    "rest of the tree. A verdict is on the best of the three: stable if new data would pick it "
    "again, overconfident if its posterior passes 0.95 though they might not, and refuted if a "
    "rearrangement is stable."
)
_OUTLOOKS = {
    "distinct": "look distinct (`ugly` if they tie): more data will drive the posterior to 0 or 1",
    "indistinct": "look indistinct (`bad`): the posterior will keep wandering",
    "undetermined": "may or may not be distinct: these data cannot tell",
}
_MOST_BY_GENE = 6
"""The branches that get a table and a panel of their genes."""


def _record(support: BranchSupport) -> dict[str, Any]:
    errors: dict[str, Any] = {f"{name}_error": error for name, error in support.errors.items()}
    keys = "verdict", "model", "length", "winner", "winner_posterior", "long_branches", "failed"
    errors |= {"rivals": support.rivals, "widening": support.dependence.widening}
    return dict(support.support) | {key: getattr(support, key) for key in keys} | errors


def _details(support: BranchSupport) -> dict[str, Any]:
    """What JSON holds and a row of CSV cannot."""
    return _record(support) | {"rival": support.rival, "dependence": asdict(support.dependence)}


def _row(branch: Branch, support: BranchSupport, *, given: bool, several: bool) -> list[str]:
    first = support is branch.by_model[0]
    notes = ["winner changes with the model"] * (first and branch.model_dependent)
    if support.winner != branch.clade:
        notes.append(f"{clade_text(support.winner)} has {support.winner_posterior:.3f}")
    notes += ["long branches"] * support.long_branches + ["imprecise"] * support.failed
    return [
        clade_text(branch.clade) * first,
        *[support.model] * several,
        *[(branch.given or "") * first] * given,
        *(support_text(value, support.errors[name]) for name, value in support.support.items()),
        support.verdict,
        "; ".join(notes),
    ]


def _alarms(result: Audit) -> list[str]:
    alarms = [
        line.replace("the winning model", name, 1)
        for name, fit in result.fits.items()
        for line in fit_warning(fit)
    ]
    alarms += [
        f"WARNING: the fit under {name} did not converge. The data may be too few for this model."
        for name in result.unconverged
    ]
    if count := sum(any(support.long_branches for support in b.by_model) for b in result.branches):
        where = "1 contested branch" if count == 1 else f"{count} contested branches"
        alarms.append(f"WARNING: at {where}, the best arrangement {ATTRACTION}.")
    return alarms


def _summary(result: Audit) -> str:
    first, *others = result.fits
    counts = Counter(branch.verdict for branch in result.branches).most_common()
    text = f"Branches under {first}: {', '.join(f'{n} {verdict}' for verdict, n in counts)}."
    changing = sum(branch.model_dependent for branch in result.branches)
    where = f"{changing or 'none'} of them"
    return f"{text} The winner changes with the model at {where}." if others else text


def _unit(result: Audit) -> str:
    found = [branch.by_model[0].dependence for branch in result.branches]
    widest, least = max(found, key=lambda one: one.widening), min(one.widening for one in found)
    factors = dict.fromkeys(f"{factor:.1f}" for factor in (least, widest.widening))
    return dependence_text(widest, " to ".join(factors))


def _contested(result: Audit) -> list[Branch]:
    return [branch for branch in result.branches if branch.verdict != "stable"]


def _outlook(result: Audit) -> list[str]:
    counts = Counter(b.by_model[0].rivals for b in _contested(result) if b.verdict != "refuted")
    parts = [
        f"At {count} unsettled branch{'es' * (count > 1)}, the leading arrangements "
        f"{_OUTLOOKS[kind]}."
        for kind, count in counts.most_common()
    ]
    return [" ".join(parts)] * bool(parts)


def gene_leads(result: Audit) -> dict[tuple[str, str], Dependence]:
    """For the most contested branches, by the winning clade and its rival, under the first
    model."""
    supports = [branch.by_model[0] for branch in _contested(result)]
    # Between indistinct arrangements no gene has much of a lead.
    supports = sorted(supports, key=lambda one: one.rivals == "indistinct")[:_MOST_BY_GENE]
    return {
        (f"({clade_text(support.winner)})", f"({clade_text(support.rival)})"): support.dependence
        for support in supports
        if support.dependence.groups
    }


def _gene_tables(result: Audit) -> list[str | Table]:
    leads, blocks = gene_leads(result), list[str | Table]()
    for (clade, rival), dependence in leads.items():
        blocks += group_table(dependence, clade, rival)
    if leads and (more := len(_contested(result)) - len(leads)):
        blocks.append(f"JSON holds each gene's lead at the other contested branches ({more}) too.")
    return blocks


def _table(result: Audit) -> Table:
    branches = result.branches
    several, given = len(result.fits) > 1, any(branch.given for branch in branches)
    methods = branches[0].by_model[0].support
    columns = ["clade", *["model"] * several, *["given"] * given, *methods, "verdict", ""]
    rows = [
        _row(b, support, given=given, several=several) for b in branches for support in b.by_model
    ]
    words = frozenset({0, len(columns) - 2, len(columns) - 1, *[1] * several})
    return Table(f"Support from {result.sites:,} sites", columns, rows, words)


def describe_audit(result: Audit, title: str = "Audit") -> Report:
    branches, alarms = result.branches, _alarms(result)
    unit = branches[0].by_model[0].dependence
    data = {
        "sites": result.sites,
        "dependence": {key: getattr(unit, key) for key in ("basis", "unit", "count")},
        "models": [
            {
                "model": name,
                "log_likelihood": result.log_likelihoods[name],
                "poor_fit": fit and fit.poor,
                "converged": name not in result.unconverged,
            }
            for name, fit in result.fits.items()
        ],
        "branches": [
            {"clade": b.clade, "given": b.given, "model_dependent": b.model_dependent}
            | _details(b.by_model[0])
            | {"by_model": [_details(support) for support in b.by_model]}
            for b in branches
        ],
        "notices": result.notices,
    }
    records = [
        {"clade": ",".join(b.clade), "given": b.given}
        | _record(support)
        | {"winner": ",".join(support.winner)}
        for b in branches
        for support in b.by_model
    ]
    blocks: list[str | Table] = [*alarms, _summary(result), _unit(result), _table(result), _KEY]
    blocks += [*_outlook(result), *_gene_tables(result)]
    return Report(f"{title} under {', '.join(result.fits)}", blocks, data, records, alarms)


def picture_title(result: Audit, title: str) -> str:
    """A picture has room for one model's numbers, and must carry its warning."""
    (first, fit), *others = result.fits.items()
    checked = f", checked under {', '.join(name for name, _ in others)}" * bool(others)
    return f"{title} under {first}{' (which fits badly)' * bool(fit and fit.poor)}{checked}"


def annotations(result: Audit) -> dict[int, dict[str, float | str]]:
    """Each branch's support under the first model, by split, for tree files and pictures."""
    notes: dict[int, dict[str, float | str]]
    notes = {split: {"verdict": "not audited"} for split in result.topology.splits}
    for branch in result.branches:
        notes[branch.split] = {**branch.by_model[0].support, "verdict": branch.verdict}
        if branch.given:
            notes[branch.split]["given"] = branch.given
        stable = [support.verdict == "stable" for support in branch.by_model]
        if branch.model_dependent or (stable[0] and not all(stable)):
            notes[branch.split]["model_dependent"] = "yes"
    return notes
