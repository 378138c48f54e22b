/* The primitive `graph_attention` and its gradients, in three passes that share their steps.
 *
 * RESULT and BY_TARGET visit each target's edges, and find their softmax. The second also gives the
 * gradients in the query, the weights and the edges' features, and notes three numbers for each
 * target and head. From those, BY_SOURCE finds each edge's weight again, while it sums the
 * gradients in the key and the value over the transposed pattern. So a sum belongs to one task.
 *
 * A pass takes a batch of whole rows at a time, and keeps a few numbers for each of its edges and
 * heads. Rows of the edges' width are made for one piece of a batch at a time; only a
 * long row, alone in its batch, has several pieces. Every step fetches a share of what the next
 * piece will read, so that memory is never idle. */
#include "base/alloc.h"
#include "cpu/kernels/linalg/gemm.h"
#include "cpu/kernels/streaming.h"
#include "pattern/tour.h"
#include "tensor/graph_layers.h"

enum { PIECE = 128, GROUP = 8, MOST_PARTS = 64, LINE = 64 };
enum {
    BATCH_BYTES = 20 << 10,
    ROWS_AHEAD = 8,
    CACHED_BYTES = 1 << 20,
    TABLES = 4,
    MOST_FETCHED = 1024
};
enum { RESULT, BY_TARGET, BY_SOURCE };
enum { LARGEST, SHARE, PULL, NOTES }; /* the softmax's maximum, 1 / its sum, its gradient's mean */

/* One vector of a row of heads. The last of a head overlaps the one before it. */
typedef struct {
    int32_t offset, head;
} slot;

typedef struct {
    int64_t width, step; /* of a head; of a row */
    int64_t count;       /* of the slots, which are followed by GROUP copies of the last */
    slot *slots;
} layout;

/* Rows of `bytes`. A list of tables ends with one of 0 bytes. */
typedef struct {
    const char *data;
    int64_t bytes;
} table;

typedef struct {
    int pass;
    wh_dtype dtype;
    wh_attention_score score;
    const wh_csr *rows;
    const void *query, *key, *value, *weight, *features, *feature_weight, *bias, *g;
    const uint8_t *keep;
    layout keys, values;
    int64_t heads, depth, nnz;
    int64_t batch;     /* the entries that a batch aims at, whose rows stay in the first cache */
    int64_t note_step; /* the heads, rounded up to 16 bytes */
    double slope, scale, kept_scale;
    bool shared;

    /* What a pass reads at random: for each edge's far end, for each edge, and for each row of a
     * tour. */
    table far[TABLES], by_edge[TABLES], own[TABLES];
    int steps; /* that share the fetching of a batch */

    /* A row's two sums, in the key's layout and in the value's; either may be NULL. */
    void *key_out, *value_out;
    void *features_out, *notes;
    /* The weights' gradients, summed in parts that only the pattern sets; or NULL. */
    double *parts;
    int64_t units; /* of the loop: those parts, or else entries and rows */
    atomic_bool out_of_memory;
} plan;

WH_INLINE int64_t node_of(const wh_csr *rows, int64_t row)
{
    return rows->targets ? rows->targets[row] : row;
}

/* Rows nodes[k] of each table, for k below `count`. No branch depends on a row's address. */
WH_INLINE void fetch_nodes(const table *t, const int32_t *nodes, int64_t count)
{
    for (; t->bytes; t++) {
        const table own = *t;
        const int64_t span = wh_min64(own.bytes, MOST_FETCHED);
        const bool straddles = own.bytes % LINE && own.bytes & (own.bytes - 1);
        for (int64_t k = 0; k < count; k++) {
            const char *row = own.data + nodes[k] * own.bytes;
#pragma GCC unroll 8
            for (int64_t at = 0; at < span; at += LINE)
                __builtin_prefetch(row + at);
            if (straddles)
                __builtin_prefetch(row + span - 1);
        }
    }
}

#define TEMPLATE "cpu/kernels/fused/graph/attend.inc"
#include "cpu/kernels/each_dtype.inc"

static wh_status lay_out(layout *l, const wh_tensor *x)
{
    const int64_t lanes = VECTOR_BYTES / (int64_t)wh_dtype_size(x->dtype);
    const int64_t width = wh_size(x, -1);
    const int64_t vectors = wh_ceil_div(width, lanes);
    *l = (layout){width, wh_size(x, -2) * width, wh_size(x, -2) * vectors, NULL};
    if (!(l->slots = wh_alloc(l->count + GROUP, sizeof(slot))))
        return WH_ERR_MEMORY;
    for (int64_t i = 0; i < l->count + GROUP; i++) {
        const int64_t own = wh_min64(i, l->count - 1);
        const int64_t within = wh_max64(wh_min64(own % vectors * lanes, width - lanes), 0);
        l->slots[i] = (slot){(int32_t)(own / vectors * width + within), (int32_t)(own / vectors)};
    }
    return WH_OK;
}

static void list_tables(plan *p, int64_t far_nodes)
{
    const int64_t size = (int64_t)wh_dtype_size(p->dtype);
    table *of_targets = p->pass == BY_SOURCE ? p->far : p->own;
    table *of_sources = p->pass == BY_SOURCE ? p->own : p->far;
    memset(p->far, 0, sizeof p->far);
    memset(p->own, 0, sizeof p->own);
    *of_targets++ = (table){p->query, p->keys.step * size};
    if (p->g)
        *of_targets++ = (table){p->g, p->values.step * size};
    if (p->notes)
        *of_targets = (table){p->notes, p->note_step * NOTES * size};
    *of_sources++ = (table){p->key, p->keys.step * size};
    if (p->value != p->key)
        *of_sources = (table){p->value, p->values.step * size};
    p->by_edge[0] = (table){p->features, p->depth * size};
    p->by_edge[p->depth > 0] = (table){(const char *)p->keep, p->keep ? p->heads : 0};
    if (far_nodes * (p->keys.step + p->values.step) * size <= CACHED_BYTES)
        p->far[0].bytes = 0;
    if (!p->rows->targets)
        p->own[0].bytes = 0;
    const bool additive = p->score == WH_SCORE_ADDITIVE;
    p->steps = p->pass == RESULT ? 3 - additive : (p->pass == BY_SOURCE ? 5 : 4) - 2 * additive;
}

/* Parts are of rows in their stored order, since a tour may come at any call. */
static wh_status run_pass(plan *p, const wh_call *call, int pass)
{
    wh_pattern *pattern = call->in[WH_AT_PATTERN]->pattern;
    const int64_t bytes = p->values.step * (int64_t)wh_dtype_size(p->dtype);
    p->pass = pass;
    p->rows = p->parts ? wh_pattern_csr(pattern, false)
                       : wh_pattern_tour(pattern, pass == BY_SOURCE, bytes);
    if (!p->rows)
        return wh_failure();
    list_tables(p, wh_line_count(pattern->rank, pattern->shape, pass != BY_SOURCE));
    p->units = p->parts ? p->units : p->nnz + 2 * p->rows->count;
    wh_parallel_for(p->units, p->parts ? 1 : 2 * wh_grain(p->values.step / 4 + 4 * p->heads),
                    p->dtype == WH_FLOAT32 ? task_f32 : task_f64, p);
    return p->out_of_memory ? wh_fail(WH_ERR_MEMORY, "out of memory for a node's edges") : WH_OK;
}

static void add_parts(const plan *p, const wh_tensor *out)
{
    const int64_t count = wh_elements(out);
    for (int64_t part = 1; part < p->units; part++)
        for (int64_t i = 0; i < count; i++)
            p->parts[i] += p->parts[part * count + i];
    K(converter)(out->dtype, WH_FLOAT64)(wh_data(out), p->parts, count);
}

static wh_status gradients(plan *p, const wh_call *call)
{
    wh_tensor *const *out = call->out;
    const size_t size = wh_dtype_size(p->dtype);
    const bool sums_weights = p->weight || p->features;
    p->units = wh_min64(MOST_PARTS, 1 + p->nnz / (2 * wh_grain(p->values.step / 4 + 4)));
    p->notes = wh_alloc(wh_elements(out[0]) / p->keys.step * p->note_step, NOTES * size);
    double *parts = p->parts =
        sums_weights ? wh_alloc_zero(p->units * wh_elements(out[3]), sizeof(double)) : NULL;
    p->key_out = wh_data(out[0]);
    wh_status status =
        !p->notes || (sums_weights && !parts) ? WH_ERR_MEMORY : run_pass(p, call, BY_TARGET);
    if (status == WH_OK && parts)
        add_parts(p, out[3]);
    else
        memset(wh_data(out[3]), 0, (size_t)wh_elements(out[3]) * size);
    p->parts = NULL;
    p->key_out = wh_data(out[1]);
    p->value_out = p->shared ? NULL : wh_data(out[2]);
    status = status ? status : run_pass(p, call, BY_SOURCE);
    wh_free(parts);
    wh_free(p->notes);
    return status;
}

static wh_status run(plan *p, const wh_call *call)
{
    WH_TRY(lay_out(&p->keys, call->in[WH_AT_KEY]));
    WH_TRY(lay_out(&p->values, call->in[WH_AT_VALUE]));
    const int64_t size = (int64_t)wh_dtype_size(p->dtype);
    p->note_step = wh_ceil_div(p->heads * size, 16) * 16 / size;
    p->batch = wh_max64(wh_min64(BATCH_BYTES / (p->values.step * size), PIECE), PIECE / 8);
    if (call->variant == WH_AT_RESULT) {
        p->bias = wh_data_if_given(call->in[WH_AT_BIAS]);
        p->value_out = wh_data(call->out[0]);
        return run_pass(p, call, RESULT);
    }
    p->g = wh_data(call->in[WH_AT_G]);
    if (call->variant == WH_AT_GRADIENTS)
        return gradients(p, call);
    p->features_out = wh_data(call->out[0]);
    return run_pass(p, call, BY_TARGET);
}

wh_status K(attend)(const wh_call *call)
{
    wh_tensor *const *in = call->in;
    const wh_tensor *key = in[WH_AT_KEY];
    plan p = {.dtype = key->dtype,
              .score = (wh_attention_score)call->attr[WH_AT_SCORE],
              .query = wh_data(in[WH_AT_QUERY]),
              .key = wh_data(key),
              .value = wh_data(in[WH_AT_VALUE]),
              .weight = wh_data_if_given(in[WH_AT_WEIGHT]),
              .features = wh_data_if_given(in[WH_AT_FEATURES]),
              .feature_weight = wh_data_if_given(in[WH_AT_FEATURE_WEIGHT]),
              .keep = wh_data_if_given(in[WH_AT_KEEP]),
              .heads = wh_size(key, -2),
              .depth = wh_is_given(in[WH_AT_FEATURES]) ? in[WH_AT_FEATURES]->shape[1] : 0,
              .nnz = in[WH_AT_PATTERN]->nnz,
              .slope = wh_real_attr(call->attr, WH_AT_SLOPE),
              .scale = 1 / sqrt((double)wh_size(key, -1)),
              .kept_scale = wh_real_attr(call->attr, WH_AT_KEPT_SCALE),
              .shared = call->attr[WH_AT_SHARED]};
    wh_status status = run(&p, call);
    wh_free(p.keys.slots);
    wh_free(p.values.slots);
    return status;
}
