/* Sampling neighbours, and renumbering the nodes of the sample. */
#include "base/alloc.h"
#include "base/sort.h"
#include "ops/geometric/weight_trees.h"
#include "ops/ops.h"
#include "tensor/random.h"

#include <math.h>

typedef struct {
    uint64_t key, counter;
} stream;

static double next_fraction(stream *s)
{
    uint32_t low = (uint32_t)s->counter;
    uint32_t high = (uint32_t)(s->counter++ >> 32);
    wh_threefry(s->key, &low, &high, 1);
    return ((double)(((uint64_t)high << 32 | low) >> 12) + 0.5) * 0x1p-52;
}

static int64_t at(const wh_tensor *x, int64_t i)
{
    return wh_index_at(wh_data(x), x->dtype == WH_INT64, i);
}

/* The operands are each node's first edge and the one past its last, the list of all edges, of
 * which only the length counts, and perhaps their real weights. The results are the chosen
 * edges and their number for each node. */
static wh_status infer_sample(wh_call *call)
{
    if (call->in_count != 3 && call->in_count != 4)
        return wh_fail(WH_ERR_VALUE, "sampling takes 3 or 4 operands");
    for (int i = 0; i < 3; i++)
        WH_TRY(wh_need_index(call->in[i], 1, i < 2 ? "colptr" : "row"));
    const wh_tensor *weights = call->in[call->in_count - 1];
    if (!wh_may_equal(call->in[0]->shape[0], call->in[1]->shape[0]) || weights->rank != 1 ||
        !wh_may_equal(weights->shape[0], call->in[2]->shape[0]) ||
        (call->in_count == 4 && wh_kind_of(weights->dtype) == WH_KIND_COMPLEX))
        return wh_fail(WH_ERR_VALUE, "edge_weight of shape %s must match row of shape %s",
                       WH_SHAPE(weights), WH_SHAPE(call->in[2]));
    wh_tensor_set_shape(call->out[0], WH_INT64, 1, (int64_t[]){WH_UNKNOWN});
    wh_tensor_set_shape(call->out[1], WH_INT64, 1, call->in[0]->shape);
    return WH_OK;
}

/* Floyd's algorithm: O(count), however many edges the node has. */
static void choose_uniformly(stream *s, int64_t degree, int64_t count, int64_t *slots,
                             int64_t *chosen)
{
    wh_hash_table taken = wh_hash_table_in(slots, count);
    for (int64_t i = 0, limit = degree - count; i < count; i++, limit++) {
        chosen[i] = wh_min64((int64_t)(next_fraction(s) * (double)(limit + 1)), limit);
        int64_t *slot = NULL;
        while (*(slot = wh_hash_find_number(&taken, chosen, chosen[i])) >= 0)
            chosen[i] = limit;
        *slot = i;
    }
}

/* Weights whose sum is infinite have no tree. They race: the `count` smallest of Exp(1) / weight
 * win, which is the same distribution. */
static wh_status choose_by_clocks(stream *s, const wh_weight_tree *tree, int64_t count,
                                  int64_t *chosen)
{
    wh_keyed *clocks = wh_alloc(tree->degree, sizeof *clocks);
    if (!clocks)
        return WH_ERR_MEMORY;
    for (int64_t i = 0; i < tree->degree; i++) {
        double time = fabs(log(next_fraction(s)) / wh_weight_at(tree, i));
        clocks[i].item = i;
        memcpy(&clocks[i].key, &time, sizeof time);
    }
    wh_status status = wh_sort_keyed(clocks, tree->degree, 63);
    for (int64_t i = 0; i < count; i++)
        chosen[i] = clocks[i].item;
    wh_free(clocks);
    return status;
}

/* Without replacement, each next edge in proportion to its weight. */
static wh_status choose_by_weight(stream *s, wh_weight_trees *trees, int64_t first, int64_t degree,
                                  int64_t count, int64_t *chosen)
{
    wh_weight_tree tree;
    WH_TRY(wh_find_tree(trees, first, degree, &tree));
    if (isinf(wh_weight_left(&tree)))
        return choose_by_clocks(s, &tree, count, chosen);
    int64_t drawn = 0;
    while (drawn < count && wh_weight_left(&tree) > 0)
        chosen[drawn++] = wh_take_edge(&tree, next_fraction(s));
    wh_return_edges(&tree, drawn, chosen);
    for (int64_t i = 0; drawn < count && i < degree; i++)
        if (wh_weight_at(&tree, i) == 0)
            chosen[drawn++] = i;
    return WH_OK;
}

/* `trees` is NULL for a uniform draw. */
static wh_status sample(const wh_call *call, wh_weight_trees *trees)
{
    int64_t nodes = call->in[0]->shape[0];
    int64_t *spans = wh_scratch(nodes, 2 * sizeof *spans);
    WH_TRY(spans ? wh_tensor_allocate(call->out[1]) : WH_ERR_MEMORY);
    int64_t *counts = wh_data(call->out[1]);
    int64_t total = 0;
    int64_t most = 0;
    for (int64_t i = 0; i < nodes; i++) {
        int64_t first = spans[i] = at(call->in[0], i);
        int64_t end = at(call->in[1], i);
        if (first < 0 || end < first || end > call->in[2]->shape[0])
            return wh_fail(WH_ERR_VALUE,
                           "colptr gives a node the edges [%" PRId64 ", %" PRId64
                           "), but row has shape %s",
                           first, end, WH_SHAPE(call->in[2]));
        spans[nodes + i] = end - first;
        total += counts[i] = call->attr[0] < 0 ? end - first : wh_min64(end - first, call->attr[0]);
        most = wh_max64(most, counts[i] < end - first ? counts[i] : 0);
    }
    call->out[0]->shape[0] = total;
    int64_t *slots = wh_scratch(wh_hash_slots(most), sizeof *slots);
    WH_TRY(slots ? wh_tensor_allocate(call->out[0]) : WH_ERR_MEMORY);
    stream s = {wh_next_random_key(), 0};
    int64_t *chosen = wh_data(call->out[0]);
    for (int64_t i = 0; i < nodes; chosen += counts[i++]) {
        int64_t degree = spans[nodes + i];
        if (counts[i] < degree && trees)
            WH_TRY(choose_by_weight(&s, trees, spans[i], degree, counts[i], chosen));
        else if (counts[i] < degree)
            choose_uniformly(&s, degree, counts[i], slots, chosen);
        for (int64_t j = 0; j < counts[i]; j++)
            chosen[j] = spans[i] + (counts[i] < degree ? chosen[j] : j);
    }
    return WH_OK;
}

static wh_status run_sample(const wh_call *call)
{
    wh_weight_trees *trees = call->in_count == 4 ? wh_open_trees(call->in[3]) : NULL;
    if (call->in_count == 4 && !trees)
        return wh_failure();
    wh_scope scope = wh_scope_begin();
    wh_status status = wh_leave(scope, sample(call, trees));
    wh_close_trees(trees);
    return status;
}

/* Saved: `sample_edges` | first edges, ends, like, and perhaps weights | sample size | the drawn
 * edges; their counts */
WH_PRIMITIVE(sample_edges, .inputs = WH_ANY, .attrs = 1, .extra_outputs = 1, .meta = WH_2,
             .strided = WH_3, .random = true, .infer = infer_sample, .host = run_sample);

/* Paddle also takes these lists as columns. */
static wh_tensor *as_list(wh_tensor *x, const char *name)
{
    x = x && x->rank == 2 ? wh_drop_axes(x, WH_AXIS(1)) : x;
    return wh_need_index(x, 1, name) ? NULL : x;
}

static wh_status finish(wh_scope scope, wh_status status, wh_tensor **results)
{
    for (int i = 0; i < 3; i++)
        status = status || results[i] ? status : wh_failure();
    return wh_leave_with(scope, status, 3, results);
}

/* Drops the edges of weight 0 from `drawn`, the edges and their counts. They come last in a draw,
 * so they are there only if the others ran out. */
static wh_status drop_zero_weights(wh_tensor *weights, wh_tensor **drawn)
{
    wh_tensor *kept = WH_MAP(not_equal, wh_take(weights, drawn[0], WH_ROWS), wh_scalar_int(0));
    wh_tensor *none = wh_reshape(wh_on_device_of(wh_scalar_int(0), kept), 1, (int64_t[]){1});
    wh_tensor *kept_before = wh_concat(2, (wh_tensor *[]){none, wh_cumsum(kept, 0)}, 0);
    wh_tensor *ends = wh_cumsum(drawn[1], 0);
    drawn[1] = WH_MAP(subtract, wh_take(kept_before, ends, WH_ROWS),
                      wh_take(kept_before, WH_MAP(subtract, ends, drawn[1]), WH_ROWS));
    drawn[0] = wh_masked_select(drawn[0], kept);
    return drawn[0] && drawn[1] ? WH_OK : wh_failure();
}

static wh_tensor *as_weights(wh_tensor *x)
{
    x = wh_flatten(x, 0, -1);
    return !x || wh_kind_of(x->dtype) < WH_KIND_COMPLEX ? x : wh_as_dtype(x, WH_FLOAT64);
}

static wh_status sample_neighbors(wh_tensor *row, wh_tensor *colptr, wh_tensor *nodes,
                                  wh_tensor *weights, int64_t size, wh_tensor **results)
{
    wh_tensor *in[] = {wh_take(wh_narrow(colptr, 0, 0, -1), nodes, WH_ROWS),
                       wh_take(wh_narrow(colptr, 0, 1, INT64_MAX), nodes, WH_ROWS), row,
                       weights ? as_weights(weights) : NULL};
    wh_tensor *out[2];
    WH_TRY(wh_apply_all(WH_OP(sample_edges, in, weights ? 4 : 3, WH_ATTR(size)), out));
    WH_TRY(weights ? drop_zero_weights(in[3], out) : WH_OK);
    results[0] = wh_take(row, out[0], WH_ROWS);
    results[1] = wh_cast(out[1], WH_INT32);
    results[2] = out[0];
    return WH_OK;
}

wh_status wh_sample_neighbors(wh_tensor *row, wh_tensor *colptr, wh_tensor *input_nodes,
                              wh_tensor *edge_weight, int64_t sample_size, wh_tensor *results[3])
{
    WH_TRY(wh_need_list(3, results, "results"));
    results[0] = results[1] = results[2] = NULL;
    wh_scope scope = wh_enter("sample_neighbors");
    return finish(scope,
                  sample_neighbors(as_list(row, "row"), as_list(colptr, "colptr"),
                                   as_list(input_nodes, "input_nodes"), edge_weight, sample_size,
                                   results),
                  results);
}

/* The operands are the nodes, their neighbours and the counts. There may be several counts for each
 * node, one for each edge type. */
static wh_status infer_reindex(wh_call *call)
{
    for (int i = 0; i < 3; i++) {
        WH_TRY(wh_need_index(call->in[i], 1, "an operand"));
        wh_tensor_set_shape(call->out[i], WH_INT64, 1,
                            i < 2 ? call->in[1]->shape : (int64_t[]){WH_UNKNOWN});
    }
    return WH_OK;
}

typedef struct {
    wh_hash_table table; /* of the new numbers */
    int64_t *nodes;
    int64_t count;
} numbering;

static int64_t number_of(numbering *n, int64_t node)
{
    int64_t *slot = wh_hash_find_number(&n->table, n->nodes, node);
    if (*slot < 0) {
        n->nodes[n->count] = node;
        *slot = n->count++;
    }
    return *slot;
}

static wh_status reindex(const wh_call *call)
{
    int64_t nodes = call->in[0]->shape[0];
    int64_t edges = call->in[1]->shape[0];
    int64_t lists = call->in[2]->shape[0];
    numbering n = {.table = wh_scratch_table(nodes + edges)};
    call->out[2]->shape[0] = nodes + edges;
    for (int i = 0; i < 3; i++)
        WH_TRY(n.table.slots ? wh_tensor_allocate(call->out[i]) : WH_ERR_MEMORY);
    if (nodes ? lists % nodes : lists)
        return wh_fail(WH_ERR_VALUE,
                       "count has %" PRId64 " elements for the %" PRId64 " nodes of x", lists,
                       nodes);
    n.nodes = wh_data(call->out[2]);
    for (int64_t i = 0; i < nodes; i++)
        if (number_of(&n, at(call->in[0], i)) != i)
            return wh_fail(WH_ERR_VALUE,
                           "x holds node %" PRId64 " twice, and a node has one new number; take "
                           "unique() of the nodes before sampling their neighbors",
                           at(call->in[0], i));
    int64_t *src = wh_data(call->out[0]);
    int64_t *dst = wh_data(call->out[1]);
    int64_t e = 0;
    for (int64_t i = 0; i < lists; i++) {
        int64_t count = at(call->in[2], i);
        if (count < 0 || count > edges - e)
            return wh_fail(WH_ERR_VALUE,
                           "count[%" PRId64 "] is %" PRId64 ", but %" PRId64 " neighbors are left",
                           i, count, edges - e);
        for (int64_t target = number_of(&n, at(call->in[0], i % nodes)); count > 0; count--, e++) {
            src[e] = number_of(&n, at(call->in[1], e));
            dst[e] = target;
        }
    }
    call->out[2]->shape[0] = n.count;
    return e == edges ? WH_OK
                      : wh_fail(WH_ERR_VALUE,
                                "count sums to %" PRId64 ", but there are %" PRId64 " neighbors", e,
                                edges);
}

static wh_status run_reindex(const wh_call *call)
{
    WH_PROCEDURE(NULL, reindex(call));
}

/* Saved: `reindex` | nodes, neighbours, counts | | sources; destinations; nodes */
WH_PRIMITIVE(reindex, .inputs = 3, .extra_outputs = 2, .infer = infer_reindex, .host = run_reindex);

wh_status wh_reindex_graph(wh_tensor *x, wh_tensor *neighbors, wh_tensor *count,
                           wh_tensor *results[3])
{
    WH_TRY(wh_need_list(3, results, "results"));
    wh_scope scope = wh_enter("reindex_graph");
    wh_tensor *nodes = wh_clone(as_list(x, "x"));
    wh_status status = wh_apply_all(
        WH_OP(reindex, WH_IN(nodes, as_list(neighbors, "neighbors"), as_list(count, "count")),
              WH_NO_ATTR),
        results);
    for (int i = 0; status == WH_OK && i < 3; i++)
        results[i] = wh_as_dtype(results[i], wh_promote(x->dtype, neighbors->dtype));
    return finish(scope, status, results);
}
