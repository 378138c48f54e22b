/* The primitive `aggregate`. A block of rows is summed from its neighbours into a buffer, and meets
 * the weights while it is in cache. If the weight narrows the rows, it is applied to all of them
 * first. A row's result depends on that row alone. */
#include "base/alloc.h"
#include "cpu/kernels/sparse/spmm.h"
#include "tensor/graph_layers.h"

enum { BLOCK_ROWS = 48, TILE_ROWS = 6, TILE_VECTORS = VECTOR_BYTES == 64 ? 4 : 2, LINE = 64 };

typedef struct {
    plan sums;
    const void *root;
    void *out, *kept;
    /* Panels a tile wide, each with the bias, the weight's rows and the root weight's. */
    void *packed;
    int64_t width, root_width;
    int64_t depth, root_depth; /* 0 for rows that are added as they are */
    bool relu, stream;
} layer;

#define TEMPLATE "cpu/kernels/fused/graph/aggregate.inc"
#include "cpu/kernels/each_dtype.inc"

/* Copies the columns of `x`, which has `rows` rows, into each panel from its row `first` on. */
static void pack(const layer *l, const wh_tensor *x, int64_t first, int64_t rows)
{
    enum { PANEL_BYTES = TILE_VECTORS * VECTOR_BYTES };
    const int64_t bytes = l->width * l->sums.size;
    const int64_t height = 1 + l->depth + l->root_depth;
    for (int64_t at = 0; wh_is_given(x) && at < bytes; at += PANEL_BYTES)
        for (int64_t k = 0; k < rows; k++)
            memcpy((char *)l->packed + at * height + (first + k) * PANEL_BYTES,
                   (const char *)wh_data(x) + k * bytes + at,
                   (size_t)wh_min64(PANEL_BYTES, bytes - at));
}

/* `dense` is `x`, or its product with the weight. */
static wh_status run(const wh_call *call, const wh_tensor *dense)
{
    wh_tensor *const *in = call->in;
    const wh_tensor *out = call->out[0];
    const bool weighs_root = wh_is_given(in[WH_AG_ROOT_WEIGHT]);
    const wh_tensor *root = in[wh_is_given(in[WH_AG_ROOT]) || !weighs_root ? WH_AG_ROOT : WH_AG_X];
    atomic_bool out_of_memory = false;
    layer l = {.sums.out_of_memory = &out_of_memory,
               .root = wh_data_if_given(root),
               .out = wh_data(out),
               .kept = call->attr[WH_AG_KEEPS_SUMS] ? wh_data(call->out[1]) : NULL,
               .width = out->shape[1],
               .root_width = wh_is_given(root) ? root->shape[1] : 0,
               .depth = dense == in[WH_AG_X] && wh_is_given(in[WH_AG_WEIGHT]) ? dense->shape[1] : 0,
               .root_depth = weighs_root ? root->shape[1] : 0,
               .relu = call->attr[WH_AG_RELU]};
    if (weighs_root && l.root_depth == 0)
        l.root = NULL;
    WH_TRY(K(plan_spmm)(&l.sums, in[WH_AG_PATTERN]->pattern, call->attr[WH_AG_TRANSPOSED],
                        in[WH_AG_VALUES], dense));
    const int64_t bytes = l.width * l.sums.size;
    const int64_t panel_bytes = (int64_t)TILE_VECTORS * VECTOR_BYTES;
    l.stream = out->shape[0] * bytes > STREAMED_BYTES && (bytes | (intptr_t)l.out) % LINE == 0;
    l.packed = wh_alloc_zero(wh_ceil_div(bytes, panel_bytes) * (1 + l.depth + l.root_depth),
                             (size_t)panel_bytes);
    if (!l.packed)
        return WH_ERR_MEMORY;
    pack(&l, in[WH_AG_BIAS], 0, 1);
    pack(&l, in[WH_AG_WEIGHT], 1, l.depth);
    pack(&l, in[WH_AG_ROOT_WEIGHT], 1 + l.depth, l.root_depth);
    const int64_t cost = l.sums.width / 4 + 4 + (l.depth + l.root_depth) * l.width / 256;
    wh_parallel_for(l.sums.work, 4 * wh_grain(cost), out->dtype == WH_FLOAT32 ? rows_f32 : rows_f64,
                    &l);
    wh_free(l.packed);
    return out_of_memory ? wh_fail(WH_ERR_MEMORY, "out of memory for a block of rows") : WH_OK;
}

wh_status K(aggregate)(const wh_call *call)
{
    wh_tensor *x = call->in[WH_AG_X];
    wh_tensor *weight = call->in[WH_AG_WEIGHT];
    if (!wh_is_given(weight) || call->attr[WH_AG_KEEPS_SUMS] ||
        wh_cost_of_aggregating_first(call->in[WH_AG_PATTERN], call->attr[WH_AG_TRANSPOSED],
                                     weight) <= 1)
        return run(call, x);
    wh_tensor *narrowed = wh_tensor_new(x->dtype, 2, (int64_t[]){x->shape[0], weight->shape[1]});
    if (!narrowed)
        return WH_ERR_MEMORY;
    wh_status status =
        K(gemm)(&(wh_call){.in = (wh_tensor *[]){x, weight}, .in_count = 2, .out = &narrowed});
    status = status ? status : run(call, narrowed);
    wh_release(narrowed);
    return status;
}
