#ifdef IS_REAL
#include "cpu/kernels/vector.inc"

#include "cpu/kernels/lanes.inc"

/* The sum of each of four vectors' lanes. */
WH_INLINE void FN(totals)(const VEC *sums, T *totals)
{
#if WH_VECTOR_BYTES == 32 && defined(__AVX2__)
    if (sizeof(T) == sizeof(float)) {
        __m128 h[WAYS];
#pragma GCC unroll 4
        for (int way = 0; way < WAYS; way++)
            h[way] = _mm256_castps256_ps128((__m256)sums[way]) +
                     _mm256_extractf128_ps((__m256)sums[way], 1);
        __m128 first = _mm_unpacklo_ps(h[0], h[1]) + _mm_unpackhi_ps(h[0], h[1]);
        __m128 second = _mm_unpacklo_ps(h[2], h[3]) + _mm_unpackhi_ps(h[2], h[3]);
        _mm_storeu_ps((float *)totals, _mm_movelh_ps(first, second) + _mm_movehl_ps(second, first));
        return;
    }
#endif
#pragma GCC unroll 4
    for (int way = 0; way < WAYS; way++)
        totals[way] = FN(total)(sums[way]);
}

/* A last, partial vector overlaps what came before it, and the products that repeat are masked. A
 * `piece` is for rows narrower than a vector; see load_ends. */
WH_INLINE void FN(dots)(const T *const *a, const T *const *b, int64_t first, int64_t width,
                        T *totals, const int64_t piece)
{
    VEC sums[WAYS] = {{0}};
    if (piece) {
        MASK fresh = FN(first_lanes)(piece) | ~FN(first_lanes)(3 * piece - width);
#pragma GCC unroll 4
        for (int way = 0; way < WAYS; way++)
            sums[way] = (VEC)((MASK)(FN(load_ends)(a[way] + first, width, piece) *
                                     FN(load_ends)(b[way] + first, width, piece)) &
                              fresh);
    }
    for (int64_t j = first; !piece && j + LANES <= first + width; j += LANES)
#pragma GCC unroll 4
        for (int way = 0; way < WAYS; way++)
            sums[way] += FN(load)(a[way] + j) * FN(load)(b[way] + j);
    if (!piece && width % LANES) {
#pragma GCC unroll 4
        for (int way = 0; way < WAYS; way++)
            sums[way] += (VEC)((MASK)(FN(load)(a[way] + first + width - LANES) *
                                      FN(load)(b[way] + first + width - LANES)) &
                               ~FN(first_lanes)(LANES - (int64_t)((uint64_t)width % LANES)));
    }
    FN(totals)(sums, totals);
}

/* `rows` and `cols` are padded past `count` with valid indices. */
WH_INLINE void FN(by_fours)(const plan *p, const int64_t *rows, const int64_t *cols, int64_t count,
                            T *out, const int64_t heads, const int64_t width, const int64_t piece)
{
    const int64_t step = heads * width;
    const int64_t prefetched = p->prefetched;
    const int64_t ahead = prefetched <= 128 ? AHEAD : AHEAD / 2;
    const T *left = p->left;
    const T *right = p->right;
    for (int64_t k = 0; k < count; k += WAYS) {
        const T *a[WAYS];
        const T *b[WAYS];
#pragma GCC unroll 4
        for (int way = 0; way < WAYS; way++) {
            a[way] = left + rows[k + way] * step;
            b[way] = right + cols[k + way] * step;
        }
        for (int64_t line = 0; line < prefetched; line += 64)
#pragma GCC unroll 4
            for (int way = 0; way < WAYS; way++)
                __builtin_prefetch((const char *)(right + cols[k + ahead + way] * step) + line);
        bool one_row = width >= 4 * LANES && ((a[0] == a[1]) & (a[0] == a[2]) & (a[0] == a[3]));
        for (int64_t h = 0; h < heads; h++) {
            T totals[WAYS];
            if (one_row)
                FN(dots)((const T *[]){a[0], a[0], a[0], a[0]}, b, h * width, width, totals, 0);
            else
                FN(dots)(a, b, h * width, width, totals, piece);
            if (heads == 1 && k + WAYS <= count)
                memcpy(out + k, totals, sizeof totals);
            else
                for (int way = 0; way < WAYS && k + way < count; way++)
                    out[(k + way) * heads + h] = totals[way];
        }
    }
}
#endif

WH_INLINE void FN(one_by_one)(const plan *p, const int64_t *rows, const int64_t *cols,
                              int64_t count, T *restrict out, const int64_t heads,
                              const int64_t width)
{
    for (int64_t k = 0; k < count; k++, out += heads) {
        const T *a = (const T *)p->left + rows[k] * heads * width;
        const T *b = (const T *)p->right + cols[k] * heads * width;
        for (int64_t h = 0; h < heads; h++) {
            U sum = 0;
            for (int64_t j = 0; j < width; j++)
                sum += (U)a[h * width + j] * (U)b[h * width + j];
            out[h] = (T)sum;
        }
    }
}

/* A dot product too long for one run of additions goes in pieces. */
static T FN(long_dot)(const T *a, const T *b, int64_t width)
{
    ACC total = 0;
    int64_t j = 0;
#ifdef IS_REAL
    while (j + WAYS * LANES <= width) {
        VEC sums[WAYS] = {{0}};
        for (int64_t stop = wh_min64(width - WAYS * LANES + 1, j + WH_SHORT_SUM); j < stop;)
#pragma GCC unroll 4
            for (int way = 0; way < WAYS; way++, j += LANES)
                sums[way] += FN(load)(a + j) * FN(load)(b + j);
        total += FN(total)((sums[0] + sums[1]) + (sums[2] + sums[3]));
    }
#endif
    for (; j < width; j++)
        total += (U)a[j] * (U)b[j];
    return (T)total;
}

static void FN(sample_long)(const plan *p, const int64_t *rows, const int64_t *cols, int64_t count,
                            void *to)
{
    T *out = to;
    for (int64_t k = 0; k < count; k++)
        for (int64_t h = 0; h < p->heads; h++)
            *out++ =
                FN(long_dot)((const T *)p->left + (rows[k] * p->heads + h) * p->width,
                             (const T *)p->right + (cols[k] * p->heads + h) * p->width, p->width);
}

static void FN(sample)(const plan *p, const int64_t *rows, const int64_t *cols, int64_t count,
                       void *out)
{
    const int64_t width = p->width;
#ifdef IS_REAL
    if (p->heads == 1 && width == LANES)
        FN(by_fours)(p, rows, cols, count, out, 1, LANES, 0);
    else if (p->heads == 1 && width == 2 * LANES)
        FN(by_fours)(p, rows, cols, count, out, 1, 2 * LANES, 0);
    else if (p->heads == 1 && width >= LANES)
        FN(by_fours)(p, rows, cols, count, out, 1, width, 0);
    else if (width >= LANES)
        FN(by_fours)(p, rows, cols, count, out, p->heads, width, 0);
    else if (width == 2)
        FN(one_by_one)(p, rows, cols, count, out, p->heads, 2);
    else if (p->heads == 1 && width > 1 && 2 * width >= LANES)
        FN(by_fours)(p, rows, cols, count, out, 1, width, LANES / 2);
    else
#endif
        FN(one_by_one)(p, rows, cols, count, out, p->heads, width);
}
