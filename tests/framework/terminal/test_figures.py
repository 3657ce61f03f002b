"""What all figures share: words, headings, fonts, and series that differ in more than colour."""

import io
from pathlib import Path

import numpy as np
import pytest
from matplotlib.text import Text

import equallywrong as ew
from equallywrong.extending import Chart, Notice
from equallywrong.registry.by_name import installed
from equallywrong.reports.plots import plot_panels
from equallywrong.reports.words import in_words
from equallywrong.simulation.statistics import rejections, statistics
from equallywrong.terminal import plot_group_leads
from equallywrong.terminal.main import command_group
from equallywrong_regression import plot_selection, select
from toys import FAIR, point

DATA = Path(__file__).parents[3] / "examples" / "data"
NAME = "の$^$\u0378"
"""Matplotlib ships の in a font other than its default, $^$ is bad TeX, and no font has U+0378."""


def test_every_statistic_has_words_of_its_own():
    support = np.array([[0.3, 0.7]])
    keys = [*statistics(support, "AB", 0), *rejections(support, 0)]
    words = set(map(in_words, keys))
    assert len(words) == len(keys)
    assert words.isdisjoint(keys)
    assert in_words("best<0.01") == "the best model falls below 0.01"


def test_a_forecast_has_a_legend_in_words_and_curves_that_differ_in_grey():
    ax = ew.plot_forecast(ew.forecast(ew.experiment("fair-coin", p1=0.42), n=100)).axes[0]
    handles, labels = ax.get_legend_handles_labels()
    assert labels == [
        "the best model passes 0.95",
        "a wrong model passes 0.95",
        "a wrong model passes 0.99",
        "sizes where a wrong model passes 0.99 in over 1%",
    ]
    assert len({line.get_linestyle() for line in handles[:3]}) == 3
    assert len({line.get_marker() for line in handles[:3]}) == 3


def distributions():
    models = point(NAME, 0.4), point("b", 0.6)
    return ew.plot_distributions(ew.run(ew.Comparison(FAIR, models), n=10, replicates=5))


def groups():
    result = ew.diagnose([1, 1, 1, 0], "fair-coin", groups=[NAME, NAME, "b", "c"], methods=[])
    return plot_group_leads({"H2 against H1": result.dependence})


def predictors():
    table = {NAME: [1, 2, 3, 4, 5, 6], "y": [2, 1, 4, 3, 7, 6]}
    return plot_selection(select(table, "y", resamples=20))


def chart():
    return plot_panels([Chart("", "", "", ["a"], {NAME: [1]}, "bars")], NAME)


@pytest.mark.filterwarnings("error")  # Matplotlib warns of each glyph that it draws as a box.
@pytest.mark.parametrize("draw", [distributions, groups, predictors, chart])
def test_names_find_a_font_or_are_spelled_out(draw):
    with pytest.warns(Notice, match="No installed font"):
        figure = draw()
    figure.savefig(io.BytesIO(), format="png", dpi=20)
    assert any(r"の\$^\$<U+0378>" in text.get_text() for text in figure.findobj(Text))


def test_whatever_takes_a_plot_or_page_takes_a_title():
    commands = command_group(installed()).commands.values()
    names = [{parameter.name for parameter in command.params} for command in commands]
    assert {("title" in taken) for taken in names if taken & {"plot", "page"}} == {True}


@pytest.mark.parametrize(
    ("words", "files"),
    [
        ("run fair-coin --n 10 --replicates 5", []),
        ("forecast fair-coin --n 10", []),
        ("reproduce fig-3a", []),
        ("diagnose --problem fair-coin --groups who --page a.html", ["tosses.csv"]),
        ("select --response pressure --columns age --page a.html", [DATA / "clinics.csv"]),
        (
            "trees --model JC --no-challenge --taxa Human,Gorilla,Gibbon,Orangutan --page a.html",
            [DATA / "apes.fasta"],
        ),
    ],
)
def test_a_title_heads_the_figure_and_the_page(cli, words, files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("tosses.csv").write_text("who,heads\na,1\na,1\nb,1\nc,0\n")
    assert cli(f"{words} --plot a.svg --title", "Week 3", *files).status == 0
    assert "<!-- Week 3 -->" in Path("a.svg").read_text("utf-8")
    if "--page" in words:
        page = Path("a.html").read_text("utf-8")
        assert page.index("<h1>Week 3</h1>") < page.index("<img") < page.index("<table")
