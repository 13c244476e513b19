"""A table of genes by samples, as people, spreadsheets, R and SAM write it."""

import re
from functools import cache
from itertools import accumulate, combinations

from microarray.core.errors import InputError, listed, note
from microarray.io import limits
from microarray.io.options import MISSING, Columns, Found, NoTableError, Options
from microarray.io.table import titles
from microarray.io.table.body import TableColumns, read_body
from microarray.io.table.columns import (
    ANNOTATION_OPTION,
    check_annotation,
    choose_layout,
    choose_quantity,
)
from microarray.io.table.numbers import is_number, is_whole
from microarray.io.table.rows import Row, Rows, commonest, padded
from microarray.io.text import Text

_SAM_LABEL = re.compile(r"(-?\d+)(?:Block(\d+))?", re.IGNORECASE)
# Of a long table: its columns of numbers, and its replicate wells for one sample and gene.
_MOST_MEASURES, _MOST_WELLS = 20, 4


def read(text: Text, options: Options) -> Found:
    if (found := _as_written(text, options)) is not None:
        return found
    rows = Rows(text, options.separator)
    header, others = _take_header(rows, options)
    quantity = {} if options.transposed else choose_quantity(header, options)
    layout = choose_layout(header, rows.head(), options, quantity)
    found = read_body(rows, layout, options, ("```",))
    annotations, statistics = found.gene_columns, titles.statistics(header)
    for title, cells in annotations:
        if title not in statistics and not quantity:
            check_annotation(title, [c for c in cells if c not in options.missing], options)
    samples = [quantity.get(i, header[i]) for i in layout.numbers]
    labels = [(title, layout.of_samples(cells)) for title, cells in others]
    if layout.numbers[0] == 2 and not any(header[:2]):
        labels += _sam_labels(samples)
        annotations = [("symbol", annotations[0][1]), *annotations[1:]] if annotations else []
    stated = options.quantitation or ""
    found = Found(found.values, found.genes, samples, annotations, labels, processing=stated)
    _check_is_wide(found, header[layout.texts[0]], options)
    return _without_total(found)


def _as_written(text: Text, options: Options) -> Found | None:
    """A file of `write` needs no guessing: its samples are known, and the rest is annotation."""
    samples = options.own_samples or []
    start = next(text.lines(), "")
    if not samples or options.transposed or not start.startswith(("gene\t", "gene,")):
        return None
    rows = Rows(text, start[len("gene")])
    header = rows.take("its header").cells()
    first = len(header) - len(samples)
    if first < 1 or header[first:] != samples or options.annotations:
        return None
    layout = TableColumns(header, list(range(first, len(header))), list(range(first)))
    return read_body(rows, layout, options)


def _sam_labels(names: list[str]) -> Columns:
    """SAM's header holds classes (1, 2), classes in blocks (1Block1) or pairs (−1, 1)."""
    matches = [match for name in names if (match := _SAM_LABEL.fullmatch(name))]
    if len(matches) < len(names):
        return []
    classes = [match[1] for match in matches]
    if all(match[2] for match in matches):
        return [("class", classes), ("block", [match[2] for match in matches])]
    pairs = [name.lstrip("-") for name in names]
    if sorted(names) == sorted(sign + pair for pair in set(pairs) for sign in ("", "-")):
        return [("class", ["1" if name[0] == "-" else "2" for name in names]), ("pair", pairs)]
    return [("class", classes)] if len(set(names)) < len(names) else []


def _check_is_wide(found: Found, name_title: str, options: Options) -> None:
    """In a long table, two columns have nearly all pairs of their values, each once or so."""
    if len(found.samples) > _MOST_MEASURES:
        return
    numbered = zip(found.samples, found.values.T, strict=True)
    columns = [(name_title, found.genes), *found.gene_columns]
    columns += [(title, [*map(str, cells)]) for title, cells in numbered if titles.is_sample(title)]
    sized = [(t, cells, len(set(cells))) for t, cells in columns if t not in options.annotations]
    for (title, cells, n), (other, partners, m) in combinations(sized, 2):
        is_titled = titles.is_sample(title) or titles.is_sample(other)
        is_narrow = min(n, m) >= (2 if is_titled else max(2, len(found.samples)))
        is_filled = is_narrow and len(cells) <= _MOST_WELLS * n * m
        if is_filled and len(set(zip(cells, partners, strict=True))) > max(4, 0.6 * n * m):
            raise InputError(
                f"It is a long table, with a row for each {title!r} and {other!r}. Pivot it to a "
                "row for each gene and a column for each sample. If both columns describe genes, "
                f"name one with {ANNOTATION_OPTION}."
            )


def _without_total(found: Found) -> Found:
    texts = [found.genes, *(cells for _, cells in found.gene_columns)]
    name = next((cells[-1] for cells in texts if cells and cells[-1]), "")
    if len(found.genes) < 2 or not titles.is_total(name):
        return found
    note(f"The last row, {name!r}, is not a gene and was left out.")
    return found.without_genes({len(found.genes) - 1})


def _take_header(rows: Rows, options: Options) -> tuple[list[str], Columns]:
    """Use up the rows above the data. Gives the columns' titles, and any further header rows."""
    head = rows.head()
    if not head:
        raise NoTableError("The file is empty.")

    @cache
    def cells_at(place: int) -> list[str]:
        cells = head[place].cells() if place < len(head) else []
        return [cell and ("NA" if cell in options.missing else cell) for cell in cells]

    last = [cells_at(place) for place in range(len(head) // 2, len(head))[-30:]]
    width = commonest(map(len, last))
    if not options.transposed and width > 2 * limits.MOST_SAMPLES:
        limits.check_limit(width, limits.MOST_SAMPLES, "columns")
    numeric = _numeric_columns(last)
    start = next((i for i in range(len(head)) if _spans(cells_at(i), numeric)), None)
    if start is None or len(head) == 1:
        raise NoTableError(
            f"No table of numbers was found. Line {head[0].line} starts with "
            f"{listed((cell[:40] for cell in cells_at(0)[:3]), 3)}; below a header of sample "
            "names, each row should hold a gene's name and its values."
        )
    # A comment is a header only if no other header follows it.
    plain = next((i for i in range(start, len(head)) if cells_at(i)[0][:1] != "#"), start)
    if _is_header(cells_at(plain), numeric):
        start = plain
    end = start + 1
    while _is_header(cells_at(end), numeric, labels_too=True):
        end += 1
    # More than a few rows without names are genes, which sorting has brought to the top.
    end += next((n for n in range(4) if not _are_codes(cells_at(end + n), numeric)), 0)
    if end == len(head):
        raise NoTableError(f"There are no rows below the header on line {head[end - 1].line}.")
    for _ in range(end):
        rows.take("its first gene")
    is_adjacent = start > 0 and head[start - 1].line == head[start].line - 1
    above = cells_at(start - 1) if is_adjacent else []
    block = [_aligned(head[i], head[end:]) for i in range(start, end)]
    lines = [row.line for row in head[start:end]]
    line, header, others = _combined(lines, block, above, numeric, options)
    if others:
        note(
            f"The header around line {line} has several rows. These were read as sample labels: "
            f"{listed(title for title, _ in others)}."
        )
    if not options.named_in_sheet(header):
        _check_is_no_gene(line, header, cells_at(end), numeric)
    return header, others


def _numeric_columns(table: list[list[str]]) -> list[int]:
    """Columns with numbers. The first is taken for names, unless there is no other."""
    found = {i for cells in table for i, cell in enumerate(cells) if is_number(cell)}
    return sorted(found - {0} or found)


def _spans(cells: list[str], numeric: list[int]) -> bool:
    """Whether a row has something above most numbers, as no title has; it may be a cell short."""
    short = ["", *cells] if len(cells) == max(numeric, default=0) > 1 else cells
    return any(
        sum(i < len(row) and bool(row[i]) for i in numeric) > len(numeric) / 2
        for row in (cells, short)
    )


def _is_header(cells: list[str], numeric: list[int], labels_too: bool = False) -> bool:
    if not cells:
        return False
    filled = [cells[i] for i in numeric if i < len(cells) and cells[i] not in MISSING]
    if titles.is_name(cells[0]) and (not cells[0].isupper() or cells[0] in ("ID", "ID_REF")):
        return not any("." in cell and is_number(cell) for cell in filled)
    if titles.is_label(cells[0]) and labels_too:
        return True
    # One mistyped number does not make a header of a gene.
    return len(filled) > len(numeric) / 2 and not any(map(_is_nearly_number, filled))


def _are_codes(cells: list[str], numeric: list[int]) -> bool:
    """Whether a row has no name, and numbers that are whole or repeat, as classes and doses do."""
    codes = [cells[i] for i in numeric if i < len(cells) and cells[i]]
    is_unnamed = len(codes) == sum(map(bool, cells)) > len(numeric) / 2 and not cells[0]
    return is_unnamed and (all(map(is_whole, codes)) or len(set(codes)) <= len(codes) / 2)


def _is_nearly_number(cell: str) -> bool:
    return is_number(cell) or re.fullmatch(r"\W?\d+[.,]\d\S*", cell) is not None


def _aligned(row: Row, data: list[Row]) -> list[str]:
    """A header row with a cell for each column: R leaves out the one above the row names."""
    cells = row.cells()
    if not cells or not cells[0] or titles.is_name(cells[0]):
        return cells
    has_fewer = commonest(r.text.count(r.separator) for r in data) > row.text.count(row.separator)
    is_short = has_fewer and commonest(len(r.cells()) for r in data) == len(cells) + 1
    return ["", *cells] if is_short else cells


def _combined(
    lines: list[int], block: list[list[str]], above: list[str], numeric: list[int], options: Options
) -> tuple[int, list[str], Columns]:
    """The row that names the samples is the header, and the others are labels."""
    width = max(map(len, block))
    block = [padded(cells, width) for cells in block]
    columns = [i for i in numeric if i < width]

    def merit(index: int) -> tuple[bool, bool, int, int, bool]:
        names = [block[index][i] for i in columns if block[index][i]]
        is_full, corner = len(names) > 0.7 * len(columns), block[index][0]
        kinds, in_sheet = len(set(names)), len(options.named_in_sheet(names))
        return is_full, not titles.is_label(corner), kinds, in_sheet, titles.is_name(corner)

    best = max(range(len(block)), key=merit)
    names = block[best]
    others = [(cells[0] or f"line {n}", cells) for n, cells in zip(lines, block, strict=True)]
    del others[best]
    filled = [names[i] for i in columns if names[i]]
    if len(set(filled)) < len(filled):
        upper = others[0][1] if others else padded(above, width)[:width]
        # Merged cells leave a name in the first column that they span.
        carried = list(accumulate(upper[1:], lambda left, cell: cell or left, initial=""))
        joined = [f"{a} {b}".strip() for a, b in zip(carried, names, strict=True)]
        if len({joined[i] for i in columns if carried[i]}) == len(columns):
            parts = [(upper[0] or "upper header", carried), (names[0] or "header", names)]
            # A last column may have its title in the upper row alone.
            names, others = joined + above[width:], parts + others[1:]
    return lines[best], names, others


def _check_is_no_gene(
    line: int, header: list[str], first_gene: list[str], numeric: list[int]
) -> None:
    corner = header[0]
    names = [header[i] for i in numeric if i < len(header)]
    if not corner or titles.is_annotation(corner) or titles.is_sample(corner):
        return
    if not all(is_number(name) or name in MISSING for name in names):
        return
    alike = titles.shape(corner) == titles.shape(first_gene[0])
    if alike or len(set(names)) < len(names) or not all(map(is_whole, names)):
        raise InputError(
            f"Line {line} ({corner!r}) holds values where the samples' names should be. "
            "Add a header row or, if these are the names, write 'gene' in its first cell."
        )
