/* Scans along axis attr[0], in double precision: WH_SUM, WH_PRODUCT, the position of the last
 * record so far, and those of tensor/folds.h. Each line is scanned in order, so lines can be
 * grouped in any way: neighbouring columns share vectors, and other lines take turns. */
#include "cpu/kernels/kernels.h"
#include "tensor/folds.h"

#include <math.h>

enum { COLUMNS = 512, LEAST_COLUMNS = 16, TURNS = 4, AHEAD = 16 };
enum { BEFORE = WH_PROD_GRAD + 1, VARIANTS };

typedef struct {
    const void *x, *y, *z;
    void *out;
    int64_t n, inner, width, strips;
} plan;

WH_INLINE bool is_search(const int how)
{
    return how == WH_ARGMAX || how == WH_ARGMIN;
}

WH_INLINE bool runs_back(const int how)
{
    return how == WH_SUM_BACK || how == WH_CUMPROD_GRAD || how == WH_PROD_GRAD;
}

#define TEMPLATE "cpu/kernels/fused/order/scan.inc"
#include "cpu/kernels/each_dtype.inc"

wh_status K(scan)(const wh_call *call)
{
    static wh_task *const *const tables[WH_DTYPE_COUNT] = {
        [WH_INT64] = table_i64, [WH_FLOAT32] = table_f32, [WH_FLOAT64] = table_f64};
    const wh_tensor *x = call->in[0];
    if (wh_elements(x) == 0)
        return WH_OK;
    wh_dtype dtype = wh_real_dtype(x->dtype); /* complex numbers are only summed */
    int64_t axis = call->attr[0];
    int64_t outer = wh_extent(x, 0, axis);
    plan p = {.x = wh_data(x),
              .y = wh_data(call->in[call->in_count > 1]),
              .z = wh_data(call->in[call->in_count - 1]),
              .out = wh_data(call->out[0]),
              .n = x->shape[axis],
              .inner = wh_extent(x, axis + 1, x->rank) * (dtype == x->dtype ? 1 : 2)};
    int64_t items = outer * p.inner;
    int64_t grain = wh_ceil_div(wh_grain(p.n), TURNS) * TURNS;
    if (p.inner >= LEAST_COLUMNS) {
        int64_t share = wh_ceil_div(p.inner, wh_ceil_div(wh_running_threads(), outer));
        p.width = wh_min64(COLUMNS, wh_ceil_div(share, LEAST_COLUMNS) * LEAST_COLUMNS);
        p.strips = wh_ceil_div(p.inner, p.width);
        items = outer * p.strips;
        grain = wh_grain(p.n * p.width);
    }
    if (call->variant == WH_PROD_GRAD)
        wh_parallel_for(items, grain, tables[dtype][BEFORE], &p);
    wh_parallel_for(items, grain, tables[dtype][call->variant], &p);
    return WH_OK;
}
