"""The report of candidate trees."""

from typing import Any

from equallywrong.extending import Dependence
from equallywrong.terminal import Report, Table, describe_diagnosis, support_text
from equallywrong_phylo.support.comparison import Clades, TreeAnalysis, TreeComparison

from .audit import posterior_data, summary_lines
from .branch_tables import branch_tables
from .challenge import challenge_alarms, challenge_data, challenge_lines
from .clade_names import CladeNames
from .wording import ATTRACTION, prior_text

_LEAST_SHOWN = 0.001
"""A lower posterior has no digit in a table."""


def _names(result: TreeComparison) -> CladeNames:
    if result.summary:
        return CladeNames.of(result.summary)
    return CladeNames(result.taxa, result.outgroup)


def _clades_text(clades: Clades, names: CladeNames) -> str:
    more = f"; and {len(clades) - 3} more" * (len(clades) > 3)
    return "; ".join(map(names.listed, clades[:3])) + more


def _one_model(analysis: TreeAnalysis, names: CladeNames, *, named: bool) -> Report:
    """Trees that are `named` do not show what they are, as those that are spelled out do."""
    report = describe_diagnosis(analysis.diagnosis)
    alarms = [
        f"WARNING: the branch to {names.listed(clade)} {ATTRACTION}."
        for clade in analysis.long_branches
    ]
    blocks = [
        *report.blocks[: len(report.alarms)],
        *[analysis.advice] * bool(analysis.advice),
        *alarms,
        *report.blocks[len(report.alarms) :],
    ]
    clades = [(clade, p, analysis.clade_errors[clade]) for clade, p in analysis.clades.items()]
    likely = [
        [names.listed(clade), support_text(p, error)]
        for clade, p, error in clades
        if p >= _LEAST_SHOWN
    ]
    if named:
        rows = [
            [name, *(_clades_text(clades, names) for clades in pair)]
            for name, pair in analysis.differences.items()
        ]
        title = f"How the leading rivals differ from {analysis.diagnosis.winner}"
        blocks.append(Table(title, ["tree", "has", "in place of"], rows, frozenset(range(3))))
    if len(analysis.newicks[0].split(",")) > 4:
        blocks.append(Table("Contested clades", ["clade", "posterior"], likely[:20]))
    if 0 < len(analysis.substitution) <= 30:
        fitted = ", ".join(f"{name}={value:.4g}" for name, value in analysis.substitution.items())
        blocks.append(f"Fitted with the winner: {fitted}.")
    data: dict[str, Any] = {"model": analysis.model} | dict(report.data)
    data["models"] = [
        record | {"newick": text}
        for record, text in zip(data["models"], analysis.newicks, strict=True)
    ]
    data |= {
        "substitution": analysis.substitution,
        "clades": [
            {"clade": clade, "posterior": p, "posterior_error": e} for clade, p, e in clades
        ],
        "long_branches": analysis.long_branches,
    }
    records = [
        {"model": analysis.model, **record, "newick": text}
        for record, text in zip(report.records, analysis.newicks, strict=True)
    ]
    return Report(analysis.model, blocks, data, records, [*report.alarms, *alarms])


def gene_leads(result: TreeComparison) -> dict[tuple[str, str], Dependence]:
    """By the winner and the runner-up, under the first model."""
    found = result.diagnosis
    return {(found.winner, found.runner_up): found.dependence} if found.dependence.groups else {}


def clade_lists(result: TreeComparison) -> list[Table]:
    """What a page has room for, and a terminal has not. Without candidates no list is cut short."""
    names, first = _names(result), result.analyses[0]
    differing = {c for pair in first.differences.values() for clades in pair for c in clades}
    rows = [
        [", ".join(names.members(clade)), support_text(p, first.clade_errors[clade])]
        for clade, p in first.clades.items()
        if p >= _LEAST_SHOWN or clade in differing
    ]
    table = Table(f"Contested clades in full, under {first.model}", ["taxa", "posterior"], rows)
    return [] if result.summary else [table]


def describe_comparison(result: TreeComparison, title: str = "Trees") -> Report:
    """JSON has the first model's keys at the top, and every model's under `by_model`."""
    named = not set("|(") & set(result.diagnosis.winner)
    names = _names(result)
    reports = [_one_model(analysis, names, named=named) for analysis in result.analyses]
    blocks: list[str | Table] = []
    alarms = [alarm for report in reports for alarm in report.alarms]
    if result.model_dependent:
        winners = "; ".join(f"{a.diagnosis.winner} under {a.model}" for a in result.analyses)
        blocks.append(f"WARNING: the winner changes with the substitution model: {winners}.")
        alarms.insert(0, str(blocks[0]))
    blocks += challenge_alarms(result.challenge, names)
    alarms += challenge_alarms(result.challenge, names)
    for report in reports:
        blocks += [f"Under {report.title}:"] * (len(reports) > 1) + list(report.blocks)
    if (summary := result.summary) and len(summary.branches) > 1:
        blocks += branch_tables(summary)
    blocks += challenge_lines(result.challenge)
    blocks += summary_lines(summary) if summary else []
    blocks.append(prior_text(result.branch_prior))
    if not result.exhaustive:
        blocks.append(
            f"The posterior is conditional on these {len(result.diagnosis.models)} candidates; a "
            "tree left out could be better."
        )
    data = dict(reports[0].data) | (posterior_data(summary) if summary else {})
    data |= challenge_data(result.challenge) | {
        "branch_prior": result.branch_prior,
        "outgroup": result.outgroup,
        "conditional": not result.exhaustive,
        "model_dependent": result.model_dependent,
        "notices": result.notices,
        "by_model": [report.data for report in reports],
    }
    records = [record for report in reports for record in report.records]
    return Report(
        f"{title} under {', '.join(r.title for r in reports)}", blocks, data, records, alarms
    )
