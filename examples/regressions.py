"""Two regressions that each leave out a variable. An observation is the row (x1, x2, y). Try:

run-experiment classify regressions --plugin examples/regressions.py
"""

import numpy as np

import equallywrong as ew


def regression(x, column, slope, sd):
    residual = (x[..., 2] - slope * x[..., column]) / sd
    return -(residual**2) / 2 - np.log(sd * np.sqrt(2 * np.pi))


def recipe(b1, b2):
    def sample(rng, size):
        x1, x2, noise = rng.standard_normal((3, size))
        return np.column_stack([x1, x2, b1 * x1 + b2 * x2 + noise])

    priors = {"slope": ew.Normal(0, 2), "sd": ew.Exponential(2)}
    models = [ew.density_model(f"x{j + 1}", regression, column=j, **priors) for j in (0, 1)]
    return ew.Comparison(ew.Sampled(sample), models, sizes=[100, 1000])


@ew.hookimpl
def equallywrong_problems():
    slopes = [ew.Setting(f"b{j}", 0.5, f"The true slope on x{j}.", typical=(0, 1)) for j in (1, 2)]
    return [ew.Problem("regressions", "Does x1 or x2 explain y?", recipe, slopes)]
