/* Scaled dot-product attention over all the keys. */
#include "ops/ops.h"

#include <math.h>

/* The operands are the query, the key and the value. */
static wh_status check_operands(wh_tensor *const *in)
{
    static const char *const names[] = {"query", "key", "value"};
    for (int i = 0; i < 3; i++) {
        WH_TRY(wh_need_dense(in[i], names[i]));
        WH_TRY(wh_need_same_dtype(in[0], "query", in[i], names[i]));
        if (in[i]->rank != 4)
            return wh_fail(WH_ERR_VALUE, "%s must be [batch, heads, length, width], not %s",
                           names[i], WH_SHAPE(in[i]));
        int64_t heads = in[i]->shape[1];
        if (!wh_may_equal(heads, in[0]->shape[1]) && (heads == 0 || in[0]->shape[1] % heads))
            return wh_fail(WH_ERR_VALUE,
                           "the %" PRId64 " heads of %s must divide the %" PRId64 " of query",
                           heads, names[i], in[0]->shape[1]);
    }
    if (wh_kind_of(in[0]->dtype) != WH_KIND_FLOAT)
        return wh_fail(WH_ERR_TYPE, "query must be real floats, not %s",
                       wh_dtype_name(in[0]->dtype));
    if (!wh_may_equal(in[1]->shape[3], in[0]->shape[3]) ||
        !wh_may_equal(in[1]->shape[2], in[2]->shape[2]))
        return wh_fail(WH_ERR_VALUE,
                       "key must be as wide as query and as long as value, but as [batch, heads, "
                       "length, width] query is %s, key %s and value %s",
                       WH_SHAPE(in[0]), WH_SHAPE(in[1]), WH_SHAPE(in[2]));
    return WH_OK;
}

/* `x` widened, with each head repeated so that there are as many as `query` has. */
static wh_tensor *for_each_head(wh_tensor *x, const wh_tensor *query)
{
    if (x->shape[1] == 1 || wh_may_equal(x->shape[1], query->shape[1]))
        return wh_widen(x);
    int64_t shape[] = {-1, -1, query->shape[1] / x->shape[1], -1, -1};
    return wh_flatten(wh_broadcast(wh_unsqueeze(wh_widen(x), 2), 5, shape), 1, 2);
}

static wh_tensor *masked(wh_tensor *scores, wh_tensor *mask, bool finite)
{
    if (!scores || wh_need_dense(mask, "attn_mask") || wh_need_real(mask, "attn_mask"))
        return NULL;
    if (!wh_broadcasts_to(mask, 4, scores->shape))
        return wh_fail_null(WH_ERR_VALUE,
                            "attn_mask of shape %s must broadcast to [batch, heads, queries, "
                            "keys], which is %s",
                            WH_SHAPE(mask), WH_SHAPE(scores));
    if (wh_kind_of(mask->dtype) == WH_KIND_FLOAT)
        return WH_MAP(add, scores, wh_as_dtype(mask, scores->dtype));
    if (!finite)
        return WH_MAP(where, wh_as_dtype(mask, WH_BOOL), scores, wh_scalar(-INFINITY));
    wh_tensor *absent = WH_MAP(subtract, wh_as_dtype(mask, scores->dtype), wh_scalar_int(1));
    return WH_MAP(add, scores, WH_MAP(multiply, absent, wh_scalar(1e9)));
}

static wh_tensor *causal(wh_tensor *scores)
{
    wh_tensor *queries = wh_unsqueeze(wh_iota(wh_axes_size(scores, WH_AXIS(2)), scores), 1);
    wh_tensor *keys = wh_iota(wh_axes_size(scores, WH_AXIS(3)), scores);
    return WH_MAP(where, WH_MAP(less_equal, keys, queries), scores, wh_scalar(-INFINITY));
}

static wh_tensor *weights_of(wh_tensor *query, wh_tensor *key, const wh_attention_options *options)
{
    wh_tensor *scale = options->has_scale
                           ? wh_scalar(options->scale)
                           : wh_rsqrt(wh_as_dtype(wh_axes_size(query, WH_AXIS(3)), WH_FLOAT64));
    wh_tensor *scaled = WH_MAP(multiply, wh_widen(query), scale);
    wh_tensor *scores = wh_matmul(scaled, wh_matrix_transpose(for_each_head(key, query)));
    scores = options->mask ? masked(scores, options->mask, options->finite) : scores;
    scores = scores && options->causal ? causal(scores) : scores;
    wh_tensor *weights = wh_softmax(scores, -1);
    return options->dropout != 0 ? wh_dropout(weights, options->dropout) : weights;
}

static wh_status attention(wh_tensor *const *in, const wh_attention_options *options,
                           wh_tensor **results)
{
    WH_TRY(check_operands(in));
    wh_scope scope = wh_scope_begin();
    wh_tensor *weights = wh_scope_end(scope, weights_of(in[0], in[1], options));
    results[0] = wh_as_dtype(wh_matmul(weights, for_each_head(in[2], in[0])), in[0]->dtype);
    results[1] = wh_as_dtype(weights, in[0]->dtype);
    return results[0] && results[1] ? WH_OK : wh_failure();
}

wh_status wh_attention(wh_tensor *query, wh_tensor *key, wh_tensor *value,
                       const wh_attention_options *options, wh_tensor *results[2])
{
    static const wh_attention_options plain;
    wh_tensor *in[] = {query, key, value};
    WH_OPERATION_INTO("attention", 2, results, attention(in, options ? options : &plain, results));
}
