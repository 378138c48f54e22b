/* Normalisation with a weight for each channel: over a batch, or over the groups of channels of
 * each sample. The tape keeps the input, and the gradient finds its statistics again. */
#include "engine/launch.h"
#include "engine/lazy.h"
#include "engine/program.h"
#include "engine/tape.h"
#include "ops/nn/formula.h"
#include "ops/shape/sizes.h"
#include "ops/sparse/sparse.h"
#include "tensor/fused.h"
#include "tensor/norms.h"

static bool is_of_batch(const wh_call *call)
{
    return call->in_count > WH_NORM_MEAN;
}

static wh_status infer_norm(wh_call *call)
{
    wh_tensor *const *in = call->in;
    const wh_tensor *x = in[WH_NORM_X];
    int64_t axis = call->attr[WH_NORM_AXIS],
            groups = is_of_batch(call) ? 0 : call->attr[WH_NORM_GROUPS];
    if (axis < !is_of_batch(call) || axis >= x->rank || groups < 0 ||
        (groups && x->shape[axis] >= 0 && x->shape[axis] % groups))
        return wh_fail(WH_ERR_VALUE, "axis %" PRId64 " of shape %s is not %" PRId64 " groups", axis,
                       WH_SHAPE(x), groups);
    wh_dtype compute = wh_compute_dtype(x->dtype);
    for (int i = 0; i < call->in_count && i < WH_NORM_MEASURES; i++) {
        if (wh_kind_of(in[i]->dtype) != WH_KIND_FLOAT || wh_compute_dtype(in[i]->dtype) != compute)
            return wh_fail(WH_ERR_TYPE, "the operands must be real and alike, not %s and %s",
                           wh_dtype_name(x->dtype), wh_dtype_name(in[i]->dtype));
        WH_TRY(i == WH_NORM_X || (i == WH_NORM_THIRD && call->variant)
                   ? wh_need_one_shape(x, "x", in[i], "its gradient")
                   : wh_need_one_each(in[i], "an operand", x, (int)axis));
    }
    WH_TRY(is_of_batch(call) ? wh_need_index(in[WH_NORM_MEASURES], 0, "the choice of statistics")
                             : WH_OK);
    wh_tensor_set_shape(call->out[0], call->variant ? compute : x->dtype, x->rank, x->shape);
    for (int i = 1; i < 3 && (call->variant || is_of_batch(call)); i++)
        wh_tensor_set_shape(call->out[i], compute, 1, in[WH_NORM_WEIGHT]->shape);
    return WH_OK;
}

static bool has_elements(const wh_call *call)
{
    return wh_elements(call->in[WH_NORM_X]) > 0;
}

/* The compositions see `x` as [samples, outer, groups, channels of a group, inner]. A batch is one
 * sample with a group for each channel. */
typedef struct {
    wh_tensor *like, *channels; /* meta tensors: of all five axes, and of the last three */
    wh_tensor *count;           /* of a group's elements, or 1 if it has none */
    wh_tensor *mean, *variance, *factor, *deviations;
} view;

static wh_tensor *group_means(const view *v, wh_tensor *x)
{
    return WH_MAP(divide, wh_sum(x, 3, (int64_t[]){1, 3, 4}, true), v->count);
}

static wh_tensor *by_channel(const view *v, wh_tensor *vector)
{
    return wh_reshape_like(wh_widen(vector), v->channels, 0);
}

static bool may_measure(const wh_call *call)
{
    return !is_of_batch(call) || !wh_is_zero(call->in[WH_NORM_MEASURES]);
}

/* The means of `x`, unless the statistics are given: then operand `given`, or without one 0. */
static wh_tensor *measured(const wh_call *call, const view *v, wh_tensor *x, int given)
{
    if (!is_of_batch(call))
        return group_means(v, x);
    wh_tensor *otherwise = given ? by_channel(v, call->in[given]) : wh_scalar_int(0);
    return may_measure(call)
               ? WH_MAP(where, call->in[WH_NORM_MEASURES], group_means(v, x), otherwise)
               : otherwise;
}

/* The second mean takes out the rounding of the first, which matters where a group varies little.
 */
static view view_of(const wh_call *call)
{
    wh_tensor *x = call->in[WH_NORM_X];
    int64_t axis = WH_AXIS(call->attr[WH_NORM_AXIS]), samples = is_of_batch(call) ? 0 : WH_AXIS(0);
    wh_tensor *channels = wh_axes_size(x, axis), *one = wh_scalar_int(1);
    wh_tensor *groups =
        samples && call->attr[WH_NORM_GROUPS] ? wh_scalar_int(call->attr[WH_NORM_GROUPS]) : NULL;
    wh_tensor *sizes[] = {
        wh_axes_size(x, samples), wh_axes_size(x, axis - 1 - samples), groups ? groups : channels,
        samples && call->attr[WH_NORM_GROUPS] ? WH_MAP(floor_divide, channels, groups) : one,
        wh_axes_size(x, WH_AXIS(x->rank) - 2 * axis)};
    view v = {.like = wh_meta_of(5, sizes),
              .channels = wh_meta_of(3, (wh_tensor *[]){sizes[2], sizes[3], one})};
    v.count = WH_MAP(maximum, wh_axes_size(v.like, WH_AXIS(1) | WH_AXIS(3) | WH_AXIS(4)), one);
    x = wh_reshape_like(wh_widen(x), v.like, 0);
    v.mean = measured(call, &v, x, WH_NORM_MEAN);
    x = WH_MAP(subtract, x, v.mean);
    v.deviations = x = may_measure(call) ? WH_MAP(subtract, x, measured(call, &v, x, 0)) : x;
    if (x && may_measure(call))
        x = wh_kind_of(x->dtype) == WH_KIND_COMPLEX ? wh_real(wh_multiply(x, wh_conj(x)))
                                                    : wh_square(x);
    v.variance = measured(call, &v, x, WH_NORM_VARIANCE);
    v.factor = wh_rsqrt(wh_plus(v.variance, wh_real_attr(call->attr, WH_NORM_EPSILON)));
    return v;
}

static wh_tensor *scaled(const wh_call *call, const view *v)
{
    wh_tensor *scale = WH_MAP(multiply, v->factor, by_channel(v, call->in[WH_NORM_WEIGHT]));
    wh_tensor *bias = by_channel(v, call->in[WH_NORM_THIRD]);
    WH_RETURN_FUSED(call->in[WH_NORM_X],
                    wh_as_dtype(WH_MAP(add, WH_MAP(multiply, v->deviations, scale), bias),
                                call->in[WH_NORM_X]->dtype));
}

/* The result, the means and the variances. */
static wh_status results(const wh_call *call, wh_tensor **out)
{
    view v = view_of(call);
    out[0] = wh_reshape_like(scaled(call, &v), call->in[WH_NORM_X], 0);
    out[1] = wh_flatten(v.mean, 0, -1);
    out[2] = wh_flatten(v.variance, 0, -1);
    return out[0] && out[1] && out[2] ? WH_OK : wh_failure();
}

/* The gradients in x, the weight and the bias, from operations that have gradients themselves. */
static wh_status gradients(const wh_call *call, wh_tensor *g, wh_tensor **grads)
{
    view v = view_of(call);
    g = wh_reshape_like(wh_widen(g), v.like, 0);
    wh_tensor *unit = WH_MAP(multiply, v.deviations, v.factor);
    wh_tensor *dx = WH_MAP(multiply, g, by_channel(&v, call->in[WH_NORM_WEIGHT]));
    if (may_measure(call)) {
        wh_tensor *along = WH_MAP(multiply, unit, group_means(&v, WH_MAP(multiply, dx, unit)));
        wh_tensor *rest = WH_MAP(subtract, WH_MAP(subtract, dx, group_means(&v, dx)), along);
        dx = is_of_batch(call) ? WH_MAP(where, call->in[WH_NORM_MEASURES], rest, dx) : rest;
    }
    grads[0] = wh_reshape_like(WH_MAP(multiply, dx, v.factor), call->in[WH_NORM_X], 0);
    for (int i = 1; i < 3; i++)
        grads[i] = wh_reshape_like(wh_sum_like(i == 1 ? WH_MAP(multiply, g, unit) : g, v.channels),
                                   call->in[WH_NORM_WEIGHT], 0);
    return grads[0] && grads[1] && grads[2] ? WH_OK : wh_failure();
}

static wh_tensor *compose_norm(const wh_call *call)
{
    wh_tensor *out[3];
    if (call->variant ? gradients(call, call->in[WH_NORM_THIRD], out) : results(call, out))
        return NULL;
    for (int i = 1; i < 3 && (call->variant || is_of_batch(call)); i++)
        wh_tensor_share(call->out[i], out[i]);
    return out[0];
}

#define NORM(id, ...)                                                                              \
    WH_PRIMITIVE(id, .widened = WH_ALL, .infer = infer_norm, .kernel = WH_KERNEL_channel_norm,     \
                 .accepts = has_elements, .compose = compose_norm, __VA_ARGS__)

/* Saved: `batch_norm_grad` | as `batch_norm`, with g for the bias | as `batch_norm` | the gradients
 * in x; the weight; the bias */
NORM(batch_norm_grad, .inputs = 6, .attrs = 2, .extra_outputs = 2, .variant = WH_NORM_BACKWARD);
/* Saved: `group_norm_grad` | x, weight, g | as `group_norm` | the gradients in x; the weight; the
 * bias */
NORM(group_norm_grad, .inputs = 3, .attrs = 3, .extra_outputs = 2, .variant = WH_NORM_BACKWARD);

static wh_status norm_grads(const wh_call *call, wh_tensor *g, unsigned needed, wh_tensor **grads)
{
    (void)needed;
    if (wh_is_grad_enabled())
        return gradients(call, g, grads);
    wh_tensor *in[WH_NORM_MEASURES + 1];
    for (int i = 0; i < call->in_count; i++)
        in[i] = i == WH_NORM_THIRD ? g : call->in[i];
    const wh_prim *prim = is_of_batch(call) ? &wh_prim_batch_norm_grad : &wh_prim_group_norm_grad;
    return wh_apply_all(&(wh_op){prim, in, call->in_count, call->attr, call->attr_count}, grads);
}

enum { SAVED = WH_ALL & ~WH_2 };
#define GRADIENTS                                                                                  \
    .grads = WH_0 | WH_1 | WH_2, .saves = {SAVED, SAVED, SAVED}, .all_grads = norm_grads

/* Saved: `batch_norm` | x, weight, bias, mean, variance, an integer: unless it is 0, the statistics
 * of x replace those two | the channels' axis; epsilon, as a float64's bits | x normalised; the
 * mean and the variance that were used */
NORM(batch_norm, .inputs = 6, .attrs = 2, .extra_outputs = 2, GRADIENTS);
/* Saved: `group_norm` | x, weight, bias | as `batch_norm`; then the groups, or 0 for one to a
 * channel | x normalised in each group of each sample */
NORM(group_norm, .inputs = 3, .attrs = 3, GRADIENTS);

/* An accelerator updates the running statistics in the launch that normalises. A primitive that
 * writes has no output, so the result is an operand, and a second primitive has the gradients. */
WH_PRIVATE_PRIMITIVE(normalize_into, .inputs = 7, .attrs = 3, .variant = WH_NORM_REMEMBERS,
                     .writes = 1 << WH_NORM_MEAN | 1 << WH_NORM_VARIANCE | 1 << WH_NORM_RESULT,
                     .infer = wh_infer_nothing, .kernel = WH_KERNEL_channel_norm);

static wh_tensor *compose_remembering(const wh_call *call)
{
    const wh_tensor *x = call->in[WH_NORM_X];
    wh_tensor *in[WH_NORM_RESULT + 1];
    memcpy(in, call->in, WH_NORM_RESULT * sizeof(wh_tensor *));
    in[WH_NORM_RESULT] = wh_adopt(wh_tensor_new_on(call->place, x->dtype, x->rank, x->shape));
    return wh_apply_all(WH_OP(normalize_into, in, WH_COUNT(in), call->attr, 3), NULL)
               ? NULL
               : in[WH_NORM_RESULT];
}

/* The batch's own statistics serve, so the weight may stand for the two that have changed. */
static wh_status remembering_grads(const wh_call *call, wh_tensor *g, unsigned needed,
                                   wh_tensor **grads)
{
    wh_tensor *weight = call->in[WH_NORM_WEIGHT];
    wh_tensor *in[] = {call->in[WH_NORM_X], weight, weight, weight, weight, wh_scalar_int(1)};
    const wh_call plain = {.in = in, .in_count = WH_COUNT(in), .attr = call->attr, .attr_count = 2};
    return in[WH_NORM_MEASURES] ? norm_grads(&plain, g, needed, grads) : wh_failure();
}

WH_PRIVATE_PRIMITIVE(remembering_norm, .inputs = 6, .attrs = 3, .infer = wh_infer_same,
                     .compose = compose_remembering, .grads = WH_0 | WH_1 | WH_2,
                     .saves = {WH_0 | WH_1, WH_0 | WH_1, WH_0 | WH_1},
                     .all_grads = remembering_grads);

static bool can_remember_at_once(const wh_tensor *x, const wh_batch_norm_options *o)
{
    bool can = o->training && !wh_current_program() && !wh_is_near(x->place) &&
               wh_uses_kernel(x->place, WH_KERNEL_channel_norm) && wh_elements(x) > 0 &&
               wh_kind_of(x->dtype) == WH_KIND_FLOAT &&
               !wh_storages_overlap(o->running_mean->storage, o->running_var->storage);
    const wh_tensor *const others[] = {x, o->weight, o->bias};
    for (int i = 0; can && i < 2; i++) {
        const wh_tensor *running = i ? o->running_var : o->running_mean;
        can = running->place == x->place && running->dtype == wh_compute_dtype(x->dtype) &&
              wh_is_contiguous(running) && !wh_needs_grad(running);
        for (int k = 0; can && k < WH_COUNT(others); k++)
            can = !others[k] || !wh_storages_overlap(running->storage, others[k]->storage);
    }
    return can;
}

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

static wh_status check_channels(const wh_tensor *x, int axis, wh_tensor *const *vectors)
{
    static const char *const names[] = {"running_mean", "running_var", "weight", "bias"};
    for (int i = 0; i < 4; i++) {
        if (!vectors[i] && i >= 2)
            continue;
        WH_TRY(wh_need_dense(vectors[i], names[i]));
        if (vectors[i]->rank != 1 || !wh_may_equal(vectors[i]->shape[0], x->shape[axis]))
            return wh_fail(WH_ERR_VALUE,
                           "%s of shape %s must have an element for each of %" PRId64 " channels",
                           names[i], WH_SHAPE(vectors[i]), x->shape[axis]);
    }
    return WH_OK;
}

/* A weight or a bias in `dtype`; `fill` stands for an absent one. */
static wh_tensor *or_filled(wh_tensor *given, int fill, wh_dtype dtype, wh_tensor *x, int axis)
{
    if (given)
        return wh_as_dtype(given, dtype);
    wh_tensor *count = wh_axes_size(x, WH_AXIS(axis));
    return wh_broadcast_like(wh_as_dtype(wh_scalar_int(fill), dtype), wh_meta_of(1, &count));
}

/* Training writes a running statistic, so only plain inference reads it without a copy. */
static wh_tensor *statistic(wh_tensor *running, wh_dtype dtype, bool training)
{
    const bool copies = training || wh_is_grad_enabled() || wh_current_program();
    return copies ? wh_cast(wh_detach(running), dtype) : wh_as_dtype(wh_detach(running), dtype);
}

static wh_tensor *normalize_channels(wh_tensor *x, int axis, const wh_batch_norm_options *o)
{
    if (!x || check_channels(x, axis,
                             (wh_tensor *[]){o->running_mean, o->running_var, o->weight, o->bias}))
        return NULL;
    wh_dtype dtype = wh_kind_of(x->dtype) < WH_KIND_FLOAT ? WH_FLOAT32 : x->dtype;
    wh_dtype compute = wh_compute_dtype(dtype);
    wh_tensor *measures = wh_scalar_int(o->training);
    wh_tensor *weight = or_filled(o->weight, 1, compute, x, axis);
    wh_tensor *bias = or_filled(o->bias, 0, compute, x, axis);
    if (can_remember_at_once(x, o))
        return wh_as_dtype(
            WH_APPLY(remembering_norm,
                     WH_IN(wh_widen(x), weight, bias, o->running_mean, o->running_var, measures),
                     WH_ATTR(axis, wh_attr_of_real(o->epsilon), wh_attr_of_real(o->momentum))),
            dtype);
    wh_tensor *in[] = {wh_as_dtype(x, dtype),
                       weight,
                       bias,
                       statistic(o->running_mean, compute, o->training),
                       statistic(o->running_var, wh_real_dtype(compute), o->training),
                       o->training && !o->also_for_test && wh_current_program()
                           ? wh_if_training(measures, wh_scalar_int(0))
                           : measures};
    for (int i = 0; i < WH_COUNT(in); i++)
        if (!in[i])
            return NULL;
    int64_t attr[] = {axis, wh_attr_of_real(o->epsilon)};
    wh_tensor *out[3] = {NULL};
    if (wh_kind_of(dtype) == WH_KIND_COMPLEX
            ? results(&(wh_call){.in = in, .in_count = WH_COUNT(in), .attr = attr}, out)
            : wh_apply_all(WH_OP(batch_norm, in, WH_COUNT(in), attr, 2), out))
        return NULL;
    if (!o->training)
        return out[0];
    wh_tensor *filled = wh_axes_size(x, WH_AXIS(x->rank) - 1 - WH_AXIS(axis));
    filled = wh_cast(filled, WH_BOOL);
    return remember(o->running_mean, out[1], filled, o->momentum) ||
                   remember(o->running_var, out[2], filled, o->momentum)
               ? NULL
               : out[0];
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
        return normalize_channels(x, (int)axis, o);
    if (axis != x->rank - 1)
        return wh_fail_null(
            WH_ERR_VALUE, "sparse x of shape %s must have its channels last, not on axis %" PRId64,
            WH_SHAPE(x), axis);
    x = wh_coalesced(wh_with_sparse_rank(x, x->rank - 1));
    return wh_with_new_values(x, normalize_channels(wh_values_of(x), 1, o));
}

wh_tensor *wh_batch_norm(wh_tensor *x, const wh_batch_norm_options *options)
{
    WH_OPERATION("batch_norm", batch_norm(x, options, false));
}

wh_tensor *wh_sparse_batch_norm(wh_tensor *x, const wh_batch_norm_options *options)
{
    WH_OPERATION("batch_norm", batch_norm(x, options, true));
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
    weight = or_filled(weight, 1, x->dtype, x, (int)axis);
    bias = or_filled(bias, 0, x->dtype, x, (int)axis);
    return wh_as_dtype(WH_APPLY(group_norm, WH_IN(x, weight, bias),
                                WH_ATTR(axis, wh_attr_of_real(epsilon), groups)),
                       dtype);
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
