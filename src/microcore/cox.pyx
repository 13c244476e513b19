"""A proportional-hazards model for each gene (Cox 1972), with Efron's handling of tied times.

The samples are sorted once, and genes lie in the vector lanes. Each gene takes Newton steps of
its own: first for the covariates alone, on the samples that it has, and then with the gene.
"""

from collections import namedtuple

import numpy as np

cimport cython
from libc.math cimport INFINITY, NAN, copysign, fabs, isnan, sqrt

from microcore.least_squares cimport cholesky, solve_backward, solve_forward
from microcore.simd cimport level_code

CoxFits = namedtuple(
    "CoxFits", "coefficient standard_error likelihood_ratio score n_samples n_events"
)

cdef enum:
    MOST_STEPS = 80

ctypedef enum Stage:
    COVARIATES
    FULL
    DONE

ctypedef struct Fit:
    Stage stage
    double spread, null_likelihood, likelihood, score, coefficient, standard_error

# The squared length of a Newton step in standard errors, under which it is the last.
cdef double CONVERGED = 1e-12
# Columns have unit variance, so less information than this is none.
cdef double NO_INFORMATION = 1e-10


@cython.final
cdef class Block:
    """WIDTH genes and their Newton steps. The gene is the last of the p columns."""

    cdef Risks risks
    cdef Fit[WIDTH] fits
    cdef Py_ssize_t n, p
    cdef int level
    cdef const ptrdiff_t[::1] order, deaths
    cdef double[:, :, ::1] columns
    cdef double[:, ::1] present, coefficients, steps, work, derivatives, factor
    cdef double[::1] start, floor, step

    def __cinit__(self, time, died, covariates, simd):
        order = np.lexsort((died, -time))
        time, died = time[order], died[order]
        edges = np.flatnonzero((np.diff(time) != 0) | np.diff(died)) + 1
        runs = np.column_stack([np.append(0, edges), np.append(edges, len(time))])
        self.order, self.deaths = order, runs[died[runs[:, 0]]].astype(np.intp).ravel()
        self.n, self.p, self.level = len(time), len(covariates) + 1, level_code(simd)
        columns = np.zeros((self.n, self.p, WIDTH))
        centred = covariates - covariates.mean(axis=1, keepdims=True)
        spread = np.where(np.ptp(covariates, axis=1) > 0, centred.std(axis=1), np.inf)
        columns[:, : self.p - 1] = (centred.T / spread)[order, :, None]
        self.columns, self.present = columns, np.ones((self.n, WIDTH))
        self.coefficients, self.steps = np.zeros((2, self.p, WIDTH))
        self.work = np.empty((3 * n_terms(self.p), WIDTH))
        self.derivatives = np.empty((n_terms(self.p), WIDTH))
        self.factor = np.empty((self.p, self.p))
        self.start, self.step = np.zeros((2, self.p))
        self.floor = np.full(self.p, NO_INFORMATION)
        self.risks = Risks(
            self.p, self.deaths.shape[0] // 2, &self.deaths[0], <Lanes*>&self.columns[0, 0, 0],
            <Lanes*>&self.present[0, 0], <Lanes*>&self.coefficients[0, 0],
            <Lanes*>&self.work[0, 0], <Lanes*>&self.derivatives[0, 0],
        )
        if self.p > 1:
            # With no gene loaded this fits the covariates, where every gene then starts.
            self.solve()
            self.start = np.array(self.coefficients[:, 0])

    cdef void load(self, const double[:, :] values, Py_ssize_t first) noexcept nogil:
        """Standardise the genes from `first`. Spare lanes repeat the last gene."""
        cdef Py_ssize_t i, g, p = self.p, last = values.shape[0] - 1
        cdef Lanes origin, count, mean, squares, unit
        cdef double* x
        cdef double* present
        for g in range(WIDTH):
            origin[g], count[g], mean[g], squares[g] = NAN, 0, 0, 0
        for i in range(self.n):
            x, present = &self.columns[i, p - 1, 0], &self.present[i, 0]
            for g in range(WIDTH):
                x[g] = values[min(first + g, last), self.order[i]]
            for g in range(WIDTH):
                # Measured from its first value, a constant gene is exactly 0.
                origin[g] = x[g] if isnan(origin[g]) else origin[g]
                present[g] = 0.0 if isnan(x[g]) else 1.0
                x[g] = 0.0 if isnan(x[g]) else x[g] - origin[g]
                count[g] += present[g]
                mean[g] += x[g]
                squares[g] += x[g] * x[g]
        for g in range(WIDTH):
            mean[g] /= max(count[g], 1)
            self.fits[g].spread = sqrt(max(squares[g] / max(count[g], 1) - mean[g] * mean[g], 0))
            unit[g] = 1 / self.fits[g].spread if self.fits[g].spread > 0 else 0
        for i in range(self.n):
            x = &self.columns[i, p - 1, 0]
            for g in range(WIDTH):
                x[g] = (x[g] - mean[g]) * unit[g]

    cdef void solve(self) noexcept nogil:
        cdef Py_ssize_t _, j, g, running = WIDTH
        for g in range(WIDTH):
            self.fits[g] = Fit(COVARIATES, self.fits[g].spread, NAN, -INFINITY, NAN, NAN, NAN)
            for j in range(self.p):
                self.coefficients[j, g] = self.start[j]
        for _ in range(MOST_STEPS):
            partial_likelihood(self.level, &self.risks)
            for g in range(WIDTH):
                if self.fits[g].stage != DONE:
                    self.advance(g)
                    running -= self.fits[g].stage == DONE
            if not running:
                return

    cdef void advance(self, Py_ssize_t g) noexcept nogil:
        cdef Fit* fit = &self.fits[g]
        cdef Py_ssize_t j, k, p = self.p, term = 1 + p
        cdef double likelihood = self.derivatives[0, g], length = 0
        cdef double* step = &self.step[0]
        if not likelihood >= fit.likelihood - 1e-12 * (1 + fabs(fit.likelihood)):
            for j in range(p):
                self.steps[j, g] /= 2
                self.coefficients[j, g] -= self.steps[j, g]
            return
        fit.likelihood = likelihood
        for j in range(p):
            step[j] = self.derivatives[1 + j, g]
            for k in range(j + 1):
                self.factor[j, k] = self.derivatives[term, g]
                term += 1
        cholesky(&self.factor[0, 0], &self.floor[0], p)
        solve_forward(&self.factor[0, 0], p, step)
        for j in range(p - 1):
            length += step[j] * step[j]
        cdef double standard_error = self.factor[p - 1, p - 1]
        if fit.stage == COVARIATES and length < CONVERGED:
            fit.stage, fit.null_likelihood = FULL, likelihood
            fit.score = step[p - 1] if standard_error else NAN
        if fit.stage == COVARIATES:
            step[p - 1] = 0
        length += step[p - 1] * step[p - 1]
        solve_backward(&self.factor[0, 0], p, step)
        for j in range(p):
            self.steps[j, g] = step[j]
            self.coefficients[j, g] += step[j]
        if fit.stage == FULL:
            # Until it has converged, the estimate counts as running away.
            fit.coefficient = copysign(INFINITY, fit.score)
            if not standard_error or length < CONVERGED:
                fit.stage = DONE
            if standard_error and length < CONVERGED:
                fit.coefficient = self.coefficients[p - 1, g] / fit.spread
                fit.standard_error = standard_error / fit.spread


def fit_cox(const double[:, :] values not None, time, event, covariates=None, *, simd=None):
    """Fit each row of genes × samples, beside the rows of `covariates`. NaN leaves a sample out.

    `event` is 1 where `time` is that of an event, and 0 where it is censored. A Newton step costs
    O(samples × columns²) for each gene, and about five are needed.

    Returns
    -------
    CoxFits
        Arrays by gene. ``likelihood_ratio`` is the test's chi-squared, and ``score`` the score
        test's signed root. A gene that orders the events perfectly has an infinite
        ``coefficient`` and no ``standard_error``; one that holds no information has NaN for all.
    """
    cdef Py_ssize_t m = values.shape[0], n = values.shape[1], block, first, g, i, t
    time, event = np.asarray(time, np.float64), np.asarray(event)
    covariates = np.empty((0, n)) if covariates is None else np.asarray(covariates, np.float64)
    if time.shape != (n,) or event.shape != (n,) or covariates.shape[1:] != (n,):
        raise ValueError(f"time, event and each row of covariates must have {n} values")
    if not (np.isfinite(time).all() and np.isfinite(covariates).all()):
        raise ValueError("time and covariates must be finite")
    died = event == 1
    if not died.any() or not (died | (event == 0)).all():
        raise ValueError("event must be 0 or 1, and hold a 1")
    cdef Block genes = Block(time, died, covariates, simd)
    cdef double[:, ::1] out = np.zeros((6, m))
    cdef Fit* fit
    with nogil:
        for block in range((m + WIDTH - 1) // WIDTH):
            first = block * WIDTH
            genes.load(values, first)
            genes.solve()
            for g in range(min(<Py_ssize_t>WIDTH, m - first)):
                fit = &genes.fits[g]
                out[0, first + g], out[1, first + g] = fit.coefficient, fit.standard_error
                out[2, first + g] = 2 * max(fit.likelihood - fit.null_likelihood, 0)
                out[3, first + g] = fit.score
                if isnan(fit.score):
                    out[0, first + g] = out[2, first + g] = NAN
                for i in range(n):
                    out[4, first + g] += genes.present[i, g]
                for t in range(genes.risks.n_times):
                    for i in range(genes.deaths[2 * t], genes.deaths[2 * t + 1]):
                        out[5, first + g] += genes.present[i, g]
    return CoxFits(*np.asarray(out))
