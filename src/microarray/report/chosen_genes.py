"""The genes that ``microarray cluster --genes`` names."""

from difflib import get_close_matches
from pathlib import Path
from typing import Any

from microarray.core.dataset import Dataset
from microarray.core.errors import InputError, counted, listed
from microarray.core.gene_names import find_genes, symbols_of
from microarray.enrichment.gene_sets import read_gene_sets


def chosen_genes(
    dataset: Dataset, path: Path, set_name: str | None
) -> tuple[Dataset, dict[str, Any], str]:
    """The rows whose name or symbol is in the set, and what was found, as data and in words."""
    name, wanted = _one_set(read_gene_sets(path), set_name, path)
    places = find_genes(wanted, dataset.genes.index, symbols_of(dataset.genes))
    matches = {gene: found.tolist() for gene, found in zip(wanted, places, strict=True)}
    rows = sorted({row for found in matches.values() for row in found})
    absent = [gene for gene, found in matches.items() if not found]
    if len(rows) < 2:
        hint = "" if "symbol" in dataset.genes else " For symbols, give --platform."
        raise InputError(
            f"{name!r} matches {counted(len(rows), 'row')} of the data, and clustering needs two. "
            f"It names {listed(wanted, 3) or 'no genes'}; the data have "
            f"{listed(dataset.genes.index, 3)}.{hint}"
        )
    said = (
        f"Found {len(wanted) - len(absent):,} of the {counted(len(wanted), 'gene')} of {name!r}, "
        f"in {len(rows):,} rows."
    )
    if absent:
        said += f" Not found: {listed(absent)}."
    record = {"file": path.name, "name": name, "size": len(wanted), "not_found": absent}
    return dataset.take_genes(rows), record, said


def _one_set(sets: dict[str, list[str]], name: str | None, path: Path) -> tuple[str, list[str]]:
    if name is None and len(sets) == 1:
        return next(iter(sets.items()))
    if name is None:
        raise InputError(
            f"{path.name!r} holds {len(sets):,} sets. Choose one with --set: {listed(sets)}."
        )
    if name not in sets:
        near = get_close_matches(name, sets) or get_close_matches(name.upper(), sets) or sets
        raise InputError(f"{path.name!r} has no set {name!r}. It has {listed(near)}.")
    return name, sets[name]
