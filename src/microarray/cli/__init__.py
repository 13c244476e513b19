"""The ``microarray`` command. Each subcommand is the `command` of the module of its name."""

import io
import sys
import warnings
from importlib import import_module
from typing import Any

import click

from microarray.core.errors import InputError

COMMANDS = ("analyze", "demo", "info", "convert", "discover", "cluster", "classify", "predict")


class _Commands(click.Group):
    """Imports a subcommand only when it is used, and turns errors into one message."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"{__name__}.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            # A pipe on Windows has no ≤, and that must not fail a finished run.
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda note, *_, **__: click.echo(f"Note: {note}", err=True)
                return super().invoke(ctx)
        except InputError as error:
            raise click.ClickException(str(error)) from error
        except BrokenPipeError:
            raise
        except OSError as error:
            place = f": {error.filename}" if error.filename else ""
            raise click.ClickException(f"{error.strerror or error}{place}") from error
        except MemoryError as error:
            raise click.ClickException(f"Out of memory. {error}") from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="microarray-core", prog_name="microarray")
def main() -> None:
    """Gene-expression analysis, from a file of genes by samples to an answer."""
