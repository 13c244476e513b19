/* Summaries of WIDTH genes side by side, and of a whole matrix, at each level of vector instructions. */
#include <math.h>
#include <stddef.h>

#define WIDTH 16

#define KERNEL_BODY "moments_lanes.h"
#define LANE_BITS 64
#include "each_level.h"

static inline void summarise(int level, const double *block, ptrdiff_t n, double *counts,
                             double *means, double *squares) {
    AT_LEVEL(level, summarise, 64)(block, n, counts, means, squares);
}

static inline ptrdiff_t find_extremes(int level, const double *x, ptrdiff_t n, double *least,
                                      double *greatest) {
    return AT_LEVEL(level, find_extremes, 64)(x, n, least, greatest);
}
