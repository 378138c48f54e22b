/* Activations. Each chooses its pieces so that the gradient at a kink is Paddle's. */
#include "engine/lazy.h"
#include "engine/program.h"
#include "ops/math/formula.h"
#include "ops/sparse/sparse.h"

#include <float.h>

static wh_tensor *relu6(wh_tensor *x)
{
    return wh_with_new_values(x, WH_MAP(relu6, wh_values_of(x)));
}

wh_tensor *wh_relu6(wh_tensor *x)
{
    WH_OPERATION("relu6", relu6(wh_coalesced(x)));
}

static wh_tensor *leaky_relu(wh_tensor *x, double slope)
{
    return wh_with_new_values(x, WH_MAP(leaky_relu, wh_values_of(x), wh_scalar(slope)));
}

wh_tensor *wh_leaky_relu(wh_tensor *x, double negative_slope)
{
    WH_OPERATION("leaky_relu", leaky_relu(wh_coalesced(x), negative_slope));
}

static wh_tensor *elu_of(wh_tensor *x, double alpha)
{
    wh_tensor *below = WH_MAP(expm1, WH_MAP(where_positive, x, wh_scalar_int(0), x));
    return WH_MAP(where_positive, x, x,
                  alpha == 1 ? below : WH_MAP(multiply, below, wh_scalar(alpha)));
}

static wh_tensor *elu(wh_tensor *x, double alpha)
{
    wh_tensor *values = wh_values_of(x);
    WH_RETURN_FUSED(values, wh_with_new_values(x, elu_of(values, alpha)));
}

wh_tensor *wh_elu(wh_tensor *x, double alpha)
{
    WH_OPERATION("elu", elu(wh_coalesced(x), alpha));
}

/* log(1 + exp(-|x|)). -|x| is taken by a choice, whose slope at 0 is right to every order. */
static wh_tensor *soft_corner(wh_tensor *x)
{
    return WH_MAP(log1p, WH_MAP(exp, WH_MAP(where_positive, x, WH_MAP(neg, x), x)));
}

static wh_tensor *log_sigmoid_of(wh_tensor *x)
{
    x = x && wh_kind_of(x->dtype) < WH_KIND_FLOAT ? wh_widen(x) : x;
    wh_tensor *corner = soft_corner(x);
    return WH_MAP(subtract, WH_MAP(where_positive, x, wh_scalar_int(0), x), corner);
}

static wh_tensor *log_sigmoid(wh_tensor *x)
{
    WH_RETURN_FUSED(x, wh_need_dense(x, "x") ? NULL : log_sigmoid_of(x));
}

wh_tensor *wh_log_sigmoid(wh_tensor *x)
{
    WH_OPERATION("log_sigmoid", log_sigmoid(x));
}

static wh_tensor *celu(wh_tensor *x, const double *alpha)
{
    wh_tensor *below = WH_MAP(expm1, DIV(WH_MAP(where_positive, x, ZERO, x), wh_scalar(*alpha)));
    return WH_MAP(where_positive, x, x, MUL(below, wh_scalar(*alpha)));
}

wh_tensor *wh_celu(wh_tensor *x, double alpha)
{
    WH_OPERATION("celu", alpha == 0 ? wh_fail_null(WH_ERR_VALUE, "alpha must not be 0")
                                    : WH_MAP_REALS(celu, x, true, alpha));
}

static wh_tensor *selu(wh_tensor *x, const double *scale_and_alpha)
{
    return MUL(elu_of(x, scale_and_alpha[1]), wh_scalar(scale_and_alpha[0]));
}

wh_tensor *wh_selu(wh_tensor *x, double scale, double alpha)
{
    WH_OPERATION("selu", WH_MAP_REALS(selu, x, true, scale, alpha));
}

/* 1 + erf(u) is erfc(-u), and 1 + tanh(u) is 2 sigmoid(2u): neither cancels far below 0. */
static wh_tensor *gelu(wh_tensor *x, const double *approximate)
{
    if (*approximate == 0)
        return MUL(MUL(x, wh_scalar(0.5)), WH_MAP(erfc, MUL(x, wh_scalar(-M_SQRT1_2))));
    const double slope = M_SQRT2 * M_2_SQRTPI;
    wh_tensor *factor = ADD(MUL(WH_MAP(square, x), wh_scalar(0.044715 * slope)), wh_scalar(slope));
    return MUL(x, WH_MAP(sigmoid, MUL(x, factor)));
}

wh_tensor *wh_gelu(wh_tensor *x, bool approximate)
{
    WH_OPERATION("gelu", WH_MAP_REALS(gelu, x, true, approximate));
}

/* `x` within [low, high], and flat at both ends. */
static wh_tensor *limited(wh_tensor *x, double low, double high)
{
    return WH_MAP(limit, x, wh_scalar(low), wh_scalar(high));
}

static wh_tensor *soft_ramp(wh_tensor *x)
{
    wh_tensor *corner = soft_corner(x);
    return ADD(WH_MAP(where_positive, x, x, ZERO), corner);
}

/* Activations of `x` that have no settings and keep zero. */
#define ACTIVATION(name, expression)                                                               \
    static wh_tensor *name(wh_tensor *x, const double *unused)                                     \
    {                                                                                              \
        (void)unused;                                                                              \
        return expression;                                                                         \
    }                                                                                              \
    wh_tensor *wh_##name(wh_tensor *x)                                                             \
    {                                                                                              \
        WH_OPERATION(#name, WH_MAP_REALS(name, x, true, 0));                                       \
    }
ACTIVATION(silu, MUL(x, WH_MAP(sigmoid, x)))
ACTIVATION(mish, MUL(x, WH_MAP(tanh, soft_ramp(x))))
ACTIVATION(hardswish, MUL(x, MUL(limited(ADD(x, wh_scalar(3)), 0, 6), wh_scalar(1.0 / 6))))
ACTIVATION(softsign, DIV(x, ADD(ONE, WH_MAP(abs, x))))
ACTIVATION(tanhshrink, SUB(x, WH_MAP(tanh, x)))

static wh_tensor *softshrink(wh_tensor *x, const double *threshold)
{
    return SUB(x, WH_MAP(clip, x, wh_scalar(-*threshold), wh_scalar(*threshold)));
}

wh_tensor *wh_softshrink(wh_tensor *x, double threshold)
{
    WH_OPERATION("softshrink",
                 threshold >= 0 ? WH_MAP_REALS(softshrink, x, true, threshold)
                                : wh_fail_null(WH_ERR_VALUE, "threshold must be at least 0, not %g",
                                               threshold));
}

static wh_tensor *hardshrink(wh_tensor *x, const double *threshold)
{
    return WHERE(WH_MAP(less_than, WH_MAP(abs, x), wh_scalar(*threshold)), ZERO, x);
}

wh_tensor *wh_hardshrink(wh_tensor *x, double threshold)
{
    WH_OPERATION("hardshrink", WH_MAP_REALS(hardshrink, x, true, threshold));
}

static wh_tensor *hardtanh(wh_tensor *x, const double *bounds)
{
    return limited(x, bounds[0], bounds[1]);
}

wh_tensor *wh_hardtanh(wh_tensor *x, double low, double high)
{
    WH_OPERATION("hardtanh",
                 low <= high ? WH_MAP_REALS(hardtanh, x, low <= 0 && high >= 0, low, high)
                             : wh_fail_null(WH_ERR_VALUE, "min (%g) is above max (%g)", low, high));
}

static wh_tensor *thresholded_relu(wh_tensor *x, const double *threshold_and_value)
{
    return WHERE(WH_MAP(less_equal, x, wh_scalar(threshold_and_value[0])),
                 wh_scalar(threshold_and_value[1]), x);
}

wh_tensor *wh_thresholded_relu(wh_tensor *x, double threshold, double value)
{
    WH_OPERATION("thresholded_relu",
                 WH_MAP_REALS(thresholded_relu, x, threshold < 0 || value == 0, threshold, value));
}

static wh_tensor *hardsigmoid(wh_tensor *x, const double *line)
{
    return limited(ADD(MUL(x, wh_scalar(line[0])), wh_scalar(line[1])), 0, 1);
}

wh_tensor *wh_hardsigmoid(wh_tensor *x, double slope, double offset)
{
    WH_OPERATION("hardsigmoid", WH_MAP_REALS(hardsigmoid, x, false, slope, offset));
}

static wh_tensor *softplus(wh_tensor *x, const double *beta_and_threshold)
{
    wh_tensor *beta = wh_scalar(beta_and_threshold[0]);
    bool is_one = beta_and_threshold[0] == 1;
    wh_tensor *scaled = is_one ? x : MUL(x, beta);
    return WHERE(WH_MAP(greater_than, scaled, wh_scalar(beta_and_threshold[1])), x,
                 is_one ? soft_ramp(x) : DIV(soft_ramp(scaled), beta));
}

wh_tensor *wh_softplus(wh_tensor *x, double beta, double threshold)
{
    WH_OPERATION("softplus", WH_MAP_REALS(softplus, x, false, beta, threshold));
}

static wh_tensor *prelu(wh_tensor *x, wh_tensor *weight, int64_t axis)
{
    if (wh_need_dense(x, "x") || wh_need_dense(weight, "weight"))
        return NULL;
    if (weight->rank > 1)
        return wh_fail_null(WH_ERR_VALUE, "weight must be 0-D or 1-D, but has shape %s",
                            WH_SHAPE(weight));
    if (wh_elements(weight) == 1) {
        weight = wh_reshape(weight, 0, NULL);
    } else {
        if (x->rank < 2 || wh_wrap_axis(&axis, x->rank, "axis") ||
            !wh_may_equal(weight->shape[0], x->shape[axis]))
            return wh_fail_null(WH_ERR_VALUE,
                                "weight of shape %s has neither one element nor one for each "
                                "channel of x, of shape %s",
                                WH_SHAPE(weight), WH_SHAPE(x));
        weight = wh_move_axis(wh_with_rank(weight, x->rank), x->rank - 1, (int)axis);
    }
    WH_RETURN_FUSED(x, WH_MAP(where_positive, x, x, MUL(x, weight)));
}

wh_tensor *wh_prelu(wh_tensor *x, wh_tensor *weight, int64_t axis)
{
    WH_OPERATION("prelu", prelu(x, weight, axis));
}

static wh_tensor *uniform_like(wh_tensor *x, double low, double high)
{
    return wh_draw_like(x, WH_UNIFORM, wh_scalar(low), wh_scalar(high),
                        x->dtype == WH_FLOAT64 ? WH_FLOAT64 : WH_FLOAT32);
}

static wh_tensor *rrelu(wh_tensor *x, double lower, double upper, bool training)
{
    if (!(lower >= 0 && lower <= upper && upper <= 1))
        return wh_fail_null(WH_ERR_VALUE,
                            "lower (%g) and upper (%g) must be in that order, from 0 to 1", lower,
                            upper);
    if (!training || lower == upper)
        return wh_leaky_relu(x, (lower + upper) / 2);
    if (wh_need_dense(x, "x"))
        return NULL;
    wh_tensor *drawn = WH_MAP(leaky_relu, x, uniform_like(x, lower, upper));
    drawn = wh_as_dtype(drawn, wh_fractional_dtype(x->dtype));
    return wh_current_program() ? wh_if_training(drawn, wh_leaky_relu(x, (lower + upper) / 2))
                                : drawn;
}

wh_tensor *wh_rrelu(wh_tensor *x, double lower, double upper, bool training)
{
    WH_OPERATION("rrelu", rrelu(x, lower, upper, training));
}

/* Checks that `*axis` of dense `x` has a known size that `parts` divides. */
static wh_status check_parts(const wh_tensor *x, int64_t *axis, int64_t parts)
{
    WH_TRY(wh_need_dense(x, "x"));
    WH_TRY(wh_wrap_axis(axis, x->rank, "axis"));
    if (parts < 1 || x->shape[*axis] < 0 || x->shape[*axis] % parts)
        return wh_fail(WH_ERR_VALUE,
                       "axis %" PRId64
                       " of shape %s needs a known size that is a multiple of %" PRId64,
                       *axis, WH_SHAPE(x), parts);
    return WH_OK;
}

static wh_tensor *best_of_groups(wh_tensor *x, int64_t groups, int64_t axis)
{
    wh_tensor *best =
        wh_slice_axis(x, (int)axis, (wh_subscript){WH_SLICE, 0, INT64_MAX, groups, NULL});
    for (int64_t i = 1; i < wh_min64(groups, x->shape[axis]); i++) {
        wh_tensor *next =
            wh_slice_axis(x, (int)axis, (wh_subscript){WH_SLICE, i, INT64_MAX, groups, NULL});
        best = WHERE(WH_MAP(logical_or, WH_MAP(greater_than, next, best), WH_MAP(isnan, next)),
                     next, best);
    }
    return groups == 1 ? wh_clone(best) : best;
}

static wh_tensor *maxout(wh_tensor *x, int64_t groups, int64_t axis)
{
    WH_RETURN_FUSED(x, check_parts(x, &axis, groups) ? NULL : best_of_groups(x, groups, axis));
}

wh_tensor *wh_maxout(wh_tensor *x, int64_t groups, int64_t axis)
{
    WH_OPERATION("maxout", maxout(x, groups, axis));
}

static wh_tensor *gated(wh_tensor *x, int64_t axis, bool swish)
{
    if (check_parts(x, &axis, 2))
        return NULL;
    wh_tensor *a = wh_narrow(x, (int)axis, 0, x->shape[axis] / 2);
    wh_tensor *b = wh_narrow(x, (int)axis, x->shape[axis] / 2, x->shape[axis]);
    WH_RETURN_FUSED(a, swish ? MUL(wh_silu(a), b) : MUL(a, WH_MAP(sigmoid, b)));
}

wh_tensor *wh_glu(wh_tensor *x, int64_t axis)
{
    WH_OPERATION("glu", gated(x, axis, false));
}

wh_tensor *wh_swiglu(wh_tensor *x, int64_t axis)
{
    WH_OPERATION("swiglu", gated(x, axis, true));
}

static wh_tensor *gumbel_softmax(wh_tensor *x, double temperature, bool hard, int64_t axis)
{
    if (wh_need_dense(x, "x") || wh_wrap_axis(&axis, x->rank ? x->rank : 1, "axis"))
        return NULL;
    if (!(temperature > 0))
        return wh_fail_null(WH_ERR_VALUE, "temperature must be positive, not %g", temperature);
    wh_tensor *wait = WH_MAP(neg, WH_MAP(log, uniform_like(x, FLT_MIN, 1)));
    wh_tensor *y =
        wh_softmax(DIV(SUB(wh_widen(x), WH_MAP(log, wait)), wh_scalar(temperature)), axis);
    if (hard && x->rank) {
        wh_tensor *places = wh_iota(wh_axes_size(x, WH_AXIS(axis)), x);
        places = wh_move_axis(wh_with_rank(places, x->rank), x->rank - 1, (int)axis);
        y = WH_MAP(straight_through, WH_MAP(equal, places, wh_argmax(y, axis, true)), y);
    }
    return wh_as_dtype(y, wh_fractional_dtype(x->dtype));
}

wh_tensor *wh_gumbel_softmax(wh_tensor *x, double temperature, bool hard, int64_t axis)
{
    WH_OPERATION("gumbel_softmax", gumbel_softmax(x, temperature, hard, axis));
}
