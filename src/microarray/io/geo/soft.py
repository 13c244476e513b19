"""GEO's SOFT: a curated data set (GDS), or a series' family with a table for each sample."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from microarray.core.arrays import Floats, Ints
from microarray.core.errors import InputError, counted, listed
from microarray.io import limits
from microarray.io.geo import records
from microarray.io.options import Columns, Found, Options
from microarray.io.platforms import NO_SYMBOLS, Platform, has_symbols, positions, read_probes
from microarray.io.table import titles
from microarray.io.table.body import TableLayout, read_body
from microarray.io.table.rows import Row, Rows
from microarray.io.text import Text


@dataclass
class Entity:
    """A line such as ``^SAMPLE = GSM1``, and the attributes below it."""

    kind: str
    name: str
    attributes: records.Attributes = field(default_factory=list)

    def __getitem__(self, name: str) -> str:
        return records.attribute(self.attributes, name)


class _Reader:
    """Collects the entities, and stops at each table for its caller to read it."""

    def __init__(self, text: Text) -> None:
        self.rows = Rows(text, "\t", quoted=False)
        self.entities = [Entity("", "")]
        self.ends_at_mark = False  # whether nothing has come since a table's end mark
        self._marked = False
        self._last = Row(0, "", "\t")

    def tables(self) -> Iterator[tuple[Entity, list[str]]]:
        while (row := next(iter(self.rows), None)) is not None:
            label, _, value = (part.strip() for part in _unquoted(row.text).partition("="))
            self.ends_at_mark = False
            if label.startswith("^"):
                self.entities.append(Entity(label[1:].lower(), value))
            elif label.lower().endswith("_table_begin"):
                self._marked = True
            elif label.startswith("!"):
                self.entities[-1].attributes.append((label.lower().partition("_")[2], value))
            elif label.upper() == "#VALUE":
                self.entities[-1].attributes.append(("value_definition", value))
            elif not label.startswith("#") and (
                self._marked or self.entities[-1].kind == "dataset"
            ):
                self._last = row
                yield self.entities[-1], row.cells()
                self.finish_table()
                self.ends_at_mark = self._last.first().lower().endswith("_table_end")

    def finish_table(self) -> bool:
        """Skip what is left of the table. Whether it had an end mark, as none had in 2003."""
        for _ in self.body():
            pass
        marked, self._marked = self._marked, False
        if marked and not self._last.first().lower().endswith("_table_end"):
            raise InputError(
                f"The file is truncated: the table of {self.entities[-1].name} stops at line "
                f"{self.rows.last_line} without its end mark."
            )
        return marked

    def is_end(self, row: Row) -> bool:
        self._last = row
        return row.text.startswith(("!", "^"))

    def body(self) -> Iterator[Row]:
        for row in () if self.is_end(self._last) else self.rows:
            if self.is_end(row):
                return
            yield row

    def all(self, kind: str) -> list[Entity]:
        return [entity for entity in self.entities if entity.kind == kind]


def recognises(start: list[str]) -> bool:
    return (
        re.match(r"\^(database|dataset|series|platform|sample|annotation)\b", start[0], re.I)
        is not None
    )


def read(text: Text, options: Options) -> Found:
    reader = _Reader(text)
    family = _Family()
    platforms: dict[str, Platform] = {}
    for entity, header in reader.tables():
        if entity.kind == "dataset":
            return _dataset(reader, header, options)
        if entity.kind == "sample" and options.platform_id in (None, entity["platform_id"]):
            family.add(entity, *_sample_table(reader, entity, header, options))
        elif entity.kind == "platform":
            platforms[entity.name] = read_probes(header, reader.body(), entity.name)
    return _series(reader, family, platforms, options)


def _series(
    reader: _Reader, family: "_Family", platforms: dict[str, Platform], options: Options
) -> Found:
    samples = reader.all("sample")
    if reader.all("dataset"):
        raise InputError("The file is truncated: it ends before the data set's table.")
    if not samples and not reader.all("series"):
        raise InputError("It describes a platform, and has no samples. Give it as --platform.")
    listed_samples = {v for s in reader.all("series") for k, v in s.attributes if k == "sample_id"}
    lost = sorted(listed_samples - {sample.name for sample in samples})
    if lost and not (samples and reader.ends_at_mark):
        raise InputError(
            f"The file is truncated: the series' samples {listed(lost)} are not in it."
        )
    platform = records.choose_platform(
        [s["platform_id"] for s in samples] or [""], options.platform_id
    )
    samples = [sample for sample in samples if sample["platform_id"] == platform]
    if not family.columns:
        series = reader.all("series")
        raise records.no_table(
            [v for s in series for k, v in s.attributes if k == "supplementary_file"]
        )
    if bare := [sample for sample in samples if sample.name not in family.columns]:
        named = listed(sample.name for sample in bare)
        may_be_cut = bare[-1] is reader.entities[-1] and bare[-1]["data_row_count"] != "0"
        if may_be_cut or any(records.row_count(sample["data_row_count"]) for sample in bare):
            raise InputError(f"The file is truncated, or there is no table for {named}.")
        warnings.warn(f"Samples without a table of values were left out: {named}.", stacklevel=2)
        samples = [sample for sample in samples if sample.name in family.columns]
    if lost:
        warnings.warn(
            f"The series lists {counted(len(lost), 'sample')} that the file lacks: {listed(lost)}. "
            "Unless it was cut down on purpose, it is truncated.",
            stacklevel=2,
        )
    sizes = {sample.name: len(family.columns[sample.name][1]) for sample in samples}
    stated = {sample.name: records.row_count(sample["data_row_count"]) for sample in samples}
    # Who cuts a file down cuts every table.
    short = [name for name in sizes if sizes[name] < stated[name]]
    if short and any(sizes[name] == stated[name] for name in sizes):
        name = short[0]
        raise InputError(f"{name} should have {stated[name]:,} rows, but has {sizes[name]:,}.")
    for name in short[:1]:
        records.note_lost_rows([str(stated[name])], sizes[name])
    names, genes = list(sizes), family.genes
    annotations = platforms[platform].columns_for(genes) if platform in platforms else []
    if platform in platforms and "symbol" not in dict(annotations):
        warnings.warn(
            f"The file's own table of {platform} gives none of the probes a gene symbol. For "
            "symbols, an annotation file is needed as --platform (in Python, platform=).",
            stacklevel=2,
        )
    attributes = [sample.attributes for sample in samples]
    return records.series(family.matrix(names), genes, names, attributes, annotations, options)


def describe(text: Text) -> tuple[list[str], Columns]:
    """The names and labels of a family's samples."""
    reader = _Reader(text)
    for _ in reader.tables():
        pass
    samples = reader.all("sample")
    return [s.name for s in samples], records.sample_columns([s.attributes for s in samples])


def read_platform(text: Text, wanted: str | None) -> Platform:
    """The first platform with symbols or, of several, the one that is `wanted`."""
    reader, platforms = _Reader(text), []
    for entity, header in reader.tables():
        if entity.kind in ("platform", "annotation") and has_symbols(header):
            accession = entity.name or entity["platform"] or None
            platforms.append(read_probes(header, reader.body(), accession))
        elif entity.kind == "sample" and platforms:
            break
    if not platforms:
        raise InputError(NO_SYMBOLS)
    return next((p for p in platforms if p.accession == wanted), platforms[0])


def _unquoted(line: str) -> str:
    """A line without the quotes that a spreadsheet puts around one with a comma."""
    line = line.strip()
    return line[1:-1].replace('""', '"') if re.fullmatch(r'"[!^#].*"', line) else line


def _dataset(reader: _Reader, header: list[str], options: Options) -> Found:
    about = Entity("dataset", "", [pair for e in reader.all("dataset") for pair in e.attributes])
    numbers = [i for i, title in enumerate(header) if i and re.fullmatch(r"GSM\d+", title)]
    samples = [header[i] for i in numbers]
    stated = about["sample_count"] or about["total_samples"] or str(len(samples))
    if not samples or stated != str(len(samples)):
        raise InputError(
            f"The header says there are {stated} samples, but the table has {len(samples)}."
        )
    found = (titles.symbol_column(header), titles.description_column(header))
    identifier = header.index("IDENTIFIER") if "IDENTIFIER" in header else None
    texts = [i for i in (identifier, *found) if i and i not in numbers]
    body = read_body(
        reader.rows, TableLayout(header, numbers, [0, *texts]), options, until=reader.is_end
    )
    n_rows = about["feature_count"] or about["maximum_probes"]
    if not reader.finish_table() and len(body.values) < records.row_count(n_rows):
        raise InputError(
            f"The file is truncated: it should have {n_rows} rows, but has {len(body.values):,}."
        )
    records.note_lost_rows([n_rows], len(body.values))
    genes = body.texts[0]
    annotations = [(header[i], cells) for i, cells in zip(texts, body.texts[1:], strict=True)]
    # IDENTIFIER is the gene's symbol where GEO knows one, and else an accession or the probe.
    if identifier and found[0] is None and annotations[0][1] != genes:
        annotations[0] = "symbol", annotations[0][1]
    platform = records.choose_platform([about["platform"]], options.platform_id)
    labels = _subsets(reader.all("subset"), samples)
    # GEO calls the signal of any one-colour array a "count", which says nothing of reads.
    processing = "signal" if about["value_type"] == "count" else about["value_type"]
    return Found(
        body.values, genes, samples, annotations, labels, platform or None, processing=processing
    )


def _subsets(subsets: list[Entity], samples: list[str]) -> Columns:
    columns: dict[str, dict[str, list[str]]] = {}
    for subset in subsets:
        column = columns.setdefault(subset["type"], {name: [] for name in samples})
        members = ",".join(value for key, value in subset.attributes if key == "sample_id")
        for name in re.findall(r"[^,\s]+", members):
            if name not in column:
                raise InputError(f"Subset {subset.name} has {name!r}, which the table lacks.")
            column[name].append(subset["description"])
    return [(kind, ["; ".join(column[s]) for s in samples]) for kind, column in columns.items()]


def _sample_table(
    reader: _Reader, sample: Entity, header: list[str], options: Options
) -> tuple[list[str], Floats]:
    wanted = (options.quantitation or "VALUE").casefold()
    numbers = [i for i, title in enumerate(header) if i and title.casefold() == wanted][:1]
    if not numbers:
        raise InputError(
            f"The table of {sample.name} has no column {options.quantitation or 'VALUE'!r}. Choose "
            f"one of {listed(header[1:], 30)} with --quantitation (in Python, quantitation=)."
        )
    room = min(reader.rows.text.most_lines, limits.MOST_GENES)
    layout = TableLayout([sample.name] * len(header), numbers, [0])
    body = read_body(reader.rows, layout, options, until=reader.is_end, most_rows=room)
    stated = sample["data_row_count"]
    if not reader.finish_table() and len(body.values) < records.row_count(stated):
        raise InputError(
            f"{sample.name} should have {stated} rows, but its table has {len(body.values):,}."
        )
    return body.texts[0], body.values[:, 0].copy()


class _Family:
    """Samples' tables, which may differ in their probes, their order and their letter case."""

    def __init__(self) -> None:
        self.genes: list[str] = []
        self.columns: dict[str, tuple[Ints, Floats]] = {}
        self._previous: tuple[list[str], Ints] = [], np.arange(0)

    def add(self, sample: Entity, probes: list[str], values: Floats) -> None:
        if sample.name in self.columns:
            raise InputError(f"There are two tables for {sample.name}.")
        if not probes:
            return
        if probes != self._previous[0]:
            names = pd.Index(probes, dtype=object)
            if names.has_duplicates:
                repeated = names[names.duplicated()].unique()
                raise InputError(
                    f"The table of {sample.name} repeats {counted(len(repeated), 'probe')} "
                    f"({listed(repeated)}), so it can't be matched to the others."
                )
            places = positions(probes, self.genes)
            new = places < 0
            places[new] = len(self.genes) + np.arange(new.sum())
            self.genes += names[new].tolist()
            self._previous = probes, places
        self.columns[sample.name] = self._previous[1], values
        limits.check_shape(len(self.genes), len(self.columns))

    def matrix(self, samples: list[str]) -> Floats:
        values = np.full((len(self.genes), len(samples)), np.nan)
        for index, name in enumerate(samples):
            places, column = self.columns[name]
            values[places, index] = column
        return values
