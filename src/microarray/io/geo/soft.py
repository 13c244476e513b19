"""GEO's SOFT: a curated data set (GDS), or a series' family with a table for each sample."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from microarray.core.arrays import Floats, Ints
from microarray.core.errors import InputError, counted, listed, note
from microarray.io import limits
from microarray.io.geo import records
from microarray.io.geo.records import Entity
from microarray.io.options import Columns, Found, Options
from microarray.io.platforms import NO_SYMBOLS, Platform, has_symbols, positions, read_probes
from microarray.io.table import titles
from microarray.io.table.body import TableColumns, read_body
from microarray.io.table.rows import Row, Rows
from microarray.io.text import Text

_MARKS = ("!", "^")


class _Reader:
    """Collects the entities, and stops at each table for its caller to read it."""

    def __init__(self, text: Text) -> None:
        self.rows = Rows(text, "\t", quoted=False)
        self.entities = [Entity("", "")]
        self.ends_at_mark = False  # whether nothing has come since a table's end mark
        self._marked = False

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
                self.rows.end = None
                yield self.entities[-1], row.cells()
                self.finish_table()

    def finish_table(self, n_rows: int = 0, stated: str = "") -> None:
        """Skip what is left of the table. Without an end mark, as in 2003, its rows are counted."""
        for _ in self.body():
            pass
        end, name = self.rows.end, self.entities[-1].name
        self.ends_at_mark = end is not None and end.first().lower().endswith("_table_end")
        if self._marked and not self.ends_at_mark:
            raise InputError(
                f"The file is truncated: the table of {name} stops at line "
                f"{self.rows.last_line} without its end mark."
            )
        if not self._marked and n_rows < records.row_count(stated):
            raise InputError(
                f"The file is truncated: {name} should have {stated} rows, but has {n_rows:,}."
            )
        self._marked = False

    def body(self) -> Iterable[Row]:
        return () if self.rows.end else self.rows.until(_MARKS)

    def all(self, kind: str) -> list[Entity]:
        return [entity for entity in self.entities if entity.kind == kind]

    def merged(self, kind: str) -> Entity:
        return Entity(kind, "", [pair for entity in self.all(kind) for pair in entity.attributes])


def recognises(start: list[str]) -> bool:
    return bool(re.match(r"(?i)\^(database|dataset|series|platform|sample|annotation)\b", start[0]))


def read(text: Text, options: Options) -> Found:
    reader = _Reader(text)
    family = _Family()
    platforms: dict[str, Platform] = {}
    for entity, header in reader.tables():
        if entity.kind == "dataset":
            return _dataset(reader, header, options)
        if entity.kind == "sample" and options.platform_id in (None, entity["platform_id"]):
            family.add(entity.name, _sample_table(reader, entity, header, options))
        elif entity.kind == "platform":
            platforms[entity.name] = read_probes(header, reader.body(), entity.name)
    return _series(reader, family, platforms, options)


def _series(
    reader: _Reader, family: "_Family", platforms: dict[str, Platform], options: Options
) -> Found:
    samples, series = reader.all("sample"), reader.merged("series")
    if reader.all("dataset"):
        raise InputError("The file is truncated: it ends before the data set's table.")
    if not samples and not reader.all("series"):
        raise InputError("It describes a platform, and has no samples. Give it as --platform.")
    lost = sorted(set(series.all("sample_id")) - {sample.name for sample in samples})
    if lost and not (samples and reader.ends_at_mark):
        raise InputError(
            f"The file is truncated: the series' samples {listed(lost)} are not in it."
        )
    platform = records.choose_platform(
        [s["platform_id"] for s in samples] or [""], options.platform_id
    )
    samples = [sample for sample in samples if sample["platform_id"] == platform]
    if not family.columns:
        raise records.no_table(series.all("supplementary_file"))
    if bare := [sample for sample in samples if sample.name not in family.columns]:
        named = listed(sample.name for sample in bare)
        may_be_cut = bare[-1] is reader.entities[-1] and bare[-1]["data_row_count"] != "0"
        if may_be_cut or any(records.row_count(sample["data_row_count"]) for sample in bare):
            raise InputError(f"The file is truncated, or there is no table for {named}.")
        note(f"Samples without a table of values were left out: {named}.")
        samples = [sample for sample in samples if sample.name in family.columns]
    if lost:
        note(
            f"The series lists {counted(len(lost), 'sample')} that the file lacks: {listed(lost)}. "
            "Unless it was cut down on purpose, it is truncated."
        )
    sizes = [(s.name, s["data_row_count"], len(family.columns[s.name][1])) for s in samples]
    for name, stated, size in [s for s in sizes if s[2] < records.row_count(s[1])][:1]:
        if any(str(n_rows) == count for _, count, n_rows in sizes):  # Who cuts one down cuts all.
            raise InputError(f"{name} should have {int(stated):,} rows, but has {size:,}.")
        records.note_lost_rows([stated], size)
    names, genes = [sample.name for sample in samples], family.genes
    annotations = platforms[platform].columns_for(genes) if platform in platforms else []
    if platform in platforms and "symbol" not in dict(annotations):
        note(
            f"The file's own table of {platform} gives none of the probes a gene symbol. For "
            "symbols, an annotation file is needed as --platform (in Python, platform=)."
        )
    return records.series(Found(family.matrix(names), genes, names, annotations), samples, options)


def describe(text: Text) -> list[Entity]:
    """A family's samples."""
    reader = _Reader(text)
    for _ in reader.tables():
        pass
    return reader.all("sample")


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
    about = reader.merged("dataset")
    numbers = [i for i, title in enumerate(header) if i and re.fullmatch(r"GSM\d+", title)]
    samples = [header[i] for i in numbers]
    stated = about["sample_count"] or about["total_samples"] or str(len(samples))
    if not samples or stated != str(len(samples)):
        raise InputError(
            f"The header says there are {stated} samples, but the table has {len(samples)}."
        )
    symbol, description = titles.symbol_column(header), titles.description_column(header)
    identifier = header.index("IDENTIFIER") if "IDENTIFIER" in header else None
    texts = [i for i in (identifier, symbol, description) if i and i not in numbers]
    found = read_body(reader.rows, TableColumns(header, numbers, [0, *texts]), options, _MARKS)
    n_rows = about["feature_count"] or about["maximum_probes"]
    reader.finish_table(len(found.genes), n_rows)
    records.note_lost_rows([n_rows], len(found.genes))
    # IDENTIFIER is the gene's symbol where GEO knows one, and else an accession or the probe.
    if identifier and symbol is None and found.gene_columns[0][1] != found.genes:
        found.gene_columns[0] = "symbol", found.gene_columns[0][1]
    platform = records.choose_platform([about["platform"]], options.platform_id) or None
    labels = _subsets(reader.all("subset"), samples)
    # GEO calls the signal of any one-colour array a "count", which says nothing of reads.
    processing = "signal" if about["value_type"] == "count" else about["value_type"]
    return replace(found, sample_columns=labels, platform_id=platform, processing=processing)


def _subsets(subsets: list[Entity], samples: list[str]) -> Columns:
    columns: dict[str, dict[str, list[str]]] = {}
    for subset in subsets:
        column = columns.setdefault(subset["type"], {name: [] for name in samples})
        for name in re.findall(r"[^,\s]+", ",".join(subset.all("sample_id"))):
            if name not in column:
                raise InputError(f"Subset {subset.name} has {name!r}, which the table lacks.")
            column[name].append(subset["description"])
    return [(kind, ["; ".join(column[s]) for s in samples]) for kind, column in columns.items()]


def _sample_table(reader: _Reader, sample: Entity, header: list[str], options: Options) -> Found:
    wanted = (options.quantitation or "VALUE").casefold()
    numbers = [i for i, title in enumerate(header) if i and title.casefold() == wanted][:1]
    if not numbers:
        raise InputError(
            f"The table of {sample.name} has no column {options.quantitation or 'VALUE'!r}. Choose "
            f"one of {listed(header[1:], 30)} with --quantitation (in Python, quantitation=)."
        )
    layout = TableColumns([sample.name] * len(header), numbers, [0], most_rows=limits.MOST_GENES)
    found = read_body(reader.rows, layout, options, _MARKS)
    reader.finish_table(len(found.genes), sample["data_row_count"])
    return found


class _Family:
    """Samples' tables, which may differ in their probes, their order and their letter case."""

    def __init__(self) -> None:
        self.genes: list[str] = []
        self.columns: dict[str, tuple[Ints, Floats]] = {}
        self._previous: tuple[list[str], Ints] = [], np.arange(0)

    def add(self, name: str, table: Found) -> None:
        if name in self.columns:
            raise InputError(f"There are two tables for {name}.")
        if not (probes := table.genes):
            return
        if probes != self._previous[0]:
            names = pd.Index(probes, dtype=object)
            if names.has_duplicates:
                repeated = names[names.duplicated()].unique()
                raise InputError(
                    f"The table of {name} repeats {counted(len(repeated), 'probe')} "
                    f"({listed(repeated)}), so it can't be matched to the others."
                )
            places = positions(probes, self.genes)
            new = places < 0
            places[new] = len(self.genes) + np.arange(new.sum())
            self.genes += names[new].tolist()
            self._previous = probes, places
        self.columns[name] = self._previous[1], table.values[:, 0].copy()
        limits.check_shape(len(self.genes), len(self.columns))

    def matrix(self, samples: list[str]) -> Floats:
        values = np.full((len(self.genes), len(samples)), np.nan)
        for index, name in enumerate(samples):
            places, column = self.columns[name]
            values[places, index] = column
        return values
