"""The gene sets that a study is to use."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from microarray.enrichment.gene_sets import (
    BUNDLED,
    MAX_SIZE,
    MIN_SIZE,
    Collection,
    GeneSets,
    as_collection,
    check_sizes,
    is_bundled,
)


@dataclass(frozen=True, eq=False)
class GeneSetChoice:
    source: GeneSets | None = None  # None for the default
    sizes: tuple[int, int] = MIN_SIZE, MAX_SIZE
    ignore_case: bool = False

    def check(self) -> None:
        """Refuse a faulty file or size before the work."""
        check_sizes(*self.sizes)
        if self.source is not None:
            _ = self.collection

    @property
    def arguments(self) -> dict[str, Any]:
        """Those of `analyze` that repeat the choice."""
        return {
            "gene_sets": None if self.source is None else self.name,
            "set_sizes": None if self.sizes == (MIN_SIZE, MAX_SIZE) else self.sizes,
            "ignore_case": self.ignore_case or None,
        }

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
