/* Reduces the rows of operand 0 by sorted ids, in the wh_scatter_mode attr[0]. With the result and
 * its gradient as two more operands, it gives the gradient in those rows instead. A task takes the
 * segments that start among its rows. Ids that are not sorted give wrong numbers, but do no harm.
 */
#ifndef TEMPLATE
#include "cpu/kernels/streaming.h"
#include "wherry/index.h"

enum { PIECE = 128, COLUMNS = 512, WAYS = 4, AHEAD = 4096 };

typedef struct {
    const void *data, *ids, *best, *g;
    void *out;
    int64_t rows, width, segments;
    wh_scatter_mode mode;
    bool wide, streamed;
} plan;

WH_INLINE int64_t id_of(const plan *p, int64_t row)
{
    return wh_min64(wh_max64(wh_index_at(p->ids, p->wide, row), 0), p->segments - 1);
}

/* The first row after `row` that has another id, or else `end`. */
WH_INLINE int64_t segment_end(const plan *p, int64_t row, int64_t end)
{
    const int64_t id = wh_index_at(p->ids, p->wide, row);
    row++;
    while (row < end && wh_index_at(p->ids, p->wide, row) == id)
        row++;
    return row;
}

#define TEMPLATE "cpu/kernels/fused/segments.c"
#include "cpu/kernels/each_dtype.inc"

wh_status K(segments)(const wh_call *call)
{
    const wh_tensor *data = call->in[0];
    const wh_tensor *out = call->out[0];
    const bool backward = call->in_count == 4;
    const bool single = out->dtype == WH_FLOAT32;
    plan p = {.data = data->storage ? wh_data(data) : NULL,
              .ids = wh_data(call->in[1]),
              .best = backward && call->in[2]->storage ? wh_data(call->in[2]) : NULL,
              .g = backward ? wh_data(call->in[3]) : NULL,
              .out = wh_data(out),
              .rows = data->shape[0],
              .width = wh_extent(data, 1, data->rank),
              .segments = (backward ? call->in[3] : out)->shape[0],
              .mode = (wh_scatter_mode)call->attr[0],
              .wide = call->in[1]->dtype == WH_INT64};
    const int64_t pitch = p.width * (int64_t)wh_dtype_size(out->dtype);
    p.streamed = p.rows * pitch > STREAMED_BYTES && ((uintptr_t)p.out | (uintptr_t)pitch) % 64 == 0;
    if (p.rows == 0 || p.segments == 0 || p.width == 0)
        memset(p.out, 0, (size_t)(out->shape[0] * pitch));
    else if (backward)
        wh_parallel_for(p.rows, wh_grain(p.width + 2), single ? spread_f32 : spread_f64, &p);
    else
        wh_parallel_for(p.rows, wh_grain(p.width + 2), single ? reduce_f32 : reduce_f64, &p);
    return WH_OK;
}

#elif defined(IS_REAL)
#include "cpu/kernels/vector.inc"

typedef __typeof__((VEC){0} < (VEC){0}) FN(mask);

WH_INLINE T FN(combine)(T old, T value, const wh_scatter_mode mode)
{
    if (mode < WH_SCATTER_MAX)
        return old + value;
    T best = (mode == WH_SCATTER_MAX ? value > old : value < old) ? value : old;
    return IS_NAN(value) ? value : best;
}

WH_INLINE VEC FN(combine_lanes)(VEC old, VEC value, const wh_scatter_mode mode)
{
    if (mode < WH_SCATTER_MAX)
        return old + value;
    /* NOLINTNEXTLINE(misc-redundant-expression): a test for NaN */
    FN(mask) wins = (mode == WH_SCATTER_MAX ? value > old : value < old) | (value != value);
    return (VEC)((wins & (FN(mask))value) | (~wins & (FN(mask))old));
}

WH_INLINE void FN(fold_vectors)(T *to, const T *from, int64_t rows, int64_t pitch, const int ways,
                                const wh_scatter_mode mode)
{
    VEC folded[WAYS];
#pragma GCC unroll 4
    for (int way = 0; way < ways; way++)
        folded[way] = mode < WH_SCATTER_MAX ? (VEC){0} : FN(load)(from + way * LANES);
    for (int64_t i = 0; i < rows; i++, from += pitch)
#pragma GCC unroll 4
        for (int way = 0; way < ways; way++) {
            if (way * VECTOR_BYTES % 64 == 0)
                __builtin_prefetch((const char *)(from + way * LANES) + 2 * (int64_t)AHEAD, 0, 2);
            folded[way] = FN(combine_lanes)(folded[way], FN(load)(from + way * LANES), mode);
        }
#pragma GCC unroll 4
    for (int way = 0; way < ways; way++)
        *(UNALIGNED *)(to + way * LANES) = folded[way];
}

/* Combines a few rows, in order. The last vector may overlap the one before it. */
WH_INLINE void FN(fold)(T *to, const T *from, int64_t rows, int64_t columns, int64_t pitch,
                        const wh_scatter_mode mode)
{
    int64_t j = 0;
    for (; j + WAYS * LANES <= columns; j += WAYS * LANES)
        FN(fold_vectors)(to + j, from + j, rows, pitch, WAYS, mode);
    for (; j < columns && columns >= LANES; j += LANES) {
        j = wh_min64(j, columns - LANES);
        FN(fold_vectors)(to + j, from + j, rows, pitch, 1, mode);
    }
    for (; j < columns; j++) {
        T folded = mode < WH_SCATTER_MAX ? 0 : from[j];
        for (int64_t i = 0; i < rows; i++)
            folded = FN(combine)(folded, from[i * pitch + j], mode);
        to[j] = folded;
    }
}

/* A long segment is folded in pieces, whose sums are added in double precision. */
WH_INLINE void FN(fold_long)(T *to, const T *from, int64_t rows, int64_t width,
                             const wh_scatter_mode mode)
{
    double totals[COLUMNS];
    T piece[COLUMNS];
    for (int64_t left = 0; left < width; left += COLUMNS) {
        const int64_t columns = wh_min64(COLUMNS, width - left);
        for (int64_t top = 0; top < rows; top += PIECE) {
            FN(fold)
            (piece, from + top * width + left, wh_min64(PIECE, rows - top), columns, width, mode);
            for (int64_t j = 0; j < columns; j++)
                totals[j] = top == 0                ? piece[j]
                            : mode < WH_SCATTER_MAX ? totals[j] + piece[j]
                                                    : FN(combine)((T)totals[j], piece[j], mode);
        }
        for (int64_t j = 0; j < columns; j++)
            to[left + j] = (T)totals[j];
    }
}

WH_INLINE void FN(reduce_with)(const plan *shared, int64_t begin, int64_t end,
                               const wh_scatter_mode mode)
{
    const plan p = *shared;
    int64_t row = begin ? segment_end(&p, begin - 1, end) : 0;
    int64_t done = row ? id_of(&p, row - 1) + 1 : 0;
    for (int64_t stop = 0; row < end; row = stop) {
        const int64_t id = id_of(&p, row);
        const T *from = (const T *)p.data + row * p.width;
        T *to = (T *)p.out + id * p.width;
        if (id > done)
            memset((T *)p.out + done * p.width, 0, (size_t)((id - done) * p.width) * sizeof(T));
        done = id + 1;
        stop = segment_end(&p, row, p.rows);
        if (stop - row > PIECE)
            FN(fold_long)(to, from, stop - row, p.width, mode);
        else if (p.width == 1)
            FN(fold)(to, from, stop - row, 1, 1, mode);
        else
            FN(fold)(to, from, stop - row, p.width, p.width, mode);
        if (p.mode == WH_SCATTER_MEAN && p.width == 1)
            *to /= (T)(stop - row);
        else if (p.mode == WH_SCATTER_MEAN)
            for (int64_t j = 0; j < p.width; j++)
                to[j] /= (T)(stop - row);
    }
}

static void FN(reduce)(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    if (p->mode == WH_SCATTER_MAX)
        FN(reduce_with)(p, begin, end, WH_SCATTER_MAX);
    else if (p->mode == WH_SCATTER_MIN)
        FN(reduce_with)(p, begin, end, WH_SCATTER_MIN);
    else
        FN(reduce_with)(p, begin, end, WH_SCATTER_ADD);
}

/* One row's gradient: that of its segment over `count`, or where the row holds the extreme. */
WH_INLINE void FN(spread_row)(const plan *p, int64_t row, int64_t id, T count, const bool mean)
{
    T *to = (T *)p->out + row * p->width;
    const T *g = (const T *)p->g + id * p->width;
    const T *x = mean ? g : (const T *)p->data + row * p->width;
    const T *best = mean ? g : (const T *)p->best + id * p->width;
    int64_t j = 0;
    for (; j + LANES <= p->width; j += LANES) {
        if (!mean)
            __builtin_prefetch((const char *)(x + j) + AHEAD);
        VEC v = mean ? FN(load)(g + j) / count
                     : (VEC)((FN(load)(x + j) == FN(load)(best + j)) & (FN(mask))FN(load)(g + j));
        if (p->streamed)
            FN(stream)(to + j, v);
        else
            *(UNALIGNED *)(to + j) = v;
    }
    for (int lane = 0; lane < LANES - 1 && j < p->width; lane++, j++) {
        const T choices[] = {0, mean ? g[j] / count : g[j]}; /* a branch would be mispredicted */
        to[j] = choices[mean || x[j] == best[j]];
    }
}

static void FN(spread)(void *args, int64_t begin, int64_t end)
{
    const plan p = *(const plan *)args;
    if (p.mode != WH_SCATTER_MEAN)
        for (int64_t row = begin; row < end; row++)
            FN(spread_row)(&p, row, id_of(&p, row), 1, false);
    else
        for (int64_t row = begin ? segment_end(&p, begin - 1, end) : 0; row < end;)
            for (int64_t first = row, stop = segment_end(&p, row, p.rows); row < stop; row++)
                FN(spread_row)(&p, row, id_of(&p, first), (T)(stop - first), true);
    if (p.streamed)
        end_streaming();
}
#endif
