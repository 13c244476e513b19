/* TNoM of many permutations at once. This part is the same at every level; the walk itself
 * is in tnom_lanes.h. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Genes whose scores are counted together; an 8-bit counter must hold it. */
#define GENE_BLOCK 64
/* Vectors that walk side by side, to hide the latency of an add. */
#define WAYS 4
#define EACH_WAY(STEP) STEP(0) STEP(1) STEP(2) STEP(3)
#define WIDEST_VECTOR 64
#define MOST_LANES (WAYS * WIDEST_VECTOR)

typedef struct {
    const int32_t *order;   /* genes x samples */
    const uint8_t *cuts;    /* genes x samples */
    const int32_t *present; /* genes */
    ptrdiff_t n_genes, n_samples;
    const uint8_t *permutations; /* permutations x samples */
    ptrdiff_t n_permutations;
    int32_t *counts; /* (samples / 2 + 1) x permutations, added to; or NULL */
    int32_t *scores; /* genes x permutations; or NULL */
} Batch;

/* A gene's walk as rows of a table of steps. The table's first rows are the samples. Tied
 * samples are first summed into the rows after those, so the walk itself never branches. */
typedef struct {
    int32_t *walk, *sums; /* sums holds pairs of rows */
    ptrdiff_t n_steps, n_sums;
} Route;

static void plan_route(const Batch *batch, ptrdiff_t gene, Route *route) {
    const int32_t *order = batch->order + gene * batch->n_samples;
    const uint8_t *cuts = batch->cuts + gene * batch->n_samples;
    const ptrdiff_t present = batch->present[gene];
    int32_t *walk = route->walk, *sums = route->sums;
    int32_t spare_row = (int32_t)batch->n_samples;
    for (ptrdiff_t i = 0; i < present; i++) {
        int32_t row = order[i];
        while (!cuts[i]) { /* The last value always has a cut after it. */
            *sums++ = row;
            *sums++ = order[++i];
            row = spare_row++;
        }
        *walk++ = row;
    }
    route->n_steps = walk - route->walk;
    route->n_sums = (sums - route->sums) / 2;
}

static ptrdiff_t lane_bytes(ptrdiff_t n_samples) {
    return n_samples <= UINT8_MAX ? 1 : n_samples <= INT16_MAX ? 2 : 4;
}

/* Rows of a table of steps: samples, sums of ties, and the size of class 0. */
static ptrdiff_t table_rows(ptrdiff_t n_samples) { return 2 * n_samples + 1; }

static ptrdiff_t route_bytes(ptrdiff_t n_samples) {
    return GENE_BLOCK * 3 * n_samples * (ptrdiff_t)sizeof(int32_t);
}

static ptrdiff_t batch_scratch_bytes(ptrdiff_t n_samples, ptrdiff_t n_permutations) {
    return WIDEST_VECTOR + route_bytes(n_samples) +
           (n_permutations + MOST_LANES) * table_rows(n_samples) * lane_bytes(n_samples);
}

#define KERNEL_BODY "tnom_lanes.h"
#define LANE_BITS 8
#include "each_level.h"
#define LANE_BITS 16
#include "each_level.h"
#define LANE_BITS 32
#include "each_level.h"
#undef KERNEL_BODY

static void score_batch(const Batch *batch, void *scratch, int level) {
    char *aligned = (char *)scratch + (0 - (uintptr_t)scratch) % WIDEST_VECTOR;
    switch (lane_bytes(batch->n_samples)) {
        case 1: AT_LEVEL(level, score_batch, 8)(batch, aligned); break;
        case 2: AT_LEVEL(level, score_batch, 16)(batch, aligned); break;
        default: score_batch_plain_32(batch, aligned);
    }
}
