"""Cross-validation with everything that learns inside the folds."""

from collections.abc import Callable, Hashable
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import clone, is_classifier

from microarray.classification.base import Classes, class_array
from microarray.classification.centroids import CentroidClassifier, ShrunkenCentroidsCV
from microarray.classification.choices import MOST_REPEATS
from microarray.classification.folds import (
    PermutedLabels,
    Split,
    checked_scheme,
    class_counts,
    make_splits,
    permuted_labels,
)
from microarray.classification.pipelines import (
    chosen_genes,
    groups_arguments,
    may_use_names,
    seeded,
)
from microarray.classification.roc import Roc, roc
from microarray.core.arrays import Floats, Ints
from microarray.core.copies import originals
from microarray.core.errors import InputError, counted, listed
from microarray.core.labels import Labels, Study, as_study
from microarray.core.matrix import Expression, Matrix, as_matrix
from microarray.core.options import check_count, refuse_options
from microarray.core.parallel import Progress, map_chunks, progress_reporter
from microarray.core.results import Result
from microarray.stats.permutations import MOST_PERMUTATIONS, Seed, root_seed, stream


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Result):
    """How a classifier did on samples that it had not seen.

    Attributes
    ----------
    error : float
        The share of wrong predictions.
    balanced_error : float
        The mean of the classes' errors. Chance is 1 − 1 / classes, whatever their sizes.
    baseline : float
        The error of always calling the largest class.
    confusion : DataFrame
        Predictions counted by true class (rows) and predicted class, over all repeats.
    labels, predictions, sample_errors : Series
        Each tested sample's class, its most frequent prediction, and its share of wrong ones.
    probabilities : DataFrame or None
        Each tested sample's mean probability of each class, if the classifier gives them.
    gene_frequency : Series
        For each gene, the share of folds whose model used it.
    p_value : float or None
        The chance of so low a balanced error if labels had nothing to do with expression.
        None without permutations.
    tested_error, null_errors : float, ndarray
        What the p-value compares, for the real labels and for each permutation: the balanced
        error or, with ``nested=False``, the least one of the path.
    exact : bool
        Whether every possible permutation was used.
    too_few_samples : bool
        Whether even a perfect classifier could not have reached p < 0.05.
    n_folds, repeats, n_unlabelled : int
    """

    error: float
    balanced_error: float
    baseline: float
    confusion: pd.DataFrame
    labels: pd.Series
    predictions: pd.Series
    sample_errors: pd.Series
    probabilities: pd.DataFrame | None
    gene_frequency: pd.Series
    p_value: float | None
    tested_error: float
    null_errors: Floats
    exact: bool
    too_few_samples: bool
    n_folds: int
    repeats: int
    n_unlabelled: int

    @property
    def table(self) -> pd.DataFrame:
        """By sample: ``class``, ``predicted``, ``error``, and ``probability_<class>`` if known."""
        table = pd.DataFrame(
            {"class": self.labels, "predicted": self.predictions, "error": self.sample_errors}
        )
        if self.probabilities is not None:
            for label, column in self.probabilities.items():
                table[f"probability_{label}"] = column.to_numpy()
        return table

    def roc(self) -> dict[Hashable, Roc]:
        """Each class's ROC curve against the rest; of two classes, the second's alone.

        A curve has ``auc``, with ``low`` and ``high`` of its 95% interval. That takes the samples
        as independent, so it is too narrow if a patient gave several of one class.
        """
        if self.probabilities is None:
            raise InputError("This classifier gives no probabilities, so it has no ROC curve.")
        targets = self.probabilities.iloc[:, 1:] if len(self.confusion) == 2 else self.probabilities
        is_in = {label: (self.labels == label).to_numpy() for label in targets}
        return {
            label: roc(members, targets[label].to_numpy())
            for label, members in is_in.items()
            if 0 < members.sum() < len(members)
        }

    def _headline(self) -> str:
        repeated = f", drawn {self.repeats} times" if self.repeats > 1 else ""
        lines = [
            f"Error {self.error:.1%} on {counted(len(self.labels), 'held-out sample')} "
            f"({counted(self.n_folds, 'fold')}{repeated}), against {self.baseline:.1%} for always "
            "calling the largest class.",
            f"Balanced error {self.balanced_error:.1%}, against "
            f"{1 - 1 / len(self.confusion):.1%} by chance.",
        ]
        if self.p_value is not None:
            tried = f"{'all ' * self.exact}{counted(len(self.null_errors), 'permutation')}"
            caution = " There are too few samples to tell." * self.too_few_samples
            lines.append(f"p = {self.p_value:.3g}, from {tried}.{caution}")
        if self.n_unlabelled:
            lines.append(f"Left out: {counted(self.n_unlabelled, 'sample')} without a label.")
        return "\n".join(lines)

    def _preview(self) -> pd.DataFrame:
        return self.confusion


@dataclass(frozen=True, eq=False)
class _Job:
    estimator: Any
    values: Floats
    genes: pd.Index
    names: pd.Index | None  # None where the estimator gets bare arrays
    samples: pd.Index
    classes: Classes
    codes: Ints
    groups: Ints | None
    originals: Ints  # by sample: itself, or the first array of which it is a copy
    scheme: Any
    repeats: int
    root: int
    null: PermutedLabels | None

    @cached_property
    def matrix(self) -> Matrix:
        return as_matrix(self.values)

    def splits(self, codes: Ints) -> list[Split]:
        """One seed serves all permutations, so that an error depends on the labels alone.

        The caller's own splits may part an array from its copy, which is then not trained on.
        """
        return [
            Split(train[~np.isin(self.originals[train], self.originals[test])], test)
            for repeat in range(self.repeats)
            for train, test in make_splits(self.scheme, codes, self.groups, self.root, repeat)
        ]

    def rows(self, rows: Ints) -> Any:
        if self.names is None:
            return self.values[rows]
        return pd.DataFrame(self.values[rows], self.samples[rows], self.names, copy=False)

    def fit(self, codes: Ints, train: Ints) -> Any:
        model = clone(self.estimator)
        groups = {} if self.groups is None else groups_arguments(model, self.groups[train])
        try:
            with config_context(enable_metadata_routing=False):
                return model.fit(self.rows(train), self.classes[codes[train]], **groups)
        except InputError as error:
            raise InputError(
                f"In a fold that trains on {counted(len(train), 'sample')}: {error}"
            ) from error

    def codes_of(self, labels: Any) -> Ints:
        known = {label: code for code, label in enumerate(self.classes.tolist())}
        codes = np.array([known.get(label, -1) for label in np.ravel(labels).tolist()])
        if (codes < 0).any():
            unknown = np.ravel(labels)[codes < 0]
            raise InputError(f"The estimator predicted {listed(unknown, 1)}, which is no class.")
        return codes


class _Fold(NamedTuple):
    called: Ints
    probabilities: Floats | None
    genes: pd.Series


def evaluate(
    estimator: Any,
    X: Expression,
    y: Labels,
    *,
    cv: Any = None,
    repeats: int = 1,
    subject: Labels | None = None,
    groups: Labels | None = None,
    permutations: int = 0,
    nested: bool = True,
    rng: Seed = None,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> Evaluation:
    """Estimate a classifier's error on new samples, by cross-validation.

    A fresh copy of `estimator` learns from each fold's training samples alone. Make gene
    selection and tuning part of it (a ``Pipeline``, a ``GridSearchCV``), and give all the genes.

    Parameters
    ----------
    estimator : any scikit-learn classifier
        It is not changed.
    X : array_like of shape (n_samples, n_genes)
    y : array_like of shape (n_samples,), or a column's name
        Each class needs two samples, of different subjects.
    cv : int, "loo", splitter or list of (train, test), optional
        By default 10 stratified folds, or as many as the largest class has samples (or groups).
        A class with fewer samples than folds is spread over some of them.
    repeats : int
        How often to draw the folds anew.
    subject : array_like of shape (n_samples,), or a column's name, optional
        The samples of one patient or animal stay in one fold, and keep their dependence when
        labels are permuted. The estimator gets them too, if its ``fit`` takes ``groups`` or its
        ``cv`` splits by group.
    groups : optional
        scikit-learn's name for `subject`.
    permutations : int
        How many permutations to put through the same procedure, for a p-value.
    nested : bool
        False tests a `ShrunkenCentroidsCV` by the least balanced error of its own ``path_``, which
        takes one fit for each permutation, not one a fold. The errors reported stay nested.
    rng : int or Generator, optional
        Seeds the folds, the permutations, and each ``random_state`` that is None.
    n_jobs : int, optional
        Cores to use; by default, all.
    progress : bool or callable, optional

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> import microarray as ma
    >>> result = evaluate(ma.SVM(), ma.datasets.golub(), "class", rng=0)
    >>> result.error < 0.1 < result.baseline
    True
    """
    if subject is not None:
        refuse_options("`subject` keeps samples together", groups=groups)
    study, groups = as_study(X, y), groups if subject is None else subject
    job = _plan(estimator, study, cv, repeats, groups, permutations, rng)
    if not nested and not isinstance(estimator, ShrunkenCentroidsCV):
        raise InputError("nested=False needs a ShrunkenCentroidsCV, whose path it tests.")
    splits = job.splits(study.codes)
    _check_learnable(study, splits)
    chunks = [] if job.null is None else job.null.plan.chunks(1)
    total = len(splits) * (1 + len(chunks))
    with progress_reporter(progress, total, "Cross-validating") as report:
        folds = _run(_real_fold, job, splits, n_jobs, report)
        work = partial(_null_error, _nested_error if nested else _least_path_error)
        null = _run(work, job, chunks, n_jobs, lambda n: report(len(splits) * (1 + n)))
    tested = _least_path_error(job, study.codes) if chunks and not nested else None
    return _summary(study, job, splits, folds, np.array(null, dtype=float), tested)


def _plan(
    estimator: Any,
    study: Study,
    cv: Any,
    repeats: int,
    groups: Labels | None,
    permutations: int,
    rng: Seed,
) -> _Job:
    is_estimator = hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type)
    if not is_estimator or not is_classifier(estimator):
        raise InputError(
            f"estimator must be a scikit-learn classifier, such as ma.SVM(), not {estimator!r}."
        )
    scheme, root = checked_scheme(cv, study), root_seed(rng)
    repeats = check_count(repeats, "repeats", most=MOST_REPEATS)
    if repeats > 1 and not (scheme is None or isinstance(scheme, int)):
        raise InputError("repeats needs cv to be a number of folds; other folds would not change.")
    group_codes, first = study.block_codes(groups, "groups"), originals(study.matrix)
    if isinstance(scheme, int | str | None):
        group_codes = _with_copies(group_codes, first)
    if group_codes is not None:
        _check_spread(study, group_codes)
    null = None
    if check_count(permutations, "permutations", least=0, most=MOST_PERMUTATIONS):
        is_fixed = isinstance(scheme, list)
        fixed = make_splits(scheme, study.codes, group_codes, root) if is_fixed else []
        null = permuted_labels(study.codes, group_codes, fixed, permutations, stream(root, 0, 0))
    genes = study.matrix.genes
    # scikit-learn takes only unique text for names.
    named = may_use_names(estimator) and genes.inferred_type == "string" and genes.is_unique
    return _Job(
        seeded(estimator, root % 2**32),
        np.ascontiguousarray(study.matrix.values),
        genes,
        genes if named else None,
        study.matrix.samples,
        class_array(study),
        study.codes,
        group_codes,
        first,
        scheme,
        repeats,
        root,
        null,
    )


def _with_copies(groups: Ints | None, first: Ints) -> Ints | None:
    """Join the groups of an array's copies, or a model would be tested on what it has learned."""
    samples = np.arange(len(first))
    if np.array_equal(first, samples):
        return groups
    joined = samples if groups is None else groups
    for copy in samples[first != samples]:
        joined = np.where(joined == joined[copy], joined[first[copy]], joined)
    return np.unique(joined, return_inverse=True)[1]


def _check_spread(study: Study, groups: Ints) -> None:
    spread = np.count_nonzero(class_counts(study.codes, groups), axis=0)
    if confined := [label for label, n in zip(study.labels, spread, strict=True) if n < 2]:
        raise InputError(
            f"All samples of class {listed(confined)} are in one group, so it can't be both "
            "learned and tested. Leave it out, or merge it with another."
        )


def _check_learnable(study: Study, splits: list[Split]) -> None:
    for train, _ in splits:
        if unseen := set(range(len(study.labels))) - set(study.codes[train].tolist()):
            raise InputError(
                f"One fold has no sample of class {listed(study.labels[k] for k in unseen)} to "
                "learn from. Use stratified folds, or more of them."
            )


def _run(
    work: Callable[[_Job, Any], Any],
    job: _Job,
    chunks: list[Any],
    n_jobs: int | None,
    report: Callable[[int], object],
) -> list[Any]:
    with closing(map_chunks(work, job, chunks, n_jobs, lambda done, _: report(done))) as results:
        return list(results)


def _real_fold(job: _Job, split: Split) -> _Fold:
    model, held_out = job.fit(job.codes, split.train), job.rows(split.test)
    genes = chosen_genes(model, job.genes)
    if not hasattr(model, "predict_proba"):
        return _Fold(job.codes_of(model.predict(held_out)), None, genes)
    own, codes = model.predict_proba(held_out), job.codes_of(model.classes_)
    probabilities = np.zeros((len(split.test), len(job.classes)))
    probabilities[:, codes] = own
    if isinstance(model, CentroidClassifier):  # Others may not predict their likeliest class.
        return _Fold(codes[own.argmax(axis=1)], probabilities, genes)
    return _Fold(job.codes_of(model.predict(held_out)), probabilities, genes)


def _null_error(error: Callable[[_Job, Ints], float], job: _Job, chunk: range) -> float:
    assert job.null is not None
    return error(job, job.null.draw(chunk)[0])


def _least_path_error(job: _Job, codes: Ints) -> float:
    """Too hopeful to quote, but equally so under every permutation, which is all a test needs."""
    model = clone(job.estimator).fit(job.matrix, job.classes[codes], job.groups)
    return float(model.path_["balanced_error"].min())


def _nested_error(job: _Job, codes: Ints) -> float:
    confusion = np.zeros((len(job.classes),) * 2, dtype=np.intp)
    for train, test in job.splits(codes):
        called = np.unique(codes[train])
        if len(called) > 1:
            called = job.codes_of(job.fit(codes, train).predict(job.rows(test)))
        np.add.at(confusion, (codes[test], called), 1)
    return _balanced_error(confusion)


def _balanced_error(confusion: Ints) -> float:
    tested = confusion.sum(axis=1)
    return float(np.mean((tested - confusion.diagonal())[tested > 0] / tested[tested > 0]))


def _frequency(chosen: list[pd.Series]) -> pd.Series:
    """The share of the folds that use each gene. Folds that collapse probes may differ in genes."""
    if not all(own.index.is_(chosen[0].index) for own in chosen):
        chosen = [own for _, own in pd.concat(chosen, axis=1).eq(True).items()]
    shares = np.mean([own.to_numpy() for own in chosen], axis=0)
    return pd.Series(shares, chosen[0].index, name="frequency")


def _summary(
    study: Study,
    job: _Job,
    splits: list[Split],
    folds: list[_Fold],
    null: Floats,
    tested_error: float | None,
) -> Evaluation:
    rows = np.concatenate([test for _, test in splits])
    votes = np.zeros((len(study.codes), len(job.classes)), dtype=np.intp)
    np.add.at(votes, (rows, np.concatenate([fold.called for fold in folds])), 1)
    confusion = np.eye(len(job.classes), dtype=np.intp)[study.codes].T @ votes
    tested = np.unique(rows)
    votes, codes, samples = votes[tested], study.codes[tested], job.samples[tested]
    times = votes.sum(axis=1)

    probabilities, ranking = None, votes.astype(float)
    if own := [fold.probabilities for fold in folds if fold.probabilities is not None]:
        sums = np.zeros((len(study.codes), len(job.classes)))
        np.add.at(sums, rows, np.concatenate(own))
        probabilities = pd.DataFrame(sums[tested] / times[:, None], samples, job.classes)
        ranking += probabilities.to_numpy() / 2  # This only breaks ties.

    balanced, p_value = _balanced_error(confusion), None
    tested_error = balanced if tested_error is None else tested_error
    if job.null is not None:
        p_value = float(job.null.plan.p_value(np.count_nonzero(null <= tested_error + 1e-12)))
    return Evaluation(
        error=float((len(rows) - confusion.trace()) / len(rows)),
        balanced_error=balanced,
        baseline=float((len(rows) - confusion.sum(axis=1).max()) / len(rows)),
        confusion=pd.DataFrame(
            confusion, pd.Index(job.classes, name="class"), pd.Index(job.classes, name="predicted")
        ),
        labels=pd.Series(job.classes[codes], samples, name="class"),
        predictions=pd.Series(job.classes[ranking.argmax(axis=1)], samples, name="predicted"),
        sample_errors=pd.Series(
            (times - votes[np.arange(len(codes)), codes]) / times, samples, name="error"
        ),
        probabilities=probabilities,
        gene_frequency=_frequency([fold.genes for fold in folds]),
        p_value=p_value,
        tested_error=tested_error,
        null_errors=null,
        exact=job.null is not None and job.null.plan.exact,
        too_few_samples=job.null is not None and job.null.least_p_value >= 0.05,
        n_folds=len(splits) // job.repeats,
        repeats=job.repeats,
        n_unlabelled=study.n_unlabelled,
    )
