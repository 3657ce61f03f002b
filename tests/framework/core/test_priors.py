import numpy as np
import pytest
from scipy import stats

from equallywrong import (
    Comparison,
    Discrete,
    Exponential,
    InputError,
    Normal,
    Uniform,
    density_model,
)


@pytest.mark.parametrize(
    ("prior", "reference"),
    [
        (Uniform(-1, 3), stats.uniform(-1, 4)),
        (Exponential(0.1), stats.expon(scale=0.1)),
        (Normal(1, 2), stats.norm(1, 2)),
        (Normal(1, 2, high=0), stats.truncnorm(-np.inf, -0.5, 1, 2)),
        (Normal(0, 1, 20, 21), stats.truncnorm(20, 21)),
    ],
)
def test_density_and_quantile_match_scipy(prior, reference):
    u = np.array([0.001, 0.3, 0.999])
    x = reference.ppf(u)
    assert prior.quantile(u) == pytest.approx(x)
    assert prior.log_density(x) == pytest.approx(reference.logpdf(x))


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [(Uniform, (0, np.inf)), (Exponential, (0,)), (Normal, (0, 1, 2, 1)), (Discrete, ([],))],
)
def test_improper_priors_are_refused(kind, arguments):
    models = [density_model(name, lambda x, mu: -x * mu, mu=kind(*arguments)) for name in "AB"]
    with pytest.raises(InputError, match="'mu' in model 'A' is improper"):
        Comparison(stats.expon(), models)
