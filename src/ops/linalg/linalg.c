/* Norms, addmm and diag_embed. */
#include "engine/lazy.h"
#include "ops/math/formula.h"
#include "ops/math/number_range.h"
#include "ops/sparse/sparse.h"
#include "tensor/folds.h"

#include <math.h>

/* x to the power p for x >= 0, with derivative 0 at 0 where it would be infinite. */
static wh_tensor *safe_power(wh_tensor *x, double p)
{
    wh_tensor *base = WH_MAP(where, WH_MAP(equal, x, wh_scalar_int(0)), wh_scalar_int(1), x);
    wh_tensor *power = p == 0.5 ? wh_sqrt(base) : wh_pow(base, wh_scalar(p));
    return WH_MAP(where, WH_MAP(equal, x, wh_scalar_int(0)), wh_scalar(p < 0 ? INFINITY : 0),
                  power);
}

typedef wh_tensor *(*reduction)(wh_tensor *x, int count, const int64_t *axes, bool keepdim);

static reduction reduction_for(double p, bool stored)
{
    if (!isinf(p))
        return stored ? wh_sparse_sum : wh_sum;
    if (p > 0)
        return stored ? wh_sparse_max : wh_max;
    return stored ? wh_sparse_min : wh_min;
}

static wh_tensor *norm(wh_tensor *x, double p, int count, const int64_t *axes, bool keepdim,
                       bool stored)
{
    int64_t mask = 0;
    if (!x || wh_axis_mask(count, axes, x->rank, &mask))
        return NULL;
    if (isnan(p))
        return wh_fail_null(WH_ERR_VALUE, "p cannot be %g", p);
    if (p == 2 && !stored && !keepdim && wh_is_sparse(x) && mask == WH_AXIS(x->rank) - 1)
        return norm(wh_values_of(wh_coalesced(x)), p, 0, NULL, false, false);
    if (p == 2 && !stored && !wh_is_sparse(x) && wh_kind_of(x->dtype) == WH_KIND_FLOAT)
        return wh_as_dtype(safe_power(wh_sum_terms(WH_SQUARES, x, mask, keepdim), 0.5), x->dtype);
    x = p < 0 && !stored && wh_is_empty_along(x, mask) ? wh_to_dense(x) : wh_coalesced(x);
    wh_tensor *sizes = wh_abs(wh_widen(wh_values_of(x)));
    if (p == 0 || p == 2)
        sizes = p == 0 ? wh_sign(sizes) : wh_square(sizes);
    else if (p != 1 && !isinf(p))
        sizes = safe_power(sizes, p);
    wh_tensor *total = reduction_for(p, stored)(wh_with_new_values(x, sizes), count, axes, keepdim);
    if (!total)
        return NULL;
    wh_tensor *root = wh_values_of(total);
    /* To a negative power, an unstored zero is an infinite term. */
    if (p < 0 && !isinf(p) && !stored && wh_is_sparse(x)) {
        wh_tensor *full = wh_values_of(
            wh_all(wh_sparse_full_like(x, wh_scalar_int(1), WH_BOOL), count, axes, keepdim));
        root =
            WH_MAP(where, WH_MAP(logical_or, full, WH_MAP(isnan, root)), root, wh_scalar(INFINITY));
    }
    root = p == 0 || p == 1 || isinf(p) ? root : safe_power(root, 1 / p);
    return wh_with_new_values(
        total, root && wh_kind_of(x->dtype) == WH_KIND_FLOAT ? wh_as_dtype(root, x->dtype) : root);
}

wh_tensor *wh_norm(wh_tensor *x, double p, int count, const int64_t *axes, bool keepdim)
{
    WH_OPERATION("norm", norm(x, p, count, axes, keepdim, false));
}

wh_tensor *wh_sparse_norm(wh_tensor *x, double p, int count, const int64_t *axes, bool keepdim)
{
    WH_OPERATION("norm", norm(x, p, count, axes, keepdim, true));
}

static wh_tensor *scaled(wh_tensor *x, double factor)
{
    if (!x || factor == 1)
        return x;
    bool whole =
        wh_kind_of(x->dtype) < WH_KIND_FLOAT && fabs(factor) < 0x1p62 && factor == floor(factor);
    return wh_multiply(x, whole ? wh_scalar_int((int64_t)factor) : wh_scalar(factor));
}

static wh_tensor *scaled_sum(wh_tensor *input, wh_tensor *product, double beta, double alpha)
{
    WH_RETURN_FUSED(product, wh_add(scaled(input, beta), scaled(product, alpha)));
}

static wh_tensor *addmm(wh_tensor *input, wh_tensor *x, wh_tensor *y, double beta, double alpha)
{
    wh_tensor *product = wh_need_same_dtype(input, "input", x, "x") ? NULL : wh_matmul(x, y);
    if (product && !wh_is_sparse(input) && !wh_is_sparse(product) &&
        wh_kind_of(product->dtype) >= WH_KIND_FLOAT)
        return scaled_sum(input, product, beta, alpha);
    product = scaled(product, alpha);
    input = scaled(input, beta);
    if (!input || !product)
        return NULL;
    if (wh_is_sparse(input) != wh_is_sparse(product)) {
        input = wh_to_dense(input);
        product = wh_to_dense(product);
    }
    wh_dtype dtype = input && product ? wh_promote(input->dtype, product->dtype) : WH_AUTO;
    return wh_add(wh_dtype_of(input) == dtype ? input : wh_cast(input, dtype),
                  wh_dtype_of(product) == dtype ? product : wh_cast(product, dtype));
}

wh_tensor *wh_addmm(wh_tensor *input, wh_tensor *x, wh_tensor *y, double beta, double alpha)
{
    WH_OPERATION("addmm", addmm(input, x, y, beta, alpha));
}

static wh_tensor *diag_embed(wh_tensor *x, int64_t offset, int64_t axis1, int64_t axis2,
                             wh_tensor *padding)
{
    if (wh_need_dense(x, "input") || wh_check_rank(x->rank + 1) ||
        wh_wrap_axis(&axis1, x->rank + 1, "dim1") || wh_wrap_axis(&axis2, x->rank + 1, "dim2"))
        return NULL;
    if (x->rank == 0 || axis1 == axis2 || offset == INT64_MIN)
        return wh_fail_null(WH_ERR_VALUE,
                            "input of shape %s needs an axis, and dim1 (%" PRId64
                            ") and dim2 (%" PRId64 ") must differ",
                            WH_SHAPE(x), axis1, axis2);
    int last = x->rank - 1;
    wh_tensor *length =
        WH_MAP(add, wh_axes_size(x, WH_AXIS(last)), wh_scalar_int(offset < 0 ? -offset : offset));
    wh_tensor *line = wh_move_axis(wh_zero_rows(wh_move_axis(x, last, 0), length), 0, last);
    wh_tensor *square = wh_broadcast_with(wh_unsqueeze(line, -1), wh_unsqueeze(line, -2));
    int64_t perm[WH_MAX_RANK];
    for (int d = 0, other = 0; d <= x->rank; d++)
        perm[d] = d == axis1 || d == axis2 ? last + (d == axis2) : other++;
    square = wh_broadcast_like(wh_as_element(padding, x->dtype),
                               wh_transpose(square, x->rank + 1, perm));
    return wh_diagonal_scatter(square, x, offset, axis1, axis2);
}

wh_tensor *wh_diag_embed(wh_tensor *x, int64_t offset, int64_t axis1, int64_t axis2,
                         wh_tensor *padding)
{
    WH_OPERATION("diag_embed", diag_embed(x, offset, axis1, axis2, padding));
}
