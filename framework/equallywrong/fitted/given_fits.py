"""Join fits that were given one by one, as objects or files, into one table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import evolve

from equallywrong.core.errors import InputError, unknown
from equallywrong.fitted.leave_one_out import leave_one_out
from equallywrong.io.fits.matching import pooled
from equallywrong.io.fits.records import (
    Draws,
    GivenFit,
    LeaveOneOut,
    MaximumLikelihood,
    Observations,
)
from equallywrong.io.fits.sources import Source
from equallywrong.io.tables import Scores
from equallywrong.io.tables.checks import MAX_MODELS, check_limit, checked, numbered
from equallywrong.io.tables.opening import naming_errors

_KINDS = {
    MaximumLikelihood: "a statsmodels result",
    Draws: "posterior draws",
    LeaveOneOut: "posterior draws",
    Scores: "one log-likelihood for each observation",
}


def joined(
    sources: Sequence[Source], group: str | None, *, grouped: bool
) -> tuple[Scores, Sequence[MaximumLikelihood | LeaveOneOut]]:
    """The table of pointwise values; and, unless it came from tables, the fit of each column.

    `group` is the name to look for in the fits, and `grouped` says whether the user has labels.
    """
    check_limit(len(sources), MAX_MODELS, "models")
    names = [source.name or n for source, n in zip(sources, numbered(len(sources)), strict=True)]
    fits: list[Any] = []
    known = Observations(0)
    for source, name in zip(sources, names, strict=True):
        with naming_errors(source.path or name):
            fit = source.read()
        if fits and _KINDS[type(fit)] != _KINDS[type(fits[0])]:
            raise InputError(
                f"{names[0]} is {_KINDS[type(fits[0])]}, but {name} is {_KINDS[type(fit)]}. Give "
                "every model in the same way."
            )
        known = pooled(known, _observations(fit), names[0], name) if fits else _observations(fit)
        Scores.check_size(known.count * len(sources))
        fits.append(leave_one_out(fit) if isinstance(fit, Draws) else fit)
    if group is not None and known.groups is None:
        if known.group_choices:
            raise unknown("coordinate or column of groups", group, known.group_choices)
        raise InputError(
            f"These fits name no coordinates or columns, so {group!r} cannot give the groups. Give "
            "--groups a file with a label on each line, or in Python `groups` the labels."
        )
    if isinstance(fits[0], Scores):
        return checked(_side_by_side(fits, names, known), None, grouped=grouped), ()
    counts = np.ones(known.count) if known.frequencies is None else known.frequencies
    values = np.column_stack([fit.pointwise for fit in fits])
    scores = Scores(tuple(names), values, counts, labels=known.labels, groups=known.groups)
    if isinstance(fits[0], MaximumLikelihood):
        if not any(source.name for source in sources):
            scores = evolve(scores, names=_described(fits) or scores.names)
        scores, fits = _after_burn_in(_noting_measures(scores, fits), fits)
    return checked(scores, None, trusted=True), fits


def _observations(fit: GivenFit) -> Observations:
    if not isinstance(fit, Scores):
        return fit.observations
    frequencies = None if (fit.counts == 1).all() else fit.counts
    return Observations(len(fit.values), fit.labels, None, frequencies, fit.groups)


def _side_by_side(tables: Sequence[Scores], names: Sequence[str], known: Observations) -> Scores:
    pairs = list(zip(names, tables, strict=True))
    return evolve(
        tables[0],
        names=tuple(
            name if len(table.names) == 1 else f"{name}: {column}"
            for name, table in pairs
            for column in table.names
        ),
        values=np.hstack([table.values for table in tables]),
        resolution=np.hstack([np.broadcast_to(t.resolution, t.values.shape) for t in tables]),
        labels=known.labels,
        notices=tuple(f"{name}: {notice}" for name, table in pairs for notice in table.notices),
        groups=known.groups,
    )


def _described(fits: Sequence[MaximumLikelihood]) -> tuple[str, ...] | None:
    """The fits' formulas or kinds, if those tell them apart."""
    choices = zip(*(fit.descriptions for fit in fits), strict=False)
    return next((names for names in choices if len(set(names)) == len(fits)), None)


def _noting_measures(scores: Scores, fits: Sequence[MaximumLikelihood]) -> Scores:
    named = {fit.discrete: name for name, fit in zip(scores.names, fits, strict=True)}
    if True not in named or False not in named:
        return scores
    notice = (
        f"{named[True]} gives probabilities, but {named[False]} densities. They are comparable "
        "only for counts that spread over many whole numbers."
    )
    return evolve(scores, notices=(*scores.notices, notice))


def _after_burn_in(
    scores: Scores, fits: Sequence[MaximumLikelihood]
) -> tuple[Scores, list[MaximumLikelihood]]:
    if not (start := max(fit.burn_in for fit in fits)):
        return scores, list(fits)
    labels = scores.labels or [str(i + 1) for i in range(len(scores.values))]
    scores = Scores(
        scores.names,
        scores.values[start:],
        labels=labels[start:],
        notices=(f"Every model leaves out the first {start} of the series, as some must.",),
        groups=None if scores.groups is None else scores.groups[start:],
    )
    return scores, [evolve(fit, pointwise=fit.pointwise[start:], scores=None) for fit in fits]
