/* Cox's partial likelihood and its derivatives for WIDTH genes, at each level of vector
 * instructions. Each gene has coefficients of its own. */
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define WIDTH 16
/* A log hazard is held within this, so that no sum overflows while an estimate runs away. */
#define MOST_LOG_HAZARD 300.0
#define LN_2 0.6931471805599453

typedef double Lanes[WIDTH];

/* Samples run from the latest time to the earliest, so a risk set is all samples so far. */
typedef struct {
    ptrdiff_t n_columns, n_times;
    const ptrdiff_t *deaths; /* for each time of death: where its deaths start, and stop */
    Lanes *columns;          /* samples x columns */
    Lanes *present;          /* by sample: 1 or 0 */
    Lanes *coefficients;     /* by column */
    Lanes *work;             /* 3 x n_terms */
    Lanes *derivatives;      /* out, n_terms: the log likelihood, the score, the information */
} Risks;

/* Terms are 1, each column, and the lower triangle of the columns' products. */
static inline ptrdiff_t n_terms(ptrdiff_t p) { return 1 + p + p * (p + 1) / 2; }

static inline uint64_t bits_of(double x) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof x);
    return bits;
}

static inline double from_bits(uint64_t bits) {
    double x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* exp(x) to 1e-14, for |x| < 700. Unlike the C library's, it vectorises. */
static inline double exponential(double x) {
    const double rounder = 6755399441055744.0; /* 1.5 x 2^52: adding it leaves a whole number */
    const double shifted = x * (1 / LN_2) + rounder, k = shifted - rounder;
    const double r = (x - k * 6.93147180369123816490e-01) - k * 1.90821492927058770002e-10;
    const double r2 = r * r, r4 = r2 * r2;
    const double low = (1 + r) + r2 * (1. / 2 + r * (1. / 6));
    const double middle = (1. / 24 + r * (1. / 120)) + r2 * (1. / 720 + r * (1. / 5040));
    const double high =
        (1. / 40320 + r * (1. / 362880)) + r2 * (1. / 3628800 + r * (1. / 39916800));
    return from_bits(bits_of(low + r4 * (middle + r4 * high)) + (bits_of(shifted) << 52));
}

#define KERNEL_BODY "cox_lanes.h"
#define LANE_BITS 64
#include "each_level.h"

static void partial_likelihood(int level, const Risks *risks) {
    AT_LEVEL(level, partial_likelihood, 64)(risks);
}
