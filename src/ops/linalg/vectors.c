/* Relations between vectors: cross products, distances and covariances. */
#include "engine/lazy.h"
#include "engine/program.h"
#include "ops/math/formula.h"
#include "tensor/folds.h"

/* The three components along `axis`, each moved `by` places towards the front. */
static wh_tensor *turned(wh_tensor *x, int axis, int64_t by)
{
    return wh_concat(2, (wh_tensor *[]){wh_narrow(x, axis, by, 3), wh_narrow(x, axis, 0, by)},
                     axis);
}

static wh_status infer_cross(wh_call *call)
{
    const wh_tensor *x = call->in[0];
    const wh_tensor *y = call->in[1];
    int64_t axis = call->attr[0];
    WH_TRY(wh_need_same_dtype(x, "x", y, "y"));
    WH_TRY(wh_need_axis(x, axis));
    if (!wh_may_be_same_shape(x, y) || !wh_may_equal(x->shape[axis], 3))
        return wh_fail(WH_ERR_VALUE,
                       "the shapes %s and %s must be equal, with size 3 on axis %" PRId64,
                       WH_SHAPE(x), WH_SHAPE(y), axis);
    return wh_infer_same(call);
}

static bool is_of_real_floats(const wh_call *call)
{
    return wh_kind_of(call->in[0]->dtype) == WH_KIND_FLOAT;
}

static wh_tensor *compose_cross(const wh_call *call)
{
    int at = (int)call->attr[0];
    wh_tensor *a = wh_widen_half(call->in[0]);
    wh_tensor *b = wh_widen_half(call->in[1]);
    wh_tensor *terms =
        wh_subtract(wh_multiply(a, turned(b, at, 1)), wh_multiply(turned(a, at, 1), b));
    return wh_as_dtype(turned(terms, at, 1), call->out[0]->dtype);
}

static wh_tensor *cross_grad(const wh_call *call, wh_tensor *g, int arg)
{
    wh_tensor *other = wh_conjugate(call->in[!arg]);
    return arg == 0 ? wh_cross(other, g, call->attr[0]) : wh_cross(g, other, call->attr[0]);
}

/* Saved: `cross` | x, y | axis | */
WH_PRIMITIVE(cross, .inputs = 2, .attrs = 1, .widened = WH_ALL, .infer = infer_cross,
             .kernel = WH_KERNEL_cross, .accepts = is_of_real_floats, .compose = compose_cross,
             .grads = WH_ALL, .saves = {WH_1, WH_0}, .grad = cross_grad);

static wh_tensor *cross(wh_tensor *x, wh_tensor *y, int64_t axis)
{
    if (wh_need_dense(x, "x") || wh_need_dense(y, "y") || wh_wrap_axis(&axis, x->rank, "axis"))
        return NULL;
    return WH_APPLY(cross, WH_IN(x, y), WH_ATTR(axis));
}

wh_tensor *wh_cross(wh_tensor *x, wh_tensor *y, int64_t axis)
{
    WH_OPERATION("cross", cross(x, y, axis));
}

static wh_tensor *row_squares(wh_tensor *x)
{
    return x ? wh_sum_terms(WH_SQUARES, x, WH_AXIS(x->rank - 1), true) : NULL;
}

/* Where rounding leaves nothing positive, the distance and its gradient are 0. */
static wh_tensor *safe_root(wh_tensor *squares)
{
    wh_tensor *none = WH_MAP(less_equal, squares, ZERO);
    return WHERE(none, ZERO, WH_MAP(sqrt, WHERE(none, ONE, squares)));
}

static wh_tensor *root_of_sum(wh_tensor *products, wh_tensor *rows, wh_tensor *columns)
{
    WH_RETURN_FUSED(products, safe_root(ADD(ADD(products, rows), columns)));
}

static wh_tensor *distances_by_product(wh_tensor *x, wh_tensor *y)
{
    return root_of_sum(wh_matmul(wh_multiply(x, wh_scalar(-2)), wh_matrix_transpose(y)),
                       row_squares(x), wh_matrix_transpose(row_squares(y)));
}

static wh_tensor *differences(wh_tensor *x, wh_tensor *y)
{
    return wh_subtract(wh_unsqueeze(x, -2), wh_unsqueeze(y, -3));
}

static wh_status infer_distances(wh_call *call)
{
    const wh_tensor *x = call->in[0];
    const wh_tensor *y = call->in[1];
    WH_TRY(wh_need_same_dtype(x, "x", y, "y"));
    if ((x->dtype != WH_FLOAT32 && x->dtype != WH_FLOAT64) || x->rank != 2 || y->rank != 2 ||
        !wh_may_equal(x->shape[1], y->shape[1]) || call->attr[0] < 1 || call->attr[0] > 2)
        return wh_fail(WH_ERR_VALUE, "the rows of shapes %s and %s have no such distances",
                       WH_SHAPE(x), WH_SHAPE(y));
    wh_tensor_set_shape(call->out[0], x->dtype, 2, (int64_t[]){x->shape[0], y->shape[0]});
    return WH_OK;
}

static wh_tensor *compose_distances(const wh_call *call)
{
    return wh_norm(differences(call->in[0], call->in[1]), (double)call->attr[0], 1, (int64_t[]){-1},
                   false);
}

static wh_tensor *compose_pulls(const wh_call *call)
{
    wh_tensor *slopes = differences(call->in[0], call->in[1]);
    slopes = call->attr[0] == 1 ? WH_MAP(sign, slopes) : slopes;
    return wh_sum(MUL(slopes, wh_unsqueeze(call->in[2], -1)), 1, (int64_t[]){1}, false);
}

WH_PRIVATE_PRIMITIVE(pulls, .inputs = 3, .attrs = 1, .infer = wh_infer_same,
                     .kernel = WH_KERNEL_distances, .compose = compose_pulls);

static wh_tensor *distances_grad(const wh_call *call, wh_tensor *g, int arg)
{
    if (call->attr[0] == 2) {
        wh_tensor *none = WH_MAP(equal, call->out[0], ZERO);
        g = WHERE(none, ZERO, DIV(g, WHERE(none, ONE, call->out[0])));
    }
    g = wh_as_dtype(arg == 0 ? g : wh_matrix_transpose(g), call->out[0]->dtype);
    wh_tensor *in[] = {call->in[arg], call->in[!arg], g};
    return wh_is_grad_enabled() || wh_current_program()
               ? compose_pulls(&(wh_call){.in = in, .attr = call->attr})
               : WH_APPLY(pulls, in, 3, call->attr, 1);
}

/* Saved: `distances` | x, y | p, 1 or 2 | the p-norm of each row of matrix x less each row of y */
WH_PRIMITIVE(distances, .inputs = 2, .attrs = 1, .infer = infer_distances,
             .kernel = WH_KERNEL_distances, .compose = compose_distances, .grads = WH_ALL,
             .saves = {WH_0 | WH_1 | WH_OUT, WH_0 | WH_1 | WH_OUT}, .grad = distances_grad);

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
    wh_tensor *result = NULL;
    if (p == 2 && by_product)
        result = distances_by_product(a, b);
    else if ((p == 1 || p == 2) && x->rank == 2 && y->rank == 2)
        result = WH_APPLY(distances, WH_IN(a, b), WH_ATTR((int64_t)p));
    else
        result = wh_norm(differences(a, b), p, 1, (int64_t[]){-1}, false);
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

static wh_tensor *weighted_cov(wh_tensor *x, wh_tensor *counts, wh_tensor *weights, bool unbiased)
{
    weights = column_weights(x, weights, "aweights");
    wh_tensor *both = wh_multiply(column_weights(x, counts, "fweights"), weights);
    wh_tensor *sum = total(both);
    wh_tensor *centred = wh_subtract(x, wh_divide(total(wh_multiply(x, both)), sum));
    wh_tensor *freedom =
        unbiased ? wh_subtract(sum, wh_divide(total(wh_multiply(both, weights)), sum)) : sum;
    return wh_divide(wh_matmul(wh_multiply(centred, both), wh_matrix_transpose(centred)),
                     wh_maximum(freedom, wh_scalar_int(0)));
}

static wh_tensor *centred_along(wh_tensor *x, int64_t axis)
{
    return SUB(x, wh_mean(x, 1, &axis, true));
}

/* A transposed matrix is centred as it lies in memory. */
static wh_tensor *plain_cov(wh_tensor *x, bool unbiased)
{
    wh_tensor *centred = x && !wh_is_symbolic(x) && x->strides[0] < x->strides[1]
                             ? wh_matrix_transpose(centred_along(wh_matrix_transpose(x), 0))
                             : centred_along(x, 1);
    wh_tensor *freedom = SUB(wh_axes_size(x, WH_AXIS(1)), wh_scalar_int(unbiased));
    return DIV(wh_matmul(centred, wh_matrix_transpose(centred)), WH_MAP(maximum, freedom, ZERO));
}

static wh_tensor *cov(wh_tensor *x, wh_tensor *counts, wh_tensor *weights, bool unbiased,
                      bool correlate)
{
    if (wh_need_dense(x, "x") || wh_need_real(x, "x"))
        return NULL;
    if (x->rank != 2)
        return wh_fail_null(WH_ERR_VALUE, "x must be a matrix, but has shape %s", WH_SHAPE(x));
    wh_dtype dtype = wh_kind_of(x->dtype) == WH_KIND_FLOAT ? x->dtype : WH_FLOAT32;
    wh_tensor *result = counts || weights ? weighted_cov(wh_widen(x), counts, weights, unbiased)
                                          : plain_cov(wh_widen(x), unbiased);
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
