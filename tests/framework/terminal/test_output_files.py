"""Every output is whole or absent, never replaces an input, and does not tell where files lie."""

import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest

import equallywrong as ew
from equallywrong.extending import write_whole
from equallywrong.io.paths import path_shortener

DATA = Path(__file__).parents[3] / "examples" / "data"
TREE = "((Human:0.1,Chimpanzee:0.1):0.05,Gorilla:0.1,Orangutan:0.2);"
TREES = "trees apes.fasta --model JC --taxa Human,Chimpanzee,Gorilla,Orangutan"
AUDIT = f"{TREES} --audit tree.nwk"
RUN = "run fair-coin --n 10 --replicates 50"
YOUR_TREE = "your-tree --n 50 --set tree="
PLUGIN = """
import equallywrong as ew

@ew.hookimpl
def equallywrong_exhibits():
    return []
"""
LIMITED = """
import resource, sys
import matplotlib.font_manager  # Its cache is not under test.
from equallywrong.terminal.main import main
resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64))
for command in sys.argv[1:]:
    print("status", main(command.split()), file=sys.stderr)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(DATA / "apes.fasta", ".")
    shutil.copy(DATA / "lifetime-scores.csv", "scores.csv")
    Path("tree.nwk").write_text(TREE)
    Path("genes.txt").write_text("DNA, one = 1-400\nDNA, two = 401-895\n")
    Path("toy.py").write_text(PLUGIN)


def snapshot():
    paths = (path for path in Path().rglob("*") if "__pycache__" not in path.parts)
    return {path: path.is_file() and path.read_bytes() for path in paths}


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no limit on a file's size")
def test_a_failed_write_leaves_every_earlier_file(cli):
    commands = {
        "run.png": f"{RUN} --plot run.png",
        "forecast.svg": "forecast fair-coin --plot forecast.svg",
        "paper.pdf": "reproduce fig-3 --plot paper.pdf",
        "scores.html": "diagnose scores.csv --page scores.html",
        "trees.html": f"{TREES} --page trees.html",
        "audit.html": f"{AUDIT} --page audit.html",
        "audit.png": f"{AUDIT} --plot audit.png",
        "audit.nex": f"{AUDIT} --annotate audit.nex",
        "audit.nwk": f"{AUDIT} --annotate audit.nwk",
        "study.html": "report out --page study.html",
        "out/report.html": "report out",
        "out/summary.csv": f"{RUN} --out out",
        "out/manifest.json": f"{RUN} --out out --method posterior --method aic",
        "dice": "new-plugin dice",
    }
    assert cli(f"{RUN} --out out").status == 0
    for name in commands.keys() - {"out/summary.csv", "out/manifest.json", "dice"}:
        Path(name).write_text("the earlier file")
    before = snapshot()
    done = subprocess.run(
        [sys.executable, "-B", "-c", LIMITED, *commands.values()], capture_output=True, text=True
    )
    *messages, _ = done.stderr.split("status 2\n")
    for name, message in zip(commands, messages, strict=True):
        assert f"Error: {name}: File too large" in message
    assert snapshot() == before


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
@pytest.mark.parametrize(
    ("command", "victim"),
    [
        (f"{AUDIT} --partitions genes.txt --annotate x.nex", "genes.txt"),
        (f"{AUDIT} --annotate x.nwk", "tree.nwk"),
        (f"{AUDIT} --plot x.svg", "apes.fasta"),
        (f"{TREES} --candidates {TREE} --candidates tree.nwk --page x.html", "tree.nwk"),
        ("diagnose scores.csv --page x.html", "scores.csv"),
        (f"--plugin toy.py {RUN} --plot x.png", "toy.py"),
        (f"forecast {YOUR_TREE}tree.nwk --plot x.png", "tree.nwk"),
    ],
)
def test_no_output_replaces_an_input(cli, command, victim, link):
    link(Path(command.split()[-1]), victim)
    before = snapshot()
    cli(command).assert_refused(f"would overwrite {victim}")
    assert snapshot() == before


def test_other_spellings_and_other_outputs(cli, tmp_path):
    Path("inner").mkdir()
    cli(f"{AUDIT} --annotate", tmp_path / "inner/../tree.nwk").assert_refused("overwrite tree.nwk")
    Path("a.html").symlink_to("a.png")
    cli(f"{AUDIT} --plot a.png --page a.html").assert_refused("would overwrite")
    cli(f"{RUN} --out b.png --plot b.png").assert_refused("would overwrite")


def test_no_output_replaces_a_file_in_a_folder_of_inputs(cli):
    Path("genes").mkdir()
    shutil.copy("apes.fasta", "genes/one.nex")
    before = snapshot()
    command = AUDIT.replace("apes.fasta", "genes")
    cli(f"{command} --annotate genes/one.nex").assert_refused("would overwrite genes")
    assert snapshot() == before


def test_a_page_in_a_study_can_be_written_again(cli):
    assert cli(f"{RUN} --out out").status == 0
    assert [cli("report out --page out/x.html").status for _ in range(2)] == [0, 0]


def test_a_study_and_its_report_spare_their_inputs(cli):
    Path("s.toml").write_text(
        "[[grid]]\nproblem = 'your-tree'\nn = 50\nreplicates = 2\nset.tree = 'tree.nwk'"
    )
    assert cli("run s.toml --out out").status == 0
    for victim in ("tree.nwk", "out/manifest.json"):
        Path("x.html").hardlink_to(victim)
        with pytest.raises(ew.InputError, match=f"would overwrite {victim}"):
            ew.report("out", "x.html")
        Path("x.html").unlink()
    for victim in ("s.toml", "tree.nwk"):
        Path("out/summary.csv").unlink()
        Path("out/summary.csv").hardlink_to(victim)
        cli("run s.toml --out out").assert_refused(f"would overwrite {victim}")


def test_a_replaced_file_keeps_its_permissions():
    (path := Path("private.txt")).touch(0o600)
    write_whole(path, "α\n")
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == ("α\n".encode(), 0o600)


def test_pages_and_figures_show_names_and_not_paths(cli, tmp_path):
    (secret := tmp_path / "secret folder").mkdir()
    apes, scores, tree = (shutil.copy(n, secret) for n in ("apes.fasta", "scores.csv", "tree.nwk"))
    audit = AUDIT.replace("apes.fasta", "")
    cli(f"{audit} --page audit.html --plot audit.svg", apes)
    cli("diagnose --page scores.html", scores)
    cli("forecast your-tree --n 50 --plot forecast.svg --set", f"tree={tree}")
    cli("run your-tree --n 50 --replicates 2 --out out --plot run.svg --set", f"tree={tree}")
    shutil.rmtree(secret)  # The report then quotes an error that names the file.
    cli("report out")
    for output, name in {
        "audit.html": "apes.fasta",
        "audit.svg": "apes.fasta",
        "scores.html": "scores.csv",
        "forecast.svg": "tree=tree.nwk",
        "run.svg": "tree=tree.nwk",
        "out/report.html": "tree=tree.nwk",
    }.items():
        text = Path(output).read_text("utf-8")
        assert (name in text, "secret" in text, tmp_path.name in text) == (True, False, False)


def test_files_of_one_name_stay_apart_and_other_text_stays_whole():
    values = ["/home/me/cox1/a.fa", r"C:\me\cytb\a.fa", "../b", "((a,b)95/100,c,d);", "1/3"]
    shortened = list(map(path_shortener(values), values))
    assert shortened == ["cox1/a.fa", "cytb/a.fa", "b", *values[3:]]
