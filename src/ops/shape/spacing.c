/* Evenly spaced numbers, on a linear or a logarithmic scale. */
#include "engine/lazy.h"
#include "engine/place.h"
#include "ops/math/number_range.h"
#include "ops/ops.h"

static wh_tensor *real_number(wh_tensor *x, const char *name, wh_dtype dtype)
{
    return wh_need_one_element(x, name) || wh_need_real(x, name)
               ? NULL
               : wh_as_element(x->rank ? wh_reshape(x, 0, NULL) : x, dtype);
}

/* `ahead` counts the numbers, in the widest real dtype. Each half counts from its own end, so both
 * ends are exact. */
static wh_tensor *spaced(wh_tensor *start, wh_tensor *stop, wh_tensor *count, wh_tensor *ahead,
                         wh_dtype dtype)
{
    wh_tensor *one = wh_scalar_int(1);
    wh_dtype wide = ahead->dtype;
    wh_dtype ends = wh_kind_of(dtype) < WH_KIND_FLOAT ? dtype : wide;
    start = wh_as_dtype(real_number(start, "start", ends), wide);
    stop = wh_as_dtype(real_number(stop, "stop", ends), wide);
    wh_tensor *last = WH_MAP(subtract, count, one);
    wh_tensor *behind = WH_MAP(subtract, last, ahead);
    wh_tensor *step = WH_MAP(divide, WH_MAP(subtract, stop, start), WH_MAP(maximum, last, one));
    return WH_MAP(where, WH_MAP(less_equal, ahead, behind),
                  WH_MAP(add, start, WH_MAP(multiply, ahead, step)),
                  WH_MAP(subtract, stop, WH_MAP(multiply, behind, step)));
}

static wh_tensor *scaled(wh_tensor *x, wh_tensor *base)
{
    return x && base ? wh_pow(real_number(base, "base", x->dtype), x) : x;
}

static wh_tensor *space(wh_tensor *start, wh_tensor *stop, wh_tensor *count, wh_tensor *base,
                        wh_dtype dtype)
{
    dtype = dtype == WH_AUTO ? WH_FLOAT32 : dtype;
    if (wh_check_dtype(dtype) || wh_need_index(count, WH_ANY, "num"))
        return NULL;
    count = real_number(count, "num", WH_INT64);
    count = wh_checked(count, WH_MAP(greater_equal, count, wh_scalar_int(0)),
                       "num must not be negative");
    wh_tensor *ahead = wh_arange(wh_scalar_int(0), count, wh_scalar_int(1), WH_INT64);
    if (!ahead)
        return NULL;
    ahead = wh_as_dtype(ahead, wh_widest_real(ahead));
    WH_RETURN_FUSED(
        ahead,
        ahead
            ? wh_as_dtype(
                  scaled(spaced(start, stop, count, ahead, base ? WH_FLOAT32 : dtype), base), dtype)
            : NULL);
}

wh_tensor *wh_linspace(wh_tensor *start, wh_tensor *stop, wh_tensor *count, wh_dtype dtype)
{
    WH_CREATION("linspace", space(start, stop, count, NULL, dtype));
}

wh_tensor *wh_logspace(wh_tensor *start, wh_tensor *stop, wh_tensor *count, wh_tensor *base,
                       wh_dtype dtype)
{
    WH_CREATION("logspace", base ? space(start, stop, count, base, dtype) : NULL);
}
