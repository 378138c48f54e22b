/* Layer normalisation and its gradient, and an accelerator's kernel for rms_norm. */
#include "engine/launch.h"
#include "engine/lazy.h"
#include "engine/program.h"
#include "ops/nn/formula.h"
#include "tensor/fused.h"
#include "tensor/norms.h"

static const int64_t last_axis[] = {-1};

/* Operand 0 has rows, operand 1 is the weight, and operand 2 has the shape of operand `like`. */
static wh_status check_operands(const wh_call *call, int like)
{
    wh_tensor *const *in = call->in;
    if (in[0]->rank == 0 || in[1]->rank != 1 || !wh_may_be_same_shape(in[2], in[like]) ||
        !wh_may_equal(in[1]->shape[0], wh_size(in[0], -1)))
        return wh_fail(WH_ERR_VALUE, "shapes %s, %s and %s do not fit", WH_SHAPE(in[0]),
                       WH_SHAPE(in[1]), WH_SHAPE(in[2]));
    for (int i = 0; i < 3; i++)
        if (wh_kind_of(in[i]->dtype) != WH_KIND_FLOAT ||
            wh_compute_dtype(in[i]->dtype) != wh_compute_dtype(in[0]->dtype))
            return wh_fail(WH_ERR_TYPE, "the operands must be real and alike, not %s and %s",
                           wh_dtype_name(in[0]->dtype), wh_dtype_name(in[i]->dtype));
    return WH_OK;
}

static bool suits_kernel(const wh_call *call)
{
    const wh_tensor *x = call->in[0];
    return wh_elements(x) > 0 && wh_suits_teams(call->place, x, wh_size(x, -1));
}

static bool is_centered(const wh_call *call)
{
    return !(call->variant & WH_NORM_UNCENTERED);
}

static wh_tensor *row_means(wh_tensor *x)
{
    return wh_mean(x, 1, last_axis, true);
}

/* The rows with mean 0 and variance 1, and the factor that gave them that variance. The second
 * mean takes out the rounding of the first, which matters where a row varies little. */
static wh_tensor *standardized(const wh_call *call, wh_tensor **factor)
{
    wh_tensor *x = wh_widen(call->in[0]);
    for (int i = 0; is_centered(call) && i < 2; i++)
        x = WH_MAP(subtract, x, row_means(x));
    *factor = WH_MAP(rsqrt, wh_plus(row_means(WH_MAP(square, x)), wh_real_attr(call->attr, 0)));
    return WH_MAP(multiply, x, *factor);
}

/* The gradients in x, the weight and the bias, from operations that have gradients themselves. */
static wh_status gradients(const wh_call *call, wh_tensor *g, wh_tensor **grads)
{
    wh_tensor *factor = NULL;
    wh_tensor *unit = standardized(call, &factor);
    g = wh_widen(g);
    wh_tensor *weighted = WH_MAP(multiply, g, call->in[1]);
    wh_tensor *along = WH_MAP(multiply, unit, row_means(WH_MAP(multiply, weighted, unit)));
    if (is_centered(call))
        weighted = WH_MAP(subtract, weighted, row_means(weighted));
    grads[0] = WH_MAP(multiply, WH_MAP(subtract, weighted, along), factor);
    grads[1] = wh_sum_like(WH_MAP(multiply, g, unit), call->in[1]);
    if (is_centered(call) && !(grads[2] = wh_sum_like(g, call->in[1])))
        return wh_failure();
    return grads[0] && grads[1] ? WH_OK : wh_failure();
}

static wh_status infer_grad(wh_call *call)
{
    WH_TRY(check_operands(call, 0));
    for (int i = 0; i < 3; i++) {
        const wh_tensor *like = call->in[i > 0];
        wh_tensor_set_shape(call->out[i], wh_compute_dtype(like->dtype), like->rank, like->shape);
    }
    return WH_OK;
}

static wh_tensor *compose_grad(const wh_call *call)
{
    wh_tensor *grads[3] = {NULL};
    if (gradients(call, call->in[2], grads))
        return NULL;
    wh_tensor_share(call->out[1], grads[1]);
    wh_tensor_share(call->out[2], grads[2]);
    return grads[0];
}

/* Saved: `layer_norm_grad` | x, weight, g | as `layer_norm` | the gradients in x; the weight; the
 * bias */
WH_PRIMITIVE(layer_norm_grad, .inputs = 3, .attrs = 1, .extra_outputs = 2, .widened = WH_ALL,
             .infer = infer_grad, .kernel = WH_KERNEL_layer_norm, .variant = WH_NORM_BACKWARD,
             .accepts = suits_kernel, .compose = compose_grad);

WH_PRIVATE_PRIMITIVE(rms_norm_grad, .inputs = 3, .attrs = 1, .extra_outputs = 2,
                     .infer = infer_grad, .kernel = WH_KERNEL_layer_norm,
                     .variant = WH_NORM_UNCENTERED | WH_NORM_BACKWARD);

static wh_status infer_layer_norm(wh_call *call)
{
    WH_TRY(check_operands(call, 1));
    return wh_infer_same(call);
}

static wh_tensor *compose_layer_norm(const wh_call *call)
{
    wh_tensor *factor = NULL;
    wh_tensor *unit = standardized(call, &factor);
    WH_RETURN_FUSED(call->in[0],
                    wh_as_dtype(WH_MAP(add, WH_MAP(multiply, unit, call->in[1]), call->in[2]),
                                call->out[0]->dtype));
}

static wh_status layer_norm_grads(const wh_call *call, wh_tensor *g, unsigned needed,
                                  wh_tensor **grads)
{
    (void)needed;
    if (wh_is_grad_enabled())
        return gradients(call, g, grads);
    const wh_prim *prim = is_centered(call) ? &wh_prim_layer_norm_grad : &wh_prim_rms_norm_grad;
    wh_tensor *all[3];
    WH_TRY(wh_apply_all(&(wh_op){prim, WH_IN(call->in[0], call->in[1], g), call->attr, 1}, all));
    memcpy(grads, all, (size_t)call->in_count * sizeof(wh_tensor *));
    return WH_OK;
}

/* Saved: `layer_norm` | x, weight, bias | epsilon, as a float64's bits | x normalised along its
 * last axis */
WH_PRIMITIVE(layer_norm, .inputs = 3, .attrs = 1, .widened = WH_ALL, .infer = infer_layer_norm,
             .kernel = WH_KERNEL_layer_norm, .accepts = suits_kernel, .compose = compose_layer_norm,
             .grads = WH_ALL, .saves = {WH_0 | WH_1, WH_0 | WH_1, WH_0 | WH_1},
             .all_grads = layer_norm_grads);

static wh_status infer_rms_norm(wh_call *call)
{
    const wh_tensor *x = call->in[0];
    wh_tensor_set_shape(call->out[1], x->dtype, 1, &(int64_t){wh_extent(x, 0, x->rank - 1)});
    return wh_infer_same(call);
}

WH_PRIVATE_PRIMITIVE(rms_norm, .inputs = 2, .attrs = 1, .extra_outputs = 1, .infer = infer_rms_norm,
                     .kernel = WH_KERNEL_layer_norm, .variant = WH_NORM_UNCENTERED, .grads = WH_ALL,
                     .saves = {WH_ALL, WH_ALL}, .all_grads = layer_norm_grads);

bool wh_has_rms_kernel(const wh_tensor *rows)
{
    return !wh_current_program() && !wh_is_near(rows->place) &&
           wh_uses_kernel(rows->place, WH_KERNEL_layer_norm) && wh_elements(rows) > 0 &&
           wh_suits_teams(rows->place, rows, wh_size(rows, -1));
}

wh_status wh_run_rms_kernel(wh_tensor *rows, wh_tensor *weight, double epsilon, wh_tensor **results)
{
    if (!weight)
        weight = wh_broadcast(wh_as_dtype(wh_scalar_int(1), rows->dtype), 1,
                              &rows->shape[rows->rank - 1]);
    return wh_apply_all(WH_OP(rms_norm, WH_IN(rows, weight), WH_ATTR(wh_attr_of_real(epsilon))),
                        results);
}

/* A weight or a bias as a vector that computes as `x` does; `fill` stands for an absent one. */
static wh_tensor *as_vector(wh_tensor *given, const char *name, int fill, wh_tensor *x, int rank,
                            const int64_t *shape)
{
    int64_t size = wh_product(rank, shape);
    wh_dtype dtype = wh_compute_dtype(x->dtype);
    if (!given)
        return wh_broadcast(wh_as_dtype(wh_scalar_int(fill), dtype), 1, &size);
    if (wh_need_dense(given, name) || wh_need_real(given, name))
        return NULL;
    for (int d = 0; rank > 1 && given->rank == rank && d < rank; d++)
        if (!wh_may_equal(given->shape[d], shape[d]))
            return wh_fail_null(WH_ERR_VALUE, "%s of shape %s must be flat or have shape %s", name,
                                WH_SHAPE(given), wh_sizes_text(rank, shape).text);
    wh_tensor *vector = given->rank == 1 ? given : wh_flatten(given, 0, -1);
    if (vector && !wh_may_equal(vector->shape[0], size))
        return wh_fail_null(
            WH_ERR_VALUE, "%s of shape %s must have %" PRId64 " elements, as normalized_shape has",
            name, WH_SHAPE(given), size);
    return wh_as_dtype(vector, dtype);
}

static wh_tensor *layer_norm(wh_tensor *x, int rank, const int64_t *shape, wh_tensor *weight,
                             wh_tensor *bias, double epsilon)
{
    if (wh_need_dense(x, "x") || wh_need_list(rank, shape, "normalized_shape") ||
        wh_need_real(x, "x"))
        return NULL;
    if (!(epsilon >= 0))
        return wh_fail_null(WH_ERR_VALUE, "epsilon must be at least 0, not %g", epsilon);
    int64_t size = 1;
    bool fits = rank > 0 && rank <= x->rank;
    for (int d = 0; fits && d < rank; d++)
        fits = shape[d] >= 0 && wh_may_equal(shape[d], x->shape[x->rank - rank + d]) &&
               !__builtin_mul_overflow(size, shape[d], &size);
    if (!fits)
        return wh_fail_null(WH_ERR_VALUE,
                            "normalized_shape %s must be the last sizes of x, which has shape %s",
                            wh_sizes_text(rank, shape).text, WH_SHAPE(x));
    wh_tensor *rows = rank == 1 ? x : wh_flatten(x, -rank, -1);
    rows = wh_kind_of(x->dtype) == WH_KIND_FLOAT ? rows : wh_widen(rows);
    weight = rows ? as_vector(weight, "weight", 1, rows, rank, shape) : NULL;
    bias = weight ? as_vector(bias, "bias", 0, rows, rank, shape) : NULL;
    wh_tensor *y =
        WH_APPLY(layer_norm, WH_IN(rows, weight, bias), WH_ATTR(wh_attr_of_real(epsilon)));
    if (rank == 1)
        return y;
    /* The primitive sees only the sizes' product. A broadcast makes each run check them all. */
    if (!wh_shape_is_known(x))
        x = wh_broadcast_with(x, wh_broadcast(wh_scalar_int(0), rank, shape));
    return wh_reshape_like(y, x, 0);
}

wh_tensor *wh_layer_norm(wh_tensor *x, int rank, const int64_t *normalized_shape, wh_tensor *weight,
                         wh_tensor *bias, double epsilon)
{
    WH_OPERATION("layer_norm", layer_norm(x, rank, normalized_shape, weight, bias, epsilon));
}
