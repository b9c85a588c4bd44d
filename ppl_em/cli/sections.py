"""Help in sections, so that the few options that a beginner needs come first."""

from typing import Any

import click

FIRST = "Options"  # and any that no section names
SECTIONS = {
    "The model": "prior fix shared-variance covariance zero-inflated quantity",
    "The shape of simulated data": "exposure items answers columns",
    "Regression": "varying shared weights-by group",
    "Reading the file": "column missing sheet encoding separator decimal header unlabelled",
    "How EM runs": "start starts steps trace stop tolerance",
    "Sampling and resampling": "chains draws bootstrap loo retry quick calibrate true-prior seed",
    "Where it runs": "jobs scheduler",
    "Your own notation": "symbols words",
}
_HOMES = {f"--{name}": title for title, names in SECTIONS.items() for name in names.split()}


class InOrder(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        return list(self.commands)


class Sectioned(click.Command):
    """`first` names the options that matter more to this command than to others."""

    def __init__(self, *args: Any, first: str = "", **settings: Any) -> None:
        super().__init__(*args, **settings)
        self.first = first.split()

    def format_options(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list] = {title: [] for title in (FIRST, *SECTIONS)}
        for option in self.get_params(context):
            if isinstance(option, click.Option) and (line := option.get_help_record(context)):
                name = option.opts[0]
                sections[FIRST if name in self.first else _HOMES.get(name, FIRST)].append(line)
        for title, lines in sections.items():
            if lines:
                with formatter.section(title):
                    formatter.write_dl(lines)
