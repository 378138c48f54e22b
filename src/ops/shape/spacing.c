/* Evenly spaced numbers, on a linear or a logarithmic scale. */
#include "engine/lazy.h"
#include "engine/place.h"
#include "engine/program.h"
#include "ops/math/number_range.h"
#include "ops/ops.h"
#include "wherry/autograd.h"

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

/* The numbers are counted by `columns` plus, unless it is NULL, `rows`. */
static wh_tensor *fused(wh_tensor *start, wh_tensor *stop, wh_tensor *count, wh_tensor *base,
                        wh_dtype dtype, wh_tensor *rows, wh_tensor *columns)
{
    wh_chain chain = wh_begin_chain(rows ? wh_broadcast_with(rows, columns) : columns);
    wh_tensor *ahead = chain.failed ? NULL : rows ? WH_MAP(add, rows, columns) : columns;
    wh_tensor *x = ahead ? spaced(start, stop, count, ahead, base ? WH_FLOAT32 : dtype) : NULL;
    return wh_end_chain(chain, wh_as_dtype(scaled(x, base), dtype));
}

static wh_tensor *counted(wh_tensor *end, int64_t step)
{
    wh_tensor *x = wh_arange(wh_scalar_int(0), end, wh_scalar_int(step), WH_INT64);
    return x ? wh_as_dtype(x, wh_widest_real(x)) : NULL;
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
    if (!count || (!wh_current_program() && wh_fetch(count)))
        return NULL;
    if (wh_current_program() || wh_first_int(count) < WH_LEAST_FUSED || wh_requires_grad(start) ||
        wh_requires_grad(stop) || (base && wh_requires_grad(base)))
        return fused(start, stop, count, base, dtype, NULL, counted(count, 1));
    /* Many numbers are made as whole rows of a matrix, so that their positions take no memory. */
    enum { WIDTH = 256 };
    wh_tensor *rows = wh_unsqueeze(counted(count, WIDTH), 1);
    wh_tensor *columns = rows ? counted(wh_scalar_int(WIDTH), 1) : NULL;
    wh_tensor *all = columns ? fused(start, stop, count, base, dtype, rows, columns) : NULL;
    return wh_detach(wh_narrow(wh_flatten(all, 0, 1), 0, 0, wh_first_int(count)));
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
