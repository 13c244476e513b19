"""A weighted least-squares fit of one design to each gene, on the samples that it has.

The design comes as orthonormal columns, so the normal equations are well conditioned, and
with no missing values or weights they are the identity. Residuals are formed, not inferred
from sums of squares, which would cancel.
"""

from collections import namedtuple

import numpy as np

cimport cython
from libc.math cimport NAN, fabs, isnan, log, sqrt
from libc.string cimport memcpy

cdef extern from "least_squares.h" nogil:
    double dot(const double* a, const double* b, Py_ssize_t n)
    void subtract_multiple(double* y, double factor, const double* row, Py_ssize_t n)
    double* times(const double* w, const double* y, Py_ssize_t n, double* out)
    Py_ssize_t zero_missing(double* y, double* w, Py_ssize_t n)

Fits = namedtuple(
    "Fits", "coefficients last_variance tested_squares residual_squares residual_df mean constant"
)
Between = namedtuple("Between", "squares df share")

# A pivot this much smaller than its scale is rounding error: the column is aliased.
cdef double ALIASED = 1e-10
cdef double ROUNDING = 1e-26
cdef double GOLDEN = 0.6180339887498949


cdef void gram_of_present(
    const double* basis, Py_ssize_t p, Py_ssize_t n, const double* w, double* gram, double* floor
) noexcept nogil:
    """The identity, less each missing sample's share."""
    cdef Py_ssize_t i, j, k
    for j in range(p):
        floor[j] = ALIASED
        for k in range(j + 1):
            gram[j * p + k] = j == k
    for i in range(n):
        if w[i] == 0:
            for j in range(p):
                for k in range(j + 1):
                    gram[j * p + k] -= basis[j * n + i] * basis[k * n + i]


cdef void gram_of_weights(
    const double* basis, Py_ssize_t p, Py_ssize_t n, const double* w,
    double* gram, double* floor, double* scratch,
) noexcept nogil:
    cdef Py_ssize_t i, j, k
    cdef double heaviest = 0
    for i in range(n):
        heaviest = max(heaviest, w[i])
    for j in range(p):
        for i in range(n):
            scratch[i] = w[i] * basis[j * n + i]
        for k in range(j + 1):
            gram[j * p + k] = dot(scratch, basis + k * n, n)
        floor[j] = ALIASED * gram[j * p + j] + ROUNDING * heaviest


cdef Py_ssize_t cholesky(double* gram, const double* floor, Py_ssize_t p) noexcept nogil:
    """Factor in place and return the rank. The diagonal holds reciprocals: 0 where aliased."""
    cdef Py_ssize_t j, k, rank = 0
    cdef double pivot
    cdef double* row
    for j in range(p):
        row = gram + j * p
        for k in range(j):
            row[k] = (row[k] - dot(row, gram + k * p, k)) * gram[k * p + k]
        pivot = row[j] - dot(row, row, j)
        row[j] = 1 / sqrt(pivot) if pivot > floor[j] else 0
        rank += row[j] != 0
    return rank


cdef void solve_forward(const double* factor, Py_ssize_t p, double* b) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(p):
        b[j] = (b[j] - dot(factor + j * p, b, j)) * factor[j * p + j]


cdef void solve_backward(const double* factor, Py_ssize_t p, double* b) noexcept nogil:
    cdef Py_ssize_t j, k
    for j in range(p - 1, -1, -1):
        b[j] *= factor[j * p + j]
        for k in range(j):
            b[k] -= factor[j * p + k] * b[j]


cdef void subtract_fit(
    const double* basis, Py_ssize_t p, Py_ssize_t n, const double* b, double* y
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(p):
        subtract_multiple(y, b[j], basis + j * n, n)


cdef bint is_constant(const double* y, const double* w, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, last = -1
    for i in range(n):
        if w[i] != 0:
            if last >= 0 and y[i] != y[last]:
                return False
            last = i
    return True


cdef double subtract_means(
    const Py_ssize_t[::1] groups, const double* w, const double[::1] masses,
    const double* y, double* means, double* out,
) noexcept nogil:
    """Take each group's weighted mean off `y`, and return the sum of squares that this explains."""
    cdef Py_ssize_t i
    cdef double explained = 0
    for i in range(masses.shape[0]):
        means[i] = 0
    for i in range(groups.shape[0]):
        means[groups[i]] += w[i] * y[i]
    for i in range(masses.shape[0]):
        means[i] = means[i] / masses[i] if masses[i] else 0
        explained += masses[i] * means[i] * means[i]
    for i in range(groups.shape[0]):
        out[i] = y[i] - means[groups[i]]
    return explained


def fit_rows(
    const double[:, :] values not None,
    const double[:, ::1] basis not None,
    Py_ssize_t tested,
    const double[:, :] weights=None,
    const Py_ssize_t[::1] groups=None,
    double[:, ::1] residuals=None,
    bint aliased_as_zero=False,
):
    """Regress each row of `values` on the orthonormal rows of `basis`; test the last `tested`.

    A NaN value, or a weight that is not positive, leaves that sample out. Returns, per gene,
    the tested ``coefficients``, the unscaled variance of the last one, their extra sum of
    squares (all NaN where they can't be estimated), the residual sum of squares and degrees
    of freedom, the plain ``mean``, and whether the values used are ``constant``.

    `groups` numbers the samples' pairs or batches from 0, and gives each a mean of its own, at a
    cost that does not grow with their number. The rows of `basis` must add up to 0 in each.
    `residuals` is filled with them, times the roots of their weights. With `aliased_as_zero`, only
    the coefficients of rows that earlier ones explain are lost, and are 0. With `weights`, `basis`
    need not be orthonormal.
    """
    cdef Py_ssize_t m = values.shape[0], n = values.shape[1], p = basis.shape[0]
    cdef bint weighted = weights is not None
    if basis.shape[1] != n or not 1 <= tested <= p <= (p if aliased_as_zero else n):
        raise ValueError(f"basis must have {n} columns and from `tested` >= 1 to {n} rows")
    if weighted and (weights.shape[0] != m or weights.shape[1] != n):
        raise ValueError(f"weights must have the shape ({m}, {n})")
    cdef bint grouped = groups is not None, keeps_residuals = residuals is not None
    if grouped and not (groups.shape[0] == n and 0 <= np.min(groups) <= np.max(groups) < n):
        raise ValueError(f"groups must be {n} numbers from 0 to {n - 1}")
    if keeps_residuals and (residuals.shape[0] != m or residuals.shape[1] != n):
        raise ValueError(f"residuals must have the shape ({m}, {n})")

    fits = Fits(np.empty((m, tested)), *np.empty((5, m)), np.empty(m, dtype=bool))
    cdef double[:, ::1] coefficients = fits.coefficients
    cdef double[::1] last_variance = fits.last_variance, extra = fits.tested_squares
    cdef double[::1] left = fits.residual_squares, df = fits.residual_df, mean = fits.mean
    cdef unsigned char[::1] constant = fits.constant.view(np.uint8)
    cdef double[:, ::1] by_sample = np.empty((3, n)), by_column = np.empty((p + 2, p))
    cdef double* y = &by_sample[0, 0]
    cdef double* w = &by_sample[1, 0]
    cdef double* scratch = &by_sample[2, 0]
    cdef double* b = &by_column[0, 0]
    cdef double* floor = &by_column[1, 0]
    cdef double* gram = &by_column[2, 0]
    cdef const double* q
    cdef double[::1] masses = np.empty(np.max(groups) + 1 if grouped else 0), between = np.empty(p)
    cdef double[:, ::1] within = np.empty((p if grouped else 0, n))
    cdef Py_ssize_t g, i, j, used, present, rank
    cdef double total, squares, of_groups = 0
    cdef const double* weighed
    cdef bint estimable, plain = False

    with nogil:
        for g in range(m):
            if values.strides[1] == sizeof(double):
                memcpy(y, &values[g, 0], n * sizeof(double))
            else:
                for i in range(n):
                    y[i] = values[g, i]
            # The weights are still 1 if the last gene was plain.
            total, present = dot(y, w, n) if plain else NAN, n
            if isnan(total):
                present = zero_missing(y, w, n)
                total = dot(y, w, n)
            mean[g] = total / present if present else NAN

            used, rank, plain = present, p, present == n and not weighted
            if weighted:
                used = 0
                for i in range(n):
                    w[i] = weights[g, i] if w[i] and weights[g, i] > 0 else 0
                    used += w[i] > 0
            constant[g], q = is_constant(y, w, n), &basis[0, 0]
            if grouped:
                masses[:] = 0
                for i in range(n):
                    masses[groups[i]] += w[i]
                for i in range(masses.shape[0]):
                    used -= masses[i] > 0
                of_groups = subtract_means(groups, w, masses, y, scratch, y)
            if grouped and not plain:
                for j in range(p):
                    between[j] = subtract_means(
                        groups, w, masses, q + j * n, scratch, &within[j, 0]
                    )
                q = &within[0, 0]
                gram_of_weights(q, p, n, w, gram, floor, scratch)
                for j in range(p):
                    floor[j] += ALIASED * between[j]
            elif weighted:
                gram_of_weights(q, p, n, w, gram, floor, scratch)
            elif not plain:
                gram_of_present(q, p, n, w, gram, floor)
            weighed = times(w, y, n, scratch) if weighted or (grouped and not plain) else y
            for j in range(p):
                b[j] = dot(weighed, q + j * n, n)
            estimable, last_variance[g] = True, 1
            if not plain:
                rank = cholesky(gram, floor, p)
                solve_forward(gram, p, b)
                for j in range(p - tested, p):
                    estimable &= gram[j * p + j] != 0
                last_variance[g] = gram[p * p - 1] * gram[p * p - 1] if estimable else NAN
            extra[g] = dot(b + p - tested, b + p - tested, tested) if estimable else NAN
            total = dot(b, b, p) + of_groups
            if not plain:
                solve_backward(gram, p, b)
            for j in range(tested):
                coefficients[g, j] = b[p - tested + j] if estimable or aliased_as_zero else NAN
            df[g] = max(used - rank, 0)
            subtract_fit(q, p, n, b, y)
            squares = dot(y if plain else times(w, y, n, scratch), y, n)
            # A fit that is perfect but for rounding leaves 0.
            left[g] = squares if df[g] and squares > ROUNDING * total else 0
            if keeps_residuals:
                for i in range(n):
                    residuals[g, i] = y[i] * (sqrt(w[i]) if weighted else w[i])
    return fits


@cython.final
cdef class Subjects:
    """One gene's sums by subject, from which a fit at any correlation takes a few small steps.

    The m samples of a subject have the inverse correlation matrix (I - P) / (1 - r) +
    P / (1 + (m - 1) r), where P takes their mean. So the normal equations are a part within
    subjects, plus a part between those of each size. The gene is their last column.
    """

    cdef const Py_ssize_t[::1] subject
    cdef const double[:, ::1] basis
    cdef const double[:, :] values, weights
    cdef double[:, ::1] columns, sums, within, factor
    cdef double[:, :, ::1] between  # by the number of samples that a subject has
    cdef double[::1] y, root, floor, b
    cdef Py_ssize_t[::1] size, how_many
    cdef Py_ssize_t n, p, largest, used, n_subjects, rank
    cdef double mean
    cdef bint weighted, constant

    def __init__(self, values, basis, subjects, weights):
        self.values, self.basis, self.subject, self.weights = values, basis, subjects, weights
        (self.p, _), (_, self.n) = np.shape(basis), np.shape(values)
        self.weighted = weights is not None
        if self.basis.shape[1] != self.n or len(subjects) != self.n or not 1 <= self.p <= self.n:
            raise ValueError(f"basis and subjects must fit {self.n} samples")
        if self.weighted and np.shape(weights) != np.shape(values):
            raise ValueError(f"weights must have the shape {np.shape(values)}")
        self.size = np.bincount(subjects)  # refuses a negative code
        self.largest, width = max(self.size), self.p + 1
        self.how_many = np.empty(self.largest + 1, np.intp)
        self.columns, self.sums = np.empty((width, self.n)), np.empty((len(self.size), width))
        self.within, self.factor = np.empty((2, width, width))
        self.between = np.empty((self.largest + 1, width, width))
        self.y, self.root = np.empty((2, self.n))
        self.floor, self.b = np.empty((2, width))

    cdef void load(self, Py_ssize_t g) noexcept nogil:
        cdef Py_ssize_t i, j, k, s, m, n = self.n, p = self.p
        cdef double* y = &self.y[0]
        cdef double* root = &self.root[0]
        cdef double product
        for i in range(n):
            y[i] = self.values[g, i]
        m = zero_missing(y, root, n)
        self.mean = dot(y, root, n) / m if m else NAN
        self.size[:], self.how_many[:], self.sums[:, :] = 0, 0, 0
        for i in range(n):
            if self.weighted and root[i]:
                root[i] = sqrt(self.weights[g, i]) if self.weights[g, i] > 0 else 0
            self.size[self.subject[i]] += root[i] > 0
        self.constant = is_constant(y, root, n)
        # A rough fit is taken out first, so that the sums of squares do not cancel.
        for j in range(p):
            self.b[j] = dot(y, &self.basis[j, 0], n)
        subtract_fit(&self.basis[0, 0], p, n, &self.b[0], y)
        for j in range(p + 1):
            times(root, &self.basis[j, 0] if j < p else y, n, &self.columns[j, 0])
            for i in range(n):
                self.sums[self.subject[i], j] += self.columns[j, i]
            for k in range(j + 1):
                self.within[j, k] = dot(&self.columns[j, 0], &self.columns[k, 0], n)
            self.floor[j] = ALIASED * self.within[j, j]
        self.floor[p] += ROUNDING * dot(&self.b[0], &self.b[0], p)
        self.used = self.n_subjects = 0
        for s in range(self.size.shape[0]):
            m = self.size[s]
            if not m:
                continue
            self.used += m
            self.n_subjects += 1
            for j in range(p + 1):
                for k in range(j + 1):
                    product = self.sums[s, j] * self.sums[s, k] / m
                    self.within[j, k] -= product
                    self.between[m, j, k] = product + (
                        self.between[m, j, k] if self.how_many[m] else 0
                    )
            self.how_many[m] += 1

    cdef double factorise(self, double r) noexcept nogil:
        """Factor the normal equations, and return the residual sum of squares."""
        cdef Py_ssize_t j, k, m, p = self.p
        cdef double scale = 1 / (1 - r)
        for j in range(p + 1):
            for k in range(j + 1):
                self.factor[j, k] = scale * self.within[j, k]
        for m in range(1, self.largest + 1):
            if self.how_many[m]:
                scale = 1 / (1 + (m - 1) * r)
                for j in range(p + 1):
                    for k in range(j + 1):
                        self.factor[j, k] += scale * self.between[m, j, k]
        self.rank = cholesky(&self.factor[0, 0], &self.floor[0], p + 1) - (self.factor[p, p] != 0)
        return 1 / (self.factor[p, p] * self.factor[p, p]) if self.factor[p, p] else 0

    cdef double deviance(self, double r) noexcept nogil:
        """Minus twice the restricted log-likelihood, but for a constant."""
        cdef Py_ssize_t j, m
        cdef double squares = self.factorise(r)
        cdef double total = (self.used - self.rank) * log(squares) if squares else NAN
        total += (self.used - self.n_subjects) * log(1 - r)
        for m in range(2, self.largest + 1):
            if self.how_many[m]:
                total += self.how_many[m] * log(1 + (m - 1) * r)
        for j in range(self.p):
            if self.factor[j, j]:
                total -= 2 * log(self.factor[j, j])
        return total

    cdef double best_correlation(self, double low, double high) noexcept nogil:
        """A golden-section search. NaN if the gene's values say nothing of the correlation."""
        cdef double a = high - GOLDEN * (high - low), b = low + GOLDEN * (high - low)
        cdef double at_a = self.deviance(a), at_b = self.deviance(b)
        if self.constant or not fabs(at_a - at_b) > 1e-9:
            return NAN
        while high - low > 1e-5:
            if at_a < at_b:
                high, b, at_b = b, a, at_a
                a = high - GOLDEN * (high - low)
                at_a = self.deviance(a)
            else:
                low, a, at_a = a, b, at_b
                b = low + GOLDEN * (high - low)
                at_b = self.deviance(b)
        return (low + high) / 2


def subject_correlations(values, basis, subjects, double least, double most, weights=None):
    """Each row's REML correlation between the samples of a subject, from `least` to `most`.

    `subjects` numbers each sample's subject from 0. The rest is as for `fit_rows`.
    """
    cdef Subjects gene = Subjects(values, basis, subjects, weights)
    if not (least < most < 1 and 1 + (gene.largest - 1) * least > 0):
        raise ValueError("least and most must be possible correlations")
    found = np.empty(len(values))
    cdef double[::1] out = found
    cdef Py_ssize_t g
    with nogil:
        for g in range(out.shape[0]):
            gene.load(g)
            out[g] = gene.best_correlation(least, most)
    return found


def fit_correlated_rows(
    values, basis, Py_ssize_t tested, subjects, double correlation, weights=None
):
    """As `fit_rows`, by generalised least squares, where a subject's samples are correlated.

    Also returns what lies between subjects: that part of the residual ``squares`` and of their
    ``df``, and that ``share`` of the tested coefficients' variance.
    """
    cdef Subjects gene = Subjects(values, basis, subjects, weights)
    cdef Py_ssize_t g, j, s, m, p = gene.p, first = gene.p - tested
    if not (1 <= tested <= p and correlation < 1 and 1 + (gene.largest - 1) * correlation > 0):
        raise ValueError("tested must count rows of basis, and the correlation be possible")
    count = len(values)
    fits = Fits(np.empty((count, tested)), *np.empty((5, count)), np.empty(count, dtype=bool))
    between = Between(*np.zeros((3, count)))
    cdef double[:, ::1] coefficients = fits.coefficients
    cdef double[::1] last_variance = fits.last_variance, extra = fits.tested_squares
    cdef double[::1] left = fits.residual_squares, df = fits.residual_df, mean = fits.mean
    cdef double[::1] squares = between.squares, between_df = between.df, share = between.share
    cdef unsigned char[::1] constant = fits.constant.view(np.uint8)
    cdef double* factor = &gene.factor[0, 0]
    cdef double* b = factor + p * (p + 1)
    cdef double* row
    cdef double scale, total
    cdef bint estimable
    with nogil:
        for g in range(mean.shape[0]):
            gene.load(g)
            left[g], mean[g], constant[g] = gene.factorise(correlation), gene.mean, gene.constant
            df[g] = max(gene.used - gene.rank, 0)
            for s in range(gene.size.shape[0]):
                m, row = gene.size[s], &gene.sums[s, 0]
                if m:
                    for j in range(p):
                        row[j] = (row[j] - dot(&gene.factor[j, 0], row, j)) * gene.factor[j, j]
                    scale, total = 1 / (m * (1 + (m - 1) * correlation)), row[p] - dot(row, b, p)
                    squares[g] += scale * total * total
                    between_df[g] += 1 - scale * dot(row, row, p)
                    share[g] += scale * dot(row + first, row + first, tested) / tested
            estimable = True
            for j in range(first, p):
                estimable &= gene.factor[j, j] != 0
            # The tested block of the factor is triangular, so the nuisance is not solved for.
            for j in range(p - 1, first - 1, -1):
                total = b[j]
                for s in range(j + 1, p):
                    total -= gene.factor[s, j] * b[s]
                b[j] = total * gene.factor[j, j]
            extra[g] = 0 if estimable else NAN
            for j in range(first, p):
                b[j] += gene.b[j]  # the rough fit
                coefficients[g, j - first] = b[j] if estimable else NAN
            for j in range(first, p if estimable else first):
                total = b[j] / gene.factor[j, j]
                for s in range(j + 1, p):
                    total += gene.factor[s, j] * b[s]
                extra[g] += total * total
            last_variance[g] = gene.factor[p - 1, p - 1] ** 2 if estimable else NAN
    return fits, between
