"""What `choose` prints."""

import numpy as np

from ppl_em.cli.terminal import say, show_source, show_table
from ppl_em.comparison.choose import Choice
from ppl_em.data.observations import Data

NOTES = {  # each is shown with its column
    "BIC": "Lower AIC, BIC and ICL are better.",
    "LOO elpd": "A higher elpd is better.",
    "log evidence": "Higher evidence is better.",
    "test p": "The test is of K against K − 1.",
    "entropy": "Entropy is 1 if every membership is certain.",
    "smallest": "Smallest is the least weight.",
}


def show_choice(data: Data, choice: Choice) -> None:
    show_source(data)
    formats = {
        "log-lik.": ("log_likelihood", ".2f"),
        "AIC": ("aic", ".1f"),
        "BIC": ("bic", ".1f"),
        "adj. BIC": ("adjusted_bic", ".1f"),
        "ICL": ("icl", ".1f"),
        "entropy": ("entropy", "z.2f"),
        "smallest": ("smallest_share", ".1%"),
        "BIC, no outliers": ("bic_without_outliers", ".1f"),
        "test p": ("lrt_p", ".3f"),
        "LOO elpd": ("elpd_loo", ".1f"),
        "SE": ("elpd_se", ".1f"),
        "log evidence": ("log_evidence", ".2f"),
    }
    known = choice.table.dropna(axis=1, how="all")
    formats = {label: each for label, each in formats.items() if each[0] in known}
    best = (choice.best, choice.covariance) if choice.table.index.nlevels > 1 else choice.best
    names = {k: ", ".join(np.ravel(k).astype(str)) for k in choice.table.index}
    rows = [
        [f"{names[k]}{' *' if k == best else ''}"]
        + [
            "–" if np.isnan(row[name]) else format(row[name], form)
            for name, form in formats.values()
        ]
        for k, row in choice.table.iterrows()
    ]
    if choice.rival:
        scores = vars(choice.rival)
        scores = scores | {"aic": 2 * scores["parameters"] - 2 * scores["log_likelihood"]}
        cells = [
            format(scores[key], form) if key in scores else "" for key, form in formats.values()
        ]
        rows.append([choice.rival.name, *cells])
    show_table(["K", *formats], rows)
    say()
    say(" ".join(text for label, text in NOTES.items() if label in formats), "dim")
    if not {"test p", "LOO elpd"} & formats.keys():
        say("--bootstrap 199 adds a test of each K, and --loo adds cross-validation.", "dim")
    for k, note in choice.table["note"].items():
        if note:
            say(f"K = {names[k]}: {note}.", "dim")
    say()
    say(choice.reason)
