/* A graph convolution in one primitive: the sparse product, the dense ones, the bias and ReLU. Its
 * gradient in the features is itself, on the transposed pattern. */
#include "engine/program.h"
#include "engine/tape.h"
#include "ops/graph/graph.h"
#include "tensor/fused.h"

extern const wh_prim wh_prim_aggregate;

#define OPERAND(name) (call->in[WH_AG_##name])
#define GIVEN(name) wh_is_given(OPERAND(name))
#define NEEDED(name) wh_in_set(needed, WH_AG_##name)

/* The rows that meet the root's weight, or are added as they are; perhaps absent. */
static wh_tensor *root_of(const wh_call *call)
{
    return GIVEN(ROOT) || !GIVEN(ROOT_WEIGHT) ? OPERAND(ROOT) : OPERAND(X);
}

static wh_status infer_aggregate(wh_call *call)
{
    const wh_tensor *structure = OPERAND(PATTERN);
    const wh_tensor *x = OPERAND(X);
    const bool transposed = call->attr[WH_AG_TRANSPOSED];
    if (structure->rank != 2 || x->rank != 2 || OPERAND(VALUES)->rank != 1)
        return wh_fail(WH_ERR_VALUE, "x must have shape [sources, features], not %s", WH_SHAPE(x));
    const int64_t targets = structure->shape[transposed];
    const int64_t width = wh_size(GIVEN(WEIGHT) ? OPERAND(WEIGHT) : x, -1);
    const wh_tensor *root = root_of(call);
    const int64_t root_width = GIVEN(ROOT_WEIGHT) ? wh_size(root, -1) : width;
    WH_TRY(wh_check_operand(x, "x", x, "sources, features", 2,
                            (int64_t[]){structure->shape[!transposed], x->shape[1]}));
    WH_TRY(wh_check_operand(OPERAND(VALUES), "the adjacency", x, "edges", 1, &structure->nnz));
    WH_TRY(wh_check_operand(OPERAND(WEIGHT), "weight", x, "features, width", 2,
                            (int64_t[]){x->shape[1], width}));
    WH_TRY(wh_check_operand(root, "root", x, "targets, features", 2,
                            (int64_t[]){targets, root_width}));
    WH_TRY(wh_check_operand(OPERAND(ROOT_WEIGHT), "root_weight", x, "features of root, width", 2,
                            (int64_t[]){root_width, width}));
    WH_TRY(wh_check_operand(OPERAND(BIAS), "bias", x, "width", 1, &width));
    wh_tensor_set_shape(call->out[0], x->dtype, 2, (int64_t[]){targets, width});
    wh_tensor_set_shape(call->out[1], x->dtype, 2,
                        (int64_t[]){call->attr[WH_AG_KEEPS_SUMS] ? targets : 0, x->shape[1]});
    return WH_OK;
}

static wh_tensor *times(wh_tensor *x, wh_tensor *weight)
{
    return weight && !wh_is_given(weight) ? x : wh_matmul(x, weight);
}

static wh_tensor *flipped(wh_tensor *weight)
{
    return wh_is_given(weight) ? wh_matrix_transpose(weight) : weight;
}

static wh_tensor *compose_aggregate(const wh_call *call)
{
    const bool transposed = call->attr[WH_AG_TRANSPOSED];
    const bool keeps = call->attr[WH_AG_KEEPS_SUMS];
    const bool first =
        keeps || !GIVEN(WEIGHT) ||
        wh_cost_of_aggregating_first(OPERAND(PATTERN), transposed, OPERAND(WEIGHT)) <= 1;
    wh_tensor *out =
        wh_pattern_times(OPERAND(PATTERN), OPERAND(VALUES),
                         first ? OPERAND(X) : times(OPERAND(X), OPERAND(WEIGHT)), transposed);
    wh_tensor *sums = keeps ? out : wh_full_like(call->out[1], wh_scalar_int(0), WH_AUTO);
    if (!out || !sums)
        return NULL;
    wh_tensor_share(call->out[1], sums);
    out = first ? times(out, OPERAND(WEIGHT)) : out;
    if (wh_is_given(root_of(call)))
        out = WH_MAP(add, out, times(root_of(call), OPERAND(ROOT_WEIGHT)));
    out = GIVEN(BIAS) ? WH_MAP(add, out, OPERAND(BIAS)) : out;
    return call->attr[WH_AG_RELU] ? WH_MAP(relu, out) : out;
}

/* The kernel wants rows of half a vector at least, and weights that stay in cache. */
static bool suits_kernel(const wh_call *call)
{
    enum { NARROWEST = 8, MOST_WEIGHTS = 1 << 18, FEWEST_ELEMENTS = 1 << 11 };
    const int64_t width = call->out[0]->shape[1];
    const int64_t depth = (GIVEN(WEIGHT) ? OPERAND(WEIGHT)->shape[0] : 0) +
                          (GIVEN(ROOT_WEIGHT) ? OPERAND(ROOT_WEIGHT)->shape[0] : 0);
    return wh_has_narrow_indices(OPERAND(PATTERN)) && wh_elements(OPERAND(X)) > 0 &&
           wh_elements(call->out[0]) >= FEWEST_ELEMENTS &&
           wh_min64(width, OPERAND(X)->shape[1]) >= NARROWEST && depth <= WH_SHORT_SUM &&
           depth <= MOST_WEIGHTS / width && (depth > 0 || GIVEN(ROOT) || GIVEN(BIAS));
}

static unsigned saved_for(const wh_op *call, int arg)
{
    const unsigned result = call->attr[WH_AG_RELU] ? WH_OUT : 0;
    switch (arg) {
    case WH_AG_VALUES:
        return result | WH_2 | WH_3;
    case WH_AG_X:
        return result | WH_1 | WH_3 | 1U << WH_AG_ROOT_WEIGHT;
    case WH_AG_WEIGHT:
        return result | WH_1 | WH_2 | WH_OUT_1;
    case WH_AG_ROOT:
        return result | 1U << WH_AG_ROOT_WEIGHT;
    case WH_AG_ROOT_WEIGHT:
        return result | (GIVEN(ROOT) ? WH_4 : WH_2);
    default:
        return result;
    }
}

/* The gradients in `x` and in the weight. The weight's needs the sparse product of one side: that
 * which the forward pass kept, or that of `g`, on the way to the gradient in `x`. */
static wh_status through_pattern(const wh_call *call, wh_tensor *g, unsigned needed,
                                 wh_tensor **grads)
{
    const bool back = !call->attr[WH_AG_TRANSPOSED];
    const bool kept = call->attr[WH_AG_KEEPS_SUMS] && !wh_is_grad_enabled();
    const bool wants_sums = NEEDED(WEIGHT) && !kept;
    const bool with_sums = wants_sums && NEEDED(X) && !wh_is_grad_enabled();
    wh_tensor *none = wh_scalar_int(0);
    wh_tensor *out[2] = {NULL};
    if (NEEDED(X)) {
        const bool own_root = GIVEN(ROOT_WEIGHT) && !GIVEN(ROOT);
        WH_TRY(
            wh_apply_all(WH_OP(aggregate,
                               WH_IN(OPERAND(PATTERN), OPERAND(VALUES), g, flipped(OPERAND(WEIGHT)),
                                     none, own_root ? flipped(OPERAND(ROOT_WEIGHT)) : none, none),
                               WH_ATTR(back, false, with_sums)),
                         out));
        grads[WH_AG_X] = out[0];
    }
    if (!NEEDED(WEIGHT))
        return WH_OK;
    if (wants_sums && !with_sums)
        out[1] = wh_pattern_times(OPERAND(PATTERN), OPERAND(VALUES), g, back);
    grads[WH_AG_WEIGHT] = kept ? wh_matmul(wh_matrix_transpose(call->out[1]), g)
                               : wh_matmul(wh_matrix_transpose(OPERAND(X)), out[1]);
    return grads[WH_AG_WEIGHT] ? WH_OK : wh_failure();
}

static wh_status aggregate_grads(const wh_call *call, wh_tensor *g, unsigned needed,
                                 wh_tensor **grads)
{
    if (call->attr[WH_AG_RELU])
        g = WH_MAP(where_positive, call->out[0], g, wh_scalar_int(0));
    WH_TRY(g ? through_pattern(call, g, needed, grads) : wh_failure());
    if (NEEDED(VALUES)) {
        wh_tensor *ends[] = {times(g, flipped(OPERAND(WEIGHT))), OPERAND(X)};
        const bool transposed = call->attr[WH_AG_TRANSPOSED];
        grads[WH_AG_VALUES] = WH_MAP(sddmm, OPERAND(PATTERN), ends[transposed], ends[!transposed]);
    }
    if (NEEDED(ROOT))
        grads[WH_AG_ROOT] = times(g, flipped(OPERAND(ROOT_WEIGHT)));
    if (NEEDED(ROOT_WEIGHT))
        grads[WH_AG_ROOT_WEIGHT] = wh_matmul(wh_matrix_transpose(root_of(call)), g);
    if (NEEDED(BIAS))
        grads[WH_AG_BIAS] = wh_sum_like(g, OPERAND(BIAS));
    for (int i = 0; i < WH_AG_OPERANDS; i++)
        if (wh_in_set(needed, i) && !grads[i])
            return wh_failure();
    return WH_OK;
}

/* Saved: `aggregate` | P, values, x, weight, root, root's weight, bias, with a number for each of
 * the last four that is absent; a root's weight without a root is for x | transposed, ReLU, keep |
 * the sparse matrix times x times the weight, plus the root times its weight, plus the bias; with
 * keep, the sparse matrix times x */
WH_PRIMITIVE(aggregate, .inputs = WH_AG_OPERANDS, .attrs = WH_AG_ATTRS, .extra_outputs = 1,
             .patterns = WH_0, .infer = infer_aggregate, .kernel = WH_KERNEL_aggregate,
             .accepts = suits_kernel, .compose = compose_aggregate, .grads = WH_ALL & ~WH_0,
             .saved_for = saved_for, .all_grads = aggregate_grads);

/* The sparse product is worth its memory if that of the result's gradient would cost much more. */
static bool keeps_sums(wh_tensor *const *in)
{
    if (!wh_is_grad_enabled() || wh_current_program() || in[WH_AG_WEIGHT]->rank != 2 ||
        !wh_needs_grad(in[WH_AG_WEIGHT]))
        return false;
    return wh_cost_of_aggregating_first(in[WH_AG_PATTERN], false, in[WH_AG_WEIGHT]) <= 0.75;
}

/* Sparse features meet their weight first. */
static wh_status make_dense(wh_tensor **x, wh_tensor **weight)
{
    if (!*x || !wh_is_sparse(*x))
        return WH_OK;
    *x = *weight ? wh_matmul(*x, *weight) : wh_to_dense(*x);
    *weight = NULL;
    return *x ? WH_OK : wh_failure();
}

static wh_tensor *aggregate(wh_tensor *adjacency, wh_tensor *x, wh_aggregate_options o)
{
    if (!x || wh_need_adjacency(adjacency) || wh_need_real(adjacency, "adjacency"))
        return NULL;
    if (o.root_weight && !o.root)
        return wh_fail_null(WH_ERR_VALUE, "root_weight of shape %s is given without a root",
                            WH_SHAPE(o.root_weight));
    if (make_dense(&x, &o.weight) || make_dense(&o.root, &o.root_weight))
        return NULL;
    wh_tensor *wide = wh_optional_operand(x, "x");
    if (!wide)
        return NULL;
    wh_tensor *in[] = {adjacency->structure,
                       wh_as_dtype(adjacency->values, wide->dtype),
                       wide,
                       wh_optional_operand(o.weight, "weight"),
                       wh_optional_operand(o.root == x && o.root_weight ? NULL : o.root, "root"),
                       wh_optional_operand(o.root_weight, "root_weight"),
                       wh_optional_operand(o.bias, "bias")};
    if (!in[WH_AG_WEIGHT])
        return NULL;
    wh_tensor *out =
        WH_APPLY(aggregate, in, WH_AG_OPERANDS, WH_ATTR(false, o.relu, keeps_sums(in)));
    return wh_kind_of(x->dtype) == WH_KIND_FLOAT ? wh_as_dtype(out, x->dtype) : out;
}

wh_tensor *wh_aggregate(wh_tensor *adjacency, wh_tensor *x, const wh_aggregate_options *options)
{
    WH_OPERATION("aggregate",
                 aggregate(adjacency, x, options ? *options : (wh_aggregate_options){NULL}));
}
