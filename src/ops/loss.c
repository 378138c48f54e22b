/* Losses. */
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

/* The class weights, laid along the class axis. */
static wh_tensor *class_weights(const wh_cross_entropy_options *o, const wh_tensor *like)
{
    return wh_insert_axes(wh_as_dtype(o->weight, like->dtype),
                          ((int64_t)1 << (like->rank - o->axis)) - 2);
}

static wh_status soft_samples(wh_tensor *log_p, wh_tensor *label, const wh_cross_entropy_options *o,
                              samples *s)
{
    if (label->rank != log_p->rank || !wh_shapes_may_equal(label->rank, label->shape, log_p->shape))
        return wh_fail(WH_ERR_VALUE, "a soft label must have the input's shape %s, not %s",
                       WH_SHAPE(log_p), WH_SHAPE(label));
    label = wh_as_dtype(label, log_p->dtype);
    if (o->label_smoothing != 0)
        label = blend(label, WH_MAP(divide, wh_scalar_int(1), wh_count_of(log_p, 1 << o->axis)),
                      o->label_smoothing);
    /* A class with no probability on either side adds nothing. */
    wh_tensor *absent = WH_MAP(logical_and, WH_MAP(logical_not, label), WH_MAP(isinf, log_p));
    s->loss = wh_neg(wh_sum(WH_MAP(multiply, label, WH_MAP(where, absent, wh_scalar_int(0), log_p)),
                            1, &o->axis, true));
    if (o->weight) {
        s->weight = wh_sum(WH_MAP(multiply, label, class_weights(o, log_p)), 1, &o->axis, true);
        s->loss = WH_MAP(multiply, s->loss, s->weight);
    }
    return s->loss ? WH_OK : wh_failure();
}

static wh_status hard_samples(wh_tensor *log_p, wh_tensor *label, const wh_cross_entropy_options *o,
                              samples *s)
{
    WH_TRY(wh_need_index(label, WH_ANY, "label"));
    wh_tensor *index = label->rank == log_p->rank - 1 ? wh_unsqueeze(label, o->axis) : label;
    WH_TRY(wh_need_dense(index, "label"));
    bool fits = index->rank == log_p->rank;
    for (int d = 0; fits && d < index->rank; d++)
        fits = wh_may_equal(index->shape[d], d == o->axis ? 1 : log_p->shape[d]);
    if (!fits)
        return wh_fail(WH_ERR_VALUE, "label of shape %s does not fit input of shape %s",
                       WH_SHAPE(label), WH_SHAPE(log_p));

    wh_tensor *zero = o->ignore ? wh_scalar_int(0) : NULL;
    wh_tensor *counted =
        o->ignore ? WH_MAP(not_equal, index, wh_scalar_int(o->ignore_index)) : NULL;
    index = o->ignore ? WH_MAP(where, counted, index, zero) : index;
    wh_tensor *picked = wh_take(log_p, index, (wh_addressing){.axis = o->axis, .along = true});
    s->loss = wh_neg(o->label_smoothing != 0
                         ? blend(picked, wh_mean(log_p, 1, &o->axis, true), o->label_smoothing)
                         : picked);
    if (o->weight) {
        wh_tensor *weight = wh_as_dtype(o->weight, log_p->dtype);
        s->weight = wh_take(weight, index, (wh_addressing){.axis = 0});
        if (o->label_smoothing != 0)
            s->weight = blend(s->weight, wh_mean(weight, 0, NULL, false), o->label_smoothing);
        s->loss = WH_MAP(multiply, s->loss, s->weight);
    }
    if (o->ignore) {
        s->loss = WH_MAP(where, counted, s->loss, zero);
        s->weight = o->weight ? WH_MAP(where, counted, s->weight, zero) : counted;
    }
    return s->loss && (s->weight || !(o->weight || o->ignore)) ? WH_OK : wh_failure();
}

static wh_status check_options(const wh_tensor *input, wh_cross_entropy_options *o)
{
    if (wh_kind_of(input->dtype) == WH_KIND_COMPLEX)
        return wh_fail(WH_ERR_TYPE, "input must be real, not %s", wh_dtype_name(input->dtype));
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
    wh_tensor *log_p =
        o.probabilities ? wh_log(wh_widen(input)) : wh_log_softmax(wh_widen(input), o.axis);
    samples s = {NULL, NULL};
    bool soft =
        o.soft_label || (o.label_smoothing != 0 && wh_kind_of(label->dtype) == WH_KIND_FLOAT);
    if (!log_p || (soft ? soft_samples : hard_samples)(log_p, label, &o, &s))
        return NULL;

    wh_tensor *loss = NULL;
    if (o.reduction == WH_REDUCE_NONE) {
        loss = label->rank < input->rank ? wh_drop_axes(s.loss, 1 << o.axis) : s.loss;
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

static wh_tensor *binary_cross_entropy(wh_tensor *logit, wh_tensor *label, wh_tensor *pos_weight)
{
    if (!label || wh_need_dense(logit, "logit") || wh_need_dense(label, "label"))
        return NULL;
    if (logit->rank != label->rank || !wh_shapes_may_equal(logit->rank, logit->shape, label->shape))
        return wh_fail_null(WH_ERR_VALUE, "logit has shape %s but label has shape %s",
                            WH_SHAPE(logit), WH_SHAPE(label));
    wh_tensor *x = wh_widen(logit);
    label = wh_as_dtype(label, wh_dtype_of(x));
    wh_tensor *positive = WH_MAP(multiply, pos_weight ? WH_MAP(multiply, label, pos_weight) : label,
                                 wh_log_sigmoid(x));
    wh_tensor *negative =
        WH_MAP(multiply, WH_MAP(subtract, wh_scalar_int(1), label), wh_log_sigmoid(wh_neg(x)));
    wh_tensor *loss = wh_neg(WH_MAP(add, positive, negative));
    return wh_kind_of(logit->dtype) == WH_KIND_FLOAT ? wh_as_dtype(loss, logit->dtype) : loss;
}

wh_tensor *wh_binary_cross_entropy_with_logits(wh_tensor *logit, wh_tensor *label,
                                               wh_tensor *pos_weight)
{
    WH_OPERATION("binary_cross_entropy_with_logits",
                 binary_cross_entropy(logit, label, pos_weight));
}
