"""What GEO's formats share: samples' attributes, and the choice of a platform."""

import re
import warnings
from collections import Counter

from microarray.errors import InputError, counted, listed
from microarray.io.options import Columns

Attributes = list[tuple[str, str]]
"""One sample's attributes in order, named in lower case and without ``!Sample_``."""

_ALWAYS_KEPT = ("title", "source_name")
_ABOUT_VALUES = ("data_processing", "value_definition")
_NEVER_KEPT = re.compile(
    "contact_|supplementary_file|relation|geo_accession|data_row_count|value_definition"
)
_KEY_AND_VALUE = re.compile(r"([^:]+?)\s*:(?!//)\s*(.*)", re.DOTALL)


def sample_columns(samples: list[Attributes]) -> Columns:
    """A column for each characteristic, whatever line it is on, and for attributes that vary."""
    characteristics: dict[tuple[str, int], tuple[str, list[str]]] = {}
    others: dict[str, list[str]] = {}
    for index, attributes in enumerate(samples):
        seen: Counter[str] = Counter()
        for name, value in attributes:
            name = name.removesuffix("_ch1")
            if name.startswith("characteristics"):
                for key, text in _characteristics(value):
                    key += name.removeprefix("characteristics")
                    seen[key.casefold()] += 1
                    place = key.casefold(), seen[key.casefold()]
                    if place not in characteristics:
                        characteristics[place] = key, [""] * len(samples)
                    characteristics[place][1][index] = text
            elif value and not _NEVER_KEPT.match(name):
                if name not in others:
                    others[name] = [""] * len(samples)
                others[name][index] = "; ".join(filter(None, [others[name][index], value]))
    kept = [(n, cells) for n, cells in others.items() if n in _ALWAYS_KEPT or len(set(cells)) > 1]
    return [*characteristics.values(), *kept]


def attribute(attributes: Attributes, name: str) -> str:
    return next((value for key, value in attributes if key == name), "")


def processing(samples: list[Attributes]) -> str:
    """What the records say of their values, each statement once."""
    said = (text for sample in samples for name, text in sample if name in _ABOUT_VALUES)
    return "\n".join(dict.fromkeys(filter(None, said)))


def choose_platform(platforms: list[str], wanted: str | None) -> str:
    """The platform to read, given each sample's."""
    counts = Counter(platforms)
    if wanted in counts or (len(counts) == 1 and (wanted is None or "" in counts)):
        return wanted if wanted and wanted in counts else platforms[0]
    known = ", ".join(f"{name} ({counted(size, 'sample')})" for name, size in counts.items())
    problem = "Its samples are on several platforms" if wanted is None else f"{wanted} is not among"
    raise InputError(
        f"{problem}: {known}. Choose one, as in --platform {platforms[0]} "
        f"(in Python, platform={platforms[0]!r})."
    )


def no_table(files: list[str]) -> InputError:
    names = [name.rpartition("/")[2] for name in files if name and name != "NONE"]
    return InputError(
        "This GEO record has no expression table, as is usual for RNA-seq series. Its values are "
        f"in the supplementary files{f' ({listed(names, 3)})' if names else ''} on its GEO page: "
        "read that table, and give this file as its sample sheet."
    )


def note_lost_rows(stated: list[str], found: int) -> None:
    """GEO's counts of rows describe its own copy, which a user may have cut down on purpose."""
    most = max((int(count) for count in stated if re.fullmatch("[0-9]{1,18}", count)), default=0)
    if found < most:
        warnings.warn(
            f"The file's header says there are {counted(most, 'row')}, but it has {found:,}.",
            stacklevel=2,
        )


def _characteristics(cell: str) -> list[tuple[str, str]]:
    """Older records put several pairs in one cell, or leave out the key."""
    parts = [part.strip() for part in cell.split(";") if part.strip()]
    if not all(": " in part for part in parts):
        parts = [cell]
    matches = [(_KEY_AND_VALUE.fullmatch(part), part) for part in parts]
    return [(match[1], match[2]) if match else ("characteristics", part) for match, part in matches]
