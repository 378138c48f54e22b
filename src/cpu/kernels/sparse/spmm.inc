/* Any dtype, width and index size. */
static void FN(plain_rows)(const plan *p, int64_t begin, int64_t end)
{
    const int64_t width = p->width;
    const wh_csr *r = p->rows;
    const int64_t heads = p->heads;
    for (int64_t row = begin; row < end; row++) {
        T *restrict out = (T *)p->out + target_of(r, row) * heads * width;
        memset(out, 0, (size_t)(heads * width) * sizeof(T));
        for (int64_t k = r->starts[row]; k < r->starts[row + 1]; k++) {
            const T *restrict in =
                (const T *)p->dense + wh_index_at(r->cols, r->wide, k) * heads * width;
            int64_t entry = p->order ? wh_index_at(p->order, r->wide, k) : k;
            for (int64_t h = 0; h < heads; h++) {
                U value = (U)((const T *)p->values)[entry * heads + h];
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

/* A span that is not whole lines may reach into one more. */
WH_INLINE void FN(fetch_row)(const T *in, int64_t span, const int vectors, const bool exact)
{
    const int bytes = (vectors > 0 ? vectors : 1) * VECTOR_BYTES;
#pragma GCC unroll 16
    for (int line = 0; line < bytes; line += 64)
        __builtin_prefetch((const char *)in + line);
    if (!exact && vectors > 1)
        __builtin_prefetch(in + span - 1);
}

WH_INLINE VEC FN(finished)(const plan *p, int64_t row, VEC sum)
{
    const int64_t *starts = p->rows->starts;
    return p->mean ? sum / (T)wh_max64(starts[row + 1] - starts[row], 1) : sum;
}

/* Columns [first, first + span) of head `h`, held in `vectors` registers across each row. The
 * last vector ends with the span, and may overlap the one before it. Narrow tiles keep two sums, to
 * hide latency. An `exact` one is the whole of the dense rows, which have one head. The sums stay
 * in registers only while every loop over them is unrolled. */
WH_INLINE void FN(tile)(const plan *shared, int64_t begin, int64_t end, int64_t h, int64_t first,
                        int64_t span, const int vectors, const int mode, const bool exact)
{
    const bool simple = mode != ANY;
    /* Local copies, so that the compiler knows the stores below do not alias them. */
    const wh_csr rows = {.starts = shared->rows->starts,
                         .targets = simple ? NULL : shared->rows->targets};
    const plan *p = &(plan){.rows = &rows,
                            .values = (const T *)shared->values + h,
                            .order = simple ? NULL : shared->order,
                            .last = shared->last,
                            .near = shared->near,
                            .mean = !simple && shared->mean};
    const int count = vectors > 0 ? vectors : 1;
    const int64_t heads = exact && simple ? 1 : shared->value_step;
    const int64_t step = exact ? count * LANES : shared->dense_step;
    span = exact && vectors > 0 ? step : span;
    const int64_t out_step = shared->out_step;
    const bool prefetch = simple ? mode == FETCHING : shared->prefetch;
    const bool stream = vectors * VECTOR_BYTES >= 64 && shared->stream;
    const int32_t *restrict cols = shared->rows->cols;
    const T *restrict values = p->values;
    const T *restrict dense = (const T *)shared->dense + h * shared->width + first;
    T *const result = (T *)shared->out + h * shared->width + first;
#define VALUE(k) values[entry_of(p, k, heads * (int64_t)sizeof(T)) * heads]

    for (int64_t row = begin, k = rows.starts[begin]; row < end; row++) {
        const int64_t stop = rows.starts[row + 1];
        const int64_t ahead = entries_ahead(p, stop, (int64_t)count * VECTOR_BYTES);
        T *restrict out = result + target_of(&rows, row) * out_step;
        if (rows.targets && !stream)
            FN(fetch_row)
        (result + rows.targets[wh_min64(row + 8, end - 1)] * out_step, span, vectors, false);

        VEC sums[DOUBLE_TILE];
        VEC others[DOUBLE_TILE];
#pragma GCC unroll 16
        for (int v = 0; v < count; v++)
            sums[v] = others[v] = (VEC){0};
        for (; exact && vectors <= 2 && k + 3 < stop; k += 4) {
            uint64_t pairs[2];
            memcpy(pairs, cols + k, sizeof pairs);
#pragma GCC unroll 4
            for (int i = 0; i < 4; i++)
                if (prefetch)
                    FN(fetch_row)(dense + cols[k + ahead + i] * step, span, vectors, exact);
#pragma GCC unroll 4
            for (int i = 0; i < 4; i++)
                FN(add_entry)
            (i % 2 ? others : sums, VALUE(k + i),
             dense + (uint32_t)(pairs[i / 2] >> i % 2 * 32) * step, span, vectors);
        }
        for (; vectors <= 3 && k + 1 < stop; k += 2) {
            if (prefetch) {
                FN(fetch_row)(dense + cols[k + ahead] * step, span, vectors, exact);
                FN(fetch_row)(dense + cols[k + ahead + 1] * step, span, vectors, exact);
            }
            FN(add_entry)(sums, VALUE(k), dense + cols[k] * step, span, vectors);
            FN(add_entry)(others, VALUE(k + 1), dense + cols[k + 1] * step, span, vectors);
        }
        while (k < stop) {
            if (prefetch)
                FN(fetch_row)(dense + cols[k + ahead] * step, span, vectors, exact);
            FN(add_entry)(sums, VALUE(k), dense + cols[k] * step, span, vectors);
            k++;
            if (vectors <= 3)
                break;
        }
#undef VALUE
#pragma GCC unroll 16
        for (int v = 0; v < count; v++)
            sums[v] = FN(finished)(p, row, vectors <= 3 ? sums[v] + others[v] : sums[v]);
        if (vectors == PADDED && row + 1 < end && !rows.targets)
            *(UNALIGNED *)out = sums[0]; /* the next row writes over the excess */
        else if (vectors == PADDED)
            FN(store_part)(out, sums[0], span);
        else if (vectors <= 0)
            FN(store_ends)(out, sums[0], span, PIECE(vectors));
#pragma GCC unroll 16
        for (int v = 0; v < vectors; v++) {
            T *to = out + (v == vectors - 1 ? span - LANES : v * LANES);
            if (stream)
                FN(stream)(to, sums[v]);
            else
                *(UNALIGNED *)to = sums[v];
        }
    }
}

static void FN(tile_of)(const plan *p, int64_t begin, int64_t end, int64_t h, int64_t first,
                        int64_t span)
{
#define TILE(vectors, mode, exact) FN(tile)(p, begin, end, h, first, span, vectors, mode, exact)
#define HOT(vectors, exact)                                                                        \
    !simple       ? TILE(vectors, ANY, exact)                                                      \
    : p->prefetch ? TILE(vectors, FETCHING, exact)                                                 \
                  : TILE(vectors, CACHED, exact)
#define CASE(vectors, call)                                                                        \
    case vectors:                                                                                  \
        call;                                                                                      \
        break;
#define PLAIN(vectors) CASE(vectors, TILE(vectors, ANY, false))
#define POWER(vectors) CASE(vectors, exact ? (HOT(vectors, true)) : TILE(vectors, ANY, false))
    bool simple = !p->order && !p->rows->targets && !p->mean && p->value_step;
    bool exact = p->heads == 1 && span == p->dense_step && span % LANES == 0;
    int64_t fraction =
        p->dense_step > p->out_step ? PADDED : -(2 * span < LANES) - (4 * span < LANES);
    /* clang-format off */
    switch (span < LANES ? fraction : wh_ceil_div(span, LANES)) {
        CASE(PADDED, HOT(PADDED, true)) PLAIN(-2) PLAIN(-1) CASE(0, HOT(0, false))
        POWER(1) POWER(2) PLAIN(3) POWER(4) PLAIN(5) PLAIN(6) PLAIN(7) CASE(8, exact ? (HOT(8, true)) : (HOT(8, false)))
#if WH_VECTOR_BYTES == 64
        POWER(DOUBLE_TILE)
#endif
        PLAIN(9) PLAIN(10) PLAIN(11) PLAIN(12) default: PLAIN(13)
    }
    /* clang-format on */
}

/* Vectors [first, first + count) of rows whose heads are whole vectors wide. */
WH_INLINE void FN(head_tile)(const plan *shared, int64_t begin, int64_t end, int64_t first,
                             const int count)
{
    const plan own = *shared; /* which the stores below cannot alias */
    const plan *p = &own;
    const int64_t *restrict starts = p->rows->starts;
    const int32_t *restrict cols = p->rows->cols;
    const int64_t step = p->dense_step;
    const T *restrict dense = (const T *)p->dense + first * LANES;
    int64_t head[MAX_VECTORS];
    for (int v = 0; v < count; v++)
        head[v] = (first + v) * LANES / p->width;
    for (int64_t row = begin, k = starts[begin]; row < end; row++) {
        const int64_t ahead = entries_ahead(p, starts[row + 1], (int64_t)count * VECTOR_BYTES);
        VEC sums[MAX_VECTORS] = {{0}};
        for (; k < starts[row + 1]; k++) {
            const T *values =
                (const T *)p->values + entry_of(p, k, p->heads * (int64_t)sizeof(T)) * p->heads;
            if (p->prefetch)
                FN(fetch_row)(dense + cols[k + ahead] * step, 0, count, true);
#pragma GCC unroll 16
            for (int v = 0; v < count; v++)
                sums[v] += values[head[v]] * FN(load)(dense + cols[k] * step + v * LANES);
        }
        T *out = (T *)p->out + target_of(p->rows, row) * step + first * LANES;
#pragma GCC unroll 16
        for (int v = 0; v < count; v++)
            if (p->stream)
                FN(stream)(out + v * LANES, FN(finished)(p, row, sums[v]));
            else
                *(UNALIGNED *)(out + v * LANES) = FN(finished)(p, row, sums[v]);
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
    plan own = *p;
    for (int64_t row = begin; row < end; row++)
        for (int64_t next = 0; next < heads; next += LANES) {
            const int64_t first = wh_min64(next, heads - LANES);
            const T *dense = (const T *)p->dense + first * width;
            const T *all = own.values = (const T *)p->values + first;
            const int64_t ahead = entries_ahead(p, starts[row + 1], 4 * sizeof(VEC));
            VEC sums[2] = {{0}};
            for (int64_t k = starts[row]; k < starts[row + 1]; k++) {
                const T *in = dense + cols[k] * heads * width;
                __builtin_prefetch(dense + cols[k + ahead] * heads * width);
                VEC values = FN(load)(all + entry_of(&own, k, heads * (int64_t)sizeof(T)) * heads);
#pragma GCC unroll 2
                for (int v = 0; v < width; v++) {
                    VEC spread = {0};
#pragma GCC unroll 16
                    for (int lane = 0; lane < LANES; lane++)
                        spread[lane] = values[(v * LANES + lane) / width];
                    sums[v] += spread * FN(load)(in + v * LANES);
                }
            }
            T *out = (T *)p->out + (target_of(p->rows, row) * heads + first) * width;
            for (int v = 0; v < width; v++)
                *(UNALIGNED *)(out + v * LANES) = FN(finished)(p, row, sums[v]);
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
    const int64_t full = (VECTOR_BYTES == 64 ? DOUBLE_TILE : MAX_VECTORS) * LANES;
    const bool single = p->heads == 1 && (p->width <= WIDEST_TILE * LANES || p->width == full);
    const int64_t group = single ? end - begin : GROUP_ROWS;
    for (; begin < end; begin += group)
        for (int64_t h = 0; h < p->heads; h++)
            for (int64_t first = 0, span = 0; first < p->width; first += span) {
                span = p->width - first;
                /* No tile leaves less than a vector, which only a whole row may be. */
                const bool fits = span == full || span >= full + LANES;
                span = span <= WIDEST_TILE * LANES ? span : fits ? full : MAX_VECTORS * LANES;
                FN(tile_of)(p, begin, wh_min64(begin + group, end), h, first, span);
            }
}
#endif
