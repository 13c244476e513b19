"""The gene sets that a study is to use."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from microarray.enrichment.gene_sets import BUNDLED, Collection, GeneSets, as_collection, is_bundled


@dataclass(frozen=True, eq=False)
class GeneSetChoice:
    source: GeneSets | None  # None for the default
    sizes: tuple[int, int]
    ignore_case: bool

    @cached_property
    def collection(self) -> Collection:
        return as_collection("reactome" if self.source is None else self.source)

    @property
    def name(self) -> str:
        """Without its folder, which can name people and projects."""
        if isinstance(self.source, Mapping):
            return "the given sets"
        return Path(self.source or "reactome").name

    @property
    def title(self) -> str:
        is_ours = self.source is None or is_bundled(self.source)
        return BUNDLED[self.name.lower()] if is_ours else self.name
