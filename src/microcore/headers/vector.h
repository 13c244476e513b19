/* The vector operations of one LEVEL on lanes of LANE_BITS. Included once for each pair.
 *
 * 8-bit lanes are unsigned and wider ones signed, as SSE2 has minima for just those.
 * Sums wrap. V_COUNT_EQUAL(n, a, b) is n + 1 in the lanes where a == b, and n elsewhere. */
#undef LANE
#undef VEC
#undef TARGET
#undef NAMED
#undef RAW
#undef OP
#undef WHOLE
#undef APPLY
#undef V_LOAD
#undef V_STORE
#undef V_SET
#undef V_ADD
#undef V_SUB
#undef V_MIN
#undef V_MAX
#undef V_COUNT_EQUAL

#ifndef LANES
#define PASTE_NOW(a, b) a##b
#define PASTE(a, b) PASTE_NOW(a, b)
#define LANES ((ptrdiff_t)(sizeof(VEC) / sizeof(LANE)))
#if defined(__GNUC__) || defined(__clang__)
#define USING(instructions) __attribute__((target(instructions)))
#else
#define USING(instructions) /* MSVC compiles any intrinsic anywhere. */
#endif
#if defined(__GNUC__)
#define AS(type, vector) ((type)(vector))
#else
#define AS(type, vector) (vector)
#endif
#endif

#if LANE_BITS == 8
#define LANE uint8_t
#elif LANE_BITS == 16
#define LANE int16_t
#else
#define LANE int32_t
#endif

#if LEVEL == LEVEL_PLAIN
#define VEC LANE
#define TARGET
#define NAMED(name) PASTE(name##_plain_, LANE_BITS)
#define V_LOAD(from) (*(from))
#define V_STORE(to, a) (*(to) = (a))
#define V_SET(value) ((LANE)(value))
#define V_ADD(a, b) ((LANE)((a) + (b)))
#define V_SUB(a, b) ((LANE)((a) - (b)))
#define V_MIN(a, b) ((a) < (b) ? (a) : (b))
#define V_MAX(a, b) ((a) > (b) ? (a) : (b))
#define V_COUNT_EQUAL(n, a, b) ((LANE)((n) + ((a) == (b))))

#elif LEVEL == LEVEL_NEON
#define TARGET
#define NAMED(name) PASTE(name##_neon_, LANE_BITS)
#if LANE_BITS == 8
#define VEC uint8x16_t
#define OP(name) name##_u8
#define V_COUNT_EQUAL(n, a, b) vsubq_u8(n, vceqq_u8(a, b))
#else
#define VEC int16x8_t
#define OP(name) name##_s16
#define V_COUNT_EQUAL(n, a, b) vsubq_s16(n, vreinterpretq_s16_u16(vceqq_s16(a, b)))
#endif
#define V_LOAD(from) OP(vld1q)(from)
#define V_STORE(to, a) OP(vst1q)(to, a)
#define V_SET(value) OP(vdupq_n)((LANE)(value))
#define V_ADD(a, b) OP(vaddq)(a, b)
#define V_SUB(a, b) OP(vsubq)(a, b)
#define V_MIN(a, b) OP(vminq)(a, b)
#define V_MAX(a, b) OP(vmaxq)(a, b)

#else
#if LEVEL == LEVEL_SSE2
#define RAW __m128i
#define TARGET
#define NAMED(name) PASTE(name##_sse2_, LANE_BITS)
#define OP(name) PASTE(_mm_##name, LANE_BITS)
#define WHOLE(name) _mm_##name##_si128
#elif LEVEL == LEVEL_AVX2
#define RAW __m256i
#define TARGET USING("avx2")
#define NAMED(name) PASTE(name##_avx2_, LANE_BITS)
#define OP(name) PASTE(_mm256_##name, LANE_BITS)
#define WHOLE(name) _mm256_##name##_si256
#else
#define RAW __m512i
#define TARGET USING("avx512f,avx512bw")
#define NAMED(name) PASTE(name##_avx512_, LANE_BITS)
#define OP(name) PASTE(_mm512_##name, LANE_BITS)
#define WHOLE(name) _mm512_##name##_si512
#endif
#if defined(__GNUC__)
/* Were VEC the intrinsics' type, GCC would hold each vector twice and run out of registers. */
typedef LANE NAMED(vector) __attribute__((vector_size(sizeof(RAW))));
#define VEC NAMED(vector)
#else
#define VEC RAW
#endif
#define APPLY(name, a, b) AS(VEC, OP(name)(AS(RAW, a), AS(RAW, b)))
#define V_LOAD(from) AS(VEC, WHOLE(loadu)((const RAW *)(from)))
#define V_STORE(to, a) WHOLE(storeu)((RAW *)(to), AS(RAW, a))
#define V_ADD(a, b) APPLY(add_epi, a, b)
#define V_SUB(a, b) APPLY(sub_epi, a, b)
#if LANE_BITS == 8
#define V_SET(value) AS(VEC, OP(set1_epi)((char)(value)))
#define V_MIN(a, b) APPLY(min_epu, a, b)
#define V_MAX(a, b) APPLY(max_epu, a, b)
#else
#define V_SET(value) AS(VEC, OP(set1_epi)((short)(value)))
#define V_MIN(a, b) APPLY(min_epi, a, b)
#define V_MAX(a, b) APPLY(max_epi, a, b)
#endif
#if LEVEL == LEVEL_AVX512
#define V_COUNT_EQUAL(n, a, b) \
    V_SUB(n, OP(movm_epi)(PASTE(OP(cmpeq_epi), _mask)(AS(RAW, a), AS(RAW, b))))
#else
#define V_COUNT_EQUAL(n, a, b) V_SUB(n, APPLY(cmpeq_epi, a, b))
#endif
#endif
