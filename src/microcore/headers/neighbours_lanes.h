/* A missing value makes the square NaN, which adds nothing. */
static inline TARGET float NAMED(square_or_0)(float difference) {
    const float square = difference * difference;
    return square > 0 ? square : 0;
}

static TARGET int NAMED(screen_panel)(const float *queries, const float *panel, ptrdiff_t width,
                                      const float *limits, Apart *RESTRICT out) {
    float a[CANDIDATES] = {0}, b[CANDIDATES] = {0}, c[CANDIDATES] = {0}, d[CANDIDATES] = {0};
    for (ptrdiff_t start = 0; start < width; start += COLUMNS_PER_LOOK) {
        const ptrdiff_t stop = start + COLUMNS_PER_LOOK < width ? start + COLUMNS_PER_LOOK : width;
        int32_t open = 0;
        for (ptrdiff_t j = start; j < stop; j++) {
            const float *x = queries + j * QUERIES, *y = panel + j * CANDIDATES;
            EACH(k, CANDIDATES) {
                a[k] += NAMED(square_or_0)(y[k] - x[0]), b[k] += NAMED(square_or_0)(y[k] - x[1]);
                c[k] += NAMED(square_or_0)(y[k] - x[2]), d[k] += NAMED(square_or_0)(y[k] - x[3]);
            }
        }
        EACH(k, CANDIDATES)
            open |= (a[k] <= limits[0]) | (b[k] <= limits[1]) | (c[k] <= limits[2]) | (d[k] <= limits[3]);
        if (!open) return 0;
    }
    EACH(k, CANDIDATES)
        out->sums[0][k] = a[k], out->sums[1][k] = b[k], out->sums[2][k] = c[k], out->sums[3][k] = d[k];
    for (int query = 0; query < QUERIES; query++) {
        int32_t counts[CANDIDATES] = {0};
        for (ptrdiff_t j = 0; j < width; j++) EACH(k, CANDIDATES) {
            const float sum = panel[j * CANDIDATES + k] + queries[j * QUERIES + query];
            counts[k] += sum == sum;
        }
        EACH(k, CANDIDATES) out->counts[query][k] = counts[k];
    }
    return 1;
}
