/* Embeddings, whose gradient may be sparse rows. */
#include "ops/pattern/steps.h"

static wh_status infer_lookup(wh_call *call)
{
    return wh_infer(WH_OP(gather, call->in, 2, WH_ATTR(0, false, false)), call->out[0]);
}

static wh_tensor *compose_lookup(const wh_call *call)
{
    return wh_take(call->in[0], call->in[1], WH_ROWS);
}

/* The one rule that returns a sparse tensor: the rows that were read, and their gradients. */
static wh_tensor *lookup_grad(const wh_call *call, wh_tensor *g, int arg)
{
    wh_tensor *index = call->in[1];
    wh_tensor *structure = WH_APPLY(pattern_points, WH_IN(call->in[arg], index), WH_ATTR(1));
    wh_tensor *rows = index->rank ? wh_flatten(g, 0, index->rank - 1) : wh_unsqueeze(g, 0);
    return wh_coalesced(
        wh_assemble(structure, rows, &(wh_tensor){.layout = WH_COO, .index_dtype = WH_INT64}));
}

/* Saved: `lookup` | table, index | | its rows, with a gradient of sparse rows */
WH_PRIMITIVE(lookup, .inputs = 2, .strided = WH_ALL, .infer = infer_lookup,
             .compose = compose_lookup, .grads = WH_0, .saves = {WH_1}, .grad = lookup_grad);

static wh_tensor *embedding(wh_tensor *x, wh_tensor *weight, int64_t padding_index,
                            bool sparse_grad)
{
    if (wh_need_dense(weight, "weight") || wh_need_index(x, WH_ANY, "x"))
        return NULL;
    if (weight->rank != 2)
        return wh_fail_null(WH_ERR_VALUE, "weight must be 2-D, but has shape %s", WH_SHAPE(weight));
    wh_tensor *rows = sparse_grad ? WH_MAP(lookup, weight, x) : wh_take(weight, x, WH_ROWS);
    return padding_index < 0
               ? rows
               : WH_MAP(where, wh_unsqueeze(wh_not_equal(x, wh_scalar_int(padding_index)), -1),
                        rows, wh_scalar_int(0));
}

wh_tensor *wh_embedding(wh_tensor *x, wh_tensor *weight, int64_t padding_index, bool sparse_grad)
{
    WH_OPERATION("embedding", embedding(x, weight, padding_index, sparse_grad));
}
