"""Gene lists and GMT gene sets."""

from pathlib import Path


def read_gene_sets(path: str | Path) -> dict[str, list[str]]:
    """Each set's genes."""
    rows = [line.split("\t") for line in Path(path).read_text().splitlines() if line.strip()]
    if ".gmt" in Path(path).suffixes:
        return {row[0]: row[2:] for row in rows}
    return {Path(path).stem: [row[0] for row in rows]}
