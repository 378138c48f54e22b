/* Linear resampling along one axis. */
#include "ops/nn/formula.h"

#include <inttypes.h>

/* On a very long axis, a float may round to beyond the last position. */
static wh_tensor *elements_at(wh_tensor *x, wh_tensor *place, int64_t axis)
{
    wh_tensor *last = wh_scalar_int(x->shape[axis] - 1);
    return wh_index_select(x, WH_MAP(minimum, wh_as_dtype(place, WH_INT64), last), axis);
}

static wh_tensor *resample(wh_tensor *x, int64_t axis, int64_t size, double start, double step)
{
    wh_dtype dtype = WH_FLOAT32;
    if (WH_WIDEN(&dtype, WH_NEEDED(x)) || wh_wrap_axis(&axis, x->rank, "axis"))
        return NULL;
    int64_t last = x->shape[axis] - 1;
    if (last < 0)
        return wh_fail_null(WH_ERR_VALUE, "axis %" PRId64 " of shape %s needs a known size above 0",
                            axis, WH_SHAPE(x));
    if (size < 1)
        return wh_fail_null(WH_ERR_VALUE, "size must be positive, not %" PRId64, size);
    wh_tensor *count = wh_as_dtype(wh_iota(wh_scalar_int(size), x), x->dtype);
    wh_tensor *place =
        wh_clip(wh_plus(wh_times(count, step), start), wh_scalar(0), wh_scalar((double)last));
    wh_tensor *below = WH_MAP(floor, place);
    wh_tensor *share = wh_insert_axes(WH_MAP(subtract, place, below), WH_AXIS(x->rank - axis) - 2);
    wh_tensor *left = elements_at(x, below, axis);
    wh_tensor *right = elements_at(x, WH_MAP(ceil, place), axis);
    return wh_as_dtype(wh_mix(share, right, left), dtype);
}

wh_tensor *wh_resample(wh_tensor *x, int64_t axis, int64_t size, double start, double step)
{
    WH_OPERATION("interpolate", resample(x, axis, size, start, step));
}
