"""Is the maximum that EM found an estimate? Spikes, ridges, edges and rival maxima."""

from typing import cast

import numpy as np
from numpy.typing import NDArray

from ppl_em.checks.descriptions import redundancy
from ppl_em.em.driver import DEGENERATE
from ppl_em.em.fit import run_em
from ppl_em.em.modes import NEGLIGIBLE, plausible_modes
from ppl_em.em.problem import Problem
from ppl_em.em.repairs import merged
from ppl_em.em.result import Estimate, Fit
from ppl_em.em.search import MANY_SPIKES
from ppl_em.errors import InputError
from ppl_em.findings import Finding
from ppl_em.intervals.information import on_edge
from ppl_em.intervals.uncertainty import work
from ppl_em.intervals.validity import wilson
from ppl_em.model.mixture import Mixture
from ppl_em.model.specify import specify
from ppl_em.model.uncertainty import Intervals
from ppl_em.model.user import UserMixture
from ppl_em.phrases import counted, indefinite, listing, number

FULL_SEARCH = 25_000  # the work of a step, above which a smaller model gets only a few starts
WIDE = 0.3  # a weight's interval beyond this leaves even the larger component in doubt
MOSTLY_MISSING = 0.9  # the share of the information that is lost with the labels


def degenerate(fit: Fit) -> Finding | None:
    spikes = fit.spikes
    if fit.stop == DEGENERATE:
        outcome = "This run ended on one, so its numbers are no estimate."
    elif fit.only_spikes:
        outcome = "Every fit that used them all was one, so the fit shown has identical components."
    elif spikes >= MANY_SPIKES * len(fit.starts):
        outcome = f"{spikes} of {len(fit.starts)} starts ended on one; the best other fit is shown."
    else:
        return None
    return Finding(
        "degenerate",
        f"{indefinite(fit.model.mixture.family.words.component, capital=True)} can shrink onto one "
        "value, or onto a few that happen to lie close together. That is called a spike. Its "
        f"likelihood can grow without limit, yet it says nothing about the data. {outcome}",
        "Use the MAP or the posterior, under a prior that rules out a spread of zero, or give all "
        "the components one shared variance.",
    )


def separation(fit: Estimate) -> Finding | None:
    if not fit.unbounded.any():
        return None
    mixture = fit.model.mixture
    places = np.flatnonzero(fit.unbounded[: len(mixture.packing.entries)])
    names = [mixture.quantities[place] for place in places]
    of_weights = all(name.startswith("weight_coef") for name in names)
    word = mixture.family.words.component
    cause = (
        f"the covariates predict the {word} perfectly in some rows"
        if of_weights
        else f"in some {word} the covariates predict the outcome perfectly, or no row bears on them"
    )
    if mixture.components == 1:
        cause = "the covariates predict the outcome perfectly in some rows"
    return Finding(
        "separation",
        f"There is separation: {cause}. The likelihood never falls as {listing(names)} "
        f"{'grow' if len(names) > 1 else 'grows'} without limit, so there is no finite MLE for "
        f"{'them' if len(names) > 1 else 'it'}.",
        "Use the MAP or the posterior, whose prior keeps every coefficient finite; or merge rare "
        "levels, remove the term, or fit fewer components.",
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
        return _collapsed_map(mode, beside_mle=fit is not mode) if mode else None
    words = mixture.family.words
    needed = mixture.components - len({group[-1] for group in groups})
    enough = (
        f"one {words.component} explains" if needed == 1 else f"{needed} {words.components} explain"
    )
    return Finding(
        "collapsed",
        f"{indefinite(words.component, capital=True)} is redundant: in this fit "
        f"{redundancy(fit)}, so {enough} the data as well.",
        f"Fit {counted(needed, words.component, words.components)}. How the weight is split "
        f"means nothing, and sorted posterior draws will show distinct {words.components} even "
        "where there are none.",
    )


def _collapsed_map(mode: Estimate, beside_mle: bool) -> Finding | None:
    if not mode.redundant_components:
        return None
    words = mode.model.mixture.family.words
    unlike = f", though the MLE keeps every {words.component}" if beside_mle else ""
    return Finding(
        "collapsed",
        f"Under this prior the MAP has collapsed: {redundancy(mode)}{unlike}.",
        f"Do not take that for the number of {words.components} in the data. Try a weaker prior, "
        "or read the posterior.",
    )


def weakly_identified(fit: Fit, seed: int) -> Finding | None:
    mixture, spread = fit.model.mixture, fit.uncertainty
    if fit.log_posterior is not None or not fit.is_best_maximum or mixture.components == 1:
        return None
    if fit.equivalence or fit.redundant_components:
        return None
    words, fewer = mixture.family.words, mixture.components - 1
    if (gain := _gain_over_fewer(fit, seed)) is not None:
        return Finding(
            "weakly_identified",
            f"{indefinite(words.component, capital=True)} may be redundant: "
            f"{counted(fewer, words.component, words.components)} "
            f"would lose only {number(gain, digits=2)} in log-likelihood, "
            "and one more often gains that much by chance alone.",
            f"Do not read the {words.components} as real groups yet. Compare with fewer, or "
            "collect more data.",
        )
    if not spread:
        return None
    widths = np.nan_to_num(spread.default.upper - spread.default.lower)
    widths = widths[: len(mixture.movable)] * are_weights(mixture)
    if spread.missing_fraction > MOSTLY_MISSING and (
        widths.max() > WIDE or "on a ridge" in spread.default.withheld
    ):
        k = int(widths.argmax())
        span = (
            f", and {mixture.quantities[k]} could be anywhere from "
            f"{number(spread.default.lower[k], digits=2)} to "
            f"{number(spread.default.upper[k], digits=2)}"
        )
        return Finding(
            "weakly_identified",
            f"The {words.components} overlap so much that it is hard to tell which "
            f"{words.observation} belongs to which. Not knowing that loses "
            f"{min(spread.missing_fraction, 0.999):.1%} of the information about one combination "
            f"of the parameters{span if widths[k] else ''}.",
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
        f"The data say little about {mixture.quantities[k]}: its 95% interval runs from "
        f"{number(lower, digits=2)} to {number(upper, digits=2)}, where known labels would give "
        f"one only {number(high - low, digits=2)} wide.",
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
    mixture = cast(UserMixture, fit.model.mixture)
    problem, maxima = Problem(mixture, fit.model.cells), []
    for k in range(mixture.components):
        without = merged(problem, mixture.packing.pack(fit.params), k, steps=30)
        spike = problem.degenerate(without.point[None])[0]
        maxima.append(-np.inf if spike else float(problem.cells.counts @ without.log_marginal))
    of_weights = mixture.dimension - mixture.describes.any(axis=0).sum()
    least = int(np.argmax(maxima))
    extra = mixture.own_entries[least].sum() + max(of_weights / (mixture.components - 1), 0)
    return fit.log_likelihood - maxima[least], extra


def boundary(fit: Fit) -> Finding | None:
    mixture = fit.model.mixture
    values = mixture.packing.pack(fit.params)
    edges = [
        f"{mixture.quantities[i]} = {values[i]:g}"
        for i in np.flatnonzero(on_edge(mixture, fit.params) & fit.identified[: len(values)])
    ]
    if not edges:
        return None
    return Finding(
        "boundary",
        f"The estimate lies on the boundary, with {listing(edges)}. "
        "That treats something as impossible only because it was not seen in these data. The usual "
        "intervals are not valid there.",
        "Use the posterior's credible interval, or a weak prior that keeps the MAP inside.",
    )


def local_optima(fit: Fit) -> Finding | None:
    if fit.shortfall:
        return Finding(
            "local_optima",
            f"From this start EM stopped at a lesser peak or a saddle (a level place that is no "
            f"peak). Its log-likelihood is {number(fit.shortfall)} below the highest maximum.",
            "Leave out --start, and the best of many starts is shown.",
        )
    if not fit.converged or fit.equivalence or len(plausible_modes(fit)) == 1:
        return None
    best, *others = fit.optima
    close = [each for each in others if each.objective > best.objective - NEGLIGIBLE]
    gap = best.objective - close[0].objective
    return Finding(
        "local_optima",
        f"There are several maxima. {best.starts} of {len(fit.starts)} starts reached the one "
        "shown, and the next is "
        f"{'as high' if gap < 1e-3 else f'only {number(gap, digits=2)} lower'} "
        "in log-likelihood.",
        "A single run of EM could end at any of them, so always use many starts. The posterior "
        "takes them all into account. A model with more components may fit better.",
    )
