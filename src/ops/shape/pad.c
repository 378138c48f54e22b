/* Padding, one axis at a time. */
#include "ops/shape/sizes.h"

/* A view of 0-D `value` in the shape of `x`, but with `width` on `axis`. */
static wh_tensor *border(wh_tensor *x, int axis, int64_t width, wh_tensor *value)
{
    wh_tensor *sizes[WH_MAX_RANK];
    for (int d = 0; d < x->rank; d++)
        sizes[d] = d == axis ? wh_scalar_int(width) : wh_axes_size(x, WH_AXIS(d));
    return wh_broadcast_like(value, wh_meta_of(x->rank, sizes));
}

static wh_tensor *pad_with_value(wh_tensor *x, int axis, int64_t before, int64_t after,
                                 wh_tensor *value)
{
    wh_tensor *parts[] = {border(x, axis, wh_max64(before, 0), value), x,
                          border(x, axis, wh_max64(after, 0), value)};
    wh_tensor *y = wh_concat(3, parts, axis);
    return before >= 0 && after >= 0
               ? y
               : wh_narrow(y, axis, wh_max64(-before, 0), after < 0 ? after : INT64_MAX);
}

static wh_tensor *pad_with_copies(wh_tensor *x, int axis, int64_t before, int64_t after,
                                  wh_pad_mode mode)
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
    return wh_take(x, at, (wh_addressing){.axis = axis});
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
    wh_tensor *y = value ? x : NULL;
    for (int axis = 0; y && axis < x->rank; axis++, widths += 2) {
        int64_t before = widths[0], after = widths[1];
        if (before == 0 && after == 0)
            continue;
        if (check_widths(x, axis, before, after, mode))
            return NULL;
        y = mode == WH_PAD_CONSTANT ? pad_with_value(y, axis, before, after, value)
                                    : pad_with_copies(y, axis, before, after, mode);
    }
    return y == x ? wh_clone(x) : y;
}

wh_tensor *wh_pad(wh_tensor *x, int count, const int64_t *widths, wh_pad_mode mode,
                  wh_tensor *value)
{
    WH_OPERATION("pad", pad(x, count, widths, mode, value));
}
