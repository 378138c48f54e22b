/* The 1-norms or 2-norms, by attr[0], of each row of matrix x less each row of y, without the
 * differences in memory. With a third operand w, [rows of x, rows of y], it is instead for each row
 * of x the sum of w times the differences, or for the 1-norm their signs. Sums are in double
 * precision every SPAN terms. */
#include "cpu/kernels/kernels.h"

#include <math.h>

enum { SPAN = 256, TOGETHER = 4 };

typedef struct {
    const void *x, *y, *w;
    void *out;
    int64_t others, width;
    bool squares;
} plan;

#define TEMPLATE "cpu/kernels/fused/order/distances.inc"
#include "cpu/kernels/each_dtype.inc"

wh_status K(distances)(const wh_call *call)
{
    const wh_tensor *x = call->in[0];
    plan p = {.x = wh_data(x),
              .y = wh_data(call->in[1]),
              .w = call->in_count > 2 ? wh_data(call->in[2]) : NULL,
              .out = wh_data(call->out[0]),
              .others = call->in[1]->shape[0],
              .width = x->shape[1],
              .squares = call->attr[0] == 2};
    wh_parallel_for(x->shape[0], wh_grain(p.others * (p.width + 16) / 4),
                    x->dtype == WH_FLOAT32 ? rows_f32 : rows_f64, &p);
    return WH_OK;
}
