#include "engine/program.h"
#include "ops/nn/formula.h"

/* Each sample's loss and weight, with the class axis kept at size 1. A NULL weight is 1. */
typedef struct {
    wh_tensor *loss, *weight;
} samples;

static wh_tensor *total(wh_tensor *x)
{
    return wh_sum(x, 0, NULL, false);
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
            wh_blend(label, WH_MAP(divide, wh_scalar_int(1), wh_axes_size(input, WH_AXIS(o->axis))),
                     o->label_smoothing);
    if (!o->weight && !o->probabilities) {
        s->loss = wh_class_loss(input, label, o->axis, 0);
        return s->loss ? WH_OK : wh_failure();
    }
    if (o->weight)
        s->weight = wh_sum(WH_MAP(multiply, label, class_weights(o, input)), 1, &o->axis, true);
    wh_tensor *factor = o->weight ? WH_MAP(logical_and, label, s->weight) : label;
    wh_tensor *log_p = NULL;
    if (o->probabilities) {
        log_p = wh_log(wh_masked(input, factor, true));
    } else {
        wh_tensor *counted = wh_any(factor, 1, &o->axis, true);
        log_p = wh_masked(wh_log_softmax(wh_masked(input, counted, false), o->axis), factor, false);
    }
    s->loss = wh_neg(wh_sum(WH_MAP(multiply, label, log_p), 1, &o->axis, true));
    if (o->weight)
        s->loss = WH_MAP(multiply, s->loss, s->weight);
    return s->loss ? WH_OK : wh_failure();
}

/* Each sample's loss before its weight. Without smoothing, the logarithm of a probability that
 * is not picked is never taken. `used` may be NULL for all the samples. */
static wh_tensor *picked_loss(wh_tensor *input, wh_tensor *index, wh_tensor *used,
                              const wh_cross_entropy_options *o)
{
    wh_addressing at = {.axis = o->axis, .along = true};
    if (!o->probabilities) {
        index = wh_take(wh_iota(wh_axes_size(input, WH_AXIS(o->axis)), input), index, WH_ROWS);
        return wh_class_loss(input, used ? WH_MAP(where, used, index, wh_scalar_int(-1)) : index,
                             o->axis, o->label_smoothing);
    }
    input = used ? WH_MAP(where, used, input, wh_scalar_int(1)) : input;
    if (o->label_smoothing == 0)
        return wh_neg(wh_log(wh_take(input, index, at)));
    wh_tensor *log_p = wh_log(input);
    return wh_neg(
        wh_blend(wh_take(log_p, index, at), wh_mean(log_p, 1, &o->axis, true), o->label_smoothing));
}

/* The class numbers, with size 1 on the class axis. */
static wh_tensor *class_numbers(wh_tensor *input, wh_tensor *label, int64_t axis)
{
    if (wh_need_index(label, WH_ANY, "label"))
        return NULL;
    wh_tensor *index = label->rank == input->rank - 1 ? wh_unsqueeze(label, axis) : label;
    bool fits = index && index->rank == input->rank;
    for (int d = 0; fits && d < index->rank; d++)
        fits = wh_may_equal(index->shape[d], d == axis ? 1 : input->shape[d]);
    if (index && !fits)
        return wh_fail_null(WH_ERR_VALUE, "label of shape %s does not fit input of shape %s",
                            WH_SHAPE(label), WH_SHAPE(input));
    return index;
}

/* What a sample of each class weighs. */
static wh_tensor *smoothed_weights(const wh_cross_entropy_options *o, wh_dtype dtype)
{
    wh_tensor *weight = wh_as_dtype(o->weight, dtype);
    return o->label_smoothing == 0
               ? weight
               : wh_blend(weight, wh_mean(weight, 0, NULL, false), o->label_smoothing);
}

static bool may_learn_weights(const wh_cross_entropy_options *o)
{
    return o->weight && (wh_current_program() || wh_requires_grad(o->weight));
}

static wh_status hard_samples(wh_tensor *input, wh_tensor *label, const wh_cross_entropy_options *o,
                              samples *s)
{
    wh_tensor *index = class_numbers(input, label, o->axis);
    if (!index)
        return wh_failure();
    wh_tensor *zero = o->ignore ? wh_scalar_int(0) : NULL;
    wh_tensor *counted =
        o->ignore ? WH_MAP(not_equal, index, wh_scalar_int(o->ignore_index)) : NULL;
    index = o->ignore ? WH_MAP(where, counted, index, zero) : index;
    if (o->weight)
        s->weight = wh_take(smoothed_weights(o, input->dtype), index, WH_ROWS);
    /* Nothing of an ignored sample is used, whatever it holds. One of weight 0 is ignored too,
     * unless the weight may need its gradient. */
    bool learns = may_learn_weights(o);
    wh_tensor *used = !o->weight || learns ? counted
                      : o->ignore          ? WH_MAP(logical_and, counted, s->weight)
                                           : s->weight;
    if (!index || (!used && (o->ignore || (o->weight && !learns))))
        return wh_failure();
    s->loss =
        picked_loss(learns ? wh_masked(input, s->weight, o->probabilities) : input, index, used, o);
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

/* The loss; without a reduction, with size 1 on the class axis. */
static wh_tensor *reduced_loss(wh_tensor *input, wh_tensor *label,
                               const wh_cross_entropy_options *o)
{
    bool soft = o->soft_label;
    if (o->label_smoothing != 0)
        soft = wh_kind_of(label->dtype) == WH_KIND_FLOAT ||
               (soft && wh_may_be_same_shape(label, input));
    if (!soft && !o->probabilities && !may_learn_weights(o))
        return wh_numbered_class_loss(
            input, class_numbers(input, label, o->axis),
            o->weight ? smoothed_weights(o, input->dtype) : wh_scalar_int(1), o);
    samples s = {NULL, NULL};
    if ((soft ? soft_samples : hard_samples)(input, label, o, &s))
        return NULL;
    if (o->reduction != WH_REDUCE_MEAN)
        return o->reduction == WH_REDUCE_SUM ? total(s.loss) : s.loss;
    if (!s.weight)
        return wh_mean(s.loss, 0, NULL, false);
    /* With every sample left out the mean is 0. */
    wh_tensor *weight = total(s.weight);
    return WH_MAP(divide, total(s.loss), WH_MAP(add, weight, WH_MAP(logical_not, weight)));
}

static wh_tensor *cross_entropy(wh_tensor *input, wh_tensor *label, wh_cross_entropy_options o)
{
    if (wh_need_dense(input, "input") || wh_need_dense(label, "label") || check_options(input, &o))
        return NULL;
    wh_tensor *wide = wh_widen(input);
    wh_tensor *loss = wide ? reduced_loss(wide, label, &o) : NULL;
    if (o.reduction == WH_REDUCE_NONE && label->rank < input->rank)
        loss = wh_drop_axes(loss, WH_AXIS(o.axis));
    return wh_kind_of(input->dtype) == WH_KIND_FLOAT ? wh_as_dtype(loss, input->dtype) : loss;
}

wh_tensor *wh_cross_entropy(wh_tensor *input, wh_tensor *label,
                            const wh_cross_entropy_options *options)
{
    static const wh_cross_entropy_options usual = {.axis = -1, .reduction = WH_REDUCE_MEAN};
    WH_OPERATION("cross_entropy", cross_entropy(input, label, options ? *options : usual));
}

/* -yes log(sigmoid(x)) - no log(sigmoid(-x)), where `both` is yes + no. The two logarithms share
 * the term in -|x|, which is taken by a choice, whose slope at 0 is right to every order. */
static wh_tensor *log_sigmoid_terms(wh_tensor *x, wh_tensor *yes, wh_tensor *no, wh_tensor *both)
{
    wh_tensor *tail = WH_MAP(log1p, WH_MAP(exp, WH_MAP(where_positive, x, WH_MAP(neg, x), x)));
    wh_tensor *slope = WH_MAP(where_positive, x, no, WH_MAP(neg, yes));
    return WH_MAP(add, WH_MAP(multiply, slope, wh_masked(x, slope, false)),
                  WH_MAP(multiply, both, tail));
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
        x = wh_masked(x, weight, false);
        label = wh_masked(label, weight, false);
    }
    wh_tensor *no = WH_MAP(subtract, counted, label);
    wh_tensor *yes = pos_weight ? WH_MAP(multiply, label, pos_weight) : label;
    x = pos_weight ? wh_masked(x, WH_MAP(logical_or, yes, no), false)
                   : WH_MAP(where, counted, x, wh_scalar_int(0));
    wh_tensor *loss = log_sigmoid_terms(x, yes, no, pos_weight ? WH_MAP(add, yes, no) : counted);
    loss = wh_kind_of(logit->dtype) == WH_KIND_FLOAT ? wh_as_dtype(loss, logit->dtype) : loss;
    return weight ? wh_multiply(loss, weight) : loss;
}

wh_tensor *wh_weighted_binary_cross_entropy_with_logits(wh_tensor *logit, wh_tensor *label,
                                                        wh_tensor *weight, wh_tensor *pos_weight)
{
    WH_FUSED_OPERATION("binary_cross_entropy_with_logits", logit,
                       binary_cross_entropy(logit, label, weight, pos_weight));
}

wh_tensor *wh_binary_cross_entropy_with_logits(wh_tensor *logit, wh_tensor *label,
                                               wh_tensor *pos_weight)
{
    return wh_weighted_binary_cross_entropy_with_logits(logit, label, NULL, pos_weight);
}
