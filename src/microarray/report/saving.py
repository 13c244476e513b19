"""Write an analysis to its folder."""

from pathlib import Path
from typing import TYPE_CHECKING

from microarray.core.parallel import progress_reporter
from microarray.plot.style import colors_of
from microarray.report.folder import results_folder
from microarray.report.page import render_page
from microarray.report.workbook import workbook

if TYPE_CHECKING:
    from microarray.report.study import Analysis

PAGE = "report.html"


def save(analysis: "Analysis", out: Path, command: str) -> Path:
    setting, tables = analysis.setting, analysis.tables
    pictures = [picture for section in analysis.sections.values() for picture in section.pictures]
    groups = () if setting.study is None else setting.study.labels
    with (
        results_folder(out, command) as results,
        colors_of(groups),
        progress_reporter(setting.run["progress"], len(pictures) + 1, "Writing") as report,
    ):
        images = {}
        for done, picture in enumerate(pictures, start=1):
            results.draw(picture.name, picture.size, picture.draw)
            images[picture.name] = results.path(f"{picture.name}.png").read_bytes()
            report(done)
        for name, table in tables.items():
            results.table(f"{name}.tsv", table)
        results.path("tables.xlsx").write_bytes(workbook(tables))
        results.path(PAGE).write_text(render_page(analysis, images), encoding="utf-8")
        results.summary.update(analysis.summary)
        report(len(pictures) + 1)
    return out / PAGE
