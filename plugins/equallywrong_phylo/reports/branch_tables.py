"""The tables of an audit's branches. A branch's number is its place in them."""

import math

from equallywrong.terminal import Table, support_text
from equallywrong_phylo.support.branches import Branch, BranchSupport
from equallywrong_phylo.support.result import Audit

from .challenge import challenge_note
from .clade_names import CladeNames

_KEY = (
    "Posteriors are over all trees, and calibrated support is against the closest trees without "
    "the clade. A clade is stable if new data would pick it again, and overconfident if its "
    "posterior passes 0.95 though they might not. It is disfavoured if one that contradicts it is "
    "likelier, and refuted if such a one is stable. It is model-dependent if it would be stable, "
    "but is not under the challenger or another model."
)
_WIDEST = 120
"""The columns that a report has in a file. Notes that would not fit get a table to themselves."""


def _cell(support: BranchSupport, method: str) -> str:
    """Empty if Ctrl-C came first."""
    value = support.support.get(method, math.nan)
    return "" if math.isnan(value) else support_text(value, support.errors[method])


def _note(branch: Branch, support: BranchSupport, names: CladeNames) -> str:
    first = support is branch.by_model[0]
    notes = ["winner changes with the model"] * (first and branch.model_dependent)
    if support.winner != branch.clade:
        notes.append(f"{names.joined(support.winner)} has {support.winner_posterior:.3f}")
    elif support.rival and support.verdict != "stable":
        notes.append(f"against {names.joined(support.rival)}")
    notes += challenge_note(support.challenged, names)
    notes += ["long branches"] * support.long_branches + ["imprecise"] * support.failed
    return "; ".join(notes)


def _key(result: Audit, names: CladeNames) -> str:
    side = "the side away from the root" if result.outgroup else "its smaller side"
    text = f"{_KEY} A branch is named by {side}."
    if any(names.spanned(b.clade) != ", ".join(names.members(b.clade)) for b in result.branches):
        text += (
            " A … B is the smallest clade that holds both, and #1 + C is clade 1 with C. --page "
            "lists every clade in full."
        )
    return text


def branch_tables(result: Audit) -> list[str | Table]:
    """With their key."""
    branches, names = result.branches, CladeNames.of(result)
    several, given = len(result.fits) > 1, any(branch.given for branch in branches)
    methods, models = branches[0].by_model[0].support, ["model"] * several
    columns = ["#", "clade", *models, *["given"] * given, *methods, "verdict", ""]
    rows, notes = [], []
    for number, branch in enumerate(branches, 1):
        for support in branch.by_model:
            first, note = support is branch.by_model[0], _note(branch, support, names)
            model, verdict = [support.model] * several, branch.verdict if first else support.verdict
            label = [str(number) * first, names.spanned(branch.clade) * first, *model]
            cells = [(branch.given or "") * first] * given + [_cell(support, m) for m in methods]
            rows.append([*label, *cells, verdict, note])
            notes += [[str(number), *model, note]] * bool(note)
    title = f"Support from {result.sites:,} sites"
    words = frozenset({1, len(columns) - 2, len(columns) - 1, *[2] * several})
    width = sum(2 + max(map(len, column)) for column in zip(columns, *rows, strict=True))
    if notes and width <= _WIDEST:
        return [Table(title, columns, rows, words), _key(result, names)]
    apart = Table("Notes on branches", ["#", *models, "note"], notes, frozenset({1, 2}))
    table = Table(title, columns[:-1], [row[:-1] for row in rows], words)
    return [table, *[apart] * bool(notes), _key(result, names)]


def taxa_table(result: Audit) -> Table:
    """Every clade in full, and the rivals that the notes name."""
    names, rows = CladeNames.of(result), []
    for number, branch in enumerate(result.branches, 1):
        rows.append([str(number), "clade", ", ".join(names.members(branch.clade))])
        rivals = {}
        for support in branch.by_model:
            if support.winner != branch.clade:
                rivals[support.winner] = "its rival"
            elif support.rival and support.verdict != "stable":
                rivals[support.rival] = "its rival"
            if support.challenged and support.challenged.preferred:
                rivals[support.challenged.preferred] = "the challenger's"
        rows += [["", role, ", ".join(names.members(rival))] for rival, role in rivals.items()]
    return Table("The taxa of each clade", ["#", "", "taxa"], rows, frozenset({1, 2}))
