#include "engine/program.h"
#include "ops/sparse/sparse.h"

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
