import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pytest

import equallywrong as ew
from equallywrong.reports import study_page
from toys import FAIR, point

DATA = Path(__file__).parents[3] / "examples" / "data"
HOSTILE = "<script>alert(1)</script>"


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.addresses, self.text = [], [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for key, value in attributes if key in ("src", "href")]

    def handle_data(self, data):
        self.text += data + "\n"


def read(path):
    page = Page(path.read_text("utf-8"))
    assert not {"script", "link", "iframe", "b"} & set(page.tags)
    assert all(address.startswith(("#", "data:image/png")) for address in page.addresses)
    assert "What to cite" in page.text
    return page


def test_a_study_page_holds_every_part(cli, study, plugin, tmp_path):
    text = "[[grid]]\nproblem = 'fair-coin'\nn = 10\nmethods = ['posterior', 'fragile']\n"
    ew.run_study(
        study(f"title = '{HOSTILE}'\n{text}set.p1 = [0.3, 0.4]"),
        out=tmp_path / "out",
        plugins=[plugin],
    )
    assert cli("report", tmp_path / "out").status == 0
    page = read(tmp_path / "out/report.html")
    for part in (HOSTILE, "0.3, 0.4", "is ugly", "is decided", "\nforecast\n", "<b>seven</b>", "±"):
        assert part in page.text
    assert page.tags.count("img") == 3
    assert "a wrong model passes 0.95" in page.text
    assert not any(key in page.text for key in (">0.9", "mean_max", "top:H1"))
    if chromium := shutil.which("chromium"):
        options = "--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"
        profile, address = (
            f"--user-data-dir={tmp_path / 'profile'}",
            (tmp_path / "out/report.html").as_uri(),
        )
        done = subprocess.run(
            [chromium, *options, profile, address], capture_output=True, text=True, timeout=60
        )
        assert Page(done.stdout).tags == page.tags


def test_a_large_study_shows_a_part_and_says_so(cli, study, tmp_path, monkeypatch):
    monkeypatch.setattr(study_page, "_MOST_ROWS", 10)
    text = "[[grid]]\nproblem = 'fair-coin'\nn = 10\nset.p1 = {from = 0.1, to = 0.49, count = 40}"
    ew.run_study(study(f"replicates = 5\n{text}"), out=tmp_path / "out")
    cli(
        "report",
        tmp_path / "out",
        "--condition",
        33,
        "--title",
        "Week 3",
        "--page",
        tmp_path / "own.html",
    )
    text = read(tmp_path / "own.html").text
    assert text.count("Week 3") == 2
    assert "the first 10 rows of 40" in text
    assert "33. fair-coin truth=0.5 p1=0.42" in text
    cli("report", tmp_path / "out", "--condition", 41).assert_refused("from 1 to 40")


def test_a_page_says_what_it_cannot_show(tmp_path):
    models = point(HOSTILE, 0.4), point("$b", 0.6)
    ew.run(ew.Comparison(FAIR, models, name="=1+1"), n=10, out=tmp_path)
    assert "\n'=1+1," in (tmp_path / "summary.csv").read_text()
    assert "no class or forecast" in read(ew.report(tmp_path)).text
    shutil.rmtree(tmp_path / "replicates")
    assert "unfinished" in read(ew.report(tmp_path)).text


@pytest.mark.parametrize(
    ("words", "file"),
    [("diagnose", "lifetime-scores.csv"), ("trees --model JC --method ml", "apes.fasta")],
)
def test_verdicts_as_pages(cli, tmp_path, words, file):
    assert cli(words, DATA / file, "--page", tmp_path / "page.html").status == 0
    assert "Verdict" in read(tmp_path / "page.html").text
    cli(words, DATA / file, "--page", tmp_path / "page.txt").assert_refused("must end in .html")


def test_results_are_tables_in_a_notebook():
    experiment = ew.Comparison(FAIR, [point(HOSTILE, 0.4), point("b", 0.6)])
    stored = ew.load(Path(__file__).parent / "data" / "format-1")
    for result in (ew.run(experiment, n=10), ew.classify(experiment), stored):
        tags = Page(result._repr_html_()).tags
        assert "table" in tags
        assert not {"script", "b"} & set(tags)
