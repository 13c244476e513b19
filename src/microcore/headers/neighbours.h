/* Sums of squared differences between QUERIES rows and a panel of CANDIDATES rows, in single
 * precision, at each level of vector instructions. They only say which are worth a closer look. */
#include <stdint.h>

#define QUERIES 4
#define CANDIDATES 16
#define COLUMNS_PER_LOOK 16

typedef struct {
    float sums[QUERIES][CANDIDATES];
    int32_t counts[QUERIES][CANDIDATES];
} Apart;

#define KERNEL_BODY "neighbours_lanes.h"
#define LANE_BITS 64
#include "each_level.h"

/* Both hold their rows column by column, and NaN is missing. Gives up, and returns 0, once each
 * sum is past its query's limit. */
static int screen_panel(int level, const float *queries, const float *panel, ptrdiff_t width,
                        const float *limits, Apart *out) {
    return AT_LEVEL(level, screen_panel, 64)(queries, panel, width, limits, out);
}
