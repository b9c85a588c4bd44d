"""A worked step as a document: an answer key, or an exercise to hand out."""

from collections.abc import Iterable

from markupsafe import Markup

from ppl_em.errors import InputError
from ppl_em.report.document import HTML, LATEX, MARKDOWN, TEXT, Block, Heading
from ppl_em.report.html import render
from ppl_em.report.teaching.other_steps import WORKINGS
from ppl_em.teaching.worked import WorkedStep

LATEX_PAGE = r"""\documentclass{article}
\usepackage[margin=2cm]{geometry}
\usepackage{amsmath}
\renewcommand{\arraystretch}{1.6}
\setlength{\parindent}{0pt}
\begin{document}

%s
\end{document}
"""
FORMS = {
    "text": (TEXT, "%s"),
    "markdown": (MARKDOWN, "%s"),
    "latex": (LATEX, LATEX_PAGE),
    "html": (HTML, '<div class="worked">%s</div>'),
}


def handout(step: WorkedStep, form: str = "text", *, answers: bool = True) -> str:
    """The step as "text", "markdown", "latex" or "html". Without `answers`, results are blank."""
    title = Heading(f"One step of {step.method} on {step.model.data.source.name}")
    return write([title, *WORKINGS[step.method](step, answers).blocks()], form)


def write(blocks: Iterable[Block], form: str, page: str = "") -> str:
    """HTML is a part of a page, unless `page` gives the title of a whole one."""
    if form not in FORMS:
        raise InputError(f"there is no format {form!r}; choose from {', '.join(FORMS)}")
    writer, frame = FORMS[form]
    text = frame % writer.write(blocks)
    if page and form == "html":
        return str(render("handout.html", title=page, body=Markup(text)))
    return text
