"""What was fitted, and why the answers differ. A sentence quotes the table's rows and digits."""

from collections.abc import Iterator
from dataclasses import replace
from operator import call

import numpy as np

from ppl_em.checks.rival import better_rival
from ppl_em.comparison.result import Result
from ppl_em.comparison.rows import Row, rows
from ppl_em.comparison.simplexes import complements
from ppl_em.em.fit import run_em
from ppl_em.em.optima import objective_tolerance
from ppl_em.model.labels import relabel
from ppl_em.model.parameters import stack
from ppl_em.phrases import counted, indefinite, listing, number, proper, rounding

REAL = 0.1  # a difference under this many standard deviations is not worth a word
NOISE = 3  # nor is one under this many Monte Carlo errors
ONE_MODE = 0.98  # the share of the posterior above which the other modes hardly move a mean
MOST_NAMED = 3  # values in one sentence
MLE, MAP = "MLE (the likelihood's peak)", "MAP (the posterior's peak)"


def explain(result: Result) -> tuple[str, ...]:
    table = rows(result)
    return (
        fitted(result),
        *_only_effect(result, table),
        *_two_starts(result),
        *_mle_against_map(result, table),
        *_peak_against_mean(result, table),
        *filter(None, [better_rival(result.estimate)]),
        *(
            f"{result.labels[name]} was not run: {reason}."
            for name, reason in result.skipped.items()
            if name != "map"  # that is a finding
        ),
    )


def fitted(result: Result) -> str:
    mixture, words = result.mixture, result.mixture.family.words
    kind = f"mixture of {mixture.components} {words.components}" if mixture.names[1:] else "model"
    data = counted(result.data.observations, words.observation, words.observations)
    if mixture.formulas and mixture.formulas.group:
        data += f" of {counted(int(result.data.frequencies.sum()), 'row')} in all"
    if mixture.zero_inflated:
        kind += ", of which the first always gives 0,"
    return f"{indefinite(proper(mixture.family.name), capital=True)} {kind} was fitted to {data}."


def _only_effect(result: Result, table: list[Row]) -> Iterator[str]:
    """A model with one ratio, such as a treatment's, was fitted to find it."""
    ratios = [row for row in table if row.name.startswith("ratio[")]
    if len(ratios) == 1 and result.mle and not result.mle.doubt:
        row = ratios[0]
        if np.isfinite(numbers := row.numbers["mle"]).all():
            value, lower, upper = map(row.write, numbers)
            yield (
                f"The {row.meaning} for {row.within} is {value} "
                f"(95% interval {lower} to {upper}), by maximum likelihood."
            )


def _two_starts(result: Result) -> Iterator[str]:
    """The proof, for a reader, that the model is not identified."""
    mixture, fit = result.mixture, result.estimate
    if not (fit.equivalence and fit.is_best_maximum) or fit.log_posterior is not None:
        return  # a prior may well choose among them
    many = fit if fit.starts[1:] else run_em(replace(fit.model, start=None), seed=result.seed)
    tolerance = objective_tolerance(fit.objective)
    ends = [each.params for each in many.starts if abs(each.objective - fit.objective) < tolerance]
    points = mixture.measure(relabel(mixture, stack([fit.params, *ends]), fit.params))
    unknown = ~fit.identified & mixture.listed & ~complements(mixture)
    unknown &= ~np.isclose(points, points[0], rtol=1e-3, atol=0).all(axis=0)  # all ends agree on it
    if not (places := np.flatnonzero(unknown)[:MOST_NAMED]).size:
        return
    # In the quantity that they agree on best, the two ends are to be as far apart as can be.
    gaps = np.abs(points - points[0])[:, places]
    pair = points[[0, (gaps / gaps.max(axis=0)).min(axis=1).argmax()]][:, places]
    writers = [rounding(np.array([[larger, np.nan, np.nan]])) for larger in abs(pair).max(axis=0)]
    first, second = (", ".join(map(call, writers, end)) for end in pair)
    if first != second:
        yield (
            f"Two starts of EM end with {listing(mixture.quantities[at] for at in places)} at "
            f"({first}) and at ({second}). Both fit equally well: the log-likelihood is "
            f"{number(round(fit.log_likelihood, 2) + 0.0, 0.1)}."
        )


@np.errstate(all="ignore")
def _apart(result: Result, table: list[Row], first: str, second: str) -> list[Row]:
    """The rows on which two methods really differ: by the gap in sds. A weight's counts double."""
    ruler, found = "posterior" if "posterior" in result.fits else first, []
    for row in table:
        one, other = row.numbers[first][0], row.numbers[second][0]
        sd = (row.numbers[ruler][2] - row.numbers[ruler][1]) / 4
        if first == "mle":  # a far tail on the other side must not hide the gap
            sd = np.fmin(sd, abs(row.numbers[first][1 if other < one else 2] - one) / 2)
        least = REAL
        if second == "posterior":  # the Monte Carlo error is sd / √ESS
            least = np.fmax(REAL, NOISE / np.sqrt(result.columns[second]["ess_bulk"][row.place]))
        gap = abs(one - other) / sd
        if not np.isnan(one - other) and row.write(one) != row.write(other) and not gap < least:
            found.append((np.nan_to_num(2 * gap if row.within == "weights" else gap).round(6), row))
    return [row for _, row in sorted(found, key=lambda each: -each[0])]


def _mle_against_map(result: Result, table: list[Row]) -> Iterator[str]:
    mle, mode = result.mle, result.map
    if not (mle and mode and mode.converged) or mle.doubt or mle.unbounded.any():
        return  # a finding says why there is nothing to compare
    apart = _apart(result, table, "mle", "map")
    if result.mixture.flat:
        if not apart:
            yield f"The {MAP} equals the {MLE}, because the prior is flat."
    elif not apart:
        yield f"The prior barely moves the {MAP} from the {MLE}."
    elif mle.spikes or mode.log_likelihood < mle.log_likelihood:
        row, why = apart[0], f"The prior pulls the {MAP} away from the {MLE}"
        if mode.log_likelihood > mle.log_likelihood:  # so the way uphill ends on a spike
            why = f"The {MAP} lies near a spike, which the {MLE} must leave out"
        before, after = (row.write(row.numbers[each][0]) for each in ("mle", "map"))
        yield f"{why}: {row.name} goes from {before} to {after}."


def _peak_against_mean(result: Result, table: list[Row]) -> Iterator[str]:
    draws, mode = result.draws, result.map
    if not (mode and draws and draws is result.fits.get("posterior") and draws.mixed):
        return
    if result.estimate.equivalence:
        yield "The posterior mean averages over all equally good fits, as the prior directs."
        return
    if not (apart := _apart(result, table, "map", "posterior")):
        yield "The posterior mean is close to the MAP."
        return
    sentence, row = "The posterior mean is an average, not a peak", apart[0]
    peak, (mean, lower, upper) = row.numbers["map"][0], row.numbers["posterior"]
    instance = f"{row.name} {'has the median' if row.is_ratio else 'averages'} {row.write(mean)}"
    if draws.mode_masses is not None and (share := draws.mode_masses[0]) < ONE_MODE:
        mass = f"{share:.0%}" if share >= 0.01 else "under 1%"
        yield f"{sentence}: {instance}. There are several peaks, and the MAP's holds {mass}."
    elif (mean < peak) == (peak - lower > upper - peak):
        side = "below" if mean < peak else "above"
        yield f"{sentence}: {instance}, as its posterior reaches further {side} the MAP."
    else:
        yield f"{sentence}: {instance}."
