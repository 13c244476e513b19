"""Cross-validation with everything that learns inside the folds."""

from collections.abc import Callable, Hashable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import clone, is_classifier

from microarray.classification.base import Classes, class_array
from microarray.classification.batches import held_out_whole, sample_weights, without_batches
from microarray.classification.centroids import ShrunkenCentroidsCV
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
    fit_arguments,
    may_use_names,
    seeded,
    split_preparation,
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
from microarray.stats.hypotheses import confounded, is_estimable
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
    weights : Series
        Each tested sample's weight in these errors: 1, unless batches differ in their classes.
    uncorrected_error : float
        The error if held-out samples keep their batch's effect, as a saved model's samples do.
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
    weights: pd.Series
    uncorrected_error: float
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
        if not np.allclose(self.weights, 1):
            table["weight"] = self.weights.to_numpy()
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
        weights = self.weights.to_numpy()
        is_in = {label: (self.labels == label).to_numpy() for label in targets}
        return {
            label: roc(members, targets[label].to_numpy(), weights)
            for label, members in is_in.items()
            if weights[members].any() and weights[~members].any()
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
        if not np.allclose(self.weights, 1):
            lines.append("Samples are weighted to give every batch the same mix of classes.")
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
    batches: Ints  # those to correct; all 0 if there are none
    originals: Ints  # by sample: itself, or the first array of which it is a copy
    scheme: Any
    repeats: int
    root: int
    null: PermutedLabels | None

    def splits(self, codes: Ints) -> list[Split]:
        """One seed serves all permutations, so that an error depends on the labels alone.

        The caller's own splits may part an array from its copy, which is then not trained on.
        """
        return [
            Split(train[~np.isin(self.originals[train], self.originals[test])], test)
            for repeat in range(self.repeats)
            for train, test in make_splits(
                self.scheme, codes, self.groups, self.root, repeat, self.batches
            )
        ]

    def rows(self, rows: Ints) -> Any:
        if self.names is None:
            return self.values[rows]
        return pd.DataFrame(self.values[rows], self.samples[rows], self.names, copy=False)

    def prepare_all(self, labels: Classes | None) -> Matrix:
        values = self.values
        for step in split_preparation(clone(self.estimator))[0]:
            values = step.fit_transform(values, labels)
        return as_matrix(values)

    def prepared(self, model: Any, codes: Ints, train: Ints, test: Ints) -> tuple[Any, Any, Any]:
        """Fit the preparation and the batches' effects to the training samples.

        Returns those samples, and the held-out ones with and without the batches' correction.
        """
        training, held_out = self.rows(train), self.rows(test)
        for step in split_preparation(model)[0]:
            training = step.fit_transform(training, self.classes[codes[train]])
            held_out = step.transform(held_out) if len(test) else training[:0]
        if not self.batches.any():
            return training, held_out, None
        rows, n = np.append(train, test), len(train)
        values = np.vstack([training, held_out])
        corrected: Any = without_batches(values, codes[rows], self.batches[rows], slice(n))
        if isinstance(training, pd.DataFrame):
            corrected = pd.DataFrame(corrected, self.samples[rows], training.columns)
        return corrected[:n], corrected[n:], held_out

    def learn(self, classifier: Any, training: Any, codes: Ints, train: Ints) -> Any:
        given = fit_arguments(
            classifier,
            groups=None if self.groups is None else self.groups[train],
            batch=self.batches[train] if self.batches.any() else None,
        )
        with config_context(enable_metadata_routing=False):
            return classifier.fit(training, self.classes[codes[train]], **given)

    def fit(self, codes: Ints, split: Split) -> tuple[Any, Any, Any, Any]:
        """A fold's model, its classifier, and the held-out samples as `prepared` gives them."""
        model = clone(self.estimator)
        try:
            training, *held_out = self.prepared(model, codes, *split)
            classifier = self.learn(split_preparation(model)[1], training, codes, split.train)
        except InputError as error:
            raise InputError(
                f"In a fold that trains on {counted(len(split.train), 'sample')}: {error}"
            ) from error
        return model, classifier, held_out[0], held_out[1]

    def codes_of(self, labels: Any) -> Ints:
        known = {label: code for code, label in enumerate(self.classes.tolist())}
        codes = np.array([known.get(label, -1) for label in np.ravel(labels).tolist()])
        if (codes < 0).any():
            unknown = np.ravel(labels)[codes < 0]
            raise InputError(f"The estimator predicted {listed(unknown, 1)}, which is no class.")
        return codes


class _Fold(NamedTuple):
    called: Ints
    uncorrected: Ints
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
    batch: Labels | None = None,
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
    batch : array_like of shape (n_samples,), or a column's name, optional
        Batch effects are fitted with the classes in each fold, after the pipeline's steps of
        preparation. Batches of under four samples are held out whole. Labels are permuted within
        batches, and errors are weighted as if every batch had the same mix of classes.
    permutations : int
        How many permutations to put through the same procedure, for a p-value.
    nested : bool
        False tests a `ShrunkenCentroidsCV` by the least balanced error of its own ``path_``, which
        takes one fit for each permutation, not one a fold. The errors reported stay nested. Steps
        of preparation may come before it.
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
    job = _plan(estimator, study, groups, batch, rng, cv, repeats, permutations)
    if not nested and not isinstance(split_preparation(estimator)[1], ShrunkenCentroidsCV):
        raise InputError("nested=False needs a ShrunkenCentroidsCV, whose path it tests.")
    splits = job.splits(study.codes)
    _check_learnable(study, splits)
    chunks = [] if job.null is None else job.null.plan.chunks(1)
    total = len(splits) * (1 + len(chunks))
    with progress_reporter(progress, total, "Cross-validating") as report:
        folds = _run(_real_fold, job, splits, n_jobs, report)
        # Preparation without the labels is the same for every permutation.
        by_path = bool(chunks) and not nested
        error = partial(_least_path_error, job.prepare_all(None)) if by_path else _nested_error
        work = partial(_null_error, error)
        null = _run(work, job, chunks, n_jobs, lambda n: report(len(splits) * (1 + n)))
    tested = None
    if by_path:
        # A difference that normalisation removes once it knows the classes must not count.
        normalised = job.prepare_all(job.classes[job.codes])
        tested = max(error(job, job.codes), _least_path_error(normalised, job, job.codes))
    return _summary(study, job, splits, folds, np.array(null, dtype=float), tested)


def fit_classifier(
    estimator: Any, X: Expression, y: Labels, *, subject: Labels | None, batch: Labels | None
) -> Any:
    """A copy of `estimator`, fitted on all prepared samples as `evaluate` fits it in a fold."""
    job = _plan(estimator, as_study(X, y), subject, batch, 0)
    rows = np.arange(len(job.codes))
    return replace(job, names=job.genes).fit(job.codes, Split(rows, rows[:0]))[0]


def _plan(
    estimator: Any,
    study: Study,
    groups: Labels | None,
    batch: Labels | None,
    rng: Seed,
    cv: Any = None,
    repeats: int = 1,
    permutations: int = 0,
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
    units, batches = group_codes, _batch_codes(study, batch)
    corrected = batches
    if isinstance(scheme, int | str | None) and batches.any():
        units, corrected = held_out_whole(batches, group_codes)
    if units is not None:
        _check_spread(study, units)
    null = None
    if check_count(permutations, "permutations", least=0, most=MOST_PERMUTATIONS):
        fixed = make_splits(scheme, study.codes, units, root) if isinstance(scheme, list) else []
        seed = stream(root, 0, 0)
        null = permuted_labels(study.codes, group_codes, batches, fixed, permutations, seed)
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
        units,
        corrected,
        first,
        scheme,
        repeats,
        root,
        null,
    )


def _batch_codes(study: Study, batch: Labels | None) -> Ints:
    if (batches := study.block_codes(batch, "batch")) is None:
        return np.zeros_like(study.codes)
    classes = np.eye(len(study.labels))[study.codes]
    if not is_estimable(classes[:, 1:], np.eye(batches.max() + 1)[batches]):
        raise confounded(batch if isinstance(batch, str) else "batch", [], "the classes")
    return batches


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
    model, classifier, held_out, uncorrected = job.fit(job.codes, split)
    probabilities = None
    if hasattr(classifier, "predict_proba"):
        probabilities = np.zeros((len(split.test), len(job.classes)))
        probabilities[:, job.codes_of(classifier.classes_)] = classifier.predict_proba(held_out)
    called = job.codes_of(classifier.predict(held_out))
    as_new = called if uncorrected is None else job.codes_of(classifier.predict(uncorrected))
    return _Fold(called, as_new, probabilities, chosen_genes(model, job.genes))


def _null_error(error: Callable[[_Job, Ints], float], job: _Job, chunk: range) -> float:
    assert job.null is not None
    return error(job, job.null.draw(chunk)[0])


def _least_path_error(prepared: Expression, job: _Job, codes: Ints) -> float:
    """Too hopeful to quote, but equally so under every permutation, which is all a test needs."""
    classifier = clone(split_preparation(job.estimator)[1])
    path = job.learn(classifier, prepared, codes, np.arange(len(codes))).path_
    return float(path["balanced_error"].min())


def _nested_error(job: _Job, codes: Ints) -> float:
    confusion, weights = np.zeros((len(job.classes),) * 2), sample_weights(codes, job.batches)
    for split in job.splits(codes):
        called = np.unique(codes[split.train])
        if len(called) > 1:
            _, classifier, held_out, _ = job.fit(codes, split)
            called = job.codes_of(classifier.predict(held_out))
        np.add.at(confusion, (codes[split.test], called), weights[split.test])
    return _balanced_error(confusion)


def _balanced_error(confusion: Floats) -> float:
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
    members = np.eye(len(job.classes), dtype=np.intp)[study.codes].T
    weights = sample_weights(study.codes, job.batches)
    confusion, weighted = members @ votes, (members * weights) @ votes
    # What a batch's own samples show is known to the model, so the baseline knows it too.
    cells = np.zeros((job.batches.max() + 1, len(job.classes)))
    np.add.at(cells, (job.batches[rows], study.codes[rows]), weights[rows])

    def error(calls: list[Ints]) -> float:
        return float(np.average(np.concatenate(calls) != study.codes[rows], weights=weights[rows]))

    tested = np.unique(rows)
    votes, codes, samples = votes[tested], study.codes[tested], job.samples[tested]
    times = votes.sum(axis=1)

    probabilities, ranking = None, votes.astype(float)
    if own := [fold.probabilities for fold in folds if fold.probabilities is not None]:
        sums = np.zeros((len(study.codes), len(job.classes)))
        np.add.at(sums, rows, np.concatenate(own))
        probabilities = pd.DataFrame(sums[tested] / times[:, None], samples, job.classes)
        ranking += probabilities.to_numpy() / 2  # This only breaks ties.

    balanced, p_value = _balanced_error(weighted), None
    tested_error = balanced if tested_error is None else tested_error
    if job.null is not None:
        p_value = float(job.null.plan.p_value(np.count_nonzero(null <= tested_error + 1e-12)))
    return Evaluation(
        error=error([fold.called for fold in folds]),
        balanced_error=balanced,
        baseline=error([cells.argmax(axis=1)[job.batches[rows]]]),
        weights=pd.Series(weights[tested], samples, name="weight"),
        uncorrected_error=error([fold.uncorrected for fold in folds]),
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
