/* Any dtype, width and index size. */
static void FN(plain_rows)(const plan *p, int64_t begin, int64_t end)
{
    const wh_rows *r = p->rows;
    int64_t width = p->width;
    for (int64_t row = begin; row < end; row++) {
        T *restrict out = (T *)p->out + row * p->heads * width;
        memset(out, 0, (size_t)(p->heads * width) * sizeof(T));
        for (int64_t k = r->starts[row]; k < r->starts[row + 1]; k++) {
            const T *restrict in =
                (const T *)p->dense + wh_index_at(r->cols, r->wide, k) * p->heads * width;
            for (int64_t h = 0; h < p->heads; h++) {
                U value = (U)((const T *)p->values)[k * p->heads + h];
                for (int64_t j = h * width; j < (h + 1) * width; j++)
                    out[j] = (T)((U)out[j] + value * (U)in[j]);
            }
        }
    }
}

#ifndef IS_REAL
static void FN(rows)(const plan *p, int64_t begin, int64_t end)
{
    FN(plain_rows)(p, begin, end);
}
#else
#include "cpu/kernels/vector.inc"

/* Columns [first, first + span) of head `h`, held in `vectors` registers across each row. The
 * last vector ends with the span, and may overlap the one before it. A span below one vector
 * (`vectors` is 0) loads only its own lanes. Narrow tiles keep two sums, to hide latency. */
WH_INLINE void FN(tile)(const plan *p, int64_t begin, int64_t end, int64_t h, int64_t first,
                        int64_t span, const int vectors, const bool prefetch)
{
    const int count = vectors ? vectors : 1;
    const int ways = vectors <= 3 ? 2 : 1;
    const int64_t *restrict starts = p->rows->starts;
    const int32_t *restrict cols = p->rows->cols;
    const int64_t heads = p->heads;
    const int64_t step = heads * p->width;
    const int64_t last = vectors ? span - LANES : 0;
    const int64_t ahead = p->ahead;
    const int64_t final = starts[p->rows->count] - 1;
    const T *restrict values = (const T *)p->values + h;
    const T *restrict dense = (const T *)p->dense + h * p->width + first;
    T *restrict out = (T *)p->out + begin * step + h * p->width + first;

    int64_t k = starts[begin];
    for (int64_t row = begin; row < end; row++, out += step) {
        VEC sums[2][MAX_VECTORS] = {{{0}}};
        for (int64_t stop = starts[row + 1]; k < stop;)
#pragma GCC unroll 2
            for (int way = 0; way < ways && k < stop; way++, k++) {
                const T *in = dense + cols[k] * step;
                T value = values[k * heads];
                if (prefetch) {
                    const char *next =
                        (const char *)(dense + cols[wh_min64(k + ahead, final)] * step);
#pragma GCC unroll 8
                    for (int64_t line = 0; line < (int64_t)count * VECTOR_BYTES; line += 64)
                        __builtin_prefetch(next + line);
                }
#pragma GCC unroll 16
                for (int v = 0; v < count; v++)
                    sums[way][v] +=
                        value * (vectors ? FN(load)(in + (v == count - 1 ? last : v * LANES))
                                         : FN(load_part)(in, span));
            }
#pragma GCC unroll 16
        for (int v = 0; v < count; v++) {
            VEC sum = ways == 2 ? sums[0][v] + sums[1][v] : sums[0][v];
            if (vectors)
                *(UNALIGNED *)(out + (v == count - 1 ? last : v * LANES)) = sum;
            else
                FN(store_part)(out, sum, span);
        }
    }
}

static void FN(tile_of)(const plan *p, int64_t begin, int64_t end, int64_t h, int64_t first,
                        int64_t span)
{
#define CASE(vectors)                                                                              \
    case vectors:                                                                                  \
        if (p->ahead)                                                                              \
            FN(tile)(p, begin, end, h, first, span, vectors, true);                                \
        else                                                                                       \
            FN(tile)(p, begin, end, h, first, span, vectors, false);                               \
        break;
    switch (span < LANES ? 0 : wh_ceil_div(span, LANES)) {
        CASE(0) CASE(1) CASE(2) CASE(3) CASE(4) CASE(5) CASE(6) CASE(7) default : CASE(8)
    }
}

static void FN(dot_rows)(const plan *p, int64_t begin, int64_t end)
{
    const int64_t *restrict starts = p->rows->starts;
    const int32_t *restrict cols = p->rows->cols;
    const T *restrict values = p->values;
    const T *restrict in = p->dense;
    for (int64_t row = begin, k = starts[begin]; row < end; row++) {
        T sums[4] = {0};
        int64_t stop = starts[row + 1];
        for (; k + 4 <= stop; k += 4)
            for (int way = 0; way < 4; way++)
                sums[way] += values[k + way] * in[cols[k + way]];
        for (; k < stop; k++)
            sums[0] += values[k] * in[cols[k]];
        ((T *)p->out)[row] = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    }
}

static void FN(rows)(const plan *p, int64_t begin, int64_t end)
{
    if (p->rows->wide) {
        FN(plain_rows)(p, begin, end);
        return;
    }
    if (p->heads * p->width == 1) {
        FN(dot_rows)(p, begin, end);
        return;
    }
    /* Several tiles share each small group of rows, while its operands are in cache. */
    int64_t full = MAX_VECTORS * LANES;
    int64_t group = p->heads > 1 || p->width > full ? GROUP_ROWS : end - begin;
    for (; begin < end; begin += group)
        for (int64_t h = 0; h < p->heads; h++)
            for (int64_t first = 0, span = 0; first < p->width; first += span) {
                span = p->width - first;
                span = span <= full ? span : (span < full + 2 * LANES ? full / 2 : full);
                FN(tile_of)(p, begin, wh_min64(begin + group, end), h, first, span);
            }
}
#endif

static void FN(reorder)(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    const wh_rows *r = p->rows;
    const T *restrict in = p->values;
    T *restrict out = p->out;
    if (p->heads == 1)
        for (int64_t k = begin; k < end; k++)
            out[k] = in[wh_index_at(r->order, r->wide, k)];
    else
        for (int64_t k = begin; k < end; k++)
            memcpy(out + k * p->heads, in + wh_index_at(r->order, r->wide, k) * p->heads,
                   (size_t)p->heads * sizeof(T));
}
