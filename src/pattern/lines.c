/* The entries of a matrix, grouped by row or by column with no sort. */
#include "base/alloc.h"
#include "pattern/pick.h"

typedef struct {
    const wh_csr *rows;
    int64_t nnz, width, parts;
    uint32_t *tables; /* for each part and column, its first entry there; then the column's group */
    const int64_t *first;
    int32_t *group;
    int64_t groups;
} grouping;

/* Goes backwards from entry `last`, so that each column keeps its first. */
WH_INLINE void mark_strip(int64_t k, const int n, const int32_t *cols, int64_t last,
                          uint32_t *table)
{
    int32_t held[WH_STRIP];
    for (int i = 0; i < n; i++)
        held[i] = cols[last - k - i];
    for (int i = 0; i < n; i++)
        table[held[i]] = (uint32_t)(last - k - i);
}

static void mark_columns(void *args, int64_t begin, int64_t end)
{
    const grouping g = *(const grouping *)args;
    const int32_t *cols = g.rows->cols;
    for (int64_t part = begin; part < end; part++) {
        uint32_t *table = memset(g.tables + part * g.width, 0xff, (size_t)g.width * sizeof *table);
        int64_t last = g.nnz * (part + 1) / g.parts - 1;
        WH_IN_STRIPS(last + 1 - g.nnz * part / g.parts, mark_strip, cols, last, table);
    }
}

static void number_columns(void *args, int64_t begin, int64_t end)
{
    const grouping g = *(const grouping *)args;
    const int32_t *cols = g.rows->cols;
    if (g.groups == g.width)
        memcpy(g.group + begin, cols + begin, (size_t)(end - begin) * sizeof *cols);
    else
        for (int64_t k = begin; k < end; k++)
            g.group[k] = (int32_t)g.tables[cols[k]];
}

/* A run may overshoot into the next, so that short rows cost no branch. */
static void number_rows(void *args, int64_t begin, int64_t end)
{
    enum { RUN = 16 };
    const grouping g = *(const grouping *)args;
    for (int64_t i = wh_lower_bound(g.first, 1, g.groups, begin + 1) - 1, k = begin; k < end; i++) {
        int64_t stop = i + 1 < g.groups ? wh_min64(g.first[i + 1], end) : end;
        for (; k < stop && k + RUN <= end; k += RUN)
            for (int j = 0; j < RUN; j += 4)
                *(wh_int32x4 *)(g.group + k + j) = (wh_int32x4){0} + (int32_t)i;
        for (; k < stop; k++)
            g.group[k] = (int32_t)i;
        k = stop;
    }
}

static int64_t list_rows(const wh_csr *rows, int64_t *restrict lines, int64_t *restrict first)
{
    int64_t count = 0;
    for (int64_t row = 0, *starts = rows->starts, height = rows->count; row < height; row++) {
        lines[count] = row;
        first[count] = starts[row];
        count += starts[row + 1] > starts[row];
    }
    return count;
}

static int64_t list_columns(const grouping *g, int64_t *restrict lines, int64_t *restrict first)
{
    uint32_t *table = g->tables;
    int64_t width = g->width;
    for (const uint32_t *other = table + width; other < table + g->parts * width; other += width)
        for (int64_t column = 0; column < width; column++)
            table[column] = other[column] < table[column] ? other[column] : table[column];
    int64_t count = 0;
    for (int64_t column = 0; column < width; column++) {
        uint32_t entry = table[column];
        lines[count] = column;
        first[count] = entry;
        table[column] = (uint32_t)count;
        count += entry != UINT32_MAX;
    }
    return count;
}

wh_status wh_group_by_line(wh_pattern *p, bool columns, wh_line_groups *groups)
{
    grouping g = {wh_pattern_csr(p, false), p->nnz, p->shape[1], .parts = 0};
    g.parts = columns ? wh_sorting_parts(p->nnz, g.width) : 0;
    g.tables = g.rows ? wh_alloc(g.parts * g.width, sizeof *g.tables) : NULL;
    int64_t room = wh_min64(p->shape[columns], p->nnz) + 1;
    *groups = (wh_line_groups){wh_tensor_new(WH_INT64, 1, &room), wh_map_new(p->nnz, INT32_MAX),
                               wh_tensor_new(WH_INT64, 1, &room)};
    if (!g.tables || !groups->lines || !groups->group || !groups->first) {
        wh_release(groups->lines);
        wh_release(groups->group);
        wh_release(groups->first);
        wh_free(g.tables);
        return WH_ERR_MEMORY;
    }
    int64_t *lines = wh_data(groups->lines);
    int64_t *first = wh_data(groups->first);
    wh_parallel_for(g.parts, 1, mark_columns, &g);
    g.groups = columns ? list_columns(&g, lines, first) : list_rows(g.rows, lines, first);
    groups->lines->shape[0] = groups->first->shape[0] = g.groups;
    g.first = first;
    g.group = wh_data(groups->group);
    wh_parallel_for(p->nnz, 2 * (int64_t)WH_GRAIN, columns ? number_columns : number_rows, &g);
    wh_free(g.tables);
    return WH_OK;
}
