"""Write the pages that come from the code: `python docs/generate.py`."""

import inspect
import re
from pathlib import Path

import attrs
import click

import equallywrong
import equallywrong_phylo
import equallywrong_regression
from equallywrong import extending, terminal, testing
from equallywrong.core.problem import show
from equallywrong.reports.problems import allowed_text
from equallywrong.terminal.main import command_group

NOTE = "This page is made from the code by `python docs/generate.py`.\n"
BUILT_IN = ("coin", "gaussian", "phylo", "regression")
PUBLIC_MODULES = (
    equallywrong,
    testing,
    extending,
    terminal,
    equallywrong_phylo,
    equallywrong_regression,
)
VALUES = {
    "Array": "The type of a NumPy array.",
    "CALIBRATED": "The `Method` that gives calibrated support.",
    "PRECISE": "The `Tolerance` for the analysis of one data set.",
    "SIMULATION": "The looser `Tolerance` for each of many simulated data sets.",
    "Starts": "The type of the starting points for one model's search for modes.",
    "hookimpl": "The decorator that marks a plugin's hook functions.",
}
"""What the public names that cannot have a docstring are."""


def table(columns, rows):
    lines = [columns, ["---"] * len(columns), *rows]
    return (
        "\n".join("| " + " | ".join(c.replace("|", r"\|") for c in line) + " |" for line in lines)
        + "\n"
    )


def catalogue(registry):
    yield "# Catalogue\n"
    yield f"`run-experiment list [PROBLEM]` shows the same. {NOTE}"
    for problem in registry.problems.values():
        if problem.plugin in BUILT_IN:
            yield f"## `{problem.name}`\n"
            yield (
                f"{problem.summary} {problem.citation}{'.' * bool(problem.citation)}".strip() + "\n"
            )
            rows = [
                [
                    f"`{s.name}`",
                    f"`{show(s.default)}`".replace("``", ""),
                    allowed_text(s),
                    s.doc,
                ]
                for s in problem.settings
            ]
            yield table(["Parameter", "Default", "Allowed", "Meaning"], rows)
    yield "## Methods\n"
    rows = [
        [
            f"`{m.name}`",
            "p-value" if m.test else "support",
            "marginal" if m.marginal else "maximised",
            m.summary,
        ]
        for m in registry.methods.values()
    ]
    yield table(["Method", "Gives", "Likelihoods", "About"], rows)


COMMON = """\
Results go to standard output; progress, notes and warnings go to standard error. Progress shows
only on a terminal, after half a second. `--plugin FILE.py`, anywhere in a command, loads a plugin
without installing it.

| Exit status | Meaning |
|---|---|
| 0 | Done, whatever the verdict |
| 1 | A computation or `verify` failed, or `reproduce` missed a right value |
| 2 | Bad input, with one message that names the cause |

A file is written whole or not at all, so a failed write leaves the earlier one. An output that is
also an input or another output, by any name, is refused before the work begins. A link is replaced,
and its target is untouched. Pages and figures show files' names, and not their folders.

In `--n` a comma always separates sizes: `2,500` is two sizes, and a note says so.

JSON is strict: an infinity is the string `"inf"`. In CSV, text that a spreadsheet would run as a
formula gets an apostrophe in front.

`run` and `forecast` give one row a number, with `n`, `method`, `statistic`, `value` and `error`.

| Statistic | Over data sets |
|---|---|
| `max>0.95`, `max>0.99` | The share in which some model passes that level |
| `min<0.01`, `min<0.05` | The share in which some model falls below it |
| `mean_max`, `mean_min`, `mean:NAME` | The mean of the largest, the smallest or one model's support |
| `top:NAME` | The share that the model wins, with ties split |
| `best>0.95`, `best<0.01`, `best<0.05` | The same for the best model: the generating one, or else the winner in the limit |
| `wrong>0.95`, `wrong>0.99` | The share in which a model other than the best passes that level |
| `alone`, `best_alone` | For tests: the share in which one model, or the best one, is alone left at 5% |

## Figures and pages

`--title TEXT` heads the figure and the page; `--title ""` leaves a figure without a heading, as for a
slide. Both name statistics in words. Series differ in dashes, markers or hatching as well as colour.

Names are drawn in any installed font that has their characters. Where none has, the figure shows
their code points, as in `<U+4EBA>`, and a note says so.

A page is one file, with no script. On a phone, a wide table or figure scrolls sideways, and a shadow
marks the edge that hides more.
"""


def commands(registry):
    yield "# Commands\n"
    yield NOTE
    yield COMMON
    group = command_group(registry)
    root = click.Context(group, info_name="run-experiment", **group.context_settings)
    for name, command in sorted(group.commands.items()):
        context = click.Context(command, root, name, terminal_width=100, max_content_width=100)
        yield f"## `{name}`\n"
        yield f"```text\n{command.get_help(context)}\n```\n"


def sections(doc):
    """A NumPy-style docstring's text by heading. The opening has the heading ""."""
    parts = ["", *re.split(r"^(\w[\w ]*)\n-{3,}\n", doc, flags=re.MULTILINE)]
    return {heading: text.strip() for heading, text in zip(parts[::2], parts[1::2], strict=True)}


def markdown(heading, text):
    if not heading:
        return text
    if heading == "Examples":  # Not `python`, which test_docs.py would run as a script.
        return f"```pycon\n{text}\n```"
    if heading not in ("Parameters", "Attributes", "Returns", "Yields", "Raises"):
        return f"**{heading}**\n\n{text}"
    items = []
    for term, meaning in re.findall(r"^(\S.*)((?:\n +.*)*)", text, flags=re.MULTILINE):
        name, _, kind = term.partition(" : ")
        items.append(f"- `{name}`{f' ({kind})' * bool(kind)}: {' '.join(meaning.split())}")
    return f"**{heading}**\n\n" + "\n".join(item.removesuffix(": ") for item in items)


def entry(name, thing):
    yield f"### `{name}`\n"
    if not getattr(thing, "__module__", "").startswith("equallywrong") or not callable(thing):
        yield f"{VALUES.get(name) or option_help(thing)}\n"
        return
    if inspect.isfunction(thing):
        signature = inspect.signature(thing)
        bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
        text = str(signature.replace(parameters=bare, return_annotation=signature.empty))
        yield f"`{name}{re.sub(r'=<function.*? at 0x[0-9a-f]+>', '=…', text)}`\n"
    elif attrs.has(thing):
        yield f"`{name}({', '.join(field.alias for field in attrs.fields(thing) if field.init)})`\n"
    for heading, text in sections(inspect.cleandoc(thing.__doc__ or "")).items():
        if text:
            yield markdown(heading, text) + "\n"


def option_help(decorator):
    (option,) = decorator(click.Command("any")).params
    return (
        f"A click decorator that adds `{option.opts[0]}`, passed as `{option.name}`. {option.help}"
    )


def python(_):
    yield "# Python reference\n"
    yield f"Every public name. The tests run the examples. {NOTE}"
    for module in PUBLIC_MODULES:
        yield f"## `{module.__name__}`\n"
        for name in sorted(module.__all__, key=lambda name: (not name.islower(), name)):
            yield from entry(name, getattr(module, name))


def pages():
    registry = equallywrong.load_registry()
    return {
        f"{page.__name__}.md": "\n".join(page(registry)) for page in (catalogue, commands, python)
    }


if __name__ == "__main__":
    for name, text in pages().items():
        Path(__file__).with_name(name).write_text(text, "utf-8")
