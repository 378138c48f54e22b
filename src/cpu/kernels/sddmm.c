/* A dot product of two dense rows for each entry. Entries are taken four at a time in stored
 * order, whatever their rows, so short rows cost no branches and any order works. */
#include "core/pattern.h"
#include "cpu/kernels/kernels.h"

enum { WAYS = 4, BLOCK = 1024, AHEAD = 12, CACHED_BYTES = 1 << 20 };

typedef struct plan {
    const wh_pattern *pattern;
    void (*sample)(const struct plan *p, const int64_t *rows, const int64_t *cols, int64_t count,
                   void *to);
    const void *left, *right;
    char *out;
    int64_t heads, width, size;
    int64_t prefetched; /* the bytes of each right row to fetch ahead */
} plan;

#define TEMPLATE "cpu/kernels/sddmm.inc"
#include "cpu/kernels/each_dtype.inc"

static void sample_range(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    int64_t rows[BLOCK];
    int64_t cols[BLOCK];
    for (int64_t stop = 0; begin < end; begin = stop) {
        stop = wh_min64(begin + BLOCK, end);
        p->sample(p, wh_pattern_lines(p->pattern, false, begin, stop, rows),
                  wh_pattern_lines(p->pattern, true, begin, stop, cols), stop - begin,
                  p->out + begin * p->heads * p->size);
    }
}

/* Whether most of a sample of the entries have no near column among those just before them. */
static bool is_scattered(const wh_pattern *pattern)
{
    enum { SAMPLES = 16, WINDOW = 64 };
    const int64_t *cols = pattern->axes[pattern->rank - 1];
    int votes = 0;
    for (int64_t k = WINDOW; k < pattern->entries; k += pattern->entries / SAMPLES + 1) {
        bool near = false;
        for (int64_t j = k - WINDOW; j < k; j++)
            near |= cols[j] - cols[k] <= 1 && cols[k] - cols[j] <= 1;
        votes += near ? -1 : 1;
    }
    return votes > 0;
}

wh_status K(sddmm)(const wh_call *call)
{
    static void (*const sample[WH_DTYPE_COUNT])(const plan *, const int64_t *, const int64_t *,
                                                int64_t, void *) = BY_DTYPE(sample);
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
    if (wh_elements(right) * p.size > CACHED_BYTES && is_scattered(p.pattern))
        p.prefetched = wh_min64(p.heads * p.width * p.size, 512);
    wh_parallel_for(p.pattern->entries, wh_grain(p.heads * (p.width / 4 + 4)), sample_range, &p);
    return WH_OK;
}
