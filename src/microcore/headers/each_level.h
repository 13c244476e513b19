/* Compile the file KERNEL_BODY on lanes of LANE_BITS, once for each level of this architecture.
 * The body names its functions NAMED(f); AT_LEVEL(level, f, bits) then picks one. */
#include <stddef.h>
#include <stdint.h>

#include "cpu.h"

#define LEVEL LEVEL_PLAIN
#include "vector.h"
#include KERNEL_BODY
#undef LEVEL

#if defined(CPU_X86) && LANE_BITS != 32
#define LEVEL LEVEL_SSE2
#include "vector.h"
#include KERNEL_BODY
#undef LEVEL

#define LEVEL LEVEL_AVX2
#include "vector.h"
#include KERNEL_BODY
#undef LEVEL

#define LEVEL LEVEL_AVX512
#include "vector.h"
#include KERNEL_BODY
#undef LEVEL

#elif defined(CPU_ARM) && LANE_BITS != 32
#define LEVEL LEVEL_NEON
#include "vector.h"
#include KERNEL_BODY
#undef LEVEL
#endif

#undef LANE_BITS

#ifndef AT_LEVEL
#if defined(CPU_X86)
#define AT_LEVEL(level, f, bits)                  \
    ((level) == LEVEL_AVX512 ? f##_avx512_##bits  \
     : (level) == LEVEL_AVX2 ? f##_avx2_##bits    \
     : (level) == LEVEL_SSE2 ? f##_sse2_##bits    \
                             : f##_plain_##bits)
#elif defined(CPU_ARM)
#define AT_LEVEL(level, f, bits) ((level) == LEVEL_NEON ? f##_neon_##bits : f##_plain_##bits)
#else
#define AT_LEVEL(level, f, bits) f##_plain_##bits
#endif
#endif
