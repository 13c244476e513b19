"""From a path to lines of text, however they are packed and encoded."""

import bz2
import io
import lzma
import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain, filterfalse
from pathlib import Path
from typing import IO, Any

import chardet
import numpy as np
from isal import igzip
from isal.igzip_lib import IsalError

from microarray.core.errors import InputError
from microarray.core.parallel import Progress, progress_reporter
from microarray.io import limits

PathLike = str | os.PathLike[str]

_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": igzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_CHUNK = 1 << 20
_PIECE = 1 << 16  # Its lines stay in the cache until they are used.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
# Bytes that Windows-1252 lacks or never uses, and runs of accents: Shift JIS, GBK or Cyrillic.
_NOT_WESTERN = re.compile(
    rb"[\x81\x83\x8d\x8f\x90\x9d]|[\xc0-\xff]{3}|([\x80-\xff])(?!\1)[\x80-\xff]{3}"
)


@dataclass(frozen=True)
class Content:
    """A file's bytes, unpacked. They can be gone through several times."""

    stream: IO[bytes]
    packed_size: int

    def start(self) -> bytes:
        self.stream.seek(0)
        return self.stream.read(4096)

    def chunks(self) -> Iterator[bytes]:
        """All of it, in pieces that end with a line feed where there is one."""
        self.stream.seek(0)
        size = 0
        while chunk := self.stream.read(_CHUNK) + self.stream.readline(_CHUNK):
            size += len(chunk)
            limits.check_unpacked(size, self.packed_size)
            yield chunk


@dataclass(frozen=True)
class Text:
    """Lines of text, and enough of their extent to refuse them or to make room for them."""

    stream: IO[bytes]
    encoding: str
    size: int
    most_lines: int
    sheet_column: int | None = None  # of a worksheet: the column that its cells start in
    on_read: Callable[[int], object] = lambda _: None  # is told how far a pass has come

    @classmethod
    def of(cls, content: Content) -> "Text":
        size, n_lines, unbroken = 0, 1, 0
        sample = b""  # the start, and the first chunk beyond ASCII
        for chunk in content.chunks():
            ends = chunk.count(b"\n")
            if b"\r" in chunk:
                ends += _lone_returns(chunk)
            size, n_lines = size + len(chunk), n_lines + ends
            first_end = re.search(rb"[\r\n]", chunk)
            unbroken += first_end.start() if first_end else len(chunk)
            if unbroken > limits.MOST_LINE_BYTES:
                raise InputError(f"A line is past the limit of {limits.MOST_LINE_BYTES >> 20} MiB.")
            if first_end:
                unbroken = len(chunk) - 1 - max(chunk.rfind(b"\n"), chunk.rfind(b"\r"))
            if not sample or (not chunk.isascii() and sample.isascii()):
                sample += chunk
        sample = sample[:_PIECE] if sample.isascii() else sample
        found = chardet.detect(sample, max_bytes=len(sample), include_encodings=_ENCODINGS)
        encoding = found["encoding"]
        is_geo = sample.startswith((b"!", b"^"))  # Its records are English, and may mix encodings.
        accented = filterfalse(bytes.isascii, sample.split(b"\n"))
        is_foreign = "1252" in (encoding or "") and any(map(_NOT_WESTERN.search, accented))
        if encoding is None or (is_foreign and not is_geo):
            raise InputError(
                "It is damaged, or not text in UTF-8, UTF-16 or Windows-1252. If it is in another "
                "encoding, such as Shift JIS, save it as UTF-8."
            )
        return cls(content.stream, encoding, size, n_lines)

    def lines(self) -> Iterator[str]:
        """The lines from the first, without their ends. Only one pass can be under way."""
        self.stream.seek(0)
        decoded = _Decoder(self.stream, self.encoding, "backslashreplace")

        def pieces() -> Iterator[list[str]]:
            text = decoded.readline().removeprefix("\ufeff")
            while text:
                yield text.removesuffix("\n").split("\n")
                self.on_read(self.stream.tell())
                text = decoded.read(_PIECE) + decoded.readline()

        return chain.from_iterable(pieces())


def _lone_returns(chunk: bytes) -> int:
    """How many carriage returns no line feed follows, also in UTF-16."""
    codes = np.frombuffer(chunk + b"  ", np.uint8)
    after = np.flatnonzero(codes == 13) + 1
    return int(np.count_nonzero(codes[after + (codes[after] == 0)] != 10))


@contextmanager
def followed(text: Text, progress: Progress) -> Iterator[Text]:
    """`text`, whose furthest pass is reported."""
    furthest = 0

    def on_read(place: int) -> None:
        nonlocal furthest
        if furthest < min(place, text.size):
            report(furthest := min(place, text.size))

    with progress_reporter(progress, text.size, "Rows") as report:
        yield replace(text, on_read=on_read)
        on_read(text.size)


class _Decoder(io.TextIOWrapper):
    def __del__(self) -> None:
        """Leave the file open for the next pass."""


@contextmanager
def opened(path: PathLike) -> Iterator[Content]:
    """Open a file. An error about what is in it gets the file's name."""
    with (
        Path(path).open("rb") as file,
        named(Path(path).name),
        unpacked(file if file.seekable() else io.BytesIO(file.read())) as content,
    ):
        yield content


@contextmanager
def unpacked(packed: IO[bytes]) -> Iterator[Content]:
    size = packed.seek(0, os.SEEK_END)
    start = Content(packed, size).start()
    packed.seek(0)
    unpack = next((f for magic, f in _UNPACKERS.items() if start.startswith(magic)), None)
    try:
        content = Content(unpack(packed) if unpack else packed, size)
        if not content.start():
            raise InputError("The file is empty.")
        yield content
    except EOFError as error:
        raise InputError("The packed file is truncated. Download it again.") from error
    except UnicodeError as error:
        raise InputError(f"Its text is damaged or truncated ({error}).") from error
    except (OSError, zlib.error, IsalError, lzma.LZMAError) as error:  # type: ignore[misc]
        if getattr(error, "errno", None):
            raise
        raise InputError(f"The file is damaged ({error}). Download it again.") from error


@contextmanager
def named(name: str) -> Iterator[None]:
    """Put `name` before the message of any `InputError`."""
    try:
        yield
    except InputError as error:
        error.args = (f"{name}: {error}",)
        raise
