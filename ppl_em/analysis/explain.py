"""The opening sentences: what the methods found, and the cause of each real difference."""

import numpy as np
import pandas as pd

from ppl_em.analysis.findings.of_fit import only_spikes
from ppl_em.analysis.phrases import counted, listing, number
from ppl_em.analysis.results import Analysis
from ppl_em.em.result import Fit

REAL = 0.1  # a difference under this many posterior standard deviations is not worth a word


def explain(analysis: Analysis) -> tuple[str, ...]:
    findings = {finding.code: finding for finding in analysis.findings}
    table = analysis.summary()
    opening = findings["not_identified"].message if "not_identified" in findings else None
    sentences = [opening or _what_was_found(analysis, table, set(findings))]
    if analysis.draws:
        sentences.append(_mle_against_map(analysis, table, set(findings)))
        sentences.append(_peak_against_mean(analysis, table, set(findings)))
        sentences.append(_sampler(analysis, table, set(findings)))
    return tuple(sentences)


def _what_was_found(analysis: Analysis, table: pd.DataFrame, codes: set[str]) -> str:
    mixture, fit, words = analysis.mixture, analysis.estimate, analysis.mixture.family.words
    precision = table.get("sd", table.get("mle_se", pd.Series([np.nan]))).iloc[-1]
    overall = f"The {words.overall} is {number(float(mixture.overall(fit.params)), precision)}."
    rows = counted(analysis.data.observations, words.observation)
    if not fit.converged:
        return f"EM has not reached a maximum for {rows}, so its numbers are not estimates yet."
    if not fit.at_top:
        return f"From this start EM stops below the highest maximum for {rows}. {overall}"
    if isinstance(fit, Fit) and only_spikes(fit):
        return (
            f"Maximum likelihood cannot split {rows} among {mixture.components} "
            f"{words.components}: one always shrinks to a spike. {overall}"
        )
    if "collapsed" in codes:
        return (
            f"There is no sign of {mixture.components} different {words.components} in {rows}: "
            f"fewer explain the data just as well as this fit. {overall}"
        )
    method = "Maximum likelihood" if analysis.mle else "MAP-EM"
    first = mixture.family.parameters[0]
    means = fit.params[first.name].reshape(mixture.components, -1).mean(axis=1)
    what = f"{'an average' if first.per_item else 'a'} {first.meaning} of"
    if mixture.components == 1:
        return (
            f"{method} fits one {words.component} to {rows}, with {what} "
            f"{number(means[0], precision)}."
        )
    gap = np.diff(np.sort(means)).min()
    parts = [
        f"{number(mean, gap)} ({number(100 * weight, digits=2 if weight < 0.995 else 5)}%"
        + (f" of the {words.observation}s)" if k == 0 else ")")
        for k, (mean, weight) in enumerate(zip(means, fit.weights, strict=True))
    ]
    doubt = " The data pin these down only weakly." if "weakly_identified" in codes else ""
    return (
        f"{method} splits {rows} among {mixture.components} {words.components}, with {what} "
        f"{listing(parts)}.{doubt} {overall}"
    )


def _differences(table: pd.DataFrame, first: str, second: str, noise: float = 0) -> list[str]:
    """The quantities on which two columns really differ, furthest apart first."""
    gap = (table[first] - table[second]).abs()
    sizes = (gap / table["sd"])[(gap > REAL * table["sd"]) & (gap > noise * table["mcse"])]
    return list(sizes.round(6).sort_values(ascending=False, kind="stable").index)


def _instance(table: pd.DataFrame, names: list[str], first: str, second: str) -> str:
    row = table.loc[names[0]]
    before, after = (number(row[column], row["sd"]) for column in (first, second))
    # Two weights are one number, so the second is no news.
    twins = {*table.index[:2]} if sum(n.startswith("weights[") for n in table.index) == 2 else set()
    first_twin = next((name for name in names if name in twins), None)
    rest = [name for name in names[1:] if name not in twins or name == first_twin]
    more = f", and {listing(rest, 3)} differ{'s' * (len(rest) == 1)} too" if rest else ""
    return f"{names[0]} is {after} against {before}{more}"


def _mle_against_map(analysis: Analysis, table: pd.DataFrame, codes: set[str]) -> str:
    assert analysis.draws and analysis.mle
    if not analysis.map:
        return "The prior makes the density unbounded at the edge, so no finite MAP exists."
    apart = _differences(table, "mle", "map")
    if apart and not analysis.mle.at_top:
        return (
            "The MAP is at the top of the highest hill: there "
            f"{_instance(table, apart, 'mle', 'map')}."
        )
    if only_spikes(analysis.mle):
        return "The prior rules out a spread of zero, so the MAP exists where the MLE does not."
    if not analysis.mixture.flat:
        if not apart:
            return "The MAP is all but the same as the MLE, because the data outweigh the prior."
        cure = " The prior also rules out the likelihood's spikes." if "degenerate" in codes else ""
        return (
            "The prior pulls the MAP away from the MLE: "
            f"{_instance(table, apart, 'mle', 'map')}.{cure}"
        )
    if apart:
        return (
            "The prior is flat, so the MLE and the MAP are equally high points of one likelihood."
        )
    sentence = "The MAP equals the MLE because the prior is flat"
    if codes & {"not_identified", "collapsed"}:
        return f"{sentence}, and both are one arbitrary point among many that fit equally well."
    if analysis.pulls:
        strong = table.assign(strong=analysis.pulls[-1].map)
        if moved := _differences(strong, "map", "strong"):
            row = strong.loc[moved[0]]
            return (
                f"{sentence}; a strong prior would move {moved[0]} to "
                f"{number(row['strong'], row['sd'])}."
            )
    return f"{sentence}."


def _peak_against_mean(analysis: Analysis, table: pd.DataFrame, codes: set[str]) -> str:
    assert analysis.draws
    peak, name = ("map", "MAP") if analysis.map else ("mle", "MLE")
    if not analysis.draws.mixed:
        return "The sampled posterior cannot be compared with them, as it is not to be trusted."
    if not (apart := _differences(table, peak, "mean", noise=3)):
        return f"The posterior mean agrees with the {name}: the posterior is nearly symmetric."
    masses = analysis.draws.mode_masses
    if codes & {"not_identified", "collapsed"}:
        return (
            f"The posterior mean differs from the {name}. The cause is a ridge: a whole line of "
            f"parameters fits equally well, and the {name} is one point on it, while the "
            "posterior averages along it as the prior directs."
        )
    if masses is not None and np.sort(masses)[-2] > 0.02:
        first, second = np.sort(masses)[:-3:-1]
        cause = (
            f"several modes, the largest two with {first:.0%} and {second:.0%} of the mass: "
            "the mean lies between them"
        )
    elif "boundary" in codes:
        cause = "skew: at or near a boundary, the posterior can spread to one side only"
    elif "weakly_identified" in codes:
        cause = (
            "a ridge: the likelihood is nearly level along it, and more of it "
            "lies to one side of the peak"
        )
    else:
        cause = (
            "skew: the posterior has a longer tail on one side, which draws the mean from the peak"
        )
    if "label_switching" in codes:
        cause += ". Sorting the draws also pushes overlapping components apart"
    if not analysis.map:
        cause = f"the prior, and {cause}"
    return (
        f"The posterior mean differs from the {name}: {_instance(table, apart, peak, 'mean')}. "
        f"The cause is {cause}."
    )


def _sampler(analysis: Analysis, table: pd.DataFrame, codes: set[str]) -> str:
    assert analysis.draws
    if "sampler" in codes:
        fault = "disagrees with the exact posterior" if analysis.draws.converged else "fell short"
        return f"The sampler {fault} ({analysis.draws.verdict})."
    sentence = f"The sampler converged ({analysis.draws.verdict})"
    if analysis.exact:
        worst = table["error_in_mcse"].abs().max()
        sentence += f", and its means are within {worst:.1f} Monte Carlo errors of the exact ones"
    if codes & {"not_identified", "weakly_identified", "collapsed"}:
        return f"{sentence}. That vouches for the computation, not for how much the data determine."
    return f"{sentence}."
