/* Scores of pairs of vectors. */
#include "ops/nn/formula.h"

static wh_tensor *cosine_similarity(wh_tensor *x1, wh_tensor *x2, int64_t axis, double epsilon)
{
    wh_dtype dtype = WH_FLOAT32;
    if (WH_WIDEN(&dtype, WH_NEEDED(x1), WH_NEEDED(x2)))
        return NULL;
    wh_tensor *products = WH_MAP(multiply, x1, x2);
    if (!products || wh_wrap_axis(&axis, products->rank, "axis"))
        return NULL;
    /* Each is spread along `axis` alone, so one that is shared has its norm taken once. */
    wh_tensor *line = wh_insert_axes(wh_iota(wh_axes_size(products, WH_AXIS(axis)), products),
                                     WH_AXIS(products->rank) - 1 - WH_AXIS(axis));
    wh_tensor *norms[2];
    for (int i = 0; i < 2; i++) {
        wh_tensor *x = i ? x2 : x1;
        norms[i] = wh_norm(wh_broadcast_like(x, wh_broadcast_with(x, line)), 2, 1, &axis, false);
    }
    wh_tensor *divisor = WH_MAP(maximum, WH_MAP(multiply, norms[0], norms[1]), wh_scalar(epsilon));
    return wh_as_dtype(WH_MAP(divide, wh_sum_along(products, axis), divisor), dtype);
}

wh_tensor *wh_cosine_similarity(wh_tensor *x1, wh_tensor *x2, int64_t axis, double epsilon)
{
    WH_OPERATION("cosine_similarity", cosine_similarity(x1, x2, axis, epsilon));
}

static wh_tensor *pairwise_distance(wh_tensor *x, wh_tensor *y, double p, double epsilon,
                                    bool keepdim)
{
    wh_dtype dtype = WH_FLOAT32;
    if (WH_WIDEN(&dtype, WH_NEEDED(x), WH_NEEDED(y)))
        return NULL;
    return wh_as_dtype(
        wh_norm(wh_plus(WH_MAP(subtract, x, y), epsilon), p, 1, (int64_t[]){-1}, keepdim), dtype);
}

wh_tensor *wh_pairwise_distance(wh_tensor *x, wh_tensor *y, double p, double epsilon, bool keepdim)
{
    WH_FUSED_OPERATION("pairwise_distance", x, pairwise_distance(x, y, p, epsilon, keepdim));
}

static wh_tensor *bilinear(wh_tensor *x1, wh_tensor *x2, wh_tensor *weight, wh_tensor *bias)
{
    wh_dtype dtype = WH_FLOAT32;
    if (WH_WIDEN(&dtype, WH_NEEDED(x1), WH_NEEDED(x2), WH_NEEDED(weight), WH_OPTIONAL(bias)))
        return NULL;
    if (x1->rank != 2 || x2->rank != 2 || weight->rank != 3 ||
        !wh_may_equal(x1->shape[0], x2->shape[0]) ||
        !wh_may_equal(x1->shape[1], weight->shape[1]) ||
        !wh_may_equal(x2->shape[1], weight->shape[2]))
        return wh_fail_null(
            WH_ERR_VALUE,
            "x1, x2 and weight must be [n, a], [n, b] and [out, a, b], not %s, %s and %s",
            WH_SHAPE(x1), WH_SHAPE(x2), WH_SHAPE(weight));
    wh_tensor *y =
        wh_matrix_transpose(wh_sum_along(WH_MAP(multiply, wh_matmul(x1, weight), x2), -1));
    return wh_as_dtype(bias ? WH_MAP(add, y, bias) : y, dtype);
}

wh_tensor *wh_bilinear(wh_tensor *x1, wh_tensor *x2, wh_tensor *weight, wh_tensor *bias)
{
    WH_OPERATION("bilinear", bilinear(x1, x2, weight, bias));
}
