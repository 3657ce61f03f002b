"""Check that fits are of the same observations, and pool what they say of them."""

import numpy as np
from attrs import evolve

from equallywrong.core.batch import Array
from equallywrong.core.errors import InputError
from equallywrong.io.fits.records import Observations

_SINGLE_PRECISION = 1e-6


def pooled(known: Observations, new: Observations, earlier: str, name: str) -> Observations:
    """What the fits so far, the first of which is `earlier`, and the fit `name` say together."""
    if cause := _difference(known, new):
        raise InputError(f"{earlier} and {name} are fits to different observations: {cause}")
    return evolve(
        known,
        labels=known.labels or new.labels,
        response=new.response if known.response is None else known.response,
        groups=new.groups if known.groups is None else known.groups,
        group_choices=tuple(dict.fromkeys(known.group_choices + new.group_choices)),
    )


def _difference(a: Observations, b: Observations) -> str | None:
    if a.count != b.count:
        return (
            f"they have {a.count:,} and {b.count:,}. Fit every model to the same rows: drop those "
            "with a missing cell in any model first, and hold back the same lags."
        )
    first, second = (1 if o.frequencies is None else o.frequencies for o in (a, b))
    if not np.array_equal(first, second):
        return "their rows have different frequencies. Give every model the same."
    compared = a.response is not None and b.response is not None
    if a.response is not None and b.response is not None:
        response = a.response.reshape(a.count, -1)
        if cause := _response_difference(response, b.response.reshape(b.count, -1)):
            return cause
    if not (a.labels and b.labels) or list(a.labels) == list(b.labels):
        return None
    same_rows, numbered = sorted(a.labels) == sorted(b.labels), _is_numbering(a) or _is_numbering(b)
    if numbered and (compared or not same_rows):
        return None
    # Equal responses settle it unless they tie, as those of a table sorted by outcome do.
    if compared and not (set(a.labels) & set(b.labels) and len(np.unique(response)) <= a.count / 2):
        return None
    i, (x, y) = next(p for p in enumerate(zip(a.labels, b.labels, strict=True)) if len({*p[1]}) > 1)
    way_out = "Put them in the same order." if same_rows else "Fit every model to the same rows."
    return f"observation {i + 1} is {x!r} in one and {y!r} in the other. {way_out}"


def _response_difference(a: Array, b: Array) -> str | None:
    if a.shape != b.shape:
        return "their responses have different shapes. Fit every model to the same response."
    if a.dtype.kind not in "fiub" or b.dtype.kind not in "fiub":
        return None
    a, b = a.astype(float), b.astype(float)
    if (same := np.isclose(a, b, _SINGLE_PRECISION, 0, equal_nan=True)).all():
        return None
    if np.allclose(np.sort(a, axis=0), np.sort(b, axis=0), _SINGLE_PRECISION, 0):
        return "they have the same responses in different orders. Put them in the same order."
    i, j = np.argwhere(~same)[0]
    return (
        f"the response of observation {i + 1} is {a[i, j]:.7g} in one and {b[i, j]:.7g} in the "
        "other. Fit every model to the same rows, and on the same scale: the likelihood of a "
        "transformed response needs its Jacobian."
    )


def _is_numbering(observations: Observations) -> bool:
    """Labels that only count the rows say nothing of which they are."""
    numbers = [str(i) for i in range(observations.count + 1)]
    return list(observations.labels or ()) in (numbers[:-1], numbers[1:])
