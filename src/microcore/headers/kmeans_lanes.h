/* Plain loops over rows, so every level does the same arithmetic in the same order. */

static inline TARGET void NAMED(measure)(const Rows *x, const float *centroids, ptrdiff_t d,
                                         Rows *RESTRICT squares) {
    Rows a = {0}, b = {0}, c = {0}, e = {0};
    for (ptrdiff_t j = 0; j < d; j++, centroids += CENTROIDS) EACH(row, ROWS) {
        a[row] += (x[j][row] - centroids[0]) * (x[j][row] - centroids[0]);
        b[row] += (x[j][row] - centroids[1]) * (x[j][row] - centroids[1]);
        c[row] += (x[j][row] - centroids[2]) * (x[j][row] - centroids[2]);
        e[row] += (x[j][row] - centroids[3]) * (x[j][row] - centroids[3]);
    }
    EACH(row, ROWS) {
        squares[0][row] = a[row], squares[1][row] = b[row];
        squares[2][row] = c[row], squares[3][row] = e[row];
    }
}

/* A bit for each row of a block that would gain by a move, or nearly so. */
static TARGET uint32_t NAMED(restless_rows)(const Screen *screen, ptrdiff_t block) {
    static const uint32_t bits[ROWS] = {1,   2,   4,    8,    16,   32,   64,    128,
                                        256, 512, 1024, 2048, 4096, 8192, 16384, 32768};
    const Rows *x = (const Rows *)screen->rows + block * screen->d;
    const int32_t *own = screen->labels + block * ROWS;
    Rows squares[CENTROIDS], stay = {0}, least;
    uint32_t restless = 0;
    EACH(row, ROWS) least[row] = FLT_MAX;
    for (int32_t cluster = 0; cluster < screen->k; cluster++) {
        const float joining = screen->joining[cluster], leaving = screen->leaving[cluster];
        const float *square = squares[cluster % CENTROIDS];
        if (cluster % CENTROIDS == 0)
            NAMED(measure)(x, screen->centroids + cluster * screen->d, screen->d, squares);
        EACH(row, ROWS) {
            const float saved = square[row] * leaving, cost = square[row] * joining;
            const float other = own[row] == cluster ? FLT_MAX : cost;
            stay[row] = own[row] == cluster ? saved : stay[row];
            least[row] = other < least[row] ? other : least[row];
        }
    }
    EACH(row, ROWS) restless |= bits[row] & -(uint32_t)(least[row] < stay[row] * 1.00001f);
    return restless;
}

/* For each of the first block of centroids: each row's squared distance from its nearest seed,
 * were that centroid one too, and the sum of those. `tried` is CENTROIDS x blocks. */
static TARGET void NAMED(try_seeds)(const Screen *screen, ptrdiff_t blocks, const Rows *nearest,
                                    Rows *RESTRICT tried, double *left) {
    double sums[CENTROIDS][ROWS] = {{0}};
    Rows squares[CENTROIDS];
    for (ptrdiff_t block = 0; block < blocks; block++) {
        const Rows *x = (const Rows *)screen->rows + block * screen->d;
        NAMED(measure)(x, screen->centroids, screen->d, squares);
        for (int seed = 0; seed < CENTROIDS; seed++) EACH(row, ROWS) {
            const float now = nearest[block][row], then = squares[seed][row];
            sums[seed][row] += tried[seed * blocks + block][row] = then < now ? then : now;
        }
    }
    for (int seed = 0; seed < CENTROIDS; seed++) {
        left[seed] = 0;
        for (int row = 0; row < ROWS; row++) left[seed] += sums[seed][row];
    }
}
