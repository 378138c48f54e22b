/* Running sums along the middle of [outer, n, inner], accumulated in double precision. */
#include "cpu/kernels/kernels.h"

typedef struct {
    const void *in;
    void *out;
    int64_t n, inner;
} plan;

#define TEMPLATE "cpu/kernels/math/cumsum.inc"
#include "cpu/kernels/each_dtype.inc"

wh_status K(cumsum)(const wh_call *call)
{
    static wh_task *const tasks[WH_DTYPE_COUNT] = BY_DTYPE(cumsum);
    const wh_tensor *x = call->in[0];
    int64_t axis = call->attr[0];
    plan p = {wh_data(x), wh_data(call->out[0]), x->shape[axis], wh_extent(x, axis + 1, x->rank)};
    wh_parallel_for(p.n ? wh_elements(x) / p.n : 0, wh_grain(p.n), tasks[x->dtype], &p);
    return WH_OK;
}
