/* The operations that take a list of slices, or of elements in each row. */
#include "ops/sparse/index.h"
#include "ops/index/few.h"
#include "ops/math/number_range.h"

static wh_status address_slices(const wh_tensor *x, const wh_tensor *index, int64_t axis,
                                wh_addressing *at)
{
    if (!x)
        return wh_failure();
    WH_TRY(wh_need_index(index, 1, "index"));
    *at = (wh_addressing){.axis = axis, .wrap = true};
    return wh_wrap_axis(&at->axis, x->rank, "axis");
}

static wh_tensor *index_select(wh_tensor *x, wh_tensor *index, int64_t axis)
{
    wh_addressing at;
    index =
        index && index->rank == 2 && index->shape[1] == 1 ? wh_drop_axes(index, WH_AXIS(1)) : index;
    if (address_slices(x, index, axis, &at))
        return NULL;
    return wh_is_sparse(x) ? wh_sparse_select(x, index, at.axis) : wh_take(x, index, at);
}

wh_tensor *wh_index_select(wh_tensor *x, wh_tensor *index, int64_t axis)
{
    WH_OPERATION("index_select", index_select(x, index, axis));
}

static wh_tensor *gather(wh_tensor *x, wh_tensor *index, int64_t axis)
{
    if (!x || wh_need_index(index, WH_ANY, "index") || wh_wrap_axis(&axis, x->rank, "axis"))
        return NULL;
    if (index->rank == 0)
        return wh_drop_axes(index_select(x, wh_unsqueeze(index, 0), axis), WH_AXIS(axis));
    return index_select(x, index->rank == 2 ? wh_drop_axes(index, WH_AXIS(1)) : index, axis);
}

wh_tensor *wh_gather(wh_tensor *x, wh_tensor *index, int64_t axis)
{
    WH_OPERATION("gather", gather(x, index, axis));
}

/* Returns a changed copy or, if `in_place`, changes `x` and returns it. */
static wh_tensor *put(wh_tensor *x, wh_tensor *index, wh_tensor *source, wh_addressing at,
                      wh_combiner how, bool in_place)
{
    if (!in_place)
        return wh_put(x, index, source, at, how);
    return wh_put_in_place(x, index, source, at, how) ? NULL : x;
}

/* Zeroing slices of a sparse tensor stores nothing new. */
static wh_tensor *cleared(wh_tensor *x, wh_tensor *index, wh_addressing at)
{
    return wh_is_sparse(x)
               ? wh_sparse_clear(x, index, at.axis)
               : wh_put(x, index, wh_as_dtype(wh_scalar_int(0), x->dtype), at, WH_REPLACE);
}

static wh_tensor *index_fill(wh_tensor *x, wh_tensor *index, int64_t axis, wh_tensor *value,
                             bool in_place)
{
    wh_addressing at;
    if (!value || address_slices(x, index, axis, &at) || wh_need_dense(value, "value"))
        return NULL;
    if (value->rank > 0)
        return wh_fail_null(WH_ERR_VALUE,
                            "value must be a number or a 0-D tensor, but has shape %s",
                            WH_SHAPE(value));
    if (!wh_is_sparse(x) || !wh_is_zero(value))
        return put(x, index, wh_as_element(value, x->dtype), at, WH_REPLACE, in_place);
    wh_tensor *y = cleared(x, index, at);
    return in_place && wh_replace(x, y) ? NULL : y;
}

static wh_tensor *index_add(wh_tensor *x, wh_tensor *index, int64_t axis, wh_tensor *value,
                            bool in_place)
{
    wh_addressing at;
    return !value || address_slices(x, index, axis, &at)
               ? NULL
               : put(x, index, value, at, WH_SUM, in_place);
}

static wh_tensor *scatter(wh_tensor *x, wh_tensor *index, wh_tensor *updates, bool overwrite,
                          bool in_place)
{
    const wh_addressing at = {.axis = 0, .wrap = true};
    if (!x || !updates || wh_need_index(index, WH_ANY, "index") ||
        wh_wrap_axis(&(int64_t){0}, x->rank, "axis"))
        return NULL;
    index = index->rank == 2 ? wh_drop_axes(index, WH_AXIS(1)) : index;
    if (!index || wh_need_index(index, index->rank ? 1 : 0, "index"))
        return NULL;
    /* As in Paddle, updates past the last index are ignored. */
    if (index->rank == 1 && updates->rank > 0 && index->shape[0] >= 0 &&
        updates->shape[0] > index->shape[0])
        updates = wh_narrow(updates, 0, 0, index->shape[0]);
    if (overwrite)
        return put(x, index, updates, at, WH_REPLACE, in_place);
    if (in_place && index->rank == 1 && wh_addresses_few(x, index, at)) {
        wh_tensor *last = wh_last_repeats(x, index, at, false);
        wh_tensor *sums = wh_put(wh_addressed_like(x, index, at), last, updates, at, WH_SUM);
        return put(x, index, wh_take(sums, last, at), at, WH_REPLACE, true);
    }
    wh_tensor *y = wh_put(cleared(x, index, at), index, updates, at, WH_SUM);
    return in_place && wh_replace(x, y) ? NULL : y;
}

wh_tensor *wh_index_fill(wh_tensor *x, wh_tensor *index, int64_t axis, wh_tensor *value)
{
    WH_OPERATION("index_fill", index_fill(x, index, axis, value, false));
}

wh_status wh_index_fill_(wh_tensor *x, wh_tensor *index, int64_t axis, wh_tensor *value)
{
    WH_PROCEDURE("index_fill_", index_fill(x, index, axis, value, true) ? WH_OK : wh_failure());
}

wh_tensor *wh_index_add(wh_tensor *x, wh_tensor *index, int64_t axis, wh_tensor *value)
{
    WH_OPERATION("index_add", index_add(x, index, axis, value, false));
}

wh_status wh_index_add_(wh_tensor *x, wh_tensor *index, int64_t axis, wh_tensor *value)
{
    WH_PROCEDURE("index_add_", index_add(x, index, axis, value, true) ? WH_OK : wh_failure());
}

wh_tensor *wh_scatter(wh_tensor *x, wh_tensor *index, wh_tensor *updates, bool overwrite)
{
    WH_OPERATION("scatter", scatter(x, index, updates, overwrite, false));
}

wh_status wh_scatter_(wh_tensor *x, wh_tensor *index, wh_tensor *updates, bool overwrite)
{
    WH_PROCEDURE("scatter_", scatter(x, index, updates, overwrite, true) ? WH_OK : wh_failure());
}

static wh_tensor *index_sample(wh_tensor *x, wh_tensor *index)
{
    if (!x || wh_need_index(index, 2, "index"))
        return NULL;
    if (x->rank != 2)
        return wh_fail_null(WH_ERR_VALUE, "x must be 2-D, but has shape %s", WH_SHAPE(x));
    return wh_take(x, index, (wh_addressing){.axis = 1, .along = true});
}

wh_tensor *wh_index_sample(wh_tensor *x, wh_tensor *index)
{
    WH_OPERATION("index_sample", index_sample(x, index));
}
