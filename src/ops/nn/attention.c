/* Attention over the entries of a sparse mask. */
#include "ops/graph/graph.h"

static wh_tensor *without_masked(wh_tensor *scores, wh_tensor *mask)
{
    return scores ? wh_filtered(scores, wh_broadcast_like(wh_broadcast_at(wh_cast(mask, WH_BOOL),
                                                                          scores->structure, 3),
                                                          scores->values))
                  : NULL;
}

/* The operands are the query, the key and the value. */
static wh_status check_operands(wh_tensor *const *operands)
{
    static const char *const names[] = {"query", "key", "value"};
    for (int i = 0; i < 3; i++) {
        WH_TRY(wh_need_dense(operands[i], names[i]));
        if (operands[i]->rank != 4 ||
            !wh_shapes_may_equal(2, operands[i]->shape, operands[0]->shape))
            return wh_fail(WH_ERR_VALUE,
                           "%s must have shape [batch, heads, length, width] like query %s, not %s",
                           names[i], WH_SHAPE(operands[0]), WH_SHAPE(operands[i]));
        WH_TRY(wh_need_same_dtype(operands[0], "query", operands[i], names[i]));
    }
    const int64_t *key = operands[1]->shape;
    if (!wh_may_equal(key[3], operands[0]->shape[3]) ||
        !wh_may_equal(key[2], operands[2]->shape[2]))
        return wh_fail(WH_ERR_VALUE,
                       "key of shape %s must be as wide as query %s and as long as value %s",
                       WH_SHAPE(operands[1]), WH_SHAPE(operands[0]), WH_SHAPE(operands[2]));
    return WH_OK;
}

static wh_status check_masks(const wh_tensor *query, const wh_tensor *key, const wh_tensor *mask,
                             const wh_tensor *key_padding_mask, const wh_tensor *attn_mask)
{
    WH_TRY(wh_need_sparse(mask, "sparse_mask"));
    int64_t scores[] = {query->shape[0] < 0 || query->shape[1] < 0 ? WH_UNKNOWN
                                                                   : wh_extent(query, 0, 2),
                        query->shape[2], key->shape[2]};
    const struct {
        const wh_tensor *mask;
        const char *name, *axes;
        int rank;
        const int64_t *shape;
    } wanted[] = {
        {mask, "sparse_mask", "batch * heads, queries, keys", 3 - (mask->rank == 2),
         scores + (mask->rank == 2)},
        {key_padding_mask, "key_padding_mask", "batch, keys", 2,
         (int64_t[]){query->shape[0], scores[2]}},
        {attn_mask, "attn_mask", "queries, keys", 2, scores + 1},
    };
    for (int i = 0; i < 3; i++) {
        const wh_tensor *m = wanted[i].mask;
        if (m &&
            (m->rank != wanted[i].rank || !wh_shapes_may_equal(m->rank, m->shape, wanted[i].shape)))
            return wh_fail(WH_ERR_VALUE, "%s of shape %s must be [%s] for query %s and key %s",
                           wanted[i].name, WH_SHAPE(m), wanted[i].axes, WH_SHAPE(query),
                           WH_SHAPE(key));
    }
    return WH_OK;
}

/* [batch * heads, length, 1, width] */
static wh_tensor *one_head_each(wh_tensor *x)
{
    return wh_unsqueeze(wh_flatten(wh_widen(x), 0, 1), 2);
}

static wh_tensor *attention(wh_tensor *query, wh_tensor *key, wh_tensor *value, wh_tensor *mask,
                            wh_tensor *key_padding_mask, wh_tensor *attn_mask)
{
    if (check_operands((wh_tensor *[]){query, key, value}) ||
        check_masks(query, key, mask, key_padding_mask, attn_mask))
        return NULL;
    wh_tensor *heads = wh_narrow(wh_narrow(wh_zeros_view(query, WH_BOOL), 2, 0, 1), 3, 0, 1);
    mask =
        wh_detach(mask->rank == 2 ? wh_sparse_expand(wh_all_sparse(mask), wh_flatten(heads, 0, 1))
                                  : wh_all_sparse(mask));
    if (key_padding_mask)
        mask = without_masked(
            mask,
            wh_flatten(WH_MAP(logical_or, wh_insert_axes(key_padding_mask, WH_AXIS(1) | WH_AXIS(2)),
                              heads),
                       0, 1));
    if (attn_mask)
        mask = without_masked(mask, attn_mask);
    wh_tensor *out = wh_attend(mask, one_head_each(query), one_head_each(key), one_head_each(value),
                               &(wh_graph_attention_options){WH_SCORE_DOT}, NULL);
    out = wh_reshape_like(
        out, wh_broadcast_with(wh_narrow(query, 3, 0, 1), wh_narrow(value, 2, 0, 1)), 0);
    return wh_kind_of(query->dtype) == WH_KIND_FLOAT ? wh_as_dtype(out, query->dtype) : out;
}

wh_tensor *wh_sparse_attention(wh_tensor *query, wh_tensor *key, wh_tensor *value,
                               wh_tensor *sparse_mask, wh_tensor *key_padding_mask,
                               wh_tensor *attn_mask)
{
    WH_OPERATION("attention",
                 attention(query, key, value, sparse_mask, key_padding_mask, attn_mask));
}
