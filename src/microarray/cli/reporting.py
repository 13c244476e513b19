"""What commands share at their end: saving, and the answer in the terminal."""

import shlex
import shutil
import sys
import textwrap
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from microarray.cli.running import stage
from microarray.cli.source import Source
from microarray.core.copies import describe_copies
from microarray.core.errors import InputError
from microarray.report.content import Heading, Output, answers_once
from microarray.report.folder import check_folder, table_files
from microarray.report.saving import save
from microarray.report.sections import SECTIONS

if TYPE_CHECKING:
    from microarray.report.setting import Setting
    from microarray.report.study import Analysis

# These change where and how fast a run goes, and nothing in its results.
_NOT_REPEATED = ("jobs", "scheduler", "out", "refresh")


def section_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add --only and --skip."""

    def split(_context: click.Context, _option: Any, values: tuple[str, ...]) -> list[str]:
        return [name.strip().lower() for value in values for name in value.split(",")]

    helps = {
        "--skip": "Leave these out.",
        "--only": f"Sections to make, of: {', '.join(SECTIONS)}.",
    }
    for flag, text in helps.items():
        option = click.option(flag, multiple=True, metavar="SECTION,...", callback=split, help=text)
        command = option(command)
    return command


def check_section_folder(heading: Heading, out: Path) -> None:
    """Refuse, before the file is read, a folder that could not take this section's files."""
    with stage("Starting"):
        module = heading.load()
    patterns = [*table_files(module.TABLES), *getattr(module, "FILES", ())]
    check_folder(out, _command_name(), patterns)


def deliver_section(
    heading: Heading, setting: "Setting", out: Path, source: Source, **choices: Any
) -> None:
    """Run a command that is one section with `choices` of its own: save it, and say its answer."""
    from microarray.report.sections.data import preparation_notes

    with stage(heading.title):
        section = heading.load().build(setting, **choices)
    if not section.applies:
        raise InputError(section.answer)
    said = [describe_copies(setting.copies)] if setting.copies else []
    said += [*preparation_notes(setting), *(caution.text for caution in section.cautions)]
    facts = {
        "seed": setting.run["rng"],
        "preparation": setting.prepared.steps,
        "batch": setting.options.batch,
    }
    output = Output(
        _command_name(),
        facts | {"options": choices, **section.summary},
        section.tables,
        section.pictures,
        section.files,
        lines=[*said, *filter(None, [section.answer]), *section.paragraphs],
    )
    deliver(output, out, source.file.name, source.record())
    click.echo(f"The tables and figures are in {out}.")


def _command_name() -> str:
    return str(click.get_current_context().info_name)


def deliver(output: Output, out: Path, title: str, inputs: dict[str, Any]) -> None:
    """Save `output`, with a record of what it came from, and print its lines."""
    output.summary = {"input": inputs, **output.summary}
    if output.page is not None:
        record = {"invocation": _invocation(), "files": inputs["files"]}
        output.page = replace(output.page, subject=title, **record)
    save(output, out, sys.stderr.isatty(), dpi=click.get_current_context().meta["dpi"])
    for line in output.lines:
        echo(line)


def echo(text: str) -> None:
    """Print lines that may hold text from a file."""
    click.echo("\n".join(map(_printable, text.splitlines())))


def finish(analysis: "Analysis", out: Path, title: str, inputs: dict[str, Any]) -> None:
    """Save the report, then say what it found."""
    analysis = replace(analysis, title=title, invocation=_invocation(), inputs=inputs)
    page = analysis.save(out, dpi=click.get_current_context().meta["dpi"])
    _say(analysis.description)
    _say(" ".join(analysis.preparation_notes))
    if analysis.cautions:
        click.secho("\nRead this first", bold=True)
    for caution in analysis.cautions:
        _say(caution.text, indent="  ")
    for question, _, answer in answers_once(SECTIONS, analysis.sections):
        click.secho(f"\n{question}", bold=True)
        _say(answer, indent="  ")
    if not (top := analysis.top_genes).empty:
        click.secho("\nTop genes", bold=True)
        rows = top.reset_index().to_string(
            index=False, float_format="{:.3g}".format, na_rep="", max_colwidth=28
        )
        click.echo("\n".join(f"  {_printable(row)}" for row in rows.splitlines()))
    click.echo(
        f"\nThe report is {page}. The tables are in its folder, and the figures in figures/."
    )


def _say(text: str, indent: str = "") -> None:
    width = min(100, shutil.get_terminal_size().columns)
    click.echo(
        textwrap.fill(_printable(text), width, initial_indent=indent, subsequent_indent=indent)
    )


def _printable(text: str) -> str:
    """A name from a file must not send commands to the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _invocation() -> str:
    # Folders can name people and projects.
    words = [word.name if isinstance(word, Path) else word for word in typed_options(_NOT_REPEATED)]
    return shlex.join(["microarray", _command_name(), *words, "--out", "results"])


def typed_options(skip: tuple[str, ...]) -> list[str | Path]:
    """The words that the user gave the running command, and its seed."""
    context, words = click.get_current_context(), []
    for parameter in context.command.params:
        name = str(parameter.name)
        is_default = context.get_parameter_source(name) is ParameterSource.DEFAULT
        if name not in context.params or name in skip or (is_default and name != "seed"):
            continue
        flag = parameter.opts[:1] if isinstance(parameter, click.Option) else []
        for value in context.params[name] if parameter.multiple else [context.params[name]]:
            given = () if value is True else value if parameter.nargs > 1 else [value]
            words += [*flag, *(p if isinstance(p, Path) else str(p) for p in given if p != "")]
    return words
