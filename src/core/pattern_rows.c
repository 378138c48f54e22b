/* A pattern's compressed rows and columns, by counting sort. */
#include "core/alloc.h"
#include "core/pattern.h"

const int64_t *wh_pattern_lines(const wh_pattern *p, bool columns, int64_t begin, int64_t end,
                                int64_t *buffer)
{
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

static void finish_rows(void *self)
{
    wh_rows *r = self;
    wh_free(r->starts);
    wh_free(r->cols);
    wh_free(r->order);
}

static int64_t line_count(const wh_pattern *p, bool columns)
{
    return wh_product(
        2, (int64_t[]){wh_product(p->rank - 2, p->shape), p->shape[p->rank - 2 + columns]});
}

/* Samples rows, and asks whether each one's middle entry is near that of the row before. */
static bool is_scattered(const wh_rows *r)
{
    enum { SAMPLES = 256, NEAR = 64 };
    int votes = 0;
    for (int64_t row = 1; row < r->count; row += r->count / SAMPLES + 1) {
        const int64_t *s = r->starts + row;
        if (s[-1] == s[0] || s[0] == s[1])
            continue;
        int64_t jump = wh_index_at(r->cols, r->wide, (s[0] + s[1]) / 2) -
                       wh_index_at(r->cols, r->wide, (s[-1] + s[0]) / 2);
        votes += jump > NEAR || jump < -NEAR ? 2 : -1;
    }
    return votes > 0;
}

static bool compress(wh_rows *r, const int64_t *rows, const int64_t *cols, int64_t entries)
{
    size_t index_size = r->wide ? sizeof(int64_t) : sizeof(int32_t);
    r->starts = wh_alloc_zero(wh_min64(r->count, INT64_MAX - 2) + 2, sizeof(int64_t));
    r->cols = wh_alloc(entries + WH_ROWS_PADDING, index_size);
    if (!r->starts || !r->cols)
        return false;
    memset((char *)r->cols + (size_t)entries * index_size, 0, WH_ROWS_PADDING * index_size);
    int64_t *starts = r->starts;
    bool wide = r->wide;
    bool sorted = true;
    for (int64_t k = 1; k < entries && sorted; k++)
        sorted = rows[k - 1] <= rows[k];

    if (sorted) {
        for (int64_t k = 0; k < entries; k++) {
            starts[rows[k] + 1] = k + 1;
            wh_index_put_at(r->cols, wide, k, cols[k]);
        }
        for (int64_t row = 0; row < r->count; row++)
            starts[row + 1] = wh_max64(starts[row + 1], starts[row]);
        return true;
    }
    r->order = wh_alloc(entries, index_size);
    if (!r->order)
        return false;
    for (int64_t k = 0; k < entries; k++)
        starts[rows[k] + 2]++;
    for (int64_t row = 0; row < r->count; row++)
        starts[row + 2] += starts[row + 1];
    for (int64_t k = 0; k < entries; k++) {
        int64_t slot = starts[rows[k] + 1]++;
        wh_index_put_at(r->cols, wide, slot, cols[k]);
        wh_index_put_at(r->order, wide, slot, k);
    }
    return true;
}

static void *build(wh_pattern *p, bool transposed)
{
    int64_t count = line_count(p, transposed);
    int64_t width = line_count(p, !transposed);
    if (count < 0 || width < 0)
        return wh_fail_null(WH_ERR_VALUE, "shape %s has too many rows", WH_SHAPE(p));
    wh_rows *r = wh_object_new(sizeof *r, finish_rows);
    int64_t room = p->rank > 2 ? p->entries : 0;
    int64_t *buffer = wh_alloc(room, 2 * sizeof *buffer);
    bool built = r && buffer;
    if (built) {
        r->count = count;
        r->wide = width > INT32_MAX || p->entries > INT32_MAX;
        built =
            compress(r, wh_pattern_lines(p, transposed, 0, p->entries, buffer),
                     wh_pattern_lines(p, !transposed, 0, p->entries, buffer + room), p->entries);
    }
    wh_free(buffer);
    if (!built) {
        wh_object_release(r);
        return NULL;
    }
    r->scattered = is_scattered(r);
    return r;
}

static void *build_rows(wh_pattern *p)
{
    return build(p, false);
}

static void *build_columns(wh_pattern *p)
{
    return build(p, true);
}

const wh_rows *wh_pattern_rows(wh_pattern *p, bool transposed)
{
    return transposed ? wh_pattern_cache(p, WH_CACHE_COLUMNS, build_columns)
                      : wh_pattern_cache(p, WH_CACHE_ROWS, build_rows);
}

int64_t wh_rows_split(const wh_rows *rows, int64_t part, int64_t parts)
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

int64_t wh_workspace_parts(int64_t entries, int64_t width)
{
    enum { MOST_WORDS = 1 << 25, LEAST_ENTRIES = 2048 };
    return wh_max64(1, wh_min64(wh_get_num_threads(), wh_min64(entries / LEAST_ENTRIES,
                                                               MOST_WORDS / wh_max64(width, 1))));
}
