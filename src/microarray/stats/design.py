"""A study's design: made once from the sheet and the options, and taken by every test."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, fields, replace
from functools import cached_property, partial
from itertools import chain
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from microarray.core.arrays import ArrayLike, Floats, Ints
from microarray.core.columns import amounts, finite_numbers, is_amount
from microarray.core.errors import InputError
from microarray.core.labels import Labels, Study, as_study, per_sample, ungrouped
from microarray.core.matrix import Expression, Matrix, as_matrix, warn_if_labels_leaked
from microarray.core.options import check_choice, refuse_options
from microarray.stats.covariates import (
    Covariate,
    Covariates,
    as_categories,
    as_covariates,
    combined,
    table_columns,
)
from microarray.stats.hypotheses import (
    Hypothesis,
    about_columns,
    about_groups,
    about_slope,
    is_estimable,
    jointly,
    orthonormal,
    several_contrasts,
    too_many_coefficients,
)
from microarray.stats.linear_model import LinearModel, linear_model
from microarray.stats.subjects import (
    consensus_correlation,
    has_mean_for_each,
    means_by,
    shared_means,
)

Response = Literal["auto", "groups", "numeric"]


@dataclass(frozen=True, eq=False)
class DesignOptions:
    """The design as the user states it. A public function makes one, and passes it on whole.

    The fields are the keywords of `limma` and `analyze`, which document them.
    """

    group: Labels | None = None  # a public function's `y`
    _: KW_ONLY
    formula: str | None = None
    design: ArrayLike | pd.DataFrame | None = None
    reference: Any = None
    contrast: Any = None
    covariates: Covariates | None = None
    pair: Labels | None = None
    subject: Labels | None = None
    batch: Labels | None = None
    blocks: Labels | None = None
    response: Response = "auto"
    weights: Any = None
    correlation: float | None = None
    survival: tuple[Any, ...] = ()  # the column of times, or a pair of them, and that of events
    event_value: Any = None

    @property
    def stated(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        values = ((field, getattr(self, field.name)) for field in fields(self))
        return {field.name: value for field, value in values if value is not field.default}

    @property
    def covariate_names(self) -> list[Any]:
        """For a report, whose options are all names of sample columns."""
        return [] if self.covariates is None else list(self.covariates)  # type: ignore[arg-type]

    @property
    def column_names(self) -> list[Any]:
        """The sample columns that a report's options name, outside the formula."""
        named = self.group, self.pair, self.subject, self.batch, *self.covariate_names
        parts = (part if isinstance(part, tuple | list) else [part] for part in self.survival)
        return [name for name in chain(named, *parts) if name is not None]

    @property
    def times(self) -> dict[str, Any]:
        """The keywords of the survival functions."""
        time, event = self.survival
        subject = self.subject or self.pair
        return {"time": time, "event": event, "event_value": self.event_value, "subject": subject}


@dataclass(frozen=True, eq=False)
class Design:
    """What is compared, what is adjusted for, and which samples belong together."""

    study: Study  # the samples that are used, and their groups
    hypothesis: Callable[[Study, Any], Hypothesis]  # for a contrast
    predictors: Floats  # samples × coefficients, before the covariates
    contrast: Any = None
    response: pd.Series | None = None  # where y is numeric
    variables: tuple[str, ...] = ()  # the sample columns in a formula
    formula: Any = None  # its `FormulaModel`, whose module is slow to load
    pair: Covariate | None = None
    batch: Covariate | None = None
    others: tuple[Covariate, ...] = ()
    subject: Covariate | None = None
    given_blocks: Ints | None = None
    weights: Floats | None = None  # samples × genes
    given_correlation: float | None = None
    n_jobs: int | None = None

    def model(self) -> LinearModel:
        """The model of the contrast, or the overall test of several; refused if it can't be fit."""
        if not self.several:
            return self._model(self.hypothesis(self.study, self.contrast))
        if self.hypothesis is about_groups:
            return self._model(about_groups(self.study, None))
        return self._model(jointly(self.several, self.study))

    def models(self, contrasts: Any = None) -> dict[str, LinearModel]:
        """Each of several contrasts' model, by name; empty if the design has only one."""
        several = self.several if contrasts is None else replace(self, contrast=contrasts).several
        return {name: self._model(hypothesis) for name, hypothesis in several.items()}

    @cached_property
    def several(self) -> dict[str, Hypothesis]:
        return several_contrasts(self.contrast, self.study, partial(self.hypothesis, self.study))

    def _model(self, hypothesis: Hypothesis) -> LinearModel:
        return replace(
            linear_model(hypothesis, self.covariates, self.subject),
            blocks=self.blocks,
            weights=self.weights,
            subjects=self.subjects,
            correlation=self.correlation,
            trusts_correlation=self.given_correlation is not None,
        )

    @property
    def covariates(self) -> list[Covariate]:
        """All that is adjusted for outside a formula."""
        return list(filter(None, [self.pair, self.batch, *self.others]))

    @cached_property
    def columns(self) -> Floats:
        """Orthonormal rows that span the whole model."""
        return orthonormal(
            np.hstack([self.predictors, *(each.columns for each in self.covariates)])
        )

    @property
    def pairs(self) -> Ints | None:
        return None if self.pair is None else self.pair.codes

    @property
    def subjects(self) -> Ints | None:
        return None if self.subject is None else self.subject.codes

    @property
    def blocks(self) -> Ints | None:
        """What permutations stay inside."""
        return combined(self.pairs, self.given_blocks)

    @cached_property
    def correlation(self) -> float:
        """Between the samples of a subject: the consensus of all genes."""
        if self.given_correlation is not None or self.subjects is None:
            return self.given_correlation or 0.0
        values = self.study.matrix.values
        return consensus_correlation(values, self.columns, self.subjects, self.weights, self.n_jobs)

    def with_values(self, values: Floats, weights: Floats | None = None) -> "Design":
        """The same design for other values of its samples and genes, such as voom's."""
        return replace(self, study=self.study.with_values(values), weights=weights)

    def shared_by_replicates(self, weights: Floats) -> Floats:
        """Estimated weights, made equal among a subject's samples of one group.

        A subject's own effect does not shrink with its samples' depth, as weights would have it.
        """
        if self.subjects is None or self.given_correlation is not None:
            return weights
        cells = combined(self.subjects, *self.predictors.T)
        assert cells is not None
        return means_by(weights, cells)[cells]

    def averaged(self) -> "Design":
        """One sample for each subject and group, for the tests that permute or rank samples.

        A subject in one group then changes group as a whole, and one in several is a block.
        """
        if self.subject is None or (subjects := self.subjects) is None:
            return self
        study, response = self.study, self.response
        groups = study.codes if response is None else pd.factorize(response)[0]
        _, rows, cells = np.unique(
            np.column_stack([subjects, groups]), axis=0, return_index=True, return_inverse=True
        )
        if len(rows) == len(subjects):  # Nothing is averaged, so the values need no copy.
            rows = cells = np.arange(len(rows))
        else:
            study = study.with_values(shared_means(study.matrix, cells := cells.ravel()), rows)
        subjects = subjects[rows]
        is_crossed = np.bincount(subjects)[subjects] > 1
        crossed = np.where(is_crossed, subjects, -1) if is_crossed.any() else None
        blocks, mixes = self.blocks, None
        if blocks is not None:  # subjects trade places only with those spread alike over blocks
            mixes = combined(*means_by(np.eye(blocks.max() + 1)[blocks], cells).T)
            mixes = np.where(is_crossed, -1, mixes)  # type: ignore[arg-type]
        if len(rows) <= len(study.labels):
            raise InputError(f"With one {self.subject.name!r} in each group, none is replicated.")
        is_paired = is_crossed.all() and len(study.labels) == 2
        return Design(
            study,
            self.hypothesis,
            self.predictors[rows],
            response=None if response is None else response.iloc[rows],
            pair=self.subject._replace(codes=subjects) if is_paired else None,
            given_blocks=None if is_paired else combined(crossed, mixes),
        )


def as_design(
    X: Expression, options: DesignOptions, *, two_groups: bool = False, n_jobs: int | None = None
) -> Design:
    """Match the options to the samples. No expression value is looked at."""
    matrix, y, formula, design = as_matrix(X), options.group, options.formula, options.design
    reference, contrast = options.reference, options.contrast
    response = check_choice(options.response, "response", ("auto", "groups", "numeric"))
    is_named = reference is not None or contrast is not None
    if formula is None and isinstance(reference, list):
        raise InputError(f"Only a formula takes several references, not {reference}.")
    if design is not None and (y is not None or formula is not None):
        raise InputError(f"Give either {'a formula' if y is None else 'y'} or a design, not both.")
    if formula is not None:
        from microarray.stats.formula import as_formula

        warn_if_labels_leaked(matrix)
        parsed, study, titles = as_formula(formula, matrix, y, reference)
        made = Design(study, parsed.hypothesis, parsed.columns, None, None, tuple(titles), parsed)
    elif y is None:
        refuse_options("There are no groups without y", reference=reference)
        made = _of_columns(ungrouped(matrix), design, contrast)
    elif (numbers := _response(matrix, y, response, is_named)) is not None:
        why = 'y was taken as numeric (response="groups" says otherwise)'
        refuse_options(why, reference=reference, contrast=contrast)
        made = _of_numeric_response(matrix, numbers)
    else:
        least = 2 if contrast is None else 1
        study = as_study(matrix, y, reference=reference, least_size=least, two_groups=two_groups)
        made = Design(study, about_groups, np.eye(len(study.labels))[study.codes])
    study = made.study
    made = replace(
        made,
        contrast=contrast,
        pair=as_categories(study, options.pair, "pair"),
        batch=as_categories(study, options.batch, "batch"),
        others=tuple(as_covariates(study, options.covariates)),
        subject=as_categories(study, options.subject, "subject"),
        given_blocks=study.block_codes(options.blocks),
        weights=as_weights(options.weights, study),
        n_jobs=n_jobs,
    )
    return _with_correlation(_with_subjects(made), options.correlation)


def _response(matrix: Matrix, y: Labels, response: str, is_named: bool) -> pd.Series | None:
    """`y` as numbers; None for groups, as doses are if they repeat and an option names one."""
    if response == "groups":
        return None
    column = per_sample(y, matrix)
    if response == "numeric":
        return column
    codes = pd.factorize(column.to_numpy(object))[0]
    repeats = np.count_nonzero(np.bincount(codes[codes >= 0]) == 1) < 2
    if column.dtype.kind not in "iuf":
        return None if repeats else amounts(column)
    return column if is_amount(column) and not (repeats and is_named) else None


def _of_numeric_response(matrix: Matrix, column: pd.Series) -> Design:
    known = column.notna().to_numpy()
    numbers = finite_numbers(column[known], "A numeric response")
    if len(numbers) < 3 or np.ptp(numbers) == 0:
        raise InputError("A numeric response needs at least 3 samples, with differing values.")
    response = pd.Series(numbers, name="y" if column.name is None else column.name)
    line = np.column_stack([np.ones(len(numbers)), numbers - numbers.mean()])
    return Design(ungrouped(matrix, known), partial(about_slope, response), line, response=response)


def _of_columns(study: Study, design: Any, contrast: Any) -> Design:
    if design is None:
        refuse_options("Without y, each gene is tested against 0", contrast=contrast)
        if len(study.codes) < 2:
            raise InputError("A one-sample test needs at least 2 samples (rows of X).")
        design = pd.DataFrame({"the mean": 1.0}, index=study.matrix.samples)
    named = {
        name: finite_numbers(study.column(values, "design"), "The design")
        for name, values in table_columns(design).items()
    }
    if not named:
        raise InputError("The design has no columns.")
    columns, basis = pd.DataFrame(named), None
    if len(named) > len(columns):
        raise too_many_coefficients(len(named), len(columns))
    for count, (name, column) in enumerate(named.items()):
        if len(basis := orthonormal(column[:, None], basis)) <= count:
            raise InputError(
                f"Column {str(name)!r} of the design is a combination of those before it. Drop it."
            )
    return Design(study, partial(about_columns, columns), columns.to_numpy())


def _with_subjects(design: Design) -> Design:
    """Pairs that lie inside the groups are subjects, and subjects of one sample each are none."""
    if design.subject is None and design.pair is not None and _pairs_are_nested(design):
        warnings.warn(
            f"Each {design.pair.name!r} occurs in only one group, so these are not pairs. They "
            "were treated as subjects, whose samples are correlated.",
            stacklevel=1,
        )
        return replace(design, pair=None, subject=design.pair)
    if design.subject is None or (subjects := design.subjects) is None:
        return design
    if not subjects.any():
        raise InputError(f"All samples have one {design.subject.name!r}, so it names no subjects.")
    if np.bincount(subjects).max() == 1:
        return replace(design, subject=None)
    if has_mean_for_each(design.columns, subjects):
        raise InputError(
            f"The subjects of {design.subject.name!r} are confounded with the model, which has a "
            "mean for each. Give that column only as the subject, with two or more in a group."
        )
    return design


def _pairs_are_nested(design: Design) -> bool:
    pairs = design.pairs
    if pairs is None or len(design.predictors.T) < 2 or np.bincount(pairs).max() == 1:
        return False
    with suppress(InputError):  # a faulty contrast is refused where it is used
        for hypothesis in design.several.values() or [
            design.hypothesis(design.study, design.contrast)
        ]:
            tested, nuisance = (
                (part - means_by(part, pairs)[pairs]).round(9)
                for part in (hypothesis.tested, hypothesis.nuisance)
            )
            if not is_estimable(tested, nuisance):
                return True
    return False


def _with_correlation(design: Design, correlation: Any) -> Design:
    if correlation is None or design.subjects is None:
        refuse_options("No subject has several samples", correlation=correlation)
        return design
    least = -1 / (np.bincount(design.subjects).max() - 1)
    if not (isinstance(correlation, Real) and least < float(correlation) < 1):
        raise InputError(f"correlation must lie between {least:.3g} and 1, not {correlation!r}.")
    return replace(design, given_correlation=float(correlation))


def as_weights(weights: Any, study: Study) -> Floats | None:
    """Samples × genes, for the labelled samples."""
    if weights is None:
        return None
    whole = study.whole
    if np.ndim(weights) < 2:
        cells = finite_numbers(study.column(weights, "weights"), "weights")[:, None]
    else:
        if isinstance(weights, pd.DataFrame):
            weights = _aligned(weights, whole.samples, whole.genes)
        cells = as_matrix(weights).values
        if cells.shape != whole.values.shape:
            raise InputError(
                f"weights must have X's shape, {whole.values.shape}, or one value per sample; "
                f"theirs is {cells.shape}."
            )
        cells = cells[study.labelled]
    if (cells < 0).any():
        raise InputError(f"weights can't be negative, but one is {np.nanmin(cells):g}.")
    return np.broadcast_to(cells, study.matrix.values.shape)


def _aligned(weights: pd.DataFrame, samples: pd.Index, genes: pd.Index) -> pd.DataFrame:
    for axis, (given, wanted) in enumerate([(weights.index, samples), (weights.columns, genes)]):
        if given.equals(wanted) or any(isinstance(i, pd.RangeIndex) for i in (given, wanted)):
            continue
        if given.has_duplicates or not wanted.isin(given).all():
            raise InputError(f"weights must name each of X's {('samples', 'genes')[axis]} once.")
        weights = weights.take(given.get_indexer(wanted), axis="columns" if axis else "index")
    return weights
