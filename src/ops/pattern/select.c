/* The pattern steps that pick entries or give them new positions. */
#include "base/alloc.h"
#include "base/sort.h"
#include "ops/pattern/steps.h"

void wh_infer_moved(const wh_call *call, int rank, const int64_t *shape, int maps)
{
    wh_infer_pattern(call, rank, shape, WH_UNKNOWN, true);
    for (int i = 1; i <= maps; i++)
        wh_tensor_set_shape(call->out[i], WH_INT64, 1, (int64_t[]){WH_UNKNOWN});
}

wh_status wh_need_coalesced(const wh_tensor *structure)
{
    return structure->flags & WH_IS_COALESCED
               ? WH_OK
               : wh_fail(WH_ERR_VALUE, "a pattern of shape %s is not coalesced",
                         WH_SHAPE(structure));
}

/* Allocates a pattern of `nnz` entries in the shape of output 0, and output 1 for its sources. */
static wh_pattern *begin_moved(const wh_call *call, int64_t nnz, int64_t **source)
{
    if (nnz < 0)
        return wh_fail_null(WH_ERR_MEMORY, "a result of shape %s would have too many entries",
                            WH_SHAPE(call->out[0]));
    call->out[1]->shape[0] = nnz;
    if (wh_tensor_allocate(call->out[1]))
        return NULL;
    *source = wh_data(call->out[1]);
    return wh_pattern_new(call->out[0]->rank, call->out[0]->shape, nnz);
}

/* Sorts the distinct entries of `p`, with their sources, and makes it output 0. */
static wh_status end_moved(const wh_call *call, wh_pattern *p)
{
    call->out[1]->shape[0] = p->nnz;
    wh_pattern_seal(p);
    if (p->coalesced)
        return wh_pattern_bind(call->out[0], p);
    const wh_duplicates *sorted = wh_pattern_duplicates(p);
    wh_tensor *moved = sorted ? wh_tensor_new(WH_INT64, 1, sorted->first->shape) : NULL;
    wh_status status =
        moved ? wh_pattern_bind(call->out[0], wh_object_retain(sorted->coalesced)) : wh_failure();
    if (moved) {
        const int64_t *source = wh_data(call->out[1]);
        const void *order = wh_data(sorted->first);
        int64_t *to = wh_data(moved);
        for (int64_t k = 0; k < sorted->coalesced->nnz; k++)
            to[k] = source[wh_index_at(order, sorted->first->dtype == WH_INT64, k)];
        wh_tensor_share(call->out[1], moved);
    }
    wh_release(moved);
    wh_object_release(p);
    return status;
}

wh_tensor *wh_move_entries(wh_tensor *x, const wh_op *op)
{
    wh_tensor *out[2];
    return wh_apply_all(op, out) ? NULL
                                 : wh_assemble(out[0], wh_take(x->values, out[1], WH_ROWS), x);
}

static void copy_entry(wh_pattern *to, int64_t k, const wh_pattern *from, int64_t entry)
{
    for (int d = 0; d < to->rank; d++)
        to->axes[d][k] = from->axes[d][entry];
}

/* The part of the shape rule that the steps on the axis in attribute 0 share. */
static wh_status infer_on_axis(wh_call *call)
{
    const wh_tensor *structure = call->in[0];
    WH_TRY(wh_need_coalesced(structure));
    WH_TRY(wh_need_axis(structure, call->attr[0]));
    wh_infer_moved(call, structure->rank, structure->shape, 1);
    return WH_OK;
}

static wh_status infer_slice(wh_call *call)
{
    WH_TRY(infer_on_axis(call));
    int64_t *size = &call->out[0]->shape[call->attr[0]];
    int64_t start = call->attr[1];
    if (call->attr[3] == 0)
        return wh_fail(WH_ERR_VALUE, "a slice's step must not be 0");
    *size = *size < 0 ? WH_UNKNOWN : wh_clamp_slice(*size, &start, call->attr[2], call->attr[3]);
    return WH_OK;
}

/* The first of `count` sorted keys, `step` words apart, that is at least `key`. */
static int64_t lower_bound(const int64_t *keys, int64_t step, int64_t count, int64_t key)
{
    int64_t low = 0;
    while (low < count) {
        int64_t middle = (low + count) / 2;
        if (keys[middle * step] < key)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/* Where `position` lands in a slice, or a negative number. */
static int64_t place_in_slice(int64_t position, int64_t start, int64_t step, int64_t length)
{
    int64_t distance = position - start;
    int64_t place = step == 1 ? distance : distance / step;
    return place < length && place * step == distance ? place : -1;
}

static wh_status run_slice(const wh_call *call)
{
    const wh_pattern *p = call->in[0]->pattern;
    int64_t axis = call->attr[0];
    int64_t start = call->attr[1];
    int64_t length = wh_clamp_slice(p->shape[axis], &start, call->attr[2], call->attr[3]);
    /* Axis 0 is sorted, so only the entries between the slice's ends are read. */
    int64_t begin = 0;
    int64_t end = length > 0 ? p->nnz : 0;
    if (axis == 0 && length > 0) {
        int64_t last = start + (length - 1) * call->attr[3];
        begin = lower_bound(p->axes[0], 1, p->nnz, wh_min64(start, last));
        end = lower_bound(p->axes[0], 1, p->nnz, wh_max64(start, last) + 1);
    }
    int64_t count = 0;
    for (int64_t e = begin; e < end; e++)
        count += place_in_slice(p->axes[axis][e], start, call->attr[3], length) >= 0;
    int64_t *source = NULL;
    wh_pattern *q = begin_moved(call, count, &source);
    for (int64_t e = begin, k = 0; q && k < count; e++) {
        int64_t place = place_in_slice(p->axes[axis][e], start, call->attr[3], length);
        if (place >= 0) {
            copy_entry(q, k, p, e);
            q->axes[axis][k] = place;
            source[k++] = e;
        }
    }
    return q ? end_moved(call, q) : wh_failure();
}

/* Saved: `pattern_slice`; `pattern_select` | P; P, index | axis, start, stop, step; axis | the
 * part; its source map */
WH_PRIMITIVE(pattern_slice, .inputs = 1, .attrs = 4, .extra_outputs = 1, .patterns = WH_0,
             .infer = infer_slice, .host = run_slice);

static wh_status infer_select(wh_call *call)
{
    WH_TRY(infer_on_axis(call));
    WH_TRY(wh_need_index(call->in[1], 1, "index"));
    call->out[0]->shape[call->attr[0]] = call->in[1]->shape[0];
    return WH_OK;
}

/* Lists, or with a NULL `q` only counts, each pair of an entry and an index that selects it.
 * On axis 0 each index looks up its entries; on another, each entry its sorted indices. */
static int64_t match_selected(const wh_pattern *p, int64_t axis, const wh_keyed *wanted,
                              int64_t count, wh_pattern *q, int64_t *source)
{
    const int64_t *keys = axis == 0 ? p->axes[0] : (const int64_t *)&wanted->key;
    int64_t step = axis == 0 ? 1 : 2;
    int64_t key_count = axis == 0 ? p->nnz : count;
    int64_t k = 0;
    for (int64_t i = 0; i < (axis == 0 ? count : p->nnz); i++) {
        int64_t key = axis == 0 ? (int64_t)wanted[i].key : p->axes[axis][i];
        int64_t j = lower_bound(keys, step, key_count, key);
        if (!q)
            k += lower_bound(keys, step, key_count, key + 1) - j;
        for (; q && j < key_count && keys[j * step] == key; j++, k++) {
            source[k] = axis == 0 ? j : i;
            copy_entry(q, k, p, source[k]);
            q->axes[axis][k] = wanted[axis == 0 ? i : j].item;
        }
    }
    return k;
}

static wh_status select_entries(const wh_call *call, wh_keyed *wanted, int64_t count)
{
    const wh_pattern *p = call->in[0]->pattern;
    const wh_tensor *index = call->in[1];
    int64_t axis = call->attr[0];
    for (int64_t j = 0; j < count; j++) {
        int64_t position = wh_index_at(wh_data(index), index->dtype == WH_INT64, j);
        if (position < -p->shape[axis] || position >= p->shape[axis])
            return wh_fail_index(position, axis, p->shape[axis]);
        wanted[j] = (wh_keyed){(uint64_t)(position < 0 ? position + p->shape[axis] : position), j};
    }
    if (axis > 0)
        WH_TRY(wh_sort_keyed(wanted, count, wh_bits_below(p->shape[axis])));
    int64_t *source = NULL;
    wh_pattern *q = begin_moved(call, match_selected(p, axis, wanted, count, NULL, NULL), &source);
    if (!q)
        return wh_failure();
    match_selected(p, axis, wanted, count, q, source);
    return end_moved(call, q);
}

static wh_status run_select(const wh_call *call)
{
    int64_t count = call->in[1]->shape[0];
    wh_keyed *wanted = wh_alloc(count, sizeof *wanted);
    wh_status status = wanted ? select_entries(call, wanted, count) : WH_ERR_MEMORY;
    wh_free(wanted);
    return status;
}

WH_PRIMITIVE(pattern_select, .inputs = 2, .attrs = 1, .extra_outputs = 1, .patterns = WH_0,
             .infer = infer_select, .host = run_select);

static wh_status infer_filter(wh_call *call)
{
    const wh_tensor *keep = call->in[1];
    WH_TRY(wh_need_coalesced(call->in[0]));
    WH_TRY(wh_check_entries(keep, call->in[0]));
    if (keep->dtype != WH_BOOL || keep->rank != 1)
        return wh_fail(WH_ERR_TYPE, "entries are kept by a 1-D bool tensor");
    wh_infer_moved(call, call->in[0]->rank, call->in[0]->shape, 1);
    return WH_OK;
}

static wh_status run_filter(const wh_call *call)
{
    const wh_pattern *p = call->in[0]->pattern;
    const uint8_t *keep = wh_data(call->in[1]);
    int64_t count = 0;
    for (int64_t e = 0; e < p->nnz; e++)
        count += keep[e] != 0;
    int64_t *source = NULL;
    wh_pattern *q = begin_moved(call, count, &source);
    if (!q)
        return wh_failure();
    int64_t k = 0;
    for (int64_t e = 0; e < p->nnz && k < count; e++) {
        copy_entry(q, k, p, e);
        source[k] = e;
        k += keep[e] != 0;
    }
    q->nnz = k;
    return end_moved(call, q);
}

/* Saved: `pattern_filter`; `pattern_expand` | P, bool keep; P, like | | the kept entries; P
 * broadcast with `like`; each with its source map */
WH_PRIMITIVE(pattern_filter, .inputs = 2, .extra_outputs = 1, .patterns = WH_0,
             .infer = infer_filter, .host = run_filter);

static wh_status infer_concat(wh_call *call)
{
    WH_TRY(infer_on_axis(call));
    for (int i = 1; i < call->in_count; i++) {
        WH_TRY(wh_need_coalesced(call->in[i]));
        WH_TRY(wh_join_shapes(call, i));
    }
    return WH_OK;
}

static wh_status run_concat(const wh_call *call)
{
    int64_t axis = call->attr[0];
    int64_t count = 0;
    for (int i = 0; i < call->in_count; i++)
        count += call->in[i]->nnz;
    int64_t *source = NULL;
    wh_pattern *q = begin_moved(call, count, &source);
    for (int64_t i = 0, k = 0, shift = 0; q && i < call->in_count;
         shift += call->in[i++]->shape[axis])
        for (int64_t e = 0; e < call->in[i]->nnz; e++, k++) {
            copy_entry(q, k, call->in[i]->pattern, e);
            q->axes[axis][k] += shift;
            source[k] = k;
        }
    return q ? end_moved(call, q) : wh_failure();
}

/* Saved: `pattern_concat` | any number of P | axis | the joined pattern; its source map, over
 * all the operands' entries */
WH_PRIMITIVE(pattern_concat, .inputs = WH_ANY, .attrs = 1, .extra_outputs = 1, .patterns = WH_ALL,
             .infer = infer_concat, .host = run_concat);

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
    int64_t *source = NULL;
    wh_pattern *q =
        begin_moved(call, wh_product(2, (int64_t[]){wh_product(rank, repeats), p->nnz}), &source);
    for (int64_t k = 0; q && k < q->nnz; k++) {
        source[k] = k % p->nnz;
        int64_t copy = k / p->nnz;
        for (int d = rank; d-- > 0;) {
            q->axes[d][k] = p->axes[d][source[k]] + copy % repeats[d];
            copy /= repeats[d];
        }
    }
    return q ? end_moved(call, q) : wh_failure();
}

WH_PRIMITIVE(pattern_expand, .inputs = 2, .extra_outputs = 1, .patterns = WH_0, .meta = WH_1,
             .infer = infer_expand, .host = run_expand);
/* Saved: `pattern_broadcast` | P, P | | the first broadcast with the second; its source map */
WH_PRIMITIVE(pattern_broadcast, .inputs = 2, .extra_outputs = 1, .patterns = WH_ALL,
             .infer = infer_expand, .host = run_expand);
