/* Two patterns that broadcast with each other. No step here lists the copies that broadcasting
 * would make of an entry, unless the result stores them. */
#include "ops/pattern/steps.h"

static wh_status infer_fold(wh_call *call)
{
    const wh_tensor *structure = call->in[0];
    const wh_tensor *like = call->in[1];
    if (like->rank != structure->rank || !wh_broadcasts_to(like, like->rank, structure->shape))
        return wh_fail(WH_ERR_VALUE, "shape %s does not broadcast to %s", WH_SHAPE(like),
                       WH_SHAPE(structure));
    wh_infer_pattern(call, like->rank, like->shape, structure->nnz, false);
    return WH_OK;
}

static wh_pattern *folded(wh_pattern *p, const int64_t *shape)
{
    int64_t axes[WH_MAX_RANK];
    bool same = true;
    for (int d = 0; d < p->rank; d++) {
        axes[d] = shape[d] == p->shape[d] ? d : -1;
        same &= axes[d] == d;
    }
    return same ? wh_object_retain(p) : wh_pattern_on_axes(p, p->rank, axes, shape);
}

static wh_status run_fold(const wh_call *call)
{
    return wh_pattern_bind(call->out[0], folded(call->in[0]->pattern, call->in[1]->shape));
}

/* Saved: `pattern_fold` | P, P | | the first's entries in the second's shape, at 0 on each axis
 * where that has size 1 */
WH_PRIMITIVE(pattern_fold, .inputs = 2, .patterns = WH_ALL, .compressed = true, .infer = infer_fold,
             .host = run_fold);

static wh_status infer_join(wh_call *call)
{
    const wh_tensor *a = call->in[0];
    const wh_tensor *b = call->in[1];
    WH_TRY(wh_need_coalesced(a));
    WH_TRY(wh_need_coalesced(b));
    wh_infer_moved(call, a->rank, a->shape, 0);
    if (a->rank != b->rank ||
        !wh_broadcast_shape(&call->out[0]->rank, call->out[0]->shape, b->rank, b->shape))
        return wh_fail(WH_ERR_VALUE, "shapes %s and %s do not broadcast", WH_SHAPE(a), WH_SHAPE(b));
    return WH_OK;
}

/* A pattern's entries, bucketed by their coordinates on the axes that both patterns share. */
typedef struct {
    const wh_pattern *whole;
    wh_pattern *keys;          /* the distinct coordinates, sorted; owned */
    int64_t *starts, *entries; /* as in CSR, with a row for each key */
} buckets;

static wh_status fill_buckets(buckets *b, wh_pattern *p, const int64_t *shared)
{
    wh_pattern *q = folded(p, shared);
    const wh_groups *groups = q ? wh_pattern_groups(q) : NULL;
    if (groups) {
        b->whole = p;
        b->keys = wh_object_retain(q->coalesced ? q : groups->coalesced);
        b->starts = wh_scratch(b->keys->nnz + 2 + p->nnz, sizeof(int64_t));
    }
    if (b->starts) {
        const int64_t *key = wh_data(groups->group);
        b->entries = b->starts + b->keys->nnz + 2;
        memset(b->starts, 0, (size_t)(b->keys->nnz + 2) * sizeof(int64_t));
        for (int64_t e = 0; e < p->nnz; e++)
            b->starts[key[e] + 2]++;
        for (int64_t k = 0; k < b->keys->nnz; k++)
            b->starts[k + 2] += b->starts[k + 1];
        for (int64_t e = 0; e < p->nnz; e++)
            b->entries[b->starts[key[e] + 1]++] = e;
    }
    wh_object_release(q);
    return b->starts ? wh_pattern_need_axes(b->keys) : wh_failure();
}

/* Pairs each entry in bucket `i` of `a` with each in bucket `j` of `b`, from entry `k` of `q` on.
 * Where a size is 1 the coordinate is 0, so the larger of the two is the pair's. */
static void list_pairs(const buckets *a, int64_t i, const buckets *b, int64_t j, wh_pattern *q,
                       int64_t k)
{
    for (int64_t s = a->starts[i]; s < a->starts[i + 1]; s++)
        for (int64_t t = b->starts[j]; t < b->starts[j + 1]; t++, k++)
            for (int d = 0; d < q->rank; d++)
                q->axes[d][k] =
                    wh_max64(a->whole->axes[d][a->entries[s]], b->whole->axes[d][b->entries[t]]);
}

/* Lists, or with a NULL `q` only counts, the pairs with equal keys. Negative if that overflows. */
static int64_t match_buckets(const buckets *a, const buckets *b, wh_pattern *q)
{
    int64_t count = 0;
    for (int64_t i = 0, j = 0; i < a->keys->nnz && j < b->keys->nnz;) {
        int order = wh_compare_entries(a->keys, i, b->keys, j, a->keys->rank);
        if (order == 0) {
            int64_t pairs = wh_product(
                2, (int64_t[]){a->starts[i + 1] - a->starts[i], b->starts[j + 1] - b->starts[j]});
            if (q)
                list_pairs(a, i, b, j, q, count);
            if (pairs < 0 || __builtin_add_overflow(count, pairs, &count))
                return -1;
        }
        i += order <= 0;
        j += order >= 0;
    }
    return count;
}

static wh_status join(const wh_call *call, buckets *sides)
{
    wh_tensor *out = call->out[0];
    int64_t shared[WH_MAX_RANK] = {0};
    for (int d = 0; d < out->rank; d++)
        shared[d] = call->in[0]->shape[d] == call->in[1]->shape[d] ? out->shape[d] : 1;
    for (int i = 0; i < 2; i++)
        WH_TRY(fill_buckets(&sides[i], call->in[i]->pattern, shared));
    int64_t count = match_buckets(&sides[0], &sides[1], NULL);
    if (count < 0)
        return wh_fail(WH_ERR_MEMORY, "a result of shape %s would have too many entries",
                       WH_SHAPE(out));
    /* If the result has the same entries as an operand, that operand is reused with its caches. */
    for (int i = 0; i < 2; i++)
        if (wh_same_shape(call->in[i], out) && count == call->in[i]->nnz)
            return wh_pattern_bind(out, wh_object_retain(call->in[i]->pattern));
    wh_pattern *q = wh_pattern_new(out->rank, out->shape, count);
    if (!q)
        return wh_failure();
    match_buckets(&sides[0], &sides[1], q);
    wh_pattern_seal(q);
    if (q->coalesced)
        return wh_pattern_bind(out, q);
    const wh_duplicates *sorted = wh_pattern_duplicates(q);
    wh_status status = wh_pattern_bind(out, sorted ? wh_object_retain(sorted->coalesced) : NULL);
    wh_object_release(q);
    return status;
}

static wh_status run_join(const wh_call *call)
{
    buckets sides[2] = {{NULL}, {NULL}};
    wh_scope scope = wh_scope_begin();
    wh_status status = join(call, sides);
    wh_object_release(sides[0].keys);
    wh_object_release(sides[1].keys);
    return wh_leave(scope, status);
}

/* Saved: `pattern_join` | P, P | | the positions that both store once they are broadcast */
WH_PRIMITIVE(pattern_join, .inputs = 2, .patterns = WH_ALL, .infer = infer_join, .host = run_join);
