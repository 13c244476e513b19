/* Effects and their variances for blocks of WIDTH genes, at each level of vector instructions. */
#include <math.h>
#include <stddef.h>
#include <stdint.h>

#define WIDTH 16
/* A difference of sums of squares below this share of them is rounding error. */
#define CANCELLED 1e-12

typedef enum { POOLED, WELCH, ANOVA, MULTICLASS, SIGNS, SLOPE, COX } Kind;

typedef struct {
    const double *values; /* samples x WIDTH, NaN where missing */
    ptrdiff_t samples;
    int incomplete;
    double n[WIDTH], sum[WIDTH], squares[WIDTH], floor[WIDTH], per_n[WIDTH], per_df[WIDTH];
} Block;

typedef struct {
    const int32_t *codes;   /* count x samples */
    const int32_t *members; /* the samples in the order of their codes */
    const int32_t *starts;  /* count x (groups + 1): where each group's members begin */
    const double *scores;   /* the response that each code stands for, in a slope; or 1 for deaths */
    ptrdiff_t count, groups;
} Permutations;

static inline double reciprocal(double n) { return n > 0 ? 1 / n : NAN; }
static inline double at_least(double x, double least) { return x < least ? least : x; }

#define KERNEL_BODY "relabelled_lanes.h"
#define LANE_BITS 64
#include "each_level.h"

static void centre_genes(int level, double *values, ptrdiff_t samples) {
    double n[WIDTH], mean[WIDTH];
    AT_LEVEL(level, add_known, 64)(values, NULL, samples, n, mean, NULL);
    EACH_LANE mean[lane] /= n[lane];
    for (ptrdiff_t i = 0; i < samples; i++) EACH_LANE values[i * WIDTH + lane] -= mean[lane];
}

static void score_genes(int level, const double *values, ptrdiff_t samples, const Permutations *all,
                        Kind kind, double *effects, double *variances, ptrdiff_t stride) {
    const double fitted = kind == SIGNS ? 1 : kind == SLOPE ? 2 : (double)all->groups;
    Block block = {values, samples, 0, {0}, {0}, {0}, {0}, {0}, {0}};
    AT_LEVEL(level, add_known, 64)(values, NULL, samples, block.n, block.sum, block.squares);
    EACH_LANE {
        block.incomplete |= block.n[lane] != (double)samples;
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
