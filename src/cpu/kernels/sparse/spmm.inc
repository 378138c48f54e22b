/* Any dtype, width and index size. */
static void FN(plain_rows)(const plan *p, int64_t begin, int64_t end)
{
    const int64_t width = p->width;
    const wh_csr *r = p->rows;
    const int64_t heads = p->heads;
    for (int64_t row = begin; row < end; row++) {
        T *restrict out = (T *)p->out + row * heads * width;
        memset(out, 0, (size_t)(heads * width) * sizeof(T));
        for (int64_t k = r->starts[row]; k < r->starts[row + 1]; k++) {
            const T *restrict in =
                (const T *)p->dense + wh_index_at(r->cols, r->wide, k) * heads * width;
            for (int64_t h = 0; h < heads; h++) {
                U value = (U)((const T *)p->values)[k * heads + h];
                for (int64_t j = 0; j < width; j++)
                    out[h * width + j] = (T)((U)out[h * width + j] + value * (U)in[h * width + j]);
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

/* A `vectors` of 0, -1 or -2 stands for a span of at least a half, a quarter or an eighth of one;
 * PADDED for a span under a vector whose dense rows are padded to a whole one. */
#define PIECE(vectors) wh_max64(LANES / (2 << ((vectors) < 0 ? -(vectors) : 0)), 1)

/* Adds one entry's share to a tile's sums. */
WH_INLINE void FN(add_entry)(VEC *sums, T value, const T *in, int64_t span, const int vectors)
{
    if (vectors == PADDED)
        sums[0] += value * FN(load)(in);
    else if (vectors <= 0)
        sums[0] += value * FN(load_ends)(in, span, PIECE(vectors));
#pragma GCC unroll 16
    for (int v = 0; v < vectors; v++)
        sums[v] += value * FN(load)(in + (v == vectors - 1 ? span - LANES : v * LANES));
}

WH_INLINE void FN(fetch_row)(const T *in, const int vectors)
{
    const int bytes = (vectors > 0 ? vectors : 1) * VECTOR_BYTES;
#pragma GCC unroll 8
    for (int line = 0; line < bytes; line += 64)
        __builtin_prefetch((const char *)in + line);
    if (vectors > 2 && vectors % 4)
        __builtin_prefetch((const char *)in + bytes - VECTOR_BYTES / 2);
}

/* Columns [first, first + span) of head `h`, held in `vectors` registers across each row. The
 * last vector ends with the span, and may overlap the one before it. Narrow tiles keep two sums, to
 * hide latency. An `exact` one is the whole of the dense rows, which have one head. The sums stay
 * in registers only while every loop over them is unrolled. */
WH_INLINE void FN(tile)(const plan *p, int64_t begin, int64_t end, int64_t h, int64_t first,
                        int64_t span, const int vectors, const bool prefetch, const bool exact)
{
    const int count = vectors > 0 ? vectors : 1;
    const int ahead = vectors <= MAX_VECTORS ? WH_CSR_PADDING - 8 : WH_CSR_PADDING / 2;
    const int64_t *restrict starts = p->rows->starts;
    const int64_t heads = exact ? 1 : p->heads;
    const int64_t step = exact ? count * LANES : p->dense_step;
    span = exact && vectors > 0 ? step : span;
    const int64_t out_step = p->out_step;
    const bool stream = vectors >= 2 && p->stream;
    const int32_t *restrict cols = p->rows->cols;
    const int32_t *restrict col = cols + starts[begin];
    const T *restrict value = (const T *)p->values + starts[begin] * heads + h;
    const T *restrict dense = (const T *)p->dense + h * p->width + first;
    T *restrict out = (T *)p->out + begin * out_step + h * p->width + first;

    for (int64_t row = begin; row < end; row++, out += out_step) {
        const int32_t *stop = cols + starts[row + 1];

        VEC sums[WIDEST_TILE];
        VEC others[WIDEST_TILE];
#pragma GCC unroll 16
        for (int v = 0; v < count; v++)
            sums[v] = others[v] = (VEC){0};
        for (; exact && vectors <= 2 && col + 3 < stop; col += 4, value += 4) {
            uint64_t pairs[2];
            memcpy(pairs, col, sizeof pairs);
#pragma GCC unroll 4
            for (int i = 0; i < 4; i++) {
                if (prefetch)
                    FN(fetch_row)(dense + col[ahead + i] * step, vectors);
                FN(add_entry)
                (i % 2 ? others : sums, value[i],
                 dense + (uint32_t)(pairs[i / 2] >> i % 2 * 32) * step, span, vectors);
            }
        }
        for (; vectors <= 3 && col + 1 < stop; col += 2, value += 2 * heads) {
            if (prefetch) {
                FN(fetch_row)(dense + col[ahead] * step, vectors);
                FN(fetch_row)(dense + col[ahead + 1] * step, vectors);
            }
            FN(add_entry)(sums, value[0], dense + col[0] * step, span, vectors);
            FN(add_entry)(others, value[heads], dense + col[1] * step, span, vectors);
        }
        while (col < stop) {
            if (prefetch)
                FN(fetch_row)(dense + col[ahead] * step, vectors);
            FN(add_entry)(sums, *value, dense + *col++ * step, span, vectors);
            value += heads;
            if (vectors <= 3)
                break;
        }
        if (vectors == PADDED && row + 1 < end)
            *(UNALIGNED *)out = sums[0] + others[0]; /* the next row writes over the excess */
        else if (vectors == PADDED)
            FN(store_part)(out, sums[0] + others[0], span);
        else if (vectors <= 0)
            FN(store_ends)(out, sums[0] + others[0], span, PIECE(vectors));
#pragma GCC unroll 16
        for (int v = 0; v < vectors; v++) {
            T *to = out + (v == vectors - 1 ? span - LANES : v * LANES);
            VEC sum = vectors <= 3 ? sums[v] + others[v] : sums[v];
            if (stream)
                FN(stream)(to, sum);
            else
                *(UNALIGNED *)to = sum;
        }
    }
}

static void FN(tile_of)(const plan *p, int64_t begin, int64_t end, int64_t h, int64_t first,
                        int64_t span)
{
#define TILE(vectors, prefetch, exact)                                                             \
    FN(tile)(p, begin, end, h, first, span, vectors, prefetch, exact)
#define HOT(vectors, exact) p->prefetch ? TILE(vectors, true, exact) : TILE(vectors, false, exact)
#define CASE(vectors, call)                                                                        \
    case vectors:                                                                                  \
        call;                                                                                      \
        break;
#define PLAIN(vectors) CASE(vectors, TILE(vectors, p->prefetch, false))
#define POWER(vectors)                                                                             \
    CASE(vectors, exact ? (HOT(vectors, true)) : TILE(vectors, p->prefetch, false))
    bool exact = p->heads == 1 && span == p->dense_step && span % LANES == 0;
    int64_t fraction =
        p->dense_step > p->out_step ? PADDED : -(2 * span < LANES) - (4 * span < LANES);
    /* clang-format off */
    switch (span < LANES ? fraction : wh_ceil_div(span, LANES)) {
        CASE(PADDED, HOT(PADDED, true)) PLAIN(-2) PLAIN(-1) CASE(0, HOT(0, false))
        POWER(1) POWER(2) PLAIN(3) POWER(4) PLAIN(5) PLAIN(6) PLAIN(7) CASE(8, exact ? (HOT(8, true)) : (HOT(8, false)))
        PLAIN(9) PLAIN(10) PLAIN(11) PLAIN(12) default: PLAIN(13)
    }
    /* clang-format on */
}

/* Vectors [first, first + count) of rows whose heads are whole vectors wide. */
WH_INLINE void FN(head_tile)(const plan *p, int64_t begin, int64_t end, int64_t first,
                             const int count)
{
    const int64_t *restrict starts = p->rows->starts;
    const int32_t *restrict cols = p->rows->cols;
    const int64_t step = p->dense_step;
    const T *restrict dense = (const T *)p->dense + first * LANES;
    int64_t head[MAX_VECTORS];
    for (int v = 0; v < count; v++)
        head[v] = (first + v) * LANES / p->width;
    for (int64_t row = begin, k = starts[begin]; row < end; row++) {
        VEC sums[MAX_VECTORS] = {{0}};
        for (; k < starts[row + 1]; k++) {
            const T *values = (const T *)p->values + k * p->heads;
            if (p->prefetch)
                FN(fetch_row)(dense + cols[k + WH_CSR_PADDING / 4] * step, count);
#pragma GCC unroll 16
            for (int v = 0; v < count; v++)
                sums[v] += values[head[v]] * FN(load)(dense + cols[k] * step + v * LANES);
        }
#pragma GCC unroll 16
        for (int v = 0; v < count; v++)
            *(UNALIGNED *)((T *)p->out + row * step + (first + v) * LANES) = sums[v];
    }
}

static void FN(head_rows)(const plan *p, int64_t begin, int64_t end)
{
    const int64_t vectors = p->out_step / LANES;
    for (int64_t stop = 0; begin < end; begin = stop) {
        stop = vectors > MAX_VECTORS ? wh_min64(begin + GROUP_ROWS, end) : end;
        int64_t first = 0;
        for (; first + MAX_VECTORS <= vectors; first += MAX_VECTORS)
            FN(head_tile)(p, begin, stop, first, MAX_VECTORS);
        for (; first < vectors; first += MAX_VECTORS / 2)
            FN(head_tile)(p, begin, stop, first, MAX_VECTORS / 2);
    }
}

/* Heads one or two wide, LANES of them at a time, whose values are spread over their columns. */
WH_INLINE void FN(slim_rows)(const plan *p, int64_t begin, int64_t end, const int width)
{
    const int64_t *restrict starts = p->rows->starts;
    const int32_t *restrict cols = p->rows->cols;
    const int64_t heads = p->heads;
    for (int64_t row = begin; row < end; row++)
        for (int64_t next = 0; next < heads; next += LANES) {
            const int64_t first = wh_min64(next, heads - LANES);
            const T *dense = (const T *)p->dense + first * width;
            VEC sums[2] = {{0}};
            for (int64_t k = starts[row]; k < starts[row + 1]; k++) {
                const T *in = dense + cols[k] * heads * width;
                __builtin_prefetch(dense + cols[k + WH_CSR_PADDING / 2] * heads * width);
                VEC values = FN(load)((const T *)p->values + k * heads + first);
#pragma GCC unroll 2
                for (int v = 0; v < width; v++) {
                    VEC spread = {0};
#pragma GCC unroll 16
                    for (int lane = 0; lane < LANES; lane++)
                        spread[lane] = values[(v * LANES + lane) / width];
                    sums[v] += spread * FN(load)(in + v * LANES);
                }
            }
            for (int v = 0; v < width; v++)
                *(UNALIGNED *)((T *)p->out + (row * heads + first) * width + v * LANES) = sums[v];
        }
}

static void FN(rows)(const plan *p, int64_t begin, int64_t end)
{
    if (p->rows->wide) {
        FN(plain_rows)(p, begin, end);
        return;
    }
    if (p->heads >= LANES && p->width <= 2) {
        p->width == 1 ? FN(slim_rows)(p, begin, end, 1) : FN(slim_rows)(p, begin, end, 2);
        return;
    }
    if (p->heads > 1 && p->width % LANES == 0 && p->out_step % (MAX_VECTORS / 2 * LANES) == 0) {
        FN(head_rows)(p, begin, end);
        return;
    }
    /* Several tiles share each small group of rows, while its operands are in cache. */
    int64_t full = MAX_VECTORS * LANES;
    int64_t group = p->heads > 1 || p->width > WIDEST_TILE * LANES ? GROUP_ROWS : end - begin;
    for (; begin < end; begin += group)
        for (int64_t h = 0; h < p->heads; h++)
            for (int64_t first = 0, span = 0; first < p->width; first += span) {
                span = p->width - first;
                span = span <= WIDEST_TILE * LANES ? span : full;
                FN(tile_of)(p, begin, wh_min64(begin + group, end), h, first, span);
            }
}
#endif

/* Permutes the values into CSR order, copying `piece` at a time. */
WH_INLINE void FN(reorder_by)(const plan *p, int64_t begin, int64_t end, const int64_t heads,
                              const int64_t piece, const bool wide)
{
    enum { AHEAD = 48 };
    const void *order = p->rows->order;
    const T *restrict in = p->values;
    T *restrict out = p->out;
    const int64_t fetched = p->rows->scattered ? end - AHEAD : 0;
    for (int64_t k = begin; k < end; k++) {
        if (k < fetched)
            __builtin_prefetch(in + wh_index_at(order, wide, k + AHEAD) * heads);
        const T *from = in + wh_index_at(order, wide, k) * heads;
        for (int64_t h = 0; h < heads; h += piece)
            memcpy(out + k * heads + h, from + h, (size_t)piece * sizeof(T));
    }
}

static void FN(reorder)(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    if (p->heads == 1 && !p->rows->wide)
        FN(reorder_by)(p, begin, end, 1, 1, false);
    else if (p->heads % 4 == 0)
        FN(reorder_by)(p, begin, end, p->heads, 4, p->rows->wide);
    else
        FN(reorder_by)(p, begin, end, p->heads, p->heads, p->rows->wide);
}
