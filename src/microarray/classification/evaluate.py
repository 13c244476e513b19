"""Cross-validation with everything that learns inside the folds."""

from collections.abc import Callable, Hashable
from contextlib import closing
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple, overload

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import clone, is_classifier

from microarray.classification.base import Classes, GeneEstimator, checked_matrix, class_array
from microarray.classification.batch_effects import without_batches
from microarray.classification.centroids import ShrunkenCentroidsCV
from microarray.classification.choices import MOST_REPEATS
from microarray.classification.evaluation import Evaluation
from microarray.classification.folds import (
    PermutedLabels,
    Split,
    batch_codes,
    check_learnable,
    checked_scheme,
    held_out_whole,
    make_splits,
    permuted_labels,
    sample_weights,
    with_copies,
)
from microarray.classification.pairs import TopScoringPairs
from microarray.classification.pipelines import (
    chosen_genes,
    fit_arguments,
    may_use_names,
    seeded,
    split_preparation,
    steps_of,
)
from microarray.classification.risk_evaluation import RiskEvaluation, evaluate_risk
from microarray.classification.risk_score import RiskScore, outcome
from microarray.core.arrays import Floats, Ints
from microarray.core.copies import originals
from microarray.core.errors import InputError, counted, listed
from microarray.core.labels import Labels, Study, as_study
from microarray.core.matrix import Expression, as_matrix
from microarray.core.options import check_count, refuse_options
from microarray.core.parallel import Progress, map_chunks, progress_reporter
from microarray.preprocessing.log import Logarithm
from microarray.stats.covariates import Covariates
from microarray.stats.permutations import MOST_PERMUTATIONS, Seed, root_seed, stream
from microarray.stats.sequential import SequentialTest
from microarray.stats.survival import as_survival

_Error = Callable[["_Job", Ints], float]  # of a permutation of the labels


class _Fold(NamedTuple):
    called: Ints
    uncorrected: Ints
    probabilities: Floats | None
    genes: pd.Series


class _Job:
    """What every fold needs, for any permutation of the classes' `codes`."""

    def __init__(
        self,
        estimator: Any,
        study: Study,
        subject: Labels | None,
        batch: Labels | None,
        scheme: Any = None,
        repeats: int = 1,
        root: int = 0,
    ) -> None:
        self.scheme, self.repeats, self.root = scheme, repeats, root
        self.preparation, self.classifier = split_preparation(seeded(estimator, root % 2**32))
        self.preparation = [step for step in self.preparation if not _only_copies(step)]
        self.classes, self.codes, self.genes = class_array(study), study.codes, study.matrix.genes
        self.values: Any = np.ascontiguousarray(study.matrix.values)
        if may_use_names(estimator, self.genes):
            self.values = pd.DataFrame(self.values, study.matrix.samples, self.genes, copy=False)
        self.originals = originals(study.matrix)
        self.units = self.subjects = study.block_codes(subject, "groups")
        self.batches = self.given_batches = batch_codes(study, batch)
        if isinstance(scheme, int | str | None):
            self.subjects = with_copies(self.subjects, self.originals)
            self.units, self.batches = held_out_whole(self.given_batches, self.subjects)

    def splits(self, codes: Ints) -> list[Split]:
        """One seed serves all permutations, so that an error depends on the labels alone.

        The caller's own splits may part an array from its copy, which is then not trained on.
        """
        draw = partial(make_splits, self.scheme, codes, self.units, self.root, batches=self.batches)
        return [
            Split(train[~np.isin(self.originals[train], self.originals[test])], test)
            for repeat in range(self.repeats)
            for train, test in draw(repeat)
        ]

    def prepare(self, train: Ints, labels: Classes | None) -> tuple[list[Any], Any]:
        """The steps of preparation as the `train` rows teach them, and all samples after them."""
        steps, values = clone(self.preparation), self.values
        for step in steps:
            values = step.fit(values.take(train, axis=0), labels).transform(values)
        return steps, values

    def learn(self, training: Any, codes: Ints, train: Ints) -> Any:
        units = None if self.units is None else self.units[train]
        batches = self.batches[train] if self.batches.any() else None
        given = fit_arguments(self.classifier, groups=units, batch=batches)
        if isinstance(self.classifier, GeneEstimator):
            training = checked_matrix(training)  # which it need not copy
        with config_context(enable_metadata_routing=False):
            return clone(self.classifier).fit(training, self.classes[codes[train]], **given)

    def fit(self, codes: Ints, train: Ints) -> tuple[list[Any], Any, Any]:
        """The fitted steps; and all samples after preparation, with and without batch effects."""
        try:
            steps, prepared = self.prepare(train, self.classes[codes[train]])
            corrected = without_batches(prepared, codes, self.batches, train)
            classifier = self.learn(corrected.take(train, axis=0), codes, train)
        except InputError as error:
            raise InputError(
                f"In a fold that trains on {counted(len(train), 'sample')}: {error}"
            ) from error
        return [*steps, classifier], prepared, corrected

    def codes_of(self, labels: Any) -> Ints:
        codes = pd.Index(self.classes).get_indexer_for(pd.Index(np.ravel(labels)))
        if len(unknown := np.ravel(labels)[codes < 0]):
            raise InputError(f"The estimator predicted {listed(unknown, 1)}, which is not a class.")
        return codes


@overload
def evaluate(estimator: Any, X: Expression, *, time: Labels, **options: Any) -> RiskEvaluation: ...
@overload
def evaluate(estimator: Any, X: Expression, y: Labels, **options: Any) -> Evaluation: ...
def evaluate(  # type: ignore[misc]
    estimator: Any,
    X: Expression,
    y: Labels | None = None,
    *,
    time: Labels | None = None,
    event: Labels | None = None,
    event_value: Hashable | None = None,
    covariates: Covariates | None = None,
    cv: Any = None,
    repeats: int = 1,
    subject: Labels | None = None,
    groups: Labels | None = None,
    batch: Labels | None = None,
    permutations: int = 0,
    nested: bool = True,
    stop_early: bool = False,
    rng: Seed = None,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> Evaluation | RiskEvaluation:
    """Estimate a classifier's error, or a risk score's C, on new samples by cross-validation.

    A fresh copy of `estimator` learns from each fold's training samples alone. Make gene
    selection and tuning part of it (a ``Pipeline``, a ``GridSearchCV``), and give all the genes.

    Parameters
    ----------
    estimator : any scikit-learn classifier, or a RiskScore
        It is not changed. In a ``Pipeline``, the steps before a `RiskScore` see no outcomes.
    X : array_like of shape (n_samples, n_genes)
    y : array_like of shape (n_samples,), or a column's name
        Each class needs two samples, of different subjects.
    time, event, event_value, covariates
        For a `RiskScore`, in place of `y`; as in `cox`. The held-out score is tested against the
        covariates. With `batch`, patients are compared only within their batch.
    cv : int, "loo", splitter or list of (train, test), optional
        By default 10 stratified folds, or as many as the largest class has samples (or groups).
        A class with fewer samples than folds is spread over some of them. A `RiskScore` gets 5.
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
        of preparation may come before it. `TopScoringPairs` is likewise tested by its own folds.
    stop_early : bool
        Stop permuting a classifier's labels once p is plainly over 0.1, or if none of the first 39
        permutations does as well. The p-value allows for this, and is then at least 0.025.
    rng : int or Generator, optional
        Seeds the folds, the permutations, and each ``random_state`` that is None.
    n_jobs : int, optional
        Cores to use; by default, all.
    progress : bool or callable, optional

    Returns
    -------
    Evaluation or RiskEvaluation

    Examples
    --------
    >>> import microarray as ma
    >>> result = evaluate(ma.SVM(), ma.datasets.golub(), "class", rng=0)
    >>> result.error < 0.1 < result.baseline
    True
    """
    if subject is not None:
        refuse_options("`subject` keeps samples together", groups=groups)
    is_estimator = hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type)
    is_risk = is_estimator and isinstance([*steps_of(estimator)][-1], RiskScore)
    if not is_estimator or not (is_risk or is_classifier(estimator)):
        raise InputError(
            f"estimator must be a scikit-learn classifier, such as ma.SVM(), or ma.RiskScore(), "
            f"not {estimator!r}."
        )
    subject = groups if subject is None else subject
    repeats = check_count(repeats, "repeats", most=MOST_REPEATS)
    permutations = check_count(permutations, "permutations", least=0, most=MOST_PERMUTATIONS)
    if repeats > 1 and not isinstance(cv, Integral | None):
        raise InputError("repeats needs cv to be a number of folds; other folds would not change.")
    if is_risk:
        terms: dict[str, Any] = {"covariates": covariates, "batch": batch}
        survival = as_survival(X, *outcome(y, time, event), subject, event_value, **terms)
        scheme, root = checked_scheme(cv, survival.study), root_seed(rng)
        estimator = seeded(estimator, root % 2**32)
        return evaluate_risk(
            estimator, survival, scheme, repeats, permutations, root, n_jobs, progress
        )
    unused = {"time": time, "event": event, "event_value": event_value, "covariates": covariates}
    refuse_options("The estimator is not a RiskScore", **unused)
    if y is None:
        raise InputError("A classifier needs y, the samples' classes.")
    study = as_study(X, y)
    scheme = checked_scheme(cv, study)
    job = _Job(estimator, study, subject, batch, scheme, repeats, root_seed(rng))
    if not nested and not isinstance(job.classifier, ShrunkenCentroidsCV | TopScoringPairs):
        raise InputError("nested=False needs a ShrunkenCentroidsCV or TopScoringPairs.")
    splits, null = job.splits(study.codes), None
    check_learnable(study, splits)
    if permutations:
        fixed, seed = splits if isinstance(scheme, list) else [], stream(job.root, 0, 0)
        null = permuted_labels(
            job.codes, job.subjects, job.given_batches, fixed, permutations, seed
        )
    total = len(splits) * (1 + (null.plan.count if null else 0))
    with progress_reporter(progress, total, "Cross-validating") as report:
        folds = list(map_chunks(_real_fold, job, splits, n_jobs, lambda done, _: report(done)))
        result = _summary(study, job, splits, folds)
        if null is None:
            return result
        error, tested = (_nested_error, result.balanced_error) if nested else _path_test(job)
        work, chunks = partial(_null_error, error, null), null.plan.chunks(1)
        # An enumeration is in no random order, so it runs to its end.
        stops, test = stop_early and not null.plan.exact, SequentialTest(null.plan.count, True)
        errors, bar = [], tested + 1e-12
        with closing(map_chunks(work, job, chunks, n_jobs)) as permuted:
            for permuted_error in permuted:
                errors.append(permuted_error)
                report(len(splits) * (1 + len(errors)))
                if stops and test.has_ended(np.less_equal(errors, bar)[:, None]):
                    break
    as_good = np.less_equal(errors, bar)
    return replace(
        result,
        p_value=test.p_value(as_good) if stops else float(null.plan.p_value(as_good.sum())),
        tested_error=tested,
        null_errors=np.array(errors),
        exact=null.plan.exact,
        too_few_samples=null.least_p_value >= 0.05,
    )


def fit_classifier(
    estimator: Any, X: Expression, y: Labels, *, subject: Labels | None, batch: Labels | None
) -> Any:
    """A copy of `estimator`, fitted on all prepared samples as `evaluate` fits it in a fold."""
    job = _Job(estimator, study := as_study(X, y), subject, batch)
    values = without_batches(pd.DataFrame(job.values, columns=job.genes), job.codes, job.batches)
    fitted = job.learn(values, job.codes, np.arange(len(values)))
    # The rule for other platforms needs the symbols and subjects, and corrects batches itself.
    first = next(steps_of(fitted))
    first._seen = first._seen._replace(matrix=study.matrix, units=job.units, batches=job.batches)
    return fitted


def _only_copies(step: Any) -> bool:
    """Whether it would bring log2 values to log2, at the cost of a matrix in each fold."""
    is_log2 = isinstance(step, Logarithm) and step.scale == "log2"
    return is_log2 and step.floor is step.ceiling is None


def _real_fold(job: _Job, split: Split) -> _Fold:
    steps, prepared, corrected = job.fit(job.codes, split.train)
    classifier, held_out, probabilities = steps[-1], corrected.take(split.test, axis=0), None
    if hasattr(classifier, "predict_proba"):
        probabilities = np.zeros((len(split.test), len(job.classes)))
        probabilities[:, job.codes_of(classifier.classes_)] = classifier.predict_proba(held_out)
    called = uncorrected = job.codes_of(classifier.predict(held_out))
    if job.batches.any():
        uncorrected = job.codes_of(classifier.predict(prepared.take(split.test, axis=0)))
    return _Fold(called, uncorrected, probabilities, chosen_genes(steps, job.genes))


def _null_error(error: _Error, null: PermutedLabels, job: _Job, chunk: range) -> float:
    return error(job, null.draw(chunk)[0])


def _path_test(job: _Job) -> tuple[_Error, float]:
    """The statistic of ``nested=False``, and its value for the real labels.

    All permutations share one preparation, which sees no labels. But a difference must not count
    if normalisation removes it once it knows the classes, so the real labels must pass both.
    """
    unsupervised, supervised = (
        partial(_least_path_error, as_matrix(job.prepare(np.arange(len(job.codes)), labels)[1]))
        for labels in (None, job.classes[job.codes])
    )
    return unsupervised, max(unsupervised(job, job.codes), supervised(job, job.codes))


def _least_path_error(prepared: Expression, job: _Job, codes: Ints) -> float:
    """Too hopeful to quote, but equally so under every permutation, which is all a test needs."""
    fitted = job.learn(prepared, codes, np.arange(len(codes)))
    if isinstance(fitted, TopScoringPairs):
        return fitted.rule_.balanced_error
    return float(fitted.path_["balanced_error"].min())


def _nested_error(job: _Job, codes: Ints) -> float:
    confusion, weights = np.zeros((len(job.classes),) * 2), sample_weights(codes, job.batches)
    for train, test in job.splits(codes):
        called = np.unique(codes[train])
        if len(called) > 1:
            (*_, classifier), _, corrected = job.fit(codes, train)
            called = job.codes_of(classifier.predict(corrected.take(test, axis=0)))
        np.add.at(confusion, (codes[test], called), weights[test])
    return _balanced_error(confusion)


def _balanced_error(confusion: Floats) -> float:
    tested = confusion.sum(axis=1)
    return float(np.mean((tested - confusion.diagonal())[tested > 0] / tested[tested > 0]))


def _summary(study: Study, job: _Job, splits: list[Split], folds: list[_Fold]) -> Evaluation:
    """The evaluation, as it is without permutations."""
    called, uncorrected, chances, genes = zip(*folds, strict=True)
    rows = np.concatenate([test for _, test in splits])
    one_hot = np.eye(len(job.classes), dtype=int)
    truth, calls = study.codes[rows], np.concatenate(called)
    weights, tested = sample_weights(study.codes, job.batches), np.unique(rows)
    samples, weighted = study.matrix.samples[tested], one_hot[truth] * weights[rows, None]

    def error(calls: Ints) -> float:
        return float(np.average(calls != truth, weights=weights[rows]))

    def by_sample(values: Any) -> pd.DataFrame:
        return pd.DataFrame(values).groupby(rows).mean().set_axis(samples)

    votes, probabilities = by_sample(one_hot[calls]).to_numpy(), None
    if chances[0] is not None:
        probabilities = by_sample(np.concatenate(chances)).set_axis(job.classes, axis=1)
        votes = votes + probabilities.to_numpy() / (2 * len(rows))  # This only breaks ties.
    # The model knows which classes each batch holds, so the baseline does too.
    batches = job.batches[rows]
    likeliest = (np.eye(batches.max() + 1)[batches].T @ weighted).argmax(axis=1)[batches]
    axes = pd.Index(job.classes, name="class"), pd.Index(job.classes, name="predicted")
    balanced = _balanced_error(weighted.T @ one_hot[calls])
    return Evaluation(
        error=error(calls),
        balanced_error=balanced,
        baseline=error(likeliest),
        weights=pd.Series(weights[tested], samples, name="weight"),
        uncorrected_error=error(np.concatenate(uncorrected)),
        confusion=pd.DataFrame(one_hot[truth].T @ one_hot[calls], *axes),
        labels=pd.Series(job.classes[study.codes[tested]], samples, name="class"),
        predictions=pd.Series(job.classes[votes.argmax(axis=1)], samples, name="predicted"),
        sample_errors=by_sample(calls != truth)[0].rename("error"),
        probabilities=probabilities,
        # Folds that collapse probes may differ in their genes.
        gene_frequency=pd.concat(genes, axis=1).eq(True).mean(axis=1).rename("frequency"),
        n_folds=len(splits) // job.repeats,
        repeats=job.repeats,
        n_unlabelled=study.n_unlabelled,
        tested_error=balanced,
        null_errors=np.empty(0),
    )
