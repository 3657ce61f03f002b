"""Log-normal against gamma, for lifetimes that are neither. Try:

run-experiment classify lifetimes --plugin examples/lifetimes.py --tie power=0.2:0.9
"""

from scipy import stats

import equallywrong as ew


def recipe(power, shape):
    # A generalised gamma: power 1 is a gamma, and a small power is nearly a log-normal.
    a = shape / power**2
    truth = stats.gengamma(a, power, scale=a ** (-1 / power))
    spread, scale = ew.Uniform(0, 5), stats.lognorm(2)
    models = [
        ew.scipy_model("log-normal", stats.lognorm, s=spread, scale=scale),
        ew.scipy_model("gamma", stats.gamma, a=ew.Exponential(5), scale=scale),
    ]
    return ew.Comparison(truth, models, sizes=[100, 1000])


POWER = ew.Setting("power", 0.5, "0 is log-normal; 1 is gamma.", "[0.1, 3]", typical=(0.2, 1))
SHAPE = ew.Setting("shape", 2.0, "The larger, the less spread.", "[0.5, 20]", typical=(1, 5))


@ew.hookimpl
def equallywrong_problems():
    return [ew.Problem("lifetimes", "Log-normal or gamma lifetimes?", recipe, [POWER, SHAPE])]
