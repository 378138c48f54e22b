#include "core/pattern_merge.h"

#include "core/alloc.h"
#include "core/parallel.h"

static void finish_merge(void *self)
{
    wh_merge *m = self;
    wh_free(m->marks);
    wh_free(m->sides);
}

static wh_pattern *merge_axes(wh_merge *m, wh_pattern *a, wh_pattern *b, bool all)
{
    if (wh_pattern_need_axes(a) || wh_pattern_need_axes(b))
        return NULL;
    wh_pattern *q = wh_pattern_new(
        a->rank, a->shape, all ? a->entries + b->entries : wh_min64(a->entries, b->entries));
    if (!q)
        return NULL;
    int64_t steps = 0;
    int64_t kept = 0;
    for (int64_t i = 0, j = 0; i < a->entries || j < b->entries; steps++) {
        int order = i == a->entries   ? 1
                    : j == b->entries ? -1
                                      : wh_compare_entries(a, i, b, j, a->rank);
        for (int d = 0; (all || order == 0) && d < a->rank; d++)
            q->axes[d][kept] = order <= 0 ? a->axes[d][i] : b->axes[d][j];
        m->sides[steps] = (order <= 0 ? WH_IN_A : 0) | (order >= 0 ? WH_IN_B : 0);
        kept += all || order == 0;
        i += order <= 0;
        j += order >= 0;
    }
    m->marks[1] = (wh_merge_mark){0, a->entries, b->entries, steps};
    q->entries = kept;
    q->coalesced = true;
    return q;
}

typedef struct {
    wh_merge *m;
    const wh_rows *a, *b;
    wh_rows *c;
    uint32_t *cols; /* of C, with each part's laid out as its sides are */
    bool all;
} merging;

/* Which pattern comes next is a coin toss, so the loop has no branch on it. A row that has run out
 * reads as a column past all others. */
WH_INLINE void merge_part(const merging *g, int64_t part, const bool all)
{
    wh_merge_mark *mark = g->m->marks + part;
    const uint32_t *a = g->a->cols;
    const uint32_t *b = g->b->cols;
    int64_t i = mark->a;
    int64_t j = mark->b;
    uint8_t *restrict sides = g->m->sides + i + j;
    uint32_t *restrict cols = g->cols + i + j;
    int64_t steps = 0;
    int64_t kept = 0;
    for (int64_t row = mark->row; row < mark[1].row; row++) {
        int64_t a_end = g->a->starts[row + 1];
        int64_t b_end = g->b->starts[row + 1];
        for (; i + j < a_end + b_end; steps++) {
            uint32_t x = a[i] | -(uint32_t)(i == a_end);
            uint32_t y = b[j] | -(uint32_t)(j == b_end);
            int64_t in_a = x <= y;
            int64_t in_b = y <= x;
            cols[all ? steps : kept] = x < y ? x : y;
            sides[steps] = (uint8_t)(in_a * WH_IN_A + in_b * WH_IN_B);
            kept += in_a & in_b;
            i += in_a;
            j += in_b;
        }
        g->c->starts[row + 1] = all ? steps : kept;
    }
    mark[1].either = steps;
}

static void merge_parts(void *args, int64_t begin, int64_t end)
{
    const merging *g = args;
    for (int64_t part = begin; part < end; part++)
        if (g->all)
            merge_part(g, part, true);
        else
            merge_part(g, part, false);
}

static int64_t kept_before(const merging *g, int64_t part)
{
    return g->all ? g->m->marks[part].either : wh_shared_before(g->m->marks[part]);
}

static void join_parts(void *args, int64_t begin, int64_t end)
{
    const merging *g = args;
    for (int64_t part = begin; part < end; part++) {
        const wh_merge_mark *mark = g->m->marks + part;
        int64_t base = kept_before(g, part);
        memcpy((int32_t *)g->c->cols + base, g->cols + mark->a + mark->b,
               (size_t)(kept_before(g, part + 1) - base) * sizeof *g->cols);
        for (int64_t row = mark->row, stop = mark[1].row, *ends = g->c->starts + 1; row < stop;
             row++)
            ends[row] += base;
    }
}

static void mark_parts(wh_merge *m, const wh_rows *a, const wh_rows *b)
{
    int64_t work = a->starts[a->count] + b->starts[b->count] + a->count;
    for (int64_t part = 1, row = 0; part <= m->parts; part++) {
        for (int64_t high = a->count; row < high;) {
            int64_t middle = (row + high) / 2;
            if (a->starts[middle] + b->starts[middle] + middle < work * part / m->parts)
                row = middle + 1;
            else
                high = middle;
        }
        m->marks[part] = (wh_merge_mark){row, a->starts[row], b->starts[row], 0};
    }
}

static wh_pattern *merge_rows(wh_merge *m, wh_pattern *a, wh_pattern *b, bool all)
{
    merging g = {m, wh_pattern_rows(a, false), wh_pattern_rows(b, false), .all = all};
    g.c = g.a && g.b ? wh_rows_new(a->shape[0]) : NULL;
    g.cols = g.c ? wh_alloc(a->entries + b->entries, sizeof *g.cols) : NULL;
    if (g.cols) {
        mark_parts(m, g.a, g.b);
        wh_parallel_for(m->parts, 1, merge_parts, &g);
        for (int64_t part = 0; part < m->parts; part++)
            m->marks[part + 1].either += m->marks[part].either;
    }
    if (g.cols && wh_rows_reserve(g.c, kept_before(&g, m->parts), a->shape[1]) == WH_OK) {
        wh_parallel_for(m->parts, 8, join_parts, &g);
    } else {
        wh_object_release(g.c);
        g.c = NULL;
    }
    wh_free(g.cols);
    return wh_pattern_of_rows(2, a->shape, g.c, true);
}

wh_merge *wh_merge_patterns(wh_pattern *a, wh_pattern *b, bool all, wh_pattern **merged)
{
    enum { PART = 8192 };
    int64_t entries = a->entries + b->entries;
    bool by_rows = wh_suits_rows(a->rank, a->shape, entries);
    wh_merge *m = wh_object_new(sizeof *m, finish_merge);
    if (!m)
        return NULL;
    m->serials[0] = a->serial;
    m->serials[1] = b->serial;
    m->parts = by_rows ? entries / PART + 1 : 1;
    m->marks = wh_alloc_zero(m->parts + 1, sizeof *m->marks);
    m->sides = wh_alloc(entries, 1);
    if (m->marks && m->sides && (*merged = (by_rows ? merge_rows : merge_axes)(m, a, b, all)))
        return m;
    wh_object_release(m);
    return NULL;
}
