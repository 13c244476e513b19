/* Sums and products of two rows, at each level of vector instructions. */
#define KERNEL_BODY "rows_lanes.h"
#define LANE_BITS 64
#include "each_level.h"

static inline void add_row(int level, double *to, const double *from, ptrdiff_t n) {
    AT_LEVEL(level, add_row, 64)(to, from, n);
}

static inline float rounded_product(int level, const float *a, const float *b, ptrdiff_t n) {
    return AT_LEVEL(level, rounded_product, 64)(a, b, n);
}
