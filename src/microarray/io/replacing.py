"""Writing files so that they change whole or not at all."""

import os
import re
import shutil
import socket
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from secrets import token_hex

import psutil

from microarray.core.errors import InputError, listed

_PREFIX = ".microarray-"
_HOST = f"{zlib.crc32(os.fsencode(socket.gethostname())):08x}"
_OWNER = re.compile(r"\.microarray-(?P<host>[0-9a-f]{8})-(?P<pid>\d{1,9})-[0-9a-f]{8}")
_DAY = 24 * 3600


@contextmanager
def replaced_whole(paths: list[Path]) -> Iterator[list[Path]]:
    """Drafts of files of one folder, which take their places once all are written."""
    if folders := [path.name for path in paths if path.is_dir()]:
        raise InputError(f"{listed(folders)} is a folder. Give the name of a file.")
    if not paths[0].parent.is_dir():
        raise InputError(f"There is no folder {str(paths[0].parent)!r}.")
    check_closed(paths)
    with drafts_in(paths[0].parent) as drafts:
        yield [drafts / path.name for path in paths]
        put_in_place(drafts, [path.name for path in paths])


def check_closed(paths: Iterable[Path]) -> None:
    """Windows replaces no file that a program has open. It won't rename one to itself either."""
    held = []
    for path in filter(os.path.lexists, paths):
        try:
            path.rename(path)
        except PermissionError:
            held.append(path.name)
    if held:
        raise InputError(
            f"{listed(sorted(held))} can't be replaced. If another program, such as Excel, has it "
            "open, close it there and run this again."
        )


@contextmanager
def drafts_in(folder: Path) -> Iterator[Path]:
    """A hidden folder for drafts. It goes however the work ends, as do those of killed runs."""
    for left in folder.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if _is_abandoned(left):
                shutil.rmtree(left)
    work = folder / f"{_PREFIX}{_HOST}-{os.getpid()}-{token_hex(4)}"
    try:
        # Not mkdtemp, whose private mode the drafts would take with them on some systems.
        (work / "new").mkdir(parents=True)
        yield work / "new"
    except OSError as error:
        if error.errno and str(error.filename or work).startswith(str(work)):
            error.filename, error.filename2 = str(folder), None
        raise
    finally:
        shutil.rmtree(work, ignore_errors=True)


def put_in_place(drafts: Path, names: Iterable[str], outdated: Iterable[str] = ()) -> None:
    """Move these drafts out to their folder, and its `outdated` files away: all, or none."""
    names, work, folder = list(names), drafts.parent, drafts.parent.parent
    if len(names) == 1 and not outdated:
        (drafts / names[0]).replace(folder / names[0])  # whole by itself, even in a power cut
        return
    gone = [name for name in sorted({*names, *outdated}) if os.path.lexists(folder / name)]
    moves = [(folder / name, work / str(number)) for number, name in enumerate(gone)]
    moves += [(drafts / name, folder / name) for name in names]
    with ExitStack() as undo:
        for source, target in moves:
            undo.callback(_move_back, source, target)  # first, since Ctrl-C may follow the move
            source.replace(target)
        undo.pop_all()


def _move_back(source: Path, target: Path) -> None:
    if not os.path.lexists(source) and os.path.lexists(target):
        target.replace(source)


def _is_abandoned(work: Path) -> bool:
    owner = _OWNER.fullmatch(work.name)
    if owner is None:
        return all(path.name == "new" for path in work.iterdir())
    if owner["host"] == _HOST:
        return not psutil.pid_exists(int(owner["pid"]))
    return time.time() - work.stat().st_mtime > _DAY  # Another machine may still be writing.
