"""Priors that PyMC lacks. A printed script copies these functions, so each stands alone."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt


def sqrt_inverse_gamma(name, shape, scale, dims=None):
    """A standard deviation whose square is InverseGamma. The MAP is then the mode in it."""

    def dist(shape, scale, size):
        return pm.math.sqrt(pm.InverseGamma.dist(shape, scale, size=size))

    def logp(sd, shape, scale):
        return pm.logp(pm.InverseGamma.dist(shape, scale), sd**2) + pm.math.log(2 * sd)

    transform = pm.distributions.transforms.log
    options = {"dist": dist, "logp": logp, "default_transform": transform, "dims": dims}
    return pm.CustomDist(name, shape, scale, class_name="SqrtInverseGamma", **options)


def normal_given_sigma(name, mean, strength, sigma, dims=None):
    """A mean that is known as well as from `strength` observations."""
    return pm.Normal(name, mean, sigma / np.sqrt(strength), dims=dims)


def normal_given_cov(name, mean, strength, cov, dims=None):
    """A vector of means that is known as well as from `strength` observations."""
    return pm.MvNormal(name, mean, cov / np.reshape(strength, (-1, 1, 1)), dims=dims)


def item_dirichlet(name, alpha, sizes, dims=None):
    """A Dirichlet for each item. Their answers (`sizes` of them) lie end to end on one axis."""
    item, lasts = np.repeat(range(len(sizes)), sizes), np.cumsum(sizes) - 1
    is_last = np.isin(range(len(item)), lasts)
    exists = np.arange(max(sizes)) < np.c_[sizes]  # (item, answer)
    place = exists.cumsum().reshape(exists.shape) - 1

    def totals(x):  # of each item
        return (x[..., place] * exists).sum(axis=-1)

    class LogOdds(pm.distributions.transforms.Transform):  # against each item's last answer
        name = "logodds"

        def forward(self, p, *inputs):
            return pt.log(p / p[..., lasts[item]])[..., np.flatnonzero(~is_last)]

        def backward(self, log_odds, *inputs):
            odds = pt.switch(is_last, 1, pt.exp(log_odds)[..., (~is_last).cumsum() - 1])
            return odds / totals(odds)[..., item]

        def log_jac_det(self, log_odds, *inputs):
            return pt.log(self.backward(log_odds)).sum(axis=-1)

    def logp(p, alpha):
        kernel = (alpha - 1) * pt.log(p) - pt.gammaln(alpha)
        return kernel.sum(axis=-1) + pt.gammaln(totals(alpha)).sum(axis=-1)

    def random(alpha, rng, size):
        gammas = rng.gamma(alpha, size=size and (*size, len(item))) + 1e-300
        return gammas / totals(gammas)[..., item]

    def middle(p, size, alpha):
        return pt.ones_like(p) * alpha / totals(alpha)[..., item]

    options = {"logp": logp, "random": random, "support_point": middle, "dims": dims}
    options |= {"signature": "(a)->(a)", "default_transform": LogOdds()}
    return pm.CustomDist(name, np.ones(len(item)) * alpha, class_name="Dirichlet", **options)


def inverse_wishart(name, shape, scale, structure, dims):
    """A covariance matrix: InverseWishart(2 shape, 2 scale), or InverseGamma variances alone."""
    columns, full = np.shape(scale)[-1], structure == "full"
    repeats = columns if structure == "spherical" else 1  # how many columns share a variance
    variances, eye = columns // repeats, np.eye(columns)
    below = np.tri(columns, k=-1, dtype=bool) & full  # the free entries off the diagonal
    place = variances - 1 + below.cumsum().reshape(below.shape)  # of each among the coordinates
    steps = np.arange(columns) / 2 if full else np.zeros(columns)
    extra = (columns + 1) / 2 if full else 1 / repeats

    def diagonal(matrix):
        return (matrix * eye).sum(axis=-1)

    def log_det(matrix):
        return 2 * pt.log(diagonal(pt.linalg.cholesky(matrix))).sum(axis=-1)

    class Cholesky(pm.distributions.transforms.Transform):  # the log diagonal, then the rest
        name = "cholesky"

        def forward(self, cov, *inputs):
            factor = pt.linalg.cholesky(cov)
            rest = (factor / diagonal(factor)[..., None])[..., *below.nonzero()]
            return pt.concatenate([pt.log(diagonal(factor)[..., :variances]), rest], axis=-1)

        def backward(self, x, *inputs):
            unit = pt.switch(below, x[..., place], eye)
            factor = pt.exp(x[..., np.arange(columns) // repeats])[..., None] * unit
            return factor @ factor.mT

        def log_jac_det(self, x, *inputs):
            return (np.log(2) + (columns + 1 if full else 2) * x[..., :variances]).sum(axis=-1)

    def logp(cov, shape, scale):
        whitened = pt.linalg.solve_triangular(
            pt.linalg.cholesky(cov), pt.linalg.cholesky(scale), lower=True, b_ndim=2
        )
        trace = (whitened**2).sum(axis=(-2, -1))  # of scale over cov
        gammas = pt.gammaln(repeats * shape[..., None] - steps).sum(axis=-1) / repeats
        normaliser = gammas + steps.sum() * np.log(np.pi) - shape * log_det(repeats * scale)
        return -(shape + extra) * log_det(cov) - trace - normaliser

    def random(shape, scale, rng, size):  # Bartlett's decomposition
        shapes = np.broadcast_to(repeats * shape, size or np.shape(shape))[..., None] - steps
        root = np.sqrt(rng.gamma(shapes[..., :variances]))[..., None] * eye
        root = root + below * rng.normal(0, 0.5**0.5, root.shape)
        factor = np.linalg.cholesky(repeats * scale) @ np.linalg.inv(root).mT
        return factor @ factor.mT

    def mode(cov, size, shape, scale):
        return pt.ones_like(cov) * scale / (shape[..., None, None] + extra)

    options = {"logp": logp, "random": random, "support_point": mode, "dims": dims}
    options |= {"signature": "(),(d,d)->(d,d)", "default_transform": Cholesky()}
    return pm.CustomDist(name, shape, scale, class_name="InverseWishart", **options)


def partly_fixed(name, fixed, free, dims, left=1):
    """The `free` entries take the places marked NaN. Chances share what the fixed ones leave."""
    place = np.isnan(fixed).cumsum().reshape(fixed.shape) - 1
    value = pm.math.where(np.isnan(fixed), (free * left)[place], np.nan_to_num(fixed))
    return pm.Deterministic(name, value, dims=dims)


def fixed_log_odds(coef, average, sd=None):
    """As `logit_weights` takes them, from coefficients of which some are fixed.

    The others keep the density that pm.ZeroSumNormal gives to them all together.
    """
    log_odds = pt.as_tensor(coef).T[0].set(coef[:, 0] + (coef[:, 1:] * average).sum(axis=1))
    if sd is not None:
        prior = pm.ZeroSumNormal.dist(sd, shape=(len(sd), log_odds.shape[1]))
        pm.Potential("log_odds prior", pm.logp(prior, log_odds - log_odds.mean(axis=1)[:, None]))
    return log_odds
