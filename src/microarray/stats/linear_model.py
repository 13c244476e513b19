"""One hypothesis of a design, written as "the last coefficients are 0", and its fit to genes."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from microarray.core.arrays import Floats, Ints
from microarray.core.errors import InputError, listed
from microarray.core.labels import Study
from microarray.core.parallel import map_slices
from microarray.stats.contrasts import sides_of
from microarray.stats.covariates import Covariate
from microarray.stats.hypotheses import (
    Hypothesis,
    confounded,
    is_estimable,
    orthonormal,
    too_many_coefficients,
)
from microarray.stats.subjects import between_share, means_by, whiten
from microcore.least_squares import Between, Fits, fit_correlated_rows, fit_rows

_WORK_PER_SLICE = 600_000
_MANY_GROUPS = 10
# With this share of its variance, an effect lies between subjects; with the rest, within them.
_NEARLY_ALL = 0.9


@dataclass(frozen=True, eq=False)
class LinearModel:
    """A design as orthonormal rows: the nuisance first, then what is tested."""

    hypothesis: Hypothesis
    basis: Floats  # coefficients × samples
    to_effects: Floats  # turns the tested rows' coefficients into the effects asked for
    covariates: tuple[Covariate, ...]
    blocks: Ints | None = None  # what permutations stay inside
    weights: Floats | None = None  # samples × genes
    subjects: Ints | None = None
    correlation: float = 0.0  # between a subject's samples
    trusts_correlation: bool = False  # whether every gene is taken to have it, as in R

    @property
    def study(self) -> Study:
        """The samples, with the groups that the hypothesis compares, or with none."""
        return self.hypothesis.study

    @property
    def n_tested(self) -> int:
        return len(self.to_effects)

    @property
    def direction(self) -> str:
        return self.hypothesis.direction

    @property
    def effects(self) -> tuple[Hashable, ...]:
        """The effects' names, where there are several."""
        return self.hypothesis.effects if self.n_tested > 1 else ()

    @property
    def adjusted_for(self) -> tuple[str, ...]:
        return tuple(covariate.described for covariate in self.covariates)

    @property
    def sides(self) -> pd.Categorical | None:
        """Each sample's side of the comparison; None for a slope or an interaction."""
        if not self.hypothesis.has_sides:
            return None
        return sides_of(self.study, self.hypothesis.group_weights)

    def fit(self, n_jobs: int | None) -> Fits:
        """Fit every gene, with the design's weights and correlation."""
        return self.fit_by_stratum(n_jobs)[0]

    def fit_by_stratum(self, n_jobs: int | None) -> tuple[Fits, Between | None]:
        """The fits and, where there are subjects, the part of each that lies between them."""
        values, weights, subjects = self.study.matrix.values, self.weights, self.subjects
        basis, groups = self.absorbed if subjects is None else (self.basis, None)

        def fit_some(genes: slice) -> tuple[Any, ...]:
            gene_weights = None if weights is None else weights[:, genes].T
            if subjects is None:
                return fit_rows(values[:, genes].T, basis, self.n_tested, gene_weights, groups)
            given = values[:, genes].T, basis, self.n_tested
            fits, between = fit_correlated_rows(*given, subjects, self.correlation, gene_weights)
            return *fits, *between

        step = 1 + _WORK_PER_SLICE // basis.size
        parts = map_slices(fit_some, values.shape[1], len(values), n_jobs, rows_per_slice=step)
        fields, cut = list(map(np.concatenate, zip(*parts, strict=True))), len(Fits._fields)
        return Fits(*fields[:cut]), None if subjects is None else Between(*fields[cut:])

    @cached_property
    def absorbed(self) -> tuple[Floats, Any]:
        """The basis without the means of many pairs or batches, and their codes or None.

        `fit_rows` takes such means off directly, which is far quicker than to solve for them.
        """
        factors = [self.blocks, *(covariate.codes for covariate in self.covariates)]
        groups = max((codes for codes in factors if codes is not None), key=np.max, default=None)
        if groups is None or groups.max() < _MANY_GROUPS:
            return self.basis, None
        groups = np.unique(groups, return_inverse=True)[1]
        nuisance = self.basis[: -self.n_tested].T
        rest = (nuisance - means_by(nuisance, groups)[groups]).T
        n_others = len(rest) - groups.max() - 1
        if abs(np.vdot(rest, rest) - n_others) > 1e-9:  # the model lacks some of those means
            return self.basis, None
        # A few random sums of the rows span them all, and take far less time.
        sums = np.random.default_rng(0).normal(size=(n_others + 5, len(rest))) @ rest
        others = np.linalg.svd(sums, full_matrices=False)[2][:n_others]
        return np.vstack([others, self.basis[-self.n_tested :]]), groups

    @cached_property
    def independent(self) -> "LinearModel":
        """The same hypothesis on rows that are independent, and so can be permuted or rotated.

        An effect between subjects gets a row for each, and one within them a mean for each.
        Only an effect that is both relies on every gene having the consensus correlation.
        """
        if (subjects := self.subjects) is None:
            return self
        study, weights, n_nuisance = self.study, self.weights, len(self.basis) - self.n_tested
        nuisance, tested = np.split(self.basis.T, [n_nuisance], axis=1)
        tested = tested @ np.linalg.inv(self.to_effects)
        share = between_share(self.basis, self.n_tested, subjects, self.correlation)
        if share < 1 - _NEARLY_ALL:
            with_means = np.hstack([nuisance, np.eye(subjects.max() + 1)[subjects]])
            if len(orthonormal(with_means)) + self.n_tested < len(tested):
                hypothesis = self.hypothesis._replace(nuisance=with_means, tested=tested)
                return replace(linear_model(hypothesis), blocks=subjects, weights=weights)
        given = study.matrix.values, nuisance, tested
        if (
            share > _NEARLY_ALL
            and len(orthonormal(means_by(self.basis.T, subjects))) <= subjects.max()
        ):
            _, rows, sizes = np.unique(subjects, return_index=True, return_counts=True)
            precisions = sizes / (1 + (sizes - 1) * self.correlation)  # of the subjects' means
            tables = [np.sqrt(precisions)[:, None] * means_by(table, subjects) for table in given]
            weights = None if weights is None else means_by(weights, subjects)
        else:
            rows = np.arange(len(subjects))
            tables = [whiten(table, subjects, self.correlation) for table in given]
        values, nuisance, tested = tables
        study = study.with_values(values, rows)
        hypothesis = self.hypothesis._replace(study=study, nuisance=nuisance, tested=tested)
        return replace(linear_model(hypothesis), weights=weights)


def linear_model(
    hypothesis: Hypothesis, covariates: Sequence[Covariate] = (), subject: Covariate | None = None
) -> LinearModel:
    """Add covariates to a hypothesis, and refuse one that can't be tested."""
    tested, base = hypothesis.tested, orthonormal(hypothesis.nuisance)
    basis = orthonormal(tested, base)
    names, width = [covariate.name for covariate in covariates], len(basis)
    for done, covariate in enumerate(covariates):
        base = orthonormal(covariate.columns, base)
        basis = orthonormal(tested, base)
        if len(basis) < len(base) + tested.shape[1]:
            if (count := width + sum(each.columns.shape[1] for each in covariates)) > len(tested):
                raise too_many_coefficients(count, len(tested), [c.described for c in covariates])
            alone = not is_estimable(tested, np.hstack([hypothesis.nuisance, covariate.columns]))
            raise confounded(names[done], [] if alone else names[:done], hypothesis.subject_matter)
    to_effects = np.linalg.inv(basis[len(base) :] @ tested).astype(float)
    others = (other for other in hypothesis.others if other.name not in names)
    model = LinearModel(hypothesis, basis, to_effects, (*covariates, *others))
    if len(basis) >= len(tested):
        raise too_many_coefficients(len(basis), len(tested), model.adjusted_for)
    if subject is not None:
        _check_subjects(model, subject)
    return model


def _check_subjects(model: LinearModel, subject: Covariate) -> None:
    """An effect between subjects needs subjects to spare, however many samples each gave."""
    assert subject.codes is not None
    basis, n_subjects = model.basis, int(subject.codes.max()) + 1
    spare = n_subjects - len(basis) * between_share(basis, len(basis), subject.codes, 0.99)
    if spare < 0.5 and between_share(basis, model.n_tested, subject.codes, 0.99) > 0.01:
        others = f" and {listed(model.adjusted_for)}" if model.covariates else ""
        raise InputError(
            f"The {n_subjects} subjects of {subject.name!r} are too few to tell "
            f"{model.hypothesis.subject_matter}{others} from differences between subjects. "
            "A subject's samples are not independent replicates: a group needs two subjects."
        )
