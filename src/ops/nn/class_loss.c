/* The cross entropy of the softmax, as a primitive, so that the softmax is never stored. */
#include "ops/nn/formula.h"
#include "tensor/fused.h"
#include "tensor/softmax.h"

enum { X, LABEL, GRAD };
enum { AXIS, SMOOTHING };

static bool is_soft(const wh_call *call)
{
    return call->in[LABEL]->dtype == call->in[X]->dtype;
}

static double smoothing_of(const wh_call *call)
{
    double smoothing;
    memcpy(&smoothing, &call->attr[SMOOTHING], sizeof smoothing);
    return smoothing;
}

static wh_status infer_class_loss(wh_call *call)
{
    const wh_tensor *x = call->in[X], *label = call->in[LABEL];
    wh_tensor *out = call->out[0];
    int64_t axis = call->attr[AXIS];
    if (axis < 0 || axis >= x->rank || (x->dtype != WH_FLOAT32 && x->dtype != WH_FLOAT64))
        return wh_fail(WH_ERR_VALUE, "%s input of shape %s has no scores on axis %" PRId64,
                       wh_dtype_name(x->dtype), WH_SHAPE(x), axis);
    wh_infer_same(call);
    out->shape[axis] = 1;
    bool fits = is_soft(call) ? wh_may_be_same_shape(label, x) && !call->attr[SMOOTHING]
                              : wh_may_be_same_shape(label, out) && wh_is_index_dtype(label->dtype);
    if (!fits)
        return wh_fail(WH_ERR_VALUE, "label of shape %s does not fit input of shape %s",
                       WH_SHAPE(label), WH_SHAPE(x));
    if (call->in_count == GRAD)
        return WH_OK;
    WH_TRY(wh_need_same_dtype(x, "input", call->in[GRAD], "the gradient"));
    WH_TRY(wh_need_one_shape(out, "the loss", call->in[GRAD], "its gradient"));
    return wh_infer_same(call);
}

static bool suits_kernel(const wh_call *call)
{
    const wh_tensor *x = call->in[X];
    return wh_elements(x) > 0 && (wh_extent(x, call->attr[AXIS] + 1, x->rank) == 1 ||
                                  !(is_soft(call) || call->attr[SMOOTHING]));
}

static wh_tensor *class_count(const wh_call *call)
{
    return wh_axes_size(call->in[X], WH_AXIS(call->attr[AXIS]));
}

/* The lines that have a label. */
static wh_tensor *counted(const wh_call *call)
{
    wh_tensor *label = call->in[LABEL];
    return is_soft(call) ? wh_any(label, 1, call->attr, true)
                         : WH_MAP(logical_and, WH_MAP(greater_equal, label, wh_scalar_int(0)),
                                  WH_MAP(less_than, label, class_count(call)));
}

static wh_tensor *soft_logarithms(const wh_call *call)
{
    wh_tensor *x = wh_masked(call->in[X], counted(call), false);
    return wh_masked(wh_log_softmax(x, call->attr[AXIS]), call->in[LABEL], false);
}

static wh_tensor *losses(const wh_call *call)
{
    wh_tensor *label = call->in[LABEL];
    if (is_soft(call))
        return wh_neg(wh_sum(WH_MAP(multiply, label, soft_logarithms(call)), 1, call->attr, true));
    wh_tensor *used = counted(call), *zero = wh_scalar_int(0);
    wh_tensor *log_p = wh_log_softmax(call->in[X], call->attr[AXIS]);
    wh_tensor *picked = wh_take(log_p, WH_MAP(where, used, label, zero),
                                (wh_addressing){.axis = call->attr[AXIS], .along = true});
    if (call->attr[SMOOTHING])
        picked = wh_blend(picked, wh_mean(log_p, 1, call->attr, true), smoothing_of(call));
    return WH_MAP(where, used, wh_neg(picked), zero);
}

/* The gradient in x, from operations that have gradients themselves. */
static wh_tensor *slopes(const wh_call *call, wh_tensor *g)
{
    wh_tensor *x = call->in[X], *label = call->in[LABEL], *used = counted(call);
    int64_t axis = call->attr[AXIS];
    wh_tensor *shares = wh_softmax(wh_masked(x, used, false), axis);
    if (is_soft(call)) {
        shares = WH_MAP(multiply, shares, wh_sum(label, 1, &axis, true));
    } else {
        wh_tensor *classes = wh_iota(class_count(call), x);
        label = WH_MAP(equal, label, wh_insert_axes(classes, WH_AXIS(x->rank - axis) - 2));
        if (call->attr[SMOOTHING])
            label = wh_blend(wh_as_dtype(label, x->dtype),
                             wh_reciprocal(wh_as_dtype(class_count(call), x->dtype)),
                             smoothing_of(call));
        g = WH_MAP(where, used, g, wh_scalar_int(0));
    }
    return WH_MAP(multiply, WH_MAP(subtract, shares, label), g);
}

static wh_tensor *compose_slopes(const wh_call *call)
{
    return slopes(call, call->in[GRAD]);
}

/* Saved: `class_loss_grad` | x, label, g | as `class_loss` | the gradient in x */
WH_PRIMITIVE(class_loss_grad, .inputs = 3, .attrs = 2, .infer = infer_class_loss,
             .kernel = WH_KERNEL_dense_softmax, .variant = WH_CLASS_LOSS_GRAD,
             .accepts = suits_kernel, .compose = compose_slopes);

static wh_tensor *class_loss_rule(const wh_call *call, wh_tensor *g, int arg)
{
    if (arg == LABEL)
        return WH_MAP(multiply, soft_logarithms(call), wh_neg(g));
    if (wh_is_grad_enabled())
        return slopes(call, g);
    g = wh_as_dtype(g, call->in[X]->dtype);
    return WH_APPLY(class_loss_grad, WH_IN(call->in[X], call->in[LABEL], g), call->attr, 2);
}

/* Saved: `class_loss` | x; a label like x, or class numbers with size 1 on the axis | axis; the
 * numbers' smoothing, as a float64's bits | the cross entropy of `softmax` with the label; 0 for a
 * number that is no class */
WH_PRIMITIVE(class_loss, .inputs = 2, .attrs = 2, .infer = infer_class_loss,
             .kernel = WH_KERNEL_dense_softmax, .variant = WH_CLASS_LOSS, .accepts = suits_kernel,
             .compose = losses, .grads = WH_ALL, .saves = {WH_ALL, WH_ALL},
             .grad = class_loss_rule);

wh_tensor *wh_class_loss(wh_tensor *x, wh_tensor *label, int64_t axis, double smoothing)
{
    return WH_APPLY(class_loss, WH_IN(x, label),
                    WH_ATTR(axis, smoothing ? wh_bits_of(smoothing) : 0));
}
