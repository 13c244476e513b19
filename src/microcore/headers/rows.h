/* Sums and products of rows, at each level of vector instructions. */
#include <string.h>

#define PANEL 8

typedef struct {
    double values[PANEL], squares[PANEL], counts[PANEL];
} PanelSums;

#define KERNEL_BODY "rows_lanes.h"
#define LANE_BITS 64
#include "each_level.h"

/* Ask for memory that will soon be read. */
static inline void prefetch(const void *start, ptrdiff_t n_bytes) {
#if defined(__GNUC__) || defined(__clang__)
    for (ptrdiff_t i = 0; i < n_bytes; i += 64) __builtin_prefetch((const char *)start + i);
#endif
}

static inline void add_row(int level, double *to, const double *from, ptrdiff_t n) {
    AT_LEVEL(level, add_row, 64)(to, from, n);
}

static inline float rounded_product(int level, const float *a, const float *b, ptrdiff_t n) {
    return AT_LEVEL(level, rounded_product, 64)(a, b, n);
}

/* Sum some columns of a panel, which holds PANEL rows column by column, and of its 0s and 1s. */
static inline void panel_sums(int level, const double *panel, const uint8_t *present,
                              const int32_t *columns, ptrdiff_t n, PanelSums *out) {
    AT_LEVEL(level, panel_sums, 64)(panel, present, columns, n, out);
}
