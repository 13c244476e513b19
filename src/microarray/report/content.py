"""What a command hands over to be written: sections, tables, figures and a page."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any, NamedTuple, TypedDict

import pandas as pd

from microarray.core.arrays import Bools, Floats, Ints
from microarray.core.names import as_plain
from microarray.core.parallel import Progress

WIDE, HALF = (10.0, 4.2), (5.4, 4.0)
DPI, DPI_RANGE = 150, (72, 600)  # of PNG files; the page's images always have the first
TOO_FEW = "Too few samples"


class Run(TypedDict):
    """The keywords that every long call takes."""

    rng: int
    n_jobs: int | None
    progress: Progress


class Plot(NamedTuple):
    """A call of one of `microarray.plot`'s functions, which can be sent to another process."""

    function: str
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]

    def __call__(self, ax: Any) -> Any:
        function = resolve_name(f"microarray.plot.{self.function}")
        return function(*self.arguments, **self.keywords, ax=ax)


def later(function: str, /, *arguments: Any, **keywords: Any) -> Plot:
    """The plot of this name with its arguments. Only the process that draws it loads Matplotlib."""
    return Plot(function, arguments, keywords)


class Picture(NamedTuple):
    """A figure, drawn only when the report is saved."""

    name: str  # of its files and of its place on the page
    caption: str  # how to read it
    size: tuple[float, float]  # in inches
    draw: Plot | dict[str, Plot]  # Several make a menu on the page, and the first is saved.
    folded: bool = False
    dpi: int = DPI  # of its PNG file


class Image(NamedTuple):
    """A picture, or one of its variants, as the page needs it."""

    variant: str
    png: bytes
    kind: str = ""  # "genes" or "samples", if it has a point for each
    places: Floats | None = None  # of those points, as shares of the figure from its top left
    names: Sequence[str] = ()  # of samples


class Drawing(NamedTuple):
    """A picture's images, its own first and then its variants', and its files."""

    images: list[Image]
    png: bytes
    pdf: bytes


class Colored(NamedTuple):
    """The groups that keep their colours in all of a command's figures."""

    groups: Sequence[Hashable] = ()
    columns: Sequence[pd.Series] = ()  # of the sheet, whose groups come next


class GeneTable(NamedTuple):
    """A result for every gene, which the page lets one search and links with its figures."""

    table: pd.DataFrame  # annotated, in the order of the study's genes
    order: Ints  # best first
    listed: Bools  # the findings, in the order of the table

    @property
    def findings(self) -> pd.DataFrame:
        return self.table.iloc[self.order[self.listed[self.order]]]


class Caution(NamedTuple):
    """Something that threatens the answers, and so is said before them."""

    kind: str  # for programs, such as "confounding"
    text: str
    table: pd.DataFrame | None = None  # a small one, for the page
    caption: str = ""
    column: str | None = None  # of the sheet, if it could explain a difference between the groups


@dataclass(frozen=True, eq=False)
class Section:
    """One question's answer, with all that backs it."""

    answer: str = ""  # for the top of the page
    paragraphs: list[str] = field(default_factory=list)  # the method, which the page folds
    pictures: list[Picture] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # for TSV and the workbook
    abridged: dict[str, pd.DataFrame] = field(default_factory=dict)  # for the workbook instead
    files: dict[str, Callable[[Path], object]] = field(default_factory=dict)  # and what writes each
    shown: list[tuple[pd.DataFrame, str]] = field(default_factory=list)  # for the page, captioned
    folded: list[tuple[pd.DataFrame, str]] = field(default_factory=list)  # further such tables
    summary: dict[str, Any] = field(default_factory=dict)
    methods: str = ""  # sentences for a paper; they cite as "Author year"
    cautions: list[Caution] = field(default_factory=list)
    gene_table: GeneTable | None = None  # the page shows the first section's
    n_above_table: int = 2  # of the pictures that are not folded
    gene_sets: Mapping[str, Ints] = field(default_factory=dict)  # positions, by a shown row's name
    result: Any = None
    applies: bool = True

    @property
    def has_details(self) -> bool:
        """False for a section that can say no more than its answer."""
        return bool(self.paragraphs or self.pictures or self.shown)


class Heading(NamedTuple):
    """What is known of a section before it runs."""

    module: str
    title: str
    question: str = ""  # if it has one, its answer stands at the top

    def load(self) -> ModuleType:
        return import_module(f"microarray.report.sections.{self.module}")


@dataclass(frozen=True, eq=False)
class Page:
    """What ``report.html`` shows."""

    title: str
    description: str
    cautions: list[Caution]
    headings: Mapping[str, Heading]
    sections: Mapping[str, Section]
    methods: str
    subject: str = ""  # such as the name of the file
    invocation: str = ""  # what repeats the run
    files: Mapping[str, Any] = field(default_factory=dict)  # the inputs' names and checksums
    values: pd.DataFrame = field(default_factory=pd.DataFrame)  # samples × genes, in log2
    groups: pd.Series | None = None  # categories, by sample

    @property
    def gene_sets(self) -> dict[str, Ints]:
        return {name: s for part in self.sections.values() for name, s in part.gene_sets.items()}


@dataclass(eq=False)
class Output:
    """All that one command writes and says. `saving.save` is the one way to its folder."""

    command: str
    summary: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    pictures: list[Picture] = field(default_factory=list)
    files: dict[str, Callable[[Path], object]] = field(default_factory=dict)  # and what writes each
    lines: list[str] = field(default_factory=list)  # for the terminal
    page: Page | None = None
    colored: Colored = field(default_factory=Colored)


def answers_once(
    headings: Mapping[str, Heading], sections: Mapping[str, Section]
) -> list[tuple[str, list[str], str]]:
    """Each question, its sections and its answer. Those not run for one reason share a last row."""
    rows = []
    idle: dict[str, list[str]] = {}
    for name, section in sections.items():
        if section.has_details and headings[name].question:
            rows.append((headings[name].question, [name], section.answer))
        elif not section.has_details:
            reason = f"{TOO_FEW} to test." if section.answer.startswith(TOO_FEW) else section.answer
            idle.setdefault(reason, []).append(name)
    return rows + [
        (", ".join(headings[n].title for n in own), own, why) for why, own in idle.items()
    ]


def not_applicable(why: str) -> Section:
    return Section(answer=why, summary={"reason": why}, applies=False)


NO_GROUPS = not_applicable("Not run, because no groups were given.")


def annotated(table: pd.DataFrame, genes: pd.DataFrame) -> pd.DataFrame:
    """A per-gene table with the symbols and descriptions that a Dataset's `genes` has."""
    if not genes.index.equals(table.index):
        # Of a repeated name, there is no telling which row is meant unless they agree.
        distinct = genes.filter(["symbol", "description"]).rename_axis("gene").reset_index()
        genes = distinct.drop_duplicates().drop_duplicates("gene", keep=False).set_index("gene")
        genes = genes.reindex(table.index)
    table = table.rename_axis("gene").drop(columns="symbol", errors="ignore")
    if "symbol" in genes:
        table.insert(0, "symbol", as_plain(genes["symbol"]))
    if "description" in genes:
        table["description"] = as_plain(genes["description"])
    return table


def by_symbol(table: pd.DataFrame) -> pd.DataFrame:
    """An `annotated` table for the page: its symbols, if it has any, come before its names."""
    if "symbol" not in table:
        return table
    return table.reset_index().fillna({"symbol": ""}).set_index("symbol")
