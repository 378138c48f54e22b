/* Attention on a graph and its gradients, from other operations: for devices, for higher
 * derivatives, and as the kernel's oracle. */
#include "ops/graph/graph.h"
#include "ops/math/formula.h"
#include "ops/pattern/steps.h"

#define OPERAND(name) (call->in[WH_AT_##name])
#define GIVEN(name) wh_is_given(OPERAND(name))

/* All have a row for each edge. A dot product without edge features needs only the weights. */
typedef struct {
    wh_tensor *targets, *sources;
    wh_tensor *shift;  /* the projected features */
    wh_tensor *sums;   /* what goes into leaky_relu */
    wh_tensor *shares; /* the softmax */
} edges;

static bool is_dot(const wh_call *call)
{
    return call->attr[WH_AT_SCORE] == WH_SCORE_DOT;
}

static wh_tensor *summed(wh_tensor *x)
{
    return wh_sum(x, 1, (int64_t[]){-1}, false);
}

static wh_tensor *weighted(wh_tensor *weights, wh_tensor *rows)
{
    return MUL(wh_unsqueeze(weights, -1), rows);
}

static wh_tensor *collected(wh_tensor *rows, wh_tensor *index, wh_tensor *like)
{
    return wh_put(wh_zeros_view(like, wh_dtype_of(like)), index, rows, WH_ROWS, WH_SUM);
}

static wh_tensor *dropped(const wh_call *call, wh_tensor *x)
{
    return GIVEN(KEEP) ? WH_MAP(keep_scaled, OPERAND(KEEP), x,
                                wh_scalar(wh_real_attr(call->attr, WH_AT_KEPT_SCALE)))
                       : x;
}

static wh_tensor *scaled(const wh_call *call, wh_tensor *x)
{
    wh_tensor *width = wh_axes_size(OPERAND(KEY), WH_AXIS(OPERAND(KEY)->rank - 1));
    return MUL(x, wh_rsqrt(wh_as_dtype(width, OPERAND(KEY)->dtype)));
}

/* `x` times the slope of leaky_relu at `sums`. */
static wh_tensor *sloped(const wh_call *call, wh_tensor *sums, wh_tensor *x)
{
    return WH_MAP(where_positive, sums, x,
                  MUL(x, wh_scalar(wh_real_attr(call->attr, WH_AT_SLOPE))));
}

/* Each edge's row of `by_target` times its shifted row of `by_source`. */
static wh_tensor *dots(const wh_call *call, const edges *e, wh_tensor *by_target,
                       wh_tensor *by_source)
{
    wh_tensor *plain = WH_MAP(sddmm, OPERAND(PATTERN), by_target, by_source);
    if (!is_dot(call) || !GIVEN(FEATURES))
        return plain;
    return ADD(plain, summed(MUL(wh_take(by_target, e->targets, WH_ROWS), e->shift)));
}

/* Each target's weighted sum of shifted rows of `by_source`. */
static wh_tensor *received(const wh_call *call, const edges *e, wh_tensor *weights,
                           wh_tensor *by_source)
{
    wh_tensor *plain = wh_pattern_times(OPERAND(PATTERN), weights, by_source, false);
    if (!is_dot(call) || !GIVEN(FEATURES))
        return plain;
    return ADD(plain, collected(weighted(weights, e->shift), e->targets, plain));
}

/* Each edge's end on the axis that `like` does not broadcast. The pattern remembers it, so a device
 * gets it once. */
static wh_tensor *end_along(const wh_call *call, wh_tensor *like)
{
    return WH_MAP(pattern_offsets, OPERAND(PATTERN), like);
}

static edges score_edges(const wh_call *call)
{
    edges e = {NULL};
    if (!is_dot(call) || GIVEN(FEATURES)) {
        e.targets = end_along(call, wh_unsqueeze(OPERAND(QUERY), 1));
        e.sources = end_along(call, wh_unsqueeze(OPERAND(KEY), 0));
    }
    if (GIVEN(FEATURES))
        e.shift =
            wh_reshape_like(wh_matmul(OPERAND(FEATURES), wh_flatten(OPERAND(FEATURE_WEIGHT), 1, 2)),
                            OPERAND(FEATURE_WEIGHT), 1);
    wh_tensor *scores = NULL;
    if (is_dot(call)) {
        scores = scaled(call, dots(call, &e, OPERAND(QUERY), OPERAND(KEY)));
    } else {
        e.sums = wh_take(OPERAND(KEY), e.sources, WH_ROWS);
        e.sums = ADD(wh_take(OPERAND(QUERY), e.targets, WH_ROWS),
                     GIVEN(FEATURES) ? ADD(e.sums, e.shift) : e.sums);
        scores = sloped(call, e.sums, e.sums);
        scores = summed(GIVEN(WEIGHT) ? MUL(scores, OPERAND(WEIGHT)) : scores);
    }
    e.shares = WH_MAP(row_softmax, scores, OPERAND(PATTERN));
    return e;
}

wh_tensor *wh_composed_attention(const wh_call *call, wh_tensor **weights)
{
    const edges e = score_edges(call);
    *weights = dropped(call, e.shares);
    wh_tensor *out = received(call, &e, *weights, OPERAND(VALUE));
    return GIVEN(BIAS) ? ADD(out, OPERAND(BIAS)) : out;
}

/* From the scores' gradient, sets those of what they read, and returns that of the shift. */
static wh_tensor *through_scores(const wh_call *call, const edges *e, wh_tensor *g,
                                 wh_tensor **grads)
{
    if (is_dot(call)) {
        g = scaled(call, g);
        grads[WH_AT_QUERY] = received(call, e, g, OPERAND(KEY));
        grads[WH_AT_KEY] = wh_pattern_times(OPERAND(PATTERN), g, OPERAND(QUERY), true);
        return GIVEN(FEATURES) ? weighted(g, wh_take(OPERAND(QUERY), e->targets, WH_ROWS)) : g;
    }
    g = sloped(call, e->sums, wh_unsqueeze(g, -1));
    if (GIVEN(WEIGHT)) {
        grads[WH_AT_WEIGHT] = wh_sum(MUL(g, e->sums), 1, (int64_t[]){0}, false);
        g = MUL(g, OPERAND(WEIGHT));
    }
    grads[WH_AT_QUERY] = collected(g, e->targets, OPERAND(QUERY));
    grads[WH_AT_KEY] = collected(g, e->sources, OPERAND(KEY));
    return g;
}

wh_status wh_composed_attention_grads(const wh_call *call, wh_tensor *g, wh_tensor **grads)
{
    const edges e = score_edges(call);
    wh_tensor *weights = dropped(call, e.shares);
    wh_tensor *pull = dropped(call, dots(call, &e, g, OPERAND(VALUE)));
    pull = WH_MAP(subtract, pull, WH_MAP(row_totals, MUL(pull, e.shares), OPERAND(PATTERN)));
    wh_tensor *shift = through_scores(call, &e, MUL(e.shares, pull), grads);
    grads[WH_AT_VALUE] = wh_pattern_times(OPERAND(PATTERN), weights, g, true);
    if (GIVEN(FEATURES)) {
        if (is_dot(call))
            shift = ADD(shift, weighted(weights, wh_take(g, e.targets, WH_ROWS)));
        shift = wh_flatten(shift, 1, 2);
        grads[WH_AT_FEATURES] =
            wh_matmul(shift, wh_matrix_transpose(wh_flatten(OPERAND(FEATURE_WEIGHT), 1, 2)));
        grads[WH_AT_FEATURE_WEIGHT] = wh_reshape_like(
            wh_matmul(wh_matrix_transpose(OPERAND(FEATURES)), shift), OPERAND(FEATURE_WEIGHT), 1);
    }
    if (call->attr[WH_AT_SHARED])
        grads[WH_AT_KEY] = ADD(grads[WH_AT_KEY], grads[WH_AT_VALUE]);
    for (int i = WH_AT_QUERY; i <= WH_AT_FEATURE_WEIGHT; i++)
        if (wh_is_given(call->in[i]) && !grads[i])
            return wh_failure();
    return WH_OK;
}
