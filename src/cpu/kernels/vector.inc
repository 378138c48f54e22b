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

/* Reads only `count` elements; the other lanes are zero. */
WH_INLINE VEC FN(load_part)(const T *from, int64_t count)
{
#ifdef __AVX2__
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

/* A masked store is slow on AMD processors, so this stores by powers of two. */
WH_INLINE void FN(store_part)(T *to, VEC v, int64_t count)
{
    T lanes[LANES];
    *(UNALIGNED *)lanes = v;
    int64_t done = 0;
#pragma GCC unroll 8
    for (int64_t piece = LANES; piece > 0; piece /= 2)
        if (count & piece) {
            memcpy(to + done, lanes + done, (size_t)piece * sizeof(T));
            done += piece;
        }
}
