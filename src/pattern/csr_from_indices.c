/* CSR from indices that are already sorted by row. Each index is read once and its copy is checked,
 * so no write by another thread can undo the check. */
#include "base/alloc.h"
#include "base/parallel.h"
#include "pattern/pattern.h"

/* Copies indices to int32. False if an int64 one is negative or does not fit. */
static bool copy_narrowed(int32_t *restrict to, const void *from, bool wide, int64_t begin,
                          int64_t count)
{
    uint64_t bits = 0;
    if (wide)
        for (int64_t k = 0; k < count; k++) {
            uint64_t index = ((const uint64_t *)from)[begin + k];
            bits |= index;
            to[k] = (int32_t)index;
        }
    else
        memcpy(to, (const int32_t *)from + begin, (size_t)count * sizeof *to);
    return bits <= INT32_MAX;
}

/* The same, and true only if all lie in [0, limit), for a limit that fits int32. */
static bool copy_checked(int32_t *restrict to, const void *from, bool wide, int64_t begin,
                         int64_t count, int64_t limit)
{
    bool fits = copy_narrowed(to, from, wide, begin, count);
    uint32_t signs = 0;
    for (int64_t k = 0; k < count; k++)
        signs |= (uint32_t)to[k] | ((uint32_t)limit - 1 - (uint32_t)to[k]);
    return fits && signs <= INT32_MAX;
}

typedef struct {
    wh_csr *r;
    const void *rows, *cols;
    bool wide;
    int64_t nnz, width;
    int64_t *bounds; /* a block of entries sets the starts in (bounds[block], bounds[block + 1]] */
    atomic_bool rejected;
} loading;

/* A bit for each of the first 64 of `count` rows that differs from the next, or is the last. */
static uint64_t row_ends(const int32_t *rows, int64_t count)
{
    uint64_t bits = 0;
    if (count <= 64) {
        for (int64_t k = 0; k < count; k++)
            bits |= (uint64_t)(k == count - 1 || rows[k] != rows[k + 1]) << k;
        return bits;
    }
    uint64_t flags[8];
    for (int k = 0; k < 64; k++)
        ((uint8_t *)flags)[k] = rows[k] != rows[k + 1];
    for (int i = 0; i < 8; i++) /* the product gathers eight little-endian bytes' low bits */
        bits |= flags[i] * 0x0102040810204080U >> 56 << 8 * i;
    return bits;
}

static bool load_starts(const loading *l, int64_t block, int64_t count)
{
    int32_t rows[WH_PATTERN_BLOCK];
    int64_t begin = block * WH_PATTERN_BLOCK;
    int64_t low = l->bounds[block];
    int64_t high = l->bounds[block + 1];
    if (!copy_narrowed(rows, l->rows, l->wide, begin, count) || count < 1 ||
        rows[count - 1] >= l->r->count)
        return false;
    int64_t *restrict starts = l->r->starts;
    memset(starts + low + 1, 0, (size_t)(high - low) * sizeof *starts);
    while (count > 0 && rows[count - 1] == high)
        count--;
    /* Only a row's last entry is checked and stores, and a bit for each entry finds those. */
    for (int64_t first = 0, least = low; first < count; first += 64)
        for (uint64_t ends = row_ends(rows + first, count - first); ends; ends &= ends - 1) {
            int64_t k = first + __builtin_ctzll(ends);
            if (rows[k] < least || rows[k] >= high)
                return false;
            least = rows[k];
            starts[least + 1] = begin + k + 1;
        }
    for (int64_t row = low + 1, start = begin; row <= high; row++)
        starts[row] = start = wh_max64(start, starts[row]);
    return true;
}

static void load_blocks(void *args, int64_t begin, int64_t end)
{
    loading *l = args;
    for (int64_t block = begin; block < end && !l->rejected; block++) {
        int64_t first = block * WH_PATTERN_BLOCK;
        int64_t count = wh_min64(WH_PATTERN_BLOCK, l->nnz - first);
        if ((l->rows && !load_starts(l, block, count)) ||
            !copy_checked((int32_t *)l->r->cols + first, l->cols, l->wide, first, count, l->width))
            l->rejected = true;
    }
}

static wh_status load(loading *l, wh_csr **csr)
{
    wh_status status = l->rejected ? WH_OK : wh_csr_reserve(l->r, l->nnz, l->width);
    if (status == WH_OK)
        wh_parallel_for(wh_ceil_div(l->nnz, WH_PATTERN_BLOCK),
                        wh_grain(WH_PATTERN_BLOCK / (l->rows ? 2 : 4)), load_blocks, l);
    if (status == WH_OK && !l->rejected)
        *csr = l->r;
    else
        wh_object_release(l->r);
    return status;
}

wh_status wh_csr_from_coo(const int64_t *shape, const void *row_indices, const void *col_indices,
                          bool wide, int64_t nnz, wh_csr **csr)
{
    *csr = NULL;
    int64_t blocks = wh_ceil_div(nnz, WH_PATTERN_BLOCK);
    loading l = {wh_csr_new(shape[0]), row_indices, col_indices, wide, nnz, .width = shape[1]};
    l.bounds = l.r ? wh_alloc_zero(blocks + 1, sizeof(int64_t)) : NULL;
    if (!l.bounds) {
        wh_object_release(l.r);
        return WH_ERR_MEMORY;
    }
    if (nnz == 0)
        memset(l.r->starts, 0, (size_t)(shape[0] + 1) * sizeof(int64_t));
    for (int64_t block = 1; block <= blocks && !l.rejected; block++) {
        l.bounds[block] =
            block < blocks ? wh_index_at(row_indices, wide, block * WH_PATTERN_BLOCK) : shape[0];
        if (l.bounds[block] < l.bounds[block - 1])
            l.rejected = true;
    }
    wh_status status = load(&l, csr);
    wh_free(l.bounds);
    return status;
}

wh_status wh_csr_from_arrays(const int64_t *shape, const wh_tensor *crows, const wh_tensor *cols,
                             wh_csr **csr)
{
    *csr = NULL;
    loading l = {wh_csr_new(shape[0]), .cols = wh_data(cols), .wide = cols->dtype == WH_INT64,
                 .nnz = cols->shape[0], .width = shape[1]};
    if (!l.r)
        return WH_ERR_MEMORY;
    const void *pointers = wh_data(crows);
    bool wide = crows->dtype == WH_INT64;
    bool descents = wh_index_at(pointers, wide, 0) != 0;
    int64_t start = 0;
    for (int64_t row = 1, count = shape[0], *starts = l.r->starts; row <= count; row++) {
        int64_t next = wh_index_at(pointers, wide, row);
        descents |= next < start;
        starts[row] = start = next;
    }
    l.rejected = descents || start != l.nnz;
    return load(&l, csr);
}

typedef struct {
    const wh_csr *r;
    atomic_bool descents;
} order_check;

/* Counts the places where the columns do not rise, less those where a row begins. */
static void check_rows(void *args, int64_t begin, int64_t end)
{
    order_check *s = args;
    const int64_t *starts = s->r->starts;
    const int32_t *cols = s->r->cols;
    int32_t descents = 0;
    for (int64_t k = starts[begin] + 1; k < starts[end]; k++)
        descents += cols[k - 1] >= cols[k];
    while (begin < end && starts[begin] == starts[begin + 1])
        begin++;
    for (int64_t row = begin + 1; row < end; row++)
        descents -= (starts[row] < starts[row + 1]) & (cols[starts[row] - 1] >= cols[starts[row]]);
    if (descents)
        s->descents = true;
}

bool wh_csr_is_sorted(const wh_csr *r)
{
    order_check s = {.r = r};
    wh_parallel_for(r->count, wh_grain(r->starts[r->count] / (r->count + 1) / 4 + 1), check_rows,
                    &s);
    return !s.descents;
}
