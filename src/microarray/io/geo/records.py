"""What GEO's formats share: samples' attributes, and the choice of a platform."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace

import numpy as np

from microarray.core.arrays import Bools
from microarray.core.errors import InputError, counted, listed, note
from microarray.io import dye_swaps
from microarray.io.options import Columns, Found, Options

_ALWAYS_KEPT = ("title", "source_name", "source_name_ch2")
_NEVER_KEPT = re.compile(
    "contact_|supplementary_file|relation|geo_accession|data_row_count|value_definition"
)
# A key ends at the first colon outside brackets that a space follows, or else at one that is in
# no address, time or ratio.
_KEY_AND_VALUE = [
    re.compile(r"((?>\([^()]{0,99}\)|\[[^\[\]]{0,99}\]|.)+?)" + end + r"\s*(.*)", re.DOTALL)
    for end in (r":(?=\s|$)", r":(?!//)(?!(?<=\b\d:)\d|(?<=\b\d\d:)\d)")
]
# What numbers the replicates in titles, from the surest to the most general.
_REPLICATE = [
    r"((bio|tech)[a-z]*[ _.-]*)?(?<![a-z])(bio|tech)?(rep(l|licate)?|[bt]?r(?=\d))[ _.#-]*"
    r"(\d+|[a-z]|[ivx]+)(?![a-z\d])",
    r"(?<![a-z])(patient|subject|donor|mouse|rat|animal|plant|sample|array|exp(eriment)?)"
    r"[ _.#-]*\d+",
    r"(\d+[a-z]?|(?<![a-z])([a-f]|[ivx]+))\W*$",
    r"^\d+|\(.*\)|\[.*\]",
    r"(?<![a-z\d])\d+(?![a-z\d])",
]


@dataclass
class Entity:
    """A record such as ``^SAMPLE = GSM1``. Attributes are in lower case, without ``!Sample_``."""

    kind: str
    name: str
    attributes: list[tuple[str, str]] = field(default_factory=list)

    def __getitem__(self, name: str) -> str:
        return next(iter(self.all(name)), "")

    def all(self, *names: str) -> list[str]:
        return [value for name, value in self.attributes if name in names]


def series(found: Found, samples: list[Entity], options: Options) -> Found:
    """The samples of one platform, with the test in channel 1 and on top of each ratio."""
    statements = (text for s in samples for text in s.all("data_processing", "value_definition"))
    said = "\n".join(dict.fromkeys(filter(None, statements)))
    if (materials := _materials(samples)) is not None:
        dyes = [sample["label_ch1"] for sample in samples]
        account = replace(found, processing=f"{said}\n{options.dye_swaps}")
        if swaps := dye_swaps.turned(account, materials, dyes):
            found = replace(found, values=swaps[0])
            _put_in_order(samples, swaps[1], dyes)
    columns, platform = sample_columns(samples), samples[0]["platform_id"] or None
    return replace(found, sample_columns=columns, platform_id=platform, processing=said)


def with_test_first(samples: list[Entity], statement: str) -> Columns:
    """The columns for raw two-colour arrays: channel 1 describes the test, whose dye is given."""
    if (materials := _materials(samples)) is not None:
        swapped = dye_swaps.reference_first(materials, statement)
        _put_in_order(samples, swapped, [sample["label_ch1"] for sample in samples])
    dyes = [sample["label_ch1"] for sample in samples]
    return [*sample_columns(samples), (dye_swaps.TEST_DYE, dyes)]


def sample_columns(samples: list[Entity]) -> Columns:
    """A column for each characteristic, whatever line it is on, and for attributes that vary."""
    characteristics: dict[tuple[str, int], tuple[str, list[str]]] = {}
    others: dict[str, list[str]] = defaultdict(lambda: [""] * len(samples))
    for index, sample in enumerate(samples):
        seen: Counter[str] = Counter()
        for name, value in sample.attributes:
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
                others[name][index] = "; ".join(filter(None, [others[name][index], value]))
    kept = [(n, cells) for n, cells in others.items() if n in _ALWAYS_KEPT or len(set(cells)) > 1]
    stated = list(characteristics.values())
    return stated + kept + _title_groups(others.get("title", []), stated)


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


def row_count(stated: str) -> int:
    return int(stated) if re.fullmatch("[0-9]{1,18}", stated) else 0


def note_lost_rows(stated: list[str], found: int) -> None:
    """GEO's counts of rows describe its own copy, which a user may have cut down on purpose."""
    most = max(map(row_count, stated), default=0)
    if found < most:
        note(f"The file's header says there are {counted(most, 'row')}, but it has {found:,}.")


def _characteristics(cell: str) -> list[tuple[str, str]]:
    """Older records put several pairs in one cell, or leave out the key."""
    parts = [part.strip() for part in cell.split(";") if part.strip()]
    if not all(": " in part for part in parts):
        parts = [cell]
    return [_key_and_value(part) for part in parts]


def _key_and_value(text: str) -> tuple[str, str]:
    match = next(filter(None, (form.fullmatch(text) for form in _KEY_AND_VALUE)), None)
    return (match[1].strip(), match[2]) if match else ("characteristics", text)


def _title_groups(titles: list[str], columns: Columns) -> Columns:
    """Titles without their replicates' numbers, if that gives groups which `columns` lack."""
    stems = [title[:500] for title in titles]
    for pattern in _REPLICATE:
        stems = [re.sub(pattern, " ", stem, flags=re.IGNORECASE) for stem in stems]
        stems = [re.sub(r"\(\s*\)|[\s_]+", " ", stem).strip(" .,;:#-") for stem in stems]
        sizes = Counter(stem.casefold() for stem in stems)
        if "" in sizes or len(sizes) < 2:
            break
        if sum(size for size in sizes.values() if size > 1) > 0.8 * len(stems):
            groups = _partition(stems)
            is_new = all(_partition(cells) != groups for _, cells in columns)
            return [("title_group", stems)] if is_new else []
    return []


def _partition(labels: list[str]) -> list[int]:
    first: dict[str, int] = {}
    return [first.setdefault(label.casefold(), index) for index, label in enumerate(labels)]


def _materials(samples: list[Entity]) -> dye_swaps.Materials | None:
    """What tells the two channels apart on most arrays: their sources, or a characteristic."""
    if not all(any(name.endswith("_ch2") and text for name, text in s.attributes) for s in samples):
        return None
    columns = dict(sample_columns(samples))
    for title in dict.fromkeys(["source_name", *columns]):
        if {title, f"{title}_ch2"} <= set(columns) and not re.search("label|protocol", title):
            first, second = (
                [re.sub(_REPLICATE[0], "", cell, flags=re.IGNORECASE).strip() for cell in cells]
                for cells in (columns[title], columns[f"{title}_ch2"])
            )
            if np.mean(np.array(first) != np.array(second)) > 0.5:
                return list(zip(first, second, strict=True))
    return None


def _put_in_order(samples: list[Entity], swapped: Bools, first_dyes: list[str]) -> None:
    """Let channel 1 describe the test, and ``dye_swap`` tell the arrays of the other dye."""
    other = {"_ch1": "_ch2", "_ch2": "_ch1"}
    test_dyes = swapped ^ [dye.casefold() != first_dyes[0].casefold() for dye in first_dyes]
    marks = test_dyes if test_dyes.any() and not test_dyes.all() else swapped
    for sample, swap, mark in zip(samples, swapped, marks, strict=True):
        if swap:
            sample.attributes = [
                (n[:-4] + other.get(n[-4:], n[-4:]), t) for n, t in sample.attributes
            ]
        sample.attributes.append(("dye_swap", "yes" if mark else "no"))
