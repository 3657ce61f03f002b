"""Folders that a user has added to, linked from or edited."""

import copy
import json
import shutil
from contextlib import suppress
from functools import reduce
from operator import getitem

import pytest

import equallywrong as ew
from equallywrong.reports import study_page

RUN = "run fair-coin --n 10 --replicates 100 --out"
MORE = RUN.replace("100", "5000")
ABSENT = object()


@pytest.fixture
def out(cli, tmp_path):
    assert cli(RUN, tmp_path / "out").status == 0
    return tmp_path / "out"


@pytest.mark.parametrize("hard", [False, True])
@pytest.mark.parametrize("name", [".writing", "summary.csv", "manifest.json", "report.html"])
def test_a_link_is_replaced_and_not_written_through(cli, out, tmp_path, name, hard):
    content = (out / name).read_bytes() if name == "manifest.json" else b"mine"
    (thesis := tmp_path / "thesis").write_bytes(content)
    (out / name).unlink(missing_ok=True)
    (out / name).hardlink_to(thesis) if hard else (out / name).symlink_to(thesis)
    assert cli(MORE, out).status == 0
    if name == "report.html":
        assert "fair-coin" in ew.report(out).read_text("utf-8")
    assert thesis.read_bytes() == content
    assert ew.load(out).csv() == (out / "summary.csv").read_text()


def test_links_that_would_be_written_in_place_are_refused(cli, out, tmp_path):
    (thesis := tmp_path / "thesis").write_text("mine")
    for link in ((out / ".lock").symlink_to, (out / ".lock").hardlink_to):
        (out / ".lock").unlink()
        link(thesis)
        cli(MORE, out).assert_refused(".lock is a link")
    (out / ".lock").unlink()
    elsewhere = (out / "replicates").rename(tmp_path / "elsewhere")
    (out / "replicates").symlink_to(elsewhere)
    cli(MORE, out).assert_refused("replicates is a link")
    assert (thesis.read_text(), len(list(elsewhere.iterdir()))) == ("mine", 1)


def test_a_users_files_among_the_replicates_are_left_alone(cli, out, tmp_path):
    cli(MORE, tmp_path / "other", "--seed", 9)
    foreign = next((tmp_path / "other" / "replicates").iterdir())
    mine = {
        out / "replicates" / "2024-notes.parquet": b"mine",
        out / "replicates" / f"seed9-{foreign.name}": foreign.read_bytes(),
    }
    rows = ew.load(out).replicates().count_rows()
    for path, content in mine.items():
        path.write_bytes(content)
    assert (ew.load(out).damaged, ew.load(out).replicates().count_rows()) == ([], rows)
    assert cli(MORE, out) == cli(MORE.removesuffix("--out"))
    assert {path: path.read_bytes() for path in mine} == mine


def test_what_a_killed_run_was_writing_is_cleared(cli, out):
    (left := out / "replicates" / ".writing-0123456789abcdef").write_text("half")
    assert (cli(RUN, out).status, left.exists()) == (0, False)


def places(node, place=()):
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in list(keys)[: 2 if isinstance(node, list) else None]:
        yield (*place, key)
        yield from places(node[key], (*place, key))


def edits(value):
    yield from (ABSENT, None, [value])
    if isinstance(value, bool):
        yield not value
    elif isinstance(value, int | float):
        yield from (0, value + 1, 10**400)
    elif isinstance(value, str):
        yield "other"
    elif isinstance(value, list):
        yield from ([], [*value, "other"], value * 2)
    elif isinstance(value, dict):
        yield from ({}, {f"{key}2": item for key, item in value.items()})


def test_any_edit_of_the_manifest_works_or_is_refused(study, tmp_path, monkeypatch):
    monkeypatch.setattr(study_page, "page", lambda _: "")  # Drawing is slow.
    monkeypatch.setattr(study_page, "plot_distributions", lambda _: None)
    monkeypatch.setattr(study_page, "_trend", lambda *_: None)
    file = study(
        "[[grid]]\nproblem='fair-coin'\nn=10\nreplicates=100\nmethods='aic'\nset.p1=[0.3,0.4]"
    )
    expected = ew.run_study(file, out=(original := tmp_path / "original")).csv()
    manifest, out = json.loads((original / "manifest.json").read_text()), tmp_path / "edited"
    registry, resumed = ew.load_registry(), 0
    for *parents, key in places(manifest):
        if parents[:2] == ["conditions", 1]:
            continue
        for value in edits(reduce(getitem, parents, manifest)[key]):
            parent = reduce(getitem, parents, edited := copy.deepcopy(manifest))
            if value is ABSENT:
                del parent[key]
            else:
                parent[key] = value
            shutil.rmtree(out, ignore_errors=True)
            shutil.copytree(original, out)
            (out / "manifest.json").write_text(json.dumps(edited))
            with suppress(ew.InputError):
                ew.report(out, registry=registry)
            with suppress(ew.InputError):
                ew.replay(out, 3, condition=1, registry=registry)
            with suppress(ew.InputError):
                assert ew.run_study(file, out=out).csv() == expected
                resumed += 1
    assert resumed > 10


def test_a_fault_in_the_manifest_is_named(cli, out):
    path = out / "manifest.json"
    path.write_text(path.read_text().replace('"n": 10', '"n": "ten"'))
    cli("report", out).assert_refused('conditions[0].sizes[0].n cannot be "ten"')
