/* Sparse times dense. A row belongs to one task and is summed in a fixed order, so the thread count
 * cannot change the result. Tasks are balanced by entries. The transposed product uses the
 * pattern's CSC, and so needs no atomics either. In single precision, a long row is multiplied in
 * pieces, which are added in double. Rows are visited in the pattern's tour, if it has one.
 *
 * Beyond what other devices take, real values may be uniform, and attr[1] asks for each row's mean.
 */
#include "cpu/kernels/sparse/spmm.h"
#include "base/alloc.h"
#include "cpu/kernels/padded.h"
#include "cpu/long_rows.h"
#include "pattern/tour.h"

enum {
    MAX_VECTORS = 8,
    WIDEST_TILE = 13,
    DOUBLE_TILE = 2 * MAX_VECTORS, /* for AVX-512, which has twice the registers */

    STAGE_BYTES = 8 << 10,
    PADDED = -3,
    GROUP_ROWS = 32,
    SCANNED_ROWS = 4096,
    CACHED_BYTES = 1 << 20,

    PANEL_BYTES = MAX_VECTORS * VECTOR_BYTES,
    PANEL_REUSE = 24
};

/* A tile's forms. The first two have their rows and values in order and take no mean, and the
 * second prefetches. */
enum { CACHED, FETCHING, ANY };

#define TEMPLATE "cpu/kernels/sparse/spmm.inc"
#include "cpu/kernels/each_dtype.inc"

/* A product with one vector reads its values in turn, so they are permuted first. */
WH_INLINE void reorder_by(const plan *shared, int64_t begin, int64_t end, const size_t size)
{
    const plan p = *shared;
    for (int64_t k = begin; k < end; k++)
        memcpy((char *)p.out + (size_t)k * size,
               (const char *)p.values + (size_t)entry_of(&p, k, (int64_t)size) * size, size);
}

static void reorder(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    if (p->size == sizeof(float))
        reorder_by(p, begin, end, sizeof(float));
    else
        reorder_by(p, begin, end, sizeof(double));
}

/* Rows that cannot be streamed as they are computed go through a buffer, a few at a time. */
static void multiply_staged(plan p, int64_t begin, int64_t end)
{
    _Alignas(64) char stage[STAGE_BYTES];
    wh_csr rows = wh_csr_view(p.rows);
    char *out = p.out;
    const int64_t *starts = rows.starts;
    int64_t bytes = p.out_step * p.size;
    p.rows = &rows;
    p.out = stage;
    rows.count -= begin;
    for (int64_t count = 0; begin < end; begin += count, rows.count -= count) {
        count = wh_min64(STAGE_BYTES / bytes, end - begin);
        rows.starts = (int64_t *)starts + begin;
        p.multiply(&p, 0, count);
        K(stream_out)(out + begin * bytes, stage, count * bytes);
    }
}

/* Multiplies each piece as a row of its own, into `sums`, and adds those in double. */
static void multiply_long_row(plan p, int64_t row, float *sums)
{
    const int64_t floats = p.heads * p.width * p.size / (int64_t)sizeof(float);
    const int64_t end = p.rows->starts[row + 1];
    double *totals = wh_alloc_zero(floats, sizeof *totals);
    if (!totals) {
        *p.out_of_memory = true;
        return;
    }
    int64_t piece[2] = {p.rows->starts[row]};
    wh_csr rows = wh_csr_view(p.rows);
    rows.count = 1;
    rows.starts = piece;
    rows.targets = NULL;
    p.out = sums;
    const double divisor = p.mean ? (double)(end - piece[0]) : 1;
    p.rows = &rows;
    p.stream = p.mean = false;
    for (; piece[0] < end; piece[0] = piece[1]) {
        piece[1] = wh_min64(piece[0] + WH_SHORT_SUM, end);
        p.multiply(&p, 0, 1);
        for (int64_t i = 0; i < floats; i++)
            totals[i] += sums[i];
    }
    for (int64_t i = 0; i < floats; i++)
        sums[i] = (float)(totals[i] / divisor);
    wh_free(totals);
}

static void multiply_range(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    begin = wh_csr_split(p->rows, begin, p->work);
    end = wh_csr_split(p->rows, end, p->work);
    for (int64_t stop = 0; begin < end; begin = stop) {
        int64_t limit = p->cuts_rows ? wh_min64(begin + SCANNED_ROWS, end) : end;
        stop = p->cuts_rows ? wh_next_long_row(p->rows, begin, limit) : limit;
        if (p->staged)
            multiply_staged(*p, begin, stop);
        else
            p->multiply(p, begin, stop);
        if (stop == limit)
            continue;
        multiply_long_row(
            *p, stop, (void *)((char *)p->out + target_of(p->rows, stop) * p->out_step * p->size));
        stop++;
    }
    if (p->stream || p->staged)
        end_streaming();
}

void K(spmm_block)(const plan *shared, int64_t begin, int64_t end, char *out)
{
    const int64_t bytes = shared->out_step * shared->size;
    wh_csr rows = wh_csr_view(shared->rows);
    plan p = *shared;
    p.rows = &rows;
    rows.targets = NULL;
    for (int64_t at = begin, stop = 0; at < end; at = stop + 1) {
        stop = p.cuts_rows ? wh_next_long_row(shared->rows, at, end) : end;
        rows.starts = shared->rows->starts + at;
        rows.count = stop - at;
        p.out = out + (at - begin) * bytes;
        p.multiply(&p, 0, stop - at);
        if (stop < end)
            multiply_long_row(*shared, stop, (void *)(out + (stop - begin) * bytes));
    }
}

static void choose_prefetching(plan *p, int64_t dense_bytes)
{
    /* The processor's own prefetcher follows a banded matrix, unless its dense rows are wide. */
    int64_t bytes = p->width * p->size;
    p->prefetch = p->rows->scattered ? dense_bytes > (bytes <= 32 ? 4 : 1) * (int64_t)CACHED_BYTES
                                     : dense_bytes > STREAMED_BYTES && bytes >= 256;
    p->near = dense_bytes <= STREAMED_BYTES;
}

static void multiply_rows(plan *p, int64_t dense_bytes)
{
    choose_prefetching(p, dense_bytes);
    wh_parallel_for(p->work, wh_grain(p->heads * (p->width / 4 + 4)), multiply_range, p);
}

/* Wide rows that are read many times, in no order, are copied to a panel one tile's width at a
 * time, so that more of them stay in cache. */
static wh_status multiply_panels(plan p, const wh_tensor *dense)
{
    int64_t size = (int64_t)wh_dtype_size(dense->dtype);
    int64_t width = p.width;
    char *out = p.out;
    p.staged = false;
    p.width = p.dense_step = PANEL_BYTES / size;
    wh_tensor *panel =
        wh_tensor_new(dense->dtype, 2, (int64_t[]){wh_elements(dense) / width, p.width});
    if (!panel)
        return WH_ERR_MEMORY;
    wh_tensor *columns = &(wh_tensor){.dtype = dense->dtype,
                                      .rank = 2,
                                      .storage = dense->storage,
                                      .shape = {panel->shape[0], p.width},
                                      .strides = {width, 1}};
    p.dense = wh_data(panel);
    for (int64_t first = 0; first < width; first += p.width) {
        columns->offset = dense->offset + first;
        K(copy)(&(wh_call){.in = &columns, .out = &panel});
        p.out = out + first * size;
        multiply_rows(&p, panel->shape[0] * PANEL_BYTES);
    }
    wh_release(panel);
    return WH_OK;
}

static wh_status multiply_padded(plan p, const wh_tensor *dense)
{
    wh_tensor *padded = K(padded)(dense);
    if (!padded)
        return WH_ERR_MEMORY;
    p.dense = wh_data(padded);
    p.dense_step = padded->shape[1];
    multiply_rows(&p, (int64_t)padded->storage->bytes);
    wh_release(padded);
    return WH_OK;
}

wh_status K(plan_spmm)(plan *p, wh_pattern *pattern, bool transposed, const wh_tensor *values,
                       const wh_tensor *dense)
{
    static void (*const multiply[WH_DTYPE_COUNT])(const plan *, int64_t, int64_t) = BY_DTYPE(rows);
    p->multiply = multiply[dense->dtype];
    p->values = wh_data(values);
    p->dense = wh_data(dense);
    p->size = (int64_t)wh_dtype_size(dense->dtype);
    p->heads = wh_extent(values, 1, values->rank);
    p->width = dense->shape[dense->rank - 1];
    p->dense_step = p->out_step = p->heads * p->width;
    p->value_step = wh_is_contiguous(values) ? p->heads : 0;
    p->last = values->shape[0] - 1;
    p->rows = p->out_step > 1 ? wh_pattern_tour(pattern, transposed, p->out_step * p->size)
                              : wh_pattern_csr(pattern, transposed);
    if (!p->rows)
        return wh_failure();
    p->order = p->value_step ? p->rows->order : NULL;
    p->work = values->shape[0] + 2 * p->rows->count;
    p->cuts_rows = wh_sums_in_single(dense->dtype) && p->last >= WH_SHORT_SUM;
    choose_prefetching(p, wh_elements(dense) * p->size);
    return WH_OK;
}

wh_status K(spmm)(const wh_call *call)
{
    const wh_tensor *values = call->in[1];
    const wh_tensor *dense = call->in[2];
    if (wh_elements(call->out[0]) == 0)
        return WH_OK;
    atomic_bool out_of_memory = false;
    plan p = {.mean = call->attr_count > 1 && call->attr[1], .out_of_memory = &out_of_memory};
    WH_TRY(K(plan_spmm)(&p, call->in[0]->pattern, call->attr[0], values, dense));
    const int64_t nnz = values->shape[0];
    const int64_t size = p.size;

    bool narrow = dense->dtype == WH_BFLOAT16;
    bool tiled = wh_kind_of(dense->dtype) == WH_KIND_FLOAT && !p.rows->wide;
    if (narrow)
        p.multiply = K(spmm_bfloat16);
    else if (tiled && p.out_step == 1)
        p.multiply = dense->dtype == WH_FLOAT32 ? K(spmv_f32) : K(spmv_f64);
    p.cuts_rows &= !narrow && !(tiled && p.out_step == 1);

    void *ordered = NULL;
    if (p.order && tiled && p.out_step == 1) {
        p.out = ordered = wh_alloc(nnz, (size_t)size);
        if (!ordered)
            return WH_ERR_MEMORY;
        wh_parallel_for(nnz, wh_grain(2), reorder, &p);
        p.values = ordered;
    }
    p.out = wh_data(call->out[0]);
    p.stream = tiled && wh_elements(call->out[0]) * size > STREAMED_BYTES &&
               (p.width * size | (int64_t)(uintptr_t)p.out) % 64 == 0;
    p.staged = tiled && !p.stream && !p.rows->targets &&
               wh_elements(call->out[0]) * size > STREAMED_BYTES && p.out_step > 1 &&
               p.out_step * size <= STAGE_BYTES / 2;
    int64_t dense_bytes = wh_elements(dense) * size;
    bool panels = tiled && !narrow && p.heads == 1 && p.rows->scattered &&
                  p.width * size > PANEL_BYTES && p.width * size % PANEL_BYTES == 0 &&
                  dense_bytes > CACHED_BYTES / 4 &&
                  nnz / PANEL_REUSE > wh_elements(dense) / p.width;
    wh_status status = panels ? multiply_panels(p, dense) : WH_OK;
    if (tiled && p.heads == 1 && wants_padding(dense, nnz))
        status = multiply_padded(p, dense);
    else if (!panels)
        multiply_rows(&p, dense_bytes);
    wh_free(ordered);
    return out_of_memory
               ? wh_fail(WH_ERR_MEMORY,
                         "out of memory for the sums of a row of %" PRId64 " elements", p.out_step)
               : status;
}
