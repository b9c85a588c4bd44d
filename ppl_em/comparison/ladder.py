"""The ladder from EM to Bayes: how far each method is from the best yardstick, and why."""

from dataclasses import dataclass
from math import factorial, prod

import numpy as np

from ppl_em.comparison.result import Result
from ppl_em.data.observations import UNKNOWN, Array
from ppl_em.em.result import Estimate
from ppl_em.methods import DEFAULT
from ppl_em.phrases import number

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
CALLED = {
    "exact": "the exact posterior",
    "posterior": "the posterior sampled by PyMC",
    "gibbs": "Gibbs",
}
NEAR = 0.25  # a centre within this many sds of the yardstick's agrees with it
SAME_SPREAD = 0.8  # at this ratio of sds, a 95% interval still covers about 88% of the time
ASSUMPTIONS = {
    "vb": "treats the hidden labels as independent of the parameters",
    "advi": "treats the parameters as independent, each Normal on a transformed scale",
}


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
    samplers = result.samplers
    sound = [name for name in ("posterior", "gibbs") if name in samplers and samplers[name].mixed]
    if not (name := "exact" if result.exact else next(iter(sound), "")):
        return None
    mean, sd = result.columns[name]["mean"], result.columns[name]["sd"]
    usable = np.isfinite(sd) & (sd > 1e-13 * np.abs(mean))
    return Yardstick(name, CALLED[name], mean, np.where(usable, sd, np.nan))


def labellings(result: Result) -> int:
    """How many orders of the components have the same posterior."""
    return prod(factorial(len(group)) for group in result.mixture.exchangeable)


def differences(result: Result) -> list[str]:
    """For each method beyond the default three: how far off it is here, and why."""
    told, words = [], result.mixture.family.words
    hidden = result.mixture.components > 1 and (result.data.labels == UNKNOWN).any()
    hard = result.of_kind(Estimate).get("hard_em")
    if hard and hidden and not result.estimate.doubt:  # or EM's responsibilities are arbitrary
        share = hard.extras["right_labels"]
        right = "over 99%" if share > 0.99 else f"{share:.0%}"
        told.append(
            f"Hard EM gives each {words.observation} wholly to its likeliest {words.component}, "
            f"and by EM's fit that is the right one {right} of the time. Any mistakes bias it."
        )
    approximations = [name for name in ASSUMPTIONS if name in result.fits]
    if measure := yardstick(result):
        told += filter(None, (_against(result, name, measure) for name in approximations))
    elif approximations:
        told.append(
            "There is no yardstick for an approximation: that takes the method exact, or "
            "posterior or gibbs with chains that agree."
        )
    return told


def _against(result: Result, name: str, measure: Yardstick) -> str:
    """How an approximation's sds and means compare, and if they are off, what it assumes."""
    label, columns, names = result.labels[name], result.columns[name], result.mixture.quantities
    (furthest, gap), (place, ratio) = measure.gap(columns["mean"]), measure.spread(columns["sd"])
    if np.isnan(gap + ratio):
        return ""
    if not SAME_SPREAD < ratio < 1 / SAME_SPREAD:
        fault = f"its standard deviation for {names[place]} is {number(ratio, digits=2)} times"
    elif gap > NEAR:
        sds = f"{number(gap, digits=2)} standard deviations"
        fault = f"its mean for {names[furthest]} is {sds} from"
    else:
        return f"{label} is close to {measure.called} here."
    return f"{label} {ASSUMPTIONS[name]}: {fault} that of {measure.called}."
