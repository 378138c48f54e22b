/* Linear resampling along one axis. */
#include "ops/nn/formula.h"

#include <inttypes.h>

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
    wh_tensor *last = WH_MAP(subtract, length, wh_scalar_int(1));
    wh_tensor *place = WH_MAP(
        maximum, positions(x, wh_as_dtype(length, x->dtype), size, alignment, step), wh_scalar(0));
    wh_tensor *below = WH_MAP(floor, place), *sides[] = {below, WH_MAP(ceil, place)};
    for (int i = 0; i < 2; i++)
        sides[i] = wh_index_select(x, WH_MAP(minimum, wh_as_dtype(sides[i], WH_INT64), last), axis);
    wh_tensor *share = wh_insert_axes(WH_MAP(subtract, place, below), WH_AXIS(x->rank - axis) - 2);
    return wh_as_dtype(wh_mix(share, sides[1], sides[0]), dtype);
}

wh_tensor *wh_resample(wh_tensor *x, int64_t axis, int64_t size, wh_alignment alignment,
                       double step)
{
    WH_FUSED_OPERATION("interpolate", x, resample(x, axis, size, alignment, step));
}
