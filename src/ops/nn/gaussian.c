/* Densities, entropies and divergences of normal distributions. */
#include "ops/nn/formula.h"

#define LOG_SQRT_TWO_PI 0.91893853320467274178

static wh_tensor *half_square(wh_tensor *x)
{
    return wh_times(WH_MAP(multiply, x, x), 0.5);
}

static wh_tensor *normal_log_prob(wh_tensor *value, wh_tensor *loc, wh_tensor *scale)
{
    wh_dtype dtype = WH_FLOAT32;
    if (WH_WIDEN(&dtype, WH_NEEDED(value), WH_NEEDED(loc), WH_NEEDED(scale)))
        return NULL;
    wh_tensor *score = WH_MAP(divide, WH_MAP(subtract, value, loc), scale);
    wh_tensor *surprise = WH_MAP(add, half_square(score), WH_MAP(log, scale));
    return wh_as_dtype(WH_MAP(subtract, wh_scalar(-LOG_SQRT_TWO_PI), surprise), dtype);
}

wh_tensor *wh_normal_log_prob(wh_tensor *value, wh_tensor *loc, wh_tensor *scale)
{
    WH_FUSED_OPERATION("Normal.log_prob", value, normal_log_prob(value, loc, scale));
}

static wh_tensor *normal_entropy(wh_tensor *scale)
{
    wh_dtype dtype = WH_FLOAT32;
    if (WH_WIDEN(&dtype, WH_NEEDED(scale)))
        return NULL;
    return wh_as_dtype(wh_plus(WH_MAP(log, scale), 0.5 + LOG_SQRT_TWO_PI), dtype);
}

wh_tensor *wh_normal_entropy(wh_tensor *scale)
{
    WH_FUSED_OPERATION("Normal.entropy", scale, normal_entropy(scale));
}

static wh_tensor *normal_kl(wh_tensor *loc, wh_tensor *scale, wh_tensor *other_loc,
                            wh_tensor *other_scale)
{
    wh_dtype dtype = WH_FLOAT32;
    if (WH_WIDEN(&dtype, WH_NEEDED(loc), WH_NEEDED(scale), WH_NEEDED(other_loc),
                 WH_NEEDED(other_scale)))
        return NULL;
    wh_tensor *ratio = WH_MAP(divide, scale, other_scale);
    wh_tensor *shift = WH_MAP(divide, WH_MAP(subtract, loc, other_loc), other_scale);
    wh_tensor *spread = WH_MAP(subtract, wh_plus(half_square(ratio), -0.5), WH_MAP(log, ratio));
    return wh_as_dtype(WH_MAP(add, spread, half_square(shift)), dtype);
}

wh_tensor *wh_normal_kl(wh_tensor *loc, wh_tensor *scale, wh_tensor *other_loc,
                        wh_tensor *other_scale)
{
    WH_FUSED_OPERATION("Normal.kl_divergence", loc, normal_kl(loc, scale, other_loc, other_scale));
}
