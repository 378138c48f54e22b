/* Padding. The composition takes one axis at a time. */
#include "ops/shape/sizes.h"
#include "tensor/fused.h"

/* A view of 0-D `value` in the shape of `x`, but with `width` on `axis`. */
static wh_tensor *border(wh_tensor *x, int axis, wh_tensor *width, wh_tensor *value)
{
    wh_tensor *sizes[WH_MAX_RANK];
    for (int d = 0; d < x->rank; d++)
        sizes[d] = d == axis ? width : wh_axes_size(x, WH_AXIS(d));
    return wh_broadcast_like(value, wh_meta_of(x->rank, sizes));
}

static wh_tensor *pad_with_value(wh_tensor *x, int axis, int64_t before, int64_t after,
                                 wh_tensor *value)
{
    wh_tensor *parts[] = {border(x, axis, wh_scalar_int(wh_max64(before, 0)), value), x,
                          border(x, axis, wh_scalar_int(wh_max64(after, 0)), value)};
    wh_tensor *y = wh_concat(3, parts, axis);
    return before >= 0 && after >= 0
               ? y
               : wh_narrow(y, axis, wh_max64(-before, 0), after < 0 ? after : INT64_MAX);
}

/* The position of `x` that each padded one repeats, as wh_padded_source has it. */
static wh_tensor *sources(wh_tensor *x, int axis, int64_t before, int64_t after, wh_pad_mode mode)
{
    wh_tensor *size = wh_axes_size(x, WH_AXIS(axis));
    wh_tensor *last = WH_MAP(subtract, size, wh_scalar_int(1));
    wh_tensor *at = WH_MAP(subtract, wh_iota(WH_MAP(add, size, wh_scalar_int(before + after)), x),
                           wh_scalar_int(before));
    if (mode == WH_PAD_REFLECT)
        at = WH_MAP(subtract, last, wh_abs(WH_MAP(subtract, last, wh_abs(at))));
    else if (mode == WH_PAD_REPLICATE)
        at = WH_MAP(clip, at, wh_scalar_int(0), last);
    else
        at = WH_MAP(remainder, at, size);
    return at;
}

static wh_status check_widths(const wh_tensor *x, int axis, int64_t before, int64_t after,
                              wh_pad_mode mode)
{
    const int64_t limit = INT64_MAX / 4;
    int64_t size = x->shape[axis], widest = wh_max64(before, after);
    const char *fault = NULL;
    if (widest > limit || wh_min64(before, after) < -limit)
        fault = "is too large for";
    else if (size >= 0 && before + after < -size)
        fault = "removes more than all of";
    else if (size >= 0 && mode == WH_PAD_REFLECT && widest >= size)
        fault = "must be shorter, to reflect, than";
    else if (size == 0 && mode != WH_PAD_CONSTANT)
        fault = "has nothing to copy from";
    if (fault)
        return wh_fail(WH_ERR_VALUE, "pad (%" PRId64 ", %" PRId64 ") %s axis %d of shape %s",
                       before, after, fault, axis, WH_SHAPE(x));
    return WH_OK;
}

static wh_status infer_pad(wh_call *call)
{
    const wh_tensor *x = call->in[0], *value = call->in[1];
    if (call->attr_count != 1 + 2 * x->rank || (uint64_t)call->attr[0] > WH_PAD_CIRCULAR ||
        value->rank || value->dtype != x->dtype)
        return wh_fail(WH_ERR_VALUE, "the mode, the widths or the value do not fit shape %s",
                       WH_SHAPE(x));
    wh_infer_same(call);
    const int64_t *widths = call->attr + 1;
    for (int axis = 0; axis < x->rank; axis++, widths += 2)
        if (widths[0] || widths[1]) {
            WH_TRY(check_widths(x, axis, widths[0], widths[1], (wh_pad_mode)call->attr[0]));
            int64_t *size = &call->out[0]->shape[axis];
            if (*size < 0)
                *size = WH_UNKNOWN;
            else if (__builtin_add_overflow(*size, widths[0] + widths[1], size))
                return wh_fail(WH_ERR_VALUE, "shape %s is too large to pad", WH_SHAPE(x));
        }
    return WH_OK;
}

static bool has_rows(const wh_call *call)
{
    return call->in[0]->rank && wh_elements(call->in[0]) > 0 && wh_elements(call->out[0]) > 0;
}

static wh_tensor *compose_pad(const wh_call *call)
{
    wh_tensor *y = call->in[0];
    wh_pad_mode mode = (wh_pad_mode)call->attr[0];
    const int64_t *widths = call->attr + 1;
    for (int axis = 0; y && axis < y->rank; axis++, widths += 2)
        if (widths[0] || widths[1])
            y = mode == WH_PAD_CONSTANT ? pad_with_value(y, axis, widths[0], widths[1], call->in[1])
                                        : wh_take(y, sources(y, axis, widths[0], widths[1], mode),
                                                  (wh_addressing){.axis = axis});
    return y == call->in[0] ? wh_clone(y) : y;
}

extern const wh_prim wh_prim_pad;

static wh_tensor *pad_grad(const wh_call *call, wh_tensor *g, int arg)
{
    wh_tensor *x = call->in[0], *zero = wh_as_dtype(wh_scalar_int(0), g->dtype);
    wh_pad_mode mode = (wh_pad_mode)call->attr[0];
    if (mode != WH_PAD_CONSTANT) {
        const int64_t *widths = call->attr + 1;
        for (int axis = 0; g && !arg && axis < x->rank; axis++, widths += 2)
            if (widths[0] || widths[1])
                g = wh_put(border(g, axis, wh_axes_size(x, WH_AXIS(axis)), zero),
                           sources(x, axis, widths[0], widths[1], mode), g,
                           (wh_addressing){.axis = axis}, WH_SUM);
        return arg ? zero : g;
    }
    if (arg) {
        wh_tensor *outside = wh_as_dtype(wh_scalar_int(1), WH_BOOL);
        outside =
            WH_APPLY(pad, WH_IN(wh_zeros_view(x, WH_BOOL), outside), call->attr, call->attr_count);
        return WH_MAP(where, outside, g, zero);
    }
    int64_t attr[1 + 2 * WH_MAX_RANK] = {WH_PAD_CONSTANT};
    for (int i = 1; i < call->attr_count; i++)
        attr[i] = -call->attr[i];
    return WH_APPLY(pad, WH_IN(g, zero), attr, call->attr_count);
}

/* Saved: `pad` | x, the constant | the mode; the widths before and after each axis | */
WH_PRIMITIVE(pad, .inputs = 2, .attrs = WH_ANY, .infer = infer_pad, .kernel = WH_KERNEL_pad,
             .accepts = has_rows, .compose = compose_pad, .grads = WH_0 | WH_1, .grad = pad_grad);

static wh_tensor *pad(wh_tensor *x, int count, const int64_t *widths, wh_pad_mode mode,
                      wh_tensor *value)
{
    if (wh_need_dense(x, "x") || wh_need_list(count, widths, "pad") ||
        wh_need_one_element(value, "value"))
        return NULL;
    if (count != 2 * x->rank)
        return wh_fail_null(WH_ERR_VALUE,
                            "pad must have two widths for each axis of shape %s, not %d in all",
                            WH_SHAPE(x), count);
    if ((unsigned)mode > WH_PAD_CIRCULAR)
        return wh_fail_null(WH_ERR_VALUE, "%d is not a mode", (int)mode);
    value = wh_full_like(wh_on_device_of(wh_scalar_int(0), x),
                         value->rank ? wh_reshape(value, 0, NULL) : value, x->dtype);
    int64_t attr[1 + 2 * WH_MAX_RANK] = {mode};
    for (int i = 0; i < count; i++)
        attr[1 + i] = widths[i];
    return WH_APPLY(pad, WH_IN(x, value), attr, 1 + count);
}

wh_tensor *wh_pad(wh_tensor *x, int count, const int64_t *widths, wh_pad_mode mode,
                  wh_tensor *value)
{
    WH_OPERATION("pad", pad(x, count, widths, mode, value));
}
