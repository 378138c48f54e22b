/* Losses that compare a prediction with its target: likelihoods, divergences and errors. */
#include "ops/nn/formula.h"

#include <math.h>

static const double half_log_two_pi = 0.9189385332046728;

static wh_tensor *log_loss(wh_tensor *input, wh_tensor *label, double epsilon)
{
    wh_dtype dtype = WH_FLOAT32;
    if (WH_WIDEN(&dtype, WH_NEEDED(input), WH_NEEDED(label)) || WH_NEED_ONE_SHAPE(input, label))
        return NULL;
    wh_tensor *yes = wh_log(wh_plus(input, epsilon));
    wh_tensor *no = wh_log(wh_plus(wh_one_minus(input), epsilon));
    return wh_as_dtype(wh_neg(wh_mix(label, yes, no)), dtype);
}

wh_tensor *wh_log_loss(wh_tensor *input, wh_tensor *label, double epsilon)
{
    WH_FUSED_OPERATION("log_loss", input, log_loss(input, label, epsilon));
}

/* The slope is (input - label) / (input (1 - input)). Where that divisor is under its floor, the
 * logarithms pass no gradient, and a term whose value is 0 gives the slope with the floor. */
static wh_tensor *binary_cross_entropy(wh_tensor *input, wh_tensor *label, wh_tensor *weight,
                                       wh_reduction reduction)
{
    const double least_divisor = 1e-12, least_log = -100;
    wh_dtype dtype = WH_FLOAT32;
    if (WH_WIDEN(&dtype, WH_NEEDED(input), WH_NEEDED(label), WH_OPTIONAL(weight)) ||
        WH_NEED_ONE_SHAPE(input, label))
        return NULL;
    wh_tensor *fixed = wh_detach(input);
    wh_tensor *at_edge =
        WH_MAP(less_than, WH_MAP(multiply, fixed, wh_one_minus(fixed)), wh_scalar(least_divisor));
    wh_tensor *p = WH_MAP(where, at_edge, fixed, input);
    wh_tensor *yes = WH_MAP(maximum, wh_log(p), wh_scalar(least_log));
    wh_tensor *no = WH_MAP(maximum, wh_log1p(wh_neg(p)), wh_scalar(least_log));
    wh_tensor *slope = wh_times(WH_MAP(subtract, fixed, wh_detach(label)), 1 / least_divisor);
    wh_tensor *loss =
        WH_MAP(subtract,
               WH_MAP(multiply,
                      WH_MAP(where, at_edge, WH_MAP(subtract, input, fixed), wh_scalar(0)), slope),
               wh_mix(label, yes, no));
    return wh_reduce_loss(weight ? WH_MAP(multiply, loss, weight) : loss, reduction, dtype);
}

wh_tensor *wh_binary_cross_entropy(wh_tensor *input, wh_tensor *label, wh_tensor *weight,
                                   wh_reduction reduction)
{
    WH_FUSED_OPERATION("binary_cross_entropy", input,
                       binary_cross_entropy(input, label, weight, reduction));
}

static wh_tensor *sigmoid_focal_loss(wh_tensor *logit, wh_tensor *label, wh_tensor *normalizer,
                                     double alpha, double gamma, wh_reduction reduction)
{
    wh_dtype dtype = WH_FLOAT32;
    if (WH_WIDEN(&dtype, WH_NEEDED(logit), WH_NEEDED(label), WH_OPTIONAL(normalizer)) ||
        WH_NEED_ONE_SHAPE(logit, label) ||
        (normalizer && wh_need_one_element(normalizer, "normalizer")))
        return NULL;
    /* Kept above 0, where a power below 1 has no finite slope. */
    wh_tensor *miss = WH_MAP(maximum, wh_mix(label, wh_sigmoid(wh_neg(logit)), wh_sigmoid(logit)),
                             wh_scalar(1e-30));
    wh_tensor *factor = WH_MAP(multiply, wh_mix(label, wh_scalar(alpha), wh_scalar(1 - alpha)),
                               WH_MAP(pow, miss, wh_scalar(gamma)));
    wh_tensor *loss =
        WH_MAP(multiply, wh_binary_cross_entropy_with_logits(logit, label, NULL), factor);
    if (normalizer)
        loss = WH_MAP(divide, loss, wh_reshape(normalizer, 0, NULL));
    return wh_reduce_loss(loss, reduction, dtype);
}

wh_tensor *wh_sigmoid_focal_loss(wh_tensor *logit, wh_tensor *label, wh_tensor *normalizer,
                                 double alpha, double gamma, wh_reduction reduction)
{
    WH_FUSED_OPERATION("sigmoid_focal_loss", logit,
                       sigmoid_focal_loss(logit, label, normalizer, alpha, gamma, reduction));
}

static wh_tensor *smooth_l1_loss(wh_tensor *input, wh_tensor *label, double delta, bool huber,
                                 wh_reduction reduction)
{
    wh_dtype dtype = WH_FLOAT32;
    if (WH_WIDEN(&dtype, WH_NEEDED(input), WH_NEEDED(label)) || WH_NEED_ONE_SHAPE(input, label))
        return NULL;
    if (!(delta >= 0))
        return wh_fail_null(WH_ERR_VALUE, "delta must be at least 0, not %g", delta);
    wh_tensor *error = WH_MAP(subtract, input, label);
    if (delta == 0 && !huber)
        return wh_reduce_loss(wh_abs(error), reduction, dtype);
    wh_tensor *slope = WH_MAP(clip, error, wh_scalar(-delta), wh_scalar(delta));
    wh_tensor *half = wh_times(slope, 0.5);
    wh_tensor *loss = WH_MAP(multiply, slope, isinf(delta) ? half : WH_MAP(subtract, error, half));
    return wh_reduce_loss(huber || delta == 1 ? loss : WH_MAP(divide, loss, wh_scalar(delta)),
                          reduction, dtype);
}

wh_tensor *wh_smooth_l1_loss(wh_tensor *input, wh_tensor *label, double delta, bool huber,
                             wh_reduction reduction)
{
    WH_FUSED_OPERATION("smooth_l1_loss", input,
                       smooth_l1_loss(input, label, delta, huber, reduction));
}

static wh_tensor *error_loss(wh_tensor *input, wh_tensor *label, bool squared,
                             wh_reduction reduction)
{
    wh_tensor *errors = wh_subtract(input, label);
    if (!errors)
        return NULL;
    bool narrow = errors->dtype == WH_FLOAT16 || errors->dtype == WH_BFLOAT16;
    wh_tensor *loss = (squared ? wh_square : wh_abs)(narrow ? wh_cast(errors, WH_FLOAT32) : errors);
    if (reduction != WH_REDUCE_NONE)
        loss = (reduction == WH_REDUCE_MEAN ? wh_mean : wh_sum)(loss, 0, NULL, false);
    return narrow ? wh_cast(loss, errors->dtype) : loss;
}

wh_tensor *wh_error_loss(const char *name, wh_tensor *input, wh_tensor *label, bool squared,
                         wh_reduction reduction)
{
    WH_FUSED_OPERATION(name, input && !wh_is_sparse(input) ? input : NULL,
                       error_loss(input, label, squared, reduction));
}

static wh_tensor *kl_div(wh_tensor *input, wh_tensor *label, bool log_target, bool per_sample,
                         wh_reduction reduction)
{
    wh_dtype dtype = WH_FLOAT32;
    if (WH_WIDEN(&dtype, WH_NEEDED(input), WH_NEEDED(label)) || WH_NEED_ONE_SHAPE(input, label))
        return NULL;
    /* A term of probability 0 is 0, even where a logarithm is infinite. */
    wh_tensor *zero = wh_scalar(0);
    wh_tensor *p = log_target ? wh_exp(label) : label;
    wh_tensor *absent = WH_MAP(less_equal, p, zero);
    wh_tensor *log_p = log_target ? label : wh_log(WH_MAP(where, absent, wh_scalar(1), p));
    wh_tensor *loss = WH_MAP(multiply, WH_MAP(where, absent, zero, p),
                             WH_MAP(where, absent, zero, WH_MAP(subtract, log_p, input)));
    loss = wh_reduce_loss(loss, reduction, input->dtype);
    if (per_sample && input->rank > 0)
        loss = WH_MAP(divide, loss, wh_axes_size(input, WH_AXIS(0)));
    return wh_as_dtype(loss, dtype);
}

wh_tensor *wh_kl_div(wh_tensor *input, wh_tensor *label, bool log_target, bool per_sample,
                     wh_reduction reduction)
{
    WH_FUSED_OPERATION("kl_div", input, kl_div(input, label, log_target, per_sample, reduction));
}

static wh_tensor *poisson_nll_loss(wh_tensor *input, wh_tensor *label, bool log_input, bool full,
                                   double epsilon, wh_reduction reduction)
{
    wh_dtype dtype = WH_FLOAT32;
    if (WH_WIDEN(&dtype, WH_NEEDED(input), WH_NEEDED(label)) || WH_NEED_ONE_SHAPE(input, label))
        return NULL;
    if (!(epsilon > 0))
        return wh_fail_null(WH_ERR_VALUE, "epsilon must be positive, not %g", epsilon);
    wh_tensor *log_rate = log_input ? input : wh_log(wh_plus(input, epsilon));
    wh_tensor *loss =
        WH_MAP(subtract, log_input ? wh_exp(input) : input, WH_MAP(multiply, label, log_rate));
    if (full) {
        wh_tensor *is_large = WH_MAP(greater_than, label, wh_scalar(1));
        wh_tensor *n = WH_MAP(where, is_large, label, wh_scalar(1));
        wh_tensor *stirling = wh_plus(
            WH_MAP(subtract, WH_MAP(multiply, wh_plus(n, 0.5), wh_log(n)), n), half_log_two_pi);
        loss = WH_MAP(add, loss, WH_MAP(where, is_large, stirling, wh_scalar(0)));
    }
    return wh_reduce_loss(loss, reduction, dtype);
}

wh_tensor *wh_poisson_nll_loss(wh_tensor *input, wh_tensor *label, bool log_input, bool full,
                               double epsilon, wh_reduction reduction)
{
    WH_FUSED_OPERATION("poisson_nll_loss", input,
                       poisson_nll_loss(input, label, log_input, full, epsilon, reduction));
}

static wh_tensor *gaussian_nll_loss(wh_tensor *input, wh_tensor *label, wh_tensor *variance,
                                    bool full, double epsilon, wh_reduction reduction)
{
    wh_dtype dtype = WH_FLOAT32;
    if (WH_WIDEN(&dtype, WH_NEEDED(input), WH_NEEDED(label), WH_NEEDED(variance)))
        return NULL;
    wh_tensor *v = variance->rank == input->rank - 1 ? wh_unsqueeze(variance, -1) : variance;
    if (!v)
        return NULL;
    if (v->rank != input->rank || !wh_broadcasts_to(v, input->rank, input->shape))
        return wh_fail_null(WH_ERR_VALUE, "variance of shape %s does not fit input of shape %s",
                            WH_SHAPE(variance), WH_SHAPE(input));
    v = WH_MAP(where, WH_MAP(less_than, v, wh_scalar(0)), wh_scalar(NAN),
               WH_MAP(maximum, v, wh_scalar(epsilon)));
    wh_tensor *loss = wh_times(
        WH_MAP(add, wh_log(v), WH_MAP(divide, wh_square(WH_MAP(subtract, input, label)), v)), 0.5);
    return wh_reduce_loss(full ? wh_plus(loss, half_log_two_pi) : loss, reduction, dtype);
}

wh_tensor *wh_gaussian_nll_loss(wh_tensor *input, wh_tensor *label, wh_tensor *variance, bool full,
                                double epsilon, wh_reduction reduction)
{
    WH_FUSED_OPERATION("gaussian_nll_loss", input,
                       gaussian_nll_loss(input, label, variance, full, epsilon, reduction));
}

/* The class numbers in the shape of `input`, with size 1 on `axis`, which `label` may lack. */
static wh_tensor *class_index(wh_tensor *input, wh_tensor *label, int axis)
{
    if (wh_need_index(label, WH_ANY, "label"))
        return NULL;
    bool fits = input->rank >= 2;
    wh_tensor *index = fits && label->rank == input->rank - 1 ? wh_unsqueeze(label, axis) : label;
    if (!index)
        return NULL;
    fits = fits && index->rank == input->rank;
    for (int d = 0; fits && d < index->rank; d++)
        fits = wh_may_equal(index->shape[d], d == axis ? 1 : input->shape[d]);
    if (!fits)
        return wh_fail_null(WH_ERR_VALUE,
                            "label of shape %s does not fit input of shape %s, which needs an axis "
                            "of samples and one of classes",
                            WH_SHAPE(label), WH_SHAPE(input));
    return index;
}

static wh_tensor *nll_loss(wh_tensor *input, wh_tensor *label, wh_tensor *weight,
                           int64_t ignore_index, wh_reduction reduction)
{
    wh_dtype dtype = WH_FLOAT32;
    wh_tensor *index = WH_WIDEN(&dtype, WH_NEEDED(input), WH_OPTIONAL(weight))
                           ? NULL
                           : class_index(input, label, 1);
    if (!index || (weight && wh_need_one_each(weight, "weight", input, 1)))
        return NULL;
    wh_tensor *zero = wh_scalar_int(0);
    wh_tensor *counted = WH_MAP(not_equal, index, wh_scalar_int(ignore_index));
    index = WH_MAP(where, counted, index, zero);
    wh_tensor *factor =
        weight ? WH_MAP(where, counted, wh_take(weight, index, WH_ROWS), zero) : counted;
    wh_tensor *picked = wh_take(input, index, (wh_addressing){.axis = 1, .along = true});
    /* A sample of no weight counts for nothing, even if its probability is 0. */
    wh_tensor *loss = WH_MAP(where, factor, wh_neg(picked), zero);
    loss = weight ? WH_MAP(multiply, loss, factor) : loss;
    if (reduction != WH_REDUCE_MEAN)
        return wh_reduce_loss(wh_drop_axes(loss, WH_AXIS(1)), reduction, dtype);
    wh_tensor *total = wh_sum(factor, 0, NULL, false);
    total = weight ? WH_MAP(add, total, WH_MAP(logical_not, total))
                   : WH_MAP(maximum, total, wh_scalar_int(1));
    return wh_as_dtype(WH_MAP(divide, wh_sum(loss, 0, NULL, false), total), dtype);
}

wh_tensor *wh_nll_loss(wh_tensor *input, wh_tensor *label, wh_tensor *weight, int64_t ignore_index,
                       wh_reduction reduction)
{
    WH_OPERATION("nll_loss", nll_loss(input, label, weight, ignore_index, reduction));
}

static wh_tensor *sample_sums(wh_tensor *x)
{
    return wh_sum_along(wh_flatten(x, 1, -1), 1);
}

static wh_tensor *dice_loss(wh_tensor *input, wh_tensor *label, double epsilon)
{
    wh_dtype dtype = WH_FLOAT32;
    wh_tensor *index =
        WH_WIDEN(&dtype, WH_NEEDED(input)) ? NULL : class_index(input, label, input->rank - 1);
    if (!index)
        return NULL;
    wh_tensor *picked =
        wh_take(input, index, (wh_addressing){.axis = input->rank - 1, .along = true});
    wh_tensor *truths = wh_axes_size(index, WH_AXIS(input->rank) - 2);
    wh_tensor *sizes = wh_plus(WH_MAP(add, sample_sums(input), truths), epsilon);
    return wh_reduce_loss(wh_one_minus(WH_MAP(divide, wh_times(sample_sums(picked), 2), sizes)),
                          WH_REDUCE_MEAN, dtype);
}

wh_tensor *wh_dice_loss(wh_tensor *input, wh_tensor *label, double epsilon)
{
    WH_OPERATION("dice_loss", dice_loss(input, label, epsilon));
}
