#ifdef IS_REAL
#include "cpu/kernels/vector.inc"

#include "cpu/kernels/lanes.inc"

/* The sum of each of four vectors' lanes, by the same steps for each. */
WH_INLINE void FN(totals)(const VEC *sums, T *totals)
{
    VEC pairs[] = {FN(fold)(sums[0], sums[1], LANES / 2), FN(fold)(sums[2], sums[3], LANES / 2)};
    if (LANES >= WAYS)
        pairs[0] = FN(fold)(pairs[0], pairs[1], (LANES + 3) / 4);
#pragma GCC unroll 4
    for (int half = LANES / 8; half > 0; half /= 2)
        pairs[0] = FN(fold)(pairs[0], pairs[0], half);
#pragma GCC unroll 4
    for (int way = 0; way < WAYS; way++)
        totals[way] = pairs[way / LANES][way % LANES];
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

WH_INLINE void FN(by_fours)(const plan *p, const batch *entries, const int64_t heads,
                            const int64_t width, const int64_t piece)
{
    const batch own = *entries;
    const int64_t *rows = own.rows;
    const int64_t *cols = own.cols;
    const int64_t count = own.count;
    T *out = (T *)p->out;
    const int64_t step = heads * width;
    const int64_t fetched = wh_min64(step * (int64_t)sizeof(T), MOST_FETCHED);
    const int64_t ahead = AHEAD * 128 / wh_max64(fetched, 128);
    const bool prefetch = p->prefetch;
    const int left_ways = p->left_ways;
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
        if (prefetch)
#pragma GCC unroll 4
            for (int way = 0; way < WAYS; way++)
                fetch(right + cols[k + ahead + way] * step, fetched);
        for (int way = 0; way < left_ways; way++)
            fetch(left + rows[k + ahead + way] * step, fetched);
        if (own.places)
            __builtin_prefetch(out + own.places[wh_min64(k + ahead, count - 1)] * heads, 1);
        bool one_row = width >= 4 * LANES && ((a[0] == a[1]) & (a[0] == a[2]) & (a[0] == a[3]));
        for (int64_t h = 0; h < heads; h++) {
            T totals[WAYS];
            if (one_row)
                FN(dots)((const T *[]){a[0], a[0], a[0], a[0]}, b, h * width, width, totals, 0);
            else
                FN(dots)(a, b, h * width, width, totals, piece);
            if (heads == 1 && k + WAYS <= count && !own.places)
                memcpy(out + own.first + k, totals, sizeof totals);
            else
#pragma GCC unroll 4
                for (int way = 0; way < WAYS; way++)
                    if (k + way < count)
                        out[place_of(&own, k + way) * heads + h] = totals[way];
        }
    }
}
#endif

WH_INLINE void FN(one_by_one)(const plan *p, const batch *entries, const int64_t heads,
                              const int64_t width)
{
    for (int64_t k = 0; k < entries->count; k++) {
        const T *a = (const T *)p->left + entries->rows[k] * heads * width;
        const T *b = (const T *)p->right + entries->cols[k] * heads * width;
        T *restrict out = (T *)p->out + place_of(entries, k) * heads;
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

static void FN(sample_long)(const plan *p, const batch *b)
{
    for (int64_t k = 0; k < b->count; k++)
        for (int64_t h = 0; h < p->heads; h++)
            ((T *)p->out)[place_of(b, k) * p->heads + h] = FN(long_dot)(
                (const T *)p->left + (b->rows[k] * p->heads + h) * p->width,
                (const T *)p->right + (b->cols[k] * p->heads + h) * p->width, p->width);
}

static void FN(sample)(const plan *p, const batch *b)
{
    const int64_t width = p->width;
#ifdef IS_REAL
    if (p->heads == 1 && width == LANES)
        FN(by_fours)(p, b, 1, LANES, 0);
    else if (p->heads == 1 && width == 2 * LANES)
        FN(by_fours)(p, b, 1, 2 * LANES, 0);
    else if (p->heads == 1 && width == 4 * LANES)
        FN(by_fours)(p, b, 1, 4 * LANES, 0);
    else if (p->heads == 1 && width >= LANES)
        FN(by_fours)(p, b, 1, width, 0);
    else if (width >= LANES)
        FN(by_fours)(p, b, p->heads, width, 0);
    else if (width == 2)
        FN(one_by_one)(p, b, p->heads, 2);
    else if (p->heads == 1 && width > 1 && 2 * width >= LANES)
        FN(by_fours)(p, b, 1, width, LANES / 2);
    else
#endif
        FN(one_by_one)(p, b, p->heads, width);
}
