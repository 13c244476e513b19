"""A fitted classifier together with the preparation of its training data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from microarray.classification.base import Classes, checked_matrix
from microarray.classification.pipelines import steps_of
from microarray.classification.transfer import Ranked, Transfer
from microarray.core.arrays import Bools, Floats, Ints
from microarray.core.dataset import Dataset
from microarray.core.errors import InputError, counted, listed, note
from microarray.core.matrix import Expression, Matrix, as_matrix
from microarray.core.names import as_text, is_numbering
from microarray.core.results import Result
from microarray.core.scale import LOG2_PER_UNIT, Scale, apparent_scale
from microarray.io.affymetrix.rma import as_fitted
from microarray.preprocessing.collapse import Collapse
from microarray.preprocessing.new_samples import OtherScaleError, genes_of
from microarray.preprocessing.pipeline import Recipe

_RATIOS = (
    "The new samples can't be ranked as the training samples were: {} hold ratios or centred "
    "values, which compare each gene with a reference and not with other genes. If the new "
    "samples are the same mix of patients as the training samples, use --standardize (in Python, "
    "standardize=True), which standardises each gene over them."
)


@dataclass(frozen=True, eq=False, repr=False)
class Model(Result):
    """What `load_model` returns. Each new sample is judged by itself.

    Samples from the training platform get the model's own rule, after one that is brighter or
    dimmer throughout is brought to the training samples' level. Samples with other genes, units
    or values get the rule of gene pairs that the model carries. Samples that suit neither rule
    get no class. The methods that predict take these keywords:

    - ``allow_absent``: genes of the own rule that a file lacks count as missing values.
    - ``allow_unlike``: samples that are unlike the training samples get a class too.
    - ``standardize``: each gene is standardised over the new samples, as is needed between ratios
      and intensities. This assumes that they are the same mix of classes as the training samples.

    Attributes
    ----------
    estimator : the fitted classifier or pipeline
        It takes prepared values.
    recipe : Recipe or None
    version : str
        The release of microarray that saved it.
    """

    estimator: Any
    recipe: Recipe | None
    version: str

    @property
    def classes_(self) -> Classes:
        return self.estimator.classes_

    @property
    def genes(self) -> pd.Index:
        """The genes that predictions depend on."""
        steps = list(steps_of(self.estimator))
        genes = steps[0].genes_in_
        for step in steps:
            genes = genes[step.support_]
        return genes

    @property
    def transfer(self) -> Transfer | None:
        """Its ``rule`` is that for other platforms. Models from before 0.3.0 have none."""
        return self._first_step._transfer

    def absent_genes(self, X: Expression) -> pd.Index:
        """Those of `genes` that `X` does not measure."""
        given = checked_matrix(X).genes
        if self.recipe is None:
            found = self._first_step.genes_in_[self._first_step._positions(given) >= 0]
        else:
            measured = np.where(pd.Index(self.recipe.input_genes).isin(as_text(given)), 1, np.nan)
            found = self.recipe.genes[~np.isnan(self.recipe.select(measured[None])[0])]
        return self.genes[~as_text(self.genes).isin(as_text(found))]

    def predict(self, X: Expression, **options: bool) -> Classes:
        """Each sample's class."""
        return self.classes_[self._accepted(X, "decision_function", **options).argmax(axis=1)]

    def predict_proba(self, X: Expression, **options: bool) -> Floats:
        """Each sample's probability of each of ``classes_``. An SVM has none."""
        if not hasattr(self.estimator, "predict_proba"):
            raise AttributeError("An SVM has no probabilities. Use decision_function.")
        return self._accepted(X, "predict_proba", **options)

    def decision_function(self, X: Expression, **options: bool) -> Floats:
        """Scores by sample and class; with two classes, the second's lead over the first."""
        scores = self._accepted(X, "decision_function", **options)
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def table(self, X: Expression, **options: bool) -> pd.DataFrame:
        """By sample: ``predicted``, its probabilities or scores, and what was found of it.

        ``rule`` is "own" or "pairs", and ``missing_genes`` counts that rule's genes that the
        sample has no value for. ``level_shift`` is how much brighter it was than the training
        samples, in log2, if that was taken away. A sample that is ``unlike_training``, or has too
        few of the genes, gets no prediction.
        """
        kind, method = "score", "decision_function"
        if hasattr(self.estimator, "predict_proba"):
            kind, method = "probability", "predict_proba"
        numbers, found = self._calls(X, method, **options)
        table = pd.DataFrame(numbers, found.index, [f"{kind}_{c}" for c in self.classes_])
        table.insert(0, "predicted", self.classes_[numbers.argmax(axis=1)].astype(object))
        table.loc[found["rule"].isna().to_numpy()] = np.nan
        shown = 4 if self.transfer else 3 if self._first_step._profile else 1
        return table.assign(**{name: found[name].to_numpy() for name in found.columns[:shown]})

    @property
    def _first_step(self) -> Any:
        return next(steps_of(self.estimator))

    def _accepted(self, X: Expression, method: str, **options: bool) -> Floats:
        numbers, found = self._calls(X, method, **options)
        self._check_calls(found)
        return numbers

    def _check_calls(self, found: pd.DataFrame) -> None:
        """Bare numbers can't show that a sample has no call, or another rule's."""
        # Models from before 0.3.0 give a sample without values the most common class.
        is_refused = found["rule"].isna() & (found["unlike_training"] | bool(self.transfer))
        if len(uncalled := found.index[is_refused]):
            raise InputError(
                f"The values of {listed(uncalled)} are unlike the training samples', on another "
                "level or too few, so the model says nothing of them. Use model.table(X) for the "
                "others, or allow_unlike=True."
            )
        if len(paired := found.index[found["rule"] == "pairs"]):
            note(f"The rule of gene pairs, for other platforms, classified {listed(paired)}.")

    def _calls(
        self,
        X: Expression,
        method: str,
        *,
        allow_absent: bool = False,
        allow_unlike: bool = False,
        standardize: bool = False,
    ) -> tuple[Floats, pd.DataFrame]:
        """What the estimator's `method` gives by sample and class, and the rest of `table`."""
        raw = checked_matrix(as_fitted(X, self.recipe.rma if self.recipe else None))
        n, ranked = len(raw.samples), self._ranked(raw, standardize)
        numbers, is_own = np.zeros((n, len(self.classes_))), np.full(n, True)
        missing, shifts, unlike = np.zeros(n, int), np.zeros(n), np.full(n, False)
        is_other, lacks_few = self._compare_genes(raw)
        if ranked is not None and (is_other or standardize):
            is_own[:] = False
        while is_own.any():
            try:
                own = self._own_rule(raw.take_samples(is_own), method, allow_absent)
                numbers[is_own], missing[is_own], shifts[is_own], unlike[is_own] = own
                break
            except InputError as error:
                is_scale = isinstance(error, OtherScaleError)
                if ranked is None or (lacks_few and not is_scale):
                    raise
                is_own[is_own] = np.logical_not(getattr(error, "which", True))
        if ranked is not None and not (is_own | ranked.is_comparable | standardize).any():
            self._check_ratios(raw)
        rule = np.full(n, np.nan, object)
        rule[is_own & (~unlike | allow_unlike)] = "own"
        if ranked is not None:
            unlike |= ranked.is_far & ranked.is_comparable
            rule[(unlike | ranked.is_junk) & (not allow_unlike)] = np.nan
            paired = pd.isna(rule) & (ranked.has_genes if allow_unlike else ranked.is_comparable)
            scores = ranked.scores * (2 if len(self.classes_) == 2 else 1)  # as the lead
            given = softmax(ranked.scores, axis=1) if method == "predict_proba" else scores
            numbers[paired], rule[paired], shifts[paired] = given[paired], "pairs", 0
            by_ranks = paired | ~is_own
            missing[by_ranks] = ranked.missing[by_ranks]
            unlike = np.where(by_ranks, ranked.has_genes & ~ranked.is_comparable, unlike)
            unlike |= ranked.is_junk
        rule[(rule == "own") & (missing == (len(self.genes) or -1))] = np.nan
        found = {"missing_genes": missing, "level_shift": shifts, "unlike_training": unlike}
        return numbers, pd.DataFrame(found, raw.samples).assign(rule=rule)

    def _ranked(self, raw: Matrix, standardize: bool) -> Ranked | None:
        """The samples as the rule of pairs sees them, if there is one and they have its genes."""
        ranked = None
        if self.transfer is not None:
            if self.recipe and self.recipe.scale == "ct" and not (raw.known and raw.known.name):
                raw = replace(raw, known=Scale("ct"))
            ranked = self.transfer.judge(raw, self._collapsed_probes(self.transfer), standardize)
        if ranked is not None and ranked.has_genes.any():
            return ranked
        if standardize:
            raise InputError(
                "Standardising needs a model of release 0.3.0 or later, and new samples with its "
                "genes. If their rows are probes, give their symbols with --platform."
            )
        return None

    def _collapsed_probes(self, transfer: Transfer) -> pd.Series:
        """The gene of each probe that the preparation collapsed."""
        for step in self.recipe.steps if self.recipe else ():
            if isinstance(step, Collapse) and self.recipe:
                genes = transfer.probes.reindex(np.take(step.names_, step.gene_of_))
                return genes.set_axis(np.take(self.recipe.input_genes, step.probes_))
        return transfer.probes

    def _compare_genes(self, raw: Matrix) -> tuple[bool, bool]:
        """Whether the rows are another platform's; and whether just a few were left out."""
        if self.transfer and raw.symbols is not None:
            # Two platforms may give the same numbers to the probes of different genes.
            new, trained = genes_of(raw).dropna(), self._collapsed_probes(self.transfer).dropna()
            trained = trained[(trained != trained.index) & ~trained.index.duplicated()]
            new = new[new.index.isin(trained.index)]
            if 2 * np.sum(new.to_numpy() != trained[new.index].to_numpy()) > len(new):
                return True, False
        known = pd.Index(self.recipe.input_genes) if self.recipe else self._first_step.genes_in_
        if is_numbering(known) or is_numbering(raw.genes):
            return False, True
        known, given = as_text(known), as_text(raw.genes)
        lacking, foreign = 1 - known.isin(given).mean(), 1 - given.isin(known).mean()
        is_other = min(lacking, foreign) > 0.01 or (
            lacking > 0.5 and not given.isin(as_text(self.genes)).all()
        )
        return bool(is_other), bool(0 < lacking <= 0.1 and not foreign)

    def _check_ratios(self, raw: Matrix) -> None:
        trained, given = self.transfer and self.transfer.is_relative, raw.scale.is_relative
        if trained or given:
            which = "both" if trained and given else "they" if given else "the training samples"
            raise InputError(_RATIOS.format(which))

    def _own_rule(
        self, raw: Matrix, method: str, allow_absent: bool
    ) -> tuple[Floats, Ints, Floats, Bools]:
        """The estimator's numbers, and the samples' missing genes, shifts and unlikeness."""
        raw, prepared, shifts, unlike = self._new_samples(raw, allow_absent)
        numbers = getattr(self.estimator, method)(prepared)
        numbers = np.column_stack([-numbers, numbers]) if numbers.ndim == 1 else numbers
        if self.recipe is not None and self.recipe.imputes:
            # An imputed value is still a missing one.
            prepared = as_matrix(self.recipe.apply(raw, impute=False))
        return numbers, np.isnan(self._used_values(prepared)).sum(axis=1), shifts, unlike

    def _new_samples(
        self, X: Expression, allow_absent: bool
    ) -> tuple[Matrix, Matrix, Floats, Bools]:
        """The samples before and after preparation, their `level_shift`, and which are unlike."""
        raw = checked_matrix(as_fitted(X, self.recipe.rma if self.recipe else None))
        self._check_genes(raw, allow_absent)
        prepared, shifts = self._prepared(raw), np.zeros(len(raw.samples))
        if (profile := self._first_step._profile) is None:
            return raw, prepared, shifts, shifts != 0
        # Without a recipe the units are unknown, so another level can be told but not undone.
        if self.recipe is not None:
            shifts = profile.excess_level(prepared.values[:, profile.genes])
            if shifts.any():
                raw = replace(raw, values=_dimmed(raw.values, shifts, self.recipe))
                prepared = self._prepared(raw)
        return raw, prepared, shifts, profile.unlike(prepared.values[:, profile.genes])

    def _check_genes(self, matrix: Matrix, allow_absent: bool) -> None:
        if len(absent := self.absent_genes(matrix)) and len(absent) == len(self.genes):
            raise InputError(
                f"The new samples have none of the model's genes: they have "
                f"{listed(matrix.genes, 3)}, not {listed(absent, 3)}. For another platform, "
                "both studies need gene symbols: give --platform to classify and to predict."
            )
        if len(absent) and not (allow_absent or self._first_step._bears_absent_genes):
            raise InputError(
                f"The new samples lack {len(absent):,} of the model's "
                f"{counted(len(self.genes), 'gene')}: {listed(absent)}. To predict from the "
                "others, less reliably, use --allow-absent (in Python, allow_absent=True)."
            )

    def _prepared(self, matrix: Matrix) -> Matrix:
        """The samples as the estimator takes them: its genes in its order, NaN if absent."""
        if self.recipe is not None:
            table = pd.DataFrame(matrix.values, matrix.samples, matrix.genes, copy=False)
            return as_matrix(self.recipe.apply(Dataset(table)))
        positions, genes = self._first_step._positions(matrix.genes), self._first_step.genes_in_
        aligned = as_matrix(np.where(positions < 0, np.nan, matrix.values[:, positions]))
        matrix = replace(aligned, samples=matrix.samples, genes=genes, named=matrix.named)
        self._check_scale(matrix)
        return matrix

    def _used_values(self, prepared: Expression) -> Floats:
        *selectors, classifier = steps_of(self.estimator)
        for selector in selectors:
            prepared = selector.transform(prepared)
        return classifier._used_values(prepared)

    def _check_scale(self, matrix: Matrix) -> None:
        """Without a recipe, the genes' training means are all that is known of the scale."""
        *_, classifier = steps_of(self.estimator)
        if classifier._bears_absent_genes:  # Pairs take any scale.
            return
        trained = apparent_scale(classifier.centre_[classifier.support_][None])
        given = apparent_scale(self._used_values(matrix))
        if {trained, given} == {"log", "linear"}:
            raise OtherScaleError(
                f"The new samples are on another scale ({given}) than the training samples "
                f"({trained}). Prepare them in the same way, or save the model with its recipe."
            )

    def _headline(self) -> str:
        steps = " then ".join(type(step).__name__ for step in steps_of(self.estimator))
        text = (
            f"{steps}: tells {listed(self.classes_, 12)} apart "
            f"by {counted(len(self.genes), 'gene')}."
        )
        return text if self.recipe is None else f"{text}\n{self.recipe!r}"


def _dimmed(raw: Floats, shifts: Floats, recipe: Recipe) -> Floats:
    """Unprepared values, lowered by `shifts` in log2. That is done before any floor."""
    if per_unit := LOG2_PER_UNIT.get(recipe.scale):
        return raw - shifts[:, None] / per_unit
    # Libraries are scaled anyway, and proportions have no brightness.
    return raw / 2 ** shifts[:, None] if recipe.scale == "linear" else raw
