"""A study's data and design, and the results that several sections share."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from microarray.core.columns import amounts
from microarray.core.dataset import Dataset
from microarray.core.errors import InputError
from microarray.core.labels import Study, per_sample
from microarray.core.matrix import as_matrix
from microarray.differential.compare import MethodComparison, compare
from microarray.differential.findings import Criterion
from microarray.differential.overabundance import overabundance
from microarray.differential.overabundance_result import Overabundance
from microarray.preprocessing.pipeline import Prepared
from microarray.report.confounding import confounders
from microarray.report.content import Caution, Run
from microarray.stats.contrasts import Contrast, group_weights
from microarray.stats.design import Design, as_design


@dataclass(frozen=True, eq=False)
class Setting:
    prepared: Prepared
    group: str | None
    reference: Hashable | None
    contrast: Contrast | None
    covariates: tuple[str, ...]
    pair: str | None
    show: tuple[str, ...]
    fdr: float
    permutations: int
    run: Run
    copies: dict[str, str]  # the arrays that were left out, and what each is a copy of

    def check(self) -> None:
        """Refuse a faulty design now, rather than let each section find that it can't apply."""
        options = self.reference, self.contrast, self.pair, self.covariates or None
        if not all(
            isinstance(name, str) for name in (self.group, *self.adjusted_for) if name is not None
        ):
            raise InputError("group, pair and covariates must be names of sample columns.")
        for name in self.show:
            per_sample(name, as_matrix(self.dataset), "show")
        if self.design is not None:
            self.design.model()
        elif any(option is not None for option in options):
            raise InputError("A reference, contrast, pair or covariate needs a group to compare.")

    @property
    def dataset(self) -> Dataset:
        return self.prepared.dataset

    @property
    def symbols(self) -> pd.Series | None:
        return self.dataset.genes.get("symbol")

    @cached_property
    def design(self) -> Design | None:
        """None where nothing is compared."""
        if self.group is None:
            return None
        return as_design(
            self.dataset,
            self.group,
            reference=self.reference,
            contrast=self.contrast,
            covariates=list(self.covariates),
            pair=self.pair,
            response="groups",
            n_jobs=self.run["n_jobs"],
        )

    @property
    def study(self) -> Study | None:
        return None if self.design is None else self.design.study

    @cached_property
    def labels(self) -> pd.Series | None:
        """Each sample's group, as categories even where they are numbers."""
        if self.study is None or self.group is None:
            return None
        groups = per_sample(self.group, self.study.whole).astype(object)
        groups = groups.where(self.study.labelled)
        return groups.astype(pd.CategoricalDtype(pd.Index(self.study.labels, dtype=object)))

    @cached_property
    def sides(self) -> pd.Series:
        """The groups that are compared; a contrast leaves other samples without one."""
        assert self.labels is not None
        return self.labels if self.contrast is None else self.comparison.sides.rename(self.group)

    @property
    def adjusted_for(self) -> list[str]:
        return [*([] if self.pair is None else [self.pair]), *self.covariates]

    @property
    def named_columns(self) -> list[str]:
        """The sample columns that the user named. No other may be shown sample by sample."""
        named = self.group, *self.adjusted_for, *self.show
        return [name for name in dict.fromkeys(named) if name is not None]

    @cached_property
    def cautions(self) -> list[Caution]:
        """What in the design threatens the answers."""
        if self.study is None or self.labels is None:
            return []
        compared = self.labels
        if (weights := group_weights(self.study, self.contrast)) is not None:
            compared = compared.where(np.append(weights, 0)[compared.cat.codes] != 0)
        others = self.dataset.samples.drop(columns=[self.group, *self.adjusted_for])
        return confounders(compared, others)

    @cached_property
    def block_columns(self) -> list[str]:
        """The pairing and the covariates that are categories."""
        assert self.study is not None
        return [
            name
            for name in self.adjusted_for
            if name == self.pair or amounts(self.study.column(name, "covariate")) is None
        ]

    @cached_property
    def comparison(self) -> MethodComparison:
        assert self.design is not None
        criterion = Criterion(level=self.fdr)
        return compare(self.design.model(), self.prepared.unfloored, criterion, **self.run)

    @cached_property
    def abundance(self) -> Overabundance:
        assert self.study is not None
        blocks = None
        if self.block_columns:
            codes = np.column_stack([self.study.block_codes(name) for name in self.block_columns])  # type: ignore[misc]
            blocks = np.zeros(len(self.sides), dtype=np.intp)
            blocks[self.study.labelled] = np.unique(codes, axis=0, return_inverse=True)[1].ravel()
        return overabundance(
            self.prepared.unfloored,
            self.sides,
            permutations=self.permutations,
            blocks=blocks,
            **self.run,
        )
