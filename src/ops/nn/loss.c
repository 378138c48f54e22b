#include "ops/ops.h"

/* Each sample's loss and weight, with the class axis kept at size 1. A NULL weight is 1. */
typedef struct {
    wh_tensor *loss, *weight;
} samples;

static wh_tensor *total(wh_tensor *x)
{
    return wh_sum(x, 0, NULL, false);
}

static wh_tensor *blend(wh_tensor *a, wh_tensor *b, double share_of_b)
{
    return WH_MAP(add, WH_MAP(multiply, a, wh_scalar(1 - share_of_b)),
                  WH_MAP(multiply, b, wh_scalar(share_of_b)));
}

/* Zero times infinity is NaN, in a loss or in its gradient. So where a term has the factor 0, an
 * element of `x` that would make it infinite or NaN is replaced, and takes no gradient. A finite
 * one stays, since the factor may need a gradient. */
static wh_tensor *masked(wh_tensor *x, wh_tensor *factor, bool probabilities)
{
    wh_tensor *harmless = WH_MAP(isfinite, x);
    if (probabilities)
        harmless = WH_MAP(logical_and, harmless, WH_MAP(greater_than, x, wh_scalar_int(0)));
    return WH_MAP(where, WH_MAP(logical_or, factor, harmless), x, wh_scalar_int(1));
}

/* The class weights, laid along the class axis. */
static wh_tensor *class_weights(const wh_cross_entropy_options *o, const wh_tensor *like)
{
    return wh_insert_axes(wh_as_dtype(o->weight, like->dtype),
                          ((int64_t)1 << (like->rank - o->axis)) - 2);
}

static wh_status soft_samples(wh_tensor *input, wh_tensor *label, const wh_cross_entropy_options *o,
                              samples *s)
{
    if (!wh_may_be_same_shape(label, input))
        return wh_fail(WH_ERR_VALUE, "a soft label must have the input's shape %s, not %s",
                       WH_SHAPE(input), WH_SHAPE(label));
    label = wh_as_dtype(label, input->dtype);
    if (o->label_smoothing != 0)
        label =
            blend(label, WH_MAP(divide, wh_scalar_int(1), wh_axes_size(input, WH_AXIS(o->axis))),
                  o->label_smoothing);
    if (o->weight)
        s->weight = wh_sum(WH_MAP(multiply, label, class_weights(o, input)), 1, &o->axis, true);
    wh_tensor *factor = o->weight ? WH_MAP(logical_and, label, s->weight) : label;
    wh_tensor *log_p = NULL;
    if (o->probabilities) {
        log_p = wh_log(masked(input, factor, true));
    } else {
        wh_tensor *counted = wh_any(factor, 1, &o->axis, true);
        log_p = masked(wh_log_softmax(masked(input, counted, false), o->axis), factor, false);
    }
    s->loss = wh_neg(wh_sum(WH_MAP(multiply, label, log_p), 1, &o->axis, true));
    if (o->weight)
        s->loss = WH_MAP(multiply, s->loss, s->weight);
    return s->loss ? WH_OK : wh_failure();
}

/* Each sample's loss before its weight. Without smoothing, the logarithm of a probability that
 * is not picked is never taken. */
static wh_tensor *picked_loss(wh_tensor *input, wh_tensor *index, const wh_cross_entropy_options *o)
{
    wh_addressing at = {.axis = o->axis, .along = true};
    if (o->probabilities && o->label_smoothing == 0)
        return wh_neg(wh_log(wh_take(input, index, at)));
    wh_tensor *log_p = o->probabilities ? wh_log(input) : wh_log_softmax(input, o->axis);
    wh_tensor *picked = wh_take(log_p, index, at);
    return wh_neg(o->label_smoothing != 0
                      ? blend(picked, wh_mean(log_p, 1, &o->axis, true), o->label_smoothing)
                      : picked);
}

static wh_status hard_samples(wh_tensor *input, wh_tensor *label, const wh_cross_entropy_options *o,
                              samples *s)
{
    WH_TRY(wh_need_index(label, WH_ANY, "label"));
    wh_tensor *index = label->rank == input->rank - 1 ? wh_unsqueeze(label, o->axis) : label;
    WH_TRY(wh_need_dense(index, "label"));
    bool fits = index->rank == input->rank;
    for (int d = 0; fits && d < index->rank; d++)
        fits = wh_may_equal(index->shape[d], d == o->axis ? 1 : input->shape[d]);
    if (!fits)
        return wh_fail(WH_ERR_VALUE, "label of shape %s does not fit input of shape %s",
                       WH_SHAPE(label), WH_SHAPE(input));

    wh_tensor *zero = o->ignore ? wh_scalar_int(0) : NULL;
    wh_tensor *counted =
        o->ignore ? WH_MAP(not_equal, index, wh_scalar_int(o->ignore_index)) : NULL;
    if (o->ignore) {
        /* Nothing of an ignored sample is used, whatever it holds. */
        index = WH_MAP(where, counted, index, zero);
        input = WH_MAP(where, counted, input, wh_scalar_int(1));
    }
    if (!input)
        return wh_failure();
    if (o->weight) {
        wh_tensor *weight = wh_as_dtype(o->weight, input->dtype);
        s->weight = wh_take(weight, index, (wh_addressing){.axis = 0});
        if (o->label_smoothing != 0)
            s->weight = blend(s->weight, wh_mean(weight, 0, NULL, false), o->label_smoothing);
        input = masked(input, s->weight, o->probabilities);
    }
    s->loss = picked_loss(input, index, o);
    if (o->weight)
        s->loss = WH_MAP(multiply, s->loss, s->weight);
    if (o->ignore) {
        s->loss = WH_MAP(where, counted, s->loss, zero);
        s->weight = o->weight ? WH_MAP(where, counted, s->weight, zero) : counted;
    }
    return s->loss && (s->weight || !(o->weight || o->ignore)) ? WH_OK : wh_failure();
}

static wh_status check_options(const wh_tensor *input, wh_cross_entropy_options *o)
{
    WH_TRY(wh_need_real(input, "input"));
    WH_TRY(wh_wrap_axis(&o->axis, input->rank, "axis"));
    if ((unsigned)o->reduction > WH_REDUCE_SUM)
        return wh_fail(WH_ERR_VALUE, "%d is not a reduction", (int)o->reduction);
    if (!(o->label_smoothing >= 0 && o->label_smoothing <= 1))
        return wh_fail(WH_ERR_VALUE, "label_smoothing must be from 0 to 1, not %g",
                       o->label_smoothing);
    if (o->weight &&
        (o->weight->rank != 1 || !wh_may_equal(o->weight->shape[0], input->shape[o->axis])))
        return wh_fail(WH_ERR_VALUE,
                       "weight of shape %s must have one element for each class of input %s",
                       WH_SHAPE(o->weight), WH_SHAPE(input));
    return WH_OK;
}

static wh_tensor *cross_entropy(wh_tensor *input, wh_tensor *label, wh_cross_entropy_options o)
{
    if (wh_need_dense(input, "input") || wh_need_dense(label, "label") || check_options(input, &o))
        return NULL;
    wh_tensor *wide = wh_widen(input);
    samples s = {NULL, NULL};
    bool soft = o.soft_label;
    if (o.label_smoothing != 0)
        soft = wh_kind_of(label->dtype) == WH_KIND_FLOAT ||
               (soft && wh_may_be_same_shape(label, input));
    if (!wide || (soft ? soft_samples : hard_samples)(wide, label, &o, &s))
        return NULL;

    wh_tensor *loss = NULL;
    if (o.reduction == WH_REDUCE_NONE) {
        loss = label->rank < input->rank ? wh_drop_axes(s.loss, WH_AXIS(o.axis)) : s.loss;
    } else if (o.reduction == WH_REDUCE_SUM) {
        loss = total(s.loss);
    } else if (!s.weight) {
        loss = wh_mean(s.loss, 0, NULL, false);
    } else {
        /* With every sample left out the mean is 0. */
        wh_tensor *weight = total(s.weight);
        loss = WH_MAP(divide, total(s.loss), WH_MAP(add, weight, WH_MAP(logical_not, weight)));
    }
    return wh_kind_of(input->dtype) == WH_KIND_FLOAT ? wh_as_dtype(loss, input->dtype) : loss;
}

wh_tensor *wh_cross_entropy(wh_tensor *input, wh_tensor *label,
                            const wh_cross_entropy_options *options)
{
    static const wh_cross_entropy_options usual = {.axis = -1, .reduction = WH_REDUCE_MEAN};
    WH_OPERATION("cross_entropy", cross_entropy(input, label, options ? *options : usual));
}

static wh_tensor *log_sigmoid_times(wh_tensor *x, wh_tensor *factor)
{
    return WH_MAP(multiply, factor, wh_log_sigmoid(masked(x, factor, false)));
}

static wh_tensor *binary_cross_entropy(wh_tensor *logit, wh_tensor *label, wh_tensor *weight,
                                       wh_tensor *pos_weight)
{
    if (!label || wh_need_dense(logit, "logit") || wh_need_dense(label, "label") ||
        (weight && wh_need_dense(weight, "weight")))
        return NULL;
    if (!wh_may_be_same_shape(logit, label))
        return wh_fail_null(WH_ERR_VALUE, "logit has shape %s but label has shape %s",
                            WH_SHAPE(logit), WH_SHAPE(label));
    wh_tensor *x = wh_widen(logit);
    label = x ? wh_as_dtype(label, x->dtype) : NULL;
    /* An ignored element has no term of either kind. */
    wh_tensor *counted = WH_MAP(not_equal, label, wh_scalar_int(-100));
    label = WH_MAP(where, counted, label, wh_scalar_int(0));
    if (weight) {
        x = masked(x, weight, false);
        label = masked(label, weight, false);
    }
    wh_tensor *positive =
        log_sigmoid_times(x, pos_weight ? WH_MAP(multiply, label, pos_weight) : label);
    wh_tensor *negative = log_sigmoid_times(wh_neg(x), WH_MAP(subtract, counted, label));
    wh_tensor *loss = wh_neg(WH_MAP(add, positive, negative));
    loss = wh_kind_of(logit->dtype) == WH_KIND_FLOAT ? wh_as_dtype(loss, logit->dtype) : loss;
    return weight ? wh_multiply(loss, weight) : loss;
}

wh_tensor *wh_weighted_binary_cross_entropy_with_logits(wh_tensor *logit, wh_tensor *label,
                                                        wh_tensor *weight, wh_tensor *pos_weight)
{
    WH_OPERATION("binary_cross_entropy_with_logits",
                 binary_cross_entropy(logit, label, weight, pos_weight));
}

wh_tensor *wh_binary_cross_entropy_with_logits(wh_tensor *logit, wh_tensor *label,
                                               wh_tensor *pos_weight)
{
    return wh_weighted_binary_cross_entropy_with_logits(logit, label, NULL, pos_weight);
}
