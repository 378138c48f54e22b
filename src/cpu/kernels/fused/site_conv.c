/* The primitives site_conv and, with a variant, site_conv_weight. Neither gathers the values: a
 * tile of a product, held in registers, reads its rows where they lie.
 *
 * The columns are cut into panels of 1, 2 or WIDEST vectors. The result is summed for a block of
 * rows and a panel at a time, tap by tap, so it does not depend on the blocks. */
#ifndef TEMPLATE
#include "base/alloc.h"
#include "cpu/kernels/kernels.h"
#include "pattern/rule_book.h"

enum { WIDEST = VECTOR_BYTES == 64 ? 4 : 2, MOST_ROWS = 8, BLOCK_VECTORS = 49152 / VECTOR_BYTES };

/* The weight's gradient multiplies PIECE pairs at once, and sums each part's pieces in turn. */
enum { PIECE = 96, FEWEST_PIECES = 8, MOST_PIECES = 512, PARTS = 128 };

typedef struct {
    const wh_rule_book *book;
    bool backwards;
    const wh_tensor *x, *other, *out;
    int64_t depth, columns, vectors; /* the channels of `x`; the result's, and in whole vectors */
    void *matrices;                  /* of each tap, by panels; or of each part, by rows */
    int64_t part_pairs, *first_parts;
} plan;

static int panel_width(int64_t vectors_left)
{
    return vectors_left >= WIDEST ? WIDEST : vectors_left >= 2 ? 2 : 1;
}

WH_INLINE int tile_rows(const int width)
{
    return width == WIDEST ? 6 : MOST_ROWS;
}

#define BY_PANEL_WIDTH(width, function, ...)                                                       \
    ((width) == WIDEST ? function(__VA_ARGS__, WIDEST)                                             \
     : (width) == 2    ? function(__VA_ARGS__, 2)                                                  \
                       : function(__VA_ARGS__, 1))

#define TEMPLATE "cpu/kernels/fused/site_conv.c"
#include "cpu/kernels/each_dtype.inc"

static wh_status convolve(plan *p, bool single)
{
    int64_t taps = p->book->taps;
    int64_t rows = p->out->shape[0];
    if (!(p->matrices = wh_alloc(taps * p->depth * p->vectors, VECTOR_BYTES)))
        return WH_ERR_MEMORY;
    wh_parallel_for(taps, wh_grain(p->depth * p->columns), single ? pack_f32 : pack_f64, p);
    int64_t row_cost = taps * (1 + p->depth * p->vectors / 8);
    wh_parallel_for(rows, wh_max64(wh_grain(row_cost), 96), single ? blocks_f32 : blocks_f64, p);
    return WH_OK;
}

static wh_status find_weight(plan *p, bool single)
{
    const wh_rule_book *book = p->book;
    int64_t pieces = book->starts[book->taps] / PIECE / PARTS;
    p->part_pairs = PIECE * wh_min64(wh_max64(pieces, FEWEST_PIECES), MOST_PIECES);
    if (!(p->first_parts = wh_alloc(book->taps + 1, sizeof *p->first_parts)))
        return WH_ERR_MEMORY;
    int64_t parts = p->first_parts[0] = 0;
    for (int64_t tap = 0; tap < book->taps; tap++)
        p->first_parts[tap + 1] = parts +=
            wh_ceil_div(book->starts[tap + 1] - book->starts[tap], p->part_pairs);
    if (!(p->matrices = wh_alloc(parts * p->depth * p->vectors, VECTOR_BYTES)))
        return WH_ERR_MEMORY;
    int64_t part_cost = book->starts[book->taps] / wh_max64(parts, 1) * p->depth * p->vectors / 4;
    wh_parallel_for(parts, wh_grain(part_cost), single ? parts_f32 : parts_f64, p);
    wh_parallel_for(book->taps * p->depth, wh_grain(p->columns * (1 + parts / book->taps)),
                    single ? add_parts_f32 : add_parts_f64, p);
    return WH_OK;
}

wh_status K(site_conv)(const wh_call *call)
{
    wh_tensor *const *in = call->in;
    const wh_tensor *out = call->out[0];
    if (wh_elements(out) == 0)
        return WH_OK;
    wh_rule_book *book = wh_rule_book_of(in[2]->pattern, in[3]->pattern, call->attr + 1);
    if (!book)
        return wh_failure();
    plan p = {book, call->attr[call->attr_count - 1], in[0], in[1], out, .depth = in[0]->shape[1]};
    p.columns = out->shape[out->rank - 1];
    p.vectors = wh_ceil_div(p.columns, VECTOR_BYTES / (int64_t)wh_dtype_size(out->dtype));
    wh_status status = (call->variant ? find_weight : convolve)(&p, out->dtype == WH_FLOAT32);
    wh_free(p.matrices);
    wh_free(p.first_parts);
    wh_object_release(book);
    return status;
}

#elif defined(IS_REAL)
#include "cpu/kernels/vector.inc"

/* sums[i] = the sum over k of a[i][k] times row k of `panel`; with `offsets`, of a[i][offsets[k]].
 */
WH_INLINE void FN(tile)(const T *const *a, const int64_t *offsets, const UNALIGNED *panel,
                        int64_t depth, VEC sums[][WIDEST], const int width)
{
#pragma GCC unroll 32
    for (int i = 0; i < tile_rows(width) * width; i++)
        sums[i / width][i % width] = (VEC){0};
    for (int64_t k = 0; k < depth; k++, panel += width)
#pragma GCC unroll 32
        for (int i = 0; i < tile_rows(width) * width; i++)
            sums[i / width][i % width] += a[i / width][offsets ? offsets[k] : k] * panel[i % width];
}

/* Reads `count` elements, or a panel's width if that is less, and pads them with zeros. */
WH_INLINE void FN(load_row)(UNALIGNED *to, const T *from, int64_t count, const int width)
{
#pragma GCC unroll 4
    for (int v = 0; v < width; v++, count -= LANES, from += LANES)
        to[v] = v < width - 1 || count >= LANES ? FN(load)(from) : FN(load_part)(from, count);
}

static void FN(pack)(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    const int64_t *strides = p->other->strides;
    UNALIGNED *to = (UNALIGNED *)p->matrices + begin * p->depth * p->vectors;
    for (int64_t tap = begin; tap < end; tap++)
        for (int64_t v = 0, width = 0; v < p->vectors; v += width) {
            width = panel_width(p->vectors - v);
            int64_t count = wh_min64(p->columns - v * LANES, width * LANES);
            for (int64_t k = 0; k < p->depth; k++, to += width) {
                const T *from = (const T *)wh_data(p->other) + tap * strides[0] + k * strides[1];
                to[width - 1] = (VEC){0};
                for (int64_t j = 0; j < count; j++)
                    ((T *)to)[j] = from[(v * LANES + j) * strides[2]];
            }
        }
}

/* The rows [begin, end) of the panel that starts at vector `first`. */
WH_INLINE void FN(block)(const plan *p, const wh_pairs *each, int64_t begin, int64_t end,
                         int64_t first, VEC *totals, const int width)
{
    const T *x = wh_data(p->x);
    const int64_t depth = p->depth;
    memset(totals, 0, (size_t)((end - begin) * width) * sizeof *totals);
    for (int64_t tap = 0; tap < p->book->taps; tap++) {
        const wh_pairs pairs = each[tap];
        const UNALIGNED *panel =
            (const UNALIGNED *)p->matrices + (tap * p->vectors + first) * depth;
        for (int64_t at = 0; at < pairs.count; at += tile_rows(width)) {
            const T *a[MOST_ROWS];
            VEC sums[MOST_ROWS][WIDEST];
#pragma GCC unroll 8
            for (int i = 0; i < tile_rows(width); i++)
                a[i] = x + pairs.sources[wh_min64(at + i, pairs.count - 1)] * depth;
            FN(tile)(a, NULL, panel, depth, sums, width);
#pragma GCC unroll 8
            for (int i = 0; i < tile_rows(width); i++)
#pragma GCC unroll 4
                for (int v = 0; v < width; v++)
                    if (at + i < pairs.count)
                        totals[(pairs.targets[at + i] - begin) * width + v] += sums[i][v];
        }
    }
    int64_t last = p->columns - (first + width - 1) * LANES;
    T *out = (T *)wh_data(p->out) + first * LANES;
    for (int64_t row = begin; row < end; row++)
#pragma GCC unroll 4
        for (int v = 0; v < width; v++) {
            T *to = out + row * p->columns + v * LANES;
            if (v < width - 1 || last >= LANES)
                *(UNALIGNED *)to = *totals++;
            else
                FN(store_part)(to, *totals++, last);
        }
}

static void FN(blocks)(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    VEC totals[BLOCK_VECTORS];
    int64_t blocks = wh_ceil_div(end - begin, BLOCK_VECTORS / panel_width(p->vectors));
    wh_pairs each[WH_SHORT_SUM];
    wh_seek_pairs(p->book, p->backwards, begin, each);
    for (int64_t rows = wh_ceil_div(end - begin, blocks); begin < end; begin += rows) {
        int64_t stop = wh_min64(begin + rows, end);
        wh_next_pairs(p->book, p->backwards, stop, each);
        for (int64_t v = 0, width = 0; v < p->vectors; v += width) {
            width = panel_width(p->vectors - v);
            BY_PANEL_WIDTH(width, FN(block), p, each, begin, stop, v, totals);
        }
    }
}

/* Adds the outer products of at most PIECE pairs to the panel that starts at vector `first`. */
WH_INLINE void FN(piece)(const plan *p, wh_pairs pairs, int64_t first, UNALIGNED *part,
                         UNALIGNED *panel, const int width)
{
    const T *x = wh_data(p->x);
    const T *g = (const T *)wh_data(p->other) + first * LANES;
    const int64_t depth = p->depth;
    int64_t offsets[PIECE];
    for (int64_t k = 0; k < pairs.count; k++) {
        offsets[k] = pairs.sources[k] * depth;
        for (int64_t j = 0; first == 0 && j < depth; j += 64 / (int64_t)sizeof(T))
            __builtin_prefetch(x + offsets[k] + j);
        FN(load_row)
        (panel + k * width, g + pairs.targets[k] * p->columns, p->columns - first * LANES, width);
    }
    for (int64_t channel = 0; channel < depth; channel += tile_rows(width)) {
        const T *a[MOST_ROWS];
        VEC sums[MOST_ROWS][WIDEST];
#pragma GCC unroll 8
        for (int i = 0; i < tile_rows(width); i++)
            a[i] = x + wh_min64(channel + i, depth - 1);
        FN(tile)(a, offsets, panel, pairs.count, sums, width);
#pragma GCC unroll 8
        for (int i = 0; i < tile_rows(width); i++)
#pragma GCC unroll 4
            for (int v = 0; v < width; v++)
                if (channel + i < depth)
                    part[(channel + i) * p->vectors + first + v] += sums[i][v];
    }
}

static void FN(parts)(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    const int32_t *sources = wh_data(p->book->sites[p->backwards]);
    const int32_t *targets = wh_data(p->book->sites[!p->backwards]);
    VEC panel[PIECE * WIDEST];
    for (int64_t i = begin, tap = 0; i < end; i++) {
        while (p->first_parts[tap + 1] <= i)
            tap++;
        int64_t at = p->book->starts[tap] + (i - p->first_parts[tap]) * p->part_pairs;
        int64_t stop = wh_min64(at + p->part_pairs, p->book->starts[tap + 1]);
        UNALIGNED *part = (UNALIGNED *)p->matrices + i * p->depth * p->vectors;
        memset(part, 0, (size_t)(p->depth * p->vectors) * sizeof *part);
        for (; at < stop; at += PIECE) {
            wh_pairs pairs = {sources + at, targets + at, wh_min64(PIECE, stop - at)};
            for (int64_t v = 0, width = 0; v < p->vectors; v += width) {
                width = panel_width(p->vectors - v);
                BY_PANEL_WIDTH(width, FN(piece), p, pairs, v, part, panel);
            }
        }
    }
}

/* A row is one input channel of one tap. */
static void FN(add_parts)(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    for (int64_t row = begin; row < end; row++)
        for (int64_t v = 0; v < p->vectors; v++) {
            const int64_t *parts = p->first_parts + row / p->depth;
            const UNALIGNED *from =
                (const UNALIGNED *)p->matrices + row % p->depth * p->vectors + v;
            double sums[LANES] = {0};
            for (int64_t i = parts[0]; i < parts[1]; i++)
                for (int64_t j = 0; j < LANES; j++)
                    sums[j] += from[i * p->depth * p->vectors][j];
            T *to = (T *)wh_data(p->out) + row * p->columns + v * LANES;
            for (int64_t j = 0; j < wh_min64(LANES, p->columns - v * LANES); j++)
                to[j] = (T)sums[j];
        }
}
#endif
