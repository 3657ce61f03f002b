import subprocess
import sys

import pytest

import equallywrong as ew

LISTING = """
import sys
from equallywrong.terminal.main import main
main(["list"])
print(*sys.modules, file=sys.stderr)
"""
HEAVY = {
    *("numpy.random", "scipy.special", "scipy.stats", "matplotlib", "pyarrow", "Bio"),
    *("equallywrong.forecasts", "equallywrong.studies", "equallywrong.testing"),
}


def test_listing_loads_nothing_that_only_a_computation_needs():
    done = subprocess.run([sys.executable, "-c", LISTING], capture_output=True, text=True)
    loaded = set(done.stderr.split())
    assert "equallywrong_phylo" in loaded
    assert not loaded & HEAVY


def test_names_that_load_on_first_use_act_like_any_other():
    assert all(getattr(ew, name) is not None for name in ew.__all__)
    assert {"run", "Problem"} <= set(dir(ew))
    with pytest.raises(AttributeError, match="rnu"):
        _ = ew.rnu
