"""The ``microarray`` command. Each subcommand is the `command` of the module of its name."""

import codecs
import ctypes
import gc
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import click

from microarray.core.errors import InputError
from microarray.core.parallel import worker_count
from microarray.report.drawing_process import OWN_ENVIRONMENT, drawing_processes

# Said here, so that --help need not load every command's libraries.
COMMANDS = {
    "analyze": "Analyse a file or a GEO accession, and write a report.",
    "demo": "Run `analyze` on the bundled leukemia data.",
    "info": "Show the shape, scale and groups of a file or a GEO accession.",
    "convert": "Write a file as TSV, CSV, GCT or h5ad.",
    "discover": "Search for classes among the samples.",
    "cluster": "Cluster samples and genes, and draw the heat map.",
    "classify": "Test a classifier, and save it as a model.",
    "predict": "Classify new samples with a saved model.",
    "meta": "Combine one comparison over several studies.",
}
_DRAWING_COMMANDS = set(COMMANDS) - {"info", "convert"}
_OWN_PROCESS = "own process"  # the context's `obj`, where the command is the whole program
_SIGNS = str.maketrans({"≤": "<=", "≥": ">=", "−": "-", "–": "-", "×": "x", "…": "..."})
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # in malloc.h


class _Commands(click.Group):
    """Imports a subcommand only when it is used, and turns errors into one message."""

    def main(self, args: Sequence[str] | None = None, *more: Any, **options: Any) -> Any:
        """A program that calls a command gives `args`, and its process is left as it is."""
        if args is not None:
            return super().main(args, *more, **options)
        _take_over_process()
        try:
            return super().main(args, *more, obj=_OWN_PROCESS, **options)
        finally:
            gc.freeze()  # The exit need not go through every object.

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        """The second process starts here, so that both load their libraries at once."""
        if ctx.obj == _OWN_PROCESS and args[0] in _DRAWING_COMMANDS:
            count = int(_has_second_core(args[1:]))
            ctx.with_resource(drawing_processes(count, owns_process=True))
        return super().resolve_command(ctx, args)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"{__name__}.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        codecs.register_error(__name__, _spelled_out)
        for stream in sys.stdout, sys.stderr:
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors=__name__)
        try:
            with warnings.catch_warnings():
                warnings.showwarning = _show_note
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


def _has_second_core(args: list[str]) -> bool:
    """Whether a command with these words will work on several cores. It checks them itself."""
    options: list[click.Parameter] = [
        click.Option(["--jobs"], type=click.IntRange(1)),
        click.Option(["--help", "-h"], is_flag=True),
    ]
    reader = click.Command(None, params=options, add_help_option=False)
    given = reader.make_context(None, args, resilient_parsing=True, ignore_unknown_options=True)
    return not given.params["help"] and worker_count(given.params["jobs"]) > 1


def _take_over_process() -> None:
    """All that the command sets for the whole process, and the library must not."""
    os.environ.update(OWN_ENVIRONMENT)  # before NumPy and Matplotlib load
    # A stream that was closed is None, and the next file to be opened would take its place.
    for name in "stdin", "stdout", "stderr":
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "r+", encoding="utf-8"))  # noqa: PTH123, SIM115
    # Like Ctrl-C, `kill` then leaves no drafts behind. Under nohup, SIGHUP stays ignored.
    for number in signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM):
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, lambda number, _frame: sys.exit(128 + number))
    # Imports and figures make millions of objects, and by default each 700 start a collection.
    gc.set_threshold(1_000_000)
    # glibc gives each thread a heap of its own, and each keeps tens of megabytes that are free.
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        libc.mallopt(_M_ARENA_MAX, 1)
        # Arrays of some megabytes come and go, and the system is slow to hand out their pages anew.
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 64 << 20)


def _spelled_out(error: UnicodeError) -> tuple[str, int]:
    """Windows writes to a file or a pipe in a code page that has no ≤."""
    assert isinstance(error, UnicodeEncodeError)
    text = error.object[error.start : error.end].translate(_SIGNS)
    return text.encode("ascii", "backslashreplace").decode(), error.end


def _show_note(message: object, *_: object, **__: object) -> None:
    from tqdm import tqdm

    tqdm.write(f"Note: {message}", sys.stderr)  # above any bar


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="microarray-core", prog_name="microarray")
def main() -> None:
    """Gene-expression analysis, from a file of genes by samples to an answer."""
