#ifdef IS_REAL
#include "cpu/kernels/vector.inc"

/* Up to TILE_ROWS rows by `vectors` vectors of C, held in registers. A is not packed. */
WH_INLINE void FN(tile)(const product *g, const T *a, const T *b, int64_t b_step, T *c,
                        int64_t rows, int64_t columns, int64_t depth, bool add, const int vectors)
{
    const T *a_row[TILE_ROWS];
    VEC sums[TILE_ROWS][2];
    int64_t a_step = g->a.column;

#pragma GCC unroll 8
    for (int i = 0; i < TILE_ROWS; i++) {
        a_row[i] = a + wh_min64(i, rows - 1) * g->a.row;
        sums[i][0] = sums[i][1] = (VEC){0};
    }
    for (int64_t k = 0; k < depth; k++)
#pragma GCC unroll 8
        for (int i = 0; i < TILE_ROWS; i++)

#pragma GCC unroll 2
            for (int v = 0; v < vectors; v++)
                sums[i][v] += a_row[i][k * a_step] * FN(load)(b + k * b_step + v * LANES);

#pragma GCC unroll 8
    for (int i = 0; i < TILE_ROWS; i++)

#pragma GCC unroll 2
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
            *(UNALIGNED *)(panel + k * 2 * LANES + j) = v;
        }
}

static void FN(multiply)(const product *g)
{
    _Alignas(64) T panel[PANEL_DEPTH * 2 * LANES];
    for (int64_t k = 0; k < g->k; k += PANEL_DEPTH) {
        int64_t depth = wh_min64(PANEL_DEPTH, g->k - k);
        for (int64_t j = 0; j < g->n; j += 2 * LANES) {
            int64_t columns = wh_min64(2 * LANES, g->n - j);
            FN(pack_panel)
            (g, (const T *)g->b.data + k * g->b.row + j * g->b.column, columns, depth, panel);
            for (int64_t i = 0; i < g->m; i += TILE_ROWS) {
                const T *a = (const T *)g->a.data + i * g->a.row + k * g->a.column;
                T *c = (T *)g->c + i * g->c_step + j;
                int64_t rows = wh_min64(TILE_ROWS, g->m - i);
                if (columns > LANES)
                    FN(tile)(g, a, panel, 2 * LANES, c, rows, columns, depth, k > 0, 2);
                else
                    FN(tile)(g, a, panel, 2 * LANES, c, rows, columns, depth, k > 0, 1);
            }
        }
    }
}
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
#endif
