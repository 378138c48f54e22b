/* The cross entropy of the softmax, as a primitive, so that the softmax is never stored. */
#include "engine/program.h"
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
    return wh_real_attr(call->attr, SMOOTHING);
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
    if (wh_elements(x) == 0)
        return false;
    if (!wh_is_near(call->place))
        return wh_suits_teams(call->place, x, x->shape[call->attr[AXIS]]);
    return call->variant < WH_CROSS_ENTROPY && (wh_extent(x, call->attr[AXIS] + 1, x->rank) == 1 ||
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
                    WH_ATTR(axis, smoothing ? wh_attr_of_real(smoothing) : 0));
}

/* The whole loss of class numbers is a primitive too, so that an accelerator needs few launches. */

static bool has_weight(const wh_call *call)
{
    return wh_is_given(call->in[WH_CE_WEIGHT]);
}

static wh_status infer_cross_entropy(wh_call *call)
{
    const wh_tensor *x = call->in[X], *weight = call->in[WH_CE_WEIGHT];
    wh_tensor *out = call->out[0];
    WH_TRY(wh_need_index(call->in[LABEL], WH_ANY, "label"));
    WH_TRY(infer_class_loss(
        &(wh_call){.in = call->in, .in_count = GRAD, .out = call->out, .attr = call->attr}));
    if ((uint64_t)call->attr[WH_CE_REDUCTION] > WH_REDUCE_SUM)
        return wh_fail(WH_ERR_VALUE, "%" PRId64 " is not a reduction", call->attr[WH_CE_REDUCTION]);
    if (has_weight(call)) {
        WH_TRY(wh_need_same_dtype(x, "input", weight, "weight"));
        WH_TRY(wh_need_one_each(weight, "weight", x, (int)call->attr[AXIS]));
    }
    out->rank = call->attr[WH_CE_REDUCTION] == WH_REDUCE_NONE ? out->rank : 0;
    if (call->variant == WH_CROSS_ENTROPY) {
        wh_tensor_set_shape(call->out[1], x->dtype, 0, NULL);
        return WH_OK;
    }
    for (int i = WH_CE_G; i <= WH_CE_DIVISOR; i++)
        WH_TRY(wh_need_same_dtype(x, "input", call->in[i], "the gradient"));
    WH_TRY(wh_need_one_shape(out, "the loss", call->in[WH_CE_G], "its gradient"));
    WH_TRY(wh_need_one_shape(&(wh_tensor){0}, "a number", call->in[WH_CE_DIVISOR], "the divisor"));
    return wh_infer_same(call);
}

typedef struct {
    wh_tensor *classes; /* -1 for a sample that is left out */
    wh_tensor *weights; /* bool without the classes' weights; unset if all samples count alike */
} samples;

static bool all_count_alike(const wh_call *call)
{
    return !call->attr[WH_CE_IGNORES] && !has_weight(call);
}

static samples samples_of(const wh_call *call, bool checks)
{
    const bool ignores = call->attr[WH_CE_IGNORES];
    samples s = {call->in[LABEL], NULL};
    if (ignores) {
        s.weights = WH_MAP(not_equal, s.classes, wh_scalar_int(call->attr[WH_CE_IGNORED]));
        s.classes = checks || has_weight(call)
                        ? WH_MAP(where, s.weights, s.classes, wh_scalar_int(0))
                        : s.classes;
    }
    if (has_weight(call)) {
        wh_tensor *taken = wh_take(call->in[WH_CE_WEIGHT], s.classes, WH_ROWS);
        s.weights = ignores ? WH_MAP(where, s.weights, taken, wh_scalar_int(0)) : taken;
    } else if (checks) {
        s.classes = wh_take(wh_iota(class_count(call), call->in[X]), s.classes, WH_ROWS);
    }
    if (!all_count_alike(call))
        s.classes = WH_MAP(where, wh_as_dtype(s.weights, WH_BOOL), s.classes, wh_scalar_int(-1));
    return s;
}

static wh_tensor *compose_cross_entropy(const wh_call *call)
{
    const int64_t reduction = call->attr[WH_CE_REDUCTION];
    const samples s = samples_of(call, true);
    wh_tensor *loss = wh_class_loss(call->in[X], s.classes, call->attr[AXIS], smoothing_of(call));
    loss = has_weight(call) ? WH_MAP(multiply, loss, s.weights) : loss;
    wh_tensor *divisor = NULL;
    if (reduction != WH_REDUCE_MEAN || all_count_alike(call)) {
        divisor = wh_scalar_int(reduction == WH_REDUCE_MEAN ? wh_elements(call->in[LABEL]) : 1);
    } else { /* With every sample left out the mean is 0. */
        divisor = wh_sum(s.weights, 0, NULL, false);
        divisor = WH_MAP(add, divisor, WH_MAP(logical_not, divisor));
    }
    if (!(divisor = wh_as_dtype(divisor, call->in[X]->dtype)))
        return NULL;
    wh_tensor_share(call->out[1], divisor);
    loss = reduction == WH_REDUCE_NONE ? loss : wh_sum(loss, 0, NULL, false);
    return reduction == WH_REDUCE_MEAN ? WH_MAP(divide, loss, divisor) : loss;
}

/* The gradient in x, as that of `class_loss`. */
static wh_tensor *through_samples(const wh_call *call, wh_tensor *g, wh_tensor *divisor)
{
    const samples s = samples_of(call, false);
    g = call->attr[WH_CE_REDUCTION] == WH_REDUCE_MEAN ? WH_MAP(divide, g, divisor) : g;
    g = has_weight(call) ? WH_MAP(multiply, g, s.weights) : wh_broadcast_like(g, call->in[LABEL]);
    const wh_call each = {.in = (wh_tensor *[]){call->in[X], s.classes}, .attr = call->attr};
    return g && s.classes ? class_loss_rule(&each, g, X) : NULL;
}

static wh_tensor *compose_cross_entropy_grad(const wh_call *call)
{
    return through_samples(call, call->in[WH_CE_G], call->in[WH_CE_DIVISOR]);
}

#define CROSS_ENTROPY(id, which, ...)                                                              \
    WH_PRIMITIVE(id, .attrs = WH_CE_ATTRS, .infer = infer_cross_entropy, .variant = (which),       \
                 .kernel = WH_KERNEL_dense_softmax, .accepts = suits_kernel, __VA_ARGS__)

/* Saved: `cross_entropy_grad` | as `cross_entropy`, then g and the divisor | as `cross_entropy` |
 * the gradient in x */
CROSS_ENTROPY(cross_entropy_grad, WH_CROSS_ENTROPY_GRAD, .inputs = 5, .uniform = WH_3,
              .compose = compose_cross_entropy_grad);

static wh_tensor *cross_entropy_rule(const wh_call *call, wh_tensor *g, int arg)
{
    g = wh_as_dtype(g, call->in[arg]->dtype);
    if (wh_is_grad_enabled())
        return through_samples(call, g, call->out[1]);
    return WH_APPLY(cross_entropy_grad,
                    WH_IN(call->in[X], call->in[LABEL], call->in[WH_CE_WEIGHT], g, call->out[1]),
                    call->attr, WH_CE_ATTRS);
}

/* Saved: `cross_entropy` | x, class numbers, the classes' weights or a number | as `class_loss`;
 * whether a class is ignored, and which; the reduction (0 none, 1 mean, 2 sum) | the weighted
 * losses, reduced; what their sum was divided by */
CROSS_ENTROPY(cross_entropy, WH_CROSS_ENTROPY, .inputs = 3, .extra_outputs = 1,
              .compose = compose_cross_entropy, .grads = WH_0, .saves = {WH_ALL | WH_OUT_1},
              .grad = cross_entropy_rule);

wh_tensor *wh_numbered_class_loss(wh_tensor *x, wh_tensor *label, wh_tensor *weight,
                                  const wh_cross_entropy_options *o)
{
    /* The CPU's copies cost little, and let a program refill its labels before the gradient. */
    if (wh_is_near(x->place) && !wh_current_program() && wh_requires_grad(x)) {
        label = wh_clone(label);
        weight = weight && weight->rank ? wh_clone(weight) : weight;
    }
    wh_tensor *out[2] = {NULL};
    wh_apply_all(
        WH_OP(cross_entropy, WH_IN(x, label, weight),
              WH_ATTR(o->axis, o->label_smoothing ? wh_attr_of_real(o->label_smoothing) : 0,
                      o->ignore, o->ignore ? o->ignore_index : 0, o->reduction)),
        out);
    return out[0];
}
