"""Tell fits from a table, and choose the reader of each."""

import os
import re
from collections.abc import Callable, Hashable, Mapping, Sequence, ValuesView
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from attrs import evolve, frozen

from equallywrong.core.errors import InputError
from equallywrong.io.fits.arviz_objects import (
    STAN_VARIABLE,
    given_leave_one_out,
    inference_draws,
    is_elpd_data,
    is_inference_data,
    read_netcdf,
)
from equallywrong.io.fits.cmdstan import Chain, chain_in, elements, no_log_likelihood, stan_draws
from equallywrong.io.fits.draws import array_draws
from equallywrong.io.fits.records import GivenFit, Selection
from equallywrong.io.fits.statsmodels_results import is_statsmodels, maximum_likelihood
from equallywrong.io.tables import Reader, Scores, as_numbers, chosen_columns
from equallywrong.io.tables.arrays import refuse_long_frame
from equallywrong.io.tables.files import load_numpy, text_scores
from equallywrong.io.tables.flattened import draw_columns
from equallywrong.io.tables.opening import naming_errors

_HDF5 = b"\x89HDF"
_FEWEST_OBSERVATIONS = 5
"""One of several files with fewer columns holds models, and not draws."""


@frozen
class Source:
    """One fit, which is read only when its turn comes."""

    name: str | None
    read: Callable[[], GivenFit]
    path: Path | None = None


def sources_in(data: Any, selection: Selection, readers: Sequence[Reader]) -> list[Source] | None:
    """The fits that the data hold; None if they are one table."""
    if isinstance(data, str | Path):
        return _in_files([Path(data)], selection, readers)
    if _is_object(data) or getattr(data, "ndim", 0) > 2:
        raise InputError(
            "This is one fit, and a comparison needs two or more. Give a list of them, or a "
            "dictionary with their names."
        )
    if isinstance(data, Mapping) and any(map(_is_fit, data.values())):
        fits = chosen_columns(data, selection.columns).items()
        rest = evolve(selection, columns=None)
        return [Source(str(name), partial(_read, fit, rest, readers)) for name, fit in fits]
    if isinstance(data, ValuesView):
        data = list(data)
    if not isinstance(data, list | tuple) or not data:
        return None
    if all(isinstance(item, str | Path) for item in data):
        return _in_files(list(map(Path, data)), selection, readers)
    # A table may be a list of a million rows.
    if _is_fit(data[0]) or _is_fit(data[-1]):
        return [Source(None, partial(_read, fit, selection, readers)) for fit in data]
    return None


def _is_object(value: Any) -> bool:
    checks = is_statsmodels, is_inference_data, is_elpd_data
    return any(check(value) for check in checks) or hasattr(value, "runset")


def _is_fit(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and (_is_file(value[0]) or np.ndim(value[0]) > 0)
    return isinstance(value, Path) or _is_file(value) or _is_object(value) or _has_draws(value)


def _has_draws(value: Any) -> bool:
    return bool(getattr(value, "ndim", 0) > 1)


def _is_file(value: Any) -> bool:
    suffixes = ".csv", ".nc", ".npy", ".txt", ".tsv"
    return isinstance(value, Path) or (isinstance(value, str) and value.endswith(suffixes))


def _read(fit: Any, selection: Selection, readers: Sequence[Reader]) -> GivenFit:
    if is_statsmodels(fit):
        return maximum_likelihood(fit, selection)
    if is_elpd_data(fit):
        return given_leave_one_out(fit, selection)
    if is_inference_data(fit):
        return inference_draws(fit, selection)
    if hasattr(fit, "runset"):  # CmdStanPy's fits keep their draws in files.
        fit = list(fit.runset.csv_files)
    if isinstance(fit, str | Path):
        fit = [fit]
    if isinstance(fit, list | tuple) and fit and all(isinstance(f, str | Path) for f in fit):
        return _read_files(list(map(Path, fit)), selection, readers)
    if not hasattr(fit, "__len__") or isinstance(fit, Mapping):
        raise InputError(
            f"a {type(fit).__name__} has no log-likelihood that can be read. Give a statsmodels "
            "result, an ArviZ object, a file, or an array of draws × observations."
        )
    refuse_long_frame(fit)
    if hasattr(fit, "columns"):
        fit = chosen_columns(fit, selection.columns)
        fit = as_numbers(
            fit[[fit.columns[k] for k in _observed(list(map(str, fit.columns)), selection)]]
        )
    if not _is_fit(fit) or (_has_draws(fit) and fit.shape[1:] == (1,)):
        return Scores(("",), as_numbers(fit).astype(float).reshape(-1, 1))
    return array_draws(fit)


def _in_files(
    paths: list[Path], selection: Selection, readers: Sequence[Reader]
) -> list[Source] | None:
    """The chains of a CmdStan run make one fit, and so does any other file or folder."""
    runs: dict[Hashable, list[Path]] = {}
    for path in paths:
        with naming_errors(path):
            if path.resolve() in runs or any(path in files for files in runs.values()):
                raise InputError("it is given twice.")
            chain = _chain(path)
            runs.setdefault(chain.run if chain else path.resolve(), []).append(path)
    if len(runs) == 1:
        return _in_one_run(paths, selection, readers)
    names = _file_names(list(runs.values()))
    return [
        Source(name, partial(_read_files, files, selection, readers), files[0])
        for name, files in zip(names, runs.values(), strict=True)
    ]


def _in_one_run(
    paths: list[Path], selection: Selection, readers: Sequence[Reader]
) -> list[Source] | None:
    with naming_errors(path := paths[0]):
        if path.is_dir():
            raise InputError("this is a folder. Give its files, or a folder for each CmdStan fit.")
        if _is_netcdf(path) or _chain(path):
            raise InputError(
                f"{'this is' if len(paths) == 1 else 'these files are chains of'} one model's "
                "posterior draws, and a comparison needs two or more. Add the others' files, or "
                "give a folder of chains for each."
            )
        if path.suffix.lower() == ".npz":
            arrays = load_numpy(path)
            if isinstance(arrays, dict) and any(map(_has_draws, arrays.values())):
                return sources_in(arrays, selection, readers)
    return None


def _is_netcdf(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(len(_HDF5)) == _HDF5 or file.suffix.lower() == ".nc"


def _chain(path: Path) -> Chain | None:
    binary = path.is_dir() or path.suffix.lower() in (".npy", ".npz")
    # A pipe can be read only once.
    return (
        None
        if binary or not (path.stat() and path.is_file()) or _is_netcdf(path)
        else chain_in(path)
    )


def _read_files(files: list[Path], selection: Selection, readers: Sequence[Reader]) -> GivenFit:
    if files[0].is_dir() and not (files := sorted(filter(_chain, files[0].glob("*.csv")))):
        raise InputError("this folder has no CSV file from CmdStan.")
    if all(chains := [_chain(file) for file in files]):
        return stan_draws([chain for chain in chains if chain], selection)
    if len(files) > 1:
        raise InputError("only CmdStan's chains can be several files of one fit.")
    if (file := files[0]).is_file() and _is_netcdf(file):
        return read_netcdf(file, selection)
    if file.suffix.lower() in (".npy", ".npz"):
        arrays = load_numpy(file)
        if isinstance(arrays, dict) and len(arrays) != 1:
            raise InputError(f"it holds {len(arrays)} arrays. Give each fit a file of its own.")
        array = next(iter(arrays.values())) if isinstance(arrays, dict) else arrays
        return _read(array, selection, readers)
    scores = text_scores(file, readers, selection.columns, selection.group)
    named = elements(scores.names, selection.variable or STAN_VARIABLE)
    if scores.unit != "observation" or (not named and len(scores.names) < _FEWEST_OBSERVATIONS):
        return scores
    return array_draws(scores.values[:, _observed(scores.names, selection)])


def _observed(header: Sequence[str], selection: Selection) -> list[int]:
    """The columns of a table of draws that hold the observations' log-likelihoods."""
    if named := elements(header, variable := selection.variable or STAN_VARIABLE):
        return named
    if "lp__" in header or selection.variable:
        raise no_log_likelihood(variable)
    numbering = draw_columns(header)
    return [k for k in range(len(header)) if k not in numbering]


def _file_names(runs: list[list[Path]]) -> list[str]:
    """Each run's file name less its suffix and chain number, or as much of its path as differs."""
    stems = [
        re.sub(r"[-_.]*(chain)?[-_]?\d*$", "", os.path.commonprefix([file.stem for file in files]))  # noqa: RUF071
        if len(files) > 1
        else files[0].resolve().stem
        for files in runs
    ]
    paths = [files[0] for files in runs]
    choices = (
        _without_common_ending(stems),
        [path.name for path in paths],
        [path.resolve().parent.name for path in paths],
    )
    distinct = (names for names in choices if len(set(names) - {""}) == len(runs))
    return next(distinct, [str(path) for path in paths])


def _without_common_ending(names: list[str]) -> list[str]:
    """As a program adds to each output's name, such as `_phyml_lk`."""
    words = [re.split(r"(?=[-_.])", name) for name in names]
    while all(len(parts) > 1 and parts[-1] == words[0][-1] for parts in words):
        words = [parts[:-1] for parts in words]
    return ["".join(parts) for parts in words]
