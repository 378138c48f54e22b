/* The merge of two patterns: in parallel on CSR where that suits, and else serially on COO. */
#include "pattern/merge.h"

#include "base/alloc.h"
#include "base/parallel.h"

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
    wh_pattern *q =
        wh_pattern_new(a->rank, a->shape, all ? a->nnz + b->nnz : wh_min64(a->nnz, b->nnz));
    if (!q)
        return NULL;
    int64_t steps = 0;
    int64_t kept = 0;
    for (int64_t i = 0, j = 0; i < a->nnz || j < b->nnz; steps++) {
        int order = i == a->nnz ? 1 : j == b->nnz ? -1 : wh_compare_entries(a, i, b, j, a->rank);
        for (int d = 0; (all || order == 0) && d < a->rank; d++)
            q->axes[d][kept] = order <= 0 ? a->axes[d][i] : b->axes[d][j];
        m->sides[steps] = (order <= 0 ? WH_IN_A : 0) | (order >= 0 ? WH_IN_B : 0);
        kept += all || order == 0;
        i += order <= 0;
        j += order >= 0;
    }
    m->marks[1] = (wh_merge_mark){0, a->nnz, b->nnz, steps};
    q->nnz = kept;
    q->coalesced = true;
    return q;
}

typedef struct {
    wh_merge *m;
    const wh_csr *a, *b;
    wh_csr *c;
    uint32_t *cols; /* of the result; each part's start at wh_part_offset */
    bool all;
} merging;

/* Keeps the compiler from turning a choice of this value into a branch. */
WH_INLINE uint32_t opaque(uint32_t value)
{
    __asm__("" : "+r"(value));
    return value;
}

/* Which pattern comes next is unpredictable, so the loop has no branch on it. Each side's next
 * column is loaded before it is known to be needed, so that no comparison waits for a load. */
WH_INLINE void merge_part(const merging *g, int64_t part, const bool all)
{
    wh_merge_mark *mark = g->m->marks + part;
    const uint32_t *a = (const uint32_t *)g->a->cols + mark->a;
    const uint32_t *b = (const uint32_t *)g->b->cols + mark->b;
    uint8_t *restrict sides = g->m->sides + wh_part_offset(g->m, part);
    uint32_t *restrict cols = g->cols + wh_part_offset(g->m, part);
    int64_t steps = 0;
    int64_t kept = 0;
    for (int64_t row = mark->row; row < mark[1].row; row++) {
        const uint32_t *a_end = (const uint32_t *)g->a->cols + g->a->starts[row + 1];
        const uint32_t *b_end = (const uint32_t *)g->b->cols + g->b->starts[row + 1];
        for (uint32_t x = *a, y = *b; a < a_end && b < b_end; steps++) {
            uint32_t next_x = opaque(a[1]);
            uint32_t next_y = opaque(b[1]);
            int64_t in_a = x <= y;
            int64_t in_b = y <= x;
            cols[all ? steps : kept] = x < y ? x : y;
            sides[steps] = (uint8_t)(in_a * WH_IN_A + in_b * WH_IN_B);
            kept += in_a & in_b;
            a += in_a;
            b += in_b;
            next_x = opaque(x <= y ? next_x : x);
            y = y <= opaque(x) ? next_y : y;
            x = next_x;
        }
        /* One side's remainder, in steps that may overshoot, so that most rows take one. */
        int64_t rest = (a_end - a) + (b_end - b);
        uint8_t side = WH_IN_B - (a < a_end);
        const uint32_t *from = side == WH_IN_A ? a : b;
        int64_t k = 0;
        do {
            memset(sides + steps + k, side, WH_MERGE_SLACK);
            if (all)
                memcpy(cols + steps + k, from + k, WH_MERGE_SLACK * sizeof *cols);
        } while ((k += WH_MERGE_SLACK) < rest);
        steps += rest;
        a = a_end;
        b = b_end;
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
        memcpy((int32_t *)g->c->cols + base, g->cols + wh_part_offset(g->m, part),
               (size_t)(kept_before(g, part + 1) - base) * sizeof *g->cols);
        for (int64_t row = mark->row, stop = mark[1].row, *ends = g->c->starts + 1; row < stop;
             row++)
            ends[row] += base;
    }
}

static void mark_parts(wh_merge *m, const wh_csr *a, const wh_csr *b)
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

static wh_pattern *merge_csr(wh_merge *m, wh_pattern *a, wh_pattern *b, bool all)
{
    merging g = {m, wh_pattern_csr(a, false), wh_pattern_csr(b, false), .all = all};
    g.c = g.a && g.b ? wh_csr_new(a->shape[0]) : NULL;
    g.cols = g.c ? wh_alloc(a->nnz + b->nnz + m->parts * WH_MERGE_SLACK, sizeof *g.cols) : NULL;
    if (g.cols) {
        mark_parts(m, g.a, g.b);
        wh_parallel_for(m->parts, 1, merge_parts, &g);
        for (int64_t part = 0; part < m->parts; part++)
            m->marks[part + 1].either += m->marks[part].either;
    }
    if (g.cols && wh_csr_reserve(g.c, kept_before(&g, m->parts), a->shape[1]) == WH_OK) {
        wh_parallel_for(m->parts, 8, join_parts, &g);
    } else {
        wh_object_release(g.c);
        g.c = NULL;
    }
    wh_free(g.cols);
    return wh_pattern_from_csr(2, a->shape, g.c, true);
}

const wh_pattern_key wh_union_origin = {NULL}, wh_intersection_origin = {NULL};

wh_merge *wh_merge_patterns(wh_pattern *a, wh_pattern *b, bool all, wh_pattern **merged)
{
    enum { PART = 8192 };
    int64_t nnz = a->nnz + b->nnz;
    bool use_csr = wh_suits_csr(a->rank, a->shape, nnz);
    wh_merge *m = wh_object_new(sizeof *m, finish_merge);
    if (!m)
        return NULL;
    m->serials[0] = a->serial;
    m->serials[1] = b->serial;
    m->parts = use_csr ? nnz / PART + 1 : 1;
    m->marks = wh_alloc_zero(m->parts + 1, sizeof *m->marks);
    m->sides = wh_alloc(nnz + m->parts * WH_MERGE_SLACK, 1);
    *merged = m->marks && m->sides ? (use_csr ? merge_csr : merge_axes)(m, a, b, all) : NULL;
    if (*merged)
        return m;
    wh_object_release(m);
    return NULL;
}
