"""Where a data set came from."""

from typing import NamedTuple


class Download(NamedTuple):
    """A downloaded file, as a paper's methods record it."""

    name: str
    address: str
    date: str
    sha256: str

    def __str__(self) -> str:
        return (
            f"{self.name} was downloaded from {self.address} on {self.date} (SHA-256 {self.sha256})"
        )


class Origin(NamedTuple):
    """What a GEO record says of a study, and the files that were downloaded for it."""

    title: str = ""
    platform: str = ""
    organism: str = ""
    downloads: tuple[Download, ...] = ()
