"""Support vector machines that scale and tune themselves on the training samples."""

import itertools
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.svm import SVC
from sklearn.utils.validation import check_is_fitted

from microarray.classification.base import GeneClassifier, Priors
from microarray.classification.choices import KERNELS
from microarray.classification.folds import Split, checked_scheme, make_splits
from microarray.core.arrays import ArrayLike, Floats, Ints
from microarray.core.errors import InputError
from microarray.core.labels import Labels
from microarray.core.matrix import Expression
from microarray.core.options import check_choice
from microarray.core.parallel import map_chunks
from microarray.stats.permutations import Seed, root_seed
from microcore.moments import moments_by_group

MOST_SAMPLES = 20_000  # whose Gram matrix takes 3.2 GB
MOST_DEGREE = 10


class Kernel(NamedTuple):
    """A kernel, as a function of dot products."""

    name: str
    gamma: float
    degree: int

    def __call__(self, dots: Floats, row_squares: Floats, column_squares: Floats) -> Floats:
        if self.name == "linear":
            return dots
        if self.name == "poly":
            return (self.gamma * dots + 1) ** self.degree
        distances = np.maximum(row_squares[:, None] + column_squares - 2 * dots, 0)
        return np.exp(-self.gamma * distances)

    def of_gram(self, gram: Floats) -> Floats:
        return self(gram, gram.diagonal(), gram.diagonal())


class _Problem(NamedTuple):
    gram: Floats
    codes: Ints
    weights: Floats  # by class
    kernels: list[Kernel]
    costs: list[float]


class SVM(GeneClassifier):
    """scikit-learn's SVC on standardised genes, tuned by cross-validation inside `fit`.

    One Gram matrix serves all folds and the whole grid. A missing value counts as its gene's
    training mean. More than two classes are told apart in pairs, by vote.

    Parameters
    ----------
    kernel : {"linear", "poly", "rbf"}
        ``x·z``, ``(gamma x·z + 1) ** degree`` or ``exp(−gamma |x − z|²)``.
    C, gamma, degree : number or list of numbers, optional
        One value fixes the parameter, and a list is searched; of equal errors the first wins.
        By default, with p genes: C is 10, 100, 1 or 0.1 (over p, for the linear kernel), gamma
        is 1, 0.1 or 0.01 over p, and degree is 2 or 3.
    priors : "equal", mapping or array_like of shape (n_classes,), optional
        The classes' shares among new samples. Errors are weighed to match, so "equal" is
        scikit-learn's ``class_weight="balanced"``.
    cv : int, "loo", splitter or list of (train, test)
        The folds for tuning.
    random_state : int, optional
        Seeds the folds.
    n_jobs : int, optional
        Cores for tuning; by default, one.

    Attributes
    ----------
    C_, gamma_, degree_ : number
        The values chosen.
    tuning_ : DataFrame
        The settings tried, with their cross-validated ``error`` (missing if there was only one).
    support_samples_ : ndarray of shape (n_vectors,)
        The positions of the support vectors among the rows of X.
    support_vectors_ : ndarray of shape (n_vectors, n_used_genes)
        Their standardised values of the genes in ``support_``, which are those that vary.
    dual_coef_, intercept_ : ndarray of shape (n_pairs, n_vectors) and (n_pairs,)
        For the pairs of classes (0, 1), (0, 2), …, (1, 2), …; positive for the later class.
    coef_ : ndarray of shape (n_pairs, n_genes)
        The linear kernel's weights of the standardised genes.
    weights_ : DataFrame
        The same by gene name, with a column for each pair.
    genes_ : DataFrame
        The weights of the genes in use, strongest first. Other kernels have no columns here.

    Examples
    --------
    >>> import microarray as ma
    >>> SVM().fit(ma.datasets.golub(), "class").weights_.columns.tolist()
    ['AML vs ALL']
    """

    def __init__(
        self,
        kernel: str = "linear",
        *,
        C: ArrayLike | None = None,
        gamma: ArrayLike | None = None,
        degree: ArrayLike | None = None,
        priors: Priors = None,
        cv: Any = 5,
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.gamma = gamma
        self.degree = degree
        self.priors = priors
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Expression, y: Labels, groups: Labels | None = None) -> Self:
        """Learn from samples × genes. Samples of one of the `groups` stay in one fold."""
        self.kernel_ = check_choice(self.kernel, "kernel", KERNELS)
        study = self._training(X, y, groups)
        if len(study.codes) > MOST_SAMPLES:
            raise InputError(
                f"SVM takes {MOST_SAMPLES:,} samples at most, not {len(study.codes):,}."
            )
        counts, self.centre_, squares = moments_by_group(study.matrix.values.T)[:, 0]
        self.scale_ = np.sqrt(squares / np.maximum(counts, 1))
        self.support_ = self.scale_ > 0
        z = self._standardised(study.matrix.values[:, self.support_])
        weights = self.priors_ * len(study.codes) / study.sizes
        problem = _Problem(z @ z.T, study.codes, weights, *self._grid(max(1, z.shape[1])))
        settings = list(itertools.product(problem.kernels, problem.costs))
        errors = np.array([np.nan])
        if len(settings) > 1:
            scheme, root = checked_scheme(self.cv, study), root_seed(self.random_state)
            splits = make_splits(scheme, study.codes, self._seen.units, root)
            n_jobs = 1 if self.n_jobs is None else self.n_jobs
            errors = np.sum(list(map_chunks(_fold_errors, problem, splits, n_jobs)), axis=0)
            errors /= sum(weights[study.codes[test]].sum() for _, test in splits)
        tried = [(cost, kernel.gamma, kernel.degree) for kernel, cost in settings]
        self.tuning_ = pd.DataFrame(tried, columns=["C", "gamma", "degree"]).assign(error=errors)
        kernel, self.C_ = settings[errors.round(12).argmin()]
        _, self.gamma_, self.degree_ = kernel
        rows, self.dual_coef_, self.intercept_ = _solve(
            kernel.of_gram(problem.gram), study.codes, weights, self.C_
        )
        self.support_samples_, self.support_vectors_ = np.flatnonzero(study.labelled)[rows], z[rows]
        return self

    @property
    def coef_(self) -> Floats:
        """The weights of the standardised genes, pairs of classes × genes."""
        check_is_fitted(self)
        if self.kernel_ != "linear":
            raise AttributeError("Only the linear kernel has gene weights.")
        weights = np.zeros((len(self.dual_coef_), len(self.support_)))
        weights[:, self.support_] = self.dual_coef_ @ self.support_vectors_
        return weights

    @property
    def weights_(self) -> pd.DataFrame:
        """The weights by gene. In the column "B vs A", a positive one speaks for B."""
        weights = self.coef_.T
        titles = [f"{b} vs {a}" for a, b in itertools.combinations(self.classes_, 2)]
        return pd.DataFrame(weights, self.genes_in_, titles)

    def _gene_scores(self) -> pd.DataFrame:
        return self.weights_ if self.kernel_ == "linear" else pd.DataFrame(index=self.genes_in_)

    def _standardised(self, values: Floats) -> Floats:
        z = np.subtract(values, self.centre_[self.support_], order="C")
        z /= self.scale_[self.support_]
        z[np.isnan(z)] = 0
        return z

    def _grid(self, n_genes: int) -> tuple[list[Kernel], list[float]]:
        linear = self.kernel == "linear"
        costs = _values(self.C, "C", np.array([10, 100, 1, 0.1]) / (n_genes if linear else 1))
        gammas = _values(self.gamma, "gamma", np.array([1, 0.1, 0.01]) / n_genes)
        degrees = _values(self.degree, "degree", np.array([2, 3]))
        if any(degree % 1 or degree > MOST_DEGREE for degree in degrees):
            raise InputError(
                f"degree must be a whole number from 1 to {MOST_DEGREE}, not {self.degree!r}."
            )
        shapes = itertools.product(
            [1.0] if linear else gammas, degrees if self.kernel == "poly" else [1]
        )
        return [Kernel(self.kernel, gamma, int(degree)) for gamma, degree in shapes], costs

    def _class_scores(self, X: Expression) -> Floats:
        z, vectors = self._standardised(self._used_values(X)), self.support_vectors_
        kernel = Kernel(self.kernel_, self.gamma_, self.degree_)
        similarities = kernel(z @ vectors.T, np.vecdot(z, z), np.vecdot(vectors, vectors))
        return _votes(similarities @ self.dual_coef_.T + self.intercept_, len(self.classes_))


def _values(option: Any, name: str, default: Any) -> list[float]:
    given = np.atleast_1d(default if option is None else option)
    fits = given.ndim == 1 and given.size and given.dtype.kind in "iuf"
    if not fits or not (np.isfinite(given) & (given > 0)).all():
        raise InputError(f"{name} must be a positive number or a list of them, not {option!r}.")
    return given.astype(float).tolist()


def _fold_errors(problem: _Problem, split: Split) -> Floats:
    """The weighted errors of each setting on one fold."""
    learned, codes = np.unique(problem.codes[split.train], return_inverse=True)
    truth = problem.codes[split.test]
    errors = []
    for kernel in problem.kernels:
        similarities = kernel.of_gram(problem.gram)
        training = similarities[np.ix_(split.train, split.train)]
        for cost in problem.costs:
            called = learned
            if len(learned) > 1:
                rows, dual, intercept = _solve(training, codes, problem.weights[learned], cost)
                margins = similarities[np.ix_(split.test, split.train[rows])] @ dual.T + intercept
                called = learned[_votes(margins, len(learned)).argmax(axis=1)]
            errors.append(problem.weights[truth[called != truth]].sum())
    return np.array(errors)


def _solve(
    similarities: Floats, codes: Ints, weights: Floats, cost: float
) -> tuple[Ints, Floats, Floats]:
    """The support vectors' rows, and each pair of classes' coefficients and intercept."""
    # Without a seed, SVC would draw one from NumPy's global generator.
    machine = SVC(
        C=cost, kernel="precomputed", class_weight=dict(enumerate(weights)), random_state=0
    )
    # Its checks take longer than solving a small problem.
    with config_context(skip_parameter_validation=True):
        machine.fit(similarities, codes)
    rows, packed = machine.support_, machine.dual_coef_
    if len(weights) == 2:
        return rows, packed, machine.intercept_
    # With more classes, a vector has a row for each other class, and the earlier one is positive.
    own = codes[rows]
    dual = [
        packed[b - 1] * (own == a) + packed[a] * (own == b)
        for a, b in itertools.combinations(range(len(weights)), 2)
    ]
    return rows, -np.array(dual), -machine.intercept_


def _votes(margins: Floats, n_classes: int) -> Floats:
    """Each class's wins over the others, plus under a third of a vote for its margins."""
    if n_classes == 2:
        return margins * np.array([0, 1])
    earlier, later = np.triu_indices(n_classes, 1)
    wins, lead = np.zeros((2, n_classes, len(margins)))
    np.add.at(wins, later, margins.T > 0)
    np.add.at(wins, earlier, margins.T <= 0)
    np.add.at(lead, later, margins.T)
    np.add.at(lead, earlier, -margins.T)
    return (wins + lead / (3 * (np.abs(lead) + 1))).T
