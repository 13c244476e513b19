/* A dot product in eight running sums, with the same result on every processor. Its vectors are
 * too short to pay for choosing a level, so it takes the one that is always there. */
#include <stddef.h>

#include "cpu.h"

#define LEVEL LEVEL_ALWAYS
#define LANE_BITS 64
#include "vector.h"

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
