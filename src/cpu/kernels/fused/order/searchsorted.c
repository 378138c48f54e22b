/* Binary search without branches. Several values search side by side, so that their loads
 * overlap. */
#include "cpu/kernels/kernels.h"

enum { TOGETHER = 8 };

typedef struct {
    const void *sorted, *values;
    int64_t *out;
    int64_t n, each; /* the lengths of a sorted line, and of the run of values that search it */
    bool right;
} plan;

#define TEMPLATE "cpu/kernels/fused/order/searchsorted.inc"
#include "cpu/kernels/each_dtype.inc"

wh_status K(searchsorted)(const wh_call *call)
{
    static wh_task *const tasks[WH_DTYPE_COUNT] = {
        [WH_INT64] = search_i64, [WH_FLOAT32] = search_f32, [WH_FLOAT64] = search_f64};
    const wh_tensor *sorted = call->in[0];
    const wh_tensor *values = call->in[1];
    plan p = {.sorted = wh_data(sorted),
              .values = wh_data(values),
              .out = wh_data(call->out[0]),
              .n = wh_size(sorted, -1),
              .each = sorted->rank > 1 ? wh_size(values, -1) : wh_elements(values),
              .right = call->attr[0]};
    wh_parallel_for(wh_elements(values), wh_grain(wh_bits_below(p.n) + 1), tasks[sorted->dtype],
                    &p);
    return WH_OK;
}
