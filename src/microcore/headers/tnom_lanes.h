/* The one body of the batch kernel, with a permutation in each lane; see each_level.h.
 *
 * The walk's height is the errors of "class 1 is higher" at the current cut: it starts at
 * the size of class 0, and goes up at a sample of class 1 and down at one of class 0. It
 * stays within 0..samples, so 8 bits serve up to 255 samples. The mirrored rule makes
 * samples - height errors. */
#define WIDTH (WAYS * LANES)
#define UNTESTABLE ((LANE)-1)

static TARGET void NAMED(fill_table)(const Batch *batch, ptrdiff_t first, LANE *table) {
    const ptrdiff_t n = batch->n_samples;
    for (ptrdiff_t lane = 0; lane < WIDTH; lane++) {
        /* Spare lanes repeat the first permutation, and are never read out. */
        const ptrdiff_t permutation = first + lane < batch->n_permutations ? first + lane : first;
        const uint8_t *labels = batch->permutations + permutation * n;
        ptrdiff_t zeros = 0;
        for (ptrdiff_t i = 0; i < n; i++) {
            table[i * WIDTH + lane] = (LANE)(labels[i] ? 1 : -1);
            zeros += !labels[i];
        }
        table[(table_rows(n) - 1) * WIDTH + lane] = (LANE)zeros;
    }
}

static TARGET void NAMED(walk_gene)(const Batch *batch, ptrdiff_t gene, const Route *route,
                                    LANE *table, LANE *scores) {
    const ptrdiff_t n = batch->n_samples, present = batch->present[gene];
    const ptrdiff_t n_sums = route->n_sums, n_steps = route->n_steps;
    const int32_t *sums = route->sums, *walk = route->walk, *order = batch->order + gene * n;
    const VEC zero = V_SET(0), all = V_SET(present), down = V_SET(-1);

    for (ptrdiff_t k = 0; k < n_sums; k++) {
        const LANE *a = table + sums[2 * k] * WIDTH, *b = table + sums[2 * k + 1] * WIDTH;
        LANE *sum = table + (n + k) * WIDTH;
#define STEP(w) V_STORE(sum + w * LANES, V_ADD(V_LOAD(a + w * LANES), V_LOAD(b + w * LANES)));
        EACH_WAY(STEP)
#undef STEP
    }

#define STEP(w) VEC absent##w = zero;
    EACH_WAY(STEP)
#undef STEP
    for (ptrdiff_t i = present; i < n; i++) {
        const LANE *row = table + order[i] * WIDTH;
#define STEP(w) absent##w = V_COUNT_EQUAL(absent##w, V_LOAD(row + w * LANES), down);
        EACH_WAY(STEP)
#undef STEP
    }

    /* With a class empty the score comes out as 0; taking 1 from that marks it UNTESTABLE. */
    const LANE *zeros = table + (table_rows(n) - 1) * WIDTH;
#define STEP(w)                                                       \
    VEC height##w = V_SUB(V_LOAD(zeros + w * LANES), absent##w);      \
    VEC low##w = height##w, high##w = height##w;                      \
    V_STORE(scores + w * LANES, V_COUNT_EQUAL(V_COUNT_EQUAL(zero, height##w, zero), height##w, all));
    EACH_WAY(STEP)
#undef STEP

#define STEP(w)                                            \
    height##w = V_ADD(height##w, V_LOAD(row + w * LANES)); \
    low##w = V_MIN(low##w, height##w);                     \
    high##w = V_MAX(high##w, height##w);
    for (ptrdiff_t i = 0; i < n_steps; i++) {
        const LANE *row = table + walk[i] * WIDTH;
        EACH_WAY(STEP)
    }
#undef STEP

#define STEP(w)                        \
    high##w = V_SUB(all, high##w);     \
    V_STORE(scores + w * LANES, V_SUB(V_MIN(low##w, high##w), V_LOAD(scores + w * LANES)));
    EACH_WAY(STEP)
#undef STEP
}

/* A compare and an add for each score that occurs beats a scalar histogram. */
static TARGET void NAMED(count_scores)(const Batch *batch, const LANE *scores, ptrdiff_t n_genes,
                                       ptrdiff_t first, ptrdiff_t used) {
    LANE lanes[WIDTH];
    VEC low = V_LOAD(scores), high = low;
    for (ptrdiff_t at = 0; at < n_genes * WIDTH; at += LANES) {
        const VEC some = V_LOAD(scores + at);
        low = V_MIN(low, some);
        high = V_MAX(high, some);
    }
    V_STORE(lanes, low);
    V_STORE(lanes + LANES, high);
    LANE least = lanes[0], most = lanes[LANES];
    for (ptrdiff_t lane = 0; lane < LANES; lane++) {
        least = lanes[lane] < least ? lanes[lane] : least;
        most = lanes[LANES + lane] > most ? lanes[LANES + lane] : most;
    }

    for (ptrdiff_t score = least > 0 ? least : 0; score <= most && score <= batch->n_samples / 2;
         score++) {
        const VEC wanted = V_SET(score);
#define STEP(w) VEC count##w = V_SET(0);
        EACH_WAY(STEP)
#undef STEP
        for (const LANE *row = scores; row < scores + n_genes * WIDTH; row += WIDTH) {
#define STEP(w) count##w = V_COUNT_EQUAL(count##w, V_LOAD(row + w * LANES), wanted);
            EACH_WAY(STEP)
#undef STEP
        }
#define STEP(w) V_STORE(lanes + w * LANES, count##w);
        EACH_WAY(STEP)
#undef STEP
        int32_t *counts = batch->counts + score * batch->n_permutations + first;
        for (ptrdiff_t lane = 0; lane < used; lane++) counts[lane] += lanes[lane];
    }
}

static TARGET void NAMED(score_batch)(const Batch *batch, char *scratch) {
    const ptrdiff_t n = batch->n_samples, n_permutations = batch->n_permutations;
    int32_t *route_space = (int32_t *)scratch;
    LANE *tables = (LANE *)(scratch + route_bytes(n));
    Route routes[GENE_BLOCK];
    VEC aligned_scores[GENE_BLOCK * WAYS];
    LANE *scores = (LANE *)aligned_scores;

    for (ptrdiff_t first = 0; first < n_permutations; first += WIDTH)
        NAMED(fill_table)(batch, first, tables + first * table_rows(n));

    for (ptrdiff_t start = 0; start < batch->n_genes; start += GENE_BLOCK) {
        const ptrdiff_t size = batch->n_genes - start < GENE_BLOCK ? batch->n_genes - start : GENE_BLOCK;
        for (ptrdiff_t g = 0; g < size; g++) {
            routes[g].walk = route_space + g * n;
            routes[g].sums = route_space + (GENE_BLOCK + 2 * g) * n;
            plan_route(batch, start + g, &routes[g]);
        }
        for (ptrdiff_t first = 0; first < n_permutations; first += WIDTH) {
            const ptrdiff_t used = n_permutations - first < WIDTH ? n_permutations - first : WIDTH;
            LANE *table = tables + first * table_rows(n);
            for (ptrdiff_t g = 0; g < size; g++) {
                LANE *own = scores + g * WIDTH;
                if (routes[g].n_steps > 1)
                    NAMED(walk_gene)(batch, start + g, &routes[g], table, own);
                else
                    memset(own, 0xFF, WIDTH * sizeof(LANE)); /* Constant: UNTESTABLE. */
            }
            if (batch->counts) NAMED(count_scores)(batch, scores, size, first, used);
            for (ptrdiff_t g = 0; batch->scores && g < size; g++) {
                const LANE *own = scores + g * WIDTH;
                int32_t *out = batch->scores + (start + g) * n_permutations + first;
                for (ptrdiff_t lane = 0; lane < used; lane++)
                    out[lane] = own[lane] == UNTESTABLE ? -1 : own[lane];
            }
        }
    }
}

#undef WIDTH
#undef UNTESTABLE
