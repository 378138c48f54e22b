/* Relations between vectors: cross products, distances and covariances. */
#include "ops/ops.h"

/* The three components along `axis`, each moved `by` places towards the front. */
static wh_tensor *turned(wh_tensor *x, int axis, int64_t by)
{
    return wh_concat(2, (wh_tensor *[]){wh_narrow(x, axis, by, 3), wh_narrow(x, axis, 0, by)},
                     axis);
}

static wh_tensor *cross(wh_tensor *x, wh_tensor *y, int64_t axis)
{
    if (wh_need_dense(x, "x") || wh_need_dense(y, "y") || wh_need_same_dtype(x, "x", y, "y") ||
        wh_wrap_axis(&axis, x->rank, "axis"))
        return NULL;
    if (!wh_may_be_same_shape(x, y) || !wh_may_equal(x->shape[axis], 3))
        return wh_fail_null(WH_ERR_VALUE,
                            "the shapes %s and %s must be equal, with size 3 on axis %" PRId64,
                            WH_SHAPE(x), WH_SHAPE(y), axis);
    int at = (int)axis;
    if (x->shape[axis] < 0)
        x = wh_checked(x, wh_equal(wh_axes_size(x, WH_AXIS(axis)), wh_scalar_int(3)),
                       "the axis must have size 3");
    wh_tensor *a = wh_widen_half(x);
    wh_tensor *b = wh_widen_half(y);
    wh_tensor *terms =
        wh_subtract(wh_multiply(a, turned(b, at, 1)), wh_multiply(turned(a, at, 1), b));
    return wh_as_dtype(turned(terms, at, 1), y->dtype);
}

wh_tensor *wh_cross(wh_tensor *x, wh_tensor *y, int64_t axis)
{
    WH_OPERATION("cross", cross(x, y, axis));
}

static wh_tensor *row_squares(wh_tensor *x)
{
    return wh_sum(wh_square(x), 1, (int64_t[]){-1}, true);
}

/* Where rounding leaves nothing positive, the distance and its gradient are 0. */
static wh_tensor *distances_by_product(wh_tensor *x, wh_tensor *y)
{
    wh_tensor *products = wh_matmul(wh_multiply(x, wh_scalar(-2)), wh_matrix_transpose(y));
    wh_tensor *squares =
        wh_add(wh_add(products, row_squares(x)), wh_matrix_transpose(row_squares(y)));
    wh_tensor *none = WH_MAP(less_equal, squares, wh_scalar_int(0));
    return WH_MAP(where, none, wh_scalar_int(0),
                  wh_sqrt(WH_MAP(where, none, wh_scalar_int(1), squares)));
}

static wh_tensor *cdist(wh_tensor *x, wh_tensor *y, double p, bool by_product)
{
    if (wh_need_dense(x, "x") || wh_need_dense(y, "y") || wh_need_same_dtype(x, "x", y, "y") ||
        wh_need_real(x, "x"))
        return NULL;
    if (x->rank < 2 || y->rank < 2 || !wh_may_equal(x->shape[x->rank - 1], y->shape[y->rank - 1]))
        return wh_fail_null(WH_ERR_VALUE, "the shapes %s and %s must be of rows of one length",
                            WH_SHAPE(x), WH_SHAPE(y));
    if (!(p >= 0))
        return wh_fail_null(WH_ERR_VALUE, "p must not be negative, but is %g", p);
    wh_tensor *a = wh_widen(x);
    wh_tensor *b = wh_widen(y);
    wh_tensor *result = p == 2 && by_product
                            ? distances_by_product(a, b)
                            : wh_norm(wh_subtract(wh_unsqueeze(a, -2), wh_unsqueeze(b, -3)), p, 1,
                                      (int64_t[]){-1}, false);
    return wh_kind_of(x->dtype) == WH_KIND_FLOAT ? wh_as_dtype(result, x->dtype) : result;
}

wh_tensor *wh_cdist(wh_tensor *x, wh_tensor *y, double p, bool by_product)
{
    WH_OPERATION("cdist", cdist(x, y, p, by_product));
}

/* A weight for each column of `x`, in its dtype. */
static wh_tensor *column_weights(wh_tensor *x, wh_tensor *weights, const char *name)
{
    wh_tensor *ones =
        wh_full_like(wh_sum(wh_detach(x), 1, (int64_t[]){0}, false), wh_scalar_int(1), WH_AUTO);
    if (!ones || !weights)
        return ones;
    if (wh_need_dense(weights, name) || wh_need_real(weights, name))
        return NULL;
    if (!wh_may_be_same_shape(weights, ones))
        return wh_fail_null(WH_ERR_VALUE, "%s must have shape %s, not %s", name, WH_SHAPE(ones),
                            WH_SHAPE(weights));
    return wh_checked(wh_as_dtype(weights, x->dtype),
                      WH_MAP(greater_equal, weights, wh_scalar_int(0)),
                      "the weights must not be negative");
}

static wh_tensor *total(wh_tensor *x)
{
    return wh_sum(x, 1, (int64_t[]){-1}, true);
}

static wh_tensor *cov(wh_tensor *x, wh_tensor *counts, wh_tensor *weights, bool unbiased,
                      bool correlate)
{
    if (wh_need_dense(x, "x") || wh_need_real(x, "x"))
        return NULL;
    if (x->rank != 2)
        return wh_fail_null(WH_ERR_VALUE, "x must be a matrix, but has shape %s", WH_SHAPE(x));
    wh_dtype dtype = wh_kind_of(x->dtype) == WH_KIND_FLOAT ? x->dtype : WH_FLOAT32;
    x = wh_widen(x);
    weights = column_weights(x, weights, "aweights");
    wh_tensor *both = wh_multiply(column_weights(x, counts, "fweights"), weights);
    wh_tensor *sum = total(both);
    wh_tensor *centred = wh_subtract(x, wh_divide(total(wh_multiply(x, both)), sum));
    wh_tensor *freedom =
        unbiased ? wh_subtract(sum, wh_divide(total(wh_multiply(both, weights)), sum)) : sum;
    wh_tensor *result =
        wh_divide(wh_matmul(wh_multiply(centred, both), wh_matrix_transpose(centred)),
                  wh_maximum(freedom, wh_scalar_int(0)));
    if (correlate) {
        wh_tensor *deviations = wh_sqrt(wh_diagonal(result, 0, 0, 1));
        result = wh_clip(wh_divide(wh_divide(result, deviations), wh_unsqueeze(deviations, 1)),
                         wh_scalar(-1), wh_scalar(1));
    }
    return wh_as_dtype(result, dtype);
}

wh_tensor *wh_cov(wh_tensor *x, wh_tensor *counts, wh_tensor *weights, bool unbiased)
{
    WH_OPERATION("cov", cov(x, counts, weights, unbiased, false));
}

wh_tensor *wh_corrcoef(wh_tensor *x)
{
    WH_OPERATION("corrcoef", cov(x, NULL, NULL, true, true));
}
