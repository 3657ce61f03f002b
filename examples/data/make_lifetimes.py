"""Write 400 simulated lifetimes, and their log-likelihoods under three fitted families."""

from pathlib import Path

import numpy as np
from scipy import stats

FAMILIES = {"log-normal": stats.lognorm, "gamma": stats.gamma, "Weibull": stats.weibull_min}


def save(name, values, header, form):
    np.savetxt(Path(__file__).with_name(name), values, form, ",", header=header, comments="")


# A generalised gamma, about halfway between a log-normal and a gamma.
hours = stats.gengamma(8, 0.5, scale=1 / 64).rvs(400, np.random.default_rng(1)).round(4)
scores = [family.logpdf(hours, *family.fit(hours, floc=0)) for family in FAMILIES.values()]
save("lifetimes.csv", hours, "hours", "%.4f")
save("lifetime-scores.csv", np.transpose(scores), ",".join(FAMILIES), "%.6f")
