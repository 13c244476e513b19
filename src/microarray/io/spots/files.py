"""One array's spots, from the table that its image analysis wrote; and a GAL file's names."""

import re
from dataclasses import dataclass, replace
from itertools import islice, pairwise

import numpy as np

from microarray.core.arrays import Bools, Floats
from microarray.core.errors import InputError, counted, listed
from microarray.io.archives import Kind
from microarray.io.options import Options
from microarray.io.table.body import TableColumns, read_body
from microarray.io.table.rows import Rows
from microarray.io.text import Content, Text

AGILENT, GENEPIX, SPOT = "Agilent Feature Extraction", "GenePix", "Spot"
_SIGNS = {
    AGILENT: rb'(?m)^"?(FEPARAMS|FEATURES\W+FeatureNum)\b',
    GENEPIX: rb"Type=GenePix (Results|Export)|\bBlock\b.*\bF\d{3} Mean.*\bB\d{3} Median",
    SPOT: rb"(?im)^(?=.*\bgrid\.r\b).*\bGmean\b",
}
_PLACES = {
    AGILENT: ["Row", "Col"],
    GENEPIX: ["Block", "Row", "Column"],
    SPOT: ["grid.r", "grid.c", "spot.r", "spot.c"],
}
_TEXTS = {
    "ProbeName": "id",
    "ID": "id",
    "Name": "symbol",
    "GeneName": "symbol",  # where a file has both, this later one counts
    "SystematicName": "systematic_name",
    "Description": "description",
    "ControlType": "control",
}
_MOST_HEADER_ROWS = 2000  # a GAL file has one for each block


@dataclass(frozen=True, eq=False)
class Spots:
    """In the order of their blocks, rows and columns."""

    program: str
    places: Floats  # each one's block, row and column
    texts: dict[str, list[str]]
    foreground: Floats  # channels × spots; of two, red comes first
    background: Floats
    flagged: Bools


def _program(start: bytes) -> str:
    plain = start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe").replace(b"\r", b"\n")
    return next((name for name, sign in _SIGNS.items() if re.search(sign, plain)), "")


def _is_gal(start: bytes) -> bool:
    return re.search(rb"Type=GenePix Array ?List", start.replace(b"\0", b"")) is not None


SPOTS = Kind("(gpr|spot)", lambda start: bool(_program(start)), "It holds no files of spots.")
NAMED = SPOTS._replace(ending="(gpr|spot|txt)")  # for the samples' names
GALS = Kind("gal", _is_gal)


def read(content: Content, options: Options, only_ids: bool = False) -> Spots:
    """With `only_ids`, the other columns of text are skipped, which saves time."""
    if not (program := _program(content.start())):
        raise InputError(f"It is not a file of {AGILENT}, {GENEPIX} or {SPOT}.")
    rows = Rows(Text.of(content), "\t" if b"\t" in content.start() else None)
    header, above = _take_header(rows, _PLACES[program] + ["ProbeName"] * (program == AGILENT))
    if only_ids:
        header = [title if _TEXTS.get(title, "id") == "id" else "" for title in header]
    fore, back = _channels(program, header)
    flags = [title for title in ("Flags", "badspot") if title in header]
    numbers, texts = _columns(rows, header, _PLACES[program], [*fore, *back, *flags], options)
    places, channels = np.split(numbers.T, [len(_PLACES[program])])
    if program == SPOT:
        places = np.array([(places[0] - 1) * places[1].max() + places[1], *places[2:]])
    elif program == AGILENT:
        places = np.array([np.ones(len(numbers)), *places])
    _check_is_whole(places, above, program)
    marks = channels[-1] if flags else np.zeros(len(numbers))
    flagged = marks > 0 if program == SPOT else marks < 0
    n = len(fore)
    return Spots(program, places.T, texts, channels[:n], channels[n : 2 * n], flagged)


def with_gal(spots: Spots, content: Content) -> Spots:
    """`spots` with the names that the array list gives them."""
    rows = Rows(Text.of(content))
    header, _ = _take_header(rows, [*_PLACES[GENEPIX], "ID"])
    places, texts = _columns(rows, header, _PLACES[GENEPIX], [], Options())
    if not np.array_equal(places, spots.places):
        raise InputError(
            f"It is the layout of {described(places)}, but the arrays have "
            f"{described(spots.places)}. Give the GAL file of this print."
        )
    return replace(spots, texts=spots.texts | texts)


def described(places: Floats) -> str:
    blocks, rows, columns = places.max(axis=0)
    return f"{len(places):,} spots ({blocks:.0f} × {rows:.0f} rows × {columns:.0f} columns)"


def _take_header(rows: Rows, titles: list[str]) -> tuple[list[str], list[list[str]]]:
    """The row with these titles, and those above it."""
    above: list[list[str]] = []
    for row in islice(rows, _MOST_HEADER_ROWS):
        if set(titles) <= set(cells := row.cells()):
            return cells, above
        above.append(cells)
    raise InputError(f"It is cut off or damaged: no row has the titles {listed(titles)}.")


def _channels(program: str, header: list[str]) -> tuple[list[str], list[str]]:
    """The titles of the foregrounds and backgrounds that limma takes by default."""
    if program == SPOT:
        return ["Rmean", "Gmean"], ["morphR", "morphG"]
    if program == AGILENT:
        dyes = [dye for dye in "rg" if any(re.match(f"{dye}[A-Z]", t) for t in header)] or ["g"]
        return [f"{dye}MedianSignal" for dye in dyes], [f"{dye}BGMedianSignal" for dye in dyes]
    found = {match[1] for title in header if (match := re.fullmatch(r"F(\d{3}) Me\w+", title))}
    waves = ["635", "532"] if found >= {"635", "532"} else sorted(found, reverse=True)
    if len(waves) not in (1, 2):
        raise InputError("It must have one or two channels, with titles such as 'F635 Mean'.")
    return [f"F{wave} Mean" for wave in waves], [f"B{wave} Median" for wave in waves]


def _columns(
    rows: Rows, header: list[str], places: list[str], values: list[str], options: Options
) -> tuple[Floats, dict[str, list[str]]]:
    """The columns of `places` and `values`, and those of text, with the rows sorted by place."""
    if lacking := [title for title in values if title not in header]:
        raise InputError(f"It lacks the columns {listed(lacking)}. Export all of its columns.")
    if doubled := [title for title in places + values if header.count(title) > 1]:
        raise InputError(f"It has several columns called {listed(doubled)}.")
    numbers = [header.index(title) for title in places + values]
    texts = {name: header.index(title) for title, name in _TEXTS.items() if title in header}
    # Spot names no spot, but its rows need some cell to go by in messages.
    columns = [*texts.values()] or [min(set(range(len(header) + 1)) - set(numbers))]
    header = header + [""] * (max(columns) == len(header))
    found = read_body(rows, TableColumns(header, sorted(numbers), columns, "", False), options)
    table = found.values[:, np.argsort(np.argsort(numbers))]
    where = table[:, : len(places)]
    if not len(table) or not ((where >= 0) & (where < 1e6) & (where % 1 == 0)).all():
        raise InputError(f"It is cut off or damaged: each spot needs its {listed(places)}.")
    order = np.lexsort(where.T[::-1])
    if not np.diff(where[order], axis=0).any(axis=1).all():
        raise InputError(f"It is damaged: two spots have the same {listed(places)}.")
    cells = [found.genes, *(column for _, column in found.gene_columns)]
    if (np.diff(order) < 0).any():
        cells = [[column[row] for row in order] for column in cells]
    return table[order], dict(zip(texts, cells, strict=False))


def _check_is_whole(places: Floats, above: list[list[str]], program: str) -> None:
    """Agilent states its number of spots. Elsewhere the last block, or row, must be as the rest."""
    if program == AGILENT:
        pairs = (zip(*pair, strict=False) for pair in pairwise(above))
        stated = {title: cell for pair in pairs for title, cell in pair}.get("TotalNumFeatures", "")
        found, usual = places.shape[1], int(stated) if re.fullmatch(r"[0-9]{1,9}", stated) else 0
        part = "it"
    else:
        part, numbers = ("block", places[0]) if np.ptp(places[0]) else ("row", places[1])
        *others, found = np.unique(numbers, return_counts=True)[1].tolist()
        part, usual = f"its last {part}", min(others, default=0)
    if found < usual or (program == AGILENT and found > usual > 0):
        problem = "cut off" if found < usual else "damaged"
        raise InputError(
            f"The file is {problem}: {part} has {counted(found, 'spot')} instead of {usual:,}. "
            "Download it again."
        )
