/* Argument checks that several families share. */
#include "ops/ops.h"

wh_status wh_need_index(const wh_tensor *index, int rank, const char *name)
{
    WH_TRY(wh_need_dense(index, name));
    if (!wh_is_index_dtype(index->dtype))
        return wh_fail(WH_ERR_TYPE, "%s must be int32 or int64, not %s", name,
                       wh_dtype_name(index->dtype));
    if (rank != WH_ANY && index->rank != rank)
        return wh_fail(WH_ERR_VALUE, "%s must be %d-D, but has shape %s", name, rank,
                       WH_SHAPE(index));
    return WH_OK;
}

wh_tensor *wh_index_vector(wh_tensor *index, const char *name)
{
    if (index && index->rank == 2 && wh_may_equal(index->shape[1], 1))
        index = wh_drop_axes(index, WH_AXIS(1));
    return wh_need_index(index, 1, name) ? NULL : index;
}

wh_status wh_need_same_dtype(const wh_tensor *x, const char *x_name, const wh_tensor *y,
                             const char *y_name)
{
    if (!x || !y)
        return wh_failure();
    if (x->dtype != y->dtype)
        return wh_fail(WH_ERR_TYPE, "%s is %s but %s is %s; cast one of them", x_name,
                       wh_dtype_name(x->dtype), y_name, wh_dtype_name(y->dtype));
    return WH_OK;
}

wh_status wh_need_one_element(const wh_tensor *x, const char *name)
{
    WH_TRY(wh_need_dense(x, name));
    if (wh_elements(x) != 1)
        return wh_fail(WH_ERR_VALUE, "%s must hold one element, but has shape %s", name,
                       WH_SHAPE(x));
    return WH_OK;
}

wh_status wh_need_axis(const wh_tensor *x, int64_t axis)
{
    if (axis < 0 || axis >= x->rank)
        return wh_fail(WH_ERR_INDEX, "axis %" PRId64 " is not one of shape %s", axis, WH_SHAPE(x));
    return WH_OK;
}

wh_status wh_need_real(const wh_tensor *x, const char *name)
{
    if (wh_kind_of(x->dtype) == WH_KIND_COMPLEX)
        return wh_fail(WH_ERR_TYPE, "%s must be real, not %s", name, wh_dtype_name(x->dtype));
    return WH_OK;
}

wh_status wh_need_order(const wh_tensor *x)
{
    if (wh_kind_of(x->dtype) == WH_KIND_COMPLEX)
        return wh_fail(WH_ERR_TYPE, "x is %s, which has no order", wh_dtype_name(x->dtype));
    return WH_OK;
}

wh_tensor *wh_checked(wh_tensor *x, wh_tensor *holds, const char *message)
{
    wh_tensor *fails = wh_logical_not(wh_all(holds, 0, NULL, false));
    double failed = 0;
    if (!x || !fails)
        return NULL;
    if (wh_is_symbolic(fails))
        return wh_take(wh_unsqueeze(x, 0), wh_as_dtype(fails, WH_INT64), WH_ROWS);
    if (wh_item(fails, &failed))
        return NULL;
    return failed != 0 ? wh_fail_null(WH_ERR_VALUE, "%s", message) : x;
}

wh_status wh_need_list(int count, const void *items, const char *name)
{
    if (count < 0 || (count > 0 && !items))
        return wh_fail(WH_ERR_VALUE, "%s is not a list of %d items", name, count);
    return WH_OK;
}
