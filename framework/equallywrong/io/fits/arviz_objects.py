"""ArviZ's InferenceData and DataTree, the NetCDF files that hold them, and its results of `loo`.

They are recognised by their attributes, so neither ArviZ nor any one release of it is needed.
"""

from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from equallywrong.core.batch import Array
from equallywrong.core.errors import InputError, unknown
from equallywrong.io.fits.draws import checked_draws
from equallywrong.io.fits.extra import from_bayes_extra
from equallywrong.io.fits.records import (
    MAX_DRAWN_VALUES,
    Draws,
    LeaveOneOut,
    Observations,
    Selection,
)
from equallywrong.io.tables.checks import check_limit

STAN_VARIABLE = "log_lik"
_SAMPLE_DIMENSIONS = "chain", "draw", "sample", "__sample__"
_SCALES = {"log": 1, "negative_log": -1, "deviance": -2}


def is_inference_data(value: Any) -> bool:
    if type(value).__name__ in ("InferenceData", "DataTree"):
        return True
    return hasattr(value, "coords") and any(d in _SAMPLE_DIMENSIONS for d in value.dims)


def is_elpd_data(value: Any) -> bool:
    return any(kind.__name__ == "ELPDData" for kind in type(value).__mro__)


def read_netcdf(file: Path, selection: Selection) -> Draws:
    xarray = from_bayes_extra("xarray")
    for module in "h5netcdf", "h5py":
        from_bayes_extra(module)
    try:
        with xarray.open_datatree(file, engine="h5netcdf", decode_timedelta=False) as tree:
            return inference_draws(tree, selection)
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise InputError(
            "this is not a NetCDF-4 file, or it is cut off. Save the fit with `to_netcdf`."
        ) from error


def inference_draws(fit: Any, selection: Selection) -> Draws:
    parts = _parts(fit)
    values = _log_likelihood(parts, selection.variable)
    check_limit(values.size, MAX_DRAWN_VALUES, "log-likelihoods")
    if not (sampled := _sampled(values)):
        raise InputError(f"{values.name!r} has no dimension named `draw`.")
    first = values.isel(dict.fromkeys(sampled, 0), drop=True)
    posterior = parts["posterior"].data_vars.values() if "posterior" in parts else ()
    statistics = parts.get("sample_stats", {})
    return checked_draws(
        Draws(
            _observations(first, parts, selection.group),
            _by_chain(values),
            [
                _by_chain(variable)
                for variable in posterior
                if variable.name != values.name and variable.dtype.kind in "fiub"
                if all(d in variable.dims for d in sampled)
            ],
            int(statistics["diverging"].sum()) if "diverging" in statistics else 0,
        )
    )


def given_leave_one_out(result: Any, selection: Selection) -> LeaveOneOut:
    """From `loo`, or from `reloo`, moment matching or K-fold, which mend bad Pareto k values."""
    found = (getattr(result, name, None) for name in ("elpd_i", "loo_i"))
    if (pointwise := next((values for values in found if values is not None), None)) is None:
        raise InputError("it has no pointwise leave-one-out. Use `az.loo(fit, pointwise=True)`.")
    values = np.asarray(pointwise, float).ravel() / _SCALES[result.scale]
    if not np.isfinite(values).all():
        raise InputError("some observations have no predictive density. Give the fit itself.")
    k = getattr(result, "pareto_k", None)
    penalty = result.p_loo if hasattr(result, "loo_i") else result.p
    return LeaveOneOut(
        _observations(pointwise, {}, selection.group),
        values,
        np.full(len(values), penalty / len(values)),
        np.zeros(len(values)) if k is None else np.asarray(k, float).ravel(),
        int(result.n_samples),
    )


def _parts(fit: Any) -> dict[str, Any]:
    """The data sets by name. A bare array or data set can only be the log-likelihood."""
    if type(fit).__name__ == "InferenceData":
        return {name: fit[name] for name in fit.groups()}
    if type(fit).__name__ == "DataTree":
        children = {name: node.to_dataset() for name, node in fit.children.items()}
        return children or {"log_likelihood": fit.to_dataset()}
    if hasattr(fit, "data_vars"):
        return {"log_likelihood": fit}
    return {"log_likelihood": fit.to_dataset(name=fit.name or STAN_VARIABLE)}


def _log_likelihood(parts: Mapping[str, Any], variable: str | None) -> Any:
    found = dict(parts["log_likelihood"].data_vars) if "log_likelihood" in parts else {}
    if variable in found or (variable is None and len(found) == 1):
        return found[variable or next(iter(found))]
    # A Stan fit that was converted without naming it has it among the parameters.
    if (name := variable or STAN_VARIABLE) in parts.get("posterior", ()):
        return parts["posterior"][name]
    if not found:
        raise InputError(
            "it has no log-likelihood. In PyMC, call `pm.compute_log_likelihood(fit)`; in Stan, "
            f"compute `{STAN_VARIABLE}` for each observation in `generated quantities`."
        )
    if variable is not None:
        raise unknown("variable", variable, map(str, found))
    if STAN_VARIABLE in found:
        return found[STAN_VARIABLE]
    raise InputError(
        f"it has several log-likelihoods: {', '.join(map(str, found))}. Name one with --variable "
        "(in Python, `variable`), or add up those of the same observations first."
    )


def _sampled(variable: Any) -> list[str]:
    """Beside `draw`, a dimension named `sample` runs over the user's observations."""
    names = ("chain", "draw") if "draw" in variable.dims else _SAMPLE_DIMENSIONS
    return [name for name in names if name in variable.dims]


def _by_chain(variable: Any) -> Array:
    sampled = _sampled(variable)
    values = np.asarray(variable.transpose(*sampled, ...))
    values = values[None] if len(sampled) == 1 else values
    return values.reshape(*values.shape[:2], np.prod(values.shape[2:], dtype=int))


def _observations(layout: Any, parts: Mapping[str, Any], group: str | None) -> Observations:
    """`layout` is an array with the observations' dimensions and coordinates."""

    def spans(variable: Any) -> bool:
        sizes = variable.sizes.items()
        return bool(sizes) and all(layout.sizes.get(d) == size for d, size in sizes)

    def flat(variable: Any) -> Array:
        return np.asarray(variable.variable.set_dims(dict(layout.sizes))).ravel()

    choices: dict[str, Any] = {}
    for name in "posterior", "observed_data", "constant_data":
        if (part := parts.get(name)) is not None:
            choices |= {str(key): part[key] for key in part.variables if spans(part[key])}
    choices |= {str(k): layout[k] for k in (*layout.dims, *layout.coords) if spans(layout[k])}
    response = parts.get("observed_data", {}).get(layout.name)
    axes = [layout[d].to_numpy().astype(object).tolist() for d in layout.dims]
    return Observations(
        layout.size,
        [", ".join(map(str, place)) for place in product(*axes)],
        flat(response) if response is not None and response.sizes == layout.sizes else None,
        groups=flat(choices[group]) if group is not None and group in choices else None,
        group_choices=tuple(choices),
    )
