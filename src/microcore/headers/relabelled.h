/* Effects and their variances for blocks of WIDTH genes, at each level of vector instructions. */
#include <math.h>
#include <stddef.h>
#include <stdint.h>

#define WIDTH 16
/* A difference of sums of squares below this share of them is rounding error. */
#define CANCELLED 1e-12

typedef enum { POOLED, WELCH, ANOVA, MULTICLASS, SIGNS, SLOPE, COX } Kind;

typedef struct {
    const double *values;  /* samples x WIDTH, 0 where missing */
    const double *present; /* 1 or 0 likewise; NULL if nothing is missing */
    ptrdiff_t samples;
    double n[WIDTH], sum[WIDTH], squares[WIDTH], floor[WIDTH], per_n[WIDTH], per_df[WIDTH];
} Block;

typedef struct {
    const int32_t *codes;   /* count x samples */
    const int32_t *members; /* the samples in the order of their codes */
    const int32_t *starts;  /* count x (groups + 1): where each group's members begin */
    const double *scores;   /* the response that each code stands for, in a slope; or 1 for deaths */
    ptrdiff_t count, groups;
} Permutations;

static const double ALL_PRESENT[WIDTH] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};

static inline double reciprocal(double n) { return n > 0 ? 1 / n : NAN; }
static inline double at_least(double x, double least) { return x < least ? least : x; }

#define KERNEL_BODY "relabelled_lanes.h"
#define LANE_BITS 64
#include "each_level.h"

static void score_genes(int level, const double *values, const double *present, ptrdiff_t samples,
                        const Permutations *all, Kind kind, double *effects, double *variances,
                        ptrdiff_t stride) {
    const double fitted = kind == SIGNS ? 1 : kind == SLOPE ? 2 : (double)all->groups;
    Block block = {values, NULL, samples, {0}, {0}, {0}, {0}, {0}, {0}};
    for (ptrdiff_t i = 0; i < samples; i++) {
        EACH_LANE {
            const double x = values[i * WIDTH + lane];
            block.sum[lane] += x;
            block.squares[lane] += x * x;
        }
        EACH_LANE block.n[lane] += present ? present[i * WIDTH + lane] : 1;
    }
    EACH_LANE {
        if (block.n[lane] != (double)samples) block.present = present;
        block.floor[lane] = CANCELLED * block.squares[lane];
        block.per_n[lane] = reciprocal(block.n[lane]);
        block.per_df[lane] = reciprocal(block.n[lane] - fitted);
    }
    AT_LEVEL(level, score_block, 64)(&block, all, kind, effects, variances, stride);
}

static double tally(int level, double *effect, const double *variance, const double *bar,
                    ptrdiff_t n, double best, int64_t *own, int64_t *running, int64_t *defined) {
    return AT_LEVEL(level, tally, 64)(effect, variance, bar, n, best, own, running, defined);
}
