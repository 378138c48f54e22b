/* Shapes as values. Each result is a view of zeros with zero strides, which costs nothing and
 * carries sizes that a program may not know yet. */
#include "engine/program.h"
#include "ops/ops.h"

wh_tensor *wh_compose_zeros(const wh_call *call)
{
    const wh_tensor *out = call->out[0];
    return wh_broadcast(wh_as_dtype(wh_scalar_int(0), out->dtype), out->rank, out->shape);
}

static wh_status infer_zero_rows(wh_call *call)
{
    const wh_tensor *count = call->in[1];
    WH_TRY(wh_need_index(count, 0, "the number of rows"));
    if (call->in[0]->rank == 0)
        return wh_fail(WH_ERR_VALUE, "a 0-D tensor has no rows");
    wh_infer_same(call);
    /* Inside a program, a captured count may still change. */
    bool known = count->storage && (count->flags & WH_IS_NUMBER || !wh_current_program());
    if (known)
        WH_TRY(wh_fetch(count));
    int64_t symbol = wh_min64(count->nnz, WH_UNKNOWN);
    int64_t rows = call->out[0]->shape[0] = known ? wh_first_int(count) : symbol;
    return known && rows < 0 ? wh_fail(WH_ERR_VALUE, "a size cannot be %" PRId64, rows) : WH_OK;
}

/* Saved: `zero_rows`; `broadcast_with` | like, count; like, like | | zeros with that many rows;
 * in the broadcast shape */
WH_PRIMITIVE(zero_rows, .inputs = 2, .meta = WH_0, .infer = infer_zero_rows,
             .compose = wh_compose_zeros);

wh_tensor *wh_zero_rows(wh_tensor *like, wh_tensor *count)
{
    return WH_MAP(zero_rows, like, count);
}

static wh_status infer_broadcast_with(wh_call *call)
{
    WH_TRY(wh_infer_broadcast(call));
    call->out[0]->dtype = call->in[0]->dtype;
    call->out[0]->flags = 0;
    return WH_OK;
}

WH_PRIMITIVE(broadcast_with, .inputs = 2, .meta = WH_ALL, .infer = infer_broadcast_with,
             .compose = wh_compose_zeros);

wh_tensor *wh_broadcast_with(wh_tensor *x, wh_tensor *other)
{
    return WH_MAP(broadcast_with, x, other);
}

wh_tensor *wh_with_rank(wh_tensor *x, int rank)
{
    return x && x->rank < rank ? wh_insert_axes(x, (1 << (rank - x->rank)) - 1) : x;
}

bool wh_is_zero(const wh_tensor *x)
{
    return x && x->flags & WH_IS_NUMBER && x->storage && x->dtype != WH_COMPLEX128 &&
           wh_first_double(x) == 0;
}
