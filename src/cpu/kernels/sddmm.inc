#ifdef IS_REAL
#include "cpu/kernels/vector.inc"

/* The sum of each of four vectors' lanes. */
WH_INLINE void FN(totals)(const VEC *sums, T *totals)
{
#if WH_VECTOR_BYTES == 32 && defined(__AVX2__)
    if (sizeof(T) == sizeof(float)) {
        __m256 pairs = _mm256_hadd_ps(_mm256_hadd_ps((__m256)sums[0], (__m256)sums[1]),
                                      _mm256_hadd_ps((__m256)sums[2], (__m256)sums[3]));
        _mm_storeu_ps((float *)totals,
                      _mm_add_ps(_mm256_castps256_ps128(pairs), _mm256_extractf128_ps(pairs, 1)));
        return;
    }
#endif
    for (int way = 0; way < WAYS; way++) {
        totals[way] = sums[way][0];
        for (int64_t lane = 1; lane < LANES; lane++)
            totals[way] += sums[way][lane];
    }
}

WH_INLINE void FN(dots)(const T *const *a, const T *const *b, int64_t first, int64_t width,
                        T *totals)
{
    VEC sums[WAYS] = {{0}};
    int64_t j = first;
    for (; j + LANES <= first + width; j += LANES)
        for (int way = 0; way < WAYS; way++)
            sums[way] += FN(load)(a[way] + j) * FN(load)(b[way] + j);
    if (width % LANES)
        for (int way = 0; way < WAYS; way++)
            sums[way] +=
                FN(load_part)(a[way] + j, width % LANES) * FN(load_part)(b[way] + j, width % LANES);
    FN(totals)(sums, totals);
}
#else
WH_INLINE void FN(dots)(const T *const *a, const T *const *b, int64_t first, int64_t width,
                        T *totals)
{
    for (int way = 0; way < WAYS; way++) {
        U sum = 0;
        for (int64_t j = first; j < first + width; j++)
            sum += (U)a[way][j] * (U)b[way][j];
        totals[way] = (T)sum;
    }
}
#endif

static void FN(sample)(const plan *p, const int64_t *rows, const int64_t *cols, int64_t count,
                       void *to)
{
    const int64_t heads = p->heads;
    const int64_t width = p->width;
    const int64_t step = heads * width;
    const int64_t prefetched = p->prefetched;
    const T *left = p->left;
    const T *right = p->right;
    T *out = to;
    for (int64_t k = 0; k < count; k += WAYS) {
        const T *a[WAYS];
        const T *b[WAYS];
        for (int way = 0; way < WAYS; way++) {
            int64_t entry = wh_min64(k + way, count - 1);
            a[way] = left + rows[entry] * step;
            b[way] = right + cols[entry] * step;
        }
        if (prefetched && k + AHEAD + WAYS <= count)
            for (int way = 0; way < WAYS; way++)
                for (int64_t line = 0; line < prefetched; line += 64)
                    __builtin_prefetch((const char *)(right + cols[k + AHEAD + way] * step) + line);
        for (int64_t h = 0; h < heads; h++) {
            T totals[WAYS];
            FN(dots)(a, b, h * width, width, totals);
            if (heads == 1 && k + WAYS <= count)
                memcpy(out + k, totals, sizeof totals);
            else
                for (int way = 0; way < WAYS && k + way < count; way++)
                    out[(k + way) * heads + h] = totals[way];
        }
    }
}
