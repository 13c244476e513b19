/* Arithmetic on one gene's samples, with the same result on every processor. Its vectors are too
 * short to pay for choosing a level, so it takes the one that is always there. */
#include <stddef.h>

#include "cpu.h"

#define LEVEL LEVEL_ALWAYS
#define LANE_BITS 64
#include "vector.h"

/* In eight running sums. */
static inline double dot(const double *a, const double *b, ptrdiff_t n) {
    const ptrdiff_t whole = n - n % 8;
    double s[8], rest = 0;
    VEC sums[8 / LANES];
    for (int k = 0; k < 8 / LANES; k++) sums[k] = V_SET(0);
    for (ptrdiff_t i = 0; i < whole; i += 8)
        for (int k = 0; k < 8 / LANES; k++)
            sums[k] = V_ADD(sums[k], V_MUL(V_LOAD(a + i + k * LANES), V_LOAD(b + i + k * LANES)));
    for (int k = 0; k < 8 / LANES; k++) V_STORE(s + k * LANES, sums[k]);
    for (ptrdiff_t i = whole; i < n; i++) rest += a[i] * b[i];
    return ((s[0] + s[2]) + (s[4] + s[6])) + ((s[1] + s[3]) + (s[5] + s[7])) + rest;
}

/* Compilers leave such loops scalar inside a large function, so they are written in vectors. */
static inline void subtract_multiple(double *y, double factor, const double *row, ptrdiff_t n) {
    const VEC factors = V_SET(factor);
    ptrdiff_t i = 0;
    for (; i + LANES <= n; i += LANES)
        V_STORE(y + i, V_SUB(V_LOAD(y + i), V_MUL(factors, V_LOAD(row + i))));
    for (; i < n; i++) y[i] -= factor * row[i];
}

static inline double *times(const double *w, const double *y, ptrdiff_t n, double *out) {
    ptrdiff_t i = 0;
    for (; i + LANES <= n; i += LANES) V_STORE(out + i, V_MUL(V_LOAD(w + i), V_LOAD(y + i)));
    for (; i < n; i++) out[i] = w[i] * y[i];
    return out;
}

/* Weigh the values with 1, but make a missing one and its weight 0. Return how many are present. */
static inline ptrdiff_t zero_missing(double *y, double *w, ptrdiff_t n) {
    const VEC zero = V_SET(0), one = V_SET(1);
    ptrdiff_t i = 0;
    for (; i + LANES <= n; i += LANES) {
        const VEC x = V_LOAD(y + i);
        V_STORE(w + i, V_IF_KNOWN(x, one, zero));
        V_STORE(y + i, V_IF_KNOWN(x, x, zero));
    }
    for (; i < n; i++) {
        w[i] = y[i] == y[i];
        y[i] = w[i] ? y[i] : 0;
    }
    return (ptrdiff_t)dot(w, w, n);
}
