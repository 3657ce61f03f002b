"""Exact posterior draws of normal regressions, in the forms that samplers leave them in."""

import numpy as np
from attrs import frozen
from scipy import stats


@frozen
class Regression:
    """With errors of variance 1 and a flat prior, so that leave-one-out has a closed form."""

    y: np.ndarray
    design: np.ndarray
    coefficients: np.ndarray
    """(chains, draws, d)"""

    @classmethod
    def sampled(cls, y, *covariates, seed=0, chains=2, draws=300):
        design = np.c_[np.ones(len(y)), *covariates]
        covariance = np.linalg.inv(design.T @ design)
        rng, mean = np.random.default_rng(seed), covariance @ design.T @ y
        return cls(y, design, rng.multivariate_normal(mean, covariance, (chains, draws)))

    @property
    def log_likelihood(self):
        """(chains, draws, n)"""
        return -((self.y - self.coefficients @ self.design.T) ** 2 + np.log(2 * np.pi)) / 2

    @property
    def matrix(self):
        """(draws, n)"""
        return self.log_likelihood.reshape(-1, len(self.y))

    @property
    def exact_loo(self):
        hat = self.design @ np.linalg.pinv(self.design)
        left = 1 - hat.diagonal()
        return stats.norm(0, left**-0.5).logpdf((self.y - hat @ self.y) / left)

    def tree(self, **coordinates):
        """As PyMC returns it."""
        import xarray as xr

        coords = {name: ("row", values) for name, values in coordinates.items()}
        sampled = "chain", "draw"
        return xr.DataTree.from_dict(
            {
                "posterior": xr.Dataset({"b": ((*sampled, "term"), self.coefficients)}),
                "log_likelihood": xr.Dataset(
                    {"y": ((*sampled, "row"), self.log_likelihood)}, coords
                ),
                "observed_data": xr.Dataset({"y": ("row", self.y)}),
            }
        )

    def write_chains(self, folder, name, *, warmup=0, variable="log_lik", method="sample"):
        """As CmdStan 2.39 writes them, one program having been given each model's data."""
        d, n = self.design.shape[::-1]
        columns = ["lp__", "divergent__", *(f"b.{j + 1}" for j in range(d))]
        columns += [f"{variable}.{i + 1}" for i in range(n)]
        files = []
        for c, (b, values) in enumerate(
            zip(self.coefficients, self.log_likelihood, strict=True), 1
        ):
            table = np.c_[values.sum(axis=1), np.zeros(len(b)), b, values]
            lines = [
                "# stan_version_major = 2",
                "# model = regression_model",
                f"# method = {method} (Default)",
                "#   sample",
                f"#     num_warmup = {2 * warmup - 1 if warmup else 1000}",
                f"#     save_warmup = {'true' if warmup else 'false (Default)'}",
                "#     thin = 2",
                f"# id = {c}",
                "# data",
                f"#   file = {name}.json",
                "# output",
                f"#   file = {name}_{c}.csv",
                ",".join(columns),
                *[",".join(["-99"] * len(columns))] * warmup,
                "# Adaptation terminated",
                "# 0.00477403, 0.00486887",
                *(",".join(f"{value:.8g}" for value in row) for row in table),
                "# ",
                "#  Elapsed Time: 0.007 seconds (Warm-up)",
            ]
            files.append(folder / f"{name}_{c}.csv")
            files[-1].write_text("\n".join(lines) + "\n")
        return files


def all_subsets(rng, n, models, effects=(8, 6, 5)):
    """Log-likelihoods (n, models) of regressions on orthogonal predictors, and their sizes."""
    count = int(np.ceil(np.log2(models)))
    x = np.linalg.qr(rng.normal(size=(n, count))).Q
    y = x[:, : len(effects)] @ effects + rng.normal(size=n)
    subsets = (np.arange(models)[:, None] >> np.arange(count)) & 1
    table = (x * (x.T @ y)) @ subsets.T
    table -= y[:, None]
    table **= 2
    variances = table.mean(axis=0)
    table /= -2 * variances
    table -= np.log(2 * np.pi * variances) / 2
    return table, subsets.sum(axis=1) + 1
