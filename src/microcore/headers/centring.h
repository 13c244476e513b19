/* Centre rows that lie side by side, at each level of vector instructions. */
#include <math.h>
#include <stddef.h>

#define MOST_ROWS 512
#define RUN 64 /* Squares are summed in runs, so that rounding does not pile up. */

typedef struct {
    ptrdiff_t n_columns;
    int at_mean, normalise;
    double factor, missing;
    double *counts, *means, *squares; /* by row */
} Centring;

#define KERNEL_BODY "centring_lanes.h"
#define LANE_BITS 64
#include "each_level.h"

/* For the n rows from `first` on, whose columns lie `step` apart in both `x` and `out`. */
static void centre_rows(int level, const Centring *job, ptrdiff_t first, ptrdiff_t n,
                        ptrdiff_t step, const double *x, double *out) {
    AT_LEVEL(level, centre_rows, 64)(*job, first, n, step, x, out);
}
