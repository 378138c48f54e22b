/* The dense product. The result is cut into blocks by its shape alone. A BLAS multiplies the blocks
 * of products that are large in every direction; tall, thin ones, which is what graph networks
 * have, are faster on the register tile here. A small result of a deep product is also cut in
 * depth, and the pieces are added in order. So is any product that is too deep for an accurate
 * single-precision sum, ours or a BLAS's.
 *
 * A product that is a few elements thick in any direction would not repay the tile's packing. It
 * reads its operands where they lie, as dot products or as sums of scaled rows. */
#include "cpu/kernels/linalg/gemm.h"
#include "base/alloc.h"
#include "cpu/blas.h"

#include <limits.h>

enum {
    TILE_ROWS = 6,
    TILE_VECTORS = VECTOR_BYTES == 64 ? 4 : 2,
    PANEL_DEPTH = VECTOR_BYTES == 64 ? 128 : 256,
    BLOCK_ROWS = 144,
    BLOCK_COLUMNS = 256,
    BLAS_FROM = 192,
    BLAS_BLOCK = 512,
    MAX_PIECES = 64,
    SINGLE_DEPTH = 256 * PANEL_DEPTH,
    THIN = 4,
    THIN_DEPTH = 4 * WH_SHORT_SUM /* four terms, at least, are added at a time */
};

typedef enum { BY_TILES, BY_DOTS, BY_ROWS, BY_BLAS } method;

typedef void multiplier(const product *g);

/* Memory that is fetched while a panel is multiplied, `step` bytes at a time, and
 * `advance` further on in each tile. */
typedef struct {
    const char *data;
    int64_t step, advance;
} stretch;

/* Tall operands come from memory, and their next part follows the present one: A's next block of
 * rows, with C's; or in a deep product the next panel of both operands. Sets two stretches that
 * cover those in half of the panel's `tiles` each. */
static void plan_fetching(const product *g, int64_t k, int64_t tiles, int64_t size, stretch *next)
{
    enum { LINE = 64 };
    const int64_t later = k + PANEL_DEPTH;
    const int64_t depth = wh_min64(PANEL_DEPTH, g->k - k);
    int64_t lengths[2] = {0, 0};
    next[0].data = next[1].data = g->c;
    if (g->a.column == 1 && g->a.row == g->k && k == 0) {
        next[0].data = g->a.data + (lengths[0] = g->m * g->k * size);
        next[1].data += lengths[1] = g->c_step == g->n ? g->m * g->n * size : 0;
    } else if (g->a.row == 1 && g->a.column <= 2 * g->m) {
        next[0].data = g->a.data + later * g->a.column * size;
        lengths[0] = PANEL_DEPTH * g->a.column * size;
    }
    if (g->a.row == 1 && g->b.column == 1 && g->b.row <= 2 * g->n) {
        next[1].data = g->b.data + later * g->b.row * size;
        lengths[1] = PANEL_DEPTH * g->b.row * size;
    }
    for (int i = 0; i < 2; i++) {
        next[i].step = wh_min64(wh_ceil_div(2 * lengths[i], tiles * depth), LINE);
        next[i].advance = depth * next[i].step;
    }
    if (g->a.row == 1 && g->a.column > 2 * g->m) /* only some columns of the next panel */
        next[0] = (stretch){g->a.data + later * g->a.column * size, g->a.column * size,
                            2 * g->m * size / tiles};
}

#define TEMPLATE "cpu/kernels/linalg/gemm.inc"
#include "cpu/kernels/each_dtype.inc"

void K(multiply_block)(const product *g, wh_dtype dtype)
{
    (dtype == WH_FLOAT32 ? multiply_f32 : multiply_f64)(g);
}

typedef struct {
    const wh_call *call;
    product whole; /* c is [batch, pieces, m, n] */
    method how;
    bool swapped; /* `whole` is the transposed product, whose one row lies as the column would */
    int64_t size, rows, columns, depth, row_blocks, column_blocks, pieces;
} plan;

static matrix matrix_of(const wh_tensor *x)
{
    return (matrix){wh_data(x), x->strides[x->rank - 2], x->strides[x->rank - 1]};
}

static matrix transposed(matrix x)
{
    return (matrix){x.data, x.column, x.row};
}

static bool suits_blas(matrix x, int64_t rows, int64_t columns)
{
    return (x.column == 1 && x.row >= columns && x.row <= INT_MAX) ||
           (x.row == 1 && x.column >= rows && x.column <= INT_MAX);
}

static wh_blas_matrix for_blas(matrix x)
{
    return (wh_blas_matrix){x.data, (int)(x.column == 1 ? x.row : x.column), x.column != 1};
}

static int64_t batch_offset(const wh_tensor *x, const wh_tensor *out, int64_t batch)
{
    int64_t offset = 0;
    for (int own = x->rank - 3, d = out->rank - 3; own >= 0; own--, d--) {
        offset += x->shape[own] == 1 ? 0 : batch % out->shape[d] * x->strides[own];
        batch /= out->shape[d];
    }
    return offset;
}

static product block_of(const plan *p, int64_t item)
{
    const wh_tensor *out = p->call->out[0];
    int64_t j = item % p->column_blocks * p->columns;
    int64_t i = item / p->column_blocks % p->row_blocks * p->rows;
    int64_t layer = item / p->column_blocks / p->row_blocks;
    int64_t k = layer % p->pieces * p->depth;
    int64_t a = batch_offset(p->call->in[p->swapped], out, layer / p->pieces);
    int64_t b = batch_offset(p->call->in[!p->swapped], out, layer / p->pieces);
    product g = p->whole;
    g.a.data += (a + i * g.a.row + k * g.a.column) * p->size;
    g.b.data += (b + k * g.b.row + j * g.b.column) * p->size;
    g.c += ((layer * g.m + i) * g.n + j) * p->size;
    g.m = wh_min64(p->rows, g.m - i);
    g.n = wh_min64(p->columns, g.n - j);
    g.k = wh_min64(p->depth, g.k - k);
    return g;
}

/* Where a block is a whole matrix, the next along the batch's last axis is a step away. */
static void multiply_blocks(void *args, int64_t begin, int64_t end)
{
    static multiplier *const *const methods[WH_DTYPE_COUNT] = BY_DTYPE(methods);
    const plan *p = args;
    const wh_tensor *out = p->call->out[0];
    int64_t run = 1;
    if (out->rank > 2 && p->pieces * p->row_blocks * p->column_blocks == 1)
        run = wh_size(out, -3);
    int64_t a_step = run > 1 ? batch_offset(p->call->in[p->swapped], out, 1) * p->size : 0;
    int64_t b_step = run > 1 ? batch_offset(p->call->in[!p->swapped], out, 1) * p->size : 0;
    for (int64_t item = begin; item < end;) {
        product g = block_of(p, item);
        for (int64_t stop = wh_min64(end, (item / run + 1) * run);;) {
            if (p->how == BY_BLAS)
                wh_blas_gemm(out->dtype, (int)g.m, (int)g.n, (int)g.k, for_blas(g.a), for_blas(g.b),
                             g.c, (int)g.c_step);
            else
                methods[out->dtype][p->how](&g);
            if (++item == stop)
                break;
            g.a.data += a_step;
            g.b.data += b_step;
            g.c += g.m * g.n * p->size;
        }
    }
}

/* OpenBLAS runs AVX2 kernels on a processor that it does not know, and AVX-512 tiles beat those. */
static bool is_blas_faster(wh_dtype dtype)
{
#ifdef __AVX512F__
    if (wh_kind_of(dtype) == WH_KIND_FLOAT && strstr(wh_blas(), "Haswell"))
        return false;
#endif
    return dtype != WH_INT64 && wh_have_blas();
}

static method method_for(const product *g, wh_dtype dtype)
{
    int64_t least = wh_min64(wh_min64(g->m, g->n), g->k);
    if (least >= (wh_kind_of(dtype) == WH_KIND_COMPLEX ? 16 : BLAS_FROM) && g->n <= INT_MAX &&
        g->k <= INT_MAX && suits_blas(g->a, g->m, g->k) && suits_blas(g->b, g->k, g->n) &&
        is_blas_faster(dtype))
        return BY_BLAS;
    if (wh_kind_of(dtype) != WH_KIND_FLOAT || least > THIN)
        return BY_TILES;
    if ((g->b.column == 1 && g->n > 1) && (g->m <= THIN || (g->k <= THIN && g->n >= 16)))
        return BY_ROWS;
    bool few = wh_min64(g->m, g->n) <= (g->k >= 32 ? THIN : 1) || wh_max64(g->m, g->n) <= THIN;
    return few && (g->k == 1 || (g->a.column == 1 && g->b.row == 1)) ? BY_DOTS : BY_TILES;
}

static plan plan_of(const wh_call *call, int64_t batch)
{
    const wh_tensor *out = call->out[0];
    product g = {matrix_of(call->in[0]), matrix_of(call->in[1]), wh_data(out),
                 wh_size(out, -2),       wh_size(out, -1),       wh_size(call->in[0], -1),
                 wh_size(out, -1)};
    bool swapped = g.n == 1 && g.m > 1 && g.a.row == 1;
    if (swapped)
        g = (product){transposed(g.b), transposed(g.a), g.c, 1, g.m, g.k, g.m};
    plan p = {call,
              g,
              method_for(&g, out->dtype),
              swapped,
              (int64_t)wh_dtype_size(out->dtype),
              BLOCK_ROWS,
              BLOCK_COLUMNS,
              .depth = g.k};
    if (p.how == BY_BLAS) {
        p.rows = wh_ceil_div(g.m, 2 * wh_ceil_div(g.m, 2 * (int64_t)BLAS_BLOCK));
        p.columns = 2 * BLAS_BLOCK;
    } else if (p.how == BY_ROWS) {
        p.columns = g.m == 1 || g.k <= THIN ? 4096 : 1024;
        p.rows = wh_max64(THIN, wh_grain(g.n));
    } else if (p.how == BY_DOTS) {
        p.rows = p.columns = wh_max64(THIN, wh_grain(g.k));
    }
    p.row_blocks = wh_ceil_div(g.m, p.rows);
    p.column_blocks = wh_ceil_div(g.n, p.columns);
    int64_t wanted = MAX_PIECES / (batch * p.row_blocks * p.column_blocks);
    if (p.how == BY_ROWS && wanted >= 8)
        p.depth = wh_max64(wh_max64(g.k / wanted, 64), 2 * wh_grain(g.n)) / 8 * 8;
    if (p.how == BY_TILES && wanted >= 8 && g.k > 2 * (int64_t)PANEL_DEPTH)
        p.depth = PANEL_DEPTH * wh_max64(2, wh_ceil_div(g.k, wanted * PANEL_DEPTH));
    if (p.how == BY_ROWS || p.how == BY_DOTS)
        p.depth = wh_min64(wh_min64(p.depth, g.k), THIN_DEPTH);
    if (wh_sums_in_single(out->dtype))
        p.depth = wh_min64(p.depth, SINGLE_DEPTH);
    p.pieces = wh_ceil_div(g.k, p.depth);
    return p;
}

static wh_status multiply_all(const wh_call *call)
{
    wh_tensor *out = call->out[0];
    if (wh_elements(out) == 0 || wh_size(call->in[0], -1) == 0) {
        memset(wh_data(out), 0, (size_t)wh_elements(out) * wh_dtype_size(out->dtype));
        return WH_OK;
    }
    int64_t batch = wh_extent(out, 0, out->rank - 2);
    plan p = plan_of(call, batch);
    wh_tensor *pieces = NULL;
    if (p.pieces > 1) {
        pieces = wh_tensor_new(out->dtype, 3, (int64_t[]){batch, p.pieces, p.whole.m * p.whole.n});
        if (!pieces)
            return WH_ERR_MEMORY;
        p.whole.c = wh_data(pieces);
    }
    int64_t cost = wh_min64(p.rows, p.whole.m) * wh_min64(p.columns, p.whole.n + 8) *
                   wh_min64(p.depth + 8, INT_MAX) / 8;
    if (p.how == BY_DOTS)
        cost = wh_min64(p.rows, p.whole.m) * wh_min64(p.columns, p.whole.n) * (p.depth + 32) / 2;
    wh_parallel_for(batch * p.pieces * p.row_blocks * p.column_blocks, wh_grain(cost),
                    multiply_blocks, &p);
    wh_status status = WH_OK;
    if (pieces)
        status = K(reduce)(
            &(wh_call){.in = &pieces, .out = &out, .attr = (int64_t[]){1, 2}, .variant = WH_SUM});
    wh_release(pieces);
    return status;
}

/* Each block of rows packs B anew, which is slow unless its rows are contiguous. */
wh_status K(gemm)(const wh_call *call)
{
    enum { MANY_ROWS = 3 * BLOCK_ROWS };
    wh_tensor *b = call->in[1];
    if (b->rank != 2 || b->strides[1] == 1 || wh_min64(b->shape[0], b->shape[1]) <= THIN ||
        wh_kind_of(b->dtype) != WH_KIND_FLOAT || wh_size(call->in[0], -2) < MANY_ROWS)
        return multiply_all(call);
    wh_tensor *copy = wh_tensor_new(b->dtype, 2, b->shape);
    if (!copy)
        return WH_ERR_MEMORY;
    wh_call plain = *call;
    plain.in = (wh_tensor *[]){call->in[0], copy};
    wh_status status = K(copy)(&(wh_call){.in = &b, .out = &copy});
    status = status ? status : multiply_all(&plain);
    wh_release(copy);
    return status;
}
