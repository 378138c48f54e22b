/* Each user's best items. The composition scores a block of users at a time. */
#include "ops/pattern/steps.h"
#include "tensor/fused.h"

#include <float.h>
#include <math.h>

enum { USERS, ITEMS, EXCLUDED };

static wh_status infer_top(wh_call *call)
{
    if (call->in_count < 2 || call->in_count > 3)
        return wh_fail(WH_ERR_VALUE, "top_items cannot take %d operands", call->in_count);
    const wh_tensor *users = call->in[USERS];
    const wh_tensor *items = call->in[ITEMS];
    if (users->rank != 2 || items->rank != 2 || !wh_may_equal(users->shape[1], items->shape[1]))
        return wh_fail(WH_ERR_VALUE,
                       "users and items must be matrices of one width, but have shapes %s and %s",
                       WH_SHAPE(users), WH_SHAPE(items));
    WH_TRY(wh_need_same_dtype(users, "users", items, "items"));
    if (wh_kind_of(users->dtype) != WH_KIND_FLOAT)
        return wh_fail(WH_ERR_TYPE, "users and items must be floating, not %s",
                       wh_dtype_name(users->dtype));
    if (call->attr[0] < 0 || call->attr[0] > INT32_MAX)
        return wh_fail(WH_ERR_VALUE, "k must be from 0 to below 2^31, not %" PRId64, call->attr[0]);
    if (call->in_count > EXCLUDED) {
        const wh_tensor *excluded = call->in[EXCLUDED];
        const int64_t shape[] = {users->shape[0], items->shape[0]};
        if (excluded->rank != 2 || !wh_shapes_may_equal(2, excluded->shape, shape))
            return wh_fail(WH_ERR_VALUE, "exclude must have shape [users, items], %s, not %s",
                           wh_sizes_text(2, shape).text, WH_SHAPE(excluded));
        WH_TRY(wh_need_coalesced(excluded));
    }
    const int64_t shape[] = {users->shape[0], call->attr[0]};
    wh_tensor_set_shape(call->out[0], users->dtype, 2, shape);
    wh_tensor_set_shape(call->out[1], WH_INT64, 2, shape);
    return WH_OK;
}

static bool has_short_sums(const wh_call *call)
{
    return call->in[USERS]->shape[1] <= WH_SHORT_SUM;
}

typedef struct {
    wh_tensor *users, *items; /* the items are columns */
    const wh_csr *excluded;   /* or NULL */
    wh_tensor *positions;     /* its entries' row-major offsets */
    wh_tensor *scores, *ids;
} ranking;

/* For the ranking, -inf is kept for the items that are left out. */
static wh_status rank_block(const ranking *r, int64_t begin, int64_t end)
{
    const int64_t count = r->items->shape[1];
    const int64_t k = wh_min64(r->ids->shape[1], count);
    const wh_addressing in_rows = {.axis = 1, .along = true};
    wh_tensor *nothing = wh_as_dtype(wh_scalar(-INFINITY), r->items->dtype);
    wh_tensor *scores = wh_matmul(wh_narrow(r->users, 0, begin, end), r->items);
    wh_tensor *keys =
        WH_MAP(maximum, scores, wh_scalar(r->items->dtype == WH_FLOAT32 ? -FLT_MAX : -DBL_MAX));
    if (r->excluded) {
        const int64_t *starts = r->excluded->starts;
        wh_tensor *at = WH_MAP(subtract, wh_narrow(r->positions, 0, starts[begin], starts[end]),
                               wh_scalar_int(begin * count));
        keys = wh_put(wh_flatten(keys, 0, 1), at, nothing, WH_ROWS, WH_REPLACE);
        keys = wh_reshape_like(keys, scores, 0);
    }
    wh_tensor *best = wh_argtopk(keys, k, 1, true);
    wh_tensor *absent = WH_MAP(equal, wh_take(keys, best, in_rows), nothing);
    WH_TRY(wh_assign(wh_narrow(wh_narrow(r->scores, 0, begin, end), 1, 0, k),
                     WH_MAP(where, absent, nothing, wh_take(scores, best, in_rows))));
    return wh_assign(wh_narrow(wh_narrow(r->ids, 0, begin, end), 1, 0, k),
                     WH_MAP(where, absent, wh_scalar_int(-1), best));
}

static wh_tensor *compose_top(const wh_call *call)
{
    enum { BLOCK_SCORES = 1 << 21 };
    const int64_t *shape = call->out[0]->shape;
    const int64_t count = call->in[ITEMS]->shape[0];
    const wh_dtype dtype = wh_compute_dtype(call->out[0]->dtype);
    ranking r = {.users = wh_widen(call->in[USERS]),
                 .items = wh_matrix_transpose(wh_widen(call->in[ITEMS])),
                 .scores = wh_full(wh_scalar(-INFINITY), dtype, 2, shape),
                 .ids = wh_full(wh_scalar_int(-1), WH_INT64, 2, shape)};
    if (!r.users || !r.items || !r.scores || !r.ids)
        return NULL;
    if (call->in_count > EXCLUDED) {
        wh_tensor *ends = WH_APPLY(pattern_indices, WH_IN(call->in[EXCLUDED]), WH_ATTR(WH_INT64));
        r.positions = WH_MAP(add, WH_MAP(multiply, wh_item_at(ends, 0), wh_scalar_int(count)),
                             wh_item_at(ends, 1));
        if (!r.positions || !(r.excluded = wh_pattern_csr(call->in[EXCLUDED]->pattern, false)))
            return NULL;
    }
    const int64_t block = BLOCK_SCORES / (count + 1) + 1;
    for (int64_t begin = 0; count > 0 && shape[1] > 0 && begin < shape[0]; begin += block) {
        wh_scope scope = wh_scope_begin();
        if (wh_leave(scope, rank_block(&r, begin, wh_min64(begin + block, shape[0]))))
            return NULL;
    }
    wh_tensor_share(call->out[1], r.ids);
    return wh_as_dtype(r.scores, call->out[0]->dtype);
}

/* Saved: `top_items` | users, items, and perhaps a coalesced P of pairs to leave out | k | each
 * user's k largest products with an item, then -inf; those items, then -1 */
WH_PRIMITIVE(top_items, .inputs = WH_ANY, .attrs = 1, .extra_outputs = 1, .patterns = WH_2,
             .widened = WH_0 | WH_1, .infer = infer_top, .kernel = WH_KERNEL_top_items,
             .accepts = has_short_sums, .compose = compose_top);

static wh_status top_k_items(wh_tensor *users, wh_tensor *items, int64_t k, wh_tensor *exclude,
                             wh_tensor **results)
{
    WH_TRY(wh_need_dense(users, "users"));
    WH_TRY(wh_need_dense(items, "items"));
    wh_tensor *in[] = {wh_detach(users), wh_detach(items), NULL};
    if (exclude) {
        WH_TRY(wh_need_sparse(exclude, "exclude"));
        wh_tensor *pairs = wh_with_sparse_rank(exclude, exclude->rank);
        in[EXCLUDED] = pairs ? wh_coalesced_pattern(pairs->structure, NULL) : NULL;
    }
    return wh_apply_all(WH_OP(top_items, in, exclude ? 3 : 2, WH_ATTR(k)), results);
}

wh_status wh_top_k_items(wh_tensor *users, wh_tensor *items, int64_t k, wh_tensor *exclude,
                         wh_tensor *results[2])
{
    WH_OPERATION_INTO("top_k_items", 2, results, top_k_items(users, items, k, exclude, results));
}
