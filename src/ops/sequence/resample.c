/* Linear resampling along one axis. */
#include "ops/nn/formula.h"
#include "tensor/fused.h"

#include <inttypes.h>

enum { X, PLACES, LIKE };

static wh_status infer_resample(wh_call *call)
{
    const wh_tensor *x = call->in[X], *places = call->in[PLACES];
    const wh_tensor *old = call->variant ? call->in[LIKE] : x;
    int64_t axis = call->attr[0];
    WH_TRY(wh_need_same_dtype(x, "x", places, "the places"));
    if (axis < 0 || axis >= old->rank || old->shape[axis] == 0 || places->rank != 1 ||
        (x->dtype != WH_FLOAT32 && x->dtype != WH_FLOAT64))
        return wh_fail(WH_ERR_VALUE, "axis %" PRId64 " of %s shape %s cannot be resampled", axis,
                       wh_dtype_name(x->dtype), WH_SHAPE(old));
    wh_tensor_set_shape(call->out[0], x->dtype, old->rank, old->shape);
    call->out[0]->shape[axis] = places->shape[0];
    if (!call->variant)
        return WH_OK;
    WH_TRY(wh_need_one_shape(call->out[0], "the result", x, "its gradient"));
    call->out[0]->shape[axis] = old->shape[axis];
    return WH_OK;
}

static bool has_elements(const wh_call *call)
{
    return wh_elements(call->in[X]) > 0 && wh_elements(call->out[0]) > 0;
}

static wh_tensor *compose_resample(const wh_call *call)
{
    wh_tensor *x = call->in[X], *places = call->in[PLACES];
    wh_addressing at = {.axis = call->attr[0]};
    wh_tensor *last = wh_scalar_int((call->variant ? call->out[0] : x)->shape[at.axis] - 1);
    wh_tensor *below = WH_MAP(floor, places), *sides[] = {below, WH_MAP(ceil, places)};
    for (int i = 0; i < 2; i++)
        sides[i] = WH_MAP(minimum, wh_as_dtype(sides[i], WH_INT64), last);
    wh_tensor *share =
        wh_insert_axes(WH_MAP(subtract, places, below), WH_AXIS(x->rank - at.axis) - 2);
    if (!call->variant)
        return wh_mix(share, wh_take(x, sides[1], at), wh_take(x, sides[0], at));
    wh_tensor *sums =
        wh_put(wh_compose_zeros(call), sides[1], WH_MAP(multiply, x, share), at, WH_SUM);
    return wh_put(sums, sides[0], WH_MAP(multiply, x, wh_one_minus(share)), at, WH_SUM);
}

extern const wh_prim wh_prim_resample, wh_prim_resample_adjoint;

static wh_tensor *resample_grad(const wh_call *call, wh_tensor *g, int arg)
{
    wh_tensor *in[] = {wh_as_dtype(g, call->in[arg]->dtype), call->in[PLACES], call->in[arg]};
    return call->variant ? WH_APPLY(resample, in, 2, call->attr, 1)
                         : WH_APPLY(resample_adjoint, in, 3, call->attr, 1);
}

#define RESAMPLING(id, ...)                                                                        \
    WH_PRIMITIVE(id, .attrs = 1, .infer = infer_resample, .kernel = WH_KERNEL_resample,            \
                 .accepts = has_elements, .compose = compose_resample, .grads = WH_0,              \
                 .saves = {WH_1}, .grad = resample_grad, __VA_ARGS__)
/* Saved: `resample`; `resample_adjoint` | x, places; g, places, like x | axis | x between its
 * elements, linearly; the gradient of that */
RESAMPLING(resample, .inputs = 2);
RESAMPLING(resample_adjoint, .inputs = 3, .meta = WH_2, .variant = 1);

/* Where each of `size` new elements lies among `length` old ones. */
static wh_tensor *positions(wh_tensor *x, wh_tensor *length, int64_t size, wh_alignment alignment,
                            double step)
{
    wh_tensor *count = wh_as_dtype(wh_iota(wh_scalar_int(size), x), x->dtype);
    double shift = alignment == WH_ALIGN_EDGES ? 0.5 : 0;
    if (step != 0)
        return wh_plus(wh_times(wh_plus(count, shift), step), -shift);
    int ends = alignment == WH_ALIGN_CORNERS && size > 1;
    wh_tensor *spread = WH_MAP(multiply, wh_plus(count, shift), wh_plus(length, -ends));
    return wh_plus(WH_MAP(divide, spread, wh_scalar_int(size - ends)), -shift);
}

static wh_tensor *resample(wh_tensor *x, int64_t axis, int64_t size, wh_alignment alignment,
                           double step)
{
    wh_dtype dtype = WH_FLOAT32;
    if (WH_WIDEN(&dtype, WH_NEEDED(x)) || wh_wrap_axis(&axis, x->rank, "axis"))
        return NULL;
    if (x->shape[axis] == 0)
        return wh_fail_null(WH_ERR_VALUE, "axis %" PRId64 " of shape %s is empty", axis,
                            WH_SHAPE(x));
    if (size < 1)
        return wh_fail_null(WH_ERR_VALUE, "size must be positive, not %" PRId64, size);
    if ((unsigned)alignment > WH_ALIGN_CORNERS)
        return wh_fail_null(WH_ERR_VALUE, "there is no alignment %d", (int)alignment);
    wh_tensor *length = wh_axes_size(x, WH_AXIS(axis));
    wh_tensor *place = WH_MAP(
        maximum, positions(x, wh_as_dtype(length, x->dtype), size, alignment, step), wh_scalar(0));
    return wh_as_dtype(WH_APPLY(resample, WH_IN(x, place), WH_ATTR(axis)), dtype);
}

wh_tensor *wh_resample(wh_tensor *x, int64_t axis, int64_t size, wh_alignment alignment,
                       double step)
{
    WH_OPERATION("interpolate", resample(x, axis, size, alignment, step));
}
