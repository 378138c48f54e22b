/* Attention on a graph: the scores, their softmax and the weighted sum as one primitive, whose
 * gradients find the scores again. */
#include "ops/graph/graph.h"
#include "tensor/fused.h"

#define OPERAND(name) (call->in[WH_AT_##name])
#define GIVEN(name) wh_is_given(OPERAND(name))
#define NEEDED(name) wh_in_set(needed, WH_AT_##name)

/* The shape of an operand with a row for each target, or each source. */
typedef struct {
    int64_t sizes[WH_MAX_RANK + 1];
} node_shape;

static node_shape shape_for(const wh_call *call, bool sources, int64_t width)
{
    const wh_tensor *structure = OPERAND(PATTERN);
    const int batch = structure->rank - 2;
    node_shape shape = {{0}};
    memcpy(shape.sizes, structure->shape, (size_t)batch * sizeof(int64_t));
    shape.sizes[batch] = structure->shape[batch + sources];
    shape.sizes[batch + 1] = wh_size(OPERAND(QUERY), -2);
    shape.sizes[batch + 2] = width;
    return shape;
}

static wh_status check_nodes(const wh_call *call, int operand, const char *name, bool sources,
                             int64_t width)
{
    return wh_check_operand(call->in[operand], name, OPERAND(QUERY),
                            sources ? "sources, heads, width" : "targets, heads, width",
                            OPERAND(QUERY)->rank, shape_for(call, sources, width).sizes);
}

static wh_status check_options(const wh_call *call)
{
    const int64_t score = call->attr[WH_AT_SCORE];
    if ((uint64_t)score > WH_SCORE_GATV2)
        return wh_fail(WH_ERR_VALUE, "there is no score %" PRId64, score);
    if (GIVEN(WEIGHT) != (score == WH_SCORE_GATV2))
        return wh_fail(WH_ERR_VALUE, "weight must be given for GATv2's score, and for no other");
    if (GIVEN(FEATURES) != GIVEN(FEATURE_WEIGHT))
        return wh_fail(WH_ERR_VALUE, "the edges' features and their weight must be given together");
    const int rank = OPERAND(PATTERN)->rank;
    if (rank < 2 || (rank > 2 && (score != WH_SCORE_DOT || GIVEN(FEATURES))))
        return wh_fail(WH_ERR_VALUE, "shape %s is not that of one graph",
                       WH_SHAPE(OPERAND(PATTERN)));
    static const char *const names[] = {"query", "key", "value"};
    for (int i = 0; i < 3; i++)
        if (call->in[WH_AT_QUERY + i]->rank != rank + 1)
            return wh_fail(WH_ERR_VALUE, "%s must have shape [nodes, heads, width], not %s",
                           names[i], WH_SHAPE(call->in[WH_AT_QUERY + i]));
    return WH_OK;
}

static wh_status check_operands(const wh_call *call)
{
    WH_TRY(check_options(call));
    const wh_tensor *query = OPERAND(QUERY);
    const int64_t score = call->attr[WH_AT_SCORE];
    const int64_t edges = OPERAND(PATTERN)->nnz;
    const int64_t heads = wh_size(query, -2);
    const int64_t width = score == WH_SCORE_ADDITIVE ? 1 : wh_size(query, -1);
    const int64_t features = GIVEN(FEATURES) ? OPERAND(FEATURE_WEIGHT)->shape[0] : 0;
    const bool alike = call->attr[WH_AT_SHARED] || (score == WH_SCORE_DOT && GIVEN(FEATURES));
    WH_TRY(check_nodes(call, WH_AT_QUERY, "query", false, width));
    WH_TRY(check_nodes(call, WH_AT_KEY, "key", true, width));
    WH_TRY(
        check_nodes(call, WH_AT_VALUE, "value", true, alike ? width : wh_size(OPERAND(VALUE), -1)));
    WH_TRY(wh_check_operand(OPERAND(WEIGHT), "weight", query, "heads, width", 2,
                            (int64_t[]){heads, width}));
    WH_TRY(wh_check_operand(OPERAND(FEATURE_WEIGHT), "the features' weight", query,
                            "features, heads, width", 3, (int64_t[]){features, heads, width}));
    WH_TRY(wh_check_operand(OPERAND(FEATURES), "the edges' features", query, "edges, features", 2,
                            (int64_t[]){edges, features}));
    const wh_tensor *keep = OPERAND(KEEP);
    if (GIVEN(KEEP) && (keep->dtype != WH_BOOL || keep->rank != 2 ||
                        !wh_shapes_may_equal(2, keep->shape, (int64_t[]){edges, heads})))
        return wh_fail(WH_ERR_VALUE, "a mask of shape %s does not fit", WH_SHAPE(keep));
    return WH_OK;
}

static bool suits_kernel(const wh_call *call)
{
    enum { WIDEST = 4 * WH_SHORT_SUM };
    const int64_t features = GIVEN(FEATURES) ? OPERAND(FEATURES)->shape[1] : 1;
    return wh_has_narrow_indices(OPERAND(PATTERN)) && wh_elements(OPERAND(QUERY)) > 0 &&
           wh_elements(OPERAND(VALUE)) > 0 && features > 0 && features <= WIDEST &&
           wh_max64(wh_size(OPERAND(KEY), -1), wh_size(OPERAND(VALUE), -1)) <= WIDEST;
}

static void shape_like(wh_tensor *out, const wh_tensor *like)
{
    wh_tensor_set_shape(out, like->dtype, like->rank, like->shape);
}

static wh_status infer_gradients(wh_call *call)
{
    WH_TRY(check_operands(call));
    if (!GIVEN(G) || (call->variant == WH_AT_FEATURES_GRADIENT && !GIVEN(FEATURES)))
        return wh_fail(WH_ERR_VALUE, "an operand of attention's gradient is absent");
    WH_TRY(check_nodes(call, WH_AT_G, "the gradient", false, wh_size(OPERAND(VALUE), -1)));
    if (call->variant == WH_AT_FEATURES_GRADIENT) {
        shape_like(call->out[0], OPERAND(FEATURES));
        return WH_OK;
    }
    for (int i = 0; i < 3; i++)
        shape_like(call->out[i], call->in[WH_AT_QUERY + i]);
    if (call->attr[WH_AT_SHARED])
        call->out[2]->shape[0] = 0;
    const int64_t features = GIVEN(FEATURES) ? OPERAND(FEATURE_WEIGHT)->shape[0] : 0;
    const wh_tensor *query = OPERAND(QUERY);
    wh_tensor_set_shape(
        call->out[3], query->dtype, 3,
        (int64_t[]){features < 0 || features == INT64_MAX ? WH_UNKNOWN : 1 + features,
                    wh_size(query, -2), wh_size(query, -1)});
    return WH_OK;
}

static wh_tensor *compose_gradients(const wh_call *call)
{
    wh_tensor *grads[WH_AT_OPERANDS] = {NULL};
    if (wh_composed_attention_grads(call, OPERAND(G), grads))
        return NULL;
    if (call->variant == WH_AT_FEATURES_GRADIENT)
        return grads[WH_AT_FEATURES];
    wh_tensor *parts[] = {
        GIVEN(WEIGHT) ? wh_unsqueeze(grads[WH_AT_WEIGHT], 0)
                      : wh_narrow(wh_zeros_view(call->out[3], call->out[3]->dtype), 0, 0, 1),
        grads[WH_AT_FEATURE_WEIGHT]};
    wh_tensor *weights = wh_concat(1 + GIVEN(FEATURES), parts, 0);
    wh_tensor *value = wh_narrow(grads[WH_AT_VALUE], 0, 0, call->out[2]->shape[0]);
    if (!weights || !value)
        return NULL;
    wh_tensor_share(call->out[1], grads[WH_AT_KEY]);
    wh_tensor_share(call->out[2], value);
    wh_tensor_share(call->out[3], weights);
    return grads[WH_AT_QUERY];
}

#define GRADIENT(id, which, extra)                                                                 \
    WH_PRIMITIVE(id, .inputs = WH_AT_OPERANDS, .attrs = WH_AT_ATTRS, .extra_outputs = (extra),     \
                 .patterns = WH_0, .variant = (which), .infer = infer_gradients,                   \
                 .kernel = WH_KERNEL_attend, .accepts = suits_kernel,                              \
                 .compose = compose_gradients)
/* Saved: `graph_attention_grad` | as `graph_attention`, with g for the bias | as
 * `graph_attention` | the gradients in the query; the key; the value, with no rows if it is the
 * key; the weight, and after it the features' weight */
GRADIENT(graph_attention_grad, WH_AT_GRADIENTS, 3);
/* Saved: `graph_attention_features_grad` | as `graph_attention_grad` | as `graph_attention` | the
 * gradient in the edges' features */
GRADIENT(graph_attention_features_grad, WH_AT_FEATURES_GRADIENT, 0);

static wh_status fused_grads(const wh_call *call, wh_tensor *g, unsigned needed, wh_tensor **grads)
{
    wh_tensor *in[WH_AT_OPERANDS];
    memcpy(in, call->in, sizeof in);
    in[WH_AT_G] = g;
    if (NEEDED(FEATURES))
        WH_TRY(wh_apply_all(
            WH_OP(graph_attention_features_grad, in, WH_AT_OPERANDS, call->attr, WH_AT_ATTRS),
            grads + WH_AT_FEATURES));
    if (!(needed & ~(1U << WH_AT_FEATURES | 1U << WH_AT_BIAS)))
        return WH_OK;
    wh_tensor *out[4];
    WH_TRY(wh_apply_all(WH_OP(graph_attention_grad, in, WH_AT_OPERANDS, call->attr, WH_AT_ATTRS),
                        out));
    memcpy(grads + WH_AT_QUERY, out, 3 * sizeof(wh_tensor *));
    grads[WH_AT_WEIGHT] = wh_item_at(out[3], 0);
    grads[WH_AT_FEATURE_WEIGHT] = wh_narrow(out[3], 0, 1, INT64_MAX);
    return grads[WH_AT_WEIGHT] && grads[WH_AT_FEATURE_WEIGHT] ? WH_OK : wh_failure();
}

static wh_status attention_grads(const wh_call *call, wh_tensor *g, unsigned needed,
                                 wh_tensor **grads)
{
    WH_TRY(wh_is_grad_enabled() ? wh_composed_attention_grads(call, g, grads)
                                : fused_grads(call, g, needed, grads));
    if (call->attr[WH_AT_SHARED])
        grads[WH_AT_VALUE] = NULL;
    if (NEEDED(BIAS) && !(grads[WH_AT_BIAS] = wh_sum_like(g, OPERAND(BIAS))))
        return wh_failure();
    return WH_OK;
}

static wh_status infer_attention(wh_call *call)
{
    WH_TRY(check_operands(call));
    const wh_tensor *query = OPERAND(QUERY);
    const int64_t width = wh_size(OPERAND(VALUE), -1);
    WH_TRY(wh_check_operand(OPERAND(BIAS), "bias", query, "heads, width", 2,
                            (int64_t[]){wh_size(query, -2), width}));
    shape_like(call->out[0], query);
    call->out[0]->shape[query->rank - 1] = width;
    return WH_OK;
}

static wh_tensor *compose_attention(const wh_call *call)
{
    wh_tensor *weights = NULL;
    return wh_composed_attention(call, &weights);
}

enum { ALL_BUT_BIAS = (1 << WH_AT_BIAS) - 1 };

/* Saved: `graph_attention` | P, query, key, value, weight, the edges' features, their weight,
 * dropout's mask, bias, with a number for each of the last five that is absent | score (0 dot, 1
 * additive, 2 GATv2), whether the value is the key, then as a float64's bits the negative slope and
 * dropout's scale | each row's sum of values, weighted by the softmax of its entries' scores */
WH_PRIMITIVE(graph_attention, .inputs = WH_AT_OPERANDS, .attrs = WH_AT_ATTRS, .patterns = WH_0,
             .infer = infer_attention, .kernel = WH_KERNEL_attend, .variant = WH_AT_RESULT,
             .accepts = suits_kernel, .compose = compose_attention,
             .grads = WH_ALL & ~(WH_0 | 1 << WH_AT_KEEP), .saves = {0, ALL_BUT_BIAS, ALL_BUT_BIAS},
             .all_grads = attention_grads);
