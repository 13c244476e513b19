static inline TARGET void NAMED(add_row)(double *RESTRICT to, const double *RESTRICT from, ptrdiff_t n) {
    ptrdiff_t i = 0;
    for (; i < n && (uintptr_t)(to + i) % sizeof(VEC); i++) to[i] += from[i];
    for (; i + LANES <= n; i += LANES) V_STORE(to + i, V_ADD(V_LOAD(to + i), V_LOAD(from + i)));
    for (; i < n; i++) to[i] += from[i];
}

/* n is a multiple of 16. Every level does the same arithmetic in the same order. */
static inline TARGET float NAMED(rounded_product)(const float *a, const float *b, ptrdiff_t n) {
    float sums[16] = {0}, quarters[4];
    for (ptrdiff_t i = 0; i < n; i += 16) EACH(k, 16) sums[k] += a[i + k] * b[i + k];
    EACH(k, 4) quarters[k] = (sums[k] + sums[k + 4]) + (sums[k + 8] + sums[k + 12]);
    return (quarters[0] + quarters[1]) + (quarters[2] + quarters[3]);
}
