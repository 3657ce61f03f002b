"""Options that several commands share."""

import re

import click

from equallywrong.core.errors import InputError
from equallywrong.reports.figures import check_figure
from equallywrong.reports.pages import check_page
from equallywrong.terminal.destinations import OutputFile
from equallywrong.terminal.output import notify

_THOUSANDS = re.compile(r"(?:^|,)\s*\d{1,3},\d{3}\s*(?:,|$)")


def number(text: str, what: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{what} must be a number, such as 1000 or 1e4, not {text!r}.") from None


def listed(text: str) -> list[str]:
    return [part.strip() for part in text.split(",")]


def span(text: str) -> tuple[str, tuple[float, float]]:
    key, _, ends = text.partition("=")
    low, colon, high = ends.partition(":")
    if not colon:
        raise InputError(f"--tie takes KEY=LOW:HIGH, not {text!r}.")
    return key.strip(), (number(low, "LOW"), number(high, "HIGH"))


def _sizes(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> list[float] | None:
    parts = [part for text in texts for part in listed(text)]
    if any(len(part) == 3 and part[0] == "0" for part in parts[1:]):
        raise InputError("In --n a comma separates sizes. Write 10000 or 1e4, not 10,000.")
    sizes = [number(part, "n") for part in parts]
    if any(map(_THOUSANDS.search, texts)):
        notify([f"In --n a comma separates sizes, so they are {' and '.join(parts)}."])
    return sizes or None


def _settings(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    settings: dict[str, str] = {}
    for text in texts:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, not {text!r}.")
        if settings.setdefault(key, value) != value:
            raise InputError(f"--set gives {key} two values: {settings[key]} and {value}.")
    return settings


PLUGIN_FILES = "equallywrong.plugin_files"
"""The key, in click's `Context.meta`, of the files that --plugin named."""

page_option = click.option(
    "--page",
    type=OutputFile(check_page),
    metavar="FILE.html",
    help="Write the results as one self-contained web page.",
)
format_option = click.option(
    "--format",
    "form",
    type=click.Choice(["table", "json", "csv"]),
    default="table",
    help="How to write the results.",
)
seed_option = click.option(
    "--seed",
    type=click.IntRange(min=0),
    default=0,
    metavar="S",
    help="The same seed gives the same results.",
)
set_option = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUE",
    callback=_settings,
    help="Set a parameter of the problem. Repeatable.",
)
sizes_option = click.option(
    "--n",
    "sizes",
    multiple=True,
    metavar="N,N",
    callback=_sizes,
    help="Sample sizes, such as 1e3,1e4.",
)
method_option = click.option(
    "--method",
    "methods",
    multiple=True,
    metavar="M",
    help="A measure of support; see `list`. Repeatable.",
)
independent_option = click.option(
    "--independent",
    is_flag=True,
    help="Take the observations as independent, whatever their order shows.",
)
plot_option = click.option(
    "--plot",
    type=OutputFile(check_figure),
    metavar="FILE",
    help="Also draw a figure, as .png, .pdf or .svg.",
)
title_option = click.option(
    "--title", metavar="TEXT", help="Your own heading for the figure or page."
)
resamples_option = click.option(
    "--resamples", type=int, metavar="B", help="How many resamples each resampling method draws."
)
