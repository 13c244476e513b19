"""The report as one self-contained page."""

import hashlib
import re
from base64 import b64encode
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from microarray.report import explorer
from microarray.report.cells import cells
from microarray.report.content import Image, Page, Section
from microarray.report.methods import references, versions
from microarray.report.terms import new_terms

_TEMPLATES = Path(__file__).parent / "templates"
_SCRIPTS = ("gene_table.js", "figures.js", "gene_values.js", "explore.js")
_NUMBER = re.compile(r"[<>]?([-+\d.,e%]| \+ )*")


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
    # A section that has no more to give than its answer stands at the top alone.
    body = {
        name: section
        for name, section in page.sections.items()
        if section.has_details or not page.headings[name].question
    }
    home = next((name for name, part in body.items() if part.gene_table is not None), None)
    genes = None if home is None else body[home].gene_table
    columns = [] if genes is None else explorer.gene_columns(genes)
    answers, explained = _answers(page), set[str]()
    top = [*(caution.text for caution in page.cautions), *(row[1].answer for row in answers)]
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
        gene_columns=columns,
        n_held=explorer.n_held(page),
        rows_per_page=explorer.ROWS_PER_PAGE,
        grid=explorer.GRID,
        set_numbers={name: number for number, name in enumerate(page.gene_sets if home else ())},
        data=explorer.packed(page, genes, columns, images),
        references=references(page.methods),
        versions=versions(),
        script=script,
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
    )


def _answers(page: Page) -> list[tuple[list[str], Section]]:
    """The sections that give each answer, and the first of them. Those with no details go last."""
    rows: dict[str, tuple[list[str], Section]] = {}
    for name, section in page.sections.items():
        if page.headings[name].question:
            rows.setdefault(section.answer, ([], section))[0].append(name)
    return sorted(rows.values(), key=lambda row: not row[1].has_details)


def _texts(section: Section) -> Iterator[object]:
    yield from (section.answer, *section.paragraphs)
    yield from (picture.caption for picture in section.pictures)
    for table, caption in section.shown:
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
