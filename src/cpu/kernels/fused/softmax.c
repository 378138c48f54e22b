/* A wh_row_formula of each row of the pattern in[1]. Rows are taken a cache's worth at a time, so
 * that the exponential runs over whole blocks however short they are. A row's result depends on
 * that row alone. Entries that are not stored by row are put in that order first. */
#include "base/alloc.h"
#include "cpu/kernels/kernels.h"
#include "pattern/pattern.h"

#include <math.h>

enum { BLOCK = 2048 };

typedef struct {
    const void *in;
    void *out;
    const wh_csr *rows;
    int64_t inner, work;
    wh_row_formula what;
    wh_block_formula *exp;
} plan;

static inline int64_t start_of(const plan *p, int64_t row)
{
    return p->rows->starts[row];
}

/* The end of a block that starts with `row`. */
static inline int64_t block_end(const plan *p, int64_t row, int64_t end)
{
    int64_t limit = start_of(p, row) + BLOCK / p->inner;
    for (row++; row < end && start_of(p, row + 1) <= limit;)
        row++;
    return row;
}

#define TEMPLATE "cpu/kernels/fused/softmax.inc"
#include "cpu/kernels/each_dtype.inc"

typedef struct {
    const wh_csr *rows;
    char *stored, *by_row;
    size_t bytes; /* of an entry */
    bool back;
} reordering;

WH_INLINE void reorder_by(const reordering r, int64_t begin, int64_t end, const size_t bytes)
{
    for (int64_t k = begin; k < end; k++) {
        char *stored = r.stored + (size_t)wh_index_at(r.rows->order, r.rows->wide, k) * bytes;
        char *by_row = r.by_row + (size_t)k * bytes;
        memcpy(r.back ? stored : by_row, r.back ? by_row : stored, bytes);
    }
}

static void reorder(void *args, int64_t begin, int64_t end)
{
    const reordering *r = args;
    r->bytes == 4    ? reorder_by(*r, begin, end, 4)
    : r->bytes == 16 ? reorder_by(*r, begin, end, 16)
                     : reorder_by(*r, begin, end, r->bytes);
}

wh_status K(softmax)(const wh_call *call)
{
    const wh_tensor *x = call->in[0];
    plan p = {.in = wh_data(x),
              .out = wh_data(call->out[0]),
              .inner = wh_extent(x, 1, x->rank),
              .what = (wh_row_formula)call->variant,
              .exp = K(formula)(WH_F_exp, x->dtype)};
    if (wh_elements(x) == 0)
        return WH_OK;
    if (!(p.rows = wh_pattern_csr(call->in[1]->pattern, false)))
        return wh_failure();
    p.work = x->shape[0] + p.rows->count;
    reordering r = {p.rows, wh_data(x), NULL, (size_t)p.inner * wh_dtype_size(x->dtype), false};
    char *spare = p.rows->order ? wh_alloc(x->shape[0], 2 * r.bytes) : NULL;
    if (p.rows->order) {
        WH_TRY(spare ? WH_OK : WH_ERR_MEMORY);
        p.in = r.by_row = spare;
        p.out = spare + (size_t)x->shape[0] * r.bytes;
        wh_parallel_for(x->shape[0], wh_grain(4 + p.inner), reorder, &r);
    }
    wh_parallel_for(p.work, wh_grain(4 * p.inner), x->dtype == WH_FLOAT32 ? rows_f32 : rows_f64,
                    &p);
    r = (reordering){p.rows, wh_data(call->out[0]), p.out, r.bytes, true};
    if (spare)
        wh_parallel_for(x->shape[0], wh_grain(4 + p.inner), reorder, &r);
    wh_free(spare);
    return WH_OK;
}
