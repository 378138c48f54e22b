/* Sampling the neighbourhoods of some nodes, hop by hop.
 *
 * A hop adds a row for each node that the last one reached first, so the edges come out as CSR. An
 * edge's code is its place in the graph's CSR. Its number is looked up only if wh_sampled_edges is
 * called. */
#include "base/alloc.h"
#include "base/parallel.h"
#include "engine/launch.h"
#include "ops/graph/sampling/choices.h"
#include "ops/graph/sampling/numbering.h"
#include "ops/sparse/sparse.h"

enum { FEW = 32, ROW_GRAIN = 256, AHEAD = 32 };

typedef struct {
    wh_chooser chooser;
    uint64_t key;
    wh_tensor *nodes, *codes;
    int64_t *copies;      /* in a disjoint sample, each node paired with its seed; or NULL */
    const wh_csr *before; /* the earlier hops' edges, or NULL */

    /* The hop in hand, which draws for the nodes from `first_row` on. */
    int64_t fanout, first_row;
    wh_csr *block;
    atomic_bool failed;
} sample;

static bool may_run_out(const sample *s)
{
    return s->chooser.weights || s->chooser.excluded.slots;
}

static void count_rows(void *args, int64_t begin, int64_t end)
{
    const sample *s = args;
    const int64_t *restrict nodes = (const int64_t *)wh_data(s->nodes) + s->first_row;
    const int64_t *restrict starts = s->chooser.graph->starts;
    int64_t *restrict counts = s->block->starts + s->first_row + 1;
    const int64_t most = s->fanout < 0 ? INT64_MAX : s->fanout;
    const int64_t least = s->chooser.replace ? most : 0;
    for (int64_t i = begin; i < end; i++) {
        const int64_t degree = starts[nodes[i] + 1] - starts[nodes[i]];
        counts[i] = wh_min64(wh_max64(degree, least), degree ? most : 0);
    }
}

/* Floyd's algorithm, for at most FEW edges. A word has a bit for each edge that is taken; those of
 * a `hub` share the bits. Which way a draw goes cannot be predicted, so that takes no branch. */
WH_INLINE void choose_few(wh_draws draws, const int32_t *all, int64_t first, int64_t degree,
                          int64_t count, int32_t *restrict chosen, const bool hub)
{
    uint64_t taken = 0;
    for (int64_t i = 0, last = degree - count; i < count; i++, last++) {
        int64_t pick = wh_draw_below(&draws, last + 1);
        int64_t again = (int64_t)(taken >> (pick & 63) & 1);
        if (hub && again) {
            again = 0;
            for (int64_t j = 0; j < i; j++)
                again |= chosen[j] == first + pick;
        }
        pick += (last - pick) & -again;
        taken |= (uint64_t)1 << (pick & 63);
        chosen[i] = (int32_t)(first + pick);
        __builtin_prefetch(all + first + pick);
    }
}

static void draw_row(sample *s, wh_chooser *chooser, int64_t row, int64_t node, int32_t *chosen)
{
    const int32_t *all = chooser->graph->cols;
    const int64_t first = chooser->graph->starts[node];
    const int64_t degree = chooser->graph->starts[node + 1] - first;
    const int64_t count = s->block->starts[row + 1] - s->block->starts[row];
    const bool plain = !may_run_out(s);
    wh_draws draws = wh_draws_of(s->key, (uint64_t)row);
    if (plain && chooser->replace) {
        for (int64_t i = 0; i < count; i++) {
            chosen[i] = (int32_t)(first + wh_draw_below(&draws, degree));
            __builtin_prefetch(all + chosen[i]);
        }
    } else if (plain && count == degree) {
        __builtin_prefetch(all + first);
        __builtin_prefetch(all + first + count);
        for (int64_t i = 0; i < count; i++)
            chosen[i] = (int32_t)(first + i);
    } else if (plain && count <= FEW && degree <= 64) {
        choose_few(draws, all, first, degree, count, chosen, false);
    } else if (plain && count <= FEW) {
        choose_few(draws, all, first, degree, count, chosen, true);
    } else if (wh_choose_edges(chooser, draws, node, count, chosen)) {
        s->failed = true;
    }
}

/* Reads the sources of each tile of rows after drawing the next, which gives them time to come. */
static void draw_rows(void *args, int64_t begin, int64_t end)
{
    enum { TILE = 32 };
    sample *s = args;
    wh_chooser chooser = s->chooser;
    const int64_t *nodes = wh_data(s->nodes);
    const int64_t *bounds = s->block->starts;
    const int32_t *all = chooser.graph->cols;
    int32_t *codes = wh_data(s->codes);
    int32_t *sources = s->block->cols;
    const int64_t last = s->first_row + end;
    for (int64_t row = s->first_row + begin, k = bounds[row]; k < bounds[last];) {
        const int64_t ready = bounds[row];
        for (const int64_t stop = wh_min64(row + TILE, last); row < stop; row++) {
            __builtin_prefetch(chooser.graph->starts + nodes[wh_min64(row + TILE, last - 1)]);
            draw_row(s, &chooser, row, nodes[row], codes + bounds[row]);
        }
        if (s->failed)
            break;
        for (; k < ready; k++)
            sources[k] = all[wh_max64(codes[k], 0)];
    }
    wh_free(chooser.slots);
    wh_free(chooser.candidates);
}

/* Removes the places that wh_choose_edges could not fill. */
static void close_gaps(const sample *s)
{
    int64_t *bounds = s->block->starts;
    int32_t *codes = wh_data(s->codes);
    int32_t *sources = s->block->cols;
    int64_t kept = bounds[s->first_row];
    for (int64_t row = s->first_row, k = kept; row < s->block->count; bounds[++row] = kept)
        for (; k < bounds[row + 1]; k++)
            if (codes[k] >= 0) {
                sources[kept] = sources[k];
                codes[kept++] = codes[k];
            }
    memset(sources + kept, 0, WH_CSR_PADDING * sizeof *sources);
    s->codes->shape[0] = kept;
}

/* Makes room in the block and the codes, and copies the earlier hops there. */
static wh_status lay_out(sample *s)
{
    int64_t *bounds = s->block->starts;
    if (s->before)
        memcpy(bounds, s->before->starts, (size_t)(s->first_row + 1) * sizeof *bounds);
    wh_parallel_for(s->block->count - s->first_row, 8 * ROW_GRAIN, count_rows, s);
    int64_t total = bounds[s->first_row];
    for (int64_t row = s->first_row + 1, last = s->block->count; row <= last; row++)
        bounds[row] = total += bounds[row];
    if (total > INT32_MAX)
        return wh_fail(WH_ERR_VALUE,
                       "a fan-out of %" PRId64 " gives a sample of %" PRId64
                       " edges, which must be below 2^31",
                       s->fanout, total);
    wh_tensor *codes = wh_adopt(wh_tensor_new(WH_INT32, 1, &total));
    if (!codes || wh_csr_reserve(s->block, total, 0))
        return wh_failure();
    if (s->before) {
        const size_t bytes = (size_t)s->codes->shape[0] * sizeof(int32_t);
        memcpy(wh_data(codes), wh_data(s->codes), bytes);
        memcpy(s->block->cols, s->before->cols, bytes);
    }
    s->codes = codes;
    return WH_OK;
}

static int32_t number_of_copy(const wh_hash_table *table, int64_t *copies, int64_t *count,
                              int64_t copy)
{
    int64_t *slot = wh_hash_find_number(table, copies, copy);
    if (*slot < 0) {
        copies[*count] = copy;
        *slot = (*count)++;
    }
    return (int32_t)*slot;
}

/* What wh_number_nodes does, for a disjoint sample. */
static wh_tensor *number_copies(sample *s, int64_t reached)
{
    const wh_csr *block = s->block;
    if (block->count + reached > INT32_MAX)
        return wh_fail_null(WH_ERR_UNSUPPORTED, "the sample may have 2^31 nodes or more");
    int64_t *copies = wh_scratch(block->count + reached, sizeof *copies);
    const wh_hash_table table = wh_scratch_table(block->count + reached);
    if (!copies || !table.slots)
        return NULL;
    int64_t count = 0;
    for (int64_t row = 0; row < block->count; row++)
        number_of_copy(&table, copies, &count, s->copies[row]);
    int32_t *sources = block->cols;
    for (int64_t row = s->first_row; row < block->count; row++)
        for (int64_t k = block->starts[row], seed = s->copies[row] >> 32;
             k < block->starts[row + 1]; k++)
            sources[k] = number_of_copy(&table, copies, &count, wh_pair(seed, sources[k]));
    s->copies = copies;
    wh_tensor *nodes = wh_adopt(wh_tensor_new(WH_INT64, 1, &count));
    for (int64_t i = 0; nodes && i < count; i++)
        ((int64_t *)wh_data(nodes))[i] = copies[i] & UINT32_MAX;
    return nodes;
}

static wh_status fill_block(sample *s, wh_numbering *numbering)
{
    WH_TRY(lay_out(s));
    wh_parallel_for(s->block->count - s->first_row, ROW_GRAIN, draw_rows, s);
    if (s->failed)
        return wh_fail(WH_ERR_MEMORY, "out of memory for the edges of a node");
    if (may_run_out(s))
        close_gaps(s);
    const int64_t first = s->block->starts[s->first_row];
    const int64_t count = s->codes->shape[0] - first;
    s->nodes = s->copies
                   ? number_copies(s, count)
                   : wh_number_nodes(numbering, s->nodes, (int32_t *)s->block->cols + first, count);
    return s->nodes ? WH_OK : wh_failure();
}

/* A repeated seed's loop must stay a loop, for the layers that treat those apart. */
static void keep_loops(const sample *s)
{
    const int64_t *nodes = wh_data(s->nodes);
    int32_t *sources = s->block->cols;
    for (int64_t row = 0; row < s->block->count; row++)
        for (int64_t k = s->block->starts[row]; k < s->block->starts[row + 1]; k++)
            sources[k] = nodes[sources[k]] == nodes[row] ? (int32_t)row : sources[k];
}

/* Takes over the block. */
static wh_tensor *as_adjacency(wh_csr *block, int64_t columns, const wh_device *place)
{
    const int64_t count = block->starts[block->count];
    wh_pattern *p = wh_pattern_from_csr(2, (int64_t[]){block->count, columns}, block, false);
    wh_tensor *structure = wh_pattern_operand(p);
    wh_object_release(p);
    wh_tensor *values = structure ? wh_adopt(wh_tensor_new(WH_BOOL, 1, &count)) : NULL;
    if (!values)
        return NULL;
    memset(wh_data(values), true, (size_t)count);
    values->place = place;
    return wh_adopt(wh_tensor_sparse(structure, values, WH_COO, WH_INT32));
}

static wh_status take_hops(sample *s, wh_numbering *numbering, int hops, const int64_t *fanouts,
                           const wh_device *place, wh_tensor **blocks)
{
    const bool repeats = !s->copies && wh_number_seeds(numbering, s->nodes);
    const bool replace = s->chooser.replace;
    for (int hop = 0; hop < hops; hop++) {
        s->fanout = fanouts[hop];
        s->chooser.replace = replace && s->fanout >= 0;
        s->first_row = s->before ? s->before->count : 0;
        s->block = wh_csr_new(s->nodes->shape[0]);
        if (!s->block || fill_block(s, numbering)) {
            wh_object_release(s->block);
            return wh_failure();
        }
        if (hop == 0 && repeats)
            keep_loops(s);
        if (!(blocks[hop] = as_adjacency(s->block, s->nodes->shape[0], place)))
            return wh_failure();
        s->before = s->block;
        if (!s->copies) /* no seed is drawn for again */
            s->chooser.excluded.slots = NULL;
    }
    return WH_OK;
}

static wh_status read_excluded(wh_tensor *given, int64_t nodes, wh_hash_table *set)
{
    const wh_tensor *pairs = wh_checked_numbers(given, 2, "excluded", nodes, "nodes");
    if (!pairs)
        return wh_failure();
    if (pairs->shape[0] != 2)
        return wh_fail(WH_ERR_VALUE, "excluded must have shape [2, edges], not %s",
                       WH_SHAPE(pairs));
    const int64_t count = pairs->shape[1];
    const int64_t *ends = wh_data(pairs);
    *set = wh_scratch_table(2 * count);
    for (int64_t i = 0; set->slots && i < count; i++)
        *wh_slot_in_set(set, wh_pair(ends[i], ends[count + i])) = wh_pair(ends[i], ends[count + i]);
    return set->slots ? WH_OK : WH_ERR_MEMORY;
}

static wh_status sample_hops(wh_tensor *adjacency, wh_tensor *seeds, int hops,
                             const int64_t *fanouts, wh_hop_options o, wh_tensor **results)
{
    for (int hop = 0; hop < hops; hop++)
        if (fanouts[hop] < -1 || fanouts[hop] > INT32_MAX)
            return wh_fail(WH_ERR_VALUE,
                           "fanouts[%d] must be -1, or from 0 to below 2^31, not %" PRId64, hop,
                           fanouts[hop]);
    wh_pattern *p = wh_pattern_to_sample(adjacency, true);
    sample s = {.chooser.replace = o.replace};
    if (!p || !(s.nodes = wh_checked_numbers(seeds, 1, "seeds", p->shape[0], "nodes")) ||
        !(s.codes = wh_adopt(wh_tensor_new(WH_INT32, 1, (int64_t[]){0}))) ||
        !(s.chooser.graph = wh_pattern_csr(p, false)) ||
        (o.excluded && read_excluded(o.excluded, p->shape[0], &s.chooser.excluded)))
        return wh_failure();
    if (seeds->shape[0] > INT32_MAX)
        return wh_fail(WH_ERR_VALUE, "seeds of shape %s are too many", WH_SHAPE(seeds));
    if (o.disjoint && !(s.copies = wh_scratch(seeds->shape[0], sizeof *s.copies)))
        return WH_ERR_MEMORY;
    for (int64_t i = 0; o.disjoint && i < seeds->shape[0]; i++)
        s.copies[i] = wh_pair(i, ((const int64_t *)wh_data(s.nodes))[i]);
    wh_edge_weights *weights = o.weights ? wh_take_edge_weights(p, o.weights) : NULL;
    if (o.weights && !weights)
        return wh_failure();
    s.chooser.weights = weights;
    s.key = wh_key_for_stream(o.stream);
    const wh_device *place = adjacency->values->place;
    wh_numbering *numbering = o.disjoint ? NULL : wh_open_numbering(p);
    void *token = wh_begin_blocking(seeds->shape[0] * 1024);
    const wh_status status = numbering || o.disjoint
                                 ? take_hops(&s, numbering, hops, fanouts, place, results + 2)
                                 : WH_ERR_MEMORY;
    wh_end_blocking(token);
    wh_close_numbering(p, numbering, status ? NULL : s.nodes);
    if (weights)
        wh_keep_fact(o.weights, &weights->fact);
    WH_TRY(status);
    s.nodes->place = s.codes->place = place;
    results[0] = s.nodes;
    results[1] = s.codes;
    return WH_OK;
}

wh_status wh_sample_hops(wh_tensor *adjacency, wh_tensor *seeds, int hops, const int64_t *fanouts,
                         const wh_hop_options *options, wh_tensor **results)
{
    wh_scope scope = wh_enter("sample_hops");
    if (wh_need_list(hops, fanouts, "fanouts") || wh_need_list(2, results, "results"))
        return wh_leave(scope, wh_failure());
    for (int i = 0; i < hops + 2; i++)
        results[i] = NULL;
    const wh_status status = sample_hops(adjacency, seeds, hops, fanouts,
                                         options ? *options : (wh_hop_options){false}, results);
    return wh_leave_with(scope, status, hops + 2, results);
}

static wh_tensor *sampled_edges(wh_tensor *adjacency, wh_tensor *codes)
{
    wh_pattern *p = wh_pattern_to_sample(adjacency, true);
    const wh_csr *graph = p ? wh_pattern_csr(p, false) : NULL;
    wh_tensor *edges = graph ? wh_checked_numbers(codes, 1, "codes", p->nnz, "edges") : NULL;
    if (!edges)
        return NULL;
    const int32_t *order = graph->order;
    int64_t *numbers = wh_data(edges);
    for (int64_t k = 0, count = order ? edges->shape[0] : 0; k < count; k++) {
        __builtin_prefetch(order + numbers[k + AHEAD < count ? k + AHEAD : k]);
        numbers[k] = order[numbers[k]];
    }
    edges->place = codes->place;
    return edges;
}

wh_tensor *wh_sampled_edges(wh_tensor *adjacency, wh_tensor *codes)
{
    WH_OPERATION("sampled_edges", sampled_edges(adjacency, codes));
}
