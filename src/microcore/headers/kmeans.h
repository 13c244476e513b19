/* Squared distances from ROWS rows to a block of centroids, in single precision, at each level of
 * vector instructions. They only say which rows are worth a closer look. */
#include <float.h>
#include <stddef.h>
#include <stdint.h>

#define ROWS 16
#define CENTROIDS 4

typedef float Rows[ROWS];

typedef struct {
    ptrdiff_t d, k;
    float *rows;      /* blocks x d x ROWS */
    float *centroids; /* blocks x d x CENTROIDS */
    float *joining;   /* by cluster: what a squared distance to it costs a new member */
    float *leaving;   /* and what it saves a member that leaves */
    int32_t *labels;  /* by row, in whole blocks */
} Screen;

#define KERNEL_BODY "kmeans_lanes.h"
#define LANE_BITS 64
#include "each_level.h"

static uint32_t restless_rows(int level, const Screen *screen, ptrdiff_t block) {
    return AT_LEVEL(level, restless_rows, 64)(screen, block);
}

static void try_seeds(int level, const Screen *screen, ptrdiff_t blocks, const float *nearest,
                      float *tried, double *left) {
    AT_LEVEL(level, try_seeds, 64)(screen, blocks, (const Rows *)nearest, (Rows *)tried, left);
}
