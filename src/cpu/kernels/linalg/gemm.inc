#ifdef IS_REAL
#include "cpu/kernels/vector.inc"

#include "cpu/kernels/lanes.inc"

/* Up to TILE_ROWS rows by `vectors` vectors of C, held in registers. A is not packed. Each step
 * fetches a place of `next`. */
WH_INLINE void FN(tile)(const product *g, const T *a, const T *b, stretch next, T *c, int64_t rows,
                        int64_t columns, int64_t depth, bool add, const int vectors)
{
    const T *a_row[TILE_ROWS];
    VEC sums[TILE_ROWS][TILE_VECTORS];
    int64_t a_step = g->a.column;

#pragma GCC unroll 8
    for (int i = 0; i < TILE_ROWS; i++) {
        a_row[i] = a + wh_min64(i, rows - 1) * g->a.row;
#pragma GCC unroll 4
        for (int v = 0; v < vectors; v++)
            sums[i][v] = (VEC){0};
    }
    for (int64_t k = 0; k < depth; k++) {
        __builtin_prefetch(next.data + k * next.step, 0, 2);
#pragma GCC unroll 8
        for (int i = 0; i < TILE_ROWS; i++)
#pragma GCC unroll 4
            for (int v = 0; v < vectors; v++)
                sums[i][v] += a_row[i][k * a_step] * FN(load)(b + (k * TILE_VECTORS + v) * LANES);
    }

#pragma GCC unroll 8
    for (int i = 0; i < TILE_ROWS; i++)
#pragma GCC unroll 4
        for (int v = 0; v < vectors; v++) {
            if (i >= rows)
                continue;
            T *to = c + i * g->c_step + v * LANES;
            int64_t lanes = columns - v * LANES;
            if (lanes >= LANES)
                *(UNALIGNED *)to = add ? FN(load)(to) + sums[i][v] : sums[i][v];
            else
                FN(store_part)(to, add ? FN(load_part)(to, lanes) + sums[i][v] : sums[i][v], lanes);
        }
}

static void FN(pack_panel)(const product *g, const T *b, int64_t columns, int64_t depth, T *panel)
{
    for (int64_t k = 0; k < depth; k++, b += g->b.row)
        for (int64_t j = 0; j < columns; j += LANES) {
            int64_t lanes = wh_min64(LANES, columns - j);
            VEC v = {0};
            if (g->b.column == 1)
                v = lanes == LANES ? FN(load)(b + j) : FN(load_part)(b + j, lanes);
            else
                for (int64_t i = 0; i < lanes; i++)
                    v[i] = b[(j + i) * g->b.column];
            *(UNALIGNED *)(panel + k * TILE_VECTORS * LANES + j) = v;
        }
}

static void FN(multiply)(const product *g)
{
    const int64_t width = TILE_VECTORS * LANES;
    _Alignas(64) T panel[PANEL_DEPTH * TILE_VECTORS * LANES];
    const int64_t tiles = wh_ceil_div(g->m, TILE_ROWS) * wh_ceil_div(g->n, width);
    for (int64_t k = 0; k < g->k; k += PANEL_DEPTH) {
        const int64_t depth = wh_min64(PANEL_DEPTH, g->k - k);
        stretch next[2];
        plan_fetching(g, k, tiles, sizeof(T), next);
        for (int64_t j = 0, turn = 0; j < g->n; j += width) {
            const int64_t columns = wh_min64(width, g->n - j);
            FN(pack_panel)
            (g, (const T *)g->b.data + k * g->b.row + j * g->b.column, columns, depth, panel);
            for (int64_t i = 0; i < g->m; i += TILE_ROWS, turn ^= 1) {
                const T *a = (const T *)g->a.data + i * g->a.row + k * g->a.column;
                T *c = (T *)g->c + i * g->c_step + j;
                const int64_t rows = wh_min64(TILE_ROWS, g->m - i);
#define TILE(vectors) FN(tile)(g, a, panel, next[turn], c, rows, columns, depth, k > 0, vectors)
                if (columns > width - LANES)
                    TILE(TILE_VECTORS);
                else if (TILE_VECTORS > 2 && columns > LANES)
                    columns > 2 * LANES ? TILE(TILE_VECTORS - 1) : TILE(2);
                else
                    TILE(1);
#undef TILE
                next[turn].data += next[turn].advance;
            }
        }
    }
}

WH_INLINE T FN(dot)(const T *a, const T *b, int64_t count)
{
    VEC sums[4] = {0};
    int64_t k = 0;
    for (; k + 4 * LANES <= count; k += 4 * LANES)
#pragma GCC unroll 4
        for (int v = 0; v < 4; v++)
            sums[v] += FN(load)(a + k + v * LANES) * FN(load)(b + k + v * LANES);
    for (; k + LANES <= count; k += LANES)
        sums[0] += FN(load)(a + k) * FN(load)(b + k);
    if (k < count)
        sums[1] += FN(load_part)(a + k, count - k) * FN(load_part)(b + k, count - k);
    return FN(total)((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

/* The rows of A and the columns of B are contiguous. The larger operand is read once. */
static void FN(multiply_by_dots)(const product *shared)
{
    const product g = *shared;
    const bool tall = g.m >= g.n;
    for (int64_t outer = 0; outer < (tall ? g.m : g.n); outer++)
        for (int64_t inner = 0; inner < (tall ? g.n : g.m); inner++) {
            int64_t i = tall ? outer : inner;
            int64_t j = tall ? inner : outer;
            ((T *)g.c)[i * g.c_step + j] = FN(dot)((const T *)g.a.data + i * g.a.row,
                                                   (const T *)g.b.data + j * g.b.column, g.k);
        }
}

/* Adds `count` rows of B from the k-th, scaled, to each row of C; the first ones replace it. */
WH_INLINE void FN(add_rows)(const product *g, int64_t k, const int count)
{
    const T *b = (const T *)g->b.data + k * g->b.row;
    for (int64_t i = 0; i < g->m; i++) {
        T *c = (T *)g->c + i * g->c_step;
        T scales[8];
#pragma GCC unroll 8
        for (int r = 0; r < count; r++)
            scales[r] = ((const T *)g->a.data)[i * g->a.row + (k + r) * g->a.column];
        int64_t j = 0;
        for (; j + LANES <= g->n; j += LANES) {
            VEC sum = {0};
#pragma GCC unroll 8
            for (int r = 0; r < count; r++)
                sum += scales[r] * FN(load)(b + r * g->b.row + j);
            *(UNALIGNED *)(c + j) = k ? FN(load)(c + j) + sum : sum;
        }
        if (j == g->n)
            continue;
        VEC sum = {0};
#pragma GCC unroll 8
        for (int r = 0; r < count; r++)
            sum += scales[r] * FN(load_part)(b + r * g->b.row + j, g->n - j);
        FN(store_part)(c + j, k ? FN(load_part)(c + j, g->n - j) + sum : sum, g->n - j);
    }
}

/* The rows of B are contiguous. */
static void FN(multiply_by_rows)(const product *shared)
{
    const product g = *shared;
    int64_t k = 0;
    for (; k + 8 <= g.k; k += 8)
        FN(add_rows)(&g, k, 8);
    if (k + 4 <= g.k)
        FN(add_rows)(&g, k, 4);
    k = g.k / 4 * 4;
    if (g.k - k == 3)
        FN(add_rows)(&g, k, 3);
    else if (g.k - k == 2)
        FN(add_rows)(&g, k, 2);
    else if (g.k - k == 1)
        FN(add_rows)(&g, k, 1);
}

static multiplier *const FN(methods)[] = {
    [BY_TILES] = FN(multiply), [BY_DOTS] = FN(multiply_by_dots), [BY_ROWS] = FN(multiply_by_rows)};
#else
static void FN(multiply)(const product *g)
{
    U sums[BLOCK_COLUMNS];
    for (int64_t i = 0; i < g->m; i++)
        for (int64_t first = 0; first < g->k; first += PANEL_DEPTH) {
            memset(sums, 0, (size_t)g->n * sizeof(U));
            for (int64_t k = first, end = wh_min64(first + PANEL_DEPTH, g->k); k < end; k++) {
                U a = (U)((const T *)g->a.data)[i * g->a.row + k * g->a.column];
                const T *b = (const T *)g->b.data + k * g->b.row;
                for (int64_t j = 0; j < g->n; j++)
                    sums[j] += a * (U)b[j * g->b.column];
            }
            T *c = (T *)g->c + i * g->c_step;
            for (int64_t j = 0; j < g->n; j++)
                c[j] = (T)(first ? (U)c[j] + sums[j] : sums[j]);
        }
}

static multiplier *const FN(methods)[] = {[BY_TILES] = FN(multiply)};
#endif
