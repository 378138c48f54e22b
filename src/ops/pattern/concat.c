/* The pattern steps that join patterns along an axis, or repeat one by broadcasting. */
#include "base/alloc.h"
#include "ops/pattern/moved.h"

static wh_status infer_concat(wh_call *call)
{
    WH_TRY(wh_infer_on_axis(call));
    for (int i = 1; i < call->in_count; i++) {
        WH_TRY(wh_need_coalesced(call->in[i]));
        WH_TRY(wh_join_shapes(call, i));
    }
    return WH_OK;
}

static int64_t count_entries(int count, wh_tensor *const *parts)
{
    int64_t nnz = 0;
    for (int i = 0; i < count; i++)
        nnz += parts[i]->nnz;
    return nnz;
}

/* Whether the parts, and `whole` that they join into, all have a CSR form in int32. */
static bool joins_as_csr(int count, wh_tensor *const *parts, const wh_tensor *whole)
{
    for (int i = 0; i < count; i++)
        if (!wh_has_sorted_csr(parts[i]->pattern))
            return false;
    return count_entries(count, parts) <= INT32_MAX &&
           (uint64_t)wh_line_count(whole->rank, whole->shape, false) <= INT32_MAX &&
           (uint64_t)wh_line_count(whole->rank, whole->shape, true) <= INT32_MAX;
}

/* The operands' entries one after another, moved along `axis`. */
static wh_pattern *list_parts(const wh_call *call, int64_t axis, wh_pattern *q)
{
    for (int64_t i = 0, k = 0, shift = 0; q && i < call->in_count; i++) {
        const wh_pattern *p = call->in[i]->pattern;
        for (int d = 0; d < p->rank && p->nnz > 0; d++) {
            int64_t *to = q->axes[d] + k;
            const int64_t *from = wh_pattern_axis(p, d, 0, p->nnz, to);
            for (int64_t e = 0, nnz = p->nnz, by = d == axis ? shift : 0; e < nnz; e++)
                to[e] = from[e] + by;
        }
        k += p->nnz;
        shift += p->shape[axis];
    }
    return q;
}

static wh_status run_concat(const wh_call *call)
{
    const wh_tensor *out = call->out[0];
    if (out->rank == 2 && call->attr[0] == 1 && joins_as_csr(call->in_count, call->in, out)) {
        wh_picked picked = {NULL, NULL};
        WH_TRY(wh_append_columns(call->in_count, call->in, out->shape, &picked));
        return wh_bind_picked(call, &picked);
    }
    int64_t *source = NULL;
    wh_pattern *q = wh_begin_moved(call, count_entries(call->in_count, call->in), &source);
    if (!q)
        return wh_failure();
    for (int64_t k = 0; k < q->nnz; k++)
        source[k] = k;
    return wh_end_moved(call, list_parts(call, call->attr[0], q));
}

/* Saved: `pattern_concat` | any number of P | axis | the joined pattern; its source map, over
 * all the operands' entries */
WH_PRIMITIVE(pattern_concat, .inputs = WH_ANY, .attrs = 1, .extra_outputs = 1, .patterns = WH_ALL,
             .compressed = true, .infer = infer_concat, .host = run_concat);

static wh_status infer_append(wh_call *call)
{
    wh_call joined = *call;
    joined.attr = (int64_t[]){0};
    joined.out = (wh_tensor *[]){call->out[0], &(wh_tensor){0}};
    return infer_concat(&joined);
}

static wh_status run_append(const wh_call *call)
{
    wh_tensor *out = call->out[0];
    if (joins_as_csr(call->in_count, call->in, out))
        return wh_pattern_bind(out, wh_append_rows(call->in_count, call->in, out->shape));
    wh_pattern *q = list_parts(
        call, 0, wh_pattern_new(out->rank, out->shape, count_entries(call->in_count, call->in)));
    if (q)
        q->coalesced = true;
    return wh_pattern_bind(out, q);
}

/* Saved: `pattern_append` | any number of P | | the patterns joined on axis 0, which keeps their
 * entries in order */
WH_PRIMITIVE(pattern_append, .inputs = WH_ANY, .patterns = WH_ALL, .compressed = true,
             .infer = infer_append, .host = run_append);

/* Broadcasts a pattern with the first axes of operand 1, a dense tensor or a pattern. */
static wh_status infer_expand(wh_call *call)
{
    const wh_tensor *structure = call->in[0];
    const wh_tensor *other = call->in[1];
    WH_TRY(wh_need_coalesced(structure));
    wh_infer_moved(call, structure->rank, structure->shape, 1);
    if (other->rank < structure->rank ||
        !wh_broadcast_shape(&call->out[0]->rank, call->out[0]->shape, structure->rank,
                            other->shape))
        return wh_fail(WH_ERR_VALUE, "shapes %s and %s do not broadcast", WH_SHAPE(structure),
                       WH_SHAPE(other));
    return WH_OK;
}

/* A batch of copies of the one matrix in operand 0. */
static wh_status repeat_matrix(const wh_call *call, int64_t copies)
{
    int64_t nnz = call->in[0]->nnz;
    wh_tensor **parts = wh_alloc(copies, sizeof(wh_tensor *));
    wh_picked picked = {NULL, parts ? wh_map_new(copies * nnz, INT32_MAX) : NULL};
    for (int64_t i = 0; picked.source && i < copies; i++) {
        parts[i] = call->in[0];
        int32_t *source = (int32_t *)wh_data(picked.source) + i * nnz;
        for (int32_t k = 0; k < (int32_t)nnz; k++)
            source[k] = k;
    }
    if (picked.source)
        picked.pattern = wh_append_rows((int)copies, parts, call->out[0]->shape);
    wh_free(parts);
    return picked.source ? wh_bind_picked(call, &picked) : wh_failure();
}

static wh_status run_expand(const wh_call *call)
{
    wh_pattern *p = call->in[0]->pattern;
    const wh_tensor *out = call->out[0];
    if (wh_same_shape(call->in[0], out)) {
        const wh_groups *groups = wh_pattern_groups(p);
        if (groups)
            wh_tensor_share(call->out[1], groups->first);
        return wh_pattern_bind(call->out[0], groups ? wh_object_retain(p) : NULL);
    }
    int rank = p->rank;
    int64_t repeats[WH_MAX_RANK];
    for (int d = 0; d < rank; d++)
        repeats[d] = p->shape[d] == out->shape[d] ? 1 : out->shape[d];
    int64_t copies = wh_product(rank, repeats);
    int64_t nnz = wh_product(2, (int64_t[]){copies, p->nnz});
    if (rank > 2 && nnz > 0 && nnz <= INT32_MAX && copies == wh_extent(out, 0, rank - 2) &&
        repeats[rank - 2] == 1 && repeats[rank - 1] == 1 && joins_as_csr(1, call->in, out))
        return repeat_matrix(call, copies);
    WH_TRY(wh_pattern_need_axes(p));
    int64_t *source = NULL;
    wh_pattern *q = wh_begin_moved(call, nnz, &source);
    for (int64_t k = 0; q && k < q->nnz; k++) {
        source[k] = k % p->nnz;
        int64_t copy = k / p->nnz;
        for (int d = rank; d-- > 0;) {
            q->axes[d][k] = p->axes[d][source[k]] + copy % repeats[d];
            copy /= repeats[d];
        }
    }
    return q ? wh_end_moved(call, q) : wh_failure();
}

/* Saved: `pattern_expand` | P, like | | P broadcast with `like`; its source map */
WH_PRIMITIVE(pattern_expand, .inputs = 2, .extra_outputs = 1, .patterns = WH_0, .meta = WH_1,
             .compressed = true, .infer = infer_expand, .host = run_expand);
/* Saved: `pattern_broadcast` | P, P | | the first broadcast with the second; its source map */
WH_PRIMITIVE(pattern_broadcast, .inputs = 2, .extra_outputs = 1, .patterns = WH_ALL,
             .compressed = true, .infer = infer_expand, .host = run_expand);
