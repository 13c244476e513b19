"""``microarray discover``: partitions of the samples, with their figures."""

from typing import Any

from microarray.discovery.discover import discover
from microarray.discovery.result import odd_note
from microarray.plot.discovery import partition_size
from microarray.preprocessing.pipeline import Prepared
from microarray.report.content import Output, Picture, Run, later
from microarray.report.folder import table_files
from microarray.report.privacy import shareable
from microarray.report.sections.partitions import TABLES, partition_tables

FILES = table_files(TABLES)


def run(prepared: Prepared, options: dict[str, Any], named: list[str], how: Run) -> Output:
    """`options` are those of `discover`, and `named` the columns that figures may show."""
    dataset = prepared.dataset
    found = discover(dataset, **options, **how)
    output = Output(
        "discover",
        summary={
            "preparation": prepared.steps,
            "options": options,
            "verdict": found.verdict,
            "n_significant": found.n_significant,
            "odd_arrays": found.odd_arrays.tolist(),
            "replicates_run": len(found.null),
            "partitions": found.table.reset_index().to_dict("records"),
        },
        tables=partition_tables(found, dataset.genes),
        lines=[found.answer, *map(found.describe, found.table.index)],
    )
    if len(found.odd_arrays):
        output.lines.insert(0, odd_note(found.odd_arrays))
    public, symbols = shareable(found, dataset, named), dataset.genes.get("symbol")
    for number in found.table.index:
        size = partition_size(public, number)
        output.pictures.append(
            Picture(
                f"partition_{number}", "", size, later("partition", public, number, names=symbols)
            )
        )
    if len(climbed := found.table.index[found.table["kind"] != "loose"]):
        output.pictures.append(Picture("search", "", (6, 4.2), later("search", found, climbed[0])))
    return output
