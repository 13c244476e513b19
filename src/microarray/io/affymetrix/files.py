"""The scans among files, in folders and in archives. Archives are read in place."""

import io
import re
import tarfile
import zipfile
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from microarray.core.errors import InputError
from microarray.io import limits
from microarray.io.affymetrix import cel
from microarray.io.text import Content, named, opened, unpacked

_ENDINGS = re.compile(r"(\.cel)?(\.(gz|bz2|xz))?$", re.IGNORECASE)


class Member(NamedTuple):
    name: str  # without its folders
    data: bytes  # which may still be gzipped
    place: str = ""

    @property
    def label(self) -> str:
        return f"{self.name}, in {self.place}" if self.place else self.name


def hold_scans(path: Path) -> bool:
    """Whether it is a scan, or else a folder or an archive, which are read for nothing else."""
    if not path.is_file():  # a pipe can be read only once
        return path.is_dir()
    with opened(path) as content:
        return cel.recognises(content.start()) or _is_tar(content.start()) or _is_zip(content)


def scans_in(paths: Iterable[Path]) -> Generator[Member, None, None]:
    """One pass, so that a compressed archive is unpacked once."""
    for path in paths:
        if path.is_dir():
            with named(path.resolve().name):
                yield from _only_scans(_files(path), "")
            continue
        with opened(path) as content:
            if _is_tar(content.start()):
                yield from _only_scans(_tar_members(content), f"the tar archive {path.name}")
            elif _is_zip(content):
                yield from _only_scans(_zip_members(content), f"the zip archive {path.name}")
            else:
                limits.check_limit(content.packed_size, limits.MOST_AFFYMETRIX_BYTES, "bytes")
                yield Member(path.name, path.read_bytes())


def read_scan(member: Member) -> cel.Scan:
    with named(member.label), unpacked(io.BytesIO(member.data)) as content:
        return cel.read(content)


def sample_name(file: str) -> str:
    return _ENDINGS.sub("", file, count=1) or file


def ways_to_name(files: list[str]) -> list[list[str]]:
    """The ways in which a sheet may name the samples, the usual one first."""
    return [
        [sample_name(file) for file in files],
        files,
        [re.sub(r"\.(gz|bz2|xz)$", "", file, flags=re.IGNORECASE) for file in files],
        [f"{file}.gz" for file in files],
        [re.sub(r"^(GSM\d+).*", r"\1", sample_name(f), flags=re.IGNORECASE) for f in files],
    ]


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


def _files(folder: Path) -> Iterator[tuple[str, int, IO[bytes]]]:
    for path in sorted(folder.iterdir()):
        if path.is_file():
            with path.open("rb") as file:
                yield path.name, path.stat().st_size, file


def _tar_members(content: Content) -> Iterator[tuple[str, int, IO[bytes]]]:
    content.stream.seek(0)
    try:
        with tarfile.open(fileobj=content.stream, mode="r:") as archive:
            for member in archive:
                limits.check_unpacked(member.offset_data + member.size, content.packed_size)
                if (
                    member.isfile()
                    and not member.issparse()
                    and (file := archive.extractfile(member))
                ):
                    yield member.name, member.size, file
            # tarfile takes a cut between two members, or a damaged header, for the end.
            content.stream.seek(archive.offset)
            if content.stream.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                raise tarfile.ReadError("it has no end mark")
    except (tarfile.TarError, ValueError, OverflowError, MemoryError) as error:
        raise _damaged(error) from error


def _zip_members(content: Content) -> Iterator[tuple[str, int, IO[bytes]]]:
    try:
        with zipfile.ZipFile(content.stream) as archive:
            members = archive.infolist()
            limits.check_unpacked(sum(m.file_size for m in members), content.packed_size)
            for member in members:
                with archive.open(member) as file:
                    yield member.filename, member.file_size, file
    except (zipfile.BadZipFile, RuntimeError, ValueError, OSError) as error:
        raise _damaged(error) from error


def _damaged(error: Exception) -> InputError:
    if isinstance(error, InputError):
        return error
    return InputError(f"The archive is cut off or damaged ({error}). Fetch it again.")


def _only_scans(files: Iterable[tuple[str, int, IO[bytes]]], place: str) -> Iterator[Member]:
    """What is a scan is told from its content; what is named like one has to be one."""
    n_scans = 0
    for path, size, file in files:
        name = PurePosixPath(path.replace("\\", "/")).name
        if name.startswith("."):  # as macOS adds to archives
            continue
        try:
            start = file.read(1 << 16)
            if not re.search(r"\.cel(\.\w+)?$", name, re.IGNORECASE) and not _is_scan(start):
                continue
            limits.check_limit(size, limits.MOST_AFFYMETRIX_BYTES, "bytes")
            data = start + file.read()
        except (tarfile.TarError, zipfile.BadZipFile, InputError) as error:
            raise InputError(f"{name}: {_damaged(error)}") from error
        n_scans += 1
        yield Member(name, data, place)
    if not n_scans:
        raise InputError(
            "It holds no CEL files, the only raw scans that are read. Give the series matrix, or "
            "another table of expression values."
        )


def _is_scan(start: bytes) -> bool:
    try:
        with unpacked(io.BytesIO(start)) as content:
            return cel.recognises(content.start())
    except InputError:
        return False
