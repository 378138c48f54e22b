#include "engine/program.h"
#include "ops/nn/gate.h"
#include "ops/sparse/sparse.h"

#include <math.h>

static wh_tensor *drop(wh_tensor *x, wh_tensor *keep, double p)
{
    wh_tensor *values = wh_values_of(x);
    if (values && wh_kind_of(values->dtype) < WH_KIND_FLOAT)
        values = wh_widen(values);
    wh_tensor *dropped = WH_MAP(keep_scaled, keep, values, wh_scalar(p < 1 ? 1 / (1 - p) : 0));
    return wh_with_new_values(x, wh_if_training(dropped, values));
}

static wh_tensor *dropout(wh_tensor *x, double p)
{
    if (p >= 0 && p < 1 && wh_suits_gate(x))
        return wh_gate_at_random(x, p);
    return drop(x, wh_random_keep(wh_values_of(x), p), p);
}

wh_tensor *wh_dropout(wh_tensor *x, double p)
{
    WH_OPERATION("dropout", dropout(wh_coalesced(x), p));
}

static wh_tensor *dropout_from(wh_tensor *x, double p, int64_t first)
{
    return x ? drop(x, wh_random_keep_from(wh_values_of(x), p, first), p) : NULL;
}

wh_tensor *wh_dropout_from(wh_tensor *x, double p, int64_t first)
{
    WH_OPERATION("dropout", dropout_from(wh_coalesced(x), p, first));
}

static wh_tensor *dropout_along(wh_tensor *x, double p, int count, const int64_t *axes)
{
    int64_t mask = 0;
    if (wh_need_dense(x, "x") || wh_axis_mask(count, axes, x->rank, &mask))
        return NULL;
    wh_tensor *draws_like = x;
    for (int d = 0; d < x->rank; d++)
        if (!(mask >> d & 1))
            draws_like = wh_narrow(draws_like, d, 0, 1);
    return drop(x, wh_random_keep(draws_like, p), p);
}

wh_tensor *wh_dropout_along(wh_tensor *x, double p, int count, const int64_t *axes)
{
    WH_OPERATION("dropout", dropout_along(x, p, count, axes));
}

/* A dropped element takes the limit of SELU at minus infinity. */
static wh_tensor *alpha_dropout(wh_tensor *x, double p, bool channels)
{
    const double limit = -1.7580993408473766;
    if (wh_need_dense(x, "x") || wh_need_real(x, "x") || (channels && wh_need_axis(x, 1)))
        return NULL;
    wh_tensor *draws_like = x;
    for (int d = 2; channels && d < x->rank; d++)
        draws_like = wh_narrow(draws_like, d, 0, 1);
    double scale = p < 1 ? 1 / sqrt((1 - p) * (1 + p * limit * limit)) : 0;
    wh_tensor *wide = wh_widen(x);
    wh_tensor *y = WH_MAP(where, wh_random_keep(draws_like, p), wide, wh_scalar(limit));
    y = WH_MAP(multiply, WH_MAP(subtract, y, wh_scalar(p * limit)), wh_scalar(scale));
    y = wh_if_training(y, wide);
    return wh_kind_of(x->dtype) == WH_KIND_FLOAT ? wh_as_dtype(y, x->dtype) : y;
}

wh_tensor *wh_alpha_dropout(wh_tensor *x, double p, bool channels)
{
    WH_OPERATION("alpha_dropout", alpha_dropout(x, p, channels));
}
