/* Plain loops that compilers vectorise; see each_level.h. No sum runs across the lanes, so every
 * level does the same arithmetic in the same order. */

static inline TARGET void NAMED(add_sample)(Cell *RESTRICT cell, const double *RESTRICT x) {
    EACH(j, BLOCK) {
        const double n = cell->n[j], first = cell->mean[j], origin = n == 0 ? x[j] : first;
        const double offset = x[j] - origin, step = x[j] == x[j] ? offset : 0;
        cell->mean[j] = origin;
        cell->n[j] = n + (x[j] == x[j] ? 1 : 0);
        cell->sum[j] += step;
        cell->squares[j] += step * step;
    }
}

static inline TARGET void NAMED(centre_cell)(Cell *cell) {
    EACH(j, BLOCK) {
        const double shift = cell->sum[j] / (cell->n[j] + TINY), mean = cell->mean[j] + shift;
        const double squares = cell->squares[j] - shift * cell->sum[j];
        cell->mean[j] = cell->n[j] == 0 ? 0 : mean;
        cell->squares[j] = squares < 0 ? 0 : squares;
    }
}

/* Chan's update. Taking a fold away from the whole instead would cancel digits. */
static inline TARGET void NAMED(merge)(Cell *RESTRICT into, const Cell *RESTRICT other) {
    EACH(j, BLOCK) {
        const double step = other->mean[j] - into->mean[j];
        const double share = other->n[j] / (into->n[j] + other->n[j] + TINY);
        into->squares[j] += other->squares[j] + step * step * share * into->n[j];
        into->mean[j] += step * share;
        into->n[j] += other->n[j];
    }
}

static inline TARGET void NAMED(pool_classes)(const Genes *genes, const Folding *folding,
                                              const Cell *classes, ptrdiff_t fold) {
    const size_t bytes = (size_t)genes->width * sizeof(double);
    const ptrdiff_t row = genes->n_genes, at = genes->start;
    double squares[BLOCK] = {0}, df[BLOCK] = {0}, out[BLOCK];
    Cell whole = classes[0];
    for (ptrdiff_t k = 0; k < folding->n_classes; k++) {
        if (k) NAMED(merge)(&whole, &classes[k]);
        EACH(j, BLOCK) {
            squares[j] += classes[k].squares[j];
            df[j] += classes[k].n[j] - (classes[k].n[j] != 0 ? 1 : 0);
        }
    }
    EACH(j, BLOCK) {
        const double mean = whole.mean[j];
        out[j] = whole.n[j] > 0 ? mean : NAN;
    }
    memcpy(folding->centres + fold * row + at, out, bytes);
    EACH(j, BLOCK) out[j] = sqrt(squares[j] / (df[j] > 0 ? df[j] : NAN));
    memcpy(folding->deviations + fold * row + at, out, bytes);
    for (ptrdiff_t k = 0; k < folding->n_classes; k++) {
        EACH(j, BLOCK) {
            const double difference = classes[k].mean[j] - whole.mean[j];
            out[j] = classes[k].n[j] != 0 ? difference : 0;
        }
        memcpy(folding->differences + (fold * folding->n_classes + k) * row + at, out, bytes);
    }
}

static TARGET void NAMED(block_moments)(const Genes *genes, const Folding *folding) {
    const ptrdiff_t n_classes = folding->n_classes, n_cells = folding->n_folds * n_classes;
    /* Rows of cells: the folds so far (at first, the samples in none); each fold; and for each
     * fold all later ones. */
    Cell *earlier = folding->cells, *own = earlier + n_classes, *later = own + n_cells;
    const int side_by_side = genes->width == BLOCK && genes->gene_stride == sizeof(double);
    double gathered[BLOCK] = {0};
    memset(earlier, 0, (size_t)(n_classes + n_cells) * sizeof(Cell));
    memset(later + n_cells - n_classes, 0, (size_t)n_classes * sizeof(Cell));
    for (ptrdiff_t i = 0; i < genes->n_samples; i++) {
        if (folding->classes[i] < 0) continue;
        const double *x = (const double *)(genes->first + i * genes->sample_stride);
        look_ahead(genes, i);
        if (!side_by_side)
            for (ptrdiff_t j = 0; j < genes->width; j++) gathered[j] = value_at(genes, j, i);
        NAMED(add_sample)(own + folding->folds[i] * n_classes + folding->classes[i],
                          side_by_side ? x : gathered);
    }
    for (Cell *cell = earlier; cell < later; cell++) NAMED(centre_cell)(cell);
    for (ptrdiff_t i = n_cells - n_classes - 1; i >= 0; i--) {
        later[i] = later[i + n_classes];
        NAMED(merge)(&later[i], &own[i + n_classes]);
    }
    for (ptrdiff_t f = 0; f < folding->n_folds; f++) {
        for (ptrdiff_t k = 0; k < n_classes; k++) {
            NAMED(merge)(&later[f * n_classes + k], &earlier[k]);
            NAMED(merge)(&earlier[k], &own[f * n_classes + k]);
        }
        NAMED(pool_classes)(genes, folding, later + f * n_classes, f);
    }
    for (ptrdiff_t k = 0; k < n_classes; k++)
        memcpy(folding->counts + k * genes->n_genes + genes->start, earlier[k].n,
               (size_t)genes->width * sizeof(double));
}

static inline TARGET void NAMED(add_products)(double *RESTRICT sums, const double *RESTRICT x,
                                              double centre, double u, double error) {
    EACH(i, RUN) {
        const double centred = x[i] - centre, offset = x[i] == x[i] ? centred : 0;
        sums[i] += offset * u;
        sums[RUN + i] += offset * error;
    }
}

static TARGET void NAMED(block_path)(const Genes *genes, const Path *given) {
    const Path path = *given;
    const ptrdiff_t n_places = path.starts[path.n_folds], width = genes->width;
    const double least = path.thresholds[0], span = path.thresholds[path.n_thresholds - 1] - least;
    const double per_unit = span > 0 ? (double)(path.n_thresholds - 1) / span : 0;
    double inverses[BLOCK], scores[BLOCK];
    int has_missing[BLOCK] = {0};
    for (ptrdiff_t i = 0; i < genes->n_samples; i++) {
        if (path.places[i] < 0) continue;
        look_ahead(genes, i);
        for (ptrdiff_t j = 0; j < width; j++) {
            const double x = value_at(genes, j, i);
            path.by_gene[j * n_places + path.places[i]] = x;
            if (x != x) has_missing[j] = 1;
        }
    }

    for (ptrdiff_t f = 0; f < path.n_folds; f++) {
        const ptrdiff_t first = path.starts[f], end = path.starts[f + 1];
        const double *centres = path.centres + f * genes->n_genes + genes->start;
        const double *scales = path.scales + f * genes->n_genes + genes->start;
        for (ptrdiff_t j = 0; j < width; j++) inverses[j] = 1 / scales[j];
        for (ptrdiff_t k = 0; k < path.n_classes; k++) {
            const double *errors = path.errors + k * genes->n_genes + genes->start;
            const double *differences =
                path.differences + (f * path.n_classes + k) * genes->n_genes + genes->start;
            for (ptrdiff_t j = 0; j < width; j++)
                scores[j] = differences[j] * inverses[j] / errors[j];
            for (ptrdiff_t j = 0; j < width; j++) {
                const double size = fabs(scores[j]), *x = path.by_gene + j * n_places;
                if (!(size > least)) continue;
                const ptrdiff_t t = last_below(path.thresholds, path.n_thresholds, size, per_unit);
                const ptrdiff_t row = t * path.n_classes + k;
                const double error = copysign(errors[j], scores[j]);
                const double u = error * (size - path.thresholds[t]);
                for (ptrdiff_t i = first; i < end; i += RUN)
                    NAMED(add_products)(path.products + 2 * (row * n_places + i), x + i, centres[j],
                                        u * inverses[j], error * inverses[j]);
                add_square(path.squares + 3 * (row * path.n_folds + f), u, error, -1);
                for (ptrdiff_t i = first; has_missing[j] && i < end; i++)
                    if (x[i] != x[i]) add_square(path.refunds + 3 * (row * n_places + i), u, error, 1);
            }
        }
    }
}
