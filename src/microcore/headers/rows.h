/* One row of doubles added to another, at each level of vector instructions. */
#define KERNEL_BODY "rows_lanes.h"
#define LANE_BITS 64
#include "each_level.h"

static inline void add_row(int level, double *to, const double *from, ptrdiff_t n) {
    AT_LEVEL(level, add_row, 64)(to, from, n);
}
