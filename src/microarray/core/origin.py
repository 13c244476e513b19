"""Where a data set came from."""

from collections.abc import Mapping
from typing import NamedTuple

from microarray.core.arrays import Floats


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
    """What a GEO record says of a study, what was downloaded, and what was done to raw files."""

    title: str = ""
    platform: str = ""
    organism: str = ""
    downloads: tuple[Download, ...] = ()
    methods: str = ""
    # By two-colour array: up to 10,000 spots' A, and their M before and after normalisation.
    ma_values: Mapping[str, Floats] | None = None
