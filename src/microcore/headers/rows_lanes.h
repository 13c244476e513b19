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

static inline TARGET void NAMED(panel_sums)(const double *panel, const uint8_t *present,
                                            const int32_t *columns, ptrdiff_t n, PanelSums *RESTRICT out) {
    VEC values[PANEL / LANES], squares[PANEL / LANES];
    for (int k = 0; k < PANEL / LANES; k++) values[k] = squares[k] = V_SET(0);
    for (int k = 0; k < PANEL; k++) out->counts[k] = 0;
    for (ptrdiff_t start = 0; start < n; start += UINT8_MAX) {
        uint64_t counts = 0, ones; /* a byte for each row */
        for (ptrdiff_t i = start; i < n && i < start + UINT8_MAX; i++) {
            const ptrdiff_t at = (ptrdiff_t)columns[i] * PANEL;
            memcpy(&ones, present + at, PANEL);
            counts += ones;
            for (int k = 0; k < PANEL / LANES; k++) {
                const VEC x = V_LOAD(panel + at + k * LANES);
                values[k] = V_ADD(values[k], x), squares[k] = V_ADD(squares[k], V_MUL(x, x));
            }
        }
        for (int k = 0; k < PANEL; k++) out->counts[k] += ((const uint8_t *)&counts)[k];
    }
    for (int k = 0; k < PANEL / LANES; k++) {
        V_STORE(out->values + k * LANES, values[k]);
        V_STORE(out->squares + k * LANES, squares[k]);
    }
}
