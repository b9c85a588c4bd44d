"""What `predict` prints."""

import numpy as np

from ppl_em.cli.terminal import say, show_source, show_table
from ppl_em.comparison.predict import Predicted, Prediction
from ppl_em.phrases import number, rounding

MOST_LINES = 30


def show_predicted(predicted: Predicted, labels: dict[str, str]) -> None:
    data = predicted.data
    show_source(data)
    header = ["row", "", *(f"P({name})" for name in predicted.component_names)]
    if data.source.has_outcome:
        _show_scores(predicted, labels)
    else:
        header[2:2] = ["mean", "95% interval"]
    rows = [
        [str(row + 1), labels[method], *_outcome(each, row), *_chances(each, row)]
        for row in range(min(len(data.row_cells), MOST_LINES // len(predicted)))
        for method, each in predicted.items()
    ]
    show_table(header, rows)
    if not data.source.has_outcome:
        say("Only an interval from draws allows for the parameters' uncertainty.", "dim")
    if len(rows) < len(data.row_cells) * len(predicted):
        say(
            f"These are the first of {len(data.row_cells):,} rows; --out and --json have all.",
            "dim",
        )
    for caution in predicted.cautions(labels):
        say(caution, "yellow")


def _show_scores(predicted: Predicted, labels: dict[str, str]) -> None:
    sizes = 1, predicted.data.observations
    scores = [
        [labels[method], *(number(each.log_score / size, digits=6) for size in sizes)]
        for method, each in predicted.items()
    ]
    show_table(["", "log score", "per observation"], scores)
    say("The log score is the log probability of the new rows. Higher is better.", "dim")
    say()


def _outcome(each: Prediction, row: int) -> list[str]:
    if each.mean is None or each.lower is None or each.upper is None:
        return []
    mean, lower, upper = each.mean[row], each.lower[row], each.upper[row]
    write = rounding(np.array([[mean, lower, upper]]))
    limit = "{:,.0f}".format if lower % 1 == upper % 1 == 0 else write
    return [write(mean), f"{limit(lower)} to {limit(upper)}"]


def _chances(each: Prediction, row: int) -> list[str]:
    return [f"{chance:.3f}".replace("nan", "–") for chance in each.memberships[row]]
