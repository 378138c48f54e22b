#ifdef IS_REAL
#include "cpu/kernels/vector.inc"

#include "cpu/kernels/lanes.inc"

WH_INLINE void FN(products)(const plan *p, int64_t first, int64_t count, T *restrict products)
{
    typedef T quarter __attribute__((vector_size(16), aligned(sizeof(T)), may_alias));
    enum { RUN = 16 / sizeof(T), LINE = 4 * RUN };
    const int32_t *restrict cols = (const int32_t *)p->rows->cols + first;
    const T *restrict values = (const T *)p->values + first;
    const T *restrict x = p->dense;
    int64_t k = 0;
    for (; k + LINE <= count; k += LINE) {
        __builtin_prefetch(cols + k + AHEAD);
        __builtin_prefetch(values + k + AHEAD);
#pragma GCC unroll 4
        for (int at = 0; at < LINE; at += RUN) {
            quarter picked = {0};
#pragma GCC unroll 2
            for (int lane = 0; lane < RUN; lane += 2) {
                uint64_t pair;
                memcpy(&pair, cols + k + at + lane, sizeof pair);
                picked[lane] = x[(uint32_t)pair];
                picked[lane + 1] = x[pair >> 32];
            }
            *(quarter *)(products + k + at) = picked * *(const quarter *)(values + k + at);
        }
    }
    for (; k < count; k++)
        products[k] = values[k] * x[cols[k]];
    memset(products + count, 0, 2 * sizeof(VEC));
}

/* Entries [first, end), of which there are more than a block. */
static __attribute__((noinline)) T FN(long_row)(const plan *p, int64_t first, int64_t end)
{
    _Alignas(64) T products[BLOCK + 2 * LANES];
    double sum = 0;
    for (int64_t count = 0; first < end; first += count) {
        count = wh_min64(BLOCK, end - first);
        FN(products)(p, first, count, products);
        sum += FN(padded_sum)(products, count);
    }
    return (T)sum;
}

/* Returns the first long row, where it stops, or `end`. */
static int64_t FN(short_rows)(const plan *p, int64_t begin, int64_t end)
{
    const int64_t *restrict starts = p->rows->starts;
    const int32_t *restrict cols = p->rows->cols;
    const T *restrict values = p->values;
    const T *restrict x = p->dense;
    T *restrict out = p->out;
    for (int64_t row = begin, k = starts[begin]; row < end; row++) {
        const int64_t stop = starts[row + 1];
        if (stop - k > BLOCK)
            return row;
        T sum = 0;
        for (; k < stop; k++) {
            sum += values[k] * x[cols[k]];
            __asm__(""); /* keeps the compiler from vectorising so short a loop */
        }
        out[row] = sum;
    }
    return end;
}

void WH_PASTE(K(spmv_), SUFFIX)(const plan *p, int64_t begin, int64_t end)
{
    _Alignas(64) T products[BLOCK + 2 * LANES];
    const int64_t *restrict starts = p->rows->starts;
    T *restrict out = p->out;
    if (starts[p->rows->count] < SHORT_ROW * p->rows->count) {
        for (int64_t row = begin; (row = FN(short_rows)(p, row, end)) < end; row++)
            out[row] = FN(long_row)(p, starts[row], starts[row + 1]);
        return;
    }
    for (int64_t row = begin; row < end;) {
        int64_t first = starts[row];
        if (starts[row + 1] - first > BLOCK) {
            out[row] = FN(long_row)(p, first, starts[row + 1]);
            row++;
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
