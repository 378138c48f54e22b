/* Random choices with given probabilities. */
#include "engine/lazy.h"
#include "ops/ops.h"

static wh_tensor *unit_draws(wh_tensor *like, wh_dtype dtype)
{
    return wh_draw_like(like, WH_UNIFORM, wh_scalar(0), wh_scalar(1), dtype);
}

static wh_tensor *bernoulli(wh_tensor *p)
{
    if (wh_need_dense(p, "x") || wh_need_real(p, "x"))
        return NULL;
    wh_dtype dtype = p->dtype;
    p = wh_widen(wh_detach(p));
    p = wh_checked(p,
                   WH_MAP(logical_and, WH_MAP(greater_equal, p, wh_scalar_int(0)),
                          WH_MAP(less_equal, p, wh_scalar_int(1))),
                   "a probability must be from 0 to 1");
    return wh_as_dtype(WH_MAP(less_than, unit_draws(p, wh_dtype_of(p)), p), dtype);
}

wh_tensor *wh_bernoulli(wh_tensor *p)
{
    WH_OPERATION("bernoulli", bernoulli(p));
}

/* Each running share ends at exactly 1, so no draw passes the last positive weight. */
static wh_tensor *shares_of(wh_tensor *sums, wh_tensor *total)
{
    WH_RETURN_FUSED(
        sums, WH_MAP(where, WH_MAP(equal, sums, total), wh_scalar(1), WH_MAP(divide, sums, total)));
}

static wh_tensor *with_replacement(wh_tensor *weights, int64_t count)
{
    wh_tensor *sums = wh_cumsum(weights, -1);
    wh_tensor *total = sums ? wh_narrow(sums, sums->rank - 1, -1, INT64_MAX) : NULL;
    wh_tensor *like =
        wh_broadcast_with(total, wh_zero_rows(wh_flatten(total, 0, -1), wh_scalar_int(count)));
    return wh_searchsorted(shares_of(sums, total), unit_draws(like, wh_dtype_of(sums)), true);
}

/* The first to finish in a race of exponential times, whose rates are the weights. */
static wh_tensor *without_replacement(wh_tensor *weights, wh_tensor *positive, int64_t count)
{
    wh_tensor *times = wh_neg(wh_log(unit_draws(weights, wh_dtype_of(weights))));
    return wh_argtopk(WH_MAP(where, positive, WH_MAP(divide, weights, times), wh_scalar(-1)), count,
                      -1, true);
}

static wh_tensor *multinomial(wh_tensor *weights, int64_t count, bool replacement)
{
    if (wh_need_dense(weights, "x") || wh_need_real(weights, "x"))
        return NULL;
    if (weights->rank < 1 || weights->rank > 2 || count < 1)
        return wh_fail_null(WH_ERR_VALUE,
                            "x, of shape %s, must be a vector or a matrix, and num_samples "
                            "(%" PRId64 ") positive",
                            WH_SHAPE(weights), count);
    wh_tensor *zero = wh_scalar_int(0);
    weights = wh_detach(weights);
    weights = wh_checked(
        weights,
        WH_MAP(logical_and, WH_MAP(greater_equal, weights, zero), WH_MAP(isfinite, weights)),
        "the weights must be finite and not negative");
    wh_tensor *positive = WH_MAP(greater_than, weights, zero);
    wh_tensor *enough = WH_MAP(greater_equal, wh_sum(positive, 1, (int64_t[]){-1}, false),
                               wh_scalar_int(replacement ? 1 : count));
    weights = wh_checked(weights, enough,
                         "each row needs a positive weight, and without replacement num_samples "
                         "of them");
    weights = weights ? wh_as_dtype(weights, wh_widest_real(weights)) : NULL;
    return replacement ? with_replacement(weights, count)
                       : without_replacement(weights, positive, count);
}

wh_tensor *wh_multinomial(wh_tensor *weights, int64_t count, bool replacement)
{
    WH_OPERATION("multinomial", multinomial(weights, count, replacement));
}
