#include "ops/nn/formula.h"

wh_status wh_widen_operands(wh_dtype *dtype, const wh_named_operand *operands)
{
    enum { MOST_OPERANDS = 4 };
    wh_tensor *floating[MOST_OPERANDS];
    int count = 0;
    for (const wh_named_operand *each = operands; each->name; each++) {
        wh_tensor *x = *each->tensor;
        if (!x && each->optional)
            continue;
        WH_TRY(wh_need_dense(x, each->name));
        WH_TRY(wh_need_real(x, each->name));
        if (wh_kind_of(x->dtype) == WH_KIND_FLOAT && count < MOST_OPERANDS)
            floating[count++] = x;
    }
    *dtype = count ? wh_common_dtype(count, floating) : WH_FLOAT32;
    for (const wh_named_operand *each = operands; each->name; each++) {
        if (!*each->tensor)
            continue;
        *each->tensor = wh_as_dtype(*each->tensor, wh_compute_dtype(*dtype));
        if (!*each->tensor)
            return wh_failure();
    }
    return WH_OK;
}

wh_status wh_need_one_shape(const wh_tensor *x, const char *x_name, const wh_tensor *y,
                            const char *y_name)
{
    if (!wh_may_be_same_shape(x, y))
        return wh_fail(WH_ERR_VALUE, "%s has shape %s but %s has shape %s", x_name, WH_SHAPE(x),
                       y_name, WH_SHAPE(y));
    return WH_OK;
}

wh_status wh_need_one_each(const wh_tensor *vector, const char *name, const wh_tensor *x, int axis)
{
    if (vector->rank != 1 || !wh_may_equal(vector->shape[0], x->shape[axis]))
        return wh_fail(WH_ERR_VALUE,
                       "%s of shape %s must be a vector as long as axis %d of shape %s", name,
                       WH_SHAPE(vector), axis, WH_SHAPE(x));
    return WH_OK;
}

wh_tensor *wh_masked(wh_tensor *x, wh_tensor *factor, bool probabilities)
{
    wh_tensor *harmless = WH_MAP(isfinite, x);
    if (probabilities)
        harmless = WH_MAP(logical_and, harmless, WH_MAP(greater_than, x, wh_scalar_int(0)));
    return WH_MAP(where, WH_MAP(logical_or, factor, harmless), x, wh_scalar_int(1));
}

wh_tensor *wh_reduce_loss(wh_tensor *loss, wh_reduction reduction, wh_dtype dtype)
{
    if ((unsigned)reduction > WH_REDUCE_SUM)
        return wh_fail_null(WH_ERR_VALUE, "%d is not a reduction", (int)reduction);
    if (reduction != WH_REDUCE_NONE)
        loss = (reduction == WH_REDUCE_MEAN ? wh_mean : wh_sum)(loss, 0, NULL, false);
    return wh_as_dtype(loss, dtype);
}
