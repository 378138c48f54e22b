/* For each row of the pattern in[0], or with attr[0] of its transpose, the largest of the rows of
 * in[1] that its entries name, or with attr[1] the smallest. A NaN wins, and an empty row gives 0.
 * The rows are real and at least a vector wide, and the pattern's indices have 32 bits. */
#include "cpu/kernels/sparse/spmm.h"
#include "pattern/tour.h"

#include <math.h>

enum { TILE = 4 };

typedef struct {
    plan product;
    bool smallest;
} extremes;

#define TEMPLATE "cpu/kernels/fused/graph/extreme_rows.inc"
#include "cpu/kernels/each_dtype.inc"

wh_status K(extreme_rows)(const wh_call *call)
{
    const wh_tensor *x = call->in[1];
    const int64_t width = x->shape[1];
    const int64_t size = (int64_t)wh_dtype_size(x->dtype);
    const wh_csr *rows = wh_pattern_tour(call->in[0]->pattern, call->attr[0], width * size);
    if (!rows)
        return wh_failure();
    extremes e = {{.rows = rows,
                   .dense = wh_data(x),
                   .out = wh_data(call->out[0]),
                   .width = width,
                   .last = call->in[0]->nnz - 1,
                   .work = call->in[0]->nnz + 2 * rows->count},
                  call->attr[1] != 0};
    e.product.stream = wh_elements(call->out[0]) * size > STREAMED_BYTES &&
                       (width * size | (int64_t)(uintptr_t)e.product.out) % 64 == 0;
    wh_parallel_for(e.product.work, wh_grain(width / 2),
                    x->dtype == WH_FLOAT32 ? rows_f32 : rows_f64, &e);
    return WH_OK;
}
