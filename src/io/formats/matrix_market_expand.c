/* From the entries that a file lists to those of its matrix. The listed ones keep their order, and
 * their mirrors across the diagonal follow in the same order. */
#include "io/formats/matrix_market.h"

#include "base/parallel.h"
#include "tensor/scope.h"

enum { BLOCK = WH_GRAIN };

typedef struct {
    int64_t kept, mirrors;
    int64_t kept_at, mirrors_at;
} block;

typedef struct {
    const wh_mm_file *file;
    wh_dtype dtype;
    int64_t words; /* of 64 bits, in a value */
    wh_entries in, out;
    block *blocks;
} expansion;

static void count_blocks(void *args, int64_t begin, int64_t end)
{
    const expansion *x = args;
    bool mirrored = x->file->symmetry != WH_MM_GENERAL;
    for (int64_t b = begin; b < end; b++) {
        block counts = {0};
        for (int64_t k = b * BLOCK; k < wh_min64((b + 1) * BLOCK, x->in.count); k++) {
            bool kept = wh_mm_is_kept(x->file, &x->in, k);
            counts.kept += kept;
            counts.mirrors += kept & mirrored & (x->in.rows[k] != x->in.cols[k]);
        }
        x->blocks[b] = counts;
    }
}

WH_INLINE void put(const expansion *x, int64_t at, int64_t k, bool mirror)
{
    wh_mm_symmetry symmetry = x->file->symmetry;
    x->out.rows[at] = mirror ? x->in.cols[k] : x->in.rows[k];
    x->out.cols[at] = mirror ? x->in.rows[k] : x->in.cols[k];
    for (int64_t part = 0; part < x->words; part++) {
        uint64_t word;
        memcpy(&word, x->in.data + (k * x->words + part) * 8, sizeof word);
        if (mirror && (symmetry == WH_MM_SKEW || (symmetry == WH_MM_HERMITIAN && part == 1)))
            word = x->dtype == WH_INT64 ? 0 - word : word ^ UINT64_C(1) << 63;
        memcpy(x->out.data + (at * x->words + part) * 8, &word, sizeof word);
    }
}

static void fill_blocks(void *args, int64_t begin, int64_t end)
{
    const expansion x = *(const expansion *)args;
    block next = x.blocks[begin];
    for (int64_t k = begin * BLOCK; k < wh_min64(end * BLOCK, x.in.count); k++) {
        if (!wh_mm_is_kept(x.file, &x.in, k))
            continue;
        put(&x, next.kept_at++, k, false);
        if (x.file->symmetry != WH_MM_GENERAL && x.in.rows[k] != x.in.cols[k])
            put(&x, next.mirrors_at++, k, true);
    }
}

wh_status wh_mm_expand(const wh_mm_file *file, wh_entries *entries)
{
    if (file->symmetry == WH_MM_GENERAL && !file->is_array)
        return WH_OK;
    expansion x = {.file = file,
                   .dtype = wh_mm_wide_dtype(file),
                   .words = file->field == WH_MM_COMPLEX ? 2 : 1,
                   .in = *entries};
    int64_t blocks = wh_ceil_div(x.in.count, BLOCK);
    x.blocks = wh_scratch(blocks, sizeof(block));
    if (!x.blocks)
        return wh_failure();
    wh_parallel_for(blocks, 1, count_blocks, &x);

    block total = {0};
    for (int64_t b = 0; b < blocks; b++) {
        x.blocks[b].kept_at = total.kept;
        x.blocks[b].mirrors_at = total.mirrors;
        total.kept += x.blocks[b].kept;
        total.mirrors += x.blocks[b].mirrors;
    }
    for (int64_t b = 0; b < blocks; b++)
        x.blocks[b].mirrors_at += total.kept;
    if (total.kept == x.in.count && total.mirrors == 0)
        return WH_OK;
    WH_TRY(wh_entries_new(total.kept + total.mirrors, x.dtype, entries));
    x.out = *entries;
    wh_parallel_for(blocks, 1, fill_blocks, &x);
    return WH_OK;
}

wh_status wh_mm_find_listed_mirror(const wh_mm_file *file, const wh_entries *entries,
                                   int64_t *first)
{
    *first = -1;
    if (file->symmetry == WH_MM_GENERAL || !wh_uses_both_triangles(entries))
        return WH_OK;
    const int64_t *order = wh_order_with_mirrors(entries, file->shape[0]);
    if (!order)
        return wh_failure();
    for (int64_t i = 1; i < entries->count; i++) {
        int64_t k = order[i];
        if (wh_same_or_mirror(entries, k, order[i - 1]) &&
            entries->rows[k] != entries->rows[order[i - 1]] && (*first < 0 || k < *first))
            *first = k;
    }
    return WH_OK;
}

wh_status wh_mm_refuse_mirror(const wh_mm_file *file, const char *line, int64_t row, int64_t col)
{
    return wh_fail_on_line(file->source.path, wh_source_line(&file->source, line),
                           "the entry (%" PRId64 ", %" PRId64
                           ") is also listed across the diagonal; list one triangle, or change the "
                           "banner's symmetry to general",
                           row + 1, col + 1);
}
