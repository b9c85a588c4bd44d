"""The ladder from EM to Bayes: how far each method is from the best yardstick, and why."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import factorial, prod

import numpy as np

from ppl_em.bayes.draws import LARGEST_PARETO_K, Draws
from ppl_em.comparison.result import Result
from ppl_em.data.observations import UNKNOWN, Array
from ppl_em.em.result import Estimate
from ppl_em.methods import DEFAULT
from ppl_em.phrases import counted, number

# From the lowest rung up: what each method does with the labels, and with the parameters.
RUNGS = {
    "hard_em": ("likeliest", "maximised"),
    "mle": ("averaged", "maximised"),
    "map": ("averaged", "maximised, with prior"),
    "vb": ("averaged, apart", "averaged, apart"),
    "advi": ("summed out", "independent Normals"),
    "gibbs": ("sampled", "sampled"),
    "posterior": ("summed out", "sampled"),
    "exact": ("summed out", "integrated"),
}
NEAR = 0.25  # a centre within this many sds of the yardstick's agrees with it
SAME_SPREAD = 0.8  # at this ratio of sds, a 95% interval still covers about 88% of the time
BIASED = "Its mistakes push the estimates one way, and more data do not cure that bias."
FRACTIONS = {2: "half", 3: "a third of", 4: "a quarter of", 5: "a fifth of"}
FRACTIONS |= {10: "a tenth of", 20: "a twentieth of"}


@dataclass(frozen=True, eq=False)
class Yardstick:
    name: str
    called: str  # in a sentence
    mean: Array
    sd: Array  # NaN where it measures nothing: a constant, or tails too heavy

    def gap(self, centre: Array) -> tuple[int, float]:
        """The quantity whose centre is furthest from the mean, and by how many sds."""
        gaps = np.abs(centre - self.mean) / self.sd
        return (place := _largest(gaps)), float(gaps[place])

    @np.errstate(all="ignore")
    def spread(self, sd: Array) -> tuple[int, float]:
        """The quantity whose sd is furthest from this one's, and their ratio."""
        ratios = sd / self.sd
        return (place := _largest(np.abs(np.log(ratios)))), float(ratios[place])


def _largest(values: Array) -> int:
    """The first of those that tie, as two weights do."""
    return int(np.nan_to_num(values, nan=-1).round(6).argmax())


def climbed(result: Result) -> list[str]:
    """The methods from the lowest rung up, if any goes beyond the default three."""
    order = [*RUNGS, *result.fits]
    return [] if set(result.fits) <= set(DEFAULT) else sorted(result.fits, key=order.index)


def yardstick(result: Result) -> Yardstick | None:
    """The exact posterior, or else NUTS or Gibbs if its chains have mixed."""
    # Any independent draws pass R-hat, so a user's method is measured and is never the measure.
    draws = result.of_kind(Draws)
    mixed = [name for name in ("posterior", "gibbs") if name in draws and draws[name].mixed]
    for name in ["exact"] if result.exact else mixed:
        own = {"exact": "the exact posterior", "posterior": "NUTS"}
        mean, sd = result.columns[name]["mean"], result.columns[name]["sd"]
        usable = np.isfinite(sd) & (sd > 1e-13 * np.abs(mean))
        return Yardstick(
            name, own.get(name) or result.labels[name], mean, np.where(usable, sd, np.nan)
        )
    return None


def labellings(result: Result) -> int:
    """How many orders of the components have the same posterior."""
    return prod(factorial(len(group)) for group in result.mixture.exchangeable)


def differences(result: Result) -> list[str]:
    """A few sentences for each method beyond the default three: how it differs here, and why."""
    measure, fits, told = yardstick(result), result.fits, []
    if isinstance(hard := fits.get("hard_em"), Estimate):
        told.append(_hard_em(result, hard, measure))
    for name, describe in (("vb", _vb), ("advi", _advi), ("gibbs", _gibbs)):
        if isinstance(answer := fits.get(name), Draws):
            told.append(" ".join(describe(result, answer, measure)))
    if not measure and result.draws and climbed(result):
        told.append(
            "There is no yardstick to measure the methods against: that takes the exact posterior, "
            "or NUTS or Gibbs with chains that agree."
            + " Add posterior to the methods."
            * ("posterior" not in result.labels)
        )
    return [*filter(None, told)]


def _hard_em(result: Result, hard: Estimate, measure: Yardstick | None) -> str:
    fit, words = result.estimate, result.mixture.family.words
    ours, theirs = hard.columns["value"], fit.columns["value"]
    errors = measure.sd if measure else fit.columns.get("se", np.nan * ours)
    sure = hard.extras["right_labels"]
    if result.mixture.components == 1 or (result.data.labels != UNKNOWN).all():
        return "No label is hidden, so hard EM has nothing to guess."
    if fit.equivalence:  # EM's fit is then an arbitrary one, and so are its responsibilities
        return "The model is not identified, so EM has no one answer to set hard EM's against."
    how = (
        f"It gives each {words.observation} wholly to its likeliest {words.component}, and by EM's "
        f"fit that is the right one {_percent(sure)} of the time."
    )
    if np.allclose(ours, theirs, rtol=1e-4, atol=0, equal_nan=True):
        return f"Hard EM agrees with EM. {how}"
    with np.errstate(all="ignore"):
        gaps = np.abs(ours - theirs) / errors
        known = np.isfinite(gaps).any()
        place = _largest(gaps if known else np.abs(ours - theirs) / (np.abs(ours) + np.abs(theirs)))
    precision = np.fmin(errors[place], 10 * abs(ours[place] - theirs[place]))  # to tell them apart
    values = [number(each[place], precision) for each in (ours, theirs)]
    instance = f"{result.mixture.quantities[place]} at {values[0]}, against EM's {values[1]}"
    if known and gaps[place] < NEAR:
        return f"Hard EM is close to EM: at its furthest it puts {instance}. {how}"
    return f"Hard EM puts {instance}. {how} {BIASED}"


def _percent(share: float) -> str:
    return "over 99.9%" if share > 0.999 else f"{share:.{int(share > 0.99)}%}"


def _against(result: Result, name: str, measure: Yardstick, because: str) -> str:
    """How an approximation's means and sds compare, and if they are off, its reason."""
    label, columns, names = result.labels[name], result.columns[name], result.mixture.quantities
    (furthest, gap), (place, ratio) = measure.gap(columns["mean"]), measure.spread(columns["sd"])
    if np.isnan(gap + ratio):
        return ""
    faults = []
    if not SAME_SPREAD < ratio < 1 / SAME_SPREAD:
        whole = min(FRACTIONS, key=lambda each: abs(each * ratio - 1))
        share = f"{ratio:.0%} of" if 0.01 < ratio < 1 else f"{number(ratio, digits=2)} times"
        share = f"about {FRACTIONS[whole]}" if abs(whole * ratio - 1) < 0.1 else share
        faults.append(
            f"standard deviation (sd) for {names[place]} is {number(columns['sd'][place])}, "
            f"{share} the {number(measure.sd[place])} of {measure.called}"
        )
    if gap > NEAR:
        whose = "" if faults else f" from that of {measure.called}"
        faults.append(f"mean for {names[furthest]} is {number(gap, digits=2)} sd away{whose}")
    if faults:
        return f"{label}'s {', and its '.join(faults)}, because {because}."
    return (
        f"{label} is close to {measure.called} here: its means are within {max(gap, 0.01):.2f} "
        f"standard deviations (sd), and its sds within {max(abs(ratio - 1), 0.01):.0%}."
    )


def _vb(result: Result, vb: Draws, measure: Yardstick | None) -> Iterator[str]:
    if not measure:
        return
    yield _against(
        result, "vb", measure, "it treats the hidden labels as independent of the parameters"
    )
    place, ratio = measure.spread(vb.columns["sd"])
    corrected = vb.columns.get("corrected_sd", np.nan * measure.sd)[place]
    if ratio <= SAME_SPREAD and not corrected > 1.01 * vb.columns["sd"][place]:
        yield "The usual correction, linear response, cannot repair that sd here."
    elif ratio <= SAME_SPREAD:
        yield (
            "A correction called linear response lets the labels change with the parameters, and "
            f"makes that sd {number(corrected)}."
        )


def _advi(result: Result, advi: Draws, measure: Yardstick | None) -> Iterator[str]:
    if measure:
        yield _against(
            result,
            "advi",
            measure,
            "it treats the parameters as independent, each Normal on a transformed scale",
        )
    if advi.weights_unreliable:
        yield (
            "ADVI fails its own check, and cannot be trusted: Pareto k, which grows as it strays "
            f"from the posterior, is {advi.pareto_k:.2f}, and should be under {LARGEST_PARETO_K}."
        )


def _gibbs(result: Result, gibbs: Draws, measure: Yardstick | None) -> Iterator[str]:
    draws = counted(prod(result.mixture.packing.batch(gibbs.params)), "draw")
    worth = f"its {draws} are worth {gibbs.least_ess:,.0f} independent ones"
    if gibbs.mixed:
        near = ""
        if measure and measure.name != "gibbs":
            gap = max(measure.gap(gibbs.columns["mean"])[1], 0.01)
            near = f", and its means are within {gap:.2f} sd of those of {measure.called}"
        yield f"Gibbs sampling has mixed, so its chains agree: {worth}{near}."
        return
    yield f"Gibbs sampling has not mixed: {worth}, so its numbers are rough."
    if result.uncertainty and 0.9 < (missing := result.uncertainty.missing_fraction) < 1:
        yield (
            "It moves the labels and the parameters in turn, so it is slow for the same reason as "
            f"EM: not knowing the labels loses {_percent(missing)} of the information about one "
            "combination of the parameters."
        )
