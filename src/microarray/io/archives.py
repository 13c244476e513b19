"""The files of one kind in a folder, a tar or a zip. Archives are read in place."""

import bz2
import io
import re
import tarfile
import zipfile
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from microarray.core.errors import InputError, listed
from microarray.io import limits
from microarray.io.text import Content, named, opened, unpacked

# What packing, a shortcut or an unfinished download adds to a file's name.
_ADDED = r"(\.(gz|bz2|xz|z|zip|7z|zst|rar|lnk|part|partial|crdownload))*"
_PIECE = 1 << 14  # zipfile unpacks all the LZMA that it reads, however large that turns out
_DAMAGE = tarfile.TarError, zipfile.BadZipFile, ValueError, OverflowError, RuntimeError

Entries = Iterator[tuple[str, int, IO[bytes] | None]]
"""Each file's path, stated size and content. A link has no content."""


class Kind(NamedTuple):
    """Files are told by their content; one that has the `ending` has to be of the kind."""

    ending: str
    recognises: Callable[[bytes], bool]
    if_none: str = ""  # the refusal, if a folder or archive has to hold one


class Member(NamedTuple):
    name: str  # without its folders
    data: bytes  # which may still be gzipped
    place: str = ""  # for messages

    @contextmanager
    def opened(self) -> Iterator[Content]:
        with named(self.name + self.place), unpacked(io.BytesIO(self.data)) as content:
            yield content

    def is_of(self, kind: Kind) -> bool:
        return _is_named(self.name, kind) or _holds(self.data, kind)


def is_collection(path: Path) -> bool:
    """Whether it is a folder or an archive."""
    return may_hold(path, Kind("", lambda _: False))


def may_hold(path: Path, kind: Kind) -> bool:
    """Whether it is a file of the kind, or else a folder or an archive."""
    if not path.is_file():  # a pipe can be read only once
        return path.is_dir()
    with opened(path) as content:
        return kind.recognises(content.start()) or _is_tar(content.start()) or _is_zip(content)


def sample_names(files: list[str], kind: Kind) -> list[str]:
    samples = [_sample_name(file, kind) for file in files]
    counts = Counter(samples)
    if repeated := [file for file, name in zip(files, samples, strict=True) if counts[name] > 1]:
        raise InputError(f"The scans {listed(repeated)} would share a name. Rename or remove one.")
    return samples


def _sample_name(file: str, kind: Kind) -> str:
    return re.sub(rf"(\.{kind.ending})?(\.(gz|bz2|xz))?$", "", file, count=1, flags=re.I) or file


def ways_to_name(files: list[str], kind: Kind) -> list[list[str]]:
    """The ways in which a sheet may name the files' samples, the usual one first."""
    samples = sample_names(files, kind)
    return [
        samples,
        files,
        [re.sub(r"\.(gz|bz2|xz)$", "", file, flags=re.IGNORECASE) for file in files],
        [f"{file}.gz" for file in files],
        [re.sub(r"^(GSM\d+).*", r"\1", name, flags=re.IGNORECASE) for name in samples],
    ]


def members(
    paths: Iterable[Path], kind: Kind, only_starts: bool = False
) -> Generator[Member, None, None]:
    """In one pass, so that a compressed archive is unpacked once. A lone file is its own member."""
    for path in paths:
        if path.is_dir():
            with named(path.resolve().name):
                yield from _of_kind(_files(path), kind, "", only_starts)
            continue
        with opened(path) as content, _damage_reported():
            if _is_tar(content.start()):
                yield from _of_kind(
                    _tar_members(content), kind, f", in the tar archive {path.name}", only_starts
                )
            elif _is_zip(content):
                yield from _of_kind(
                    _zip_members(content), kind, f", in the zip archive {path.name}", only_starts
                )
            else:
                limits.check_limit(content.packed_size, limits.MOST_RAW_FILE_BYTES, "bytes")
                yield Member(path.name, path.read_bytes())


def _holds(data: bytes, kind: Kind) -> bool:
    """Whether bytes, which may be packed, are the start of a file of this kind."""
    with suppress(InputError), unpacked(io.BytesIO(data)) as content:
        return kind.recognises(content.start())
    return False


def _is_tar(start: bytes) -> bool:
    return start[257:262] == b"ustar" and start[262:263] in b"\0 " and b"\0" in start[:257]


def _is_zip(content: Content) -> bool:
    """A workbook is a zip too."""
    if not content.start().startswith((b"PK\3\4", b"PK\5\6")):
        return False
    try:
        names = zipfile.ZipFile(content.stream).namelist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError):
        return re.search(rb"\.xml|\.rels|xl/|docProps|mimetype", content.start()[:200]) is None
    return not any(name.startswith("xl/") for name in names)


def _files(folder: Path) -> Entries:
    for path in sorted(folder.iterdir()):
        if path.is_file():
            with path.open("rb") as file:
                yield path.name, path.stat().st_size, file
        elif not path.is_dir():
            yield path.name, 0, None


def _tar_members(content: Content) -> Entries:
    content.stream.seek(0)
    with tarfile.open(fileobj=content.stream, mode="r:") as archive:
        for member in (member for member in archive if not member.isdir()):
            limits.check_unpacked(member.offset_data + member.size, content.packed_size)
            is_plain = member.isfile() and not member.issparse()
            yield member.name, member.size, archive.extractfile(member) if is_plain else None
        # tarfile takes a cut between two members, or a damaged header, for the end.
        content.stream.seek(archive.offset)
        if content.stream.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError("it has no end mark")


def _zip_members(content: Content) -> Entries:
    with zipfile.ZipFile(content.stream) as archive:
        members = [member for member in archive.infolist() if member.filename[-1:] != "/"]
        limits.check_unpacked(sum(member.file_size for member in members), content.packed_size)
        for member in members:
            size, is_bzip2 = member.file_size, member.compress_type == zipfile.ZIP_BZIP2
            if is_bzip2:  # zipfile would unpack it without bound, so take it as it is stored
                member.compress_type, member.file_size = zipfile.ZIP_STORED, member.compress_size
                del member.CRC
            with archive.open(member) as file:
                yield member.filename, size, bz2.BZ2File(file) if is_bzip2 else file


@contextmanager
def _damage_reported() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (*_DAMAGE, OSError, MemoryError) as error:
        raise InputError(
            f"The archive is cut off or damaged ({error}). Download it again."
        ) from error


def _is_named(name: str, kind: Kind) -> bool:
    return re.search(rf"\.{kind.ending}{_ADDED}$", name, re.IGNORECASE) is not None


def _of_kind(entries: Entries, kind: Kind, place: str, only_starts: bool) -> Iterator[Member]:
    has_none = True
    for path, size, file in entries:
        name = PurePosixPath(path.replace("\\", "/")).name
        is_named = _is_named(name, kind)
        if name.startswith(".") or not (file or is_named):  # macOS adds hidden files to archives
            continue
        with named(name), _damage_reported():
            if file is None:
                raise InputError("It is a link that can't be followed. Put the file in its place.")
            pieces = islice(iter(partial(file.read, _PIECE), b""), size // _PIECE + 1)
            start = b"".join(islice(pieces, 4))
            if start.startswith(b"BZh"):  # nothing unpacks before the first block's end
                start += b"".join(islice(pieces, 60))
            if not is_named and not _holds(start, kind):
                continue
            limits.check_limit(size, limits.MOST_RAW_FILE_BYTES, "bytes")
            data = start if only_starts else b"".join([start, *pieces])
            if not only_starts and len(data) != size:
                raise zipfile.BadZipFile("a file's size is not as stated")
        has_none = False
        yield Member(name, data, place)
    if has_none and kind.if_none:
        raise InputError(kind.if_none)
