#include "ops/pattern/moved.h"

void wh_infer_moved(const wh_call *call, int rank, const int64_t *shape, int maps)
{
    wh_infer_pattern(call, rank, shape, WH_UNKNOWN, true);
    for (int i = 1; i <= maps; i++)
        wh_tensor_set_shape(call->out[i], WH_INT64, 1, (int64_t[]){WH_UNKNOWN});
}

wh_status wh_need_coalesced(const wh_tensor *structure)
{
    return structure->flags & WH_IS_COALESCED
               ? WH_OK
               : wh_fail(WH_ERR_VALUE, "a pattern of shape %s is not coalesced",
                         WH_SHAPE(structure));
}

wh_pattern *wh_begin_moved(const wh_call *call, int64_t nnz, int64_t **source)
{
    if (nnz < 0)
        return wh_fail_null(WH_ERR_MEMORY, "a result of shape %s would have too many entries",
                            WH_SHAPE(call->out[0]));
    call->out[1]->shape[0] = nnz;
    if (wh_tensor_allocate(call->out[1]))
        return NULL;
    *source = wh_data(call->out[1]);
    return wh_pattern_new(call->out[0]->rank, call->out[0]->shape, nnz);
}

wh_status wh_end_moved(const wh_call *call, wh_pattern *p)
{
    call->out[1]->shape[0] = p->nnz;
    wh_pattern_seal(p);
    if (p->coalesced)
        return wh_pattern_bind(call->out[0], p);
    const wh_duplicates *sorted = wh_pattern_duplicates(p);
    wh_tensor *moved = sorted ? wh_tensor_new(WH_INT64, 1, sorted->first->shape) : NULL;
    wh_status status =
        moved ? wh_pattern_bind(call->out[0], wh_object_retain(sorted->coalesced)) : wh_failure();
    if (moved) {
        const int64_t *source = wh_data(call->out[1]);
        const void *order = wh_data(sorted->first);
        int64_t *to = wh_data(moved);
        for (int64_t k = 0; k < sorted->coalesced->nnz; k++)
            to[k] = source[wh_index_at(order, sorted->first->dtype == WH_INT64, k)];
        wh_tensor_share(call->out[1], moved);
    }
    wh_release(moved);
    wh_object_release(p);
    return status;
}

wh_tensor *wh_move_entries(wh_tensor *x, const wh_op *op)
{
    wh_tensor *out[2];
    return wh_apply_all(op, out) ? NULL : wh_assemble(out[0], wh_coalesced_values(x, out[1]), x);
}

wh_status wh_bind_picked(const wh_call *call, const wh_picked *picked)
{
    wh_tensor_share(call->out[1], picked->source);
    wh_release(picked->source);
    return wh_pattern_bind(call->out[0], picked->pattern);
}

wh_status wh_infer_on_axis(wh_call *call)
{
    const wh_tensor *structure = call->in[0];
    WH_TRY(wh_need_coalesced(structure));
    WH_TRY(wh_need_axis(structure, call->attr[0]));
    wh_infer_moved(call, structure->rank, structure->shape, 1);
    return WH_OK;
}
