#ifdef IS_REAL
#include "cpu/kernels/vector.inc"

#include "cpu/kernels/lanes.inc"

/* TILE vectors of one row, from column `first` on. Those that would pass its end overlap others. */
WH_INLINE void FN(tile)(const plan *p, int64_t row, int64_t first, const bool smallest)
{
    const int32_t *cols = p->rows->cols;
    const int64_t begin = p->rows->starts[row];
    const int64_t end = p->rows->starts[row + 1];
    const int64_t ahead = entries_ahead(p, end, p->width * (int64_t)sizeof(T));
    const T start = begin == end ? 0 : smallest ? INFINITY : -INFINITY;
    int64_t at[TILE];
    VEC best[TILE];
#pragma GCC unroll 4
    for (int v = 0; v < TILE; v++) {
        at[v] = wh_min64(first + v * LANES, p->width - LANES);
        best[v] = (VEC){0} + start;
    }
    for (int64_t k = begin; k < end; k++) {
        const T *in = (const T *)p->dense + cols[k] * p->width;
        const T *later = (const T *)p->dense + cols[k + ahead] * p->width;
        __builtin_prefetch(later + at[0]);
        __builtin_prefetch(later + at[TILE - 1]);
#pragma GCC unroll 4
        for (int v = 0; v < TILE; v++) {
            const VEC x = FN(load)(in + at[v]);
            const MASK is_nan = x != FN(load)(in + at[v]);
            best[v] = FN(choose)((smallest ? x < best[v] : x > best[v]) | is_nan, x, best[v]);
        }
    }
    T *out = (T *)p->out + target_of(p->rows, row) * p->width;
#pragma GCC unroll 4
    for (int v = 0; v < TILE; v++)
        if (p->stream)
            FN(stream)(out + at[v], best[v]);
        else
            *(UNALIGNED *)(out + at[v]) = best[v];
}

static void FN(rows)(void *args, int64_t begin, int64_t end)
{
    const extremes e = *(const extremes *)args;
    const plan *p = &e.product;
    end = wh_csr_split(p->rows, end, p->work);
    for (int64_t row = wh_csr_split(p->rows, begin, p->work); row < end; row++)
        for (int64_t first = 0; first < p->width; first += TILE * LANES)
            e.smallest ? FN(tile)(p, row, first, true) : FN(tile)(p, row, first, false);
    end_streaming();
}
#endif
