"""The posterior over all trees, by Markov chain Monte Carlo that tunes itself."""

from equallywrong import InputError

DEFAULT_PRECISION = 0.01
_PRECISIONS = 0.0005, 0.2


def check_options(precision: float, jobs: int | None) -> None:
    if not _PRECISIONS[0] <= precision <= _PRECISIONS[1]:
        raise InputError(
            "The precision must be from {} to {}, not {}.".format(*_PRECISIONS, precision)
        )
    if jobs is not None and jobs < 1:
        raise InputError(f"There must be at least one job, not {jobs}.")
