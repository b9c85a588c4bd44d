"""What `choose` prints."""

import numpy as np

from ppl_em.comparison.choose import Choice
from ppl_em.printing import aligned, wrapped

# Each column's heading, its name in `Choice.table`, its format, and what a reader must know of it.
Columns = list[tuple[str, str, str, str]]
MAIN: Columns = [
    ("log-lik.", "log_likelihood", ".2f", ""),
    ("AIC", "aic", ".1f", ""),
    ("BIC", "bic", ".1f", "Lower AIC and BIC are better."),
    ("BIC, no outliers", "bic_without_outliers", ".1f", ""),
    ("test p", "lrt_p", ".3f", "The test is of K against K − 1."),
]
DETAILS: Columns = [
    ("adj. BIC", "adjusted_bic", ".1f", ""),
    ("ICL", "icl", ".1f", "Lower adjusted BIC and ICL are better."),
    ("entropy", "entropy", "z.2f", "Entropy is 1 if every membership is certain."),
    ("smallest", "smallest_share", ".1%", "Smallest is the least weight."),
    ("LOO elpd", "elpd_loo", ".1f", "A higher elpd is better."),
    ("SE", "elpd_se", ".1f", ""),
    ("log evidence", "log_evidence", ".2f", "Higher evidence is better."),
]


def choice_text(choice: Choice, details: bool) -> str:
    notes = [f"K = {_name(k)}: {note}." for k, note in choice.table["note"].items() if note]
    parts = ["\n".join([_table(choice, MAIN), *map(wrapped, notes)]), wrapped(choice.reason)]
    if details:
        parts.append(_table(choice, DETAILS))
    return "\n\n".join(parts)


def _name(k: object) -> str:
    """K, and perhaps a covariance."""
    return ", ".join(map(str, k)) if isinstance(k, tuple) else str(k)


def _table(choice: Choice, columns: Columns) -> str:
    known = choice.table.dropna(axis=1, how="all")
    columns = [each for each in columns if each[1] in known]
    best = (choice.best, choice.covariance) if known.index.nlevels > 1 else choice.best
    scores = {f"{_name(k)} *" if k == best else _name(k): dict(row) for k, row in known.iterrows()}
    if (rival := choice.rival) and columns[0] == MAIN[0]:
        scores[rival.name] = vars(rival)

    rows = [["K", *(heading for heading, *_ in columns)]]
    for name, own in scores.items():
        values = [(own.get(key, np.nan), form) for _, key, form, _ in columns]
        rows.append([name, *("–" if np.isnan(x) else format(x, form) for x, form in values)])
    return "\n".join([*aligned(rows), wrapped(" ".join(note for *_, note in columns if note))])
