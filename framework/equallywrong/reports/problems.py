"""Reports on what is registered, and on whether it passes its checks."""

from typing import TYPE_CHECKING

from attrs import asdict

from equallywrong.core.problem import Problem, Setting, show
from equallywrong.registry.loading import Registry
from equallywrong.reports.layout import Report, Table

if TYPE_CHECKING:
    from equallywrong.testing import Verification

_WORDS = frozenset(range(4))


def allowed_text(setting: Setting) -> str:
    return (
        ", ".join(setting.allowed) if isinstance(setting.allowed, tuple) else setting.allowed or ""
    )


def _settings(problem: Problem) -> list[dict[str, object]]:
    return [
        {"name": s.name, "default": s.default, "allowed": allowed_text(s), "meaning": s.doc}
        for s in problem.settings
    ]


def _entry(problem: Problem) -> dict[str, object]:
    return {key: getattr(problem, key) for key in ("name", "plugin", "summary", "citation")}


def describe_registry(registry: Registry) -> Report:
    problems, methods = registry.problems.values(), registry.methods.values()
    tables = [
        Table("Problems", ["name", "about"], [[p.name, p.summary] for p in problems], _WORDS),
        Table("Methods", ["name", "about"], [[m.name, m.summary] for m in methods], _WORDS),
    ]
    data = {
        "problems": [_entry(p) | {"parameters": _settings(p)} for p in problems],
        "methods": [{"name": m.name, "summary": m.summary} for m in methods],
    }
    return Report("", tables, data, [_entry(problem) for problem in problems])


def describe_problem(problem: Problem) -> Report:
    rows = [[s.name, show(s.default), allowed_text(s), s.doc] for s in problem.settings]
    blocks: list[str | Table] = [problem.summary]
    if rows:
        blocks.append(Table("Parameters", ["name", "default", "allowed", "meaning"], rows, _WORDS))
    if problem.citation:
        blocks.append(f"Source: {problem.citation}")
    settings = _settings(problem)
    return Report(problem.name, blocks, _entry(problem) | {"parameters": settings}, settings)


def describe_verifications(*results: "Verification") -> Report:
    blocks: list[str | Table] = []
    for result in results:
        rows = [
            [o.check, o.status.replace("failed", "FAILED"), str(o.examples or "")]
            for o in result.outcomes
        ]
        blocks.append(Table(result.problem, ["check", "result", "cases"], rows, frozenset({0, 1})))
        blocks += [f"{o.check}: {o.detail}" for o in result.outcomes if o.status == "failed"]
    records = [
        {"problem": result.problem} | asdict(o) for result in results for o in result.outcomes
    ]
    return Report(
        "", blocks, {"passed": all(result.passed for result in results), "checks": records}, records
    )
