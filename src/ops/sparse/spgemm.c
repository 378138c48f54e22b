/* Sparse times sparse, C = A B, on coalesced patterns.
 *
 * The pattern of C comes first. Then one primitive serves the values and both gradients: over all
 * triples of entries (i, k), (k, j) and (i, j), it multiplies the values on two of the patterns and
 * adds into the third. Memory is O(entries): far more rows or columns than that are renumbered. */
#include "ops/pattern/steps.h"
#include "pattern/compact.h"

static wh_status check_factors(const wh_tensor *a, const wh_tensor *b)
{
    int rank = a->rank;
    WH_TRY(wh_need_coalesced(a));
    WH_TRY(wh_need_coalesced(b));
    if (rank < 2 || b->rank != rank || !wh_shapes_may_equal(rank - 2, a->shape, b->shape) ||
        !wh_may_equal(a->shape[rank - 1], b->shape[rank - 2]))
        return wh_fail(WH_ERR_VALUE,
                       "sparse x of shape %s and sparse y of shape %s cannot be multiplied",
                       WH_SHAPE(a), WH_SHAPE(b));
    return WH_OK;
}

static wh_status infer_product(wh_call *call)
{
    const wh_tensor *a = call->in[0];
    WH_TRY(check_factors(a, call->in[1]));
    wh_infer_moved(call, a->rank, a->shape, 0);
    call->out[0]->shape[a->rank - 1] = call->in[1]->shape[a->rank - 1];
    return WH_OK;
}

static wh_status run_product(const wh_call *call)
{
    wh_pattern *a = call->in[0]->pattern;
    wh_pattern *b = call->in[1]->pattern;
    return wh_pattern_bind(call->out[0], wh_is_hypersparse_product(a, b)
                                             ? wh_hypersparse_product(a, b)
                                             : wh_pattern_product(a, b));
}

/* Saved: `pattern_product` | A, B | | the pattern of their product */
WH_PRIMITIVE(pattern_product, .inputs = 2, .patterns = WH_ALL, .compressed = true,
             .infer = infer_product, .host = run_product);

static wh_status infer_spgemm(wh_call *call)
{
    wh_tensor *const *patterns = call->in + 2;
    const wh_tensor *c = patterns[2];
    int64_t target = call->attr[0];
    WH_TRY(check_factors(patterns[0], patterns[1]));
    WH_TRY(wh_need_coalesced(c));
    WH_TRY(wh_need_same_dtype(call->in[0], "x", call->in[1], "y"));
    if (target < 0 || target > 2 || call->in[0]->rank != 1 || call->in[1]->rank != 1 ||
        c->rank != patterns[0]->rank ||
        !wh_shapes_may_equal(c->rank - 1, c->shape, patterns[0]->shape) ||
        !wh_may_equal(c->shape[c->rank - 1], patterns[1]->shape[c->rank - 1]))
        return wh_fail(WH_ERR_VALUE, "shape %s is not that of the product", WH_SHAPE(c));
    WH_TRY(wh_check_entries(call->in[0], patterns[target == 0]));
    WH_TRY(wh_check_entries(call->in[1], patterns[target == 2 ? 1 : 2]));
    wh_tensor_set_shape(call->out[0], call->in[0]->dtype, 1, &patterns[target]->nnz);
    return WH_OK;
}

extern const wh_prim wh_prim_spgemm;

static wh_tensor *spgemm_grad(const wh_call *call, wh_tensor *g, int arg)
{
    int64_t target = call->attr[0];
    int64_t roles[] = {target == 0, target == 2 ? 1 : 2};
    wh_tensor *other = wh_conjugate(call->in[!arg]);
    bool g_first = target < roles[!arg];
    return WH_APPLY(
        spgemm,
        WH_IN(g_first ? g : other, g_first ? other : g, call->in[2], call->in[3], call->in[4]),
        WH_ATTR(roles[arg]));
}

static wh_status infer_compact(wh_call *call)
{
    for (int i = 0; i < 3; i++)
        wh_tensor_set_shape(call->out[i], WH_INT64, 0, NULL);
    return WH_OK;
}

static wh_status run_compact(const wh_call *call)
{
    wh_pattern *compact[3];
    WH_TRY(wh_compact_product(
        (wh_pattern *[]){call->in[0]->pattern, call->in[1]->pattern, call->in[2]->pattern},
        compact));
    for (int i = 0; i < 3; i++)
        wh_pattern_bind(call->out[i], compact[i]);
    return WH_OK;
}

WH_PRIVATE_PRIMITIVE(compact, .inputs = 3, .extra_outputs = 2, .patterns = WH_ALL,
                     .compressed = true, .infer = infer_compact, .host = run_compact);
WH_PRIVATE_PRIMITIVE(compact_spgemm, .inputs = 5, .attrs = 1, .patterns = WH_2 | WH_3 | WH_4,
                     .widened = WH_0 | WH_1, .infer = infer_spgemm, .kernel = WH_KERNEL_spgemm);

/* The kernel needs a word for each row and column. */
static bool has_few_lines(const wh_call *call)
{
    return !wh_is_hypersparse_product(call->in[2]->pattern, call->in[3]->pattern);
}

static wh_tensor *compose_compact(const wh_call *call)
{
    wh_tensor *in[] = {call->in[0], call->in[1], NULL, NULL, NULL};
    return wh_apply_all(WH_OP(compact, call->in + 2, 3, WH_NO_ATTR), in + 2)
               ? NULL
               : WH_APPLY(compact_spgemm, in, 5, call->attr, 1);
}

/* Saved: `spgemm` | u, v, A, B, C (patterns) | 0, 1 or 2 | over the triples of C = A B, the sums
 * on that pattern of u times v, which lie on the other two */
WH_PRIMITIVE(spgemm, .inputs = 5, .attrs = 1, .patterns = WH_2 | WH_3 | WH_4,
             .widened = WH_0 | WH_1, .infer = infer_spgemm, .kernel = WH_KERNEL_spgemm,
             .accepts = has_few_lines, .compose = compose_compact, .grads = WH_0 | WH_1,
             .saves = {WH_1, WH_0}, .grad = spgemm_grad);

wh_tensor *wh_spgemm(wh_tensor *x, wh_tensor *y)
{
    y = wh_all_sparse(y);
    x = wh_with_batch_of(wh_all_sparse(x), y);
    y = wh_with_batch_of(y, x);
    if (!x || !y)
        return NULL;
    wh_tensor *structure = WH_APPLY(pattern_product, WH_IN(x->structure, y->structure), WH_NO_ATTR);
    return wh_assemble(structure,
                       WH_APPLY(spgemm,
                                WH_IN(x->values, y->values, x->structure, y->structure, structure),
                                WH_ATTR(2)),
                       x);
}
