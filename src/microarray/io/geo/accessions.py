"""From a GEO accession to its files."""

import html
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from microarray.core.errors import InputError, listed
from microarray.core.origin import Download, Origin
from microarray.core.parallel import Progress
from microarray.io.download import DownloadError, NotFoundError, Remote, download
from microarray.io.text import Content, opened

_FTP, _WEB = "https://ftp.ncbi.nlm.nih.gov/geo", "https://www.ncbi.nlm.nih.gov/geo"
_FOLDERS = {"GSE": "series", "GDS": "datasets", "GPL": "platforms"}
_NOT_PUBLIC = {
    r"is currently private and is scheduled to be released on ([\w ,]+)": r"is private until \1",
    "is currently private": "is private",
    "was deleted by the GEO staff": "was deleted from GEO",
    "Could not find a public or private accession": "is unknown to GEO: check the number",
}


class ChoiceError(InputError):
    """A series holds several studies or platforms. The message lists them."""


def accession(given: object, kinds: str = "GSE|GDS") -> str | None:
    """`given` in capitals, if it is an accession of these kinds and no input has that name."""
    if not re.fullmatch(rf"({kinds})[0-9]{{1,9}}", name := str(given), re.IGNORECASE | re.ASCII):
        return None
    is_input = Path(name).exists() and not Path(name, "summary.json").exists()  # or our results
    return None if is_input else name.upper()


def header(content: Content) -> dict[str, list[str]]:
    """The distinct values of the attributes above a GEO file's table, such as "series_title"."""
    found: dict[str, list[str]] = defaultdict(list)
    content.stream.seek(0)
    lines = (line for piece in content.stream for line in piece.splitlines())
    for line in takewhile(lambda line: b"_table_begin" not in line[:30], lines):
        if match := re.match(r"!(\w+)(?: = |\t)(.*)", line.decode(errors="replace")):
            cells = found[match[1].lower()] + [cell.strip('" ') for cell in match[2].split("\t")]
            found[match[1].lower()] = list(dict.fromkeys(filter(None, cells)))
    return found


def _header_of(remote: Remote) -> dict[str, list[str]]:
    with opened(remote.path) as content:
        return header(content)


@dataclass
class Geo:
    """Downloads from GEO, and keeps a record of the files that hold values or symbols."""

    refresh: bool = False
    progress: Progress = None
    downloads: list[Download] = field(default_factory=list)

    def study(self, name: str, platform: str | None) -> Path:
        """A data set's SOFT file, or a series' matrix on `platform`."""
        if name.startswith("GDS"):
            return self._kept(self._get(name, _file(name, "soft", f"{name}.soft.gz")))
        listing = Remote(f"{_folder(name)}/matrix/", f"{name}.html", rb".*_series_matrix\.txt")
        found = self._get(name, _matrix(name), listing)
        if found == listing:
            # Only the digits of a platform are taken from the listing, never a name.
            page = listing.path.read_bytes().decode(errors="replace")
            pattern = rf"{name}-(GPL[0-9]{{1,9}})_series_matrix\.txt\.gz"
            platforms = list(dict.fromkeys(re.findall(pattern, page)))
            if platforms[1:] and platform not in platforms:
                raise self._choices(name, platforms)
            chosen = platform if platforms[1:] else next(iter(platforms), None)
            found = self._get(name, _matrix(name, chosen))
        if platform is None and _subseries(about := _header_of(found)):
            raise self._choices(name, about["sample_platform_id"], about)
        return self._kept(found)

    def annotation(self, platform: str) -> Path:
        """GEO's curated annotation of a platform, or else the submitter's table."""
        curated = _file(platform, "annot", f"{platform}.annot.gz")
        submitted = Remote(_query(platform, "data"), f"{platform}.txt", rb"\s*\^", rb"_table_end")
        return self._kept(self._get(platform, curated, submitted))

    def counts(self, series: str) -> Path:
        """The reads that NCBI counted for a human RNA-seq series, by Entrez id."""
        name = f"{series}_raw_counts_GRCh38.p13_NCBI.tsv.gz"
        address = f"{_WEB}/download/?type=rnaseq_counts&acc={series}&format=file&file={name}"
        counts = Remote(address, name, rb'"?GeneID"?\t')
        return self._kept(download(counts, refresh=self.refresh, progress=self.progress))

    def origin(self, about: dict[str, list[str]], platform: str | None) -> Origin:
        """What a file's `header` says of the study, with the downloads so far."""
        title = [*about["series_title"], *about["dataset_title"], ""][0]
        kinds = "sample_organism_ch1", "dataset_sample_organism", "platform_organism"
        organisms = next(filter(None, map(about.get, kinds)), [])
        return Origin(title, platform or "", ", ".join(organisms), tuple(self.downloads))

    def _kept(self, remote: Remote) -> Path:
        self.downloads.append(remote.record())
        return remote.path

    def _get(self, name: str, *choices: Remote) -> Remote:
        try:
            return download(*choices, refresh=self.refresh, progress=self.progress)
        except DownloadError as error:
            page = error.page
            if isinstance(error, NotFoundError):  # only the record's own page says why
                try:
                    download(_brief(name), refresh=True)
                except DownloadError as refusal:
                    page = refusal.page
            words = " ".join(html.unescape(re.sub(r"<[^<>]*>", "", page)).split())
            for pattern, status in _NOT_PUBLIC.items():
                if match := re.search(pattern, words):
                    page = f"{_WEB}/query/acc.cgi?acc={name}"
                    raise NotFoundError(f"{name} {match.expand(status)}. See {page}") from None
            raise

    def _choices(
        self, name: str, platforms: list[str], about: dict[str, list[str]] | None = None
    ) -> ChoiceError:
        with suppress(DownloadError):  # the platforms alone are enough to choose from
            about = about or _header_of(download(_brief(name), refresh=self.refresh))
        lines = [": ".join([name, *about["series_title"]])] if about else []
        if parts := _subseries(about or {}):
            lines.append(f"{name} is a SuperSeries. Choose one of its series: {', '.join(parts)}.")
        lines.append(
            f"{name} has samples on {listed(platforms, 50)}. To take all those on one platform, "
            f"add --platform {platforms[0]} (in Python, platform={platforms[0]!r})."
        )
        return ChoiceError("\n".join(lines))


def has_only_reads(about: dict[str, list[str]]) -> bool:
    """Whether a series matrix is of human RNA-seq and has no rows, so that NCBI's counts serve."""
    return (
        "RNA-Seq" in about["sample_library_strategy"]
        and "Homo sapiens" in about["sample_organism_ch1"]
        and set(about["sample_data_row_count"]) <= {"0"}
    )


def _subseries(about: dict[str, list[str]]) -> list[str]:
    return re.findall(r"SuperSeries of: *(GSE\d+)", " ".join(about.get("series_relation", [])))


def _folder(name: str) -> str:
    return f"{_FTP}/{_FOLDERS[name[:3]]}/{name[:3]}{name[3:-3]}nnn/{name}"


def _file(name: str, folder: str, file: str) -> Remote:
    return Remote(f"{_folder(name)}/{folder}/{file}", file, rb"\s*[!^]")


def _matrix(series: str, platform: str | None = None) -> Remote:
    stem = series if platform is None else f"{series}-{platform}"
    return _file(series, "matrix", f"{stem}_series_matrix.txt.gz")


def _query(name: str, view: str) -> str:
    return f"{_WEB}/query/acc.cgi?targ=self&acc={name}&form=text&view={view}"


def _brief(name: str) -> Remote:
    return Remote(_query(name, "brief"), f"{name}.brief.txt", rb"\s*\^")
