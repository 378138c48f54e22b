#ifdef IS_REAL
#include "cpu/kernels/vector.inc"

#include "cpu/kernels/lanes.inc"

WH_INLINE VEC FN(load_some)(const T *from, int64_t count)
{
    return count >= LANES ? FN(load)(from) : FN(load_part)(from, count);
}

/* The distances from row `x` to `count` rows of y. */
WH_INLINE void FN(measure)(const T *x, const T *y, int64_t width, T *out, const int count,
                           const bool squares)
{
    double totals[TOGETHER] = {0};
    for (int64_t first = 0; first < width; first += SPAN) {
        VEC sums[TOGETHER] = {0};
        for (int64_t k = first; k < wh_min64(first + SPAN, width); k += LANES)
#pragma GCC unroll 4
            for (int j = 0; j < count; j++) {
                VEC d =
                    FN(load_some)(x + k, width - k) - FN(load_some)(y + j * width + k, width - k);
                sums[j] += squares ? d * d : (VEC)((MASK)d & ~(MASK)(-(VEC){0}));
            }
#pragma GCC unroll 4
        for (int j = 0; j < count; j++)
            totals[j] += FN(total)(sums[j]);
    }
#pragma GCC unroll 4
    for (int j = 0; j < count; j++)
        out[j] = squares ? M(sqrt)((T)totals[j]) : (T)totals[j];
}

WH_INLINE VEC FN(pull)(VEC own, const T *other, int64_t count, T weight, const bool squares)
{
    VEC d = own - FN(load_some)(other, count);
    VEC sign = (VEC)(((MASK)d & (MASK)(-(VEC){0})) | (MASK)((VEC){0} + 1));
    return weight * (squares ? d : FN(choose)((d > 0) | (d < 0), sign, d));
}

/* One vector of a row's gradient. */
WH_INLINE void FN(pull_lanes)(const plan *p, int64_t row, int64_t k, int64_t count,
                              const bool squares)
{
    const T *y = (const T *)p->y + k;
    const T *w = (const T *)p->w + row * p->others;
    const VEC own = FN(load_some)((const T *)p->x + row * p->width + k, count);
    double totals[LANES] = {0};
    for (int64_t j = 0; j < p->others;) {
        const int64_t stop = wh_min64(j + SPAN, p->others);
        VEC even = {0};
        VEC odd = {0};
        for (; j + 2 <= stop; j += 2) {
            even += FN(pull)(own, y + j * p->width, count, w[j], squares);
            odd += FN(pull)(own, y + (j + 1) * p->width, count, w[j + 1], squares);
        }
        for (; j < stop; j++)
            even += FN(pull)(own, y + j * p->width, count, w[j], squares);
        for (int64_t lane = 0; lane < LANES; lane++)
            totals[lane] += even[lane] + odd[lane];
    }
    for (int64_t lane = 0; lane < wh_min64(count, LANES); lane++)
        ((T *)p->out)[row * p->width + k + lane] = (T)totals[lane];
}

WH_INLINE void FN(row)(const plan *p, int64_t row, const bool squares)
{
    for (int64_t k = 0; p->w && k < p->width; k += LANES)
        FN(pull_lanes)(p, row, k, p->width - k, squares);
    if (p->w)
        return;
    const T *x = (const T *)p->x + row * p->width;
    T *out = (T *)p->out + row * p->others;
    int64_t j = 0;
    for (; j + TOGETHER <= p->others; j += TOGETHER)
        FN(measure)(x, (const T *)p->y + j * p->width, p->width, out + j, TOGETHER, squares);
    for (; j < p->others; j++)
        FN(measure)(x, (const T *)p->y + j * p->width, p->width, out + j, 1, squares);
}

static void FN(rows)(void *args, int64_t begin, int64_t end)
{
    const plan p = *(const plan *)args;
    for (int64_t row = begin; row < end; row++)
        if (p.squares)
            FN(row)(&p, row, true);
        else
            FN(row)(&p, row, false);
}
#endif
