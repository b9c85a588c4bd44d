"""Is the maximum that EM found an estimate? Spikes, ridges, edges and rival maxima."""

import numpy as np
from numpy.typing import NDArray

from ppl_em.em.driver import DEGENERATE
from ppl_em.em.fit import run_em
from ppl_em.em.modes import NEGLIGIBLE, plausible_modes
from ppl_em.em.problem import Problem
from ppl_em.em.repairs import merged
from ppl_em.em.result import Estimate, Fit
from ppl_em.em.search import MANY_SPIKES
from ppl_em.errors import InputError
from ppl_em.findings import Finding
from ppl_em.intervals.uncertainty import work
from ppl_em.intervals.validity import on_edge, wilson
from ppl_em.model.mixture import Mixture
from ppl_em.model.specify import specify
from ppl_em.model.uncertainty import Intervals
from ppl_em.phrases import counted, indefinite, listing, number

FULL_SEARCH = 25_000  # the work of a step, above which a smaller model gets only a few starts
MOSTLY = 0.6  # of the starts; a density with heavy tails leads many to a spike, whatever the data
WIDE = 0.3  # a weight's interval beyond this leaves even the larger component in doubt
MOSTLY_MISSING = 0.9  # the share of the information that is lost with the labels


def degenerate(fit: Fit) -> Finding | None:
    spikes = fit.spikes
    if fit.stop == DEGENERATE:
        outcome = "This run ended on a spike"
    elif fit.only_spikes:
        outcome = "Every better fit is a spike"
    elif spikes >= (MOSTLY if fit.model.mixture.finisher else MANY_SPIKES) * len(fit.starts):
        outcome = f"{spikes} of {len(fit.starts)} starts were set aside, as they ended on a spike"
    else:
        return None
    word = indefinite(fit.model.mixture.family.words.component)
    return Finding(
        "degenerate",
        f"{outcome}: {word} shrunk onto a few values.",
        "Use a prior, or one shared variance.",
    )


def _run_away(fit: Estimate, positive: bool) -> str | None:
    """Coefficients that do so show separation. A positive parameter has reached a limiting case."""
    mixture = fit.model.mixture
    chosen = np.isfinite(mixture.packing.bounds[0]) == positive
    names = [mixture.quantities[at] for at in np.flatnonzero(fit.unbounded[: len(chosen)] & chosen)]
    return f"{listing(names, 2)} {'grow' if names[1:] else 'grows'}" if names else None


def separation(fit: Estimate) -> Finding | None:
    if not (grows := _run_away(fit, positive=False)):
        return None
    return Finding(
        "separation",
        f"The likelihood never falls as {grows} without limit, so there is no finite MLE.",
        "Use a prior, or fewer terms.",
    )


def not_converged(fit: Fit, others: dict[str, Estimate]) -> Finding | None:
    """`others` are the other point estimates, by label."""
    if not fit.converged and fit.stop != DEGENERATE:
        return Finding(
            "not_converged",
            f"EM stopped after {counted(fit.steps, 'step')}, before it had reached a maximum.",
            "Leave out the step limit to finish the climb."
            if fit.plain
            else "The likelihood is nearly level here: try fewer components.",
        )
    if short := [label for label, each in others.items() if not each.converged]:
        return Finding(
            "not_converged",
            f"The search for the {listing(short)} stopped before it had reached a maximum.",
            "Rely on the posterior.",
        )
    return None


def collapsed(fit: Fit, mode: Estimate | None) -> Finding | None:
    mixture = fit.model.mixture
    if not fit.is_best_maximum or fit.only_spikes:
        return None
    if not (groups := fit.redundant_components) or (fit is mode and not mixture.flat):
        return _collapsed_map(mode) if mode else None
    words = mixture.family.words
    needed = mixture.components - len({group[-1] for group in groups})
    return Finding(
        "collapsed",
        f"In this fit {_redundancy(fit)}, so fewer explain the data as well.",
        f"Fit {counted(needed, words.component, words.components)}: any split is arbitrary, even "
        "the posterior's.",
    )


def _collapsed_map(mode: Estimate) -> Finding | None:
    if not mode.redundant_components:
        return None
    return Finding(
        "collapsed",
        f"Under this prior the MAP has collapsed: {_redundancy(mode)}.",
        "Try a weaker prior, or read the posterior.",
    )


def _redundancy(fit: Estimate) -> str:
    words, names = fit.model.mixture.family.words, fit.model.mixture.names
    return listing(
        f"{words.component} {names[group[0]]} is empty"
        if len(group) == 1
        else f"{words.components} {names[group[0]]} and {names[group[1]]} are the same"
        for group in fit.redundant_components
    )


def weakly_identified(fit: Fit, seed: int) -> Finding | None:
    mixture, spread = fit.model.mixture, fit.uncertainty
    if fit.log_posterior is not None or not fit.is_best_maximum or mixture.components == 1:
        return None
    if fit.equivalence or fit.redundant_components:
        return None
    words, fewer = mixture.family.words, mixture.components - 1
    if (gain := _gain_over_fewer(fit, seed)) is not None:
        higher = "no higher" if gain < 1e-3 else f"only {number(gain, digits=2)} higher"
        return Finding(
            "weakly_identified",
            f"The log-likelihood is {higher} than with "
            f"{counted(fewer, words.component, words.components)}, which may be chance.",
            f"Do not take the {words.components} for real groups yet.",
        )
    if not spread:
        return None
    widths = np.nan_to_num(spread.default.upper - spread.default.lower)
    widths = widths[: len(mixture.estimated)] * are_weights(mixture)
    if spread.missing_fraction > MOSTLY_MISSING and (
        widths.max() > WIDE or "on a ridge" in spread.default.withheld
    ):
        return Finding(
            "weakly_identified",
            f"The {words.components} overlap so much that quite different values fit almost "
            "equally well.",
            "Quote intervals, not single values.",
        )
    return _wide_weight(fit, spread.default, int(widths.argmax())) if widths.max() > WIDE else None


def _wide_weight(fit: Fit, intervals: Intervals, k: int) -> Finding | None:
    """The curvature at the peak can miss a ridge, as on a boundary, where the profile finds it."""
    mixture, lower, upper = fit.model.mixture, intervals.lower[k], intervals.upper[k]
    _, low, high = wilson(mixture.measure(fit.params)[k], fit.model.data.observations)
    if (high - low) ** 2 > (1 - MOSTLY_MISSING) * (upper - lower) ** 2:
        return None
    return Finding(
        "weakly_identified",
        f"The interval of {mixture.quantities[k]} is {number(upper - lower, digits=2)} wide, "
        f"where known labels would give one only {number(high - low, digits=2)} wide.",
        "Quote intervals, not single values.",
    )


def are_weights(mixture: Mixture) -> NDArray[np.bool_]:
    """Which entries are shares of the rows, whatever they are called."""
    return ~mixture.describes.any(axis=0) & (mixture.packing.bounds[1] == 1)


def _gain_over_fewer(fit: Fit, seed: int) -> float | None:
    """What the last component adds to the log-likelihood, if that is within the reach of chance."""
    mixture = fit.model.mixture
    if mixture.labelled or any(name != "weights" for name in mixture.fixed):
        return None
    try:
        gain, extra = _refit_smaller(fit, seed) if mixture.closed_form else _empty_each(fit)
    except InputError:
        return None
    # Within two standard deviations of the mean of a chi-squared with that many degrees of freedom.
    return max(gain, 0.0) if 2 * gain < extra + 2 * np.sqrt(2 * extra) else None


def _refit_smaller(fit: Fit, seed: int) -> tuple[float, float]:
    """What the last component adds to the log-likelihood, and how many unknowns it adds."""
    mixture = fit.model.mixture
    fewer = specify(fit.model.data, mixture.components - 1, family=mixture.family)
    without = run_em(fewer, starts=None if work(fit) < FULL_SEARCH else 10, seed=seed)
    extra = max(mixture.dimension - fewer.mixture.dimension, 1)
    return fit.log_likelihood - without.log_likelihood, extra


def _empty_each(fit: Fit) -> tuple[float, float]:
    """A user's model cannot be rebuilt smaller, so each component in turn is left empty."""
    mixture = fit.model.mixture
    problem, maxima = Problem(mixture, fit.model.cells), []
    for k in range(mixture.components):
        without = merged(problem, mixture.packing.pack(fit.params), k, steps=30)
        spike = problem.degenerate(without.point[None])[0]
        maxima.append(-np.inf if spike else float(problem.cells.counts @ without.log_marginal))
    least, users = int(np.argmax(maxima)), mixture.describes.sum(axis=0)
    of_weights = max(mixture.dimension - int((users > 0).sum()), 0) / (mixture.components - 1)
    extra = mixture.describes[least, users == 1].sum() + of_weights
    return fit.log_likelihood - maxima[least], extra


def boundary(fit: Fit) -> Finding | None:
    mixture = fit.model.mixture
    values = mixture.packing.pack(fit.params)
    places = np.flatnonzero(on_edge(mixture, fit.params) & fit.identified[: len(values)]).tolist()
    written = {mixture.quantities[i]: float(mixture.as_written(i, values[i])) for i in places}
    edges = [f"{name} = {number(value)}" for name, value in written.items()]
    if not edges and (grows := _run_away(fit, positive=True)):
        return Finding(
            "boundary",
            f"The likelihood levels off as {grows} without limit, so the fit is a limiting case.",
            "Use the posterior, or the simpler distribution of that limit.",
        )
    if not edges:
        return None
    if np.isinf([*written.values()]).all():
        message = f"The estimate has {listing(edges, 1)}: no more spread than a Poisson's."
        return Finding("boundary", message, "Try the Poisson family.")
    return Finding(
        "boundary",
        f"The estimate has {listing(edges, 1)}: it treats the unseen as impossible.",
        "Use the posterior, or a weak prior.",
    )


def local_optima(fit: Fit) -> Finding | None:
    if fit.shortfall:
        return Finding(
            "local_optima",
            f"From this start EM stopped {number(fit.shortfall)} below the highest log-likelihood.",
            "Leave out --start to try many starts.",
        )
    if not fit.converged or fit.equivalence or len(plausible_modes(fit)) == 1:
        return None
    if fit.model.mixture.sorts_unlike_components:
        return None  # the prior makes a peak of each order of the labels
    best, *others = fit.optima
    close = [each for each in others if each.objective > best.objective - NEGLIGIBLE]
    gap = best.objective - close[0].objective
    return Finding(
        "local_optima",
        f"{best.starts} of {len(fit.starts)} starts reached this maximum, and the next is "
        f"{'as high' if gap < 1e-3 else f'only {number(gap, digits=2)} lower'} "
        "in log-likelihood.",
        "The posterior takes in all of them.",
    )
