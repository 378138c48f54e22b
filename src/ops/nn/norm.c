/* Batch normalisation, and division by a norm. */
#include "engine/program.h"
#include "ops/sparse/sparse.h"

/* Moves a running statistic towards a batch's, if `filled`. */
static wh_status remember(wh_tensor *running, wh_tensor *batch, wh_tensor *filled, double momentum)
{
    bool recording = wh_set_grad_enabled(false);
    wh_tensor *blend = WH_MAP(add, WH_MAP(multiply, running, wh_scalar(momentum)),
                              WH_MAP(multiply, batch, wh_scalar(1 - momentum)));
    wh_status status = wh_assign(running, WH_MAP(where, filled, blend, running));
    wh_mark_training_write();
    wh_set_grad_enabled(recording);
    return status;
}

static wh_status check_channels(const wh_tensor *x, wh_tensor *const *vectors)
{
    static const char *const names[] = {"running_mean", "running_var", "weight", "bias"};
    for (int i = 0; i < 4; i++) {
        if (!vectors[i] && i >= 2)
            continue;
        WH_TRY(wh_need_dense(vectors[i], names[i]));
        if (vectors[i]->rank != 1 || !wh_may_equal(vectors[i]->shape[0], x->shape[x->rank - 1]))
            return wh_fail(WH_ERR_VALUE,
                           "%s of shape %s must have an element for each of %" PRId64 " channels",
                           names[i], WH_SHAPE(vectors[i]), wh_size(x, -1));
    }
    return WH_OK;
}

/* `x` has its channels last. */
static wh_tensor *normalize_channels(wh_tensor *x, const wh_batch_norm_options *o)
{
    if (!x ||
        check_channels(x, (wh_tensor *[]){o->running_mean, o->running_var, o->weight, o->bias}))
        return NULL;
    wh_dtype dtype = wh_kind_of(x->dtype) < WH_KIND_FLOAT ? WH_FLOAT32 : x->dtype;
    x = wh_widen(x);
    wh_tensor *mean = wh_cast(wh_detach(o->running_mean), wh_compute_dtype(dtype));
    wh_tensor *variance =
        wh_cast(wh_detach(o->running_var), wh_real_dtype(wh_compute_dtype(dtype)));
    if (o->training) {
        wh_tensor *rows = wh_flatten(x, 0, -2);
        wh_tensor *batch_mean = wh_mean(rows, 1, (int64_t[]){0}, false);
        wh_tensor *deviations = wh_subtract(rows, batch_mean);
        wh_tensor *squares = wh_kind_of(dtype) == WH_KIND_COMPLEX
                                 ? wh_real(wh_multiply(deviations, wh_conj(deviations)))
                                 : wh_square(deviations);
        wh_tensor *batch_variance = wh_mean(squares, 1, (int64_t[]){0}, false);
        wh_tensor *filled = wh_cast(wh_axes_size(rows, WH_AXIS(0)), WH_BOOL);
        if (!batch_variance || !mean || !variance ||
            remember(o->running_mean, batch_mean, filled, o->momentum) ||
            remember(o->running_var, batch_variance, filled, o->momentum))
            return NULL;
        /* An empty batch's variance is NaN, which must not reach the weight's gradient. */
        batch_variance = WH_MAP(where, filled, batch_variance, variance);
        mean = o->also_for_test ? batch_mean : wh_if_training(batch_mean, mean);
        variance = o->also_for_test ? batch_variance : wh_if_training(batch_variance, variance);
    }
    wh_tensor *scale = wh_rsqrt(WH_MAP(add, variance, wh_scalar(o->epsilon)));
    wh_tensor *y = WH_MAP(multiply, WH_MAP(subtract, x, mean),
                          o->weight ? WH_MAP(multiply, scale, o->weight) : scale);
    return wh_as_dtype(o->bias ? WH_MAP(add, y, o->bias) : y, dtype);
}

static wh_tensor *batch_norm(wh_tensor *x, const wh_batch_norm_options *o, bool stored)
{
    if (!x)
        return NULL;
    if (wh_is_sparse(x) && !stored)
        return wh_fail_null(
            WH_ERR_TYPE,
            "the result for sparse x of shape %s would be dense; use to_dense(), or "
            "sparse.nn.BatchNorm or sparse.nn.functional.batch_norm for the stored sites alone",
            WH_SHAPE(x));
    int64_t axis = o ? o->axis : 0;
    if (!o || x->rank < 2)
        return wh_fail_null(
            WH_ERR_VALUE, "it needs options, and x of at least 2 axes, not shape %s", WH_SHAPE(x));
    if (wh_wrap_axis(&axis, x->rank, "the channel axis"))
        return NULL;
    if (!wh_is_sparse(x))
        return wh_move_axis(normalize_channels(wh_move_axis(x, (int)axis, x->rank - 1), o),
                            x->rank - 1, (int)axis);
    if (axis != x->rank - 1)
        return wh_fail_null(
            WH_ERR_VALUE, "sparse x of shape %s must have its channels last, not on axis %" PRId64,
            WH_SHAPE(x), axis);
    x = wh_coalesced(wh_with_sparse_rank(x, x->rank - 1));
    return wh_with_new_values(x, normalize_channels(wh_values_of(x), o));
}

wh_tensor *wh_batch_norm(wh_tensor *x, const wh_batch_norm_options *options)
{
    WH_OPERATION("batch_norm", batch_norm(x, options, false));
}

wh_tensor *wh_sparse_batch_norm(wh_tensor *x, const wh_batch_norm_options *options)
{
    WH_OPERATION("batch_norm", batch_norm(x, options, true));
}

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
