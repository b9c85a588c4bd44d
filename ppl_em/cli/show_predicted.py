"""What `predict` prints."""

from ppl_em.cli.terminal import say, show_source, show_table
from ppl_em.comparison.predict import Predicted
from ppl_em.phrases import number

MOST_LINES = 30


def show_predicted(predicted: Predicted, labels: dict[str, str]) -> None:
    data = predicted.data
    show_source(data)
    scores = [
        [labels[method], *(number(each.log_score / n, digits=6) for n in (1, data.observations))]
        for method, each in predicted.items()
    ]
    show_table(["", "log score", "per observation"], scores)
    say("The log score is the log probability of the new rows. Higher is better.", "dim")
    say()
    rows = [
        [
            str(row + 1),
            labels[method],
            *(f"{x:.3f}".replace("nan", "–") for x in each.memberships[row]),
        ]
        for row in range(min(len(data.row_cells), MOST_LINES // len(predicted)))
        for method, each in predicted.items()
    ]
    show_table(["row", "", *(f"P({name})" for name in predicted.component_names)], rows)
    if len(rows) < len(data.row_cells) * len(predicted):
        say(
            f"These are the first of {len(data.row_cells):,} rows; --out and --json have all.",
            "dim",
        )
    for caution in predicted.cautions(labels):
        say(caution, "yellow")
