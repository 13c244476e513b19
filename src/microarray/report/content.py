"""What a section of the report consists of, whatever it is then written as."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.axes import Axes

WIDE, HALF = (10.0, 4.2), (5.4, 4.0)


class Picture(NamedTuple):
    """A figure, drawn only when the report is saved."""

    name: str  # of its files
    caption: str  # how to read it
    size: tuple[float, float]  # in inches
    draw: Callable[["Axes"], object]


class Table(NamedTuple):
    """A table for a TSV file and the workbook; with a caption, the page shows it too."""

    name: str
    rows: pd.DataFrame
    caption: str = ""


@dataclass(frozen=True, eq=False)
class Section:
    """One question's answer, with all that backs it."""

    answer: str = ""  # for the top of the page
    paragraphs: list[str] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    summary: dict[str, Any] = field(default_factory=dict)
    methods: str = ""  # sentences for a paper; they cite as "Author year"
    result: Any = None
    applies: bool = True


def not_applicable(why: str) -> Section:
    return Section(answer=why, summary={"reason": why}, applies=False)


NO_GROUPS = not_applicable("Not asked, since no groups were given.")
