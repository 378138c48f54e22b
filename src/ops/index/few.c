#include "ops/index/few.h"

#include "engine/inplace.h"
#include "engine/program.h"

bool wh_is_few_of(const wh_tensor *x, int64_t count)
{
    enum { ELEMENTS_PER_PICK = 32 };
    return x->storage && wh_is_near(x->place) && !wh_current_program() && wh_elements(x) > 0 &&
           count <= wh_elements(x) / ELEMENTS_PER_PICK;
}

bool wh_addresses_few(const wh_tensor *x, const wh_tensor *index, wh_addressing at)
{
    if (!x || !index || !index->storage || at.axis < 0 || at.axis >= x->rank || !wh_is_few_of(x, 0))
        return false;
    int64_t slice = at.along ? 1 : wh_elements(x) / x->shape[at.axis];
    return wh_is_few_of(x, wh_min64(wh_elements(index), wh_elements(x) / slice) * slice);
}

/* The attributes are the first element's place, the sizes and the strides. */
static wh_status run_places(const wh_call *call)
{
    WH_TRY(wh_tensor_allocate(call->out[0]));
    const int rank = call->attr_count / 2;
    const int64_t *shape = call->attr + 1;
    const int64_t *strides = shape + rank;
    const int64_t *offsets = wh_data(call->in[0]);
    int64_t *places = wh_data(call->out[0]);
    for (int64_t i = 0, count = wh_elements(call->out[0]); i < count; i++) {
        int64_t rest = offsets[i];
        int64_t place = call->attr[0];
        for (int d = rank - 1; d > 0; rest /= shape[d--])
            place += rest % shape[d] * strides[d];
        places[i] = place + rest * strides[0];
    }
    return WH_OK;
}

WH_PRIVATE_PRIMITIVE(places, .inputs = 1, .attrs = WH_ANY, .infer = wh_infer_same,
                     .host = run_places);

wh_tensor *wh_places_in(const wh_tensor *view, wh_tensor *offsets, int64_t origin)
{
    int64_t attr[1 + 2 * WH_MAX_RANK] = {view->offset - origin};
    memcpy(attr + 1, view->shape, (size_t)view->rank * sizeof *attr);
    memcpy(attr + 1 + view->rank, view->strides, (size_t)view->rank * sizeof *attr);
    return WH_APPLY(places, WH_IN(offsets), attr, 1 + 2 * view->rank);
}

wh_tensor *wh_whole_storage(const wh_tensor *x)
{
    wh_tensor *all = wh_adopt(wh_tensor_alias(x));
    if (!all)
        return NULL;
    wh_tensor_set_shape(all, x->dtype, 1,
                        &(int64_t){(int64_t)(x->storage->bytes / wh_dtype_size(x->dtype))});
    all->offset = 0;
    all->strides[0] = 1;
    return all;
}

wh_tensor *wh_address_storage(wh_tensor *x, wh_tensor *index, wh_addressing at, wh_tensor **places)
{
    *places = wh_places_in(x, wh_addressed_offsets(x, index, at), 0);
    return *places ? wh_whole_storage(x) : NULL;
}

enum { SIZE, LANES, COUNT, AXIS, WRAP, WHETHER, REPEAT_ATTRS };

static wh_status infer_last_repeats(wh_call *call)
{
    wh_infer_same(call);
    call->out[0]->dtype = call->attr[WHETHER] ? WH_BOOL : WH_INT64;
    return WH_OK;
}

static wh_status find_last_repeats(const wh_call *call)
{
    const wh_tensor *index = call->in[0];
    const int64_t size = call->attr[SIZE];
    const int64_t lanes = call->attr[LANES];
    const int64_t count = call->attr[COUNT];
    int64_t *keys = wh_scratch(wh_elements(index), sizeof *keys);
    wh_hash_table seen = wh_scratch_table(wh_elements(index));
    WH_TRY(keys && seen.slots ? wh_tensor_allocate(call->out[0]) : WH_ERR_MEMORY);
    void *out = wh_data(call->out[0]);
    for (int64_t i = wh_elements(index) - 1; i >= 0; i--) {
        int64_t position = wh_index_at(wh_data(index), index->dtype == WH_INT64, i);
        if (position < (call->attr[WRAP] ? -size : 0) || position >= size)
            return wh_fail_index(position, call->attr[AXIS], size);
        keys[i] =
            (i / lanes / count * size + position + (position < 0 ? size : 0)) * lanes + i % lanes;
        int64_t *last = wh_hash_find_number(&seen, keys, keys[i]);
        *last = *last < 0 ? i : *last;
        if (call->attr[WHETHER])
            ((uint8_t *)out)[i] = *last == i;
        else
            ((int64_t *)out)[i] = *last / lanes % count;
    }
    return WH_OK;
}

static wh_status run_last_repeats(const wh_call *call)
{
    wh_scope scope = wh_scope_begin();
    return wh_leave(scope, find_last_repeats(call));
}

WH_PRIVATE_PRIMITIVE(last_repeats, .inputs = 1, .attrs = REPEAT_ATTRS, .infer = infer_last_repeats,
                     .host = run_last_repeats);

wh_tensor *wh_last_repeats(wh_tensor *x, wh_tensor *index, wh_addressing at, bool whether)
{
    if (!wh_addressed_like(x, index, at))
        return NULL;
    return WH_APPLY(
        last_repeats, WH_IN(index),
        WH_ATTR(x->shape[at.axis], at.along ? wh_extent(index, at.axis + 1, index->rank) : 1,
                at.along ? index->shape[at.axis] : wh_elements(index), at.axis, at.wrap, whether));
}

static wh_status write_unrecorded(const wh_op *op, wh_addressing at)
{
    wh_tensor *x = op->in[0];
    if (wh_is_contiguous(x) || !wh_addresses_few(x, op->in[1], at))
        return wh_apply_in_place(op);
    wh_tensor *places = NULL;
    WH_TRY(wh_infer(op, &(wh_tensor){0}));
    WH_TRY(wh_need_writable(x));
    wh_tensor *all = wh_address_storage(x, op->in[1], at, &places);
    return all ? wh_apply_in_place(
                     &(wh_op){op->prim, WH_IN(all, places, op->in[2]), WH_ATTR(0, false, false)})
               : wh_failure();
}

/* The values that a scatter would leave at the places of `*index`, which becomes 1-D unless
 * `at.along`. They are combined in a copy of those places alone. */
static wh_tensor *combined(wh_tensor *x, wh_tensor **index, wh_tensor *source, wh_addressing at,
                           wh_combiner how)
{
    if (!at.along)
        *index = wh_flatten(*index, 0, -1);
    wh_tensor *old = wh_take(x, *index, at);
    wh_tensor *last = old ? wh_last_repeats(x, *index, at, false) : NULL;
    source = source->rank ? wh_reshape_like(source, old, 0) : source;
    return wh_take(wh_put(old, last, source, at, how), last, at);
}

wh_status wh_update(wh_tensor *x, wh_tensor *flat, wh_tensor *index, wh_tensor *source,
                    wh_addressing at, wh_combiner how)
{
    WH_TRY(wh_infer(WH_SCATTER(how, flat, index, source, at), &(wh_tensor){0}));
    if (wh_current_program() || !flat->storage)
        return wh_apply_in_place(WH_SCATTER(how, flat, index, source, at));
    bool recorded = wh_write_is_recorded(x, source);
    bool is_plain = how == WH_REPLACE ||
                    (wh_compute_dtype(x->dtype) == x->dtype && (how == WH_SUM || !recorded));
    if (!is_plain && !wh_addresses_few(flat, index, at))
        return wh_write_back(x, wh_reshape_like(wh_put(flat, index, source, at, how), x, 0));
    if (!is_plain) {
        source = combined(flat, &index, source, at, how);
        how = WH_REPLACE;
    } else if (wh_storages_overlap(flat->storage, source->storage)) {
        source = wh_clone(source);
    }
    if (!source)
        return wh_failure();
    const wh_op *op = WH_SCATTER(how, flat, index, source, at);
    if (!recorded)
        return write_unrecorded(op, at);
    wh_tensor *result = wh_record_write(x, op);
    result = flat == x ? result : wh_reshape_like(result, x, 0);
    if (!result)
        return wh_failure();
    wh_set_grad_enabled(false);
    wh_status status = write_unrecorded(op, at);
    wh_set_grad_enabled(true);
    if (status == WH_OK)
        wh_take_history(x, result);
    return status;
}
