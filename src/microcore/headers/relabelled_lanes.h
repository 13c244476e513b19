/* One block of genes under many permutations. Genes lie in the lanes, so every level does the same
 * arithmetic in the same order. Compilers do not keep running sums in vectors unless told to. */

/* Of the members' rows, or of the first rows if `members` is NULL: the number of values that are
 * not NaN, their sum and, unless `squares` is NULL, that of their squares. */
static inline TARGET void NAMED(add_known)(const double *rows, const int32_t *members,
                                           ptrdiff_t count, double *n, double *sum,
                                           double *squares) {
    enum { PARTS = WIDTH / LANES };
    const VEC zero = V_SET(0), one = V_SET(1);
    VEC c[PARTS], s[PARTS], q[PARTS];
    EACH_PART c[k] = s[k] = q[k] = zero;
    for (ptrdiff_t i = 0; i < count; i++) {
        const double *row = rows + (members ? members[i] : i) * WIDTH;
        EACH_PART {
            const VEC cell = V_LOAD(row + k * LANES), x = V_IF_KNOWN(cell, cell, zero);
            c[k] = V_ADD(c[k], V_IF_KNOWN(cell, one, zero));
            s[k] = V_ADD(s[k], x);
            if (squares) q[k] = V_ADD(q[k], V_MUL(x, x));
        }
    }
    EACH_PART V_STORE(n + k * LANES, c[k]);
    EACH_PART V_STORE(sum + k * LANES, s[k]);
    if (squares) EACH_PART V_STORE(squares + k * LANES, q[k]);
}

/* The same for a block's members, in fewer steps if no value is missing. */
static inline TARGET void NAMED(add_rows)(const Block *block, const int32_t *members,
                                          ptrdiff_t count, double *n, double *sum, double *squares) {
    enum { PARTS = WIDTH / LANES };
    VEC s[PARTS], q[PARTS];
    if (block->incomplete) {
        NAMED(add_known)(block->values, members, count, n, sum, squares);
        return;
    }
    EACH_PART s[k] = q[k] = V_SET(0);
    for (ptrdiff_t i = 0; i < count; i++) {
        const double *row = block->values + (ptrdiff_t)members[i] * WIDTH;
        EACH_PART {
            const VEC x = V_LOAD(row + k * LANES);
            s[k] = V_ADD(s[k], x);
            if (squares) q[k] = V_ADD(q[k], V_MUL(x, x));
        }
    }
    EACH_PART V_STORE(n + k * LANES, V_SET((double)count));
    EACH_PART V_STORE(sum + k * LANES, s[k]);
    if (squares) EACH_PART V_STORE(squares + k * LANES, q[k]);
}

/* 1 / (n - less), or NaN where that is not positive. With no missing value the lanes are all alike. */
static inline TARGET void NAMED(invert)(const Block *block, const double *n, double less,
                                        double *RESTRICT out) {
    if (block->incomplete) {
        EACH_LANE out[lane] = n[lane] - less;
        EACH_LANE out[lane] = out[lane] > 0 ? out[lane] : NAN;
        EACH_LANE out[lane] = 1 / out[lane];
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
    double q[WIDTH], per_df[WIDTH], per_df_rest[WIDTH];
    if (kind == POOLED)
        NAMED(add_rows)(block, members + starts[own], count, n, s, NULL);
    else
        NAMED(add_rows)(block, members + starts[own], count, n, s, q);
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
        EACH_LANE a[lane] = at_least(block->squares[lane] - a[lane] - b[lane], block->floor[lane]);
        EACH_LANE variance[lane] = a[lane] * block->per_df[lane] * (r[lane] + r_rest[lane]);
        return;
    }
    NAMED(invert)(block, n, 1, per_df);
    NAMED(invert)(block, rest, 1, per_df_rest);
    EACH_LANE a[lane] = at_least(q[lane] - a[lane], block->floor[lane]);
    EACH_LANE b[lane] = at_least(block->squares[lane] - q[lane] - b[lane], block->floor[lane]);
    EACH_LANE variance[lane] =
        a[lane] * per_df[lane] * r[lane] + b[lane] * per_df_rest[lane] * r_rest[lane];
}

static inline TARGET void NAMED(many_groups)(const Block *block, Kind kind, const int32_t *members,
                                             const int32_t *starts, ptrdiff_t groups,
                                             double *RESTRICT effect, double *RESTRICT variance) {
    double s[WIDTH], n[WIDTH], r[WIDTH], between[WIDTH] = {0}, r_sum[WIDTH] = {0}, factor[WIDTH];
    EACH_LANE factor[lane] = block->n[lane];
    for (ptrdiff_t k = 0; k < groups; k++) {
        NAMED(add_rows)(block, members + starts[k], starts[k + 1] - starts[k], n, s, NULL);
        NAMED(invert)(block, n, 0, r);
        EACH_LANE {
            between[lane] += s[lane] * s[lane] * r[lane];
            r_sum[lane] += r[lane];
            factor[lane] *= r[lane];
        }
    }
    EACH_LANE {
        const double within = at_least(block->squares[lane] - between[lane], block->floor[lane]);
        const double weight = kind == ANOVA ? 1 / (double)(groups - 1) : factor[lane];
        effect[lane] = sqrt(between[lane] * weight);
        variance[lane] = within * block->per_df[lane] * (kind == ANOVA ? 1 : r_sum[lane]);
    }
}

/* The samples with the code 1 change sign. */
static inline TARGET void NAMED(signed_mean)(const Block *block, const int32_t *members,
                                             const int32_t *starts, double *RESTRICT effect,
                                             double *RESTRICT variance) {
    double n[WIDTH], s[WIDTH];
    NAMED(add_rows)(block, members + starts[1], starts[2] - starts[1], n, s, NULL);
    EACH_LANE {
        const double sum = block->sum[lane] - 2 * s[lane], mean = sum * block->per_n[lane];
        effect[lane] = mean;
        variance[lane] = at_least(block->squares[lane] - sum * mean, block->floor[lane]) *
                         block->per_df[lane] * block->per_n[lane];
    }
}

static inline TARGET void NAMED(slope)(const Block *block, const int32_t *codes, const double *scores,
                                       double *RESTRICT effect, double *RESTRICT variance) {
    double xy[WIDTH], y[WIDTH], yy[WIDTH];
    const VEC zero = V_SET(0);
    EACH_PART {
        VEC products = zero, sum = zero, squares = zero;
        for (ptrdiff_t i = 0; i < block->samples; i++) {
            const VEC x = V_LOAD(block->values + i * WIDTH + k * LANES);
            const VEC given = V_SET(scores[codes[i]]), score = V_IF_KNOWN(x, given, zero);
            products = V_ADD(products, V_IF_KNOWN(x, V_MUL(given, x), zero));
            sum = V_ADD(sum, score);
            squares = V_ADD(squares, V_MUL(score, score));
        }
        V_STORE(xy + k * LANES, products);
        V_STORE(y + k * LANES, sum);
        V_STORE(yy + k * LANES, squares);
    }
    EACH_LANE {
        const double spread = yy[lane] - y[lane] * y[lane] * block->per_n[lane];
        const double per_spread = spread > CANCELLED * yy[lane] ? 1 / spread : NAN;
        effect[lane] = xy[lane] * per_spread;
        const double left = block->squares[lane] - effect[lane] * xy[lane];
        variance[lane] = at_least(left, block->floor[lane]) * block->per_df[lane] * per_spread;
    }
}

/* The score test of Cox's model, with Breslow's ties. Codes rise as the time falls, so a risk set
 * is all groups so far. */
static inline TARGET void NAMED(cox_score)(const Block *block, const int32_t *members,
                                           const int32_t *starts, const Permutations *all,
                                           double *RESTRICT effect, double *RESTRICT variance) {
    double s[WIDTH], q[WIDTH], n[WIDTH], r[WIDTH];
    double at_risk[WIDTH] = {0}, sum[WIDTH] = {0}, squares[WIDTH] = {0};
    EACH_LANE effect[lane] = variance[lane] = 0;
    for (ptrdiff_t k = 0; k < all->groups; k++) {
        NAMED(add_rows)(block, members + starts[k], starts[k + 1] - starts[k], n, s, q);
        EACH_LANE {
            at_risk[lane] += n[lane];
            sum[lane] += s[lane];
            squares[lane] += q[lane];
        }
        if (!all->scores[k]) continue;
        NAMED(invert)(block, at_risk, 0, r);
        EACH_LANE {
            const double per_sample = n[lane] > 0 ? r[lane] : 0, mean = sum[lane] * per_sample;
            effect[lane] += s[lane] - n[lane] * mean;
            variance[lane] += n[lane] * (squares[lane] * per_sample - mean * mean);
        }
    }
    EACH_LANE variance[lane] = at_least(variance[lane], block->floor[lane]);
}

static TARGET void NAMED(score_block)(const Block *block, const Permutations *all, Kind kind,
                                      double *effects, double *variances, ptrdiff_t stride) {
    for (ptrdiff_t b = 0; b < all->count; b++) {
        const int32_t *members = all->members + b * block->samples;
        const int32_t *starts = all->starts + b * (all->groups + 1);
        double *effect = effects + b * stride, *variance = variances + b * stride;
        if (kind == POOLED || kind == WELCH)
            NAMED(two_groups)(block, kind, members, starts, effect, variance);
        else if (kind == SIGNS)
            NAMED(signed_mean)(block, members, starts, effect, variance);
        else if (kind == COX)
            NAMED(cox_score)(block, members, starts, all, effect, variance);
        else if (kind == SLOPE)
            NAMED(slope)(block, all->codes + b * block->samples, all->scores, effect, variance);
        else
            NAMED(many_groups)(block, kind, members, starts, all->groups, effect, variance);
    }
}

/* Add one permutation to the counts of n genes, and return the greatest square so far. That
 * rarely rises, and while it does not, no gene depends on the one before. */
static TARGET double NAMED(tally)(double *RESTRICT effect, const double *RESTRICT variance,
                                  const double *RESTRICT bar, ptrdiff_t n, double best,
                                  int64_t *RESTRICT own, int64_t *RESTRICT running,
                                  int64_t *RESTRICT defined) {
    int64_t rises = 0;
    for (ptrdiff_t g = 0; g < n; g++) {
        const double square = effect[g] = effect[g] * effect[g] / variance[g];
        own[g] += square >= bar[g];
        defined[g] += square == square;
        rises += square > best;
    }
    if (!rises)
        for (ptrdiff_t g = 0; g < n; g++) running[g] += best >= bar[g];
    for (ptrdiff_t g = 0; rises && g < n; g++) {
        best = effect[g] > best ? effect[g] : best;
        running[g] += best >= bar[g];
    }
    return best;
}
