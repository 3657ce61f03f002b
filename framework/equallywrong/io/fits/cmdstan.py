"""CmdStan's CSV files: one for each chain, with its settings in comments."""

import re
from collections.abc import Hashable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from attrs import frozen

from equallywrong.core.batch import Array
from equallywrong.core.errors import InputError
from equallywrong.io.fits.arviz_objects import STAN_VARIABLE
from equallywrong.io.fits.draws import checked_draws
from equallywrong.io.fits.records import MAX_DRAWN_VALUES, Draws, Observations, Selection
from equallywrong.io.tables.checks import check_limit
from equallywrong.io.tables.opening import naming_errors

_SETTING = re.compile(r"#\s*(\w+)\s*=\s*(.*?)\s*(\(Default\))?")
_ELEMENT = re.compile(r"([A-Za-z]\w*?)((?:\.\d+)+|\[[\d, ]+\])")
_BYTES_PER_VALUE = 12
"""With CmdStan's eight digits, a sign, a point and a comma."""
_LONGEST_PREAMBLE = 200


@frozen
class Chain:
    """A file, with what precedes its draws."""

    file: Path
    settings: dict[str, str]
    columns: tuple[str, ...]
    separator: str

    @property
    def run(self) -> Hashable:
        """What the chains of one fit share: the program, its data, and a name but for digits."""
        program, stem = self.settings.get("model"), self.file.stem
        pattern = re.sub(r"\d+" if program else r"([-_.]|chain)\d+$", "", stem)
        return program, self.settings.get("file"), self.columns, self.file.parent, pattern


def chain_in(file: Path) -> Chain | None:
    """None unless the file has CmdStan's settings, or its column `lp__`."""
    settings: dict[str, str] = {}
    for _, line in islice(_lines(file), _LONGEST_PREAMBLE):
        if not line.startswith(("#", '"#')):
            separator = max(",;\t", key=line.count)
            cells = re.split(rf"{separator}(?![^\[]{{0,40}}\])", line)
            columns = tuple(cell.strip(' "') for cell in cells)
            is_stan = "lp__" in columns or "stan_version_major" in settings
            return Chain(file, settings, columns, separator) if is_stan else None
        if setting := _SETTING.fullmatch(line):
            settings.setdefault(setting[1], setting[2])  # The data's `file` precedes the output's.
    return None


def stan_draws(chains: Sequence[Chain], selection: Selection) -> Draws:
    columns = chains[0].columns
    if other := next((chain for chain in chains if chain.columns != columns), None):
        raise InputError(
            f"{chains[0].file.name} and {other.file.name} have different columns, so they are not "
            "chains of one fit. Give each fit a folder of its own."
        )
    if not (wanted := elements(columns, variable := selection.variable or STAN_VARIABLE)):
        raise no_log_likelihood(variable)
    size = sum(chain.file.stat().st_size for chain in chains)
    check_limit(size, MAX_DRAWN_VALUES * _BYTES_PER_VALUE, "bytes")
    tables = [_read_draws(chain) for chain in chains]
    if len({len(table) for table in tables}) > 1:
        tables = [np.concatenate(tables)]
    values, taken = np.stack(tables), set(wanted)
    rest = [k for k, name in enumerate(columns) if k not in taken and not name.endswith("__")]
    divergent = values[..., columns.index("divergent__")].sum() if "divergent__" in columns else 0
    return checked_draws(
        Draws(Observations(len(wanted)), values[..., wanted], [values[..., rest]], int(divergent))
    )


def no_log_likelihood(variable: str) -> InputError:
    return InputError(
        f"it has no log-likelihood for each observation. Compute a vector `{variable}` in "
        "`generated quantities`, or give its name with --variable (in Python, `variable`)."
    )


def elements(columns: Sequence[str], variable: str) -> list[int]:
    """The places of a variable's columns, in the order of the indices, as ArviZ has them."""
    matches = ((k, _ELEMENT.fullmatch(name)) for k, name in enumerate(columns))
    indices = {
        k: [int(index) for index in re.findall(r"\d+", match[2])]
        for k, match in matches
        if match and match[1] == variable
    }
    return sorted(indices, key=indices.__getitem__)


def _lines(file: Path) -> Iterator[tuple[int, str]]:
    with file.open(encoding="utf-8-sig") as stream:
        for number, line in enumerate(stream, 1):
            if text := line.strip().rstrip(",;\t"):
                yield number, text


def _read_draws(chain: Chain) -> Array:
    settings, rows = chain.settings, []
    with naming_errors(chain.file.name):
        if (method := settings.get("method", "sample")) not in ("sample", "generate_quantities"):
            raise InputError(
                f"it comes from the method `{method}`. Leave-one-out needs draws from the "
                "posterior itself: use `sample`."
            )
        lines = (pair for pair in _lines(chain.file) if not pair[1].startswith(("#", '"#')))
        for number, line in islice(lines, 1, None):
            try:
                row = np.loadtxt([line], delimiter=chain.separator, quotechar='"', ndmin=1)
            except ValueError as error:
                cause = str(error).partition(" to float")[0]
                raise InputError(f"line {number}: {cause} to a number.") from error
            if len(row) != len(chain.columns):
                raise InputError(
                    f"line {number} has {len(row):,} cells, not {len(chain.columns):,}. Is the "
                    "file cut off, or the chain still running?"
                )
            rows.append(row)
        if settings.get("save_warmup") in ("1", "true"):
            warmup = settings.get("num_warmup", settings.get("warmup", "0"))
            del rows[: -(-int(warmup) // int(settings.get("thin", "1")))]
        if not rows:
            raise InputError("there are no draws after the warm-up.")
    return np.array(rows)
