/* Gathering from a mapped file. It never becomes a tensor, so nothing can copy or checksum it. */
#include "base/alloc.h"
#include "base/parallel.h"
#include "engine/launch.h"
#include "ops/graph/sampling/sampling.h"
#include "ops/ops.h"

#include <sys/mman.h>
#include <unistd.h>

typedef struct {
    const char *data;
    const int64_t *shape, *strides, *index;
    int rank;      /* without the last axes, which are one contiguous run */
    int64_t run;   /* in bytes */
    int64_t width; /* of a row, in bytes */
    char *out;
} gathering;

static char *copy_runs(const gathering *g, int axis, const char *from, char *to)
{
    if (axis == g->rank)
        return (char *)memcpy(to, from, (size_t)g->run) + g->run;
    for (int64_t i = 0; i < g->shape[axis]; i++)
        to = copy_runs(g, axis + 1, from + i * g->strides[axis], to);
    return to;
}

static void copy_rows(void *args, int64_t begin, int64_t end)
{
    enum { AHEAD = 8, LINE = 64, PREFETCHED = 512 };
    const gathering *g = args;
    for (int64_t i = begin; i < end; i++) {
        for (int64_t at = 0; i + AHEAD < end && at < wh_min64(g->run, PREFETCHED); at += LINE)
            __builtin_prefetch(g->data + g->index[i + AHEAD] * g->strides[0] + at);
        copy_runs(g, 1, g->data + g->index[i] * g->strides[0], g->out + i * g->width);
    }
}

/* The kernel reads far around each page that is missing. If the file cannot stay in memory and the
 * rows lie far apart, that would be nearly all of the work. */
static bool is_scattered(const gathering *g, int64_t count)
{
    enum { APART = 16 << 10 };
    if (g->strides[0] <= 0 || (size_t)(g->shape[0] * g->strides[0]) < wh_physical_bytes() / 2)
        return false;
    int64_t jumps = 0;
    for (int64_t i = 1; i < count; i++)
        jumps += imaxabs(g->index[i] - g->index[i - 1]) * g->strides[0] > APART;
    return 2 * jumps > count;
}

static void advise(const gathering *g, int advice)
{
    const size_t before = (uintptr_t)g->data % (size_t)sysconf(_SC_PAGESIZE);
    const size_t bytes = (size_t)((g->shape[0] - 1) * g->strides[0] + g->run);
    (void)posix_madvise((void *)(g->data - before), before + bytes, advice);
}

static wh_tensor *rows_of_memory(gathering g, wh_dtype dtype, wh_tensor *given)
{
    if (g.rank < 1 || g.rank > WH_MAX_RANK)
        return wh_fail_null(WH_ERR_VALUE, "a mapped array must have 1 to %d axes, not %d",
                            WH_MAX_RANK, g.rank);
    const wh_tensor *index = wh_checked_numbers(given, 1, "index", g.shape[0], "rows");
    if (!index)
        return NULL;
    const int64_t count = index->shape[0];
    int64_t shape[WH_MAX_RANK] = {count};
    memcpy(shape + 1, g.shape + 1, (size_t)(g.rank - 1) * sizeof *shape);
    wh_tensor *rows = wh_adopt(wh_tensor_new(dtype, g.rank, shape));
    if (!rows)
        return NULL;
    g.index = wh_data(index);
    g.out = wh_data(rows);
    g.run = (int64_t)wh_dtype_size(dtype);
    g.width = g.run * wh_extent(rows, 1, g.rank);
    while (g.rank > 1 && g.strides[g.rank - 1] == g.run)
        g.run *= g.shape[--g.rank];
    const bool scattered = is_scattered(&g, count);
    void *token = wh_begin_blocking(count * g.width);
    if (scattered)
        advise(&g, POSIX_MADV_RANDOM);
    wh_parallel_for(g.width ? count : 0, wh_grain(g.width / 4 + 16), copy_rows, &g);
    if (scattered)
        advise(&g, POSIX_MADV_NORMAL);
    wh_end_blocking(token);
    rows->place = given->place;
    return rows;
}

wh_tensor *wh_rows_of_memory(const void *data, wh_dtype dtype, int rank, const int64_t *shape,
                             const int64_t *strides, wh_tensor *index)
{
    WH_OPERATION("index_select",
                 rows_of_memory((gathering){data, shape, strides, .rank = rank}, dtype, index));
}
