"""Read the per-site log-likelihoods that IQ-TREE, RAxML, PAML and PhyML write for trees."""

import math
import re
from typing import NoReturn

import numpy as np
from attrs import evolve

from equallywrong import Array, InputError
from equallywrong.extending import Reader, Scores

_SAMPLE = 100
"""How many of each tree's values show how many digits the file prints."""
_BEST_SITE = -50
"""An alignment's most conserved site is likelier than this, however many its taxa. IQ-TREE's table
of partitions (.partlh) has the layout of its table of sites, so only this tells them apart."""
_PHYML_HEADING = r"\s*Site\s+P\(D\|M\)"
_PHYML_RESOLUTION = 1e-5
"""In the logarithm of a number with six significant digits, at worst."""


def _read_sites(text: str) -> Scores:
    """A line "trees sites", then a line for each tree: its name and a value for each site.

    After a partitioned run, IQ-TREE lists the sites partition by partition and leaves no sign of
    that, so a value's place in the file is all that is known.
    """
    (_, header), *rows = _lines(text)
    trees, sites = _sizes(header)
    Scores.check_size(trees * sites)
    if len(rows) != trees:
        raise InputError(f"the first line announces {trees} trees, but {len(rows)} follow.")
    names, columns, samples = [], [], []
    for line, row in rows:
        name, *rest = row.split(maxsplit=1)
        values = _numbers(line, "".join(rest))
        if len(values) != sites:
            raise InputError(f"line {line} has {len(values):,} sites, not {sites:,}.")
        names.append(name)
        columns.append(values)
        samples.append(rest[0].split(maxsplit=_SAMPLE)[:_SAMPLE])
    unit = "partition" if np.max(columns) < _BEST_SITE else "site"
    scores = Scores(tuple(names), np.array(columns).T, unit=unit)
    if unit == "site":
        scores = evolve(scores, labels=[f"{place} in the file" for place in range(1, sites + 1)])
    return scores.printed_as(samples)


def _read_phyml(text: str) -> Scores:
    """For each tree a note, a heading, and a line for each site: its number and its likelihood."""
    tables: list[list[float]] = []
    for line, row in _lines(text):
        if re.match(_PHYML_HEADING, row):
            tables.append([])
        elif tables and row.split()[0].isdecimal():
            number, *cells = row.split()
            if int(number) != len(tables[-1]) + 1 or not cells:
                raise InputError(f"line {line} is not that of site {len(tables[-1]) + 1:,}.")
            tables[-1].append(_log(line, cells[0]))
    if len(sizes := dict.fromkeys(f"{len(table):,}" for table in tables)) > 1:
        raise InputError(f"the trees have different numbers of sites: {' and '.join(sizes)}.")
    Scores.check_size(len(tables) * len(tables[0]))
    names = tuple(f"tree{k + 1}" for k in range(len(tables)))
    return Scores(names, np.array(tables).T, resolution=_PHYML_RESOLUTION, unit="site")


def _log(line: int, likelihood: str) -> float:
    """Of a number that may be too small for a float."""
    digits, _, exponent = likelihood.lower().partition("e")
    try:
        return math.log(float(digits)) + int(exponent or 0) * math.log(10)
    except ValueError:
        raise InputError(f"line {line}: {likelihood[:30]!r} is not a likelihood above 0.") from None


def _read_patterns(text: str) -> Scores:
    """A line "trees sites patterns", then for each tree its number and a line for each pattern.

    That line holds the pattern's number, its count and its log-likelihood, some expected values,
    and the pattern.
    """
    (_, header), *rows = _lines(text)
    trees, sites, patterns = _sizes(header)
    Scores.check_size(trees * patterns)
    if len(rows) != trees * (patterns + 1):
        raise InputError(
            f"{trees} trees of {patterns:,} patterns need {trees * (patterns + 1):,} lines after "
            f"the first, but there are {len(rows):,}. Is the file cut off, or from several runs?"
        )
    blocks = [rows[start + 1 : start + 1 + patterns] for start in range(0, len(rows), patterns + 1)]
    table = np.array([_block(block) for block in blocks])
    counts = table[0, :, 1]
    if (wrong := (table[..., 0] != np.arange(1, patterns + 1)) | (table[..., 1] != counts)).any():
        tree, row = np.argwhere(wrong)[0]
        raise InputError(f"line {blocks[tree][row][0]} has the wrong pattern number or count.")
    if counts.sum() != sites or (counts < 0).any():
        raise InputError(f"the patterns' counts do not add up to the {sites:,} sites announced.")
    names = tuple(f"tree{k + 1}" for k in range(trees))
    labels = [re.sub(r"^(\s*[-+.\de]+(?!\S))+", "", row).strip() for _, row in blocks[0]]
    scores = Scores(names, table[..., 2].T, counts, labels=labels, unit="pattern")
    return scores.printed_as([[row.split()[2] for _, row in block[:_SAMPLE]] for block in blocks])


def _block(rows: list[tuple[int, str]]) -> Array:
    try:
        return np.loadtxt([row for _, row in rows], usecols=(0, 1, 2), comments=None, ndmin=2)
    except ValueError:
        line = next(n for n, row in rows if len(_numbers(n, " ".join(row.split()[:3]))) < 3)
        raise InputError(f"line {line} lacks a pattern's count or log-likelihood.") from None


def _refuse_rates(text: str) -> NoReturn:
    raise InputError(
        "this is IQ-TREE's table of rate categories for one tree (-wslr or -wslm), not a "
        "comparison of trees. Run IQ-TREE with -z TREES -wsl."
    )


def _lines(text: str) -> list[tuple[int, str]]:
    return [(line, row) for line, row in enumerate(text.split("\n"), 1) if row.strip()]


def _sizes(header: str) -> list[int]:
    sizes = [int(size) for size in header.split()]
    if sizes[0] < 2:
        raise InputError("there is a single tree. Score two or more trees in one run.")
    return sizes


def _numbers(line: int, text: str) -> Array:
    try:
        return np.loadtxt([text], comments=None, ndmin=1) if text else np.empty(0)
    except ValueError as error:
        cause = str(error).partition(" to float")[0]
        raise InputError(f"line {line}: {cause} to a number.") from error


def _starts(pattern: str, text: str) -> bool:
    return bool(re.match(pattern, text[:4000]))


_SIZE = r"[ \t]*[1-9]\d*\b"
READERS: list[Reader] = [
    Reader(
        "IQ-TREE rate categories",
        lambda text: _starts(r"\s*(#.*\n\s*)*(Part\s+)?Site\s+LnL\s+LnLW_1", text),
        _refuse_rates,
    ),
    Reader(
        "IQ-TREE or RAxML sites",
        lambda text: _starts(rf"\s*{_SIZE}{_SIZE}[ \t]*\n\s*[A-Za-z]\S*[ \t]+\S", text),
        _read_sites,
    ),
    Reader(
        "PAML lnf",
        lambda text: _starts(rf"\s*{_SIZE}{_SIZE}{_SIZE}[ \t]*\n\s*1[ \t]*\n", text),
        _read_patterns,
    ),
    Reader(
        "PhyML sites", lambda text: _starts(rf"(?:.*\n){{0,20}}{_PHYML_HEADING}", text), _read_phyml
    ),
]
