/* The one vector layer: the operations of a LEVEL on lanes of LANE_BITS. Included for each pair.
 *
 * 64-bit lanes are doubles, with V_LOAD, V_STORE, V_SET, V_ADD, V_SUB, V_MIN, V_MAX, V_MUL, V_DIV
 * and V_IF_KNOWN(x, a, b), which is b in the lanes where x is NaN, and a elsewhere. Narrower ones
 * are integers, with V_COUNT_EQUAL in place of the last three: unsigned in 8 bits and else
 * signed, as SSE2 has minima for just those. Their sums wrap. V_COUNT_EQUAL(n, a, b) is n + 1 in
 * the lanes where a == b, and n elsewhere. */
#undef LANE
#undef VEC
#undef TARGET
#undef NAMED
#undef RAW
#undef PREFIX
#undef WHOLE
#undef SUFFIX
#undef ORDERED
#undef OP
#undef V_LOAD
#undef V_STORE
#undef V_SET
#undef V_ADD
#undef V_SUB
#undef V_MUL
#undef V_DIV
#undef V_IF_KNOWN
#undef V_MIN
#undef V_MAX
#undef V_COUNT_EQUAL

#ifndef LANES
#define PASTE_NOW(a, b) a##b
#define PASTE(a, b) PASTE_NOW(a, b)
#define LANES ((ptrdiff_t)(sizeof(VEC) / sizeof(LANE)))
#define RESTRICT __restrict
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
/* Plain loops over lanes, for the compiler to vectorise. GCC would first unroll them whole. */
#if defined(__GNUC__) && !defined(__clang__)
#define EACH(i, count) _Pragma("GCC unroll 1") for (int i = 0; i < (count); i++)
#define EACH_LANE _Pragma("GCC unroll 4") for (int lane = 0; lane < WIDTH; lane++)
#else
#define EACH(i, count) for (int i = 0; i < (count); i++)
#define EACH_LANE for (int lane = 0; lane < WIDTH; lane++)
#endif
/* The vectors that hold WIDTH lanes. */
#define EACH_PART for (int k = 0; k < WIDTH / LANES; k++)
#define X86(name, suffix) PASTE(PASTE(PREFIX, name), suffix)
#define APPLY(name, suffix, a, b) AS(VEC, X86(name, suffix)(AS(RAW, a), AS(RAW, b)))
#endif

#if LANE_BITS == 8
#define LANE uint8_t
#elif LANE_BITS == 16
#define LANE int16_t
#elif LANE_BITS == 32
#define LANE int32_t
#else
#define LANE double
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
#define V_MUL(a, b) ((a) * (b))
#define V_DIV(a, b) ((a) / (b))
#define V_IF_KNOWN(x, a, b) ((x) == (x) ? (a) : (b))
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
#elif LANE_BITS == 16
#define VEC int16x8_t
#define OP(name) name##_s16
#define V_COUNT_EQUAL(n, a, b) vsubq_s16(n, vreinterpretq_s16_u16(vceqq_s16(a, b)))
#else
#define VEC float64x2_t
#define OP(name) name##_f64
#define V_MUL(a, b) vmulq_f64(a, b)
#define V_DIV(a, b) vdivq_f64(a, b)
#define V_IF_KNOWN(x, a, b) vbslq_f64(vceqq_f64(x, x), a, b)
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
#define TARGET
#define NAMED(name) PASTE(name##_sse2_, LANE_BITS)
#define PREFIX _mm_
#define WHOLE 128
#elif LEVEL == LEVEL_AVX2
#define TARGET USING("avx2")
#define NAMED(name) PASTE(name##_avx2_, LANE_BITS)
#define PREFIX _mm256_
#define WHOLE 256
#else
#define TARGET USING("avx512f,avx512bw")
#define NAMED(name) PASTE(name##_avx512_, LANE_BITS)
#define PREFIX _mm512_
#define WHOLE 512
#endif

#if LANE_BITS == 64
#define RAW PASTE(PASTE(__m, WHOLE), d)
#define VEC RAW
#define SUFFIX _pd
#define ORDERED _pd
#define V_LOAD(from) X86(loadu, _pd)(from)
#define V_STORE(to, a) X86(storeu, _pd)(to, a)
#define V_SET(value) X86(set1, _pd)(value)
#define V_MUL(a, b) APPLY(mul, _pd, a, b)
#define V_DIV(a, b) APPLY(div, _pd, a, b)
#if LEVEL == LEVEL_SSE2
#define V_IF_KNOWN(x, a, b) \
    _mm_or_pd(_mm_and_pd(_mm_cmpord_pd(x, x), a), _mm_andnot_pd(_mm_cmpord_pd(x, x), b))
#elif LEVEL == LEVEL_AVX2
#define V_IF_KNOWN(x, a, b) _mm256_blendv_pd(b, a, _mm256_cmp_pd(x, x, _CMP_ORD_Q))
#else
#define V_IF_KNOWN(x, a, b) _mm512_mask_blend_pd(_mm512_cmp_pd_mask(x, x, _CMP_ORD_Q), b, a)
#endif
#else
#define RAW PASTE(PASTE(__m, WHOLE), i)
#if defined(__GNUC__)
/* Were VEC the intrinsics' type, GCC would hold each vector twice and run out of registers. */
typedef LANE NAMED(vector) __attribute__((vector_size(sizeof(RAW))));
#define VEC NAMED(vector)
#else
#define VEC RAW
#endif
#define SUFFIX PASTE(_epi, LANE_BITS)
#define V_LOAD(from) AS(VEC, X86(loadu_si, WHOLE)((const RAW *)(from)))
#define V_STORE(to, a) X86(storeu_si, WHOLE)((RAW *)(to), AS(RAW, a))
#if LANE_BITS == 8
#define ORDERED _epu8
#define V_SET(value) AS(VEC, X86(set1, SUFFIX)((char)(value)))
#else
#define ORDERED _epi16
#define V_SET(value) AS(VEC, X86(set1, SUFFIX)((short)(value)))
#endif
#if LEVEL == LEVEL_AVX512
#define V_COUNT_EQUAL(n, a, b) \
    V_SUB(n, X86(movm, SUFFIX)(X86(cmpeq, PASTE(SUFFIX, _mask))(AS(RAW, a), AS(RAW, b))))
#else
#define V_COUNT_EQUAL(n, a, b) V_SUB(n, APPLY(cmpeq, SUFFIX, a, b))
#endif
#endif
#define V_ADD(a, b) APPLY(add, SUFFIX, a, b)
#define V_SUB(a, b) APPLY(sub, SUFFIX, a, b)
#define V_MIN(a, b) APPLY(min, ORDERED, a, b)
#define V_MAX(a, b) APPLY(max, ORDERED, a, b)
#endif
