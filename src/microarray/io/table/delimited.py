"""A table of genes by samples, as people, spreadsheets, R and SAM write it."""

import re
from itertools import combinations

from microarray.core.errors import InputError, note
from microarray.io.options import Columns, Found, Options
from microarray.io.table import titles
from microarray.io.table.body import TableColumns, read_body
from microarray.io.table.columns import ANNOTATION_OPTION, check_annotation, choose_layout
from microarray.io.table.header import take_header
from microarray.io.table.quantities import choose_quantity
from microarray.io.table.rows import Rows
from microarray.io.text import Text

_SAM_LABEL = re.compile(r"(-?\d+)(?:Block(\d+))?", re.IGNORECASE)
# Of a long table: its columns of numbers, and its replicate wells for one sample and gene.
_MOST_MEASURES, _MOST_WELLS = 20, 4


def read(text: Text, options: Options) -> Found:
    if (found := _as_written(text, options)) is not None:
        return found
    rows = Rows(text, options.separator)
    header = take_header(rows, options)
    quantity = {} if options.transposed else choose_quantity(header.titles, options)
    layout = choose_layout(header.titles, rows.head(), options, quantity)
    found = read_body(rows, layout, options, ("```",))
    annotations, statistics = found.gene_columns, titles.statistics(header.titles)
    for title, cells in annotations:
        if title not in statistics and not quantity:
            check_annotation(title, [c for c in cells if c not in options.missing], options)
    samples = [quantity.get(i, header.titles[i]) for i in layout.numbers]
    labels = [(title, layout.of_samples(cells)) for title, cells in header.others]
    if layout.numbers[0] == 2 and not any(header.titles[:2]):
        labels += _sam_labels(samples)
        annotations = [("symbol", annotations[0][1]), *annotations[1:]] if annotations else []
    stated = options.quantitation or ""
    found = Found(found.values, found.genes, samples, annotations, labels, processing=stated)
    _check_is_wide(found, header.titles[layout.texts[0]], options)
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
    numbered = zip(found.samples, found.values.T.tolist(), strict=True)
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
    note(f"The last row, {name!r}, is no gene and was left out.")
    return found.without_genes({len(found.genes) - 1})
