"""One way to show a result, for a lesson that is both a script and a notebook."""

import builtins
import textwrap
from html import escape
from typing import Any


class Sentence(str):
    """Plain text that a notebook sets as a paragraph."""

    def _repr_html_(self) -> str:
        return f"<p>{escape(self)}</p>"


def show(*values: Any) -> None:
    """Display each sentence, table or figure in a notebook, or print it in a script."""
    display = getattr(builtins, "display", None)  # IPython puts it there
    for value in values:
        if display:
            display(Sentence(value) if type(value) is str else value)
        elif type(value) is str:
            print(textwrap.fill(value, 100), end="\n\n")
        else:
            print(value.to_string() if hasattr(value, "to_string") else value, end="\n\n")
