/* The pattern steps that pick entries: by a slice, by an index, or by a mask. */
#include "base/alloc.h"
#include "engine/program.h"
#include "ops/pattern/moved.h"

static void copy_entry(wh_pattern *to, int64_t k, const wh_pattern *from, int64_t entry)
{
    for (int d = 0; d < to->rank; d++)
        to->axes[d][k] = from->axes[d][entry];
}

static wh_status infer_slice(wh_call *call)
{
    WH_TRY(wh_infer_on_axis(call));
    int64_t *size = &call->out[0]->shape[call->attr[0]];
    int64_t start = call->attr[1];
    if (call->attr[3] == 0)
        return wh_fail(WH_ERR_VALUE, "a slice's step must not be 0");
    *size = *size < 0 ? WH_UNKNOWN : wh_clamp_slice(*size, &start, call->attr[2], call->attr[3]);
    return WH_OK;
}

/* Marks a pattern that was picked from another. Most are used once, as in a[ids][:, ids], so only
 * their second use repays an index of their columns. */
typedef struct {
    wh_object object;
    atomic_bool used;
} pick_mark;

static const wh_pattern_key pick_key = {NULL};

enum { LEAST_INDEXED = 256 };

/* Whether to find `count` positions on `axis` through an index that the pattern keeps. */
static bool repays_index(const wh_pattern *p, int64_t axis, int64_t count)
{
    enum { SHARE = 16 };
    if (axis == 0 || axis != p->rank - 1 || p->nnz < LEAST_INDEXED ||
        count > wh_min64(p->shape[axis], p->nnz) / SHARE)
        return false;
    pick_mark *mark = wh_pattern_find(p, &pick_key);
    return !mark || atomic_exchange(&mark->used, true);
}

/* The index where no CSC form suits: the entries, sorted by their last coordinate. */
typedef struct {
    wh_object object;
    wh_keyed *entries;
} last_axis;

static void finish_last_axis(void *self)
{
    wh_free(((last_axis *)self)->entries);
}

static void *sort_last_axis(wh_pattern *p)
{
    last_axis *index = wh_object_new(sizeof *index, finish_last_axis);
    if (index)
        index->entries = wh_alloc(p->nnz, sizeof *index->entries);
    if (index && index->entries) {
        for (int64_t e = 0; e < p->nnz; e++)
            index->entries[e] = (wh_keyed){(uint64_t)p->axes[p->rank - 1][e], e};
        if (wh_sort_keyed(index->entries, p->nnz, wh_bits_below(p->shape[p->rank - 1])) == WH_OK)
            return index;
    }
    wh_object_release(index);
    return NULL;
}

/* Each of `asked` looks itself up among `sorted`, or if that is NULL on axis 0. One of the two
 * lists the entries, and the other the positions that are picked. */
typedef struct {
    const int64_t *asked;
    int64_t asked_count;
    const wh_keyed *sorted;
    int64_t sorted_count;
    bool entries_ask;
} matching;

/* Lists, or with a NULL `q` only counts, each pair of an entry and a position that picks it. */
static int64_t match_picked(const wh_pattern *p, int64_t axis, const matching *m, wh_pattern *q,
                            int64_t *source)
{
    const int64_t *keys = m->sorted ? (const int64_t *)&m->sorted->key : p->axes[0];
    int64_t step = m->sorted ? 2 : 1;
    int64_t k = 0;
    for (int64_t i = 0; i < m->asked_count; i++) {
        int64_t key = m->asked[i];
        int64_t j = wh_lower_bound(keys, step, m->sorted_count, key);
        if (!q && j < m->sorted_count && keys[j * step] == key)
            k += wh_lower_bound(keys, step, m->sorted_count, key + 1) - j;
        for (; q && j < m->sorted_count && keys[j * step] == key; j++, k++) {
            int64_t item = m->sorted ? m->sorted[j].item : j;
            source[k] = m->entries_ask ? i : item;
            copy_entry(q, k, p, source[k]);
            q->axes[axis][k] = m->entries_ask ? item : i;
        }
    }
    return k;
}

static wh_status list_matches(const wh_call *call, const matching *m)
{
    const wh_pattern *p = call->in[0]->pattern;
    int64_t *source = NULL;
    wh_pattern *q = wh_begin_moved(call, match_picked(p, call->attr[0], m, NULL, NULL), &source);
    if (!q)
        return wh_failure();
    match_picked(p, call->attr[0], m, q, source);
    return wh_end_moved(call, q);
}

static wh_status pick_by_search(const wh_call *call, const int64_t *positions, int64_t count,
                                bool indexed)
{
    static const wh_pattern_key key = {sort_last_axis};
    wh_pattern *p = call->in[0]->pattern;
    int64_t axis = call->attr[0];
    WH_TRY(wh_pattern_need_axes(p));
    const last_axis *index = indexed ? wh_pattern_cache(p, &key) : NULL;
    if (indexed && !index)
        return wh_failure();
    if (indexed || axis == 0)
        return list_matches(
            call, &(matching){positions, count, index ? index->entries : NULL, p->nnz, false});
    wh_keyed *sorted = wh_alloc(count + 1, sizeof *sorted);
    for (int64_t j = 0; sorted && j < count; j++)
        sorted[j] = (wh_keyed){(uint64_t)positions[j], j};
    wh_status status =
        sorted ? wh_sort_keyed(sorted, count, wh_bits_below(p->shape[axis])) : WH_ERR_MEMORY;
    if (status == WH_OK)
        status = list_matches(call, &(matching){p->axes[axis], p->nnz, sorted, count, true});
    wh_free(sorted);
    return status;
}

enum { WITH_SOURCES, WITH_VALUES };

static wh_status pick_unmarked(const wh_call *call, const int64_t *positions, int64_t count,
                               bool indexed)
{
    wh_pattern *p = call->in[0]->pattern;
    wh_picked picked = {NULL, NULL};
    if (wh_is_sorted_matrix(p)) {
        if (call->attr[0] == 0)
            WH_TRY(wh_pick_rows(p, positions, count,
                                call->variant == WITH_VALUES ? call->in[call->in_count - 1] : NULL,
                                &picked));
        else if (!indexed)
            WH_TRY(wh_scan_columns(p, positions, count, &picked));
        else if (wh_suits_csr(2, (int64_t[]){p->shape[1], p->shape[0]}, p->nnz))
            WH_TRY(wh_look_up_columns(p, positions, count, &picked));
    }
    return picked.pattern ? wh_bind_picked(call, &picked)
                          : pick_by_search(call, positions, count, indexed);
}

/* The slices at `positions`, which are in range, on the axis in attribute 0. */
static wh_status pick(const wh_call *call, const int64_t *positions, int64_t count, bool indexed)
{
    WH_TRY(pick_unmarked(call, positions, count, indexed));
    return call->out[0]->nnz < LEAST_INDEXED ||
                   wh_pattern_attach(call->out[0]->pattern, &pick_key,
                                     wh_object_new(sizeof(pick_mark), NULL))
               ? WH_OK
               : WH_ERR_MEMORY;
}

/* Where `position` lands in a slice, or a negative number. */
static int64_t place_in_slice(int64_t position, int64_t start, int64_t step, int64_t length)
{
    int64_t distance = position - start;
    int64_t place = step == 1 ? distance : distance / step;
    return place < length && place * step == distance ? place : -1;
}

static wh_status scan_slice(const wh_call *call, int64_t start, int64_t length)
{
    wh_pattern *p = call->in[0]->pattern;
    int64_t axis = call->attr[0];
    WH_TRY(wh_pattern_need_axes(p));
    /* Axis 0 is sorted, so only the entries between the slice's ends are read. */
    int64_t begin = 0;
    int64_t end = length > 0 ? p->nnz : 0;
    if (axis == 0 && length > 0) {
        int64_t last = start + (length - 1) * call->attr[3];
        begin = wh_lower_bound(p->axes[0], 1, p->nnz, wh_min64(start, last));
        end = wh_lower_bound(p->axes[0], 1, p->nnz, wh_max64(start, last) + 1);
    }
    int64_t count = 0;
    for (int64_t e = begin; e < end; e++)
        count += place_in_slice(p->axes[axis][e], start, call->attr[3], length) >= 0;
    int64_t *source = NULL;
    wh_pattern *q = wh_begin_moved(call, count, &source);
    for (int64_t e = begin, k = 0; q && k < count; e++) {
        int64_t place = place_in_slice(p->axes[axis][e], start, call->attr[3], length);
        if (place >= 0) {
            copy_entry(q, k, p, e);
            q->axes[axis][k] = place;
            source[k++] = e;
        }
    }
    return q ? wh_end_moved(call, q) : wh_failure();
}

static wh_status run_slice(const wh_call *call)
{
    enum { LINES_PER_ENTRY = 4 };
    const wh_pattern *p = call->in[0]->pattern;
    int64_t axis = call->attr[0];
    int64_t start = call->attr[1];
    int64_t length = wh_clamp_slice(p->shape[axis], &start, call->attr[2], call->attr[3]);
    bool indexed = repays_index(p, axis, length);
    if (!indexed && !(wh_is_sorted_matrix(p) && (axis == 0 || length / LINES_PER_ENTRY <= p->nnz)))
        return scan_slice(call, start, length);
    int64_t *positions = wh_alloc(length, sizeof *positions);
    for (int64_t j = 0, step = call->attr[3]; positions && j < length; j++)
        positions[j] = start + j * step;
    wh_status status = positions ? pick(call, positions, length, indexed) : WH_ERR_MEMORY;
    wh_free(positions);
    return status;
}

/* Saved: `pattern_slice`; `pattern_select` | P; P, index | axis, start, stop, step; axis | the
 * part; its source map */
WH_PRIMITIVE(pattern_slice, .inputs = 1, .attrs = 4, .extra_outputs = 1, .patterns = WH_0,
             .compressed = true, .infer = infer_slice, .host = run_slice);

static wh_status infer_select(wh_call *call)
{
    WH_TRY(wh_infer_on_axis(call));
    WH_TRY(wh_need_index(call->in[1], 1, "index"));
    call->out[0]->shape[call->attr[0]] = call->in[1]->shape[0];
    return WH_OK;
}

static wh_status read_positions(const wh_tensor *index, int64_t axis, int64_t size,
                                int64_t *restrict positions)
{
    const void *data = wh_data(index);
    bool wide = index->dtype == WH_INT64;
    for (int64_t j = 0, count = index->shape[0]; j < count; j++) {
        int64_t position = wh_index_at(data, wide, j);
        if (position < -size || position >= size)
            return wh_fail_index(position, axis, size);
        positions[j] = position < 0 ? position + size : position;
    }
    return WH_OK;
}

static wh_status run_select(const wh_call *call)
{
    const wh_pattern *p = call->in[0]->pattern;
    int64_t axis = call->attr[0];
    int64_t count = call->in[1]->shape[0];
    int64_t *positions = wh_alloc(count, sizeof *positions);
    wh_status status =
        positions ? read_positions(call->in[1], axis, p->shape[axis], positions) : WH_ERR_MEMORY;
    status = status ? status : pick(call, positions, count, repays_index(p, axis, count));
    wh_free(positions);
    return status;
}

WH_PRIMITIVE(pattern_select, .inputs = 2, .attrs = 1, .extra_outputs = 1, .patterns = WH_0,
             .compressed = true, .infer = infer_select, .host = run_select);

static wh_tensor *compose_rows(const wh_call *call)
{
    int count = call->in_count - 1;
    wh_tensor *out[2];
    wh_apply_all(&(wh_op){count == 1 ? &wh_prim_pattern_slice : &wh_prim_pattern_select, call->in,
                          count, call->attr, call->attr_count},
                 out);
    wh_tensor *values = wh_take(call->in[count], out[1], WH_ROWS);
    if (values)
        wh_tensor_share(call->out[1], values);
    return values ? out[0] : NULL;
}

/* Those two for a matrix's rows, with the values as a last operand. They give the rows' values in
 * place of the source map, unless there are too many entries for int32. */
WH_PRIVATE_PRIMITIVE(slice_rows, .inputs = 2, .attrs = 4, .extra_outputs = 1, .patterns = WH_0,
                     .variant = WITH_VALUES, .compressed = true, .infer = infer_slice,
                     .host = run_slice, .compose = compose_rows);
WH_PRIVATE_PRIMITIVE(select_rows, .inputs = 3, .attrs = 1, .extra_outputs = 1, .patterns = WH_0,
                     .variant = WITH_VALUES, .compressed = true, .infer = infer_select,
                     .host = run_select, .compose = compose_rows);

wh_tensor *wh_pick_slices(wh_tensor *x, const wh_op *op)
{
    wh_tensor *values = x->values;
    if (op->attr[0] != 0 || wh_current_program() || wh_is_symbolic(x) ||
        !wh_is_sorted_matrix(x->structure->pattern) || values->rank > 1 ||
        (values->dtype != WH_FLOAT32 && values->dtype != WH_FLOAT64) || !wh_is_contiguous(values) ||
        (wh_is_grad_enabled() && wh_requires_grad(values)))
        return wh_move_entries(x, op);
    wh_tensor *out[2];
    if (wh_apply_all(op->prim == &wh_prim_pattern_slice
                         ? WH_OP(slice_rows, WH_IN(x->structure, values), op->attr, 4)
                         : WH_OP(select_rows, WH_IN(x->structure, op->in[1], values), op->attr, 1),
                     out))
        return NULL;
    if (out[1]->dtype != values->dtype)
        return wh_assemble(out[0], wh_take(values, out[1], WH_ROWS), x);
    out[1]->place = values->place;
    return wh_assemble(out[0], out[1], x);
}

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
    wh_pattern *p = call->in[0]->pattern;
    const uint8_t *keep = wh_data(call->in[1]);
    if (wh_is_sorted_matrix(p)) {
        wh_picked picked = {NULL, NULL};
        WH_TRY(wh_pick_entries(p, keep, &picked));
        return wh_bind_picked(call, &picked);
    }
    WH_TRY(wh_pattern_need_axes(p));
    int64_t count = 0;
    for (int64_t e = 0; e < p->nnz; e++)
        count += keep[e] != 0;
    int64_t *source = NULL;
    wh_pattern *q = wh_begin_moved(call, count, &source);
    if (!q)
        return wh_failure();
    int64_t k = 0;
    for (int64_t e = 0; e < p->nnz && k < count; e++) {
        copy_entry(q, k, p, e);
        source[k] = e;
        k += keep[e] != 0;
    }
    q->nnz = k;
    return wh_end_moved(call, q);
}

/* Saved: `pattern_filter` | P, bool keep | | the kept entries; their source map */
WH_PRIMITIVE(pattern_filter, .inputs = 2, .extra_outputs = 1, .patterns = WH_0, .compressed = true,
             .infer = infer_filter, .host = run_filter);
