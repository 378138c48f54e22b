/* The pattern steps that start from tensors, and those that turn a pattern back into indices.
 * Indices are copied first and the copy is checked, so no later write can undo the check. */
#include "core/alloc.h"
#include "core/parallel.h"
#include "ops/sparse.h"

void wh_infer_pattern(const wh_call *call, int rank, const int64_t *shape, int64_t entries,
                      bool coalesced)
{
    wh_tensor *out = call->out[0];
    wh_tensor_set_shape(out, WH_INT64, rank, shape);
    out->flags = WH_IS_PATTERN | (coalesced ? WH_IS_COALESCED : 0);
    out->entries = entries;
}

/* Copies one axis's coordinates and checks them. An unknown size becomes the least that fits. */
static wh_status load_axis(wh_pattern *p, int axis, const wh_tensor *indices, int64_t first)
{
    const void *from = wh_data(indices);
    bool wide = indices->dtype == WH_INT64;
    int64_t *restrict to = p->axes[axis];
    uint64_t limit = p->shape[axis] < 0 ? INT64_MAX : (uint64_t)p->shape[axis];
    uint64_t largest = 0;
    for (int64_t k = 0, count = p->entries; k < count; k++) {
        to[k] = wh_index_at(from, wide, first + k);
        largest = (uint64_t)to[k] > largest ? (uint64_t)to[k] : largest;
    }
    for (int64_t k = 0; largest >= limit && k < p->entries; k++)
        if ((uint64_t)to[k] >= limit)
            return p->shape[axis] < 0
                       ? wh_fail(WH_ERR_INDEX, "index %" PRId64 " is out of range for axis %d",
                                 to[k], axis)
                       : wh_fail_index(to[k], axis, p->shape[axis]);
    if (p->shape[axis] < 0)
        p->shape[axis] = p->entries ? (int64_t)largest + 1 : 0;
    return WH_OK;
}

static wh_status finish(const wh_call *call, wh_pattern *p, wh_status status)
{
    if (status != WH_OK) {
        wh_object_release(p);
        return status;
    }
    wh_pattern_seal(p);
    return wh_pattern_bind(call->out[0], p);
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
    wh_pattern *p = wh_pattern_new(out->rank, out->shape, out->entries);
    wh_status status = p ? WH_OK : WH_ERR_MEMORY;
    for (int d = 0; status == WH_OK && d < p->rank; d++)
        status = load_axis(p, d, call->in[0], d * p->entries);
    return finish(call, p, status);
}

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
            if (end > p->entries - first)
                return wh_fail(WH_ERR_VALUE,
                               "crows[%" PRId64 "] is %" PRId64 ", past the %" PRId64
                               " entries of cols",
                               i, end, p->entries);
            for (; k < first + end; k++) {
                p->axes[0][k] = batch;
                p->axes[p->rank - 2][k] = row;
            }
        }
    }
    if (k != p->entries)
        return wh_fail(WH_ERR_VALUE, "crows covers %" PRId64 " entries, but cols has %" PRId64, k,
                       p->entries);
    return WH_OK;
}

static wh_status run_csr(const wh_call *call)
{
    const wh_tensor *out = call->out[0];
    wh_pattern *p = wh_pattern_new(out->rank, out->shape, out->entries);
    wh_status status = p ? load_rows(p, call->in[0]) : WH_ERR_MEMORY;
    return finish(call, p, status ? status : load_axis(p, p->rank - 1, call->in[1], 0));
}

WH_PRIMITIVE(pattern_csr, .inputs = 2, .attrs = WH_ANY, .infer = infer_csr, .host = run_csr);

enum { SCAN_CHUNK = 1 << 16 };

typedef struct {
    const uint8_t *mask;
    int64_t count;
    int64_t *starts; /* each chunk's first entry */
    wh_pattern *pattern;
} scan;

static void count_chunks(void *args, int64_t begin, int64_t end)
{
    const scan *s = args;
    for (int64_t chunk = begin; chunk < end; chunk++) {
        const uint8_t *mask = s->mask + chunk * SCAN_CHUNK;
        int found = 0;
        for (int64_t i = 0, count = wh_min64(SCAN_CHUNK, s->count - chunk * SCAN_CHUNK); i < count;
             i++)
            found += mask[i] != 0;
        s->starts[chunk + 1] = found;
    }
}

/* Moves a point `steps` places on in row-major order. */
static void advance(const wh_pattern *p, int64_t *at, int64_t steps)
{
    int d = p->rank - 1;
    for (at[d] += steps; d > 0 && at[d] >= p->shape[d]; d--) {
        at[d - 1] += at[d] / p->shape[d];
        at[d] %= p->shape[d];
    }
}

/* Fills exactly the entries that were counted, even if another thread changes the mask. */
static void list_chunks(void *args, int64_t begin, int64_t end)
{
    const scan *s = args;
    wh_pattern *p = s->pattern;
    int64_t at[WH_MAX_RANK] = {0};
    int64_t previous = 0;
    int64_t i = begin * SCAN_CHUNK;
    for (int64_t k = s->starts[begin]; k < s->starts[end]; k++, i++) {
        for (uint64_t word = 0; i + 8 < s->count; i += 8) {
            memcpy(&word, s->mask + i, 8);
            if (word) {
                i += __builtin_ctzll(word) / 8;
                break;
            }
        }
        while (i < s->count - 1 && !s->mask[i])
            i++;
        i = wh_min64(i, s->count - 1);
        advance(p, at, i - previous);
        previous = i;
        for (int d = 0; d < p->rank; d++)
            p->axes[d][k] = at[d];
    }
}

static wh_status infer_nonzero(wh_call *call)
{
    const wh_tensor *mask = call->in[0];
    if (mask->dtype != WH_BOOL || mask->rank < 1)
        return wh_fail(WH_ERR_TYPE, "the mask must be bool and have an axis, but is %s of shape %s",
                       wh_dtype_name(mask->dtype), WH_SHAPE(mask));
    wh_infer_pattern(call, mask->rank, mask->shape, WH_UNKNOWN, true);
    return WH_OK;
}

static wh_status run_nonzero(const wh_call *call)
{
    const wh_tensor *mask = call->in[0];
    scan s = {.mask = wh_data(mask), .count = wh_elements(mask)};
    int64_t chunks = wh_ceil_div(s.count, SCAN_CHUNK);
    s.starts = wh_alloc_zero(chunks + 1, sizeof(int64_t));
    if (!s.starts)
        return WH_ERR_MEMORY;
    wh_parallel_for(chunks, 1, count_chunks, &s);
    for (int64_t chunk = 0; chunk < chunks; chunk++)
        s.starts[chunk + 1] += s.starts[chunk];
    s.pattern = wh_pattern_new(mask->rank, mask->shape, s.starts[chunks]);
    if (s.pattern) {
        wh_parallel_for(chunks, 1, list_chunks, &s);
        s.pattern->coalesced = true;
    }
    wh_free(s.starts);
    return wh_pattern_bind(call->out[0], s.pattern);
}

WH_PRIMITIVE(pattern_nonzero, .inputs = 1, .infer = infer_nonzero, .host = run_nonzero);

enum { INDICES, CROWS, COLS };

static wh_status infer_export(wh_call *call)
{
    const wh_tensor *structure = call->in[0];
    wh_tensor *out = call->out[0];
    if (!wh_is_index_dtype(call->attr[0]))
        return wh_fail(WH_ERR_TYPE, "indices are int32 or int64");
    int64_t shape[] = {structure->rank, structure->entries};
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
    for (int64_t i = 0, k = 0, batch = 0; i < out->shape[0]; batch++)
        for (int64_t row = 0, first = k; row <= rows; row++) {
            while (k < p->entries && p->axes[p->rank - 2][k] < row &&
                   (p->rank == 2 || p->axes[0][k] == batch))
                k++;
            wh_index_put_at(to, out->dtype == WH_INT64, i++, k - first);
        }
}

static wh_status run_export(const wh_call *call)
{
    const wh_pattern *p = call->in[0]->pattern;
    wh_tensor *out = call->out[0];
    WH_TRY(wh_tensor_allocate(out));
    void *to = wh_data(out);
    bool wide = out->dtype == WH_INT64;
    bool fits = wide || call->variant != CROWS || p->entries <= INT32_MAX;
    if (call->variant == CROWS)
        export_crows(p, out);
    else
        for (int64_t d = call->variant == COLS ? p->rank - 1 : 0, i = 0; d < p->rank; d++)
            for (int64_t k = 0; k < p->entries; k++) {
                fits &= wide || p->axes[d][k] <= INT32_MAX;
                wh_index_put_at(to, wide, i++, p->axes[d][k]);
            }
    return fits ? WH_OK
                : wh_fail(WH_ERR_VALUE,
                          "the indices of shape %s do not fit int32; cast them to int64",
                          WH_SHAPE(p));
}

#define EXPORT(id, which)                                                                          \
    WH_PRIMITIVE(id, .inputs = 1, .attrs = 1, .patterns = WH_0, .variant = (which),                \
                 .unshared = true, .infer = infer_export, .host = run_export)
EXPORT(pattern_indices, INDICES);
EXPORT(pattern_crows, CROWS);
EXPORT(pattern_cols, COLS);
