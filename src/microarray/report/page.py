"""The report as one self-contained page."""

import gzip
import hashlib
import json
from base64 import b64encode
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from microarray.differential.compare import MethodComparison
from microarray.report.content import Page
from microarray.report.methods import references, versions

_TEMPLATES = Path(__file__).parent / "templates"
_ROWS_PER_PAGE = 20
_LONGEST_TEXT = 120
_GENE_COLUMNS = {
    "gene": "Gene",
    "symbol": "Symbol",
    "significant": "Finding",
    "higher_in": "Higher in",
    "log2_fold_change": "log2 fold change",
    "q_value": "q",
    "limma_q_value": "limma q",
    "sam_q_value": "SAM q",
    "tnom": "TNoM",
    "tnom_q_value": "TNoM q",
    "description": "Description",
}


def render_page(page: Page, images: Mapping[str, bytes]) -> str:
    """`images` holds each picture's PNG."""
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"base64": _base64, "cell": _cell}
    script = (_TEMPLATES / "gene_table.js").read_text(encoding="utf-8")
    genes = page.sections["genes"].result if "genes" in page.sections else None
    return environment.get_template("report.html").render(
        page=page,
        headings=page.headings,
        images=images,
        genes=None if genes is None else _gene_table(genes),
        references=references(page.methods),
        versions=versions(),
        script=script,
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
    )


def _gene_table(result: MethodComparison) -> dict[str, Any]:
    """The first rows as text, for readers without scripts, and all rows packed for the script."""
    table = result.ranked().reset_index(allow_duplicates=True).filter(list(_GENE_COLUMNS))
    table["significant"] = table["significant"].map({True: "yes", False: "no"})
    if result.method != "permuted limma":
        del table["q_value"]  # It is limma's or SAM's, which have columns of their own.
    numeric = [name != "gene" and column.dtype.kind in "iuf" for name, column in table.items()]
    columns = [
        [None if pd.isna(value) else _cell(value) for value in column.tolist()]
        for _, column in table.items()
    ]
    packed = json.dumps({"numeric": numeric, "columns": columns}, separators=(",", ":"))
    return {
        "titles": [_GENE_COLUMNS[name] for name in table.columns],
        "numeric": numeric,
        "first_rows": list(zip(*(column[:_ROWS_PER_PAGE] for column in columns), strict=True)),
        "rows_per_page": _ROWS_PER_PAGE,
        "n_genes": len(table),
        "has_findings": bool(result.table["significant"].any()),
        "packed": gzip.compress(packed.encode(), compresslevel=6, mtime=0),
    }


def _cell(value: Any) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float):
        return f"{value:.0f}" if 1000 <= abs(value) < 1e7 else f"{value:.3g}"
    text = str(value)
    return text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 1]}…"


def _base64(content: bytes) -> str:
    return b64encode(content).decode("ascii")
