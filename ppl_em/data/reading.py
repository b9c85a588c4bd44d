"""Read observations from a text file, a workbook or standard input."""

import io
import os
import re

import pandas as pd

from ppl_em.data.files import File, file_name, read_grid
from ppl_em.data.header import Wide
from ppl_em.data.layouts import HasLayout, Missing, from_table, layout_of, read_for
from ppl_em.data.new_rows import fitted_columns
from ppl_em.data.observations import Data, Layout
from ppl_em.data.roles import Choices, as_list, header_names
from ppl_em.data.skipping import find_table
from ppl_em.data.spelling import NumberStyle
from ppl_em.errors import InputError

TYPED_FLIPS = re.compile(r"[HT01正反]+([,，] *[HT01正反]+)*", re.IGNORECASE)
LONGEST_NAME = 30  # of typed flips, which name their own data


def read(
    source: File,
    family: Layout | HasLayout = "binomial",
    *,
    flips: int | None = None,
    columns: Choices | None = None,
    encoding: str = "utf-8-sig",
    sheet: str | int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    unlabelled: str | int | None = None,
    missing: Missing = None,
    like: Data | None = None,
    drop_missing: bool | None = None,
) -> Data:
    """Read a path, "-" for standard input, or an open file. `Data.source.notes` says how.

    Where no file has such a name, flips may be typed in its place: "HHTH" or "HHH,HTH,HHT".

    flips: flips a trial, where no column gives them.
    columns: a column's name or place (from 1) for a role, as in `{"heads": "deaths"}`.
    missing: a code that stands for a missing value, such as -99, or several.
    drop_missing: leave out the rows that lack the outcome, a covariate or the group.
    like: fitted data, whose columns and answers these new rows must have.
    sheet: a workbook's sheet, by name or place (from 1).
    separator: ",", ";", "|", "tab", "space" or "none".
    decimal: "." or ",".
    header: whether a row names the columns.
    unlabelled: the label that means unknown, such as -1; "" if only a blank does.

    The last five are found from the file when it leaves no doubt, and asked for otherwise.
    """
    layout, choices = layout_of(family), columns or {}
    typed = isinstance(source, str) and TYPED_FLIPS.fullmatch(source)
    if typed and layout == "binomial" and not choices and not os.path.exists(typed[0]):
        return _typed(typed[0], flips)
    if decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be . or , and not {decimal!r}")
    expected = {**(like.source.columns if like else {}), **fitted_columns(like), **choices}
    wide: Wide = "measurements" if "," in ",".join(as_list(expected.get("value"))) else None
    wide = "items" if layout == "latent-class" else wide
    grid, separator = read_grid(source, encoding, sheet, separator, decimal, words=wide == "items")
    table = find_table(grid, header_names(expected), header, separator, wide)
    if len(table.rows) == 1 and not table.named and not choices and not wide:
        # Values typed along one line are so many observations, as they would be down a column.
        cells = table.rows.iloc[0].tolist()
        table.rows = pd.DataFrame({"column 1": cells}, table.rows.index.repeat(len(cells)))
    table.file, table.style = file_name(source), NumberStyle(decimal, semicolons=separator == ";")
    data = from_table(table, layout, choices, like, flips, unlabelled, missing, drop_missing)
    return read_for(data, family)


def _typed(text: str, flips: int | None) -> Data:
    """Commas part the trials; with none, each flip is a trial."""
    trials = re.split("[,，] *", text) if re.search("[,，]", text) else [*text]
    table = io.StringIO("\n".join(["sequence", *trials]))
    data = read(table, flips=flips, columns={"sequence": 1})
    name = text if len(text) <= LONGEST_NAME else "typed flips"
    return data.with_source(name=name, notes=())
