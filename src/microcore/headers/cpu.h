/* Which vector instructions the processor has and the operating system saves. */
#ifndef MICROCORE_CPU_H
#define MICROCORE_CPU_H

#define LEVEL_PLAIN 0
#define LEVEL_SSE2 1
#define LEVEL_AVX2 2
#define LEVEL_AVX512 3
#define LEVEL_NEON 4

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#define CPU_X86 1
#define LEVEL_ALWAYS LEVEL_SSE2
#elif defined(__aarch64__) || defined(_M_ARM64)
#define CPU_ARM 1
#define LEVEL_ALWAYS LEVEL_NEON
#else
#define LEVEL_ALWAYS LEVEL_PLAIN
#endif

#if defined(CPU_X86)
#include <immintrin.h>

/* __builtin_cpu_supports is absent from MSVC and blind in zig's shared libraries. */
#if defined(_MSC_VER)
#include <intrin.h>
static inline void ask_cpuid(unsigned leaf, unsigned reply[4]) { __cpuidex((int *)reply, leaf, 0); }
static inline unsigned saved_registers(void) { return (unsigned)_xgetbv(0); }
#else
#include <cpuid.h>
static inline void ask_cpuid(unsigned leaf, unsigned reply[4]) {
    __cpuid_count(leaf, 0, reply[0], reply[1], reply[2], reply[3]);
}
static inline unsigned saved_registers(void) {
    unsigned low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}
#endif

static inline int has_bits(unsigned word, unsigned bits) { return (word & bits) == bits; }

static inline int best_level(void) {
    const unsigned osxsave_and_avx = 3u << 27, avx2 = 1u << 5, avx512_f_and_bw = 1u << 16 | 1u << 30;
    const unsigned ymm_state = 0x06, zmm_state = 0xE6;
    unsigned reply[4];
    ask_cpuid(0, reply);
    if (reply[0] < 7) return LEVEL_SSE2;
    ask_cpuid(1, reply);
    if (!has_bits(reply[2], osxsave_and_avx) || !has_bits(saved_registers(), ymm_state))
        return LEVEL_SSE2;
    ask_cpuid(7, reply);
    if (!has_bits(reply[1], avx2)) return LEVEL_SSE2;
    if (!has_bits(reply[1], avx512_f_and_bw) || !has_bits(saved_registers(), zmm_state))
        return LEVEL_AVX2;
    return LEVEL_AVX512;
}

#elif defined(CPU_ARM)
#include <arm_neon.h>
static inline int best_level(void) { return LEVEL_NEON; }
#else
static inline int best_level(void) { return LEVEL_PLAIN; }
#endif

#endif
