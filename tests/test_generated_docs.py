import runpy
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def test_the_generated_pages_are_current():
    for name, text in runpy.run_path(str(DOCS / "generate.py"))["pages"]().items():
        stored = (DOCS / name).read_text("utf-8")
        assert stored.split() == text.split(), "run python docs/generate.py"
