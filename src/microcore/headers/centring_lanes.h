/* Rows lie in the lanes, so every level does the same arithmetic in the same order. Measured from
 * one of its own values, a constant row becomes exactly 0. */
static TARGET void NAMED(centre_rows)(Centring job, ptrdiff_t first, ptrdiff_t n, ptrdiff_t step,
                                      const double *RESTRICT x, double *RESTRICT out) {
    double origin[MOST_ROWS], shift[MOST_ROWS], count[MOST_ROWS], part[MOST_ROWS];
    double *squares = job.squares + first;
    ptrdiff_t j, k;
    for (k = 0; k < n; k++) {
        for (j = 0; j < job.n_columns - 1 && isnan(x[j * step + k]);) j++;
        origin[k] = job.at_mean ? x[j * step + k] : 0;
        shift[k] = count[k] = part[k] = squares[k] = 0;
    }
    for (j = 0; j < job.n_columns; j++)
        for (k = 0; k < n; k++) {
            const double offset = x[j * step + k] - origin[k];
            count[k] += offset == offset ? 1.0 : 0.0;
            shift[k] += offset == offset ? offset : 0.0;
        }
    for (k = 0; k < n; k++) {
        job.counts[first + k] = count[k];
        job.means[first + k] = origin[k] + shift[k] / count[k];
        shift[k] = job.at_mean ? shift[k] / count[k] : 0;
    }
    for (ptrdiff_t start = 0; start < job.n_columns; start += RUN) {
        const ptrdiff_t stop = start + RUN < job.n_columns ? start + RUN : job.n_columns;
        for (j = start; j < stop; j++)
            for (k = 0; k < n; k++) {
                const double value = ((x[j * step + k] - origin[k]) - shift[k]) * job.factor;
                part[k] += value * value > 0 ? value * value : 0.0;
                out[j * step + k] = value == value ? value : job.missing;
            }
        for (k = 0; k < n; k++) squares[k] += part[k], part[k] = 0;
    }
    if (!job.normalise) return;
    for (k = 0; k < n; k++) part[k] = squares[k] > 0 ? 1 / sqrt(squares[k]) : 0;
    for (j = job.n_columns - 1; j >= 0; j--) /* The last are still in the cache. */
        for (k = 0; k < n; k++) out[j * step + k] *= part[k];
}
