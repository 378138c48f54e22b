/* A dot product of two dense rows for each entry. Entries are taken four at a time, whatever their
 * rows, so short rows cost no branches. They go row by row, in the pattern's tour if it has one. */
#include "cpu/kernels/padded.h"
#include "pattern/tour.h"

enum {
    WAYS = 4,
    BLOCK = 2048,
    AHEAD = 128,
    SLACK = AHEAD + WAYS,
    RUN = 16,
    MOST_FETCHED = 512,
    CACHED_BYTES = 1 << 20
};

/* Some entries: their rows and columns, which go on with valid numbers as far as they are read
 * ahead, and their places among the values, or NULL if they lie in turn from `first` on. */
typedef struct {
    const int64_t *rows, *cols;
    const int32_t *places;
    int64_t first, count;
} batch;

static inline int64_t place_of(const batch *b, int64_t k)
{
    return b->places ? b->places[k] : b->first + k;
}

WH_INLINE void fetch(const void *row, int64_t bytes)
{
    for (int64_t line = 0; line < bytes; line += 64)
        __builtin_prefetch((const char *)row + line);
    if (bytes % 64)
        __builtin_prefetch((const char *)row + bytes - 1);
}

typedef struct plan {
    const wh_pattern *pattern;
    const wh_csr *rows; /* NULL if its columns have 64 bits */
    void (*sample)(const struct plan *p, const batch *b);
    const void *left, *right;
    char *out;
    int64_t heads, width, size;
    bool prefetch;
    int left_ways; /* for how many entries in four the left row is fetched too */
} plan;

#define TEMPLATE "cpu/kernels/sparse/sddmm.inc"
#include "cpu/kernels/each_dtype.inc"

static int64_t row_of(const wh_csr *r, int64_t entry)
{
    int64_t row = 0;
    for (int64_t span = r->count; span > 1; span -= span / 2)
        row += r->starts[row + span / 2] <= entry ? span / 2 : 0;
    return row;
}

/* Expands CSR entries [begin, end) to COO, starting at `row`. */
static void csr_to_coo(const wh_csr *r, int64_t row, int64_t begin, int64_t end,
                       int64_t *restrict rows, int64_t *restrict cols)
{
    for (int64_t k = begin; k < end; k++)
        cols[k - begin] = ((const int32_t *)r->cols)[k];
    for (int64_t k = begin;; k = r->starts[++row]) {
        int64_t stop = wh_min64(r->starts[row + 1], end);
        int64_t target = r->targets ? r->targets[row] : row;
        do {
            for (int i = 0; i < RUN; i++)
                rows[k - begin + i] = target;
            k += RUN;
        } while (k < stop);
        if (stop == end)
            return;
    }
}

static void sample_range(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    int64_t rows[BLOCK + SLACK + RUN];
    int64_t cols[BLOCK + SLACK];
    for (int64_t stop = 0; begin < end; begin = stop) {
        stop = wh_min64(begin + BLOCK, end);
        int64_t count = stop - begin;
        int64_t listed = count;
        if (p->rows) {
            listed = wh_min64(count + (p->prefetch ? AHEAD : 0), p->pattern->nnz - begin);
            csr_to_coo(p->rows, row_of(p->rows, begin), begin, begin + listed, rows, cols);
        } else {
            memmove(rows, wh_pattern_lines(p->pattern, false, begin, stop, rows),
                    (size_t)count * sizeof *rows);
            memmove(cols, wh_pattern_lines(p->pattern, true, begin, stop, cols),
                    (size_t)count * sizeof *cols);
        }
        for (int64_t k = listed; k < count + (p->prefetch ? SLACK : WAYS); k++) {
            rows[k] = rows[listed - 1];
            cols[k] = cols[listed - 1];
        }
        const int32_t *order = p->rows ? p->rows->order : NULL;
        p->sample(p, &(batch){rows, cols, order ? order + begin : NULL, begin, count});
    }
}

wh_status K(sddmm)(const wh_call *call)
{
    typedef void sampler(const plan *, const batch *);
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
    const wh_csr *rows =
        p.width ? wh_pattern_tour(call->in[0]->pattern, false, p.heads * p.width * p.size) : NULL;
    if (!rows) {
        memset(p.out, 0, (size_t)(wh_elements(out) * p.size));
        return p.width ? wh_failure() : WH_OK;
    }
    p.rows = rows->wide ? NULL : rows;
    p.prefetch = wh_elements(right) * p.size > CACHED_BYTES && rows->scattered;
    if (p.prefetch && rows->targets)
        p.left_ways = out->shape[0] < 2 * (int64_t)WAYS * rows->count ? WAYS : 1;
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
