"""The mixture in PyMC. These functions are what is sampled, and what a script prints.

`coins` is a whole model. Any other is put together by `calls.py` from the same three parts: priors,
a distribution for the components, and a mixture of them. The data have a row for each observation.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt


def coins(heads, flips, alpha, a, b):
    weights = pm.Dirichlet("weights", alpha, dims="component")  # the hidden coin
    p = pm.Beta("p", a, b, dims="component")
    components = pm.Binomial.dist(flips[:, None], p)
    pm.Mixture("heads", weights, components, observed=heads, dims="row")


# The components. With covariates, the first parameter has a value for each row: (row, component).


def binomial(p, flips):
    return pm.Binomial.dist(flips[:, None], p)


def poisson(rate, exposure):
    return pm.Poisson.dist(exposure[:, None] * rate)


def negative_binomial(rate, size, exposure):
    return pm.NegativeBinomial.dist(mu=exposure[:, None] * rate, alpha=size)


def normal(mu, sigma):
    return pm.Normal.dist(mu, sigma)


def multivariate_normal(mu, cov):
    return pm.MvNormal.dist(mu, cov)


def normal_with_blanks(mu, cov, blank):
    """A blank is observed as 0, from a Normal of its own whose density there is 1."""
    seen = 1 - blank[:, None]  # (row, 1, column)
    own = (1 - seen[..., None]) * pt.eye(blank.shape[1]) / (2 * np.pi)
    return pm.MvNormal.dist(mu * seen, cov * seen[..., None] * seen[..., None, :] + own)


def yes_or_no(p):
    return pm.Bernoulli.dist(p)


def categorical(p, sizes):
    """Each item has so many answers, whose chances lie end to end in p."""
    exists = np.arange(max(sizes)) < np.c_[sizes]  # (item, answer)
    place = exists.cumsum().reshape(exists.shape) - 1
    return pm.Categorical.dist(p[:, place] * exists)


def independent_items(items, answers, count):
    """A row of items as one distribution. A missing answer is -1, and adds nothing."""
    if items.owner.op.ndim_supp:  # it is one already
        return items

    def dist(items, answered, size):
        return pm.math.where(answered, items, -1)

    def logp(value, items, answered):
        return pm.math.where(answered, pm.logp(items, value * answered), 0).sum(axis=-1)

    shape = (answers.shape[0], count, answers.shape[1])
    items = pm.distributions.shape_utils.change_dist_size(items, shape)
    options = {"dist": dist, "logp": logp, "signature": "(item),(item)->(item)"}
    return pm.CustomDist.dist(items, pt.neq(answers, -1)[:, None], class_name="Items", **options)


def first_unused(mean):
    """`zero_inflated` ignores the first component's mean, but PyMC would refuse its 0."""
    return mean[..., 0].set(0.5)


def zero_inflated(components):
    """The first component always gives 0."""

    def dist(components, size):
        return components[..., 0].set(0)

    def logp(value, components):
        logs = pm.logp(components, value)
        return logs[..., :1].set(pm.math.where(pt.eq(value[..., :1], 0), 0, -np.inf))

    options = {"dist": dist, "logp": logp, "signature": "()->()", "class_name": "ZeroInflated"}
    return pm.CustomDist.dist(components, **options)


# The mixture


def mixture_of_rows(name, weights, components, outcome, dims):
    """Each row comes from one hidden component, which pm.Mixture sums out."""
    observed = outcome.astype(float)  # PyMC would cut integers to 32 bits
    pm.Mixture(name, weights, components, observed=observed, dims=dims)


def mixture_of_groups(name, weights, components, by_group, group, place, repeats):
    """The rows of a group share one hidden component, so together they are one observation.

    Each row's outcome lies at by_group[group, place], and -1 fills up the smaller groups.
    """

    def dist(components, group, place, repeats, size):
        blank = pt.full((group.max() + 1, place.max() + 1, components.shape[1]), -1)
        drawn = blank.astype(components.dtype)[group, place.T].set(components.swapaxes(0, 1).T)
        return drawn.swapaxes(1, 2)

    def logp(value, components, group, place, repeats):
        outcome = value[:, 0][group, place.T].T
        by_row = pm.logp(components, outcome[:, None]) * repeats[:, None]
        return pt.zeros((value.shape[0], by_row.shape[1]))[group].inc(by_row)

    shape, item = (group.shape[0], weights.shape[-1]), ",item" if place.ndim == 2 else ""
    components = pm.distributions.shape_utils.change_dist_size(components, shape)
    signature = f"(row,component{item}),(row),(row{item}),(row)->(place)"
    options = {"dist": dist, "logp": logp, "signature": signature, "class_name": "Group"}
    groups = pm.CustomDist.dist(components, group, place, repeats, **options)
    pm.Mixture(name, weights, groups, observed=by_group.astype(float), dims=("group", "place"))


def side_by_side(outcome, group):
    """The outcomes with a line for each group, and each one's place in its line."""
    sizes, order = np.bincount(group) * outcome[0].size, np.argsort(group, kind="stable")
    place = np.empty(outcome.shape, int)
    place[order] = np.concatenate([np.arange(size) for size in sizes]).reshape(outcome.shape)
    by_group = np.full((len(sizes), sizes.max()), -1, outcome.dtype)
    by_group[group, place.T] = outcome.T
    return by_group, place


def with_labels(weights, label):
    """Each row's weights. One with a label, 1 or more, comes from that component for certain."""
    known = label[:, None] > 0
    pm.Categorical("label", pt.concatenate([~known, known * weights], axis=1), observed=label)
    return pm.math.where(known, pt.eye(weights.shape[-1])[label - 1], weights)


# Covariates. The data speak of an intercept at the average covariates, so its prior is set there.


def linear_predictor(centred_coef, covariates, average, shared_coef=None, fixed=0):
    """For each row and component. An intercept that is `fixed` is the one at covariates of 0."""
    intercept, slopes = centred_coef[:, 0], centred_coef[:, 1:]
    if shared_coef is not None:
        slopes = pt.concatenate([slopes, pt.ones_like(intercept)[:, None] * shared_coef], axis=1)
    shift = (slopes * average).sum(axis=1)
    at_zero = pm.math.where(fixed, intercept, intercept - shift)
    pm.Deterministic("coef", centred_coef[:, 0].set(at_zero), dims=("component", "term"))
    return pm.math.where(fixed, intercept + shift, intercept) + (covariates - average) @ slopes.T


def logit_weights(log_odds, covariates, average):
    """Each row's weights, from coefficients (term, component) that begin with the intercepts."""
    weights = pt.special.softmax(log_odds[0] + (covariates - average) @ log_odds[1:], axis=1)
    coef = log_odds[0].set(log_odds[0] - (log_odds[1:].T * average).sum(axis=1)).T
    pm.Deterministic("weight_coef", coef - coef[0], dims=("component", "weight_term"))
    pm.Deterministic("weights", weights.mean(axis=0), dims="component")
    return weights
