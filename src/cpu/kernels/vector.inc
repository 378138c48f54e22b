/* The instruction set's vector of a real T, and loads and stores of its first lanes. */
#ifdef __AVX2__
#include <immintrin.h>
#endif

#undef VEC
#undef UNALIGNED
#undef LANES
#define UNALIGNED FN(unaligned)
#define VEC FN(vector)
#define LANES ((int64_t)(VECTOR_BYTES / sizeof(T)))

typedef T VEC __attribute__((vector_size(VECTOR_BYTES)));
typedef T UNALIGNED __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(T)), may_alias));

WH_INLINE VEC FN(load)(const T *from)
{
    return *(const UNALIGNED *)from;
}

/* Reads only `count` elements, from 0 to LANES; the other lanes are zero. */
WH_INLINE VEC FN(load_part)(const T *from, int64_t count)
{
#if defined(__AVX512F__)
    return (VEC)_mm512_maskz_loadu_ps((__mmask16)((1U << count * sizeof(T) / 4) - 1), from);
#elif defined(__AVX2__) && WH_VECTOR_BYTES == 32
    __m256i words = _mm256_set1_epi32((int)(count * (int64_t)sizeof(T) / 4));
    __m256i mask = _mm256_cmpgt_epi32(words, _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
    return (VEC)_mm256_maskload_ps((const float *)from, mask);
#else
    VEC v = {0};
    for (int64_t i = 0; i < LANES; i++)
        v[i] = i < count ? from[i] : 0;
    return v;
#endif
}

/* Writes `count` elements, fewer than a vector's. A masked store is slow on AMD processors, so
 * this stores two pieces that may overlap. */
WH_INLINE void FN(store_part)(T *to, VEC v, int64_t count)
{
    T lanes[LANES];
    *(UNALIGNED *)lanes = v;
#pragma GCC unroll 8
    for (int64_t piece = LANES / 2; piece > 0; piece /= 2)
        if (count >= piece) {
            memcpy(to, lanes, (size_t)piece * sizeof(T));
            memcpy(to + count - piece, lanes + count - piece, (size_t)piece * sizeof(T));
            return;
        }
}

/* The first `piece` and the last `piece` of `count` elements, side by side. A masked load is slow
 * on some processors; where lanes are independent, this replaces it for any count from `piece` to
 * twice that. */
WH_INLINE VEC FN(load_ends)(const T *from, int64_t count, const int64_t piece)
{
    const T *last = from + count - piece;
#if defined(__AVX2__) && WH_VECTOR_BYTES == 32
    if (piece * sizeof(T) == 16)
        return (VEC)_mm256_loadu2_m128((const float *)last, (const float *)from);
    if (piece * sizeof(T) == 8)
        return (VEC)_mm256_zextps128_ps256(
            _mm_loadh_pi(_mm_castsi128_ps(_mm_loadu_si64(from)), (const __m64 *)last));
#endif
    VEC v = {0};
#pragma GCC unroll 8
    for (int64_t i = 0; i < piece; i++) {
        v[i] = from[i];
        v[piece + i] = last[i];
    }
    return v;
}

WH_INLINE void FN(store_ends)(T *to, VEC v, int64_t count, const int64_t piece)
{
    memcpy(to, &v, (size_t)piece * sizeof(T));
    memcpy(to + count - piece, (const T *)&v + piece, (size_t)piece * sizeof(T));
}

/* A non-temporal store to an aligned address, if the ISA has one; see end_streaming. */
WH_INLINE void FN(stream)(T *to, VEC v)
{
#if defined(__AVX512F__)
    _mm512_stream_ps((float *)to, (__m512)v);
#elif WH_VECTOR_BYTES == 64
    if ((uintptr_t)to % VECTOR_BYTES) /* faults as AVX-512 would */
        __builtin_trap();
    *(UNALIGNED *)to = v;
#elif defined(__AVX2__)
    _mm256_stream_ps((float *)to, (__m256)v);
#else
    *(UNALIGNED *)to = v;
#endif
}
