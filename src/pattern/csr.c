/* Allocating and sharing CSR arrays, and reading a pattern as one block-diagonal matrix. */
#include "base/alloc.h"
#include "base/parallel.h"
#include "pattern/pattern.h"

int64_t wh_line_count(int rank, const int64_t *shape, bool columns)
{
    return wh_product(2, (int64_t[]){wh_product(rank - 2, shape), shape[rank - 2 + columns]});
}

bool wh_suits_csr(int rank, const int64_t *shape, int64_t nnz)
{
    enum { ROWS_PER_ENTRY = 4, FEW_ROWS = 64 };
    return rank == 2 && nnz <= INT32_MAX && shape[0] >= 0 && shape[1] >= 0 &&
           shape[0] <= wh_min64(ROWS_PER_ENTRY * nnz + FEW_ROWS, INT32_MAX) &&
           shape[1] <= INT32_MAX;
}

static void list_rows(const wh_csr *r, int64_t begin, int64_t end, int64_t *restrict buffer)
{
    enum { RUN = 8 };
    const int64_t *starts = r->starts;
    int64_t row = 0;
    for (int64_t span = r->count; span > 1; span -= span / 2)
        row += starts[row + span / 2] <= begin ? span / 2 : 0;
    /* A run may overshoot into the next row, so that short rows cost no branch. */
    for (int64_t k = 0, count = end - begin; k < count; row++) {
        int64_t stop = wh_min64(starts[row + 1] - begin, count);
        for (; k < stop && k + RUN <= count; k += RUN)
            for (int i = 0; i < RUN; i++)
                buffer[k + i] = row;
        for (; k < stop; k++)
            buffer[k] = row;
        k = stop;
    }
}

const int64_t *wh_pattern_lines(const wh_pattern *p, bool columns, int64_t begin, int64_t end,
                                int64_t *buffer)
{
    if (!p->has_axes) {
        const wh_csr *r = p->csr;
        if (!columns)
            list_rows(r, begin, end, buffer);
        else if (r->wide)
            memcpy(buffer, (int64_t *)r->cols + begin, (size_t)(end - begin) * sizeof *buffer);
        else
            for (int64_t k = begin; k < end; k++)
                buffer[k - begin] = ((const uint32_t *)r->cols)[k];
        return buffer;
    }
    int batch_rank = p->rank - 2;
    int axis = batch_rank + columns;
    if (batch_rank == 0)
        return p->axes[axis] + begin;
    for (int64_t k = begin; k < end; k++) {
        int64_t block = 0;
        for (int d = 0; d < batch_rank; d++)
            block = block * p->shape[d] + p->axes[d][k];
        buffer[k - begin] = block * p->shape[axis] + p->axes[axis][k];
    }
    return buffer;
}

static void finish_csr(void *self)
{
    wh_csr *r = self;
    if (!r->owner) {
        wh_free(r->starts);
        wh_free(r->cols);
    }
    wh_free(r->targets);
    wh_object_release(r->owner);
    wh_release(r->order_map);
}

wh_csr *wh_csr_new(int64_t count)
{
    wh_csr *r = wh_object_new(sizeof *r, finish_csr);
    if (!r || !(r->starts = wh_alloc(wh_min64(count, INT64_MAX - 1) + 1, sizeof(int64_t)))) {
        wh_object_release(r);
        return NULL;
    }
    r->count = count;
    r->starts[0] = 0;
    return r;
}

wh_status wh_csr_reserve(wh_csr *r, int64_t nnz, int64_t width)
{
    r->wide = width > INT32_MAX || nnz > INT32_MAX;
    size_t size = r->wide ? sizeof(int64_t) : sizeof(int32_t);
    r->cols = wh_alloc(nnz + WH_CSR_PADDING, size);
    if (!r->cols)
        return WH_ERR_MEMORY;
    memset((char *)r->cols + (size_t)nnz * size, 0, WH_CSR_PADDING * size);
    return WH_OK;
}

/* Samples rows, and asks whether each one's middle entry is near that of the row before. */
void wh_csr_seal(wh_csr *r)
{
    enum { SAMPLES = 256, LEAST_STEP = 17, NEAR = 64 };
    int votes = 0;
    for (int64_t row = 1, step = wh_max64(r->count / SAMPLES + 1, LEAST_STEP); row < r->count;
         row += step) {
        const int64_t *s = r->starts + row;
        if (s[-1] == s[0] || s[0] == s[1])
            continue;
        int64_t jump = wh_index_at(r->cols, r->wide, (s[0] + s[1]) / 2) -
                       wh_index_at(r->cols, r->wide, (s[-1] + s[0]) / 2);
        votes += jump > NEAR || jump < -NEAR ? 2 : -1;
    }
    r->scattered = votes > 0;
}

wh_csr *wh_csr_share(const wh_csr *owner)
{
    wh_csr *r = wh_object_new(sizeof *r, finish_csr);
    if (!r)
        return NULL;
    r->owner = wh_object_retain(owner->owner ? owner->owner : (void *)owner);
    r->count = owner->count;
    r->starts = owner->starts;
    r->cols = owner->cols;
    r->wide = owner->wide;
    return r;
}

wh_pattern *wh_pattern_transposed(wh_pattern *p)
{
    const wh_csr *columns = wh_pattern_csr(p, true);
    if (columns && columns->owner)
        return wh_object_retain(p);
    return wh_pattern_from_csr(2, (int64_t[]){p->shape[1], p->shape[0]},
                               columns ? wh_csr_share(columns) : NULL, true);
}

int64_t wh_csr_split(const wh_csr *rows, int64_t part, int64_t parts)
{
    enum { ROW_COST = 2 };
    double work = (double)(rows->starts[rows->count] + ROW_COST * rows->count) *
                  ((double)part / (double)parts);
    int64_t low = 0;
    for (int64_t high = rows->count; low < high;) {
        int64_t middle = (low + high) / 2;
        if ((double)(rows->starts[middle] + ROW_COST * middle) < work)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int64_t wh_workspace_parts(int64_t nnz, int64_t width)
{
    enum { MOST_WORDS = 1 << 25, LEAST_ENTRIES = 2048 };
    return wh_max64(1, wh_min64(wh_running_threads(),
                                wh_min64(nnz / LEAST_ENTRIES, MOST_WORDS / wh_max64(width, 1))));
}
