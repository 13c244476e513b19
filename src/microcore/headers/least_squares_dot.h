/* A dot product in eight running sums, with the same result on every processor. */
#include <stddef.h>

#include "cpu.h"

static inline double dot(const double *a, const double *b, ptrdiff_t n) {
    const ptrdiff_t whole = n - n % 8;
    double s[8] = {0}, rest = 0;
#if defined(CPU_X86)
    __m128d pairs[4];
    for (int k = 0; k < 4; k++) pairs[k] = _mm_setzero_pd();
    for (ptrdiff_t i = 0; i < whole; i += 8)
        for (int k = 0; k < 4; k++) {
            const __m128d x = _mm_loadu_pd(a + i + 2 * k), y = _mm_loadu_pd(b + i + 2 * k);
            pairs[k] = _mm_add_pd(pairs[k], _mm_mul_pd(x, y));
        }
    for (int k = 0; k < 4; k++) _mm_storeu_pd(s + 2 * k, pairs[k]);
#else
    for (ptrdiff_t i = 0; i < whole; i += 8)
        for (int k = 0; k < 8; k++) s[k] += a[i + k] * b[i + k];
#endif
    for (ptrdiff_t i = whole; i < n; i++) rest += a[i] * b[i];
    return ((s[0] + s[2]) + (s[4] + s[6])) + ((s[1] + s[3]) + (s[5] + s[7])) + rest;
}
