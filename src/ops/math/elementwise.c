/* The public elementwise operations: which layouts and mixtures of dtypes each admits. */
#include "engine/lazy.h"
#include "engine/tape.h"
#include "ops/math/number_range.h"
#include "ops/nn/gate.h"
#include "ops/sparse/sparse.h"

#include <math.h>

wh_tensor *wh_as_dtype(wh_tensor *x, wh_dtype dtype)
{
    if (x && x->dtype == dtype && !(x->flags & WH_IS_NUMBER))
        return x;
    return WH_APPLY(cast, WH_IN(x), WH_ATTR(dtype));
}

wh_tensor *wh_conjugate(wh_tensor *x)
{
    return x && wh_kind_of(x->dtype) != WH_KIND_COMPLEX ? x : WH_MAP(conj, x);
}

wh_tensor *wh_widen(wh_tensor *x)
{
    return x && x->dtype < WH_FLOAT32 ? wh_as_dtype(x, WH_FLOAT32) : x;
}

wh_tensor *wh_widen_half(wh_tensor *x)
{
    return x && wh_kind_of(x->dtype) == WH_KIND_FLOAT ? wh_widen(x) : x;
}

static wh_tensor *cast(wh_tensor *x, wh_dtype dtype)
{
    if (x && wh_is_sparse(x) && dtype != x->dtype)
        x = wh_coalesced(x);
    wh_tensor *values = wh_values_of(x);
    if (dtype == WH_BOOL && values && values->dtype != WH_BOOL)
        return wh_with_new_values(x, WH_MAP(not_equal, values, wh_scalar_int(0)));
    return wh_with_new_values(x, WH_APPLY(cast, WH_IN(values), WH_ATTR(dtype)));
}

wh_tensor *wh_cast(wh_tensor *x, wh_dtype dtype)
{
    WH_OPERATION("cast", cast(x, dtype));
}

wh_tensor *wh_clone(wh_tensor *x)
{
    WH_OPERATION("clone", cast(x, wh_dtype_of(x)));
}

wh_tensor *wh_real(wh_tensor *x)
{
    WH_OPERATION("real", cast(x, wh_real_dtype(wh_dtype_of(x))));
}

static wh_tensor *unary(const wh_prim *prim, unsigned flags, wh_tensor *x)
{
    if (!(flags & (WH_KEEPS_ZERO | WH_LINEAR)))
        return wh_apply(&(wh_op){prim, WH_IN(x), WH_NO_ATTR});
    x = flags & WH_LINEAR ? x : wh_coalesced(x);
    return wh_with_new_values(x, wh_apply(&(wh_op){prim, WH_IN(wh_values_of(x)), WH_NO_ATTR}));
}

#define UNARY(name, flags, ...)                                                                    \
    wh_tensor *wh_##name(wh_tensor *x)                                                             \
    {                                                                                              \
        WH_OPERATION(#name, unary(&wh_prim_##name, flags, x));                                     \
    }
WH_UNARY_OPS(UNARY)

wh_tensor *wh_relu(wh_tensor *x)
{
    WH_OPERATION("relu", wh_suits_gate(x) && wh_is_grad_enabled() && wh_needs_grad(x)
                             ? wh_gate_positive(x)
                             : unary(&wh_prim_relu, WH_KEEPS_ZERO, x));
}

wh_tensor *wh_sigmoid(wh_tensor *x)
{
    WH_OPERATION("sigmoid", WH_MAP(sigmoid, x));
}

wh_tensor *wh_reciprocal(wh_tensor *x)
{
    WH_OPERATION("reciprocal", WH_MAP(divide, wh_scalar_int(1), x));
}

wh_tensor *wh_bitwise_not(wh_tensor *x)
{
    WH_OPERATION("bitwise_not",
                 wh_dtype_of(x) == WH_BOOL ? WH_MAP(logical_not, x) : WH_MAP(bitwise_not, x));
}

wh_tensor *wh_deg2rad(wh_tensor *x)
{
    WH_OPERATION("deg2rad", wh_multiply(x, wh_scalar(M_PI / 180)));
}

wh_tensor *wh_rad2deg(wh_tensor *x)
{
    WH_OPERATION("rad2deg", wh_multiply(x, wh_scalar(180 / M_PI)));
}

/* Paddle's rule: a mixture that could lose digits unnoticed needs a cast. */
static wh_status check_mixture(const wh_tensor *x, const wh_tensor *y)
{
    if (!x || !y)
        return wh_failure();
    wh_kind a = wh_kind_of(x->dtype);
    wh_kind b = wh_kind_of(y->dtype);
    if (x->rank == 0 || y->rank == 0 || a == WH_KIND_COMPLEX || b == WH_KIND_COMPLEX ||
        (a == WH_KIND_FLOAT && b == a))
        return WH_OK;
    return wh_need_same_dtype(x, "x", y, "y");
}

static wh_tensor *binary(const wh_prim *prim, wh_tensor *x, wh_tensor *y)
{
    if (check_mixture(x, y))
        return NULL;
    return wh_is_sparse(x) || wh_is_sparse(y) ? wh_sparse_binary(prim, x, y)
                                              : wh_apply(&(wh_op){prim, WH_IN(x, y), WH_NO_ATTR});
}

static wh_tensor *compare(const wh_prim *prim, wh_tensor *x, wh_tensor *y)
{
    if (!x || !y)
        return NULL;
    wh_dtype dtype = wh_common_dtype(2, (wh_tensor *[]){x, y});
    if (dtype == WH_FLOAT16 || dtype == WH_BFLOAT16)
        return binary(prim, x->rank ? x : wh_as_dtype(x, dtype),
                      y->rank ? y : wh_as_dtype(y, dtype));
    return binary(prim, x, y);
}

static bool is_square(const wh_tensor *x, const wh_tensor *y)
{
    return x && y && wh_kind_of(x->dtype) >= WH_KIND_FLOAT && y->flags & WH_IS_NUMBER &&
           y->storage && y->dtype != WH_COMPLEX128 && !wh_fetch(y) && wh_first_double(y) == 2;
}

wh_tensor *wh_pow(wh_tensor *x, wh_tensor *y)
{
    WH_OPERATION("pow", is_square(x, y) ? wh_square(x) : binary(&wh_prim_pow, x, y));
}

#define BINARY(name, flags, ...)                                                                   \
    wh_tensor *wh_##name(wh_tensor *x, wh_tensor *y)                                               \
    {                                                                                              \
        WH_OPERATION(#name,                                                                        \
                     wh_need_operands_fit(&wh_prim_##name, WH_IN(x, y))                            \
                         ? NULL                                                                    \
                         : ((flags)&WH_COMPARES ? compare : binary)(&wh_prim_##name, x, y));       \
    }
WH_BINARY_OPS(BINARY)

wh_tensor *wh_clip(wh_tensor *x, wh_tensor *low, wh_tensor *high)
{
    WH_OPERATION("clip", wh_need_operands_fit(&wh_prim_clip, WH_IN(x, low, high)) ? NULL
                         : x && wh_is_sparse(x) ? wh_sparse_clip(x, low, high)
                                                : WH_MAP(clip, x, low, high));
}

/* Paddle's meanings, where they differ: the union of two patterns, a dense vector as a bias, and a
 * power of the stored values. */
static wh_tensor *of_entries(const wh_prim *prim, wh_tensor *x, wh_tensor *y)
{
    if (check_mixture(x, y))
        return NULL;
    if (wh_is_sparse(x) && wh_is_sparse(y) && prim == &wh_prim_divide)
        return wh_map_union(prim, x, y);
    bool sums = prim == &wh_prim_add || prim == &wh_prim_subtract;
    bool stored =
        sums ? (wh_is_sparse(x) ? y : x)->rank == 1 : prim == &wh_prim_pow && wh_is_sparse(x);
    return stored && wh_is_sparse(x) != wh_is_sparse(y) ? wh_map_values(prim, x, y)
                                                        : binary(prim, x, y);
}

#define OF_ENTRIES(name)                                                                           \
    wh_tensor *wh_sparse_##name(wh_tensor *x, wh_tensor *y)                                        \
    {                                                                                              \
        WH_OPERATION(#name, of_entries(&wh_prim_##name, x, y));                                    \
    }
OF_ENTRIES(add)
OF_ENTRIES(subtract)
OF_ENTRIES(divide)

wh_tensor *wh_sparse_pow(wh_tensor *x, wh_tensor *y)
{
    WH_OPERATION("pow", is_square(x, y) ? wh_square(x) : of_entries(&wh_prim_pow, x, y));
}

static wh_tensor *where(wh_tensor *condition, wh_tensor *x, wh_tensor *y)
{
    if (!condition || check_mixture(x, y) || wh_need_operands_fit(&wh_prim_where, WH_IN(x, y)))
        return NULL;
    if (condition->dtype != WH_BOOL)
        return wh_fail_null(WH_ERR_TYPE, "condition must be bool, not %s",
                            wh_dtype_name(condition->dtype));
    bool sparse = wh_is_sparse(condition) || wh_is_sparse(x) || wh_is_sparse(y);
    return sparse ? wh_sparse_where(condition, x, y) : WH_MAP(where, condition, x, y);
}

wh_tensor *wh_where(wh_tensor *condition, wh_tensor *x, wh_tensor *y)
{
    WH_OPERATION("where", where(condition, x, y));
}

static wh_tensor *trunc_quotient(wh_tensor *x, wh_tensor *y)
{
    wh_tensor *zero = wh_scalar_int(0);
    if (wh_kind_of(wh_common_dtype(2, (wh_tensor *[]){x, y})) >= WH_KIND_FLOAT)
        return wh_trunc(wh_divide(x, y));
    wh_tensor *lower = wh_floor_divide(x, y);
    return WH_MAP(
        add, lower,
        wh_logical_and(wh_less_than(lower, zero), wh_not_equal(wh_remainder(x, y), zero)));
}

static wh_tensor *trunc_divide(wh_tensor *x, wh_tensor *y)
{
    WH_RETURN_FUSED(x,
                    wh_need_dense(x, "x") || wh_need_dense(y, "y") ? NULL : trunc_quotient(x, y));
}

wh_tensor *wh_trunc_divide(wh_tensor *x, wh_tensor *y)
{
    WH_OPERATION("divide", trunc_divide(x, y));
}
