"""The report as one self-contained page, with the data that its script needs."""

import gzip
import hashlib
import json
import re
from base64 import b64encode
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from microarray.core.arrays import Floats
from microarray.core.features import feature_noun
from microarray.plot.style import MISSING, MUTED, group_colors, told_apart
from microarray.report.content import GeneTable, Image, Page, Section, answers_once
from microarray.report.methods import references, versions
from microarray.report.terms import new_terms

_TEMPLATES = Path(__file__).parent / "templates"
_SCRIPTS = ("gene_table.js", "figures.js", "gene_values.js", "explore.js")
_NUMBER = re.compile(r"[<>]?([-+\d.,e%]| \+ )*")
ROWS_PER_PAGE = 15
GRID = 2000  # steps across a figure, and down it
_MOST_GENES_HELD, _MOST_VALUES_HELD = 1000, 1_000_000
# The columns that a table may have, and their titles. A phone shows only the main ones.
_MAIN = {
    "symbol": "Symbol",
    "gene": "Gene",
    "log2_fold_change": "log2 fold change",
    "log2_range": "log2 range",
    "log_hazard_ratio": "log hazard ratio",
    "q_value": "q",
    "fwer": "FWER",
}
_MINOR = {
    "significant": "Significant",
    "higher_in": "Higher in",
    "limma_q_value": "limma q",
    "sam_q_value": "SAM q",
    "tnom": "TNoM",
    "tnom_q_value": "TNoM q",
    "description": "Description",
}
_LONGEST_TEXT = 120
_LEAST_WHOLE = 999.5  # From here, three digits would need an exponent.


def render_page(page: Page, images: Mapping[str, list[Image]]) -> str:
    """`images` holds each picture's, by its name."""
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"base64": _base64, "columns": _columns}
    script = "\n".join((_TEMPLATES / name).read_text(encoding="utf-8") for name in _SCRIPTS)
    body = {name: section for name, section in page.sections.items() if section.has_details}
    home = next((name for name, part in body.items() if part.gene_table is not None), None)
    genes = None if home is None else body[home].gene_table
    columns = [] if genes is None else gene_columns(genes)
    answers, explained = answers_once(page.headings, page.sections), set[str]()
    top = [*(caution.text for caution in page.cautions), *(answer for *_, answer in answers)]
    titles = {home: [column["title"] for column in columns]}
    return environment.get_template("report.html").render(
        page=page,
        answers=answers,
        top_terms=new_terms(top, set()),
        body=body,
        terms={n: new_terms([*_texts(s), *titles.get(n, [])], explained) for n, s in body.items()},
        images=images,
        home=home,
        genes=genes,
        noun=genes and feature_noun(genes.table),
        gene_columns=columns,
        n_held=n_held(page),
        rows_per_page=ROWS_PER_PAGE,
        grid=GRID,
        set_numbers={name: number for number, name in enumerate(page.gene_sets if home else ())},
        data=packed(page, genes, columns, images),
        references=references(page.methods),
        versions=versions(),
        script=script,
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
    )


def _texts(section: Section) -> Iterator[object]:
    yield from (section.answer, *section.paragraphs)
    yield from (picture.caption for picture in section.pictures)
    for table, caption in *section.shown, *section.folded:
        yield from (*(str(title).replace("_", " ") for title in table.columns), caption)


def _columns(table: pd.DataFrame) -> list[dict[str, Any]]:
    columns = []
    for title, column in table.items():
        if len(column) and isinstance(column.iloc[0], list):
            shown = {"cells": column.tolist(), "numeric": False, "folded": True}
        else:
            texts = cells(column)
            shown = {"cells": texts, "numeric": all(map(_NUMBER.fullmatch, texts))}
        columns.append({"title": title, **shown})
    return columns


def _base64(content: bytes) -> str:
    return b64encode(content).decode("ascii")


def gene_columns(genes: GeneTable) -> list[dict[str, Any]]:
    """The columns to show, each with its cells as text, best gene first."""
    table = genes.table.assign(significant=genes.listed).iloc[genes.order]
    table = table.rename_axis("gene").reset_index(allow_duplicates=True).filter([*_MAIN, *_MINOR])
    # The list's q is one method's, which need not stand twice.
    repeats = [
        name for name, q in table.filter(like="_q_value").items() if q.equals(table["q_value"])
    ]
    return [
        {
            "name": name,
            "title": (_MAIN | _MINOR)[str(name)],
            "numeric": name != "gene" and column.dtype.kind in "iuf",
            "minor": name in _MINOR,
            "cells": cells(column.astype("string") if name in ("gene", "higher_in") else column),
        }
        for name, column in table.items()
        if column.notna().any() and name not in repeats
    ]


def n_held(page: Page) -> int:
    """For how many genes, from the best, the page holds each sample's value."""
    n_samples, n_genes = page.values.shape
    return min(n_genes, _MOST_GENES_HELD, _MOST_VALUES_HELD // max(1, n_samples))


def packed(
    page: Page,
    genes: GeneTable | None,
    columns: list[dict[str, Any]],
    images: Mapping[str, list[Image]],
) -> bytes:
    """All of it as gzipped JSON. A gene is known by its rank."""
    data: dict[str, Any] = {"columns": columns, "figures": {}}
    for name, variants in images.items():
        for number, (_, _, kind, places, names) in enumerate(variants):
            if places is None:
                continue
            if kind == "samples":
                data["figures"][f"{name}-{number}"] = _places(places, names=names)
            elif genes is not None and len(places) == len(genes.order):
                data["figures"][f"{name}-{number}"] = _places(places[genes.order])
    if genes is not None:
        ranks = np.argsort(genes.order)
        values = page.values.to_numpy(float)[:, genes.order[: n_held(page)]].T.round(2)
        data["values"] = np.ma.masked_invalid(values).tolist()  # None where missing
        data["samples"] = page.values.index.map(str).tolist()
        data["groups"] = _groups(page.groups, len(page.values))
        data["sets"] = [np.sort(ranks[rows]).tolist() for rows in page.gene_sets.values()]
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    return gzip.compress(text.encode(), compresslevel=4, mtime=0)


def _places(shares: Floats, **more: Any) -> dict[str, Any]:
    steps = np.where(np.isfinite(shares).all(axis=1, keepdims=True), shares * GRID, -GRID)
    x, y = steps.round().astype(int).T.tolist()
    return {"x": x, "y": y, **more}


def _groups(groups: pd.Series | None, n_samples: int) -> list[dict[str, Any]]:
    if groups is None:
        return [{"name": "All samples", "color": MUTED, "samples": list(range(n_samples))}]
    labels, codes = groups.cat.categories, groups.cat.codes.to_numpy()
    colors = group_colors(labels)
    named = zip(range(len(labels)), told_apart(labels, 16), map(colors.get, labels), strict=True)
    return [
        {"name": label, "color": color, "samples": np.flatnonzero(codes == code).tolist()}
        for code, label, color in [*named, (-1, "No group", MISSING)]
        if code in codes
    ]


def cells(column: pd.Series) -> list[str]:
    """Numbers get three significant digits, and what is missing is empty."""
    missing = column.isna().tolist()
    return ["" if gone else _cell(v) for v, gone in zip(column.tolist(), missing, strict=True)]


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if _LEAST_WHOLE <= abs(value) < 1e7 else f"{value:z.3g}"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    text = str(value)
    return text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 1]}…"
