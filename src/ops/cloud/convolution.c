/* Convolution over the stored sites of a [batch, spatial..., channels] tensor. The result and the
 * weight's gradient are each the other's gradient. Run backwards, the first is also the gradient in
 * the input, and the inverse convolution. */
#include "base/alloc.h"
#include "ops/cloud/sites.h"
#include "tensor/fused.h"

extern const wh_prim wh_prim_site_conv, wh_prim_site_conv_weight;

static wh_status infer_conv(wh_call *call)
{
    const wh_tensor *x = call->in[0];
    const wh_tensor *weight = call->in[1];
    int64_t taps = 0;
    WH_TRY(wh_infer_step(call, &taps));
    WH_TRY(wh_need_same_dtype(x, "x", weight, "weight"));
    if (weight->rank != 3 || !wh_shapes_may_equal(2, weight->shape, (int64_t[]){taps, x->shape[1]}))
        return wh_fail(WH_ERR_VALUE,
                       "weight of shape %s must be [%" PRId64 " taps, input channels, output "
                       "channels] for values of shape %s",
                       WH_SHAPE(weight), taps, WH_SHAPE(x));
    call->out[0]->shape[1] = weight->shape[2];
    return WH_OK;
}

static wh_status infer_weight(wh_call *call)
{
    int64_t taps = 0;
    WH_TRY(wh_infer_step(call, &taps));
    WH_TRY(wh_need_targets(call, call->in[1]));
    wh_tensor_set_shape(call->out[0], call->in[0]->dtype, 3,
                        (int64_t[]){taps, call->in[0]->shape[1], call->in[1]->shape[1]});
    return WH_OK;
}

static bool suits_kernel(const wh_call *call)
{
    const wh_tensor *x = call->in[0];
    return wh_step_suits_kernel(call) &&
           (call->variant || x->dtype == WH_FLOAT64 || x->shape[1] <= WH_SHORT_SUM);
}

/* A product for each tap: of its pairs' sources with its matrix, or with their targets. */
static wh_tensor *of_pairs(const wh_call *call, const wh_rule_book *book, wh_tensor *sources,
                           wh_tensor *targets)
{
    wh_tensor *rows = wh_take(call->in[0], sources, WH_ROWS);
    wh_tensor *other = call->variant ? wh_take(call->in[1], targets, WH_ROWS) : call->in[1];
    wh_tensor **parts = rows && other ? wh_alloc(book->taps, sizeof(wh_tensor *)) : NULL;
    if (!parts)
        return NULL;
    for (int64_t tap = 0; tap < book->taps; tap++) {
        const int64_t *at = book->starts + tap;
        wh_tensor *part = wh_narrow(rows, 0, at[0], at[1]);
        parts[tap] = call->variant
                         ? wh_matmul(wh_matrix_transpose(part), wh_narrow(other, 0, at[0], at[1]))
                         : wh_matmul(part, wh_item_at(other, tap));
    }
    wh_tensor *products = wh_concat((int)book->taps, parts, 0);
    wh_free(parts);
    return call->variant ? wh_reshape_like(products, call->out[0], 0)
                         : wh_put(wh_compose_zeros(call), targets, products, WH_ROWS, WH_SUM);
}

static wh_tensor *compose(const wh_call *call)
{
    return wh_compose_pairs(call, of_pairs);
}

static wh_tensor *conv_grad(const wh_call *call, wh_tensor *g, int arg)
{
    wh_site_step step = wh_step_of(call, arg == 0);
    wh_tensor *other = wh_conjugate(call->in[1 - arg]);
    return arg == 0 ? WH_APPLY_STEP(site_conv, step, g, wh_matrix_transpose(other))
                    : WH_APPLY_STEP(site_conv_weight, step, other, g);
}

static wh_tensor *weight_grad(const wh_call *call, wh_tensor *g, int arg)
{
    wh_site_step step = wh_step_of(call, arg == 0);
    return WH_APPLY_STEP(site_conv, step, wh_conjugate(call->in[1 - arg]),
                         arg == 0 ? wh_matrix_transpose(g) : g);
}

#define PRODUCT(id, ...)                                                                           \
    WH_PRIMITIVE(id, .inputs = 4, .attrs = WH_ANY, .patterns = WH_2 | WH_3,                        \
                 .kernel = WH_KERNEL_site_conv, .accepts = suits_kernel, .compose = compose,       \
                 .grads = WH_0 | WH_1, .saves = {WH_1, WH_0}, __VA_ARGS__)
/* Saved: `site_conv` | values, weight [taps, in, out], input sites, output sites | those of
 * `pattern_sites`, then backwards | for each output, the sum of its inputs' values times their
 * taps' matrices; backwards, inputs and outputs change places */
PRODUCT(site_conv, .strided = WH_1, .infer = infer_conv, .grad = conv_grad);
/* Saved: `site_conv_weight` | values, g, input sites, output sites | as `site_conv` | for each tap,
 * the sum of its pairs' outer products */
PRODUCT(site_conv_weight, .variant = 1, .infer = infer_weight, .grad = weight_grad);

/* With `like`, which is a cloud, the inverse convolution. */
static wh_tensor *convolve(wh_tensor *x, wh_tensor *weight, wh_tensor *like,
                           const wh_window *window, wh_site_mode mode)
{
    x = wh_as_cloud(x, "x", window);
    if (!x || wh_need_dense(weight, "weight") || wh_need_same_dtype(x, "x", weight, "weight"))
        return NULL;
    int spatial = x->rank - 2;
    if (weight->rank != x->rank || wh_extent(weight, 0, spatial) <= 0 ||
        !wh_may_equal(weight->shape[spatial], x->shape[spatial + 1]))
        return wh_fail_null(WH_ERR_VALUE,
                            "weight of shape %s must be [known kernel sizes, input channels, "
                            "output channels] for x of shape %s",
                            WH_SHAPE(weight), WH_SHAPE(x));
    if (like && like->rank != x->rank)
        return wh_fail_null(WH_ERR_VALUE,
                            "like of shape %s must have as many axes as x of shape %s",
                            WH_SHAPE(like), WH_SHAPE(x));
    wh_window w = *window;
    memcpy(w.size, weight->shape, (size_t)spatial * sizeof(int64_t));
    wh_site_step step = wh_step_from(like ? like : x, like ? x->structure : NULL, &w, mode);
    if (!step.sites[1])
        return NULL;
    step.attr[step.attr_count - 1] = like != NULL;
    wh_tensor *values = WH_APPLY_STEP(site_conv, step, wh_widen_half(x->values),
                                      wh_flatten(wh_widen_half(weight), 0, spatial - 1));
    return wh_assemble(step.sites[!like], wh_as_dtype(values, x->dtype), like ? like : x);
}

wh_tensor *wh_sparse_conv(wh_tensor *x, wh_tensor *weight, const wh_window *window,
                          bool submanifold)
{
    WH_OPERATION(submanifold ? "subm_conv" : "conv",
                 convolve(x, weight, NULL, window, submanifold ? WH_SUBMANIFOLD : WH_PLAIN));
}

static wh_tensor *invert(wh_tensor *x, wh_tensor *weight, wh_tensor *like, const wh_window *window)
{
    like = x ? wh_as_cloud(like, "like", window) : NULL;
    return like ? convolve(x, weight, like, window, WH_PLAIN) : NULL;
}

wh_tensor *wh_sparse_inverse_conv(wh_tensor *x, wh_tensor *weight, wh_tensor *like,
                                  const wh_window *window)
{
    WH_OPERATION("inverse_conv", invert(x, weight, like, window));
}
