"""Tables as CSV files that a spreadsheet opens safely."""

import re
from pathlib import Path

import pandas as pd

FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")  # how text begins that a spreadsheet would run
NUMBER = re.compile(r"\s*[+-]?(\d+([.,]\d*)*|[.,]\d+)([eE][+-]?\d+)?%?\s*")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """A CSV file in which users' text stays text when a spreadsheet opens it."""
    header = list(map(_as_text, table))
    table, texts = table.set_axis(range(len(header)), axis=1), header.copy()
    for place, column in table.items():
        if column.dtype.kind not in "biufM":
            codes, cells = pd.factorize(column)
            texts += (safe := list(map(_as_text, cells.tolist())))
            table[place] = pd.array([*safe, None], object)[codes]
    # The byte-order mark is how Excel recognises UTF-8; ASCII needs none.
    encoding = "utf-8" if all(map(str.isascii, texts)) else "utf-8-sig"
    table.to_csv(path, index=False, header=header, encoding=encoding)


def _as_text(cell: object) -> str:
    text = str(cell)
    return "'" + text if FORMULA.match(text) and not NUMBER.fullmatch(text) else text


def beside(rows: pd.DataFrame, added: pd.DataFrame) -> pd.DataFrame:
    """The user's rows with our columns after them."""
    while rows.columns.isin(added.columns).any():  # the file was one of ours already
        added = added.add_prefix("new ")
    return pd.concat([rows.reset_index(drop=True), added], axis=1)
