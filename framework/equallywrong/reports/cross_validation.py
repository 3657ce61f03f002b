"""The table of leave-one-out figures, and the warnings about the draws behind them."""

import math
from collections.abc import Sequence

from equallywrong.diagnosis.assessment import Diagnosis, ModelSupport
from equallywrong.diagnosis.cross_validation import MOST_R_HAT
from equallywrong.reports.layout import Table, estimate_text

_MOST_NAMED = 5


def validation_table(models: Sequence[ModelSupport]) -> list[Table]:
    """None, unless the models came as posterior draws."""
    rows = [
        [
            model.name,
            f"{loo.elpd_loo:.2f}"
            if math.isnan(loo.elpd_loo_error)
            else estimate_text(loo.elpd_loo, max(loo.elpd_loo_error, 0.01), 2),
            f"{loo.elpd_diff:.2f}",
            f"{loo.elpd_diff_se:.2f}",
            f"{loo.p_loo:.1f}",
            f"{loo.max_pareto_k:.2f}",
            f"{len(loo.bad_pareto_k):,}",
        ]
        for model in models
        if (loo := model.loo)
    ]
    title = "Leave-one-out (± is Monte Carlo error; SE is over independent observations)"
    columns = ["model", "elpd_loo", "behind by", "SE", "p_loo", "largest k", "bad k"]
    return [Table(title, columns, rows)] if rows else []


def sampling_warnings(result: Diagnosis) -> list[str]:
    bad_k, unmixed, divergent = [], [], []
    for name, loo in ((model.name, model.loo) for model in result.models if model.loo):
        if bad := loo.bad_pareto_k:
            bad_k.append(
                f"above {loo.pareto_k_threshold:.2f} for {len(bad):,} of {name}'s {result.n:,} "
                f"observations ({_listed(bad, '; ' if ',' in bad[0] else ', ')})"
            )
        if loo.r_hat > MOST_R_HAT:
            unmixed.append(f"{loo.r_hat:.2f} for {name}")
        if loo.divergences:
            divergent.append(f"{loo.divergences:,} for {name}")
    faults = (
        (
            bad_k,
            "leave-one-out failed, and may flatter a model. Pareto k is {}. Draw more, or mend "
            "those with moment matching, `reloo` or K-fold, and give ArviZ's results",
        ),
        (unmixed, "chains disagree: R-hat of the log-likelihood is {}. Run them for longer"),
        (divergent, "divergent transitions may bias the draws: {}"),
    )
    return [f"WARNING: {text.format(_listed(cases, ', '))}." for cases, text in faults if cases]


def _listed(items: Sequence[str], separator: str) -> str:
    more = [f"and {len(items) - _MOST_NAMED:,} more"] * (len(items) > _MOST_NAMED)
    return separator.join([*items[:_MOST_NAMED], *more])
