/* Genes lie in the lanes, so every level does the same arithmetic in the same order. */

/* Measured from one of its own values, a constant gene has no rounding error. */
static TARGET void NAMED(summarise)(const double *RESTRICT block, ptrdiff_t n,
                                    double *RESTRICT counts, double *RESTRICT means,
                                    double *RESTRICT squares) {
    double origin[WIDTH], count[WIDTH] = {0}, shift[WIDTH] = {0}, total[WIDTH] = {0};
    const double *row, *end = block + n * WIDTH;
    EACH_LANE origin[lane] = -INFINITY;
    for (row = block; row < end; row += WIDTH)
        EACH_LANE origin[lane] = row[lane] > origin[lane] ? row[lane] : origin[lane];
    for (row = block; row < end; row += WIDTH) {
        EACH_LANE {
            const double offset = row[lane] - origin[lane];
            count[lane] += offset == offset ? 1.0 : 0.0;
            shift[lane] += offset == offset ? offset : 0.0;
        }
    }
    EACH_LANE shift[lane] /= count[lane];
    for (row = block; row < end; row += WIDTH) {
        EACH_LANE {
            const double offset = (row[lane] - origin[lane]) - shift[lane];
            total[lane] += offset == offset ? offset * offset : 0.0;
        }
    }
    EACH_LANE {
        counts[lane] = count[lane];
        means[lane] = origin[lane] + shift[lane];
        squares[lane] = total[lane];
    }
}

/* Widen the two ends to hold all of x, and return how many of x are NaN. */
static TARGET ptrdiff_t NAMED(find_extremes)(const double *RESTRICT x, ptrdiff_t n, double *least,
                                             double *greatest) {
    double low[WIDTH], high[WIDTH], missing[WIDTH] = {0};
    ptrdiff_t i, total = 0;
    EACH_LANE low[lane] = *least;
    EACH_LANE high[lane] = *greatest;
    for (i = 0; i + WIDTH <= n; i += WIDTH) {
        EACH_LANE {
            const double value = x[i + lane];
            low[lane] = value < low[lane] ? value : low[lane];
            high[lane] = value > high[lane] ? value : high[lane];
            missing[lane] += value == value ? 0.0 : 1.0;
        }
    }
    for (; i < n; i++) {
        if (x[i] < low[0]) low[0] = x[i];
        if (x[i] > high[0]) high[0] = x[i];
        total += x[i] != x[i];
    }
    for (i = 0; i < WIDTH; i++) {
        if (low[i] < *least) *least = low[i];
        if (high[i] > *greatest) *greatest = high[i];
        total += (ptrdiff_t)missing[i];
    }
    return total;
}
