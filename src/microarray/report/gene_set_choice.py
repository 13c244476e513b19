"""The gene sets that a study is to use."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from microarray.core.dataset import Dataset
from microarray.enrichment.gene_sets import (
    MAX_SIZE,
    MIN_SIZE,
    Collection,
    GeneSets,
    as_collection,
    check_sizes,
)


@dataclass(frozen=True, eq=False)
class GeneSetChoice:
    given: Collection | None = None  # None for the default
    name: str = "go"
    sizes: tuple[int, int] = MIN_SIZE, MAX_SIZE
    ignore_case: bool = False

    @classmethod
    def of(
        cls,
        sets: GeneSets | None,
        sizes: tuple[int, int] | None,
        ignore_case: bool,
        study: Dataset,
    ) -> "GeneSetChoice":
        """A faulty file or size is refused now, before the work."""
        sizes = check_sizes(*sizes or (MIN_SIZE, MAX_SIZE))
        if sets is None:
            return cls(sizes=sizes, ignore_case=ignore_case)
        given = as_collection(sets, study)
        name = given.title if isinstance(sets, Mapping) else Path(sets).name
        return cls(given, name, sizes, ignore_case)

    @property
    def arguments(self) -> dict[str, Any]:
        """Those of `analyze` that repeat the choice."""
        return {
            "gene_sets": None if self.given is None else self.name,
            "set_sizes": None if self.sizes == (MIN_SIZE, MAX_SIZE) else self.sizes,
            "ignore_case": self.ignore_case or None,
        }

    @property
    def collection(self) -> Collection:
        return self.given or as_collection("go")
