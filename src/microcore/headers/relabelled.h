/* Effects and their variances for blocks of WIDTH genes, at each level of vector instructions. */
#include <math.h>
#include <stddef.h>
#include <stdint.h>

#define WIDTH 16
#define RESTRICT __restrict
/* GCC would unroll these loops before it thought of vectorising them. */
#if defined(__GNUC__) && !defined(__clang__)
#define EACH_LANE _Pragma("GCC unroll 4") for (int lane = 0; lane < WIDTH; lane++)
#else
#define EACH_LANE for (int lane = 0; lane < WIDTH; lane++)
#endif
/* A difference of sums of squares below this share of them is rounding error. */
#define CANCELLED 1e-12

typedef enum { POOLED, WELCH, ANOVA, MULTICLASS, SIGNS, SLOPE } Kind;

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
    const double *scores;   /* the response that each code stands for, in a slope */
    ptrdiff_t count, groups;
} Labellings;

static const double ALL_PRESENT[WIDTH] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};

static inline double plain_add(double a, double b) { return a + b; }
static inline double plain_mul(double a, double b) { return a * b; }
static inline double reciprocal(double n) { return n > 0 ? 1 / n : NAN; }
static inline double at_least(double x, double least) { return x < least ? least : x; }

#define KERNEL_BODY "relabelled_lanes.h"
#define LANE_BITS 16 /* only names the functions: they use no integer lanes */
#include "each_level.h"

static void score_genes(int level, const double *values, const double *present, ptrdiff_t samples,
                        const Labellings *all, Kind kind, double *effects, double *variances,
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
    AT_LEVEL(level, score_block, 16)(&block, all, kind, effects, variances, stride);
}

static double tally(int level, double *effect, const double *variance, const double *bar,
                    ptrdiff_t n, double best, int64_t *own, int64_t *running, int64_t *defined) {
    return AT_LEVEL(level, tally, 16)(effect, variance, bar, n, best, own, running, defined);
}
