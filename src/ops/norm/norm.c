/* Division by a norm, or by the root mean square. */
#include "ops/math/formula.h"
#include "ops/nn/formula.h"
#include "ops/sparse/sparse.h"
#include "tensor/folds.h"

static wh_tensor *normalize(wh_tensor *x, double p, int64_t axis, double epsilon)
{
    wh_tensor *wide = x && x->dtype < WH_FLOAT32 ? wh_cast(x, WH_FLOAT32) : x;
    wh_tensor *norms = wh_norm(wide, p, 1, &axis, true);
    /* Every line that stores an entry has a stored norm. */
    wh_tensor *y = wh_divide(
        wide, wh_with_new_values(norms, wh_maximum(wh_values_of(norms), wh_scalar(epsilon))));
    return y && wide != x && wh_kind_of(x->dtype) == WH_KIND_FLOAT ? wh_cast(y, x->dtype) : y;
}

wh_tensor *wh_normalize(wh_tensor *x, double p, int64_t axis, double epsilon)
{
    WH_OPERATION("normalize", normalize(x, p, axis, epsilon));
}

static wh_tensor *inverse_rms(wh_tensor *rows, double epsilon)
{
    if (!rows)
        return NULL;
    int64_t last = WH_AXIS(rows->rank - 1);
    wh_tensor *squares = wh_sum_terms(WH_SQUARES, rows, last, true);
    return wh_rsqrt(wh_plus(WH_MAP(divide, squares, wh_axes_size(rows, last)), epsilon));
}

static wh_tensor *scaled(wh_tensor *rows, wh_tensor *factor, wh_tensor *weight, wh_dtype dtype)
{
    WH_RETURN_FUSED(rows,
                    wh_as_dtype(weight ? WH_MAP(multiply, WH_MAP(multiply, rows, factor), weight)
                                       : WH_MAP(multiply, rows, factor),
                                dtype));
}

static wh_status rms_norm(wh_tensor *x, int rank, const int64_t *normalized_shape,
                          wh_tensor *weight, double epsilon, wh_tensor **results)
{
    wh_dtype dtype = WH_FLOAT32;
    WH_TRY(WH_WIDEN(&dtype, WH_NEEDED(x), WH_OPTIONAL(weight)));
    WH_TRY(wh_need_list(rank, normalized_shape, "normalized_shape"));
    bool fits = rank >= 1 && rank <= x->rank;
    for (int d = 0; fits && d < rank; d++)
        fits = wh_may_equal(normalized_shape[d], x->shape[x->rank - rank + d]);
    if (!fits)
        return wh_fail(WH_ERR_VALUE, "normalized_shape must be the last sizes of shape %s",
                       WH_SHAPE(x));
    wh_tensor *rows = wh_flatten(x, -rank, -1);
    if (!rows || (weight && (!(weight = wh_flatten(weight, 0, -1)) ||
                             wh_need_one_each(weight, "weight", rows, rows->rank - 1))))
        return wh_failure();
    if (wh_has_rms_kernel(rows)) {
        WH_TRY(wh_run_rms_kernel(rows, weight, epsilon, results));
        results[0] = wh_as_dtype(results[0], dtype);
    } else {
        wh_tensor *factor = inverse_rms(rows, epsilon);
        results[0] = scaled(rows, factor, weight, dtype);
        results[1] = wh_clone(wh_flatten(wh_detach(factor), 0, -1));
    }
    results[0] = wh_reshape_like(results[0], x, 0);
    return results[0] && results[1] ? WH_OK : wh_failure();
}

wh_status wh_rms_norm(wh_tensor *x, int rank, const int64_t *normalized_shape, wh_tensor *weight,
                      double epsilon, wh_tensor *results[2])
{
    WH_OPERATION_INTO("rms_norm", 2, results,
                      rms_norm(x, rank, normalized_shape, weight, epsilon, results));
}
