/* The softmax of a dense tensor. */
#include "ops/sparse/sparse.h"
#include "tensor/fused.h"

static wh_status infer_softmax(wh_call *call)
{
    const wh_tensor *x = call->in[0];
    int64_t mask = 0;
    WH_TRY(wh_axis_mask(1, call->attr, x->rank, &mask));
    WH_TRY(wh_need_real(x, "x"));
    wh_infer_same(call);
    call->out[0]->dtype = wh_kind_of(x->dtype) == WH_KIND_FLOAT ? x->dtype : WH_FLOAT32;
    return WH_OK;
}

static bool has_contiguous_rows(const wh_call *call)
{
    const wh_tensor *x = call->in[0];
    return wh_kind_of(x->dtype) == WH_KIND_FLOAT && x->rank > 0 && wh_elements(x) > 0 &&
           wh_extent(x, (call->attr[0] + x->rank) % x->rank + 1, x->rank) == 1;
}

static wh_tensor *compose_softmax(const wh_call *call)
{
    wh_tensor *x = wh_widen(call->in[0]);
    if (!x || wh_elements(x) == 0)
        return wh_cast(x, call->out[0]->dtype);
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
    WH_PRIMITIVE(id, .inputs = 1, .attrs = 1, .variant = (which), .widened = WH_0,                 \
                 .infer = infer_softmax, .kernel = WH_KERNEL_softmax,                              \
                 .accepts = has_contiguous_rows, .compose = compose_softmax, .grads = WH_0,        \
                 .saves = {WH_OUT}, .grad = softmax_grad)
/* Saved: `softmax` `log_softmax` | x | axis | */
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
