/* Reading a block at a time, for a process that must not hold the whole matrix. */
#include "io/formats/matrix_market.h"

#include "base/alloc.h"
#include "engine/launch.h"
#include "tensor/scope.h"

typedef wh_status visitor(const wh_mm_file *file, const wh_entries *listed, void *state);

static wh_status visit_blocks(wh_mm_file *file, visitor *visit, void *state)
{
    for (;;) {
        wh_entries listed = {0};
        wh_scope scope = wh_scope_begin();
        wh_status status = wh_mm_read_entries(file, &listed);
        WH_TRY(wh_leave(scope, status == WH_OK ? visit(file, &listed, state) : status));
        if (file->source.is_last)
            return WH_OK;
        WH_TRY(wh_source_advance(&file->source));
    }
}

/* A dtype that accepts any file, for readers that discard the values. */
static const wh_dtype widest = WH_COMPLEX128;

static wh_status read_shape(const char *path, int64_t *shape)
{
    wh_mm_file file;
    wh_status status = wh_mm_open(&file, path, widest, WH_MM_BLOCK_BYTES);
    wh_source_close(&file.source);
    memcpy(shape, file.shape, sizeof file.shape);
    return status;
}

wh_status wh_matrix_market_shape(const char *path, int64_t shape[2])
{
    WH_PROCEDURE("read_matrix_market", read_shape(path, shape));
}

static wh_status add_to_counts(const wh_mm_file *file, const wh_entries *listed, void *state)
{
    int64_t *counts = state;
    for (int64_t k = 0; k < listed->count; k++) {
        if (!wh_mm_is_kept(file, listed, k))
            continue;
        counts[listed->rows[k]]++;
        if (file->symmetry != WH_MM_GENERAL && listed->rows[k] != listed->cols[k])
            counts[listed->cols[k]]++;
    }
    return WH_OK;
}

static wh_tensor *count_open_file(wh_mm_file *file)
{
    /* An integer need not fit int64 to be counted. */
    file->dtype = file->field == WH_MM_COMPLEX ? WH_COMPLEX128 : WH_FLOAT64;
    wh_tensor *counts = wh_adopt(wh_tensor_new(WH_INT64, 1, file->shape));
    if (!counts)
        return NULL;
    memset(wh_data(counts), 0, (size_t)file->shape[0] * sizeof(int64_t));
    return visit_blocks(file, add_to_counts, wh_data(counts)) == WH_OK ? counts : NULL;
}

static wh_tensor *count_rows(const char *path, int64_t *shape, int64_t block_bytes)
{
    wh_mm_file file;
    void *token = wh_begin_blocking(INT64_MAX);
    bool opened = wh_mm_open(&file, path, widest, block_bytes) == WH_OK;
    wh_tensor *counts = opened ? count_open_file(&file) : NULL;
    wh_source_close(&file.source);
    wh_end_blocking(token);
    memcpy(shape, file.shape, sizeof file.shape);
    return wh_placed(counts);
}

wh_tensor *wh_count_matrix_market_rows(const char *path, int64_t shape[2], int64_t block_bytes)
{
    WH_OPERATION("read_matrix_market", count_rows(path, shape, block_bytes));
}

/* The listed entries that lie in the rows, or whose mirrors do. */
typedef struct {
    int64_t begin, end;
    wh_bytes records; /* for each: its row, its column and its value */
    int64_t count;
} selection;

static bool in_rows(const selection *s, int64_t row)
{
    return row >= s->begin && row < s->end;
}

static bool is_selected(const selection *s, const wh_mm_file *file, const wh_entries *listed,
                        int64_t k)
{
    return (in_rows(s, listed->rows[k]) ||
            (file->symmetry != WH_MM_GENERAL && in_rows(s, listed->cols[k]))) &&
           wh_mm_is_kept(file, listed, k);
}

static wh_status add_to_selection(const wh_mm_file *file, const wh_entries *listed, void *state)
{
    selection *s = state;
    int64_t width = (int64_t)wh_dtype_size(wh_mm_wide_dtype(file));
    wh_bytes *out = &s->records;
    for (int64_t k = 0; k < listed->count; k++) {
        if (!is_selected(s, file, listed, k))
            continue;
        WH_TRY(wh_reserve(&out->data, &out->capacity, out->size + 16 + width, 1));
        memcpy(out->data + out->size, (int64_t[]){listed->rows[k], listed->cols[k]}, 16);
        memcpy(out->data + out->size + 16, listed->data + k * width, (size_t)width);
        out->size += 16 + width;
        s->count++;
    }
    return WH_OK;
}

static wh_status unpack(const selection *s, wh_dtype dtype, wh_entries *entries)
{
    int64_t width = (int64_t)wh_dtype_size(dtype);
    WH_TRY(wh_entries_new(s->count, dtype, entries));
    for (int64_t k = 0; k < s->count; k++) {
        const char *record = s->records.data + k * (16 + width);
        memcpy(&entries->rows[k], record, 8);
        memcpy(&entries->cols[k], record + 8, 8);
        memcpy(entries->data + k * width, record + 16, (size_t)width);
    }
    return WH_OK;
}

/* Here `count` is the number of selected entries that come before the offending one. */
static wh_status refuse_selected(const wh_mm_file *file, const wh_entries *listed, void *state)
{
    selection *s = state;
    for (int64_t k = 0; k < listed->count; k++)
        if (is_selected(s, file, listed, k) && s->count-- == 0)
            return wh_mm_refuse_mirror(file, wh_find_record(wh_source_rest(&file->source), k),
                                       listed->rows[k], listed->cols[k]);
    return WH_OK;
}

/* Reads the file again, to name the line. */
static wh_status refuse_mirror(const wh_mm_file *file, selection s)
{
    wh_mm_file again;
    const char *path = file->source.path;
    wh_status status = wh_mm_open(&again, path, file->dtype, file->source.block_bytes);
    if (status == WH_OK)
        status = visit_blocks(&again, refuse_selected, &s);
    wh_source_close(&again.source);
    return status ? status : wh_fail(WH_ERR_VALUE, "'%s' changed while it was read", path);
}

/* Drops the entries of other rows, and numbers the rest from the first row. */
static wh_status narrow(const selection *s, wh_entries *entries)
{
    const wh_entries all = *entries;
    int64_t count = 0;
    for (int64_t k = 0; k < all.count; k++)
        count += in_rows(s, all.rows[k]);
    if (count < all.count)
        WH_TRY(wh_entries_new(count, all.values->dtype, entries));
    for (int64_t k = 0, at = 0; k < all.count; k++) {
        if (!in_rows(s, all.rows[k]))
            continue;
        if (count < all.count)
            wh_copy_entry(entries, at, &all, k);
        entries->rows[at++] -= s->begin;
    }
    return WH_OK;
}

static wh_status select_rows(wh_mm_file *file, selection *s, wh_entries *entries)
{
    if (s->begin < 0 || s->begin > s->end || s->end > file->shape[0])
        return wh_fail(WH_ERR_VALUE,
                       "'%s' has %" PRId64 " rows, and cannot give those from %" PRId64
                       " up to %" PRId64,
                       file->source.path, file->shape[0], s->begin, s->end);
    wh_status status = visit_blocks(file, add_to_selection, s);
    if (status == WH_OK)
        status = unpack(s, wh_mm_wide_dtype(file), entries);
    wh_free(s->records.data);
    WH_TRY(status);
    int64_t first = -1;
    WH_TRY(wh_mm_find_listed_mirror(file, entries, &first));
    if (first >= 0)
        return refuse_mirror(file, (selection){.begin = s->begin, .end = s->end, .count = first});
    WH_TRY(wh_mm_expand(file, entries));
    return narrow(s, entries);
}

static wh_tensor *read_rows(const char *path, wh_dtype dtype, selection s, int64_t block_bytes)
{
    wh_mm_file file;
    wh_entries entries = {0};
    void *token = wh_begin_blocking(INT64_MAX);
    wh_status status = wh_mm_open(&file, path, dtype, block_bytes);
    if (status == WH_OK)
        status = select_rows(&file, &s, &entries);
    wh_source_close(&file.source);
    wh_end_blocking(token);
    if (status != WH_OK)
        return NULL;
    return wh_entries_to_matrix(&entries, file.dtype, (int64_t[]){s.end - s.begin, file.shape[1]});
}

wh_tensor *wh_read_matrix_market_rows(const char *path, wh_dtype dtype, int64_t begin, int64_t end,
                                      int64_t block_bytes)
{
    WH_OPERATION("read_matrix_market",
                 read_rows(path, dtype, (selection){.begin = begin, .end = end}, block_bytes));
}
