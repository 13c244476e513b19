/* Plain loops over genes, so every level does the same arithmetic in the same order. */

/* Add sample i's terms, times its hazard, to `sums`. */
static inline TARGET void NAMED(add_sample)(const Risks *risks, ptrdiff_t i, Lanes *RESTRICT sums,
                                            double *RESTRICT log_hazard) {
    const ptrdiff_t p = risks->n_columns;
    const Lanes *x = risks->columns + i * p;
    Lanes hazard, weighted;
    EACH_LANE log_hazard[lane] = risks->coefficients[0][lane] * x[0][lane];
    for (ptrdiff_t j = 1; j < p; j++)
        EACH_LANE log_hazard[lane] += risks->coefficients[j][lane] * x[j][lane];
    EACH_LANE {
        const double exact = log_hazard[lane];
        const double capped = exact < MOST_LOG_HAZARD ? exact : MOST_LOG_HAZARD;
        log_hazard[lane] = capped > -MOST_LOG_HAZARD ? capped : -MOST_LOG_HAZARD;
    }
    EACH_LANE {
        hazard[lane] = exponential(log_hazard[lane]) * risks->present[i][lane];
        sums[0][lane] += hazard[lane];
    }
    for (ptrdiff_t j = 0, term = 1 + p; j < p; j++) {
        EACH_LANE sums[1 + j][lane] += weighted[lane] = hazard[lane] * x[j][lane];
        for (ptrdiff_t k = 0; k <= j; k++, term++)
            EACH_LANE sums[term][lane] += weighted[lane] * x[k][lane];
    }
}

/* Efron (1977): at the r-th of d tied deaths, each of the d is still at risk with a share of
 * 1 - r / d. The risk sets' hazards are multiplied up as a mantissa and a power of 2, which
 * takes one logarithm in place of one for each death. */
static TARGET void NAMED(partial_likelihood)(const Risks *risks) {
    const ptrdiff_t p = risks->n_columns, m = n_terms(p);
    const uint64_t one = bits_of(1), fraction = ((uint64_t)1 << 52) - 1;
    Lanes *RESTRICT alive = risks->work, *RESTRICT dying = alive + m, *RESTRICT means = dying + m;
    Lanes *RESTRICT out = risks->derivatives;
    Lanes log_hazard, product, share, inverse;
    int64_t powers[WIDTH] = {0};
    memset(alive, 0, (size_t)(2 * m) * sizeof(Lanes));
    memset(out, 0, (size_t)m * sizeof(Lanes));
    EACH_LANE product[lane] = 1;

    for (ptrdiff_t t = 0, i = 0; t < risks->n_times; t++) {
        const ptrdiff_t start = risks->deaths[2 * t], stop = risks->deaths[2 * t + 1];
        Lanes tied = {0};
        for (; i < start; i++) NAMED(add_sample)(risks, i, alive, log_hazard);
        for (; i < stop; i++) {
            const double *present = risks->present[i];
            NAMED(add_sample)(risks, i, dying, log_hazard);
            EACH_LANE tied[lane] += present[lane];
            EACH_LANE out[0][lane] += present[lane] * log_hazard[lane];
            for (ptrdiff_t j = 0; j < p; j++)
                EACH_LANE out[1 + j][lane] += present[lane] * risks->columns[i * p + j][lane];
        }
        Lanes per_death;
        EACH_LANE per_death[lane] = 1 / (tied[lane] > 1 ? tied[lane] : 1);
        for (double r = 0; r < (double)(stop - start); r++) {
            EACH_LANE {
                share[lane] = 1 - r * per_death[lane];
                const double at_risk = alive[0][lane] + share[lane] * dying[0][lane];
                const double total = r < tied[lane] ? at_risk : 1, per_hazard = 1 / total;
                const uint64_t bits = bits_of(product[lane] * total);
                inverse[lane] = r < tied[lane] ? per_hazard : 0;
                powers[lane] += (int64_t)(bits >> 52) - 1023;
                product[lane] = from_bits((bits & fraction) | one);
            }
            for (ptrdiff_t term = 1; term < m; term++)
                EACH_LANE means[term][lane] =
                    (alive[term][lane] + share[lane] * dying[term][lane]) * inverse[lane];
            for (ptrdiff_t j = 1, term = 1 + p; j <= p; j++) {
                EACH_LANE out[j][lane] -= means[j][lane];
                for (ptrdiff_t k = 1; k <= j; k++, term++)
                    EACH_LANE out[term][lane] +=
                        means[term][lane] - means[j][lane] * means[k][lane];
            }
        }
        for (ptrdiff_t term = 0; term < m; term++) EACH_LANE {
            alive[term][lane] += dying[term][lane];
            dying[term][lane] = 0;
        }
    }
    EACH_LANE out[0][lane] -= log(product[lane]) + (double)powers[lane] * LN_2;
}
