#ifdef IS_REAL
#include "cpu/kernels/vector.inc"

#include "cpu/kernels/lanes.inc"

/* The rows of a tile: where their sums, their roots and their results are. A short tile repeats its
 * last row. */
typedef struct {
    const T *sums[TILE_ROWS], *root[TILE_ROWS];
    T *out[TILE_ROWS];
} FN(tile_rows);

WH_INLINE void FN(add_product)(VEC (*sums)[TILE_VECTORS], const T *const *rows, const T *weights,
                               int64_t depth, const int vectors)
{
    for (int64_t k = 0; k < depth; k++)
#pragma GCC unroll 8
        for (int i = 0; i < TILE_ROWS; i++)
#pragma GCC unroll 4
            for (int v = 0; v < vectors; v++)
                sums[i][v] += rows[i][k] * FN(load)(weights + (k * TILE_VECTORS + v) * LANES);
}

WH_INLINE void FN(add_plain)(VEC (*sums)[TILE_VECTORS], const T *const *rows, int64_t first,
                             int64_t last_lanes, const int vectors)
{
#pragma GCC unroll 8
    for (int i = 0; i < TILE_ROWS; i++)
#pragma GCC unroll 4
        for (int v = 0; v < vectors; v++) {
            const T *from = rows[i] + first + v * LANES;
            sums[i][v] += v < vectors - 1 ? FN(load)(from) : FN(load_part)(from, last_lanes);
        }
}

/* The columns from `first` on, in `vectors` registers a row. */
WH_INLINE void FN(tile)(const layer *l, const FN(tile_rows) * rows, int64_t first,
                        const int vectors)
{
    const T *panel = (const T *)l->packed + first * (1 + l->depth + l->root_depth);
    const int64_t last_lanes = wh_min64(l->width - first - (vectors - 1) * LANES, LANES);
    VEC sums[TILE_ROWS][TILE_VECTORS];
#pragma GCC unroll 8
    for (int i = 0; i < TILE_ROWS; i++)
#pragma GCC unroll 4
        for (int v = 0; v < vectors; v++)
            sums[i][v] = FN(load)(panel + v * LANES);
    panel += TILE_VECTORS * LANES;
    for (int side = 0; side < (l->root ? 2 : 1); side++) {
        const T *const *from = side ? rows->root : rows->sums;
        const int64_t depth = side ? l->root_depth : l->depth;
        if (depth)
            FN(add_product)(sums, from, panel, depth, vectors);
        else
            FN(add_plain)(sums, from, first, last_lanes, vectors);
        panel += depth * TILE_VECTORS * LANES;
    }

    const bool relu = l->relu;
    const bool stream = l->stream;
#pragma GCC unroll 8
    for (int i = 0; i < TILE_ROWS; i++)
#pragma GCC unroll 4
        for (int v = 0; v < vectors; v++) {
            T *to = rows->out[i] + first + v * LANES;
            const VEC sum = relu ? FN(choose)(sums[i][v] < 0, (VEC){0}, sums[i][v]) : sums[i][v];
            if (stream)
                FN(stream)(to, sum);
            else if (v < vectors - 1 || last_lanes == LANES)
                *(UNALIGNED *)to = sum;
            else
                FN(store_part)(to, sum, last_lanes);
        }
}

static void FN(finish_block)(const layer *l, int64_t begin, int64_t end, const T *sums)
{
    FN(tile_rows) tiles[BLOCK_ROWS / TILE_ROWS];
    const int64_t count = wh_ceil_div(end - begin, TILE_ROWS);
    for (int64_t i = 0; i < count * TILE_ROWS; i++) {
        const int64_t row = wh_min64(begin + i, end - 1);
        const int64_t target = target_of(l->sums.rows, row);
        FN(tile_rows) *tile = &tiles[i / TILE_ROWS];
        tile->sums[i % TILE_ROWS] = sums + (row - begin) * l->sums.width;
        tile->root[i % TILE_ROWS] = l->root ? (const T *)l->root + target * l->root_width : NULL;
        tile->out[i % TILE_ROWS] = (T *)l->out + target * l->width;
    }
    for (int64_t first = 0; first < l->width; first += TILE_VECTORS * LANES) {
        const int64_t vectors = wh_ceil_div(l->width - first, LANES);
        for (int64_t t = 0; t < count; t++)
            if (vectors >= TILE_VECTORS)
                FN(tile)(l, tiles + t, first, TILE_VECTORS);
            else if (TILE_VECTORS > 2 && vectors > 1)
                vectors == 2 ? FN(tile)(l, tiles + t, first, 2)
                             : FN(tile)(l, tiles + t, first, TILE_VECTORS - 1);
            else
                FN(tile)(l, tiles + t, first, 1);
    }
}

static void FN(keep_block)(const layer *l, int64_t begin, int64_t end, const T *sums)
{
    const int64_t width = l->sums.width;
    const int64_t bytes = width * (int64_t)sizeof(T);
    const bool stream = l->sums.rows->count * bytes > STREAMED_BYTES && bytes % LINE == 0;
    for (int64_t row = begin; row < end; row++, sums += width) {
        T *to = (T *)l->kept + target_of(l->sums.rows, row) * width;
        if (stream)
            K(stream_out)((char *)to, (const char *)sums, bytes);
        else
            memcpy(to, sums, (size_t)bytes);
    }
}

/* In a tour, the roots are as scattered as the neighbours. */
static void FN(fetch_roots)(const layer *l, int64_t begin, int64_t end)
{
    const int32_t *targets = l->sums.rows->targets;
    for (int64_t row = begin; l->root && targets && row < end; row++)
        for (int64_t j = 0; j < l->root_width; j += LINE / (int64_t)sizeof(T))
            __builtin_prefetch((const T *)l->root + targets[row] * l->root_width + j, 0, 2);
}

static void FN(rows)(void *args, int64_t begin, int64_t end)
{
    const layer *l = args;
    begin = wh_csr_split(l->sums.rows, begin, l->sums.work);
    end = wh_csr_split(l->sums.rows, end, l->sums.work);
    T *sums = wh_alloc(BLOCK_ROWS * l->sums.width, sizeof(T));
    if (!sums) {
        *l->sums.out_of_memory = true;
        return;
    }
    for (int64_t stop = 0; begin < end; begin = stop) {
        stop = wh_min64(begin + BLOCK_ROWS, end);
        FN(fetch_roots)(l, begin, stop);
        K(spmm_block)(&l->sums, begin, stop, (char *)sums);
        FN(finish_block)(l, begin, stop, sums);
        if (l->kept)
            FN(keep_block)(l, begin, stop, sums);
    }
    wh_free(sums);
    end_streaming();
}
#endif
