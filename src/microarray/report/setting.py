"""A study's data and design, and the results that several sections share."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from microarray.core.arrays import Bools
from microarray.core.columns import is_amount
from microarray.core.copies import counted_once
from microarray.core.dataset import Dataset
from microarray.core.errors import InputError
from microarray.core.labels import Labels, as_study, per_sample
from microarray.core.matrix import Expression, as_matrix
from microarray.core.parallel import waiting
from microarray.differential.compare import (
    MethodComparison,
    beyond_in_any,
    check_method,
    compare,
    protected,
)
from microarray.differential.findings import Contrasts, Criterion
from microarray.differential.overabundance import Overabundance, overabundance
from microarray.differential.survival import cox
from microarray.differential.voom import voom
from microarray.preprocessing.batch import remove_batch
from microarray.preprocessing.pipeline import Preparation, Prepared, prepare
from microarray.preprocessing.two_colours import with_dye_swaps_turned
from microarray.report.confounding import confounders, few_comparable, halves, unnamed_subjects
from microarray.report.content import Caution, Run
from microarray.report.gene_set_choice import GeneSetChoice
from microarray.stats.contrasts import sides_of
from microarray.stats.covariates import combined
from microarray.stats.design import Design, as_design
from microarray.stats.design import DesignOptions as DesignOptions
from microarray.stats.hypotheses import PAIRWISE
from microarray.stats.linear_model import LinearModel

_GROUPS_FOR_ALL_PAIRS = range(3, 7)


@dataclass(frozen=True, eq=False)
class Setting:
    prepared: Prepared
    copies: dict[str, str]  # the arrays that were left out, and what each is a copy of
    options: DesignOptions
    run: Run
    show: tuple[str, ...] = ()
    criterion: Criterion = field(default_factory=Criterion)
    method: str = "limma"  # whose list of genes is presented
    permutations: int = 10_000
    gene_sets: GeneSetChoice = field(default_factory=GeneSetChoice)

    @classmethod
    def of(
        cls,
        dataset: Dataset,
        options: DesignOptions,
        preparation: Preparation | None,
        run: Run,
        *,
        keep_copies: bool = False,
        **others: Any,
    ) -> "Setting":
        """Every command's way in: dye swaps are turned, copies left out and the values prepared."""
        group = options.group if isinstance(options.group, str) else None
        with waiting(run["progress"], "Preparing"):
            raw = with_dye_swaps_turned(dataset, group)
            raw, copies = (raw, {}) if keep_copies else counted_once(raw, group)
            prepared = prepare(raw, preparation, y=_rough_groups(raw, options))
            setting = cls(prepared, copies, options, run, **others)
            setting._check()
        return setting

    def _check(self) -> None:
        """Refuse a faulty design now, rather than let each section find that it can't apply."""
        options = self.options
        if not all(isinstance(name, str) for name in options.column_names):
            raise InputError(
                "group, pair, subject, batch, survival and covariates must be names of sample "
                "columns."
            )
        for name in *options.column_names, *self.show:
            per_sample(name, as_matrix(self.dataset), "show")
        needs_group = {"reference", "contrast"}
        if options.survival:
            if len(options.survival) != 2:
                raise InputError("survival takes two sample columns: the time and the event.")
            first_gene = self.dataset.take_genes([0])
            cox(first_gene, **options.times, covariates=options.covariates, batch=options.batch)
        elif options.event_value is not None:
            raise InputError("--event needs --survival TIME EVENT.")
        else:
            needs_group |= {"pair", "subject", "covariates"}
        if self.model is None and (needs_group & set(options.stated) or self.method != "limma"):
            raise InputError(
                "A method, reference, contrast, pair, subject or covariate needs a group to "
                "compare."
            )
        tested = [] if self.model is None else self.contrast_models.values() or [self.model]
        for model in tested:
            check_method(self.method, model)
        if self.criterion.fold_change is not None and any(model.n_tested > 1 for model in tested):
            raise InputError(
                "A fold change is one difference, but this is an F test of several. Name the "
                "groups to compare with --contrast A B, or give --contrast pairwise."
            )

    @property
    def fdr(self) -> float:
        """The level of every list."""
        return self.criterion.level

    @property
    def dataset(self) -> Dataset:
        return self.prepared.dataset

    @cached_property
    def design(self) -> Design | None:
        """None where nothing is compared."""
        if self.options.group is None and self.options.formula is None:
            return None
        design = as_design(self.dataset, self.options, n_jobs=self.run["n_jobs"])
        counts = self.prepared.counts
        return design if counts is None else voom(design, counts, self.prepared.library_sizes)

    @cached_property
    def expressed(self) -> Bools | None:
        """The genes with enough reads to be tested; None unless voom models counts."""
        if self.design is None or self.prepared.counts is None:
            return None
        return ~np.isnan(np.fmax.reduce(self.design.study.matrix.values))

    @property
    def unfloored(self) -> Expression:
        """What the tests of ranks take."""
        is_floored = self.expressed is None and self.prepared.unfloored is not self.dataset
        if self.design is None or is_floored:
            return self.prepared.unfloored
        return self.design.study.whole

    def without_batches(self) -> Dataset:
        """For figures. The correction sees no labels, or it would put a difference between them.

        It is made for each call, which is quick, since keeping it would double the memory.
        """
        batch = self.options.batch
        return self.dataset if batch is None else remove_batch(self.dataset, batch)

    def explored(self) -> Dataset:
        """For what has no model: also without the genes whose few reads mostly show the depth."""
        return self.only_expressed(self.without_batches())

    def only_expressed(self, dataset: Dataset) -> Dataset:
        if self.expressed is None or self.expressed.all():
            return dataset
        return dataset.take_genes(self.expressed)

    @cached_property
    def model(self) -> LinearModel | None:
        """What the list of genes tests."""
        return None if self.design is None else self.design.model()

    @cached_property
    def contrast_models(self) -> dict[str, LinearModel]:
        """Those that were named, if several were; or else all pairs of a few groups."""
        if self.design is None or self.model is None:
            return {}
        has_groups = (
            self.options.contrast is None
            and self.model.sides is not None
            and self.model.n_tested > 1
        )
        is_few = has_groups and len(self.model.study.labels) in _GROUPS_FOR_ALL_PAIRS
        return self.design.models(PAIRWISE if is_few else None)

    @cached_property
    def tested_numbers(self) -> pd.Series | None:
        """Each sample's dose, age or time, where that is what is tested."""
        if self.design is None or self.model is None or self.model.study.labels[1:]:
            return None
        study, response = self.design.study, self.design.response
        if response is not None:
            rows = study.for_all(np.arange(len(response)))
            return response.reindex(rows).set_axis(study.whole.samples).convert_dtypes()
        columns = (
            self.dataset.samples[name].where(study.labelled) for name in self._tested_variables
        )
        return next(
            (column.convert_dtypes() for column in columns if column.dtype.kind in "iuf"), None
        )

    @cached_property
    def labels(self) -> pd.Series | None:
        """Each sample's group. Doses are groups if each is repeated; otherwise there are none."""
        if self.design is None or self.model is None:
            return None
        study, numbers = self.model.study, self.tested_numbers
        if not study.labels[1:]:
            has_only_slope = numbers is not None and len(self._tested_variables) == 1
            if self.design.study.labels[1:] and (self.options.group or not has_only_slope):
                study = self.design.study
            elif numbers is None or numbers.value_counts().min() < 2:
                return None
            else:
                study = as_study(self.dataset, numbers)
        return pd.Series(
            sides_of(study, None), self.dataset.X.index, name=str(self.options.group or "group")
        )

    @cached_property
    def sides(self) -> pd.Series:
        """The groups that are compared; a contrast leaves other samples without one.

        Without groups, figures show the lower and the higher half of the tested dose or age.
        """
        assert self.model is not None
        samples, name = self.dataset.X.index, str(self.options.group or "group")
        if (sides := self.model.sides) is not None:
            return pd.Series(sides, samples, name=name)
        if self.labels is not None:
            return self.labels
        if self.tested_numbers is None:
            return pd.Series("all", samples, dtype="category", name=name)
        return _halved(self.tested_numbers).rename(name)

    @property
    def adjusted_for(self) -> list[str]:
        return [] if self.model is None else [covariate.name for covariate in self.model.covariates]

    @property
    def block_columns(self) -> list[str]:
        """Those of `adjusted_for` that are categories."""
        covariates = () if self.model is None else self.model.covariates
        return [covariate.name for covariate in covariates if covariate.codes is not None]

    @property
    def subject_column(self) -> str | None:
        """What names the subjects, if some gave several samples."""
        subject = None if self.design is None else self.design.subject
        return None if subject is None else subject.name

    @property
    def named_columns(self) -> list[str]:
        """The sample columns that the user named. No other may be shown sample by sample."""
        return list(dict.fromkeys([*self._design_columns, *self.show]))

    @property
    def _tested_variables(self) -> list[str]:
        assert self.design is not None and self.model is not None
        return [name for name in self.design.variables if name in self.model.hypothesis.variables]

    @property
    def _design_columns(self) -> list[str]:
        return [*self.options.column_names, *(() if self.design is None else self.design.variables)]

    @cached_property
    def cautions(self) -> list[Caution]:
        """What in the design threatens the answers."""
        others = self.dataset.samples.drop(columns=self._design_columns)
        if self.design is None:
            if not self.options.survival or self.options.times["subject"] is not None:
                return []
            return unnamed_subjects(as_design(self.dataset, DesignOptions()), others)
        found = unnamed_subjects(self.design, others)
        others = others.drop(columns=[caution.column for caution in found])
        modelled = [*self._tested_variables, *self.block_columns]
        modelled = [name for name in modelled if name in self.dataset.samples]
        groups = (
            self.sides
            if self.tested_numbers is None or self._tested_variables[1:]
            else _halved(self.tested_numbers)
        )
        variables = [self.dataset.samples[name] for name in modelled]
        found += few_comparable(groups, self.dataset.samples.filter(self.block_columns))
        return confounders(groups, others, variables, self.show) + found

    @cached_property
    def comparison(self) -> MethodComparison:
        """The one comparison or, of several contrasts, the overall test."""
        assert self.model is not None
        if self.criterion.fold_change is None or self.model.n_tested == 1:
            return self._compare(self.model, self.criterion)
        any_size = replace(self.criterion, fold_change=None)
        overall = self._compare(self.model, any_size)
        return beyond_in_any(overall, self._each_contrast)

    @cached_property
    def contrasts(self) -> Contrasts[MethodComparison]:
        """Empty where there is only one comparison."""
        if self.options.contrast is not None:
            return self._each_contrast
        each = self._each_contrast.items()
        return Contrasts({name: protected(result, self.comparison) for name, result in each})

    @cached_property
    def _each_contrast(self) -> Contrasts[MethodComparison]:
        models = self.contrast_models.items()
        return Contrasts({name: self._compare(model, self.criterion) for name, model in models})

    def _compare(self, model: LinearModel, criterion: Criterion) -> MethodComparison:
        result = compare(model, self.unfloored, criterion, self.method, **self.run)
        if result.limma.null is not None:
            result.limma.null.release()
        return result

    @cached_property
    def abundance(self) -> Overabundance:
        assert self.model is not None
        blocks = combined(*(covariate.codes for covariate in self.model.covariates))
        return overabundance(
            self.unfloored,
            self.sides,
            permutations=self.permutations,
            subject=self.subject_column,
            blocks=None if blocks is None else self.model.study.for_all(blocks),
            **self.run,
        )


def _rough_groups(dataset: Dataset, options: DesignOptions) -> Labels | None:
    """Groups before there is a `Setting`, for preparation to see whether some are brighter."""
    if (group := options.group) is None and options.formula is not None:
        return sides_of(as_design(dataset, DesignOptions(formula=options.formula)).study, None)
    if not isinstance(group, str):
        return None
    column = per_sample(group, as_matrix(dataset))
    return _halved(column) if is_amount(column) else group


def _halved(numbers: pd.Series) -> pd.Series:
    words = f"lower {numbers.name}", f"higher {numbers.name}"
    halved = pd.Series(halves(numbers, words), numbers.index).where(numbers.notna().to_numpy())
    return halved.astype(pd.CategoricalDtype(list(words)))
