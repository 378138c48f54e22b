/* Whether two tensors, of any layouts and dtypes, agree within a tolerance. */
#include "engine/lazy.h"
#include "ops/sparse/sparse.h"

/* Integers are subtracted exactly, in halves that cannot overflow. */
static wh_tensor *integer_difference(wh_tensor *x, wh_tensor *y, wh_dtype dtype)
{
    wh_tensor *base = wh_scalar_int((int64_t)1 << 32);
    wh_tensor *high =
        WH_MAP(subtract, WH_MAP(floor_divide, x, base), WH_MAP(floor_divide, y, base));
    wh_tensor *low = WH_MAP(subtract, WH_MAP(remainder, x, base), WH_MAP(remainder, y, base));
    return WH_MAP(
        where, WH_MAP(less_equal, WH_MAP(abs, high), wh_scalar_int(1)),
        wh_as_dtype(WH_MAP(subtract, x, y), dtype),
        WH_MAP(add, WH_MAP(multiply, wh_as_dtype(high, dtype), base), wh_as_dtype(low, dtype)));
}

static wh_tensor *closeness(wh_tensor *x, wh_tensor *y, double rtol, double atol, bool equal_nan)
{
    if (!x || !y)
        return NULL;
    wh_dtype dtype = wh_compute_dtype(wh_common_dtype(2, (wh_tensor *[]){x, y}));
    wh_dtype real = wh_widest_real(x->rank ? x : y);
    x = wh_as_dtype(x, dtype);
    y = wh_as_dtype(y, dtype);
    wh_tensor *difference =
        dtype == WH_INT64 ? integer_difference(x, y, real) : WH_MAP(subtract, x, y);
    wh_tensor *size = WH_MAP(abs, dtype == WH_INT64 ? wh_as_dtype(y, real) : y);
    wh_tensor *bound = WH_MAP(add, WH_MAP(multiply, size, wh_scalar(rtol)), wh_scalar(atol));
    wh_tensor *close =
        WH_MAP(logical_or, WH_MAP(equal, x, y),
               WH_MAP(logical_and, WH_MAP(less_equal, WH_MAP(abs, difference), bound),
                      WH_MAP(isfinite, y)));
    if (equal_nan)
        close = WH_MAP(logical_or, close, WH_MAP(logical_and, WH_MAP(isnan, x), WH_MAP(isnan, y)));
    return close;
}

static wh_tensor *is_close(wh_tensor *x, wh_tensor *y, double rtol, double atol, bool equal_nan)
{
    WH_RETURN_FUSED(x, closeness(x, y, rtol, atol, equal_nan));
}

static wh_tensor *are_close(wh_tensor *x, wh_tensor *y, double rtol, double atol, bool equal_nan)
{
    return wh_all(is_close(x, y, rtol, atol, equal_nan), 0, NULL, false);
}

wh_tensor *wh_isclose(wh_tensor *x, wh_tensor *y, double rtol, double atol, bool equal_nan)
{
    WH_OPERATION("isclose", wh_need_dense(x, "x") || wh_need_dense(y, "y")
                                ? NULL
                                : is_close(wh_detach(x), wh_detach(y), rtol, atol, equal_nan));
}

/* The elements of `x` to compare with dense `other`. */
static wh_tensor *elements_to_compare(wh_tensor *x, const wh_tensor *other)
{
    return wh_is_sparse(x) && wh_elements(other) == 1 ? wh_distinct_elements(x) : wh_to_dense(x);
}

static wh_tensor *allclose(wh_tensor *x, wh_tensor *y, double rtol, double atol, bool equal_nan)
{
    if (!x || !y)
        return NULL;
    if (!wh_is_sparse(x) || !wh_is_sparse(y))
        return are_close(elements_to_compare(x, y), elements_to_compare(y, x), rtol, atol,
                         equal_nan);
    wh_tensor *either = wh_union_with(&x, &y);
    return either
               ? are_close(wh_values_at(x, either), wh_values_at(y, either), rtol, atol, equal_nan)
               : NULL;
}

wh_tensor *wh_allclose(wh_tensor *x, wh_tensor *y, double rtol, double atol, bool equal_nan)
{
    wh_scope scope = wh_enter("allclose");
    bool recording = wh_set_grad_enabled(false);
    wh_tensor *result = allclose(x, y, rtol, atol, equal_nan);
    wh_set_grad_enabled(recording);
    return wh_scope_end(scope, result);
}
