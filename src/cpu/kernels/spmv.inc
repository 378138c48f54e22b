#ifdef IS_REAL
#include "cpu/kernels/vector.inc"

#include "cpu/kernels/lanes.inc"

WH_INLINE void FN(products)(const plan *p, int64_t first, int64_t count, T *restrict products)
{
    typedef T quarter __attribute__((vector_size(16), aligned(sizeof(T)), may_alias));
    enum { RUN = 16 / sizeof(T) };
    const int32_t *restrict cols = (const int32_t *)p->rows->cols + first;
    const T *restrict values = (const T *)p->values + first;
    const T *restrict x = p->dense;
    int64_t k = 0;
#pragma GCC unroll 2
    for (; k + RUN <= count; k += RUN) {
        quarter picked;
#pragma GCC unroll 2
        for (int lane = 0; lane < RUN; lane += 2) {
            uint64_t pair;
            memcpy(&pair, cols + k + lane, sizeof pair);
            picked[lane] = x[(uint32_t)pair];
            picked[lane + 1] = x[pair >> 32];
        }
        *(quarter *)(products + k) = picked * *(const quarter *)(values + k);
    }
    for (; k < count; k++)
        products[k] = values[k] * x[cols[k]];
    memset(products + count, 0, 2 * sizeof(VEC));
}

void WH_PASTE(K(spmv_), SUFFIX)(const plan *p, int64_t begin, int64_t end)
{
    _Alignas(64) T products[BLOCK + 2 * LANES];
    const int64_t *restrict starts = p->rows->starts;
    T *restrict out = p->out;
    for (int64_t row = begin; row < end;) {
        int64_t first = starts[row];
        if (starts[row + 1] - first > BLOCK) {
            double sum = 0;
            for (int64_t count = 0; first < starts[row + 1]; first += count) {
                count = wh_min64(BLOCK, starts[row + 1] - first);
                FN(products)(p, first, count, products);
                sum += FN(padded_sum)(products, count);
            }
            out[row++] = (T)sum;
            continue;
        }
        int64_t stop = row + 1;
        for (int64_t step = 512; step > 0; step /= 2)
            stop += stop + step <= end && starts[stop + step] - first <= BLOCK ? step : 0;
        FN(products)(p, first, starts[stop] - first, products);
        for (; row < stop; row++)
            out[row] =
                FN(padded_sum)(products + (starts[row] - first), starts[row + 1] - starts[row]);
    }
}
#endif
