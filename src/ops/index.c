/* The operations that take a list of slices, or of elements in each row. */
#include "ops/ops.h"

static wh_status address_slices(const wh_tensor *x, const wh_tensor *index, int64_t axis,
                                wh_addressing *at)
{
    WH_TRY(wh_need_dense(x, "x"));
    WH_TRY(wh_need_index(index, 1, "index"));
    *at = (wh_addressing){.axis = axis, .wrap = true};
    return wh_wrap_axis(&at->axis, x->rank, "axis");
}

static wh_tensor *index_select(wh_tensor *x, wh_tensor *index, int64_t axis)
{
    wh_addressing at;
    return address_slices(x, index, axis, &at) ? NULL : wh_take(x, index, at);
}

wh_tensor *wh_index_select(wh_tensor *x, wh_tensor *index, int64_t axis)
{
    WH_OPERATION("index_select", index_select(x, index, axis));
}

static wh_status prepare_fill(wh_tensor *x, wh_tensor *index, int64_t axis, wh_tensor **value,
                              wh_addressing *at)
{
    WH_TRY(address_slices(x, index, axis, at));
    WH_TRY(wh_need_dense(*value, "value"));
    if ((*value)->rank > 0)
        return wh_fail(WH_ERR_VALUE, "value must be a number or a 0-D tensor, but has shape %s",
                       WH_SHAPE(*value));
    *value = wh_as_dtype(*value, x->dtype);
    return WH_OK;
}

wh_tensor *wh_index_fill(wh_tensor *x, wh_tensor *index, int64_t axis, wh_tensor *value)
{
    wh_addressing at;
    WH_OPERATION("index_fill", prepare_fill(x, index, axis, &value, &at)
                                   ? NULL
                                   : wh_put(x, index, value, at, WH_REPLACE));
}

wh_status wh_index_fill_(wh_tensor *x, wh_tensor *index, int64_t axis, wh_tensor *value)
{
    wh_addressing at;
    WH_PROCEDURE("index_fill_", prepare_fill(x, index, axis, &value, &at)
                                    ? wh_failure()
                                    : wh_put_in_place(x, index, value, at, WH_REPLACE));
}

static wh_tensor *index_sample(wh_tensor *x, wh_tensor *index)
{
    if (wh_need_dense(x, "x") || wh_need_index(index, 2, "index"))
        return NULL;
    if (x->rank != 2)
        return wh_fail_null(WH_ERR_VALUE, "x must be 2-D, but has shape %s", WH_SHAPE(x));
    return wh_take(x, index, (wh_addressing){.axis = 1, .along = true});
}

wh_tensor *wh_index_sample(wh_tensor *x, wh_tensor *index)
{
    WH_OPERATION("index_sample", index_sample(x, index));
}
