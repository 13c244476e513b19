"""From columns of text to the tables of a Dataset."""

import re
import unicodedata
from collections import Counter, defaultdict
from typing import Any

import numpy as np
import pandas as pd

from microarray.core.errors import listed, note
from microarray.io.options import MISSING, Columns
from microarray.io.table import titles
from microarray.io.table.numbers import is_number

NO_ANNOTATION = frozenset({"", "NA", "---", "#N/A"})
# Without leading zeros or a plus, and short enough for a double to hold.
_DECIMAL = re.compile(r"-?((0|[1-9][0-9]{0,14})(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")
_DECIMAL_COMMA = re.compile(r"-?(0|[1-9][0-9]{0,14})(,([0-9]{1,2}|[0-9]{4,}))?")
_ASCII_DIGITS = {0xFF10 + digit: str(digit) for digit in range(10)}
# Each half of a pair is the same letters: Aa, AaBb, Shh/shh.
_GENOTYPE = re.compile(r"(?:(\w)[/|]?\1[ ;,]*)+|(\w+)[/|]\2")
_GENETIC = re.compile(r"genotype|\b(wt|wild|het|ko\b|knock|flox|mutant)|\+/[-+]", re.IGNORECASE)
_UNKNOWN = re.compile(
    r"[-–—.?]+|n[./]?[ad]\.?|unk(nown)?|missing|not (available|determined|done|known|measured)",
    re.IGNORECASE,
)


def sample_table(columns: Columns, samples: pd.Index) -> pd.DataFrame:
    """Labels as typed, numbers as numbers, and one spelling for each label."""
    typed = {title: _sample_column(title, cells) for title, cells in _distinct(columns).items()}
    return pd.DataFrame(typed, index=range(len(samples))).set_axis(samples)


def gene_table(columns: Columns, genes: pd.Index) -> pd.DataFrame:
    """Text, with symbols and descriptions under the titles ``symbol`` and ``description``."""
    names = [title for title, _ in columns]
    for usual, find in ("symbol", titles.symbol_column), ("description", titles.description_column):
        if usual not in names and (index := find(names)) is not None:
            names[index] = usual
    distinct = _distinct(list(zip(names, (cells for _, cells in columns), strict=True)))
    texts = {
        title: _text([None if cell in NO_ANNOTATION else cell for cell in cells])
        for title, cells in distinct.items()
    }
    return pd.DataFrame(texts, index=range(len(genes))).set_axis(genes)


def _distinct(columns: Columns) -> dict[str, list[str]]:
    """Titles that repeat are numbered. Copies, and columns with no title or content, go."""
    found: dict[str, list[str]] = {}
    repeats: Counter[str] = Counter()
    for title, cells in columns:
        if (title or any(cells)) and found.get(title) != cells:
            unique = title = title or "untitled"
            while unique in found:
                repeats[title] += 1
                unique = f"{title}_{repeats[title] + 1}"
            found[unique] = cells
    return found


def _sample_column(title: str, cells: list[str]) -> pd.Series:
    missing = _missing_marks(title, set(cells))
    labels = [None if cell in missing else cell.translate(_ASCII_DIGITS) for cell in cells]
    kinds = {label for label in labels if label is not None}
    if kinds and any(all(map(form.fullmatch, kinds)) for form in (_DECIMAL, _DECIMAL_COMMA)):
        numbers = {label: float(label.replace(",", ".")) for label in kinds}
        # 1.1 and 1.10 may be two patients; 12 and 12.0 are one number.
        if len(set(numbers.values())) == len({re.sub(r"[.,]0*$", "", label) for label in kinds}):
            return _numbers([numbers.get(label or "", np.nan) for label in labels])
    return _spelt_alike(title, labels)


def _missing_marks(title: str, cells: set[str]) -> set[str]:
    """Those of a sample column's cells that stand for no label."""
    marks = cells & (MISSING | {"?"})
    unknown = set(filter(_UNKNOWN.fullmatch, cells))
    others = cells - marks - unknown
    if all(map(is_number, others)):
        return marks | unknown if len(others) > 1 else marks
    # Beside a wild type, or as the only other group, null is a knock-out.
    if len(others) == 1 or any(map(_GENETIC.search, (title, *others))):
        return {mark for mark in marks if mark.casefold() != "null"}
    return marks


def _numbers(cells: list[float]) -> pd.Series:
    """Batch 2.0 is batch 2: as a float, it would get a slope in a model."""
    column = pd.Series(cells)
    if ((column % 1 > 0) | (column.abs() >= 1e15)).any():
        return column
    return column.astype("Int64" if column.hasnans else np.int64)


def _spelt_alike(title: str, labels: list[str | None]) -> pd.Series:
    spellings = defaultdict(list)
    counts = Counter(filter(None, labels))
    # The commonest spelling comes first, and of equals the one in lower case.
    for label in sorted(
        counts, key=lambda label: (counts[label], label.isascii(), -len(label), label), reverse=True
    ):
        key = " ".join(unicodedata.normalize("NFKC", label).casefold().split()).removesuffix(".")
        spellings[key].append(label)
    alike = {key: forms for key, forms in spellings.items() if len(forms) > 1}
    if genotypes := [form for key in alike if _GENOTYPE.fullmatch(key) for form in alike[key]]:
        note(
            f"In column {title!r}, {listed(genotypes)} differ only in letter case. They look like "
            "genotypes, and were kept apart."
        )
        return _text(labels).astype("category")
    # A and a could be alleles as well as slips, so analyses will ask about them.
    merged = [forms for key, forms in alike.items() if len(key) > 1]
    if merged:
        changes = "; ".join(f"{listed(forms[1:])} as {forms[0]!r}" for forms in merged[:6])
        note(f"In column {title!r}, spellings were merged: read {changes}.")
    usual: dict[str | None, str] = {form: forms[0] for forms in merged for form in forms}
    return _text([usual.get(label, label) for label in labels])


def _text(cells: list[Any]) -> pd.Series:
    return pd.Series(
        [np.nan if cell is None else cell for cell in cells], dtype=object
    ).infer_objects()
