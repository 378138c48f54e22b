#ifdef IS_REAL
#include "cpu/kernels/vector.inc"

#include "cpu/kernels/lanes.inc"

WH_INLINE T FN(largest)(const T *x, int64_t n, int64_t step)
{
    T best = -INFINITY;
    if (step == 1 && n >= LANES) {
        VEC lanes = FN(load)(x + n - LANES);
        for (int64_t k = 0; k + LANES < n; k += LANES)
            lanes = FN(choose)(FN(load)(x + k) > lanes, FN(load)(x + k), lanes);
        for (int64_t k = 0; k < LANES; k++)
            best = lanes[k] > best ? lanes[k] : best;
        return best;
    }
    for (int64_t k = 0; k < n; k++)
        best = x[k * step] > best ? x[k * step] : best;
    return best;
}

WH_INLINE T FN(sum)(const T *x, int64_t n, int64_t step)
{
    double sum = 0;
    int64_t k = 0;
    while (step == 1 && k + LANES <= n) {
        VEC lanes = {0};
        for (int64_t stop = wh_min64(n - LANES, k + 32 * LANES); k <= stop; k += LANES)
            lanes += FN(load)(x + k);
        sum += FN(total)(lanes);
    }
    for (; k < n; k++)
        sum += x[k * step];
    return (T)sum;
}

/* The two passes over a row of `n` elements, `step` apart: before the exponential, and after. */
WH_INLINE void FN(shift_line)(const T *restrict x, T *restrict y, int64_t n, int64_t step)
{
    T best = FN(largest)(x, n, step);
    for (int64_t k = 0; k < n; k++)
        y[k * step] = x[k * step] - best;
}

WH_INLINE void FN(finish_line)(wh_row_formula what, const T *restrict x, T *restrict y, int64_t n,
                               int64_t step)
{
    T sum = FN(sum)(what == WH_ROW_TOTALS ? x : y, n, step);
    for (int64_t k = 0; k < n; k++)
        y[k * step] = what == WH_SOFTMAX ? y[k * step] / sum : sum;
}

/* The same for a vector of heads. */
WH_INLINE void FN(shift_heads)(const T *x, T *y, int64_t n, int64_t step)
{
    VEC best = (VEC){0} - INFINITY;
    for (int64_t at = 0; at < n * step; at += step)
        best = FN(choose)(FN(load)(x + at) > best, FN(load)(x + at), best);
    for (int64_t at = 0; at < n * step; at += step)
        *(UNALIGNED *)(y + at) = FN(load)(x + at) - best;
}

WH_INLINE void FN(finish_heads)(wh_row_formula what, const T *x, T *y, int64_t n, int64_t step)
{
    /* Runs of terms are added with Kahan's compensation, so that a long row loses nothing. */
    VEC sum = {0};
    VEC lost = {0};
    for (int64_t at = 0; at < n * step;) {
        VEC run = lost;
        for (int64_t stop = wh_min64(at + 32 * step, n * step); at < stop; at += step)
            run += FN(load)((what == WH_ROW_TOTALS ? x : y) + at);
        lost = run - ((sum + run) - sum);
        lost = FN(choose)(lost * 0 == 0, lost, (VEC){0});
        sum += run;
    }
    for (int64_t at = 0; at < n * step; at += step)
        *(UNALIGNED *)(y + at) = what == WH_ROW_TOTALS ? sum : FN(load)(y + at) / sum;
}

static void FN(pass)(const plan *p, int64_t begin, int64_t end, bool finish)
{
    const int64_t inner = p->inner;
    for (int64_t row = begin; row < end; row++) {
        int64_t n = start_of(p, row + 1) - start_of(p, row);
        const T *x = (const T *)p->in + start_of(p, row) * inner;
        T *y = (T *)p->out + start_of(p, row) * inner;
        int64_t h = 0;
        for (; h + LANES <= inner; h += LANES)
            finish ? FN(finish_heads)(p->what, x + h, y + h, n, inner)
                   : FN(shift_heads)(x + h, y + h, n, inner);
        if (inner == 1)
            finish ? FN(finish_line)(p->what, x, y, n, 1) : FN(shift_line)(x, y, n, 1);
        for (; inner > 1 && h < inner; h++)
            finish ? FN(finish_line)(p->what, x + h, y + h, n, inner)
                   : FN(shift_line)(x + h, y + h, n, inner);
    }
}

static void FN(shifted_rows)(const plan *p, int64_t begin, int64_t end)
{
    if (p->what != WH_ROW_TOTALS) {
        T *y = (T *)p->out + start_of(p, begin) * p->inner;
        FN(pass)(p, begin, end, false);
        p->exp(y, y, y, y, (start_of(p, end) - start_of(p, begin)) * p->inner);
    }
    FN(pass)(p, begin, end, true);
}

/* Rows of uneven lengths, where each loop costs a wrong guess by the processor. Most need no shift
 * by their maximum: a row whose plain powers sum to a moderate number has lost nothing. Whole
 * vectors are read and written, and the next row writes over the excess. */
static void FN(uneven_rows)(const plan *p, int64_t begin, int64_t end)
{
    T powers[BLOCK + 2 * LANES];
    T results[BLOCK + 2 * LANES];
    const int64_t *starts = p->rows->starts;
    const int64_t first = starts[begin];
    const int64_t count = starts[end] - first;
    const T *x = (const T *)p->in + first;
    const bool totals = p->what == WH_ROW_TOTALS;
    if (totals)
        memcpy(powers, x, (size_t)count * sizeof(T));
    else
        p->exp(powers, x, x, x, count);
    memset(powers + count, 0, 2 * sizeof(VEC));

    for (int64_t row = begin; row < end; row++) {
        int64_t at = starts[row] - first;
        int64_t n = starts[row + 1] - starts[row];
        T sum = FN(padded_sum)(powers + at, n);
        if (__builtin_expect(!totals && !(sum + (T)(n == 0) > (T)0x1p-10 && sum < (T)0x1p60), 0)) {
            FN(shift_line)(x + at, results + at, n, 1);
            p->exp(results + at, results + at, results + at, results + at, n);
            FN(finish_line)(WH_SOFTMAX, x + at, results + at, n, 1);
            continue;
        }
        int64_t k = 0;
        do {
            for (int v = 0; v < 2; v++, k += LANES)
                *(UNALIGNED *)(results + at + k) =
                    totals ? (VEC){0} + sum : FN(load)(powers + at + k) / sum;
        } while (k < n);
    }
    memcpy((T *)p->out + first, results, (size_t)count * sizeof(T));
}

static void FN(rows)(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    begin = wh_csr_split(p->rows, begin, p->work);
    end = wh_csr_split(p->rows, end, p->work);
    for (int64_t stop = 0; begin < end; begin = stop) {
        stop = block_end(p, begin, end);
        if (p->inner == 1 && start_of(p, stop) - start_of(p, begin) <= BLOCK)
            FN(uneven_rows)(p, begin, stop);
        else
            FN(shifted_rows)(p, begin, stop);
    }
}
#endif
