#include "pattern/compact.h"

/* The three kinds of line in C = A B, and those of each pattern's rows and columns. */
enum { ROWS, INNER, COLUMNS, KINDS };
static const int kinds[3][2] = {{ROWS, INNER}, {INNER, COLUMNS}, {ROWS, COLUMNS}};

bool wh_is_hypersparse_product(const wh_pattern *a, const wh_pattern *b)
{
    enum { LINES_PER_ENTRY = 16, FEW_LINES = 4096 };
    int64_t lines[] = {wh_line_count(a->rank, a->shape, false),
                       wh_line_count(b->rank, b->shape, false),
                       wh_line_count(b->rank, b->shape, true)};
    for (int i = 0; i < KINDS; i++)
        if (lines[i] < 0 || lines[i] > LINES_PER_ENTRY * (a->nnz + b->nnz) + FEW_LINES)
            return true;
    return false;
}

/* An entry (batch..., line) for each entry of each pattern that has lines of this kind. */
static wh_pattern *list_lines(int count, wh_pattern *const *given, int kind)
{
    int rank = given[0]->rank - 1;
    int64_t shape[WH_MAX_RANK];
    memcpy(shape, given[0]->shape, sizeof shape);
    shape[rank - 1] = given[kind != ROWS]->shape[rank - (kind != COLUMNS)];
    int64_t nnz = 0;
    for (int i = 0; i < count; i++)
        nnz += kinds[i][0] == kind || kinds[i][1] == kind ? given[i]->nnz : 0;
    wh_pattern *lines = wh_pattern_new(rank, shape, nnz);
    for (int64_t i = 0, at = 0; lines && i < count; i++) {
        bool columns = kinds[i][1] == kind;
        if (given[i]->nnz == 0 || (!columns && kinds[i][0] != kind))
            continue;
        for (int d = 0; d < rank; d++)
            memmove(lines->axes[d] + at,
                    wh_pattern_axis(given[i], d + (columns && d == rank - 1), 0, given[i]->nnz,
                                    lines->axes[d] + at),
                    (size_t)given[i]->nnz * sizeof(int64_t));
        at += given[i]->nnz;
    }
    return wh_pattern_seal(lines);
}

typedef struct {
    wh_pattern *lines[KINDS], *compact[3];
    const wh_groups *groups[KINDS];
} compaction;

static wh_status renumber(compaction *c, int count, wh_pattern *const *given)
{
    const int64_t *numbers[KINDS];
    int64_t sizes[KINDS];
    for (int kind = 0; kind < KINDS; kind++) {
        c->lines[kind] = list_lines(count, given, kind);
        if (!c->lines[kind] || !(c->groups[kind] = wh_pattern_groups(c->lines[kind])))
            return wh_failure();
        numbers[kind] = wh_data(c->groups[kind]->group);
        sizes[kind] = c->groups[kind]->first->shape[0];
    }
    for (int i = 0; i < count; i++) {
        wh_pattern *q = c->compact[i] =
            wh_pattern_new(2, (int64_t[]){sizes[kinds[i][0]], sizes[kinds[i][1]]}, given[i]->nnz);
        if (!q)
            return wh_failure();
        for (int d = 0; d < 2 && q->nnz > 0; numbers[kinds[i][d++]] += q->nnz)
            memcpy(q->axes[d], numbers[kinds[i][d]], (size_t)q->nnz * sizeof(int64_t));
        q->coalesced = true;
    }
    return WH_OK;
}

static void release(compaction *c)
{
    for (int i = 0; i < 3; i++) {
        wh_object_release(c->lines[i]);
        wh_object_release(c->compact[i]);
    }
}

wh_status wh_compact_product(wh_pattern *const given[3], wh_pattern *compact[3])
{
    compaction c = {.lines = {NULL}};
    wh_status status = renumber(&c, 3, given);
    for (int i = 0; status == WH_OK && i < 3; i++)
        compact[i] = wh_object_retain(c.compact[i]);
    release(&c);
    return status;
}

/* Gives the entries of the compact product their own coordinates. */
static void restore(const compaction *c, const wh_pattern *product, wh_pattern *q)
{
    int64_t buffer[WH_PATTERN_BLOCK];
    for (int64_t at = 0; at < q->nnz; at += WH_PATTERN_BLOCK)
        for (int d = 0; d < q->rank; d++) {
            bool columns = d == q->rank - 1;
            int kind = columns ? COLUMNS : ROWS;
            int64_t count = wh_min64(WH_PATTERN_BLOCK, q->nnz - at);
            const int64_t *numbers = wh_pattern_axis(product, columns, at, at + count, buffer);
            const int64_t *first = wh_data(c->groups[kind]->first);
            const int64_t *axis = c->lines[kind]->axes[d - columns];
            for (int64_t k = 0; k < count; k++)
                q->axes[d][at + k] = axis[first[numbers[k]]];
        }
    q->coalesced = true;
}

wh_pattern *wh_hypersparse_product(wh_pattern *a, wh_pattern *b)
{
    compaction c = {.lines = {NULL}};
    int64_t shape[WH_MAX_RANK];
    memcpy(shape, a->shape, sizeof shape);
    shape[a->rank - 1] = b->shape[a->rank - 1];
    wh_pattern *product = renumber(&c, 2, (wh_pattern *[]){a, b})
                              ? NULL
                              : wh_pattern_product(c.compact[0], c.compact[1]);
    wh_pattern *q = product ? wh_pattern_new(a->rank, shape, product->nnz) : NULL;
    if (q)
        restore(&c, product, q);
    wh_object_release(product);
    release(&c);
    return q;
}
