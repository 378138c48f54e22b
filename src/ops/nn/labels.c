/* Class numbers and lengths as dense tensors. */
#include "ops/nn/formula.h"

/* The numbers below `count` or, if it is NULL, below `extra` more than the largest of `x`. */
static wh_tensor *positions(wh_tensor *count, const char *name, wh_tensor *x, int64_t extra)
{
    if (!count)
        return wh_iota(
            WH_MAP(add, wh_cast(wh_max(x, 0, NULL, false), WH_INT64), wh_scalar_int(extra)), x);
    if (wh_need_index(count, WH_ANY, name) || wh_need_one_element(count, name))
        return NULL;
    return wh_iota(count->rank ? wh_reshape(count, 0, NULL) : count, x);
}

static wh_tensor *one_hot(wh_tensor *x, wh_tensor *num_classes)
{
    if (wh_need_index(x, WH_ANY, "x"))
        return NULL;
    wh_tensor *classes = positions(num_classes, "num_classes", x, 1);
    wh_tensor *index = wh_unsqueeze(x, -1);
    wh_tensor *zeros = wh_zeros_view(wh_broadcast_with(index, classes), WH_FLOAT32);
    return wh_put(zeros, wh_take(classes, index, WH_ROWS),
                  wh_as_dtype(wh_scalar_int(1), WH_FLOAT32),
                  (wh_addressing){.axis = x->rank, .along = true}, WH_REPLACE);
}

wh_tensor *wh_one_hot(wh_tensor *x, wh_tensor *num_classes)
{
    WH_OPERATION("one_hot", one_hot(x, num_classes));
}

static wh_tensor *sequence_mask(wh_tensor *x, wh_tensor *maxlen, wh_dtype dtype)
{
    if (wh_need_dense(x, "x") || wh_need_order(x))
        return NULL;
    return wh_as_dtype(WH_MAP(less_than, positions(maxlen, "maxlen", x, 0), wh_unsqueeze(x, -1)),
                       dtype);
}

wh_tensor *wh_sequence_mask(wh_tensor *x, wh_tensor *maxlen, wh_dtype dtype)
{
    WH_OPERATION("sequence_mask", sequence_mask(x, maxlen, dtype));
}

static wh_tensor *label_smooth(wh_tensor *label, wh_tensor *prior_dist, double epsilon)
{
    wh_dtype dtype = WH_FLOAT32;
    if (WH_WIDEN(&dtype, WH_NEEDED(label), WH_OPTIONAL(prior_dist)) || wh_need_axis(label, 0))
        return NULL;
    if (!(epsilon >= 0 && epsilon <= 1))
        return wh_fail_null(WH_ERR_VALUE, "epsilon must be from 0 to 1, not %g", epsilon);
    int last = label->rank - 1;
    wh_tensor *prior =
        prior_dist ? wh_flatten(prior_dist, 0, -1)
                   : wh_reciprocal(wh_cast(wh_axes_size(label, WH_AXIS(last)), label->dtype));
    if (!prior || (prior_dist && wh_need_one_each(prior, "prior_dist", label, last)))
        return NULL;
    return wh_as_dtype(WH_MAP(add, wh_times(label, 1 - epsilon), wh_times(prior, epsilon)), dtype);
}

wh_tensor *wh_label_smooth(wh_tensor *label, wh_tensor *prior_dist, double epsilon)
{
    WH_FUSED_OPERATION("label_smooth", label, label_smooth(label, prior_dist, epsilon));
}
