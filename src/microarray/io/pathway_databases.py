"""Reactome's and WikiPathways' gene sets, downloaded in their current releases."""

import re

from microarray.io.download import DownloadError, Remote, download

_HUMAN = "Homo_sapiens"
_REACTOME = "https://reactome.org/download/current/ReactomePathways.gmt.zip"
_WIKIPATHWAYS = "https://data.wikipathways.org/current/gmt/"


def reactome(organism: str, refresh: bool) -> Remote:
    """Reactome publishes gene sets for humans only."""
    return download(
        Remote(_REACTOME, "ReactomePathways.gmt.zip", b"PK", b"PK\5\6"), refresh=refresh
    )


def wikipathways(organism: str, refresh: bool) -> Remote:
    """The sets of an organism such as "Mus musculus" or, where there are none, the human ones."""
    species = organism.replace(" ", "_") if re.fullmatch("[A-Za-z ]+", organism) else _HUMAN
    listing = Remote(_WIKIPATHWAYS, "wikipathways.html", rb".*wikipathways-[0-9]{8}-gmt-")
    # Only the digits of a date are taken from the listing, never a name.
    find_dates = re.compile(rf"wikipathways-([0-9]{{8}})-gmt-{species}\.gmt".encode()).findall
    cached = " ".join(path.name for path in listing.path.parent.glob("wikipathways-*.gmt"))
    if refresh or not (dates := find_dates(cached.encode())):
        # The files of an earlier listing are no longer where it says.
        is_old = listing.path.is_file() and bool(find_dates(listing.path.read_bytes()))
        dates = find_dates(download(listing, refresh=refresh or is_old).path.read_bytes())
    if not dates and species != _HUMAN:
        return wikipathways("", refresh)
    if not dates:
        raise DownloadError(f"{_WIKIPATHWAYS} lists no human gene sets. Give a GMT file instead.")
    name = f"wikipathways-{max(dates).decode()}-gmt-{species}.gmt"
    return download(Remote(_WIKIPATHWAYS + name, name, rb"[^\t<]+\t[^\t]*\t"), refresh=refresh)
