from libc.stdint cimport int32_t, int64_t

cdef extern from "relabelled.h" nogil:
    enum: WIDTH
    ctypedef enum Kind: POOLED, WELCH, ANOVA, MULTICLASS, SIGNS, SLOPE, COX
    ctypedef struct Permutations:
        const int32_t* codes
        const int32_t* members
        const int32_t* starts
        const double* scores
        ptrdiff_t count, groups
    void centre_genes(int level, double* values, ptrdiff_t samples)
    void score_genes(int level, const double* values, ptrdiff_t samples,
                     const Permutations* all, Kind kind, double* effects, double* variances,
                     ptrdiff_t stride)
    double tally(int level, double* effect, const double* variance, const double* bar,
                 ptrdiff_t n, double best, int64_t* own, int64_t* running, int64_t* defined)
