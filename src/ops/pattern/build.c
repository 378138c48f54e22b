/* The pattern steps that start from tensors, and those that turn a pattern back into indices.
 * Indices are copied first and the copy is checked, so no later write can undo the check. A matrix
 * is first tried as CSR. If that fails it is loaded as COO, which also reports any error. */
#include "base/parallel.h"
#include "ops/sparse/sparse.h"

void wh_infer_pattern(const wh_call *call, int rank, const int64_t *shape, int64_t nnz,
                      bool coalesced)
{
    wh_tensor *out = call->out[0];
    wh_tensor_set_shape(out, WH_INT64, rank, shape);
    out->flags = WH_IS_PATTERN | (coalesced ? WH_IS_COALESCED : 0);
    out->nnz = nnz;
}

typedef struct {
    int64_t *to;
    const void *from;
    bool wide;
    int64_t first;
    _Atomic uint64_t largest;
} axis_copy;

static void copy_axis(void *args, int64_t begin, int64_t end)
{
    axis_copy *c = args;
    int64_t *restrict to = c->to;
    const void *from = c->from;
    bool wide = c->wide;
    uint64_t largest = 0;
    for (int64_t k = begin, first = c->first; k < end; k++) {
        to[k] = wh_index_at(from, wide, first + k);
        largest = (uint64_t)to[k] > largest ? (uint64_t)to[k] : largest;
    }
    for (uint64_t seen = c->largest;
         seen < largest && !atomic_compare_exchange_weak(&c->largest, &seen, largest);) {
    }
}

/* Copies one axis's coordinates and checks them. An unknown size becomes the least that fits. */
static wh_status load_axis(wh_pattern *p, int axis, const wh_tensor *indices, int64_t first)
{
    int64_t *to = p->axes[axis];
    axis_copy copy = {to, wh_data(indices), indices->dtype == WH_INT64, first, 0};
    wh_parallel_for(p->nnz, 2 * (int64_t)WH_GRAIN, copy_axis, &copy);
    uint64_t largest = copy.largest;
    uint64_t limit = p->shape[axis] < 0 ? INT64_MAX : (uint64_t)p->shape[axis];
    for (int64_t k = 0; largest >= limit && k < p->nnz; k++)
        if ((uint64_t)to[k] >= limit)
            return p->shape[axis] < 0
                       ? wh_fail(WH_ERR_INDEX, "index %" PRId64 " is out of range for axis %d",
                                 to[k], axis)
                       : wh_fail_index(to[k], axis, p->shape[axis]);
    if (p->shape[axis] < 0)
        p->shape[axis] = p->nnz ? (int64_t)largest + 1 : 0;
    return WH_OK;
}

static wh_status finish_rows(const wh_call *call, wh_csr *rows)
{
    wh_tensor *out = call->out[0];
    return wh_pattern_bind(out, wh_pattern_from_csr(2, out->shape, rows, wh_csr_is_sorted(rows)));
}

static wh_status finish(const wh_call *call, wh_pattern *p, wh_status status)
{
    if (status != WH_OK) {
        wh_object_release(p);
        return status;
    }
    return wh_pattern_bind(call->out[0], wh_pattern_seal(p));
}

static wh_status infer_coo(wh_call *call)
{
    const wh_tensor *indices = call->in[0];
    WH_TRY(wh_need_index(indices, 2, "indices"));
    WH_TRY(wh_check_rank(call->attr_count));
    if (call->attr_count < 1 || !wh_may_equal(indices->shape[0], call->attr_count))
        return wh_fail(
            WH_ERR_VALUE,
            "indices of shape %s must have a row for each of %d sparse axes, and at least one",
            WH_SHAPE(indices), call->attr_count);
    wh_infer_pattern(call, call->attr_count, call->attr, indices->shape[1], false);
    for (int d = 0; d < call->attr_count; d++)
        call->out[0]->shape[d] = wh_max64(call->attr[d], WH_UNKNOWN);
    return WH_OK;
}

static wh_status run_coo(const wh_call *call)
{
    const wh_tensor *out = call->out[0];
    const wh_tensor *indices = call->in[0];
    const char *data = wh_data(indices);
    wh_csr *rows = NULL;
    if (wh_suits_csr(out->rank, out->shape, out->nnz))
        WH_TRY(wh_csr_from_coo(out->shape, data,
                               data + (size_t)out->nnz * wh_dtype_size(indices->dtype),
                               indices->dtype == WH_INT64, out->nnz, &rows));
    if (rows)
        return finish_rows(call, rows);
    wh_pattern *p = wh_pattern_new(out->rank, out->shape, out->nnz);
    wh_status status = p ? WH_OK : WH_ERR_MEMORY;
    for (int d = 0; status == WH_OK && d < p->rank; d++)
        status = load_axis(p, d, indices, d * p->nnz);
    return finish(call, p, status);
}

/* Saved: `pattern_coo`; `pattern_csr` | indices; crows, cols | the sparse shape | a checked
 * pattern; a COO size of -1 is the largest index plus one */
WH_PRIMITIVE(pattern_coo, .inputs = 1, .attrs = WH_ANY, .infer = infer_coo, .host = run_coo);

static wh_status count_pointers(const wh_tensor *structure, int64_t *count)
{
    int rank = structure->rank;
    if (rank != 2 && rank != 3)
        return wh_fail(WH_ERR_VALUE, "a CSR tensor has 2 or 3 axes, but the shape is %s",
                       WH_SHAPE(structure));
    int64_t batch = rank == 3 ? structure->shape[0] : 1;
    int64_t rows = structure->shape[rank - 2];
    *count = WH_UNKNOWN;
    if (batch >= 0 && rows >= 0 &&
        (rows == INT64_MAX || __builtin_mul_overflow(batch, rows + 1, count)))
        return wh_fail(WH_ERR_VALUE, "shape %s has too many rows for CSR", WH_SHAPE(structure));
    return WH_OK;
}

static wh_status infer_csr(wh_call *call)
{
    const wh_tensor *crows = call->in[0];
    int64_t pointers = 0;
    WH_TRY(wh_need_index(crows, 1, "crows"));
    WH_TRY(wh_need_index(call->in[1], 1, "cols"));
    WH_TRY(wh_check_shape(call->attr_count, call->attr));
    wh_infer_pattern(call, call->attr_count, call->attr, call->in[1]->shape[0], false);
    WH_TRY(count_pointers(call->out[0], &pointers));
    if (!wh_may_equal(crows->shape[0], pointers))
        return wh_fail(WH_ERR_VALUE,
                       "crows must have %" PRId64 " elements for shape %s, but has %" PRId64,
                       pointers, WH_SHAPE(call->out[0]), crows->shape[0]);
    return WH_OK;
}

static wh_status load_rows(wh_pattern *p, const wh_tensor *crows)
{
    const void *pointers = wh_data(crows);
    int64_t rows = p->shape[p->rank - 2];
    int64_t k = 0;
    for (int64_t i = 0, batch = 0; i < crows->shape[0]; batch++) {
        int64_t first = k;
        for (int64_t row = -1; row < rows; row++, i++) {
            int64_t end = wh_index_at(pointers, crows->dtype == WH_INT64, i);
            if (row < 0 && end != 0)
                return wh_fail(WH_ERR_VALUE,
                               "crows[%" PRId64 "] starts a matrix and must be 0, not %" PRId64, i,
                               end);
            if (end < k - first)
                return wh_fail(WH_ERR_VALUE,
                               "crows must not fall, but crows[%" PRId64 "] is %" PRId64
                               " after %" PRId64,
                               i, end, k - first);
            if (end > p->nnz - first)
                return wh_fail(WH_ERR_VALUE,
                               "crows[%" PRId64 "] is %" PRId64 ", past the %" PRId64
                               " entries of cols",
                               i, end, p->nnz);
            for (; k < first + end; k++) {
                p->axes[0][k] = batch;
                p->axes[p->rank - 2][k] = row;
            }
        }
    }
    if (k != p->nnz)
        return wh_fail(WH_ERR_VALUE, "crows covers %" PRId64 " entries, but cols has %" PRId64, k,
                       p->nnz);
    return WH_OK;
}

static wh_status run_csr(const wh_call *call)
{
    const wh_tensor *out = call->out[0];
    wh_csr *rows = NULL;
    if (wh_suits_csr(out->rank, out->shape, out->nnz))
        WH_TRY(wh_csr_from_arrays(out->shape, call->in[0], call->in[1], &rows));
    if (rows)
        return finish_rows(call, rows);
    wh_pattern *p = wh_pattern_new(out->rank, out->shape, out->nnz);
    wh_status status = p ? load_rows(p, call->in[0]) : WH_ERR_MEMORY;
    return finish(call, p, status ? status : load_axis(p, p->rank - 1, call->in[1], 0));
}

WH_PRIMITIVE(pattern_csr, .inputs = 2, .attrs = WH_ANY, .infer = infer_csr, .host = run_csr);

enum { INDICES, CROWS, COLS };

static wh_status infer_export(wh_call *call)
{
    const wh_tensor *structure = call->in[0];
    wh_tensor *out = call->out[0];
    if (!wh_is_index_dtype(call->attr[0]))
        return wh_fail(WH_ERR_TYPE, "indices are int32 or int64");
    int64_t shape[] = {structure->rank, structure->nnz};
    if (call->variant == CROWS)
        WH_TRY(count_pointers(structure, &shape[1]));
    wh_tensor_set_shape(out, (wh_dtype)call->attr[0], call->variant == INDICES ? 2 : 1,
                        shape + (call->variant != INDICES));
    return WH_OK;
}

static void export_crows(const wh_pattern *p, const wh_tensor *out)
{
    void *to = wh_data(out);
    int64_t rows = p->shape[p->rank - 2];
    const wh_csr *known = p->csr;
    for (int64_t i = 0, k = 0, batch = 0; i < out->shape[0]; batch++)
        for (int64_t row = 0, first = k; row <= rows; row++) {
            if (known && !known->order)
                k = known->starts[batch * rows + row];
            else
                while (k < p->nnz && p->axes[p->rank - 2][k] < row &&
                       (p->rank == 2 || p->axes[0][k] == batch))
                    k++;
            wh_index_put_at(to, out->dtype == WH_INT64, i++, k - first);
        }
}

typedef struct {
    const wh_pattern *p;
    const wh_tensor *out;
    int first_axis;
    atomic_bool overflows;
} axes_export;

static void export_axes(void *args, int64_t begin, int64_t end)
{
    axes_export *e = args;
    int64_t buffer[WH_PATTERN_BLOCK];
    void *to = wh_data(e->out);
    bool wide = e->out->dtype == WH_INT64;
    int64_t bits = 0;
    for (int d = e->first_axis; d < e->p->rank; d++)
        for (int64_t at = begin; at < end; at += WH_PATTERN_BLOCK) {
            int64_t count = wh_min64(WH_PATTERN_BLOCK, end - at);
            const int64_t *axis = wh_pattern_axis(e->p, d, at, at + count, buffer);
            for (int64_t k = 0, first = (d - e->first_axis) * e->p->nnz + at; k < count; k++) {
                bits |= axis[k];
                wh_index_put_at(to, wide, first + k, axis[k]);
            }
        }
    if (!wide && bits > INT32_MAX)
        e->overflows = true;
}

static wh_status run_export(const wh_call *call)
{
    const wh_pattern *p = call->in[0]->pattern;
    wh_tensor *out = call->out[0];
    WH_TRY(wh_tensor_allocate(out));
    axes_export e = {p, out, call->variant == COLS ? p->rank - 1 : 0, false};
    if (call->variant == CROWS)
        export_crows(p, out);
    else
        wh_parallel_for(p->nnz, 2 * (int64_t)WH_GRAIN, export_axes, &e);
    bool fits =
        call->variant == CROWS ? out->dtype == WH_INT64 || p->nnz <= INT32_MAX : !e.overflows;
    return fits ? WH_OK
                : wh_fail(WH_ERR_VALUE,
                          "the indices of shape %s do not fit int32; cast them to int64",
                          WH_SHAPE(p));
}

#define EXPORT(id, which)                                                                          \
    WH_PRIMITIVE(id, .inputs = 1, .attrs = 1, .patterns = WH_0, .variant = (which),                \
                 .unshared = true, .compressed = true, .infer = infer_export, .host = run_export)
/* Saved: `pattern_indices` `pattern_crows` `pattern_cols` | P | index dtype | the indices */
EXPORT(pattern_indices, INDICES);
EXPORT(pattern_crows, CROWS);
EXPORT(pattern_cols, COLS);
