"""The opening sentences: what the methods found, and the cause of each real difference."""

from itertools import compress

import numpy as np
import pandas as pd

from ppl_em.checks.descriptions import describe_components, redundancy
from ppl_em.checks.item_fit import has_many_answers
from ppl_em.checks.rival import better_rival
from ppl_em.checks.sampler import sampler
from ppl_em.comparison.effects import describe_effects
from ppl_em.comparison.result import Result
from ppl_em.comparison.simplexes import complements, simplex_of
from ppl_em.em.optima import objective_tolerance
from ppl_em.em.result import Fit
from ppl_em.intervals.information import on_edge
from ppl_em.model.quantities import Quantity
from ppl_em.phrases import counted, listing, number, sampled

REAL = 0.1  # a difference under this many posterior standard deviations is not worth a word


def explain(result: Result) -> tuple[str, ...]:
    findings = {finding.code: finding for finding in result.findings}
    # A derived quantity's differences only follow from those of the parameters.
    table = result.summary().drop([each.name for each in result.mixture.derived])
    repeats = ~result.mixture.listed | complements(result.mixture)
    table.loc[[*compress(result.mixture.quantities, repeats)]] = np.nan
    grave = [findings[code].message for code in ("not_identified", "outlier") if code in findings]
    sentences = [grave[0] if grave else _what_was_found(result, table, set(findings)).strip()]
    if not grave and (effects := describe_effects(result)):
        sentences.append(effects)
    if not grave and (rival := better_rival(result.estimate)):
        sentences[0] += f" {rival}"
    sentences[0] += "".join(f" {_derived(result, each)}" for each in result.mixture.derived[:3])
    if "posterior" in result.fits:  # whose spread says which differences are real
        if result.mle and "map" in result.labels:
            sentences.append(_mle_against_map(result, table, set(findings)))
        if result.mle or result.map:
            sentences.append(_peak_against_mean(result, table, set(findings)))
        sentences.append(_sampler(result, table, set(findings)))
    sentences += [
        f"{result.labels[name]} was not run: {reason}."
        for name, reason in result.skipped.items()
        if name != "map"  # that is a finding
    ]
    return tuple(sentences)


def _what_was_found(result: Result, table: pd.DataFrame, codes: set[str]) -> str:
    mixture, fit, words = result.mixture, result.estimate, result.mixture.family.words
    precision = table.get("sd", table.get("mle_se", pd.Series([np.nan]))).iloc[-1]
    overall = f"The {words.overall} is {number(float(mixture.overall(fit.params)), precision)}."
    if has_many_answers(result.model):  # answers need have no order, and so no mean
        overall = ""
    rows = counted(result.data.observations, words.observation, words.observations)
    if not fit.converged:
        return f"EM has not reached a maximum for {rows}, so its numbers are not estimates yet."
    if not fit.is_best_maximum:
        return f"From this start EM stops below the highest maximum for {rows}. {overall}"
    if isinstance(fit, Fit) and fit.only_spikes:
        return (
            f"Maximum likelihood cannot split {rows} among {mixture.components} "
            f"{words.components}: one always shrinks to a spike. {overall}"
        )
    if fit.redundant_components and fit.log_posterior is not None and not mixture.flat:
        return f"Under this prior the MAP for {rows} has collapsed: {redundancy(fit)}. {overall}"
    if fit.redundant_components:
        return (
            f"There is no sign of {mixture.components} different {words.components} in {rows}: "
            f"fewer explain the data just as well as this fit. {overall}"
        )
    if fit.unbounded.any():
        return f"The fit to {rows} shows separation, so not every coefficient has a finite MLE."
    method = "Maximum likelihood" if fit.log_posterior is None else "MAP-EM"
    if mixture.components == 1:
        return f"{method} fits one {words.component} to {rows}, with {describe_components(fit)}."
    if "term" in mixture.packing.coords:  # a regression's effects come next, and say more
        overall = ""
    doubt = " These values are very uncertain." if "weakly_identified" in codes else ""
    return (
        f"{method} splits {rows} among {mixture.components} {words.components}, with "
        f"{describe_components(fit)}.{doubt} {overall}"
    )


def _derived(result: Result, quantity: Quantity) -> str:
    fit, name = result.estimate, quantity.name
    if not fit.identified[quantity.place]:
        return f"No amount of such data could determine {name}."
    own = {key: column[quantity.place] for key, column in fit.columns.items()}
    low, high = own.get("lower", np.nan), own.get("upper", np.nan)
    if np.isnan(own["value"]) or (fit.doubt and not low <= high):
        return f"This fit gives no estimate of {name}."
    value, low_end, high_end = (number(x, high - low) for x in (own["value"], low, high))
    span = f" (95% interval {low_end} to {high_end})" if low < high else ""
    return f"The estimate of {name} is {value}{span}."


def _differences(table: pd.DataFrame, first: str, second: str, noise: float = 0) -> list[str]:
    """The quantities on which two columns really differ, furthest apart first."""
    gap = (table[first] - table[second]).abs()
    sizes = (gap / table["sd"])[(gap > REAL * table["sd"]) & (gap > noise * table["mcse"])]
    return list(sizes.round(6).sort_values(ascending=False, kind="stable").index)


def _instance(table: pd.DataFrame, names: list[str], first: str, second: str) -> str:
    row = table.loc[names[0]]
    before = number(row[first], row["sd"])
    after = (
        sampled(row["mean"], row["mcse"]) if second == "mean" else number(row[second], row["sd"])
    )
    rest = names[1:]
    # Long names, such as cov[2, waiting, waiting], would bury the sentence.
    others = listing(rest, 3) if len(listing(rest, 3)) <= 40 else f"{len(rest):,} more"
    more = f", and {others} differ{'s' * (len(rest) == 1)} too" if rest else ""
    return f"{names[0]} is {after} instead of {before}{more}"


def _mle_against_map(result: Result, table: pd.DataFrame, codes: set[str]) -> str:
    assert result.draws and result.mle
    if not result.map:
        return "The prior makes the density unbounded at the edge, so no finite MAP exists."
    apart = _differences(table, "mle", "map")
    if apart and not result.mle.is_best_maximum:
        return (
            "The MAP is at the top of the highest hill: there "
            f"{_instance(table, apart, 'mle', 'map')}."
        )
    if result.mle.only_spikes:
        return "The prior rules out a spread of zero, so the MAP exists where the MLE does not."
    if not result.mixture.flat:
        if result.map.redundant_components and not result.mle.redundant_components:
            return f"The prior makes the MAP collapse, unlike the MLE: {redundancy(result.map)}."
        loss = result.mle.log_likelihood - result.map.log_likelihood
        if apart and loss < -100 * objective_tolerance(result.mle.log_likelihood):
            # EM was run on from the MAP, so only a spike can have kept the MLE lower.
            return (
                "The MAP lies beside a spike of the likelihood, which is never taken for the MLE: "
                f"{_instance(table, apart, 'mle', 'map')}."
            )
        if apart and result.mle.doubt:
            return (
                "The MLE is one arbitrary point among several that fit equally well, while the "
                f"prior settles the MAP: {_instance(table, apart, 'mle', 'map')}."
            )
        if not apart:
            return "The MAP is all but the same as the MLE: the prior barely moves the peak."
        cure = " The prior also rules out the likelihood's spikes." if "degenerate" in codes else ""
        return (
            "The prior pulls the MAP away from the MLE: "
            f"{_instance(table, apart, 'mle', 'map')}.{cure}"
        )
    if apart:
        return (
            "The prior is flat, so the MLE and the MAP are equally high points of one likelihood."
        )
    sentence = "The MAP equals the MLE because the prior is flat, favouring no value over another"
    if codes & {"not_identified", "collapsed"}:
        return f"{sentence}. Both are one arbitrary point among many that fit equally well."
    if result.pulls:
        strong = table.assign(strong=pd.Series(result.pulls[-1].map, result.mixture.quantities))
        if moved := _differences(strong, "map", "strong"):
            row = strong.loc[moved[0]]
            return (
                f"{sentence}. A strong prior would move {moved[0]} to "
                f"{number(row['strong'], row['sd'])}."
            )
    return f"{sentence}."


def _peak_against_mean(result: Result, table: pd.DataFrame, codes: set[str]) -> str:
    assert result.draws
    peak, name = ("map", "MAP") if result.map else ("mle", "MLE")
    if not result.draws.mixed:
        return "The sampled posterior cannot be compared with them, as it is not to be trusted."
    if not (apart := _differences(table, peak, "mean", noise=3)):
        return f"The posterior mean agrees with the {name}."
    difference = f"The posterior mean differs from the {name}"
    instance = _instance(table, apart, peak, "mean")
    if not result.map:
        return f"{difference}: {instance}. It takes in the prior, and is an average, not a peak."
    if result.map.doubt and result.mixture.flat:
        several = result.map.equivalence and result.map.equivalence.rank is None
        return f"{difference}. The cause is " + (
            "that several points fit equally well: the MAP is one, and the mean lies between them."
            if several
            else "a ridge: a whole line of parameters fits equally well, and the MAP is one point "
            "on it, while the posterior averages along it as the prior directs."
        )
    cause = _cause(result, table, table.index.get_loc(apart[0]))
    if "label_switching" in codes:
        cause += ". Sorting the draws also pushes overlapping components apart"
    return f"{difference}: {instance}. The cause is {cause}."


@np.errstate(all="ignore")
def _cause(result: Result, table: pd.DataFrame, place: int) -> str:
    """Why one quantity's posterior mean is not at the MAP, as far as the draws show."""
    assert result.draws and result.map
    mixture, row, masses = result.mixture, table.iloc[place], result.draws.mode_masses
    if result.map.redundant_components:
        words = mixture.family.words
        return f"the MAP's collapse: it is one point, and the draws use all the {words.components}"
    if masses is not None and masses[0] < 0.98:  # the first mode is the highest
        share = f"{masses[0]:.0%}" if masses[0] >= 0.01 else "under 1%"
        return (
            f"several modes: the MAP is in the highest, which holds {share} of the mass, and the "
            "mean averages over all"
        )
    if np.append(on_edge(mixture, result.map.params), False)[place]:
        return "skew: the MAP is on the boundary, so the posterior can spread to one side only"
    values = np.delete(mixture.measure(result.draws.params), np.s_[len(mixture.movable) : -1], -1)
    values = values.reshape(-1, len(table))
    standard = (values - table["mean"].to_numpy()) / table["sd"].to_numpy()
    correlations = np.nan_to_num(standard[:, place] @ standard / len(values))
    # Chances sum to one and the overall mean follows from the rest, so those ties are no news.
    simplex = simplex_of(mixture)[: len(table)]
    correlations[simplex == simplex[place]] = correlations[-1] = 0
    if abs(correlations[partner := np.abs(correlations).argmax()]) > 0.8 and row.name != "overall":
        return (
            f"a ridge: a change in {row.name} can be made up for by one in {table.index[partner]} "
            f"(correlation {number(correlations[partner], digits=2)}), so many values fit almost "
            "equally well. More of them lie on one side of the peak, which pulls the mean that way"
        )
    # For a mild skew, the mean lies half the skewness from the mode, in standard deviations.
    if np.mean(standard[:, place] ** 3) / 2 * row["sd"] / (row["mean"] - row["map"]) > 0.5:
        return (
            "skew: the posterior has a longer tail on one side, which pulls the mean away from "
            "the peak"
        )
    return (
        "averaging: the MAP is the highest point in all the parameters at once, but most of the "
        f"posterior's mass lies at {'larger' if row['mean'] > row['map'] else 'smaller'} values "
        f"of {row.name}"
    )


def _sampler(result: Result, table: pd.DataFrame, codes: set[str]) -> str:
    assert result.draws
    if sampler(result.draws, result.exact):
        fault = "disagrees with the exact posterior" if result.draws.converged else "fell short"
        return f"The sampler {fault} ({result.draws.verdict})."
    sentence = f"The sampler converged: it passed its checks ({result.draws.verdict})"
    if result.exact:
        worst = table["error_in_mcse"].abs().max()
        sentence += f", and its means are within {worst:.1f} Monte Carlo errors of the exact ones"
    if codes & {"not_identified", "weakly_identified", "collapsed"}:
        return (
            f"{sentence}. So the sampling looks sound, but that does not mean that "
            "the data determine the parameters well."
        )
    return f"{sentence}."
