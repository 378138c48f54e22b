/* Normalisation within each sample: by groups of channels, and by the root mean square. */
#include "ops/nn/formula.h"
#include "ops/shape/sizes.h"

static wh_tensor *row_means(wh_tensor *x)
{
    return wh_mean(x, 1, (int64_t[]){-1}, true);
}

static wh_tensor *inverse_rms(wh_tensor *rows, double epsilon)
{
    return wh_rsqrt(wh_plus(row_means(wh_square(rows)), epsilon));
}

/* The fused kernel needs to know the length of a row. */
static wh_tensor *standardized(wh_tensor *rows, double epsilon)
{
    if (rows && rows->shape[2] > 0)
        return wh_layer_norm(rows, 1, &rows->shape[2], NULL, NULL, epsilon);
    rows = WH_MAP(subtract, rows, row_means(rows));
    return WH_MAP(multiply, rows, inverse_rms(rows, epsilon));
}

/* With `groups` of 0, each channel is a group. */
static wh_tensor *normalize_groups(wh_tensor *x, int64_t groups, int64_t axis, wh_tensor *weight,
                                   wh_tensor *bias, double epsilon)
{
    wh_dtype dtype = WH_FLOAT32;
    if (WH_WIDEN(&dtype, WH_NEEDED(x), WH_OPTIONAL(weight), WH_OPTIONAL(bias)) ||
        wh_wrap_axis(&axis, x->rank, "the channel axis"))
        return NULL;
    if (axis == 0)
        return wh_fail_null(WH_ERR_VALUE,
                            "x of shape %s needs an axis of samples before its channels",
                            WH_SHAPE(x));
    if (groups && x->shape[axis] >= 0 && x->shape[axis] % groups)
        return wh_fail_null(WH_ERR_VALUE,
                            "num_groups %" PRId64 " does not divide %" PRId64 " channels", groups,
                            x->shape[axis]);
    if ((weight && wh_need_one_each(weight, "weight", x, (int)axis)) ||
        (bias && wh_need_one_each(bias, "bias", x, (int)axis)))
        return NULL;
    int64_t later_axes = WH_AXIS(x->rank - 1) - 2;
    wh_tensor *channels_first = wh_move_axis(x, (int)axis, 1);
    wh_tensor *count = groups ? wh_scalar_int(groups) : wh_axes_size(x, WH_AXIS(axis));
    wh_tensor *length = WH_MAP(floor_divide, wh_axes_size(x, WH_AXIS(x->rank) - 2), count);
    wh_tensor *sizes[] = {wh_axes_size(x, WH_AXIS(0)), count, length};
    wh_tensor *rows = wh_reshape_like(channels_first, wh_meta_of(3, sizes), 0);
    wh_tensor *y = wh_reshape_like(standardized(rows, epsilon), channels_first, 0);
    y = weight ? WH_MAP(multiply, y, wh_insert_axes(weight, later_axes)) : y;
    y = bias ? WH_MAP(add, y, wh_insert_axes(bias, later_axes)) : y;
    return wh_as_dtype(wh_move_axis(y, 1, (int)axis), dtype);
}

static wh_tensor *group_norm(wh_tensor *x, int64_t groups, int64_t axis, wh_tensor *weight,
                             wh_tensor *bias, double epsilon)
{
    if (groups < 1)
        return wh_fail_null(WH_ERR_VALUE, "num_groups must be positive, not %" PRId64, groups);
    return normalize_groups(x, groups, axis, weight, bias, epsilon);
}

wh_tensor *wh_group_norm(wh_tensor *x, int64_t groups, int64_t axis, wh_tensor *weight,
                         wh_tensor *bias, double epsilon)
{
    WH_OPERATION("group_norm", group_norm(x, groups, axis, weight, bias, epsilon));
}

wh_tensor *wh_instance_norm(wh_tensor *x, int64_t axis, wh_tensor *weight, wh_tensor *bias,
                            double epsilon)
{
    WH_OPERATION("instance_norm", normalize_groups(x, 0, axis, weight, bias, epsilon));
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
    wh_tensor *factor = inverse_rms(rows, epsilon);
    wh_tensor *y = WH_MAP(multiply, rows, factor);
    if (weight) {
        weight = wh_flatten(weight, 0, -1);
        if (!y || !weight || wh_need_one_each(weight, "weight", y, y->rank - 1))
            return wh_failure();
        y = WH_MAP(multiply, y, weight);
    }
    results[0] = wh_as_dtype(wh_reshape_like(y, x, 0), dtype);
    results[1] = wh_clone(wh_flatten(wh_detach(factor), 0, -1));
    return results[0] && results[1] ? WH_OK : wh_failure();
}

wh_status wh_rms_norm(wh_tensor *x, int rank, const int64_t *normalized_shape, wh_tensor *weight,
                      double epsilon, wh_tensor *results[2])
{
    WH_TRY(wh_need_list(2, results, "results"));
    results[0] = results[1] = NULL;
    wh_scope scope = wh_enter("rms_norm");
    return wh_leave_with(scope, rms_norm(x, rank, normalized_shape, weight, epsilon, results), 2,
                         results);
}
