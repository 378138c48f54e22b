/* From the entries that a file lists to those of its matrix. The listed ones keep their
 * order, and their images across the diagonal follow in the same order. */
#include "io/matrix_market.h"

#include "core/parallel.h"
#include "core/scope.h"
#include "core/tensor.h"

#include <stdlib.h>

enum { BLOCK = WH_GRAIN };

/* A value is one or two words of 64 bits. */
typedef struct {
    int64_t *rows, *cols;
    char *values;
} columns;

typedef struct {
    int64_t kept, below, above;
    int64_t kept_at, images_at;
} block;

typedef struct {
    const wh_mm_file *file;
    wh_dtype dtype;
    int64_t count, words;
    columns in, out;
    block *blocks;
} expansion;

static columns columns_of(const wh_mm_entries *entries)
{
    int64_t *rows = wh_data(entries->indices);
    return (columns){rows, rows + entries->values->shape[0], wh_data(entries->values)};
}

static uint64_t word_at(const expansion *x, int64_t k, int64_t part)
{
    uint64_t word;
    memcpy(&word, x->in.values + (k * x->words + part) * 8, sizeof word);
    return word;
}

static bool is_kept(const expansion *x, int64_t k)
{
    uint64_t nonzero = x->dtype == WH_INT64 ? UINT64_MAX : UINT64_MAX >> 1; /* -0.0 is zero */
    return !x->file->is_array || ((word_at(x, k, 0) | word_at(x, k, x->words - 1)) & nonzero);
}

static void count_blocks(void *args, int64_t begin, int64_t end)
{
    const expansion *x = args;
    for (int64_t b = begin; b < end; b++) {
        block counts = {0};
        for (int64_t k = b * BLOCK; k < wh_min64((b + 1) * BLOCK, x->count); k++) {
            bool kept = is_kept(x, k);
            counts.kept += kept;
            counts.below += kept & (x->in.rows[k] > x->in.cols[k]);
            counts.above += kept & (x->in.rows[k] < x->in.cols[k]);
        }
        x->blocks[b] = counts;
    }
}

WH_INLINE void put(const expansion *x, int64_t at, int64_t k, bool image)
{
    wh_mm_symmetry symmetry = x->file->symmetry;
    x->out.rows[at] = image ? x->in.cols[k] : x->in.rows[k];
    x->out.cols[at] = image ? x->in.rows[k] : x->in.cols[k];
    for (int64_t part = 0; part < x->words; part++) {
        uint64_t word = word_at(x, k, part);
        if (image && (symmetry == WH_MM_SKEW || (symmetry == WH_MM_HERMITIAN && part == 1)))
            word = x->dtype == WH_INT64 ? 0 - word : word ^ UINT64_C(1) << 63;
        memcpy(x->out.values + (at * x->words + part) * 8, &word, sizeof word);
    }
}

static void fill_blocks(void *args, int64_t begin, int64_t end)
{
    const expansion x = *(const expansion *)args;
    block next = x.blocks[begin];
    for (int64_t k = begin * BLOCK; k < wh_min64(end * BLOCK, x.count); k++) {
        if (!is_kept(&x, k))
            continue;
        put(&x, next.kept_at++, k, false);
        if (x.file->symmetry != WH_MM_GENERAL && x.in.rows[k] != x.in.cols[k])
            put(&x, next.images_at++, k, true);
    }
}

/* An entry moved into the lower triangle. */
typedef struct {
    int64_t row, col, k;
} folded;

static int compare_folded(const void *left, const void *right)
{
    const folded *a = left;
    const folded *b = right;
    if (a->row != b->row)
        return a->row < b->row ? -1 : 1;
    if (a->col != b->col)
        return a->col < b->col ? -1 : 1;
    return (a->k > b->k) - (a->k < b->k);
}

/* A file that lists an entry and its image too may mean their sum, or may be a full matrix
 * under the wrong banner. Cost: a sort, which only files that use both triangles pay. */
static wh_status refuse_listed_images(const expansion *x)
{
    const int64_t *rows = x->in.rows;
    const int64_t *cols = x->in.cols;
    folded *all = wh_scratch(x->count, sizeof *all);
    if (!all)
        return wh_failure();
    for (int64_t k = 0; k < x->count; k++)
        all[k] = (folded){wh_max64(rows[k], cols[k]), wh_min64(rows[k], cols[k]), k};
    qsort(all, (size_t)x->count, sizeof *all, compare_folded);
    int64_t first = x->count;
    for (int64_t i = 1; i < x->count; i++)
        if (all[i].row == all[i - 1].row && all[i].col == all[i - 1].col &&
            rows[all[i].k] != rows[all[i - 1].k])
            first = wh_min64(first, all[i].k);
    if (first == x->count)
        return WH_OK;
    wh_fault fault;
    wh_set_fault(&fault, wh_mm_find_entry(x->file, first),
                 "the entry (%" PRId64 ", %" PRId64 ") is also listed across the diagonal; list "
                 "one triangle, or change the banner's symmetry to general",
                 rows[first] + 1, cols[first] + 1);
    return wh_fail_at(x->file->text, x->file->name, &fault);
}

wh_status wh_mm_expand(const wh_mm_file *file, wh_mm_entries *entries)
{
    bool mirrored = file->symmetry != WH_MM_GENERAL;
    if (!mirrored && !file->is_array)
        return WH_OK;
    expansion x = {.file = file,
                   .dtype = entries->values->dtype,
                   .count = entries->values->shape[0],
                   .words = file->field == WH_MM_COMPLEX ? 2 : 1,
                   .in = columns_of(entries)};
    int64_t blocks = wh_ceil_div(x.count, BLOCK);
    x.blocks = wh_scratch(blocks, sizeof(block));
    if (!x.blocks)
        return wh_failure();
    wh_parallel_for(blocks, 1, count_blocks, &x);

    block total = {0};
    for (int64_t b = 0; b < blocks; b++) {
        x.blocks[b].kept_at = total.kept;
        x.blocks[b].images_at = total.below + total.above;
        total.kept += x.blocks[b].kept;
        total.below += x.blocks[b].below;
        total.above += x.blocks[b].above;
    }
    for (int64_t b = 0; b < blocks; b++)
        x.blocks[b].images_at += total.kept;
    if (mirrored && total.below && total.above)
        WH_TRY(refuse_listed_images(&x));

    int64_t images = mirrored ? total.below + total.above : 0;
    if (total.kept == x.count && images == 0)
        return WH_OK;
    WH_TRY(wh_mm_new_entries(total.kept + images, x.dtype, entries));
    x.out = columns_of(entries);
    wh_parallel_for(blocks, 1, fill_blocks, &x);
    return WH_OK;
}
