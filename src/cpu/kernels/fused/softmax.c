/* A wh_row_formula of each row of the pattern in[1]. Rows are taken a cache's worth at a time, so
 * that the exponential runs over whole blocks however short they are. A row's result depends on
 * that row alone. */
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
    wh_parallel_for(p.work, wh_grain(4 * p.inner), x->dtype == WH_FLOAT32 ? rows_f32 : rows_f64,
                    &p);
    return WH_OK;
}
