/* The softmax of a dense tensor. */
#include "tensor/softmax.h"
#include "ops/math/formula.h"
#include "ops/nn/formula.h"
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

static bool has_lines(const wh_call *call)
{
    const wh_tensor *x = call->in[0];
    return wh_kind_of(x->dtype) == WH_KIND_FLOAT && x->rank > 0 && wh_elements(x) > 0 &&
           wh_suits_teams(call->place, x, x->shape[(call->attr[0] + x->rank) % x->rank]);
}

static wh_tensor *line_sums(const wh_call *call, wh_tensor *x)
{
    return wh_sum(x, 1, call->attr, true);
}

static wh_tensor *compose_softmax(const wh_call *call)
{
    wh_tensor *x = wh_widen(call->in[0]);
    if (!x || wh_elements(x) == 0)
        return wh_cast(x, call->out[0]->dtype);
    wh_tensor *shifted = WH_MAP(subtract, x, wh_max(x, 1, call->attr, true));
    wh_tensor *powers = WH_MAP(exp, shifted);
    wh_tensor *total = line_sums(call, powers);
    wh_tensor *y = call->variant == WH_DENSE_LOG_SOFTMAX
                       ? WH_MAP(subtract, shifted, WH_MAP(log, total))
                       : WH_MAP(divide, powers, total);
    return wh_as_dtype(y, call->out[0]->dtype);
}

#define ON_LINES(id, which, ...)                                                                   \
    WH_PRIMITIVE(id, .attrs = 1, .variant = (which), .kernel = WH_KERNEL_dense_softmax,            \
                 .accepts = has_lines, __VA_ARGS__)

static wh_status infer_slopes(wh_call *call)
{
    const wh_tensor *x = call->in[0], *g = call->in[1];
    WH_TRY(infer_softmax(call));
    call->out[0]->dtype = wh_compute_dtype(x->dtype);
    if (wh_kind_of(x->dtype) != WH_KIND_FLOAT || wh_compute_dtype(g->dtype) != call->out[0]->dtype)
        return wh_fail(WH_ERR_TYPE, "a %s gradient does not fit %s", wh_dtype_name(g->dtype),
                       wh_dtype_name(x->dtype));
    return wh_need_one_shape(x, "the result", g, "its gradient");
}

static wh_tensor *compose_slopes(const wh_call *call)
{
    wh_tensor *y = wh_widen(call->in[0]);
    wh_tensor *g = wh_widen(call->in[1]);
    if (call->variant == WH_LOG_SOFTMAX_GRAD)
        return SUB(g, MUL(WH_MAP(exp, y), line_sums(call, g)));
    return MUL(y, SUB(g, line_sums(call, MUL(g, y))));
}

extern const wh_prim wh_prim_softmax_grad;

static wh_tensor *slopes_rule(const wh_call *call, wh_tensor *h, int arg)
{
    wh_tensor *y = wh_widen(call->in[0]);
    wh_tensor *g = wh_widen(call->in[1]);
    if (call->variant == WH_LOG_SOFTMAX_GRAD) {
        wh_tensor *weighted = MUL(h, WH_MAP(exp, y));
        return arg == 0 ? WH_MAP(neg, MUL(weighted, line_sums(call, g)))
                        : SUB(h, line_sums(call, weighted));
    }
    if (arg == 1)
        return WH_APPLY(softmax_grad, WH_IN(y, h), call->attr, 1);
    return SUB(MUL(h, SUB(g, line_sums(call, MUL(g, y)))), MUL(g, line_sums(call, MUL(h, y))));
}

#define SLOPES(id, which)                                                                          \
    ON_LINES(id, which, .inputs = 2, .widened = WH_ALL, .infer = infer_slopes,                     \
             .compose = compose_slopes, .grads = WH_ALL, .saves = {WH_ALL, WH_ALL},                \
             .grad = slopes_rule)
/* Saved: `softmax_grad` `log_softmax_grad` | the result, g | axis | the gradient in x */
SLOPES(softmax_grad, WH_SOFTMAX_GRAD);
SLOPES(log_softmax_grad, WH_LOG_SOFTMAX_GRAD);

static wh_tensor *softmax_rule(const wh_call *call, wh_tensor *g, int arg)
{
    (void)arg;
    bool of_log = call->variant == WH_DENSE_LOG_SOFTMAX;
    return wh_apply(&(wh_op){of_log ? &wh_prim_log_softmax_grad : &wh_prim_softmax_grad,
                             WH_IN(call->out[0], g), call->attr, 1});
}

/* Primitives, so that the tape keeps the result alone and none of the steps. */
#define SOFTMAX(id, which)                                                                         \
    ON_LINES(id, which, .inputs = 1, .widened = WH_0, .infer = infer_softmax,                      \
             .compose = compose_softmax, .grads = WH_0, .saves = {WH_OUT}, .grad = softmax_rule)
/* Saved: `softmax` `log_softmax` | x | axis | */
SOFTMAX(softmax, WH_DENSE_SOFTMAX);
SOFTMAX(log_softmax, WH_DENSE_LOG_SOFTMAX);

wh_tensor *wh_softmax(wh_tensor *x, int64_t axis)
{
    WH_OPERATION("softmax", x && wh_is_sparse(x) ? wh_sparse_softmax(x, axis)
                                                 : WH_APPLY(softmax, WH_IN(x), WH_ATTR(axis)));
}

wh_tensor *wh_log_softmax(wh_tensor *x, int64_t axis)
{
    WH_OPERATION("log_softmax", WH_APPLY(log_softmax, WH_IN(x), WH_ATTR(axis)));
}
