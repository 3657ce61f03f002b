"""Joint priors against closed forms, and inputs that lie beside the usual ones."""

import numpy as np
from measure import Figure, benchmark, call, command
from scipy import special, stats

import equallywrong as ew


def normal(residual, sd=1):
    return -((residual / sd) ** 2 + np.log(2 * np.pi)) / 2 - np.log(sd)


def regression(x, beta, sd=1, first=0):
    return normal(x[..., -1] - sum(b * x[..., first + j] for j, b in enumerate(beta)), sd)


def design(d, rng, n=200):
    covariance = 0.7 ** abs(np.arange(d) - np.arange(d)[:, None])
    x = rng.multivariate_normal(np.zeros(d), covariance, n)
    return x, x @ rng.normal(0, 0.3, d) + rng.normal(size=n), covariance


def closed_forms(rng):
    """Each case's title, model, data and log marginal likelihood."""
    alpha, counts = np.array([1, 2, 3, 1, 1, 0.5]), np.array([10, 20, 5, 0, 7, 3])
    model = ew.density_model("die", lambda x, p: np.log(np.choose(x, p)), p=stats.dirichlet(alpha))
    after, before = (
        special.gammaln(a).sum() - special.gammaln(a.sum()) for a in (alpha + counts, alpha)
    )
    yield "Dirichlet-multinomial of 6 faces", model, ew.Batch(range(6), counts), after - before

    x, y, covariance = design(20, rng)
    model = ew.density_model("m", regression, beta=stats.multivariate_normal(cov=covariance))
    exact = stats.multivariate_normal(cov=x @ covariance @ x.T + np.eye(len(y))).logpdf(y)
    yield "20 correlated coefficients", model, ew.Batch.of(np.c_[x, y]), exact

    groups = np.repeat(np.arange(8), 10)
    y = rng.normal(1, 1, 8)[groups] + rng.normal(size=len(groups))
    model = ew.density_model(
        "hierarchy",
        lambda x, means: normal(x[..., 1] - np.choose(x[..., 0].astype(int), means)),
        mu=ew.Normal(0, 5),
        tau=ew.Exponential(1),
        means=ew.vector_prior(lambda mu, tau: ew.Normal(mu, tau), 8),
    )
    taus, same = np.arange(0.025, 10, 0.05), groups == groups[:, None]
    given = [stats.multivariate_normal(cov=25 + t * t * same + np.eye(80)).logpdf(y) for t in taus]
    exact = special.logsumexp(given - taus, b=0.05)
    yield "Normal hierarchy of 8 groups", model, ew.Batch.of(np.c_[groups, y]), exact

    x, y, _ = design(29, rng)
    beta = ew.vector_prior(ew.Normal(0, 1), 29)
    model = ew.density_model("m", regression, beta=beta, sd=ew.Exponential(1))
    sds = np.arange(0.6, 1.6, 0.02)
    given = [stats.multivariate_normal(cov=x @ x.T + s * s * np.eye(200)).logpdf(y) for s in sds]
    exact = special.logsumexp(given - sds, b=0.02)
    yield "30 parameters, 200 observations", model, ew.Batch.of(np.c_[x, y]), exact


@benchmark
def joint_priors():
    for job, model, batch, exact in closed_forms(np.random.default_rng(0)):
        seconds, found = call(ew.evidence, [model], batch)
        off = abs(found.log_marginal[0, 0] - exact)
        met = seconds <= 5 and off <= 0.02
        yield Figure(job, f"{seconds:.2f} s", "5 s, 0.02", met, f"off by {off:.4f}")


def sixteen_parameters():
    def sample(rng, size):
        x = rng.normal(size=(size, 16))
        return np.c_[x, x.sum(axis=1) / 5 + rng.normal(size=size)]

    priors = {"beta": ew.vector_prior(ew.Normal(0, 1), 15), "sd": ew.Exponential(2)}
    models = [ew.density_model(f"from {j}", regression, first=j, **priors) for j in (0, 1)]
    return ew.Comparison(ew.Sampled(sample), models)


@benchmark
def corners():
    seconds, found = call(ew.classify, sixteen_parameters())
    job = "`classify`, two regressions of 16 parameters, in Python"
    yield Figure(job, f"{seconds:.2f} s", "5 s", seconds <= 5, found.behavior)
    for line, limit in [
        ("forecast felsenstein-zone --set long=2 --n inf", 3),
        ("run coin-intervals --set low1=0.5 --set high1=0.5000000001 --n 1e12 --replicates 20", 2),
    ]:
        yield command(line).figure(f"`{line}`", limit)
