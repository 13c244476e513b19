"""From a path to lines of text, however they are packed and encoded."""

import bz2
import gzip
import io
import lzma
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import charset_normalizer

from microarray.errors import InputError
from microarray.io import limits

PathLike = str | os.PathLike[str]

_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_CHUNK = 1 << 20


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

    @classmethod
    def of(cls, content: Content) -> "Text":
        size, n_lines, unbroken = 0, 1, 0
        beyond_ascii = bytearray()
        for chunk in content.chunks():
            ends = len(chunk) - len(chunk.replace(b"\n", b""))  # faster than count()
            if b"\r" in chunk:
                ends += chunk.count(b"\r") - chunk.count(b"\r\n") - chunk.count(b"\r\0\n")
            size, n_lines = size + len(chunk), n_lines + ends
            unbroken = 0 if ends else unbroken + len(chunk)
            if unbroken > limits.MOST_LINE_BYTES:
                raise InputError(f"A line is past the limit of {limits.MOST_LINE_BYTES >> 20} MiB.")
            if len(beyond_ascii) < _CHUNK and not chunk.isascii():
                beyond_ascii += b"".join(s for s in chunk.splitlines(True) if not s.isascii())
        return cls(content.stream, _encoding(content.start(), bytes(beyond_ascii)), size, n_lines)

    def lines(self) -> Iterator[str]:
        """The lines from the first, without their ends. Only one pass can be under way."""
        self.stream.seek(0)
        decoded = _Decoder(self.stream, self.encoding)
        if first := decoded.readline():
            yield first.removeprefix("\ufeff").removesuffix("\n")
        for line in decoded:
            yield line.removesuffix("\n")


class _Decoder(io.TextIOWrapper):
    def __del__(self) -> None:
        """Leave the file open for the next pass."""


@contextmanager
def opened(path: PathLike) -> Iterator[Content]:
    """Open a file. An error about what is in it gets the file's name."""
    with Path(path).open("rb") as file, named(Path(path).name):
        packed: IO[bytes] = file if file.seekable() else io.BytesIO(file.read())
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
            raise InputError("The packed file is truncated. Fetch it again.") from error
        except UnicodeError as error:
            raise InputError(f"Its text is damaged or truncated ({error}).") from error
        except (OSError, zlib.error, lzma.LZMAError) as error:
            if getattr(error, "errno", None):
                raise
            raise InputError(f"The file is damaged ({error}). Fetch it again.") from error


@contextmanager
def named(name: str) -> Iterator[None]:
    """Put `name` before the message of any `InputError`."""
    try:
        yield
    except InputError as error:
        error.args = (f"{name}: {error}",)
        raise


def _encoding(start: bytes, beyond_ascii: bytes) -> str:
    # Only UTF-16 has zero bytes in text. In other encodings, lines of ASCII tell nothing.
    wide = start.count(0) > len(start) / 8
    evidence = start if wide else beyond_ascii
    allowed = ["utf_16", "utf_16_le", "utf_16_be"] if wide else ["utf_8", "cp1252", "latin_1"]
    matches = charset_normalizer.from_bytes(
        evidence, cp_isolation=allowed, threshold=100, preemptive_behaviour=False
    )
    # Gene names are no language, so among 8-bit encodings the strictest that fits is taken.
    fitting = [name for match in matches for name in match.could_be_from_charset]
    if not fitting:
        raise InputError("It is truncated, or no text in UTF-8, UTF-16 or Windows-1252.")
    return fitting[0] if wide else min(fitting, key=allowed.index)
