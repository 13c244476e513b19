/* Genes lie in the lanes, so every level does the same arithmetic in the same order. */

/* Measured from one of its own values, a constant gene has no rounding error. */
static TARGET void NAMED(summarise)(const double *block, ptrdiff_t n, double *counts, double *means,
                                    double *squares) {
    enum { PARTS = WIDTH / LANES };
    const VEC zero = V_SET(0), one = V_SET(1), none = V_SET(-INFINITY);
    VEC origin[PARTS], count[PARTS], shift[PARTS], total[PARTS];
    const double *row, *end = block + n * WIDTH;
    EACH_PART origin[k] = none, count[k] = shift[k] = total[k] = zero;
    for (row = block; row < end; row += WIDTH) EACH_PART {
        const VEC x = V_LOAD(row + k * LANES), known = V_IF_KNOWN(x, x, none);
        origin[k] = V_MAX(known, origin[k]);
    }
    for (row = block; row < end; row += WIDTH) EACH_PART {
        const VEC offset = V_SUB(V_LOAD(row + k * LANES), origin[k]);
        count[k] = V_ADD(count[k], V_IF_KNOWN(offset, one, zero));
        shift[k] = V_ADD(shift[k], V_IF_KNOWN(offset, offset, zero));
    }
    EACH_PART shift[k] = V_DIV(shift[k], count[k]);
    for (row = block; row < end; row += WIDTH) EACH_PART {
        const VEC offset = V_SUB(V_SUB(V_LOAD(row + k * LANES), origin[k]), shift[k]);
        total[k] = V_ADD(total[k], V_IF_KNOWN(offset, V_MUL(offset, offset), zero));
    }
    EACH_PART {
        V_STORE(counts + k * LANES, count[k]);
        V_STORE(means + k * LANES, V_ADD(origin[k], shift[k]));
        V_STORE(squares + k * LANES, total[k]);
    }
}

/* Widen the two ends to hold all of x, and return how many of x are NaN. */
static TARGET ptrdiff_t NAMED(find_extremes)(const double *x, ptrdiff_t n, double *least,
                                             double *greatest) {
    enum { PARTS = WIDTH / LANES };
    const VEC zero = V_SET(0), one = V_SET(1), bottom = V_SET(*least), top = V_SET(*greatest);
    VEC low[PARTS], high[PARTS], missing[PARTS];
    double lows[WIDTH], highs[WIDTH], counts[WIDTH];
    ptrdiff_t i, total = 0;
    EACH_PART low[k] = bottom, high[k] = top, missing[k] = zero;
    for (i = 0; i + WIDTH <= n; i += WIDTH) EACH_PART {
        const VEC value = V_LOAD(x + i + k * LANES);
        const VEC for_low = V_IF_KNOWN(value, value, bottom), for_high = V_IF_KNOWN(value, value, top);
        low[k] = V_MIN(for_low, low[k]);
        high[k] = V_MAX(for_high, high[k]);
        missing[k] = V_ADD(missing[k], V_IF_KNOWN(value, zero, one));
    }
    EACH_PART {
        V_STORE(lows + k * LANES, low[k]);
        V_STORE(highs + k * LANES, high[k]);
        V_STORE(counts + k * LANES, missing[k]);
    }
    for (; i < n; i++) {
        if (x[i] < *least) *least = x[i];
        if (x[i] > *greatest) *greatest = x[i];
        total += x[i] != x[i];
    }
    for (i = 0; i < WIDTH; i++) {
        if (lows[i] < *least) *least = lows[i];
        if (highs[i] > *greatest) *greatest = highs[i];
        total += (ptrdiff_t)counts[i];
    }
    return total;
}
