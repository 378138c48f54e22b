/* Matrices that are made of whole rows of others. */
#include "base/alloc.h"
#include "pattern/pick.h"

enum { PART = 8192, RUN = 8, AHEAD = 8 };

bool wh_has_sorted_csr(const wh_pattern *p)
{
    const wh_csr *known = p->csr;
    return p->coalesced && (known ? !known->wide && known->count <= INT32_MAX
                                  : wh_suits_csr(p->rank, p->shape, p->nnz));
}

bool wh_is_sorted_matrix(const wh_pattern *p)
{
    return p->rank == 2 && wh_has_sorted_csr(p);
}

wh_status wh_begin_picked(wh_csr *rows, int64_t nnz, wh_dtype dtype, wh_picked *picked)
{
    WH_TRY(wh_csr_reserve(rows, nnz, INT32_MAX));
    picked->source = wh_tensor_new(dtype, 1, &nnz);
    return picked->source ? WH_OK : WH_ERR_MEMORY;
}

wh_status wh_end_picked(wh_status status, wh_csr *rows, int64_t width, wh_picked *picked)
{
    if (status == WH_OK && picked->source) {
        picked->pattern = wh_pattern_from_csr(2, (int64_t[]){rows->count, width}, rows, true);
        if (picked->pattern)
            return WH_OK;
        status = WH_ERR_MEMORY;
    } else {
        wh_object_release(rows);
    }
    wh_release(picked->source);
    picked->source = NULL;
    return status;
}

/* Copies `count` columns, plus `shift`. Beside them go the values of `unit` bytes from `entry` on,
 * or with no unit those entries' numbers. Where there is `room` it overshoots, so that a short row
 * costs no branch. */
WH_INLINE void copy_row(int32_t *cols, void *beside, const int32_t *from, int64_t count,
                        int32_t shift, int64_t entry, int64_t room, const char *values,
                        const int64_t unit)
{
    typedef uint32_t lanes __attribute__((vector_size(16), aligned(4), may_alias));
    if (count + RUN > room) {
        for (int64_t k = 0; k < count; k++) {
            cols[k] = from[k] + shift;
            if (unit)
                memcpy((char *)beside + k * unit, values + (entry + k) * unit, (size_t)unit);
            else
                ((int32_t *)beside)[k] = (int32_t)(entry + k);
        }
        return;
    }
    lanes entries = (lanes){0, 1, 2, 3} + (uint32_t)entry;
    int64_t k = 0;
    do
        for (int i = 0; i < RUN; i += 4, k += 4, entries += 4) {
            *(lanes *)(cols + k) = *(const lanes *)(from + k) + (uint32_t)shift;
            if (unit)
                memcpy((char *)beside + k * unit, values + (entry + k) * unit, 4 * (size_t)unit);
            else
                *(lanes *)((int32_t *)beside + k) = entries;
        }
    while (k < count);
}

typedef struct {
    const wh_csr *from;
    const int64_t *rows;
    int32_t *firsts; /* the first old entry of each new row */
    wh_csr *to;
    char *beside;
    const wh_tensor *values; /* or NULL */
    int64_t parts;
} picking;

static void measure_rows(void *args, int64_t begin, int64_t end)
{
    const picking p = *(const picking *)args;
    const int64_t *starts = p.from->starts;
    int64_t *lengths = p.to->starts + 1;
    for (int64_t i = begin; i < end; i++) {
        const int64_t *row = starts + p.rows[i];
        p.firsts[i] = (int32_t)row[0];
        lengths[i] = row[1] - row[0];
    }
}

WH_INLINE void copy_rows_of(const picking p, int64_t begin, int64_t end, const int64_t unit)
{
    const int64_t *starts = p.to->starts;
    const int32_t *from = p.from->cols;
    const char *values = unit ? wh_data(p.values) : NULL;
    int32_t *cols = p.to->cols;
    int64_t nnz = p.from->starts[p.from->count];
    int64_t last = wh_csr_split(p.to, end, p.parts);
    for (int64_t i = wh_csr_split(p.to, begin, p.parts), stop = starts[last]; i < last; i++) {
        int64_t next = p.firsts[wh_min64(i + AHEAD, last - 1)];
        for (int64_t k = next; k <= next + 2 * (int64_t)RUN; k += 2 * (int64_t)RUN) {
            __builtin_prefetch(from + k);
            if (unit)
                __builtin_prefetch(values + wh_min64(k, nnz) * unit);
        }
        copy_row(cols + starts[i], p.beside + starts[i] * (unit ? unit : 4), from + p.firsts[i],
                 starts[i + 1] - starts[i], 0, p.firsts[i],
                 wh_min64(stop - starts[i], nnz - p.firsts[i]), values, unit);
    }
}

static void copy_rows(void *args, int64_t begin, int64_t end)
{
    const picking *p = args;
    if (!p->values)
        copy_rows_of(*p, begin, end, 0);
    else if (p->values->dtype == WH_FLOAT32)
        copy_rows_of(*p, begin, end, sizeof(float));
    else
        copy_rows_of(*p, begin, end, sizeof(double));
}

wh_status wh_pick_rows(wh_pattern *p, const int64_t *rows, int64_t count, const wh_tensor *values,
                       wh_picked *picked)
{
    picking k = {wh_pattern_csr(p, false), rows, .values = values};
    k.to = k.from ? wh_csr_new(count) : NULL;
    k.firsts = k.to ? wh_alloc(count, sizeof *k.firsts) : NULL;
    wh_status status = k.firsts ? WH_OK : wh_failure();
    int64_t nnz = 0;
    if (k.firsts) {
        wh_parallel_for(count, wh_grain(4), measure_rows, &k);
        for (int64_t i = 1, *starts = k.to->starts; i <= count && nnz <= INT32_MAX; i++)
            starts[i] = nnz += starts[i];
    }
    if (k.firsts && nnz <= INT32_MAX &&
        (status = wh_begin_picked(k.to, nnz, values ? values->dtype : WH_INT32, picked)) == WH_OK) {
        k.beside = wh_data(picked->source);
        k.parts = (nnz + count) / PART + 1;
        wh_parallel_for(k.parts, 1, copy_rows, &k);
    }
    wh_free(k.firsts);
    return wh_end_picked(status, k.to, p->shape[1], picked);
}

typedef struct {
    const wh_csr *from;
    wh_csr *to;
    int64_t row, entry, shift; /* where the part goes */
} appending;

/* The range counts the rows first, and then the entries. */
static void append_part(void *args, int64_t begin, int64_t end)
{
    const appending a = *(const appending *)args;
    int64_t rows = a.from->count;
    const int64_t *restrict old_ends = a.from->starts + 1;
    int64_t *restrict ends = a.to->starts + a.row + 1;
    for (int64_t i = begin; i < wh_min64(end, rows); i++)
        ends[i] = old_ends[i] + a.entry;
    const int32_t *restrict from = a.from->cols;
    int32_t *restrict cols = (int32_t *)a.to->cols + a.entry;
    for (int64_t k = wh_max64(begin - rows, 0); k < end - rows; k++)
        cols[k] = from[k] + (int32_t)a.shift;
}

/* Builds each part's CSR form. Negative after a failure. */
static int64_t count_entries(int count, wh_tensor *const *parts)
{
    int64_t nnz = 0;
    for (int i = 0; i < count; nnz += parts[i++]->nnz)
        if (!wh_pattern_csr(parts[i]->pattern, false))
            return -1;
    return nnz;
}

wh_pattern *wh_append_rows(int count, wh_tensor *const *parts, const int64_t *shape)
{
    int rank = parts[0]->rank;
    int64_t nnz = count_entries(count, parts);
    appending a = {.to = nnz < 0 ? NULL : wh_csr_new(wh_line_count(rank, shape, false))};
    if (!a.to || wh_csr_reserve(a.to, nnz, INT32_MAX)) {
        wh_object_release(a.to);
        return NULL;
    }
    for (int i = 0; i < count; i++) {
        a.from = parts[i]->pattern->csr;
        wh_parallel_for(a.from->count + parts[i]->nnz, 4 * (int64_t)WH_GRAIN, append_part, &a);
        a.row += a.from->count;
        a.entry += parts[i]->nnz;
        a.shift += rank > 2 ? wh_line_count(rank, parts[i]->shape, true) : 0;
    }
    return wh_pattern_from_csr(rank, shape, a.to, true);
}

typedef struct {
    int count;
    wh_tensor *const *parts;
    wh_csr *to;
    int32_t *source;
} widening;

static const wh_csr *csr_of(const widening *w, int part)
{
    return w->parts[part]->pattern->csr;
}

static void widen_rows(void *args, int64_t begin, int64_t end)
{
    const widening w = *(const widening *)args;
    int32_t *cols = w.to->cols;
    int64_t at = 0;
    int64_t stop = 0;
    for (int i = 0; i < w.count; i++) {
        at += csr_of(&w, i)->starts[begin];
        stop += csr_of(&w, i)->starts[end];
    }
    for (int64_t row = begin; row < end; w.to->starts[++row] = at)
        for (int64_t i = 0, shift = 0, before = 0; i < w.count; i++) {
            const wh_csr *from = csr_of(&w, (int)i);
            int64_t first = from->starts[row];
            int64_t length = from->starts[row + 1] - first;
            copy_row(cols + at, w.source + at, (const int32_t *)from->cols + first, length,
                     (int32_t)shift, before + first, stop - at, NULL, 0);
            at += length;
            shift += w.parts[i]->shape[1];
            before += w.parts[i]->nnz;
        }
}

wh_status wh_append_columns(int count, wh_tensor *const *parts, const int64_t *shape,
                            wh_picked *picked)
{
    int64_t nnz = count_entries(count, parts);
    wh_csr *to = nnz < 0 ? NULL : wh_csr_new(shape[0]);
    wh_status status = to ? wh_begin_picked(to, nnz, WH_INT32, picked) : wh_failure();
    if (status == WH_OK)
        wh_parallel_for(shape[0], wh_grain(nnz / (shape[0] + 1) + 4 * (int64_t)count), widen_rows,
                        &(widening){count, parts, to, wh_data(picked->source)});
    return wh_end_picked(status, to, shape[1], picked);
}
