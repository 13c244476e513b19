/* One block of genes under many labellings. Genes lie in the lanes, and each loop over them is
 * left to the compiler to vectorise, so every level does the same arithmetic in the same order. */

static inline TARGET void NAMED(add_up)(const Block *block, const int32_t *members, ptrdiff_t count,
                                        double *RESTRICT sum, double *RESTRICT n) {
    double s[WIDTH] = {0}, c[WIDTH] = {0};
    for (ptrdiff_t i = 0; i < count; i++) {
        const double *x = block->values + (ptrdiff_t)members[i] * WIDTH;
        EACH_LANE s[lane] += x[lane];
    }
    for (ptrdiff_t i = 0; block->present && i < count; i++) {
        const double *present = block->present + (ptrdiff_t)members[i] * WIDTH;
        EACH_LANE c[lane] += present[lane];
    }
    EACH_LANE sum[lane] = s[lane];
    EACH_LANE n[lane] = block->present ? c[lane] : (double)count;
}

static inline TARGET void NAMED(add_squares)(const Block *block, const int32_t *members,
                                             ptrdiff_t count, double *RESTRICT squares) {
    double q[WIDTH] = {0};
    for (ptrdiff_t i = 0; i < count; i++) {
        const double *x = block->values + (ptrdiff_t)members[i] * WIDTH;
        EACH_LANE q[lane] += x[lane] * x[lane];
    }
    EACH_LANE squares[lane] = q[lane];
}

/* 1 / (n - less), or NaN where that is not positive. Without gaps the lanes are all alike. */
static inline TARGET void NAMED(invert)(const Block *block, const double *n, double less,
                                        double *RESTRICT out) {
    if (block->present) {
        EACH_LANE out[lane] = reciprocal(n[lane] - less);
    } else {
        const double same = reciprocal(n[0] - less);
        EACH_LANE out[lane] = same;
    }
}

/* Only the smaller group is added up: the other has what is left of the totals. */
static inline TARGET void NAMED(two_groups)(const Block *block, Kind kind, const int32_t *members,
                                            const int32_t *starts, double *RESTRICT effect,
                                            double *RESTRICT variance) {
    const int own = starts[2] - starts[1] <= starts[1];
    const ptrdiff_t count = starts[own + 1] - starts[own];
    const double sign = own ? 1 : -1;
    double s[WIDTH], n[WIDTH], rest[WIDTH], r[WIDTH], r_rest[WIDTH], a[WIDTH], b[WIDTH];
    NAMED(add_up)(block, members + starts[own], count, s, n);
    EACH_LANE rest[lane] = block->n[lane] - n[lane];
    NAMED(invert)(block, n, 0, r);
    NAMED(invert)(block, rest, 0, r_rest);
    EACH_LANE {
        const double other = block->sum[lane] - s[lane];
        effect[lane] = sign * (s[lane] * r[lane] - other * r_rest[lane]);
        a[lane] = s[lane] * s[lane] * r[lane];
        b[lane] = other * other * r_rest[lane];
    }
    if (kind == POOLED) {
        EACH_LANE variance[lane] = at_least(block->squares[lane] - a[lane] - b[lane], block->floor[lane]) *
                                   block->per_df[lane] * (r[lane] + r_rest[lane]);
        return;
    }
    double q[WIDTH], per_df[WIDTH], per_df_rest[WIDTH];
    NAMED(add_squares)(block, members + starts[own], count, q);
    NAMED(invert)(block, n, 1, per_df);
    NAMED(invert)(block, rest, 1, per_df_rest);
    EACH_LANE variance[lane] =
        at_least(q[lane] - a[lane], block->floor[lane]) * per_df[lane] * r[lane] +
        at_least(block->squares[lane] - q[lane] - b[lane], block->floor[lane]) * per_df_rest[lane] * r_rest[lane];
}

static inline TARGET void NAMED(many_groups)(const Block *block, Kind kind, const int32_t *members,
                                             const int32_t *starts, ptrdiff_t groups,
                                             double *RESTRICT effect, double *RESTRICT variance) {
    double s[WIDTH], n[WIDTH], r[WIDTH], between[WIDTH] = {0}, r_sum[WIDTH] = {0}, factor[WIDTH];
    EACH_LANE factor[lane] = block->n[lane];
    for (ptrdiff_t k = 0; k < groups; k++) {
        NAMED(add_up)(block, members + starts[k], starts[k + 1] - starts[k], s, n);
        NAMED(invert)(block, n, 0, r);
        EACH_LANE {
            between[lane] += s[lane] * s[lane] * r[lane];
            r_sum[lane] += r[lane];
            factor[lane] *= r[lane];
        }
    }
    EACH_LANE {
        const double within = at_least(block->squares[lane] - between[lane], block->floor[lane]);
        effect[lane] = sqrt(kind == ANOVA ? between[lane] / (double)(groups - 1) : between[lane] * factor[lane]);
        variance[lane] = within * block->per_df[lane] * (kind == ANOVA ? 1 : r_sum[lane]);
    }
}

/* The samples with the code 1 change sign. */
static inline TARGET void NAMED(signed_mean)(const Block *block, const int32_t *members,
                                             const int32_t *starts, double *RESTRICT effect,
                                             double *RESTRICT variance) {
    double s[WIDTH], n[WIDTH];
    NAMED(add_up)(block, members + starts[1], starts[2] - starts[1], s, n);
    EACH_LANE {
        const double sum = block->sum[lane] - 2 * s[lane], mean = sum * block->per_n[lane];
        effect[lane] = mean;
        variance[lane] = at_least(block->squares[lane] - sum * mean, block->floor[lane]) *
                         block->per_df[lane] * block->per_n[lane];
    }
}

static inline TARGET void NAMED(slope)(const Block *block, const int32_t *codes, const double *scores,
                                       double *RESTRICT effect, double *RESTRICT variance) {
    double xy[WIDTH] = {0}, y[WIDTH] = {0}, yy[WIDTH] = {0};
    for (ptrdiff_t i = 0; i < block->samples; i++) {
        const double score = scores[codes[i]], *x = block->values + i * WIDTH;
        const double *present = block->present ? block->present + i * WIDTH : ALL_PRESENT;
        EACH_LANE {
            xy[lane] += score * x[lane];
            y[lane] += score * present[lane];
            yy[lane] += score * score * present[lane];
        }
    }
    EACH_LANE {
        const double spread = yy[lane] - y[lane] * y[lane] * block->per_n[lane];
        const double per_spread = spread > CANCELLED * yy[lane] ? 1 / spread : NAN;
        effect[lane] = xy[lane] * per_spread;
        variance[lane] = at_least(block->squares[lane] - effect[lane] * xy[lane], block->floor[lane]) *
                         block->per_df[lane] * per_spread;
    }
}

static TARGET void NAMED(score_block)(const Block *block, const Labellings *all, Kind kind,
                                      double *effects, double *variances, ptrdiff_t stride) {
    for (ptrdiff_t b = 0; b < all->count; b++) {
        const int32_t *members = all->members + b * block->samples;
        const int32_t *starts = all->starts + b * (all->groups + 1);
        double *effect = effects + b * stride, *variance = variances + b * stride;
        if (kind == POOLED || kind == WELCH)
            NAMED(two_groups)(block, kind, members, starts, effect, variance);
        else if (kind == SIGNS)
            NAMED(signed_mean)(block, members, starts, effect, variance);
        else if (kind == SLOPE)
            NAMED(slope)(block, all->codes + b * block->samples, all->scores, effect, variance);
        else
            NAMED(many_groups)(block, kind, members, starts, all->groups, effect, variance);
    }
}
