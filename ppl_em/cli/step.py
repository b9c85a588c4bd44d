"""`ppl-em step`: one EM step, worked by hand."""

from typing import Annotated, Literal

from typer import Option

import ppl_em
from ppl_em.cli.options import Components, Input, Kind, Priors


def step(
    source: Input,
    kind: Kind,
    components: Components = None,
    prior: Priors = None,
    start: Annotated[
        str | None,
        Option(metavar="W,P,Q", help="K-1 weights, then the parameters; by default round numbers."),
    ] = None,
    fix: Annotated[
        list[str] | None, Option(metavar="NAME", help="Hold this, such as weights, at its start.")
    ] = None,
    number: Annotated[int, Option("--step", metavar="N", help="Which step to work.")] = 1,
    form: Annotated[
        Literal["text", "markdown", "latex"], Option("--format", help="How to write it.")
    ] = "text",
    answers: Annotated[bool, Option(help="The answer key, or a handout with blanks.")] = True,
) -> None:
    """One EM step, worked by hand: the formulas with the numbers put in."""
    data, family = source.read(kind)
    worked = ppl_em.worked_step(
        data, components, step=number, family=family, prior=prior, start=start, fix=fix or ()
    )
    write = {"text": worked.text, "markdown": worked.markdown, "latex": worked.latex}[form]
    print(write(answers=answers), end="")
