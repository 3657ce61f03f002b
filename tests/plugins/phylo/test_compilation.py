"""Kernels are compiled once, with a notice, and cached wherever that is possible."""

import warnings

import numba
import numpy as np
import pytest

from equallywrong.extending import Notice
from equallywrong_phylo.compiled import jit, references
from equallywrong_phylo.likelihood.workspace import Columns, new_workspace


@pytest.fixture
def folders(tmp_path, monkeypatch):
    """An empty stand-in for the package, and for the user's cache."""
    package, user = tmp_path / "package", tmp_path / "user"
    package.mkdir()
    monkeypatch.setattr(jit, "_PACKAGE", package)
    monkeypatch.setattr(jit, "user_cache_path", lambda _: user)
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    jit._cache_folder.cache_clear()
    yield package, user
    jit._cache_folder.cache_clear()


def doubled(x):
    return 2 * x


def notices_of_a_run():
    """Those of compiling or loading a kernel, as in a new process."""
    with (
        warnings.catch_warnings(record=True) as caught,
        numba.core.event.install_listener("numba:compile", announcer := jit._Announcer()),
    ):
        warnings.simplefilter("always")
        assert jit.entry_point(doubled)(2) == 4
    texts = {str(one.message) for one in caught if one.category is Notice}
    assert announcer.announced == bool(texts)
    return texts


def test_kernels_in_the_two_precisions_have_different_symbols():
    columns = [Columns(np.ones((1, 4), np.uint32), 4)]
    single, double = (
        references._Reference(numba.typeof(new_workspace(columns, dtype))).mangling_args
        for dtype in (np.float32, np.float64)
    )
    assert single != double


def block(folder):
    """A file in a folder's place stops even a user who may write anywhere."""
    folder.touch()


def test_only_the_first_run_compiles_and_says_so(folders):
    [notice] = notices_of_a_run()
    assert notice.startswith("Compiling the tree kernels")
    assert notice.endswith("This is done once.")
    assert list(folders[0].rglob("*.nbc"))
    assert not notices_of_a_run()


def test_a_read_only_install_caches_in_the_users_folder(folders):
    package, user = folders
    block(package / "__pycache__")
    assert notices_of_a_run()
    assert list(user.rglob("*.nbc"))
    assert not notices_of_a_run()


def test_with_nowhere_to_write_every_run_compiles_and_names_the_way_out(folders):
    package, user = folders
    block(package / "__pycache__")
    block(user)
    for _ in range(2):
        [notice] = notices_of_a_run()
        assert "Set NUMBA_CACHE_DIR" in notice


def test_a_change_to_any_kernel_is_compiled_afresh(folders):
    (source := folders[0] / "moves" / "move.py").parent.mkdir()
    for version in range(2):
        source.write_text(f"from equallywrong_phylo.compiled.jit import kernel  # {version}")
        jit._cache_folder.cache_clear()
        assert notices_of_a_run()
