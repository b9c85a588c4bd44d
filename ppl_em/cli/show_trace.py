"""What `--trace` prints."""

import numpy as np

from ppl_em.cli.terminal import say
from ppl_em.em.result import Fit

MOST_TRACED_ROWS = 25


def show_trace(fit: Fit) -> None:
    mixture, data = fit.model.mixture, fit.model.data
    shown = mixture.cells(data, keep_empty=True).subset(data.row_cells[:MOST_TRACED_ROWS])
    described = [
        f"row {place}, "
        + "/".join(f"{value:.12g}" for value in row)
        + (f" (known: {label + 1})" if label >= 0 else "")
        for place, (row, label) in enumerate(zip(shown.values, shown.labels, strict=True), 1)
    ]

    def joined(values: np.ndarray) -> str:
        return "  ".join(f"{value:.6f}" for value in np.ravel(values))

    # Plain lines, since a trace can run to thousands of steps.
    lines = []
    for step in fit.trace:
        lines.append(f"step {step.number}   log-likelihood {step.log_likelihood:.6f}")
        values = zip(mixture.quantities, mixture.packing.pack(step.params), strict=False)
        named = dict(values) if mixture.symbols else step.params
        rows = {name: joined(value) for name, value in named.items()}
        for name, row in zip(described, step.responsibilities, strict=False):
            rows[f"responsibilities of {name}"] = joined(row)
        rows[f"expected {mixture.family.words.observations}"] = joined(step.sizes)
        rows |= {f"expected {name}": joined(value) for name, value in step.totals.items()}
        width = max(map(len, rows))
        lines += [f"  {name:{width}}  {row}" for name, row in rows.items()]
    say(
        f"Columns are the {mixture.family.words.components}; rows show "
        f"{'/'.join(mixture.column_words)}.",
        "dim",
    )
    if len(data.row_cells) > len(shown):
        say(
            f"Shown are the first {len(shown)} of {len(data.row_cells):,} rows; --json has all.",
            "dim",
        )
    print("\n".join(lines), end="\n\n")
