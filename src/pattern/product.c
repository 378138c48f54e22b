/* The pattern of a product, C = A B. A row of C is gathered in a bitmap with a summary bit for each
 * word, and so is read out in order. The rows of B are first packed into words of that bitmap
 * ("pieces"), so that neighbouring columns are set in one step. */
#include "base/alloc.h"
#include "base/parallel.h"
#include "pattern/pattern.h"

enum { WORD = 32, SUMMARY = 64, MOST_CHUNKS = 256 };

typedef struct {
    uint32_t word, bits;
} piece;

/* Some rows of C, with their columns as `wh_csr` holds them. */
typedef struct {
    int64_t first_row, first_entry, count, capacity;
    void *cols;
} chunk;

typedef struct {
    const wh_csr *a, *b;
    wh_csr *c;
    int64_t a_height, b_height, width; /* of one block */
    bool wide;                         /* the chunks' columns */
    piece *pieces;                     /* those of a row of B start where its entries do */
    int64_t *piece_ends;
    chunk *chunks;
    _Atomic int64_t least; /* entries that C must have */
    atomic_bool failed;
} product;

static void cut_rows(void *args, int64_t begin, int64_t end)
{
    const product *p = args;
    const wh_csr b = wh_csr_view(p->b);
    piece *restrict pieces = p->pieces;
    for (int64_t row = begin; row < end; row++) {
        int64_t origin = p->b_height == b.count ? 0 : row / p->b_height * p->width;
        int64_t last = b.starts[row] - 1;
        uint64_t word = UINT64_MAX;
        uint32_t bits = 0;
        for (int64_t j = b.starts[row]; j < b.starts[row + 1]; j++) {
            uint64_t col = (uint64_t)(wh_index_at(b.cols, b.wide, j) - origin);
            uint32_t is_new = col / WORD != word;
            word = col / WORD;
            bits = (bits & (is_new - 1)) | 1U << col % WORD;
            pieces[last += is_new] = (piece){(uint32_t)word, bits};
        }
        p->piece_ends[row] = last + 1;
    }
}

typedef struct {
    uint32_t *words;
    uint64_t *summary;
    int64_t summaries;
} bitmap;

/* Totals over the rows of B that one row of A selects. */
typedef struct {
    int64_t terms, longest, pieces;
} extent;

WH_INLINE extent measure_row(const product *p, int64_t row, const bool narrow)
{
    extent e = {0, 0, 0};
    for (int64_t i = p->a->starts[row]; i < p->a->starts[row + 1]; i++) {
        int64_t k = wh_index_at(p->a->cols, !narrow && p->a->wide, i);
        int64_t start = p->b->starts[k];
        __builtin_prefetch(p->pieces + start);
        e.terms += p->b->starts[k + 1] - start;
        e.longest = wh_max64(e.longest, p->b->starts[k + 1] - start);
        e.pieces += p->piece_ends[k] - start;
    }
    return e;
}

WH_INLINE int64_t take_word(const bitmap *m, int64_t word, int64_t origin, void *cols,
                            int64_t count, const bool wide)
{
    uint32_t bits = m->words[word];
    m->words[word] = 0;
    do
        wh_index_put_at(cols, wide, count++, origin + word * WORD + __builtin_ctz(bits));
    while (bits &= bits - 1);
    return count;
}

/* Appends the row's columns to `cols`. A row of few pieces in a wide matrix would spend its time on
 * the summary, so it keeps a sorted list of its words instead. */
WH_INLINE int64_t find_row(const product *p, int64_t row, const bitmap *m, bool listed, void *cols,
                           int64_t count, const bool narrow)
{
    uint32_t *restrict words = m->words;
    uint64_t *restrict summary = m->summary;
    uint32_t *list = (uint32_t *)(m->summary + m->summaries);
    int64_t length = 0;
    for (int64_t i = p->a->starts[row]; i < p->a->starts[row + 1]; i++) {
        int64_t k = wh_index_at(p->a->cols, !narrow && p->a->wide, i);
        for (const piece *at = p->pieces + p->b->starts[k], *end = p->pieces + p->piece_ends[k];
             at < end; at++) {
            piece next = *at;
            if (!listed) {
                summary[next.word / SUMMARY] |= (uint64_t)1 << next.word % SUMMARY;
            } else if (!words[next.word]) {
                int64_t place = length++;
                for (; place > 0 && list[place - 1] > next.word; place--)
                    list[place] = list[place - 1];
                list[place] = next.word;
            }
            words[next.word] |= next.bits;
        }
    }
    int64_t origin = p->a_height == p->a->count ? 0 : row / p->a_height * p->width;
    bool wide = !narrow && p->wide;
    for (int64_t i = 0; i < length; i++)
        count = take_word(m, list[i], origin, cols, count, wide);
    for (int64_t s = 0; !listed && s < m->summaries; s++)
        for (; summary[s]; summary[s] &= summary[s] - 1)
            count =
                take_word(m, s * SUMMARY + __builtin_ctzll(summary[s]), origin, cols, count, wide);
    return count;
}

WH_INLINE bool find_chunk(const product *p, chunk *c, const bitmap *m, const bool narrow)
{
    for (int64_t row = c->first_row; row < c[1].first_row; row++) {
        extent e = measure_row(p, row, narrow);
        int64_t needed = c->count + wh_min64(e.terms, p->width);
        if (needed > c->capacity && wh_reserve(&c->cols, &c->capacity, needed, p->wide ? 8 : 4))
            return false;
        if (e.pieces >= m->summaries || e.pieces * e.pieces >= 4 * m->summaries)
            c->count = find_row(p, row, m, false, c->cols, c->count, narrow);
        else if (e.pieces > 0)
            c->count = find_row(p, row, m, true, c->cols, c->count, narrow);
        p->c->starts[row + 1] = c->count;
    }
    return true;
}

/* Bounds each chunk's entries from below, and guesses the room that it needs. */
static void measure_chunks(void *args, int64_t begin, int64_t end)
{
    enum { GUESS = 8 };
    product *p = args;
    for (chunk *c = p->chunks + begin; c < p->chunks + end; c++) {
        int64_t least = 0;
        for (int64_t row = c->first_row; row < c[1].first_row; row++) {
            extent e = measure_row(p, row, false);
            least += e.longest;
            c->capacity += wh_min64(wh_min64(e.terms, GUESS * e.longest), p->width);
        }
        p->least += least;
    }
}

static void find_chunks(void *args, int64_t begin, int64_t end)
{
    product *p = args;
    bitmap m = {.summaries = wh_ceil_div(p->width, (int64_t)WORD * SUMMARY)};
    m.words = wh_alloc_zero(m.summaries, SUMMARY * sizeof *m.words);
    m.summary = wh_alloc_zero(m.summaries, sizeof *m.summary + sizeof(uint32_t));
    bool found = m.words && m.summary;
    for (chunk *c = p->chunks + begin; found && !p->failed && c < p->chunks + end; c++) {
        c->cols = wh_alloc(c->capacity, p->wide ? 8 : 4);
        found = c->cols &&
                (p->wide || p->a->wide ? find_chunk(p, c, &m, false) : find_chunk(p, c, &m, true));
    }
    if (!found)
        p->failed = true;
    wh_free(m.words);
    wh_free(m.summary);
}

static void join_chunks(void *args, int64_t begin, int64_t end)
{
    const product *p = args;
    const wh_csr rows = wh_csr_view(p->c);
    for (const chunk *c = p->chunks + begin; c < p->chunks + end; c++) {
        size_t size = p->wide ? 8 : 4;
        if (rows.wide == p->wide)
            memcpy((char *)rows.cols + (size_t)c->first_entry * size, c->cols,
                   (size_t)c->count * size);
        for (int64_t k = 0; rows.wide != p->wide && k < c->count; k++)
            wh_index_put_at(rows.cols, true, c->first_entry + k, wh_index_at(c->cols, false, k));
        for (int64_t row = c->first_row; row < c[1].first_row; row++)
            rows.starts[row + 1] += c->first_entry;
    }
}

static wh_status multiply(product *p, int64_t chunks, int64_t columns)
{
    int64_t nnz = p->b->starts[p->b->count];
    wh_parallel_for(p->b->count, wh_grain(nnz / (p->b->count + 1) + 2), cut_rows, p);
    for (int64_t i = 0; i <= chunks; i++)
        p->chunks[i].first_row = wh_csr_split(p->a, i, chunks);
    wh_parallel_for(chunks, 1, measure_chunks, p);

    /* A product that is plainly too large is refused before it fills the memory. */
    void *trial = wh_alloc(p->least, sizeof(int32_t));
    if (!trial)
        return WH_ERR_MEMORY;
    wh_free(trial);
    wh_parallel_for(chunks, 1, find_chunks, p);
    if (p->failed)
        return wh_fail(WH_ERR_MEMORY,
                       "cannot allocate a product of %" PRId64 " columns and %" PRId64
                       " entries or more",
                       columns, (int64_t)p->least);
    for (chunk *c = p->chunks; c < p->chunks + chunks; c++)
        c[1].first_entry = c->first_entry + c->count;
    WH_TRY(wh_csr_reserve(p->c, p->chunks[chunks].first_entry, columns));
    wh_parallel_for(chunks, wh_grain(p->chunks[chunks].first_entry / (4 * chunks + 1)), join_chunks,
                    p);
    return WH_OK;
}

wh_pattern *wh_pattern_product(wh_pattern *a, wh_pattern *b)
{
    int rank = a->rank;
    int64_t shape[WH_MAX_RANK];
    memcpy(shape, a->shape, sizeof shape);
    shape[rank - 1] = b->shape[rank - 1];
    product p = {
        .a_height = shape[rank - 2], .b_height = b->shape[rank - 2], .width = shape[rank - 1]};
    if (!(p.a = wh_pattern_csr(a, false)) || !(p.b = wh_pattern_csr(b, false)))
        return NULL;
    if (p.width / WORD > UINT32_MAX)
        return wh_fail_null(WH_ERR_MEMORY, "a product cannot have %" PRId64 " columns", p.width);
    int64_t columns = wh_line_count(rank, shape, true);
    int64_t chunks =
        wh_min64(wh_min64(a->nnz / 512 + 1, 16 * (int64_t)wh_running_threads()), MOST_CHUNKS);
    p.wide = columns > INT32_MAX;
    p.c = wh_csr_new(p.a->count);
    p.pieces = wh_alloc(b->nnz, sizeof *p.pieces);
    p.piece_ends = wh_alloc(p.b->count, sizeof *p.piece_ends);
    p.chunks = wh_alloc_zero(chunks + 1, sizeof *p.chunks);
    if (!p.c || !p.pieces || !p.piece_ends || !p.chunks || multiply(&p, chunks, columns)) {
        wh_object_release(p.c);
        p.c = NULL;
    }
    for (int64_t i = 0; p.chunks && i < chunks; i++)
        wh_free(p.chunks[i].cols);
    wh_free(p.chunks);
    wh_free(p.piece_ends);
    wh_free(p.pieces);
    return wh_pattern_from_csr(rank, shape, p.c, true);
}
