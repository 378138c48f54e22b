/* Sparse matrices made from their diagonals. */
#include "base/alloc.h"
#include "base/sort.h"
#include "engine/place.h"
#include "engine/program.h"
#include "ops/pattern/steps.h"

static wh_tensor *diagonal_indices(int64_t offset, int64_t length)
{
    wh_tensor *steps =
        wh_arange(wh_scalar_int(0), wh_scalar_int(length), wh_scalar_int(1), WH_INT64);
    wh_tensor *lines[] = {wh_subtract(steps, wh_scalar_int(wh_min64(offset, 0))),
                          wh_add(steps, wh_scalar_int(wh_max64(offset, 0)))};
    return wh_stack(2, lines, 0);
}

static int64_t diagonal_length(const int64_t *shape, int64_t offset)
{
    return wh_min64(shape[0] + wh_min64(offset, 0), shape[1] - wh_max64(offset, 0));
}

static wh_status infer_bands(wh_call *call)
{
    wh_infer_moved(call, 2, call->attr, 1);
    return WH_OK;
}

/* `bands` has each diagonal's offset plus the height, rising, and where row 0's value would be. The
 * rows go in blocks that the same diagonals cross. */
static void fill_bands(wh_csr *r, int64_t width, const wh_keyed *bands, int64_t count,
                       int32_t *source)
{
    enum { BLOCK = 1024 };
    int64_t height = r->count;
    for (int64_t row = 0, low = count, high = count, end = 0; row < height; row = end) {
        while (low > 0 && row + (int64_t)bands[low - 1].key >= height)
            low--;
        while (high > 0 && row + (int64_t)bands[high - 1].key >= height + width)
            high--;
        end = wh_min64(row + BLOCK, height - (low > 0 ? (int64_t)bands[low - 1].key : 0));
        end = wh_min64(end, height + width - (high > 0 ? (int64_t)bands[high - 1].key : 0));
        int64_t step = high - low;
        int64_t at = r->starts[row];
        for (int64_t i = row, total = at, *ends = r->starts + 1; i < end; i++)
            ends[i] = total += step;
        for (int64_t j = low; j < high; j++, at++) {
            int32_t *cols = (int32_t *)r->cols + at;
            int32_t column = (int32_t)(row + (int64_t)bands[j].key - height);
            int32_t entry = (int32_t)(row + bands[j].item);
            for (int32_t i = 0; i < (int32_t)(end - row); i++)
                cols[i * step] = column + i;
            for (int32_t i = 0; count > 1 && i < (int32_t)(end - row); i++)
                source[at + i * step] = entry + i;
        }
    }
}

static wh_status run_bands(const wh_call *call)
{
    const int64_t *shape = call->attr;
    int64_t count = call->attr_count - 2;
    int64_t nnz = call->in[0]->shape[0];
    wh_keyed *bands = wh_alloc(count, sizeof *bands);
    for (int64_t j = 0, first = 0; bands && j < count; j++) {
        int64_t offset = call->attr[2 + j];
        bands[j] = (wh_keyed){(uint64_t)(offset + shape[0]), first + wh_min64(offset, 0)};
        first += diagonal_length(shape, offset);
    }
    wh_tensor_set_shape(call->out[1], WH_INT32, 1, (int64_t[]){count > 1 ? nnz : 0});
    wh_csr *r = bands ? wh_csr_new(shape[0]) : NULL;
    if (!r || wh_sort_keyed(bands, count, wh_bits_below(shape[0] + shape[1] + 1)) ||
        wh_csr_reserve(r, nnz, shape[1]) || wh_tensor_allocate(call->out[1])) {
        wh_object_release(r);
        wh_free(bands);
        return WH_ERR_MEMORY;
    }
    fill_bands(r, shape[1], bands, count, wh_data(call->out[1]));
    bool distinct = true;
    for (int64_t j = 1; j < count; j++)
        distinct &= bands[j - 1].key != bands[j].key;
    wh_free(bands);
    return wh_pattern_bind(call->out[0], wh_pattern_from_csr(2, shape, r, distinct));
}

/* For the joined diagonals, the shape and the offsets: the pattern, which must suit CSR, and its
 * source map, which is empty for a single diagonal. */
WH_PRIVATE_PRIMITIVE(bands, .inputs = 1, .attrs = WH_ANY, .extra_outputs = 1, .meta = WH_0,
                     .infer = infer_bands, .host = run_bands);

static wh_tensor *banded(int count, const int64_t *offsets, wh_tensor *values, const int64_t *shape)
{
    int64_t *attr = wh_scratch(count + 2, sizeof *attr);
    wh_tensor *out[2];
    if (!attr)
        return NULL;
    memcpy(attr, shape, 2 * sizeof *attr);
    memcpy(attr + 2, offsets, (size_t)count * sizeof *attr);
    if (wh_apply_all(WH_OP(bands, WH_IN(values), attr, count + 2), out))
        return NULL;
    values = count > 1 ? wh_take(values, out[1], WH_ROWS) : values;
    return values ? wh_to_coo(wh_adopt(wh_tensor_sparse(out[0], values, WH_COO, WH_INT64)), 2)
                  : NULL;
}

static wh_tensor *from_diagonals(int count, const int64_t *offsets, wh_tensor *values,
                                 const int64_t *shape)
{
    if (values && !wh_current_program() && wh_suits_csr(2, shape, values->shape[0]))
        return banded(count, offsets, values, shape);
    wh_tensor **indices = values ? wh_scratch(count, sizeof(wh_tensor *)) : NULL;
    for (int i = 0; indices && i < count; i++)
        indices[i] = diagonal_indices(offsets[i], diagonal_length(shape, offsets[i]));
    return indices ? wh_sparse_coo(wh_concat(count, indices, 1), values, 2, shape) : NULL;
}

static wh_tensor *diags(int count, wh_tensor *const *diagonals, const int64_t *offsets,
                        int64_t rows, int64_t columns, wh_layout layout)
{
    int64_t shape[] = {rows, columns};
    if (wh_need_list(count, diagonals, "diagonals") || wh_need_list(count, offsets, "offsets") ||
        wh_check_shape(2, shape))
        return NULL;
    if (layout != WH_COO && layout != WH_CSR)
        return wh_fail_null(WH_ERR_VALUE, "layout must be COO or CSR, not %d", (int)layout);
    wh_dtype dtype = WH_AUTO;
    for (int i = 0; i < count; i++)
        dtype = wh_promote(dtype, wh_dtype_of(diagonals[i]));
    wh_tensor **parts = wh_scratch(count, sizeof(wh_tensor *));
    for (int i = 0; parts && i < count; i++) {
        int64_t length = diagonal_length(shape, offsets[i]);
        if (wh_need_dense(diagonals[i], "a diagonal"))
            return NULL;
        if (length < 0 || !wh_broadcasts_to(diagonals[i], 1, &length))
            return wh_fail_null(
                WH_ERR_VALUE, "a diagonal of shape %s does not fit offset %" PRId64 " of shape %s",
                WH_SHAPE(diagonals[i]), offsets[i], wh_sizes_text(2, shape).text);
        parts[i] = wh_broadcast(wh_as_dtype(diagonals[i], dtype), 1, &length);
    }
    wh_tensor *x =
        parts ? wh_coalesced(from_diagonals(count, offsets, wh_concat(count, parts, 0), shape))
              : NULL;
    return layout == WH_CSR ? wh_to_csr(x) : x;
}

wh_tensor *wh_sparse_diags(int count, wh_tensor *const *diagonals, const int64_t *offsets,
                           int64_t rows, int64_t columns, wh_layout layout)
{
    WH_OPERATION("diags", diags(count, diagonals, offsets, rows, columns, layout));
}

wh_tensor *wh_sparse_eye(int64_t rows, int64_t columns, wh_dtype dtype, wh_layout layout)
{
    WH_CREATION("eye", diags(1, (wh_tensor *[]){wh_full(wh_scalar_int(1), dtype, 0, NULL)},
                             (int64_t[]){0}, rows, columns, layout));
}
