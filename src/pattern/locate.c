/* Finding entries by their positions, and giving them the positions of another shape. */
#include "pattern/pick.h"

enum { BLOCK = 256 };

/* A flattened matrix keeps the matrix's rows, which shorten a search. */
typedef struct {
    wh_object object;
    wh_csr *rows;
    int64_t width;
} flat_rows;

static const wh_pattern_key flat_rows_key = {NULL};

typedef struct {
    const wh_pattern *p, *points;
    const wh_csr *rows; /* or NULL, to search the coordinates */
    int64_t width;
    int64_t *entries; /* -1 where there is none */
} search;

static void search_rows(const search *s, int64_t begin, int64_t end)
{
    int64_t rows[BLOCK];
    int64_t columns[BLOCK];
    const int64_t *row = wh_pattern_axis(s->points, 0, begin, end, rows);
    const int64_t *column = columns;
    if (s->p->rank == 2) {
        column = wh_pattern_axis(s->points, 1, begin, end, columns);
    } else {
        for (int64_t k = 0; k < end - begin; k++) {
            columns[k] = row[k] % s->width;
            rows[k] = row[k] / s->width;
        }
        row = rows;
    }
    const int64_t *starts = s->rows->starts;
    const int32_t *cols = s->rows->cols;
    for (int64_t k = 0; k < end - begin; k++)
        __builtin_prefetch(cols + starts[row[k]]);
    for (int64_t k = 0; k < end - begin; k++) {
        int64_t at = starts[row[k]];
        int64_t span = starts[row[k] + 1] - at;
        for (; span > 1; span -= span / 2)
            at += cols[at + span / 2] <= column[k] ? span / 2 : 0;
        s->entries[begin + k] = ((span > 0) & (cols[at] == column[k])) ? at : -1;
    }
}

/* Each axis narrows the entries that are left. */
static void search_axes(const search *s, int64_t begin, int64_t end)
{
    int64_t buffer[BLOCK];
    int64_t counts[BLOCK];
    int64_t *lows = s->entries + begin;
    for (int64_t k = 0; k < end - begin; k++) {
        lows[k] = 0;
        counts[k] = s->p->nnz;
    }
    for (int d = 0; d < s->p->rank; d++) {
        const int64_t *wanted = wh_pattern_axis(s->points, d, begin, end, buffer);
        for (int64_t k = 0; k < end - begin; k++) {
            const int64_t *keys = s->p->axes[d] + lows[k];
            int64_t low = wh_lower_bound(keys, 1, counts[k], wanted[k]);
            int64_t left = wh_min64(counts[k] - low, d == s->p->rank - 1 ? 1 : INT64_MAX);
            lows[k] += low;
            counts[k] = wh_lower_bound(keys + low, 1, left, wanted[k] + 1);
        }
    }
    for (int64_t k = 0; k < end - begin; k++)
        lows[k] = counts[k] ? lows[k] : -1;
}

static void search_blocks(void *args, int64_t begin, int64_t end)
{
    const search *s = args;
    for (; begin < end; begin += BLOCK)
        (s->rows ? search_rows : search_axes)(s, begin, wh_min64(begin + BLOCK, end));
}

wh_status wh_pattern_locate(wh_pattern *p, const wh_pattern *points, wh_tensor *maps[2])
{
    const flat_rows *flat = wh_pattern_find(p, &flat_rows_key);
    search s = {p, points, flat ? flat->rows : NULL, flat ? flat->width : 0, NULL};
    if (wh_is_sorted_matrix(p) ? !(s.rows = wh_pattern_csr(p, false))
                               : wh_pattern_need_axes(p) != WH_OK)
        return wh_failure();
    maps[0] = wh_tensor_new(WH_INT64, 1, &points->nnz);
    maps[1] = maps[0] ? wh_tensor_new(WH_INT64, 1, &points->nnz) : NULL;
    if (!maps[1]) {
        wh_release(maps[0]);
        return wh_failure();
    }
    s.entries = wh_data(maps[0]);
    wh_parallel_for(points->nnz, wh_grain(16), search_blocks, &s);
    int64_t count = 0;
    for (int64_t k = 0, *numbers = wh_data(maps[1]); k < points->nnz; k++) {
        int64_t entry = s.entries[count] = s.entries[k];
        numbers[count] = k;
        count += entry >= 0;
    }
    maps[0]->shape[0] = maps[1]->shape[0] = count;
    return WH_OK;
}

/* The offsets are first put on axis 0, from which each later axis takes its remainder. */
static void reshape_blocks(void *args, int64_t begin, int64_t end)
{
    const wh_pattern *p = ((const wh_pattern **)args)[0];
    const wh_pattern *q = ((const wh_pattern **)args)[1];
    for (int64_t count = 0; begin < end; begin += count) {
        count = wh_min64(WH_PATTERN_BLOCK, end - begin);
        int64_t *restrict offsets = q->axes[0] + begin;
        wh_offsets_in(p, p->shape, begin, count, offsets);
        for (int d = q->rank - 1; d > 0; d--) {
            int64_t *restrict axis = q->axes[d] + begin;
            /* Sorted offsets often have the quotient of the one before. */
            for (int64_t k = 0, size = q->shape[d], quotient = 0; k < count; k++) {
                if (offsets[k] - quotient * size >= size)
                    quotient = offsets[k] / size;
                axis[k] = offsets[k] - quotient * size;
                offsets[k] = quotient;
            }
        }
    }
}

static wh_pattern *reshaped(const wh_pattern *p, int rank, const int64_t *shape)
{
    wh_pattern *q = wh_pattern_new(rank, shape, p->nnz);
    if (q) {
        wh_parallel_for(p->nnz, WH_GRAIN, reshape_blocks, (const wh_pattern *[]){p, q});
        q->coalesced = true;
    }
    return q;
}

static void finish_flat_rows(void *self)
{
    wh_object_release(((flat_rows *)self)->rows);
}

static void *build_flat(wh_pattern *p)
{
    wh_pattern *q = reshaped(p, 1, (int64_t[]){wh_product(p->rank, p->shape)});
    if (!q || !p->csr || !wh_is_sorted_matrix(p))
        return q;
    flat_rows *flat = wh_object_new(sizeof *flat, finish_flat_rows);
    if (flat) {
        flat->rows = wh_object_retain(p->csr);
        flat->width = p->shape[1];
    }
    if (wh_pattern_attach(q, &flat_rows_key, flat))
        return q;
    wh_object_release(q);
    return NULL;
}

const wh_pattern_key wh_flat_form = {build_flat};

wh_pattern *wh_pattern_reshaped(wh_pattern *p, int rank, const int64_t *shape)
{
    if (rank == 1)
        return wh_object_retain(wh_pattern_cache(p, &wh_flat_form));
    /* Only the batch axes change, so the block-diagonal matrix is the same. */
    if (p->csr && wh_has_sorted_csr(p) && shape[rank - 2] == p->shape[p->rank - 2] &&
        shape[rank - 1] == p->shape[p->rank - 1] && p->nnz > 0)
        return wh_pattern_from_csr(rank, shape, wh_csr_share(p->csr), true);
    return reshaped(p, rank, shape);
}
