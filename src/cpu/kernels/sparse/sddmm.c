/* A dot product of two dense rows for each entry. Entries are taken four at a time in stored
 * order, whatever their rows, so short rows cost no branches and any order works. */
#include "cpu/kernels/padded.h"
#include "pattern/pattern.h"

enum { WAYS = 4, BLOCK = 1024, AHEAD = 24, SLACK = AHEAD + WAYS, RUN = 16, CACHED_BYTES = 1 << 20 };

typedef struct plan {
    const wh_pattern *pattern;
    const wh_csr *rows; /* set if the entries are in CSR order, with 32-bit columns */
    void (*sample)(const struct plan *p, const int64_t *rows, const int64_t *cols, int64_t count,
                   void *to);
    const void *left, *right;
    char *out;
    int64_t heads, width, size;
    int64_t prefetched; /* the bytes of each right row to fetch ahead */
} plan;

#define TEMPLATE "cpu/kernels/sparse/sddmm.inc"
#include "cpu/kernels/each_dtype.inc"

/* Expands CSR entries [begin, end) to COO, starting at `row`. Returns the last row. */
static int64_t csr_to_coo(const wh_csr *r, int64_t row, int64_t begin, int64_t end,
                          int64_t *restrict rows, int64_t *restrict cols)
{
    for (int64_t k = begin; k < end; k++)
        cols[k - begin] = ((const int32_t *)r->cols)[k];
    for (int64_t k = begin;; k = r->starts[++row]) {
        int64_t stop = wh_min64(r->starts[row + 1], end);
        do {
            for (int i = 0; i < RUN; i++)
                rows[k - begin + i] = row;
            k += RUN;
        } while (k < stop);
        if (stop == end)
            return row;
    }
}

static void sample_range(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    int64_t rows[BLOCK + SLACK];
    int64_t cols[BLOCK + SLACK];
    int64_t row = 0;
    for (int64_t high = p->rows ? p->rows->count - 1 : 0; row < high;) {
        int64_t middle = (row + high + 1) / 2;
        if (p->rows->starts[middle] <= begin)
            row = middle;
        else
            high = middle - 1;
    }
    for (int64_t stop = 0; begin < end; begin = stop) {
        stop = wh_min64(begin + BLOCK, end);
        int64_t count = stop - begin;
        if (p->rows) {
            row = csr_to_coo(p->rows, row, begin, stop, rows, cols);
        } else {
            memmove(rows, wh_pattern_lines(p->pattern, false, begin, stop, rows),
                    (size_t)count * sizeof *rows);
            memmove(cols, wh_pattern_lines(p->pattern, true, begin, stop, cols),
                    (size_t)count * sizeof *cols);
        }
        for (int i = 0; i < SLACK; i++) {
            rows[count + i] = rows[count - 1];
            cols[count + i] = cols[count - 1];
        }
        p->sample(p, rows, cols, count, p->out + begin * p->heads * p->size);
    }
}

wh_status K(sddmm)(const wh_call *call)
{
    typedef void sampler(const plan *, const int64_t *, const int64_t *, int64_t, void *);
    static sampler *const sample[WH_DTYPE_COUNT] = BY_DTYPE(sample);
    static sampler *const sample_long[WH_DTYPE_COUNT] = BY_DTYPE(sample_long);
    const wh_tensor *out = call->out[0];
    const wh_tensor *right = call->in[2];
    plan p = {.pattern = call->in[0]->pattern,
              .sample = sample[out->dtype],
              .left = wh_data(call->in[1]),
              .right = wh_data(right),
              .out = wh_data(out)};
    p.heads = wh_extent(out, 1, out->rank);
    p.width = right->shape[right->rank - 1];
    p.size = (int64_t)wh_dtype_size(out->dtype);
    if (wh_elements(out) == 0)
        return WH_OK;
    /* Real terms are shared among a vector's lanes. */
    int64_t lanes = out->dtype == WH_FLOAT32 ? VECTOR_BYTES / p.size : 1;
    if (wh_sums_in_single(out->dtype) && p.width > lanes * WH_SHORT_SUM)
        p.sample = sample_long[out->dtype];
    /* With a width of 0, an empty tensor could have too many rows to build the CSR. */
    const wh_csr *rows = p.width ? wh_pattern_csr(call->in[0]->pattern, false) : NULL;
    if (!rows) {
        memset(p.out, 0, (size_t)(wh_elements(out) * p.size));
        return p.width ? wh_failure() : WH_OK;
    }
    p.rows = rows->order || rows->wide ? NULL : rows;
    if (wh_elements(right) * p.size > CACHED_BYTES && (rows->scattered || rows->order))
        p.prefetched = wh_min64(p.heads * p.width * p.size, 512);
    wh_tensor *padded[] = {NULL, NULL};
    bool pads = p.heads == 1 && wants_padding(call->in[1], out->shape[0]) &&
                wants_padding(right, out->shape[0]);
    for (int i = 0; pads && i < 2; i++)
        padded[i] = K(padded)(call->in[1 + i]);
    bool ready = !pads || (padded[0] && padded[1]);
    if (pads && ready) {
        p.left = wh_data(padded[0]);
        p.right = wh_data(padded[1]);
        p.width = padded[0]->shape[1];
    }
    if (ready)
        wh_parallel_for(out->shape[0], wh_grain(p.heads * (p.width / 4 + 4)), sample_range, &p);
    wh_release(padded[0]);
    wh_release(padded[1]);
    return ready ? WH_OK : WH_ERR_MEMORY;
}
