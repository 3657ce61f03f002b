"""The report of `reproduce`."""

import math
from collections import Counter

from attrs import asdict

from equallywrong.reports.layout import Report, Table, estimate_text
from equallywrong.reproduction.exhibits import Finding, Reproduction


def _computed(finding: Finding) -> str:
    if isinstance(finding.computed, str):
        return finding.computed
    if finding.error and math.isfinite(finding.error):
        return estimate_text(finding.computed, finding.error)
    if quoted := [text for text in (finding.printed, finding.right) if text]:
        places = max(len(text.partition(".")[2]) for text in quoted)
        return f"{finding.computed:.{places}f}"
    return f"{finding.computed:.4g}"


def _table(result: Reproduction) -> Table:
    words = {"missed": "MISSED", "unchecked": ""}
    rows = [
        [f.label, f.printed or "", f.right or "", _computed(f), words.get(f.status, f.status)]
        for f in result.findings
    ]
    columns = ["quantity", "printed", "reference", "computed", ""]
    return Table(f"{result.paper} {result.name}: {result.title}", columns, rows, frozenset({0, 4}))


def describe_reproductions(*results: Reproduction) -> Report:
    blocks: list[str | Table] = [_table(result) for result in results]
    records = [
        {"paper": result.paper, "exhibit": result.name} | asdict(f) | {"status": f.status}
        for result in results
        for f in result.findings
    ]
    counts = Counter(record["status"] for record in records)
    blocks.append(
        f"{counts['agrees']} agree, {counts['misprint']} are misprints, {counts['refuted']} are "
        f"claims that do not hold, and {counts['missed']} were missed. To agree is to lie within "
        "four standard errors, ours and the other's, and one unit of the last digit. References "
        "are independent calculations."
    )
    totals = {status: counts[status] for status in ("agrees", "misprint", "refuted", "missed")}
    return Report("", blocks, {"findings": records, "totals": totals}, records)
