/* Shrunken centroids for a block of genes, at each level of vector instructions. */
#include <math.h>
#include <stddef.h>
#include <string.h>

#define BLOCK 32 /* genes that go through the vector lanes together */
#define RUN 8    /* a fold's held-out samples are padded to runs of this many */
/* Added to a count, it changes nothing but 0 / 0, and spares a branch. */
#define TINY 1e-300

/* Up to BLOCK genes of a matrix. Strides are in bytes. */
typedef struct {
    const char *first;
    ptrdiff_t gene_stride, sample_stride, n_samples;
    ptrdiff_t start, width, n_genes; /* their place among all genes */
} Genes;

/* Some samples of one class. While they are added, `sum` and `squares` are measured from `mean`,
 * which holds the first of them: a constant gene's squares are then exactly 0. */
typedef struct {
    double n[BLOCK], mean[BLOCK], squares[BLOCK], sum[BLOCK];
} Cell;

typedef struct {
    const ptrdiff_t *classes, *folds;
    ptrdiff_t n_classes, n_folds;
    Cell *cells; /* (2 folds + 1) x classes */
    double *counts, *centres, *differences, *deviations;
} Folding;

typedef struct {
    const double *centres, *differences, *scales, *errors, *thresholds;
    ptrdiff_t n_classes, n_folds, n_thresholds;
    const ptrdiff_t *places; /* by sample: its place among the held-out ones, or -1 */
    const ptrdiff_t *starts; /* by fold, and one more: its first place, a multiple of RUN */
    double *by_gene;         /* BLOCK x places, at first 0 */
    double *products;        /* thresholds x classes x runs x 2 x RUN */
    double *squares;         /* thresholds x classes x folds x 3 */
    double *refunds;         /* thresholds x classes x places x 3 */
} Path;

static inline double value_at(const Genes *genes, ptrdiff_t gene, ptrdiff_t sample) {
    return *(const double *)(genes->first + gene * genes->gene_stride +
                             sample * genes->sample_stride);
}

/* A processor can't follow as many streams as there are samples, so ask for the next block. */
static inline void look_ahead(const Genes *genes, ptrdiff_t sample) {
#if defined(__GNUC__)
    if (genes->gene_stride != sizeof(double) || genes->start + 2 * BLOCK > genes->n_genes) return;
    const double *row = (const double *)(genes->first + sample * genes->sample_stride);
    for (int j = BLOCK; j < 2 * BLOCK; j += 8) __builtin_prefetch(row + j, 0, 2);
#endif
}

/* The last threshold under `score`, given that the first is. Even steps need no search. */
static inline ptrdiff_t last_below(const double *thresholds, ptrdiff_t n, double score,
                                   double per_unit) {
    const double guess = (score - thresholds[0]) * per_unit;
    ptrdiff_t t = guess >= 0 && guess < (double)n ? (ptrdiff_t)guess : n - 1;
    while (t + 1 < n && thresholds[t + 1] < score) t++;
    while (t > 0 && thresholds[t] >= score) t--;
    return t;
}

static inline void add_square(double *sums, double u, double error, double sign) {
    sums[0] += sign * u * u / 2;
    sums[1] += sign * u * error;
    sums[2] += sign * error * error / 2;
}

#define KERNEL_BODY "centroids_lanes.h"
#define LANE_BITS 64
#include "each_level.h"

static void block_moments(int level, const Genes *genes, const Folding *folding) {
    AT_LEVEL(level, block_moments, 64)(genes, folding);
}

static void block_path(int level, const Genes *genes, const Path *path) {
    AT_LEVEL(level, block_path, 64)(genes, path);
}
