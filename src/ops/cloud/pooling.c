/* Max pooling over the stored sites of a [batch, spatial..., channels] tensor. Every input that
 * equals its window's maximum gets that window's gradient. */
#include "ops/cloud/sites.h"
#include "tensor/fused.h"

extern const wh_prim wh_prim_site_ties;

static wh_status infer_max(wh_call *call)
{
    WH_TRY(wh_infer_step(call, &(int64_t){0}));
    return wh_need_order(call->in[0]);
}

static wh_status infer_ties(wh_call *call)
{
    wh_tensor *const *in = call->in;
    WH_TRY(infer_max(call));
    WH_TRY(wh_need_same_dtype(in[0], "x", in[1], "an operand"));
    WH_TRY(wh_need_targets(call, in[2]));
    if (!wh_may_be_same_shape(in[0], in[1]) || !wh_may_be_same_shape(call->out[0], in[2]))
        return wh_fail(WH_ERR_VALUE, "values of shapes %s, %s and %s do not fit each other",
                       WH_SHAPE(in[0]), WH_SHAPE(in[1]), WH_SHAPE(in[2]));
    return WH_OK;
}

static wh_tensor *of_pairs(const wh_call *call, const wh_rule_book *book, wh_tensor *sources,
                           wh_tensor *targets)
{
    (void)book;
    wh_tensor *zeros = wh_compose_zeros(call);
    wh_tensor *rows = wh_take(call->in[0], sources, WH_ROWS);
    if (!call->variant)
        return wh_put(wh_put(zeros, targets, rows, WH_ROWS, WH_REPLACE), targets, rows, WH_ROWS,
                      WH_MAX);
    wh_tensor *ties = WH_MAP(equal, wh_take(call->in[1], sources, WH_ROWS),
                             wh_take(call->in[2], targets, WH_ROWS));
    return wh_put(zeros, targets, WH_MAP(where, ties, rows, wh_scalar_int(0)), WH_ROWS, WH_SUM);
}

static wh_tensor *compose(const wh_call *call)
{
    return wh_compose_pairs(call, of_pairs);
}

static wh_tensor *max_grad(const wh_call *call, wh_tensor *g, int arg)
{
    wh_site_step step = wh_step_of(call, true);
    return WH_APPLY_STEP(site_ties, step, g, call->out[0], call->in[arg]);
}

static wh_tensor *ties_grad(const wh_call *call, wh_tensor *g, int arg)
{
    wh_site_step step = wh_step_of(call, true);
    return WH_APPLY_STEP(site_ties, step, g, call->in[arg + 2], call->in[arg + 1]);
}

#define POOL(id, ...)                                                                              \
    WH_PRIMITIVE(id, .attrs = WH_ANY, .kernel = WH_KERNEL_site_pool,                               \
                 .accepts = wh_step_suits_kernel, .compose = compose, .grads = WH_0, __VA_ARGS__)
/* Saved: `site_max` | values, input sites, output sites | as `site_conv` | for each output, the
 * maximum of its inputs' values */
POOL(site_max, .inputs = 3, .patterns = WH_1 | WH_2, .infer = infer_max, .saves = {WH_0 | WH_OUT},
     .grad = max_grad);
/* Saved: `site_ties` | values, a, b, input sites, output sites | as `site_conv` | for each output,
 * the sum of its inputs' values where their a equals its b */
POOL(site_ties, .inputs = 5, .patterns = WH_3 | WH_4, .variant = 1, .infer = infer_ties,
     .saves = {WH_1 | WH_2}, .grad = ties_grad);

static wh_tensor *max_pool(wh_tensor *x, const wh_window *window, bool ceil_mode)
{
    if (!(x = wh_as_cloud(x, "x", window)))
        return NULL;
    wh_site_step step = wh_step_from(x, NULL, window, ceil_mode ? WH_POOL_CEIL : WH_POOL);
    if (!step.sites[1])
        return NULL;
    wh_tensor *values = WH_APPLY_STEP(site_max, step, wh_widen_half(x->values));
    return wh_assemble(step.sites[1], wh_as_dtype(values, x->dtype), x);
}

wh_tensor *wh_sparse_max_pool(wh_tensor *x, const wh_window *window, bool ceil_mode)
{
    WH_OPERATION("max_pool", max_pool(x, window, ceil_mode));
}
