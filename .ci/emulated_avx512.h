/* Stands in for cpu.h, so that the AVX-512 kernels run on SIMDe's portable intrinsics. */
#define MICROCORE_CPU_H
#define SIMDE_NO_NATIVE
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

/* SIMDe 0.7.4 lacks this one. */
#ifndef _mm512_cmpeq_epi16_mask
#define _mm512_cmpeq_epi16_mask(a, b) (_mm512_cmpge_epi16_mask(a, b) & _mm512_cmpge_epi16_mask(b, a))
#endif

#define CPU_X86 1
#define LEVEL_PLAIN 0
#define LEVEL_SSE2 1
#define LEVEL_AVX2 2
#define LEVEL_AVX512 3
#define LEVEL_NEON 4
#define LEVEL_ALWAYS LEVEL_SSE2

/* The compiler itself must not emit the real instructions. */
#define target(instructions) unused

static inline int best_level(void) { return LEVEL_AVX512; }
