/* Activations, dropout and softmax. */
#include "engine/launch.h"
#include "engine/program.h"
#include "ops/sparse/sparse.h"

static wh_tensor *relu6(wh_tensor *x)
{
    return wh_with_new_values(x, WH_MAP(clip, wh_values_of(x), wh_scalar_int(0), wh_scalar_int(6)));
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

static wh_tensor *elu(wh_tensor *x, double alpha)
{
    wh_tensor *values = wh_values_of(x);
    wh_tensor *below = WH_MAP(expm1, WH_MAP(where_positive, values, wh_scalar_int(0), values));
    below = alpha == 1 ? below : WH_MAP(multiply, below, wh_scalar(alpha));
    return wh_with_new_values(x, WH_MAP(where_positive, values, values, below));
}

wh_tensor *wh_elu(wh_tensor *x, double alpha)
{
    WH_OPERATION("elu", elu(wh_coalesced(x), alpha));
}

/* -|x| is taken by a choice, whose slope at 0 is right to every order. */
static wh_tensor *log_sigmoid(wh_tensor *x)
{
    if (wh_need_dense(x, "x"))
        return NULL;
    x = wh_kind_of(x->dtype) < WH_KIND_FLOAT ? wh_widen(x) : x;
    wh_tensor *tail = WH_MAP(log1p, WH_MAP(exp, WH_MAP(where_positive, x, WH_MAP(neg, x), x)));
    return WH_MAP(subtract, WH_MAP(where_positive, x, wh_scalar_int(0), x), tail);
}

wh_tensor *wh_log_sigmoid(wh_tensor *x)
{
    WH_OPERATION("log_sigmoid", log_sigmoid(x));
}

static wh_tensor *drop(wh_tensor *x, wh_tensor *keep, double p)
{
    wh_tensor *values = wh_values_of(x);
    if (values && wh_kind_of(values->dtype) < WH_KIND_FLOAT)
        values = wh_widen(values);
    wh_tensor *dropped = WH_MAP(keep_scaled, keep, values, wh_scalar(p < 1 ? 1 / (1 - p) : 0));
    return wh_with_new_values(x, wh_if_training(dropped, values));
}

static wh_tensor *dropout(wh_tensor *x, double p)
{
    return drop(x, wh_random_keep(wh_values_of(x), p), p);
}

wh_tensor *wh_dropout(wh_tensor *x, double p)
{
    WH_OPERATION("dropout", dropout(wh_coalesced(x), p));
}

static wh_tensor *dropout_from(wh_tensor *x, double p, int64_t first)
{
    return x ? drop(x, wh_random_keep_from(wh_values_of(x), p, first), p) : NULL;
}

wh_tensor *wh_dropout_from(wh_tensor *x, double p, int64_t first)
{
    WH_OPERATION("dropout", dropout_from(wh_coalesced(x), p, first));
}

static wh_tensor *dropout_along(wh_tensor *x, double p, int count, const int64_t *axes)
{
    int64_t mask = 0;
    if (wh_need_dense(x, "x") || wh_axis_mask(count, axes, x->rank, &mask))
        return NULL;
    wh_tensor *draws_like = x;
    for (int d = 0; d < x->rank; d++)
        if (!(mask >> d & 1))
            draws_like = wh_narrow(draws_like, d, 0, 1);
    return drop(x, wh_random_keep(draws_like, p), p);
}

wh_tensor *wh_dropout_along(wh_tensor *x, double p, int count, const int64_t *axes)
{
    WH_OPERATION("dropout", dropout_along(x, p, count, axes));
}

static wh_status infer_softmax(wh_call *call)
{
    const wh_tensor *x = call->in[0];
    int64_t mask = 0;
    WH_TRY(wh_axis_mask(1, call->attr, x->rank, &mask));
    if (wh_kind_of(x->dtype) == WH_KIND_COMPLEX)
        return wh_fail(WH_ERR_TYPE, "x must be real, not %s", wh_dtype_name(x->dtype));
    wh_infer_same(call);
    call->out[0]->dtype = wh_kind_of(x->dtype) == WH_KIND_FLOAT ? x->dtype : WH_FLOAT32;
    return WH_OK;
}

static wh_tensor *compose_softmax(const wh_call *call)
{
    wh_tensor *x = wh_widen(call->in[0]);
    if (!x || wh_elements(x) == 0)
        return wh_cast(x, call->out[0]->dtype);
    if (!wh_is_accelerator(call->place) && x->rank > 0 &&
        wh_extent(x, (call->attr[0] + x->rank) % x->rank + 1, x->rank) == 1) {
        wh_tensor *rows = wh_flatten(x, call->attr[0], -1);
        return wh_as_dtype(
            wh_reshape_like(wh_launch_like(WH_KERNEL_softmax, call->variant, call, WH_IN(rows)), x,
                            0),
            call->out[0]->dtype);
    }
    wh_tensor *shifted = WH_MAP(subtract, x, wh_max(x, 1, call->attr, true));
    wh_tensor *powers = WH_MAP(exp, shifted);
    wh_tensor *total = wh_sum(powers, 1, call->attr, true);
    wh_tensor *y = call->variant == WH_LOG_SOFTMAX ? WH_MAP(subtract, shifted, WH_MAP(log, total))
                                                   : WH_MAP(divide, powers, total);
    return wh_as_dtype(y, call->out[0]->dtype);
}

static wh_tensor *softmax_grad(const wh_call *call, wh_tensor *g, int arg)
{
    (void)arg;
    wh_tensor *y = wh_widen(call->out[0]);
    g = wh_widen(g);
    if (call->variant == WH_LOG_SOFTMAX)
        return WH_MAP(subtract, g,
                      WH_MAP(multiply, WH_MAP(exp, y), wh_sum(g, 1, call->attr, true)));
    return WH_MAP(multiply, y,
                  WH_MAP(subtract, g, wh_sum(WH_MAP(multiply, g, y), 1, call->attr, true)));
}

/* Primitives, so that the tape keeps the result alone and none of the steps. */
#define SOFTMAX(id, which)                                                                         \
    WH_PRIMITIVE(id, .inputs = 1, .attrs = 1, .variant = (which), .infer = infer_softmax,          \
                 .compose = compose_softmax, .grads = WH_0, .saves = {WH_OUT},                     \
                 .grad = softmax_grad)
SOFTMAX(softmax, WH_SOFTMAX);
SOFTMAX(log_softmax, WH_LOG_SOFTMAX);

wh_tensor *wh_softmax(wh_tensor *x, int64_t axis)
{
    WH_OPERATION("softmax", x && wh_is_sparse(x) ? wh_sparse_softmax(x, axis)
                                                 : WH_APPLY(softmax, WH_IN(x), WH_ATTR(axis)));
}

wh_tensor *wh_log_softmax(wh_tensor *x, int64_t axis)
{
    WH_OPERATION("log_softmax", WH_APPLY(log_softmax, WH_IN(x), WH_ATTR(axis)));
}
