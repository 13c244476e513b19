"""``--help`` with the options in groups, the commonest first."""

from dataclasses import fields

import click

from microarray.cli.source import RENAMED, Source
from microarray.preprocessing.pipeline import Preparation

_OWN = "Analysis"  # takes each option that no other group names
_GROUPS = {
    "Commonest": ["group", "groups", "out", "samples", "platform", "where", "merge"],
    "Design": [
        "references",
        "contrasts",
        "formula",
        "subject",
        "batch",
        "pair",
        "blocks",
        "covariates",
        "survival",
    ],
    _OWN: [],
    "Reading the file": [field.name for field in fields(Source)],
    "Preparation": [RENAMED.get(field.name, field.name) for field in fields(Preparation)],
    "Running": ["seed", "jobs", "scheduler"],
}


class Grouped(click.Command):
    """A command whose help has a heading over each group of options."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows: dict[str, list[tuple[str, str]]] = {heading: [] for heading in _GROUPS}
        for option in self.params:
            heading = next((h for h, names in _GROUPS.items() if option.name in names), _OWN)
            if isinstance(option, click.Option) and (row := option.get_help_record(ctx)):
                rows[heading].append(row)
        for heading in filter(rows.get, rows):
            with formatter.section(heading):
                formatter.write_dl(rows[heading], col_max=24)
