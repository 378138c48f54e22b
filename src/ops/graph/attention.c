/* Attention's options, as operands of its primitive. */
#include "engine/program.h"
#include "ops/graph/graph.h"

extern const wh_prim wh_prim_graph_attention;

/* With this operand after the others, the value is yet to be projected. */
enum { VALUE_WEIGHT = WH_AT_OPERANDS };

static wh_tensor *projected(wh_tensor *x, wh_tensor *weight)
{
    return wh_reshape_like(wh_matmul(x, wh_flatten(weight, 1, 2)), weight, 1);
}

/* A call of `graph_attention`, whose operands go to `in`. */
static wh_call with_value(const wh_call *call, wh_tensor *value, wh_tensor **in)
{
    wh_call plain = *call;
    memcpy(in, call->in, WH_AT_OPERANDS * sizeof(wh_tensor *));
    in[WH_AT_VALUE] = value;
    plain.in = in;
    plain.in_count = WH_AT_OPERANDS;
    return plain;
}

static wh_status infer_projecting(wh_call *call)
{
    const wh_tensor *weight = call->in[VALUE_WEIGHT];
    wh_tensor *in[WH_AT_OPERANDS];
    wh_tensor *value = &(wh_tensor){0};
    wh_tensor_set_shape(value, weight->dtype, 3, weight->shape);
    value->shape[0] = call->in[WH_AT_VALUE]->shape[0];
    wh_call plain = with_value(call, value, in);
    return wh_prim_graph_attention.infer(&plain);
}

static wh_tensor *compose_projecting(const wh_call *call)
{
    wh_tensor *in[WH_AT_OPERANDS];
    with_value(call, projected(call->in[WH_AT_VALUE], call->in[VALUE_WEIGHT]), in);
    return WH_APPLY(graph_attention, in, WH_AT_OPERANDS, call->attr, WH_AT_ATTRS);
}

static wh_status projecting_grads(const wh_call *call, wh_tensor *g, unsigned needed,
                                  wh_tensor **grads)
{
    wh_tensor *x = call->in[WH_AT_VALUE];
    wh_tensor *weight = call->in[VALUE_WEIGHT];
    wh_tensor *in[WH_AT_OPERANDS];
    wh_scope scope = wh_scope_begin(); /* which frees the product before the next is made */
    const wh_call plain = with_value(call, projected(x, weight), in);
    WH_TRY(wh_leave_with(scope,
                         in[WH_AT_VALUE]
                             ? wh_prim_graph_attention.all_grads(&plain, g, needed, grads)
                             : wh_failure(),
                         WH_AT_OPERANDS, grads));
    const bool needs[] = {wh_in_set(needed, WH_AT_VALUE), wh_in_set(needed, VALUE_WEIGHT)};
    wh_tensor *rows = needs[0] || needs[1] ? wh_flatten(grads[WH_AT_VALUE], 1, 2) : NULL;
    if (needs[0] &&
        !(grads[WH_AT_VALUE] = wh_matmul(rows, wh_matrix_transpose(wh_flatten(weight, 1, 2)))))
        return wh_failure();
    if (needs[1] && !(grads[VALUE_WEIGHT] =
                          wh_reshape_like(wh_matmul(wh_matrix_transpose(x), rows), weight, 1)))
        return wh_failure();
    return WH_OK;
}

enum { ALL_BUT_BIAS = WH_ALL & ~(1 << WH_AT_BIAS) };

WH_PRIVATE_PRIMITIVE(projecting_attention, .inputs = WH_AT_OPERANDS + 1, .attrs = WH_AT_ATTRS,
                     .patterns = WH_0, .infer = infer_projecting, .compose = compose_projecting,
                     .grads = WH_ALL & ~(WH_0 | 1 << WH_AT_KEEP),
                     .saves = {0, ALL_BUT_BIAS, ALL_BUT_BIAS}, .all_grads = projecting_grads);

static wh_status check_projection(const wh_tensor *value, const wh_tensor *weight)
{
    if (value->rank != 2 || weight->rank != 3 || !wh_may_equal(value->shape[1], weight->shape[0]))
        return wh_fail(WH_ERR_VALUE,
                       "value of shape %s and value_weight of shape %s must be [sources, features] "
                       "and [features, heads, width]",
                       WH_SHAPE(value), WH_SHAPE(weight));
    return wh_need_same_dtype(value, "value", weight, "value_weight");
}

/* Whether the projected value is large, and cheap to make again. */
static bool is_worth_forgetting(const wh_tensor *value, const wh_tensor *weight)
{
    enum { LARGE = 1 << 22, MOST_FEATURES = 256 };
    return !wh_current_program() && !wh_is_sparse(value) && weight->shape[0] <= MOST_FEATURES &&
           value->shape[0] > LARGE / wh_max64(wh_extent(weight, 1, 3), 1);
}

/* A mask of [edges, heads], at the place of `query`. */
static wh_tensor *random_keep(wh_tensor *adjacency, wh_tensor *query, double p)
{
    wh_tensor *heads = wh_drop_axes(wh_narrow(wh_zeros_view(query, WH_BOOL), 2, 0, 1), WH_AXIS(2));
    return wh_random_keep(wh_zero_rows(heads, wh_axes_size(adjacency->values, WH_AXIS(0))), p);
}

/* The primitive or, for the weights too, its composition. */
static wh_tensor *run(const wh_op *op, wh_tensor **weights)
{
    if (!weights)
        return wh_apply(op);
    return wh_composed_attention(&(wh_call){.in = op->in, .attr = op->attr}, weights);
}

wh_tensor *wh_attend(wh_tensor *adjacency, wh_tensor *query, wh_tensor *key, wh_tensor *value,
                     const wh_graph_attention_options *o, wh_tensor **weights)
{
    const double p = o->dropout;
    if (!adjacency || !query || !key || !value)
        return NULL;
    if (!(p >= 0 && p <= 1))
        return wh_fail_null(WH_ERR_VALUE, "dropout must be from 0 to 1, not %g", p);
    if (o->value_weight && check_projection(value, o->value_weight))
        return NULL;
    const bool projects =
        o->value_weight && !weights && is_worth_forgetting(value, o->value_weight);
    if (o->value_weight && !projects && !(value = projected(value, o->value_weight)))
        return NULL;
    wh_tensor *wide_key = wh_optional_operand(key, "key");
    wh_tensor *none = wh_scalar_int(0);
    wh_tensor *in[] = {adjacency->structure,
                       wh_optional_operand(query, "query"),
                       wide_key,
                       value == key ? wide_key : wh_optional_operand(value, "value"),
                       wh_optional_operand(o->weight, "weight"),
                       wh_optional_operand(o->edge_features, "the edges' features"),
                       wh_optional_operand(o->feature_weight, "the features' weight"),
                       none,
                       wh_optional_operand(o->bias, "bias"),
                       projects ? wh_optional_operand(o->value_weight, "value_weight") : none};
    const wh_op *op = &(wh_op){projects ? &wh_prim_projecting_attention : &wh_prim_graph_attention,
                               in, WH_AT_OPERANDS + projects,
                               WH_ATTR(o->score, value == key, wh_attr_of_real(o->negative_slope),
                                       wh_attr_of_real(p < 1 ? 1 / (1 - p) : 0))};
    if (wh_infer(op, &(wh_tensor){0}))
        return NULL;
    in[WH_AT_KEEP] = p > 0 ? random_keep(adjacency, query, p) : none;
    wh_tensor *out = in[WH_AT_KEEP] ? run(op, weights) : NULL;
    if (out && p > 0 && wh_current_program()) {
        wh_tensor *undropped = NULL;
        in[WH_AT_KEEP] = none;
        out = wh_if_training(out, run(op, weights ? &undropped : NULL));
        if (weights)
            *weights = wh_if_training(*weights, undropped);
    }
    if (wh_kind_of(value->dtype) != WH_KIND_FLOAT)
        return out;
    if (weights)
        *weights = wh_as_dtype(*weights, value->dtype);
    return wh_as_dtype(out, value->dtype);
}

static wh_tensor *attention(wh_tensor *adjacency, wh_tensor *const *operands,
                            const wh_graph_attention_options *options, wh_tensor **weights)
{
    return wh_need_adjacency(adjacency)
               ? NULL
               : wh_attend(adjacency, operands[0], operands[1], operands[2],
                           options ? options : &(wh_graph_attention_options){WH_SCORE_DOT},
                           weights);
}

wh_tensor *wh_graph_attention(wh_tensor *adjacency, wh_tensor *query, wh_tensor *key,
                              wh_tensor *value, const wh_graph_attention_options *options)
{
    WH_OPERATION("attention",
                 attention(adjacency, (wh_tensor *[]){query, key, value}, options, NULL));
}

wh_status wh_graph_attention_weights(wh_tensor *adjacency, wh_tensor *query, wh_tensor *key,
                                     wh_tensor *value, const wh_graph_attention_options *options,
                                     wh_tensor *results[2])
{
    WH_TRY(wh_need_list(2, results, "results"));
    results[1] = NULL;
    wh_scope scope = wh_enter("attention");
    results[0] = attention(adjacency, (wh_tensor *[]){query, key, value}, options, results + 1);
    return wh_leave_with(scope, results[0] && results[1] ? WH_OK : wh_failure(), 2, results);
}
