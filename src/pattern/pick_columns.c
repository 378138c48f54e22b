/* Matrices that keep some of each row of another.
 *
 * A scan gives each old entry a run of labels, its new columns: one for each time that it was
 * picked. A first pass counts the labels and sets a bit for each entry that has some, and a
 * second copies those of the marked entries. Rows are sorted afterwards, while they are in cache,
 * if the labels were not. */
#include "base/alloc.h"
#include "pattern/pick.h"

enum { PART = 8192, BLOCK = 512, WORD = 64, LANES = 4, STEP = 2 * LANES, SHORT_ROW = 96 };

typedef struct {
    const wh_csr *from;
    const uint8_t *keep;   /* for each entry, if the entries are picked and not the columns */
    const int32_t *labels; /* followed by LANES others */
    uint32_t *bounds;      /* where the labels of each 2^shift columns start */
    int shift, label_bits;
    const wh_keyed *sorted;  /* with a shift, the column of each label */
    bool shuffled, permutes; /* the second if each column has one label */
    int64_t parts, *totals;  /* the new entries before each part */
    uint64_t *marks;         /* those of each part start a new word */
    wh_csr *to;
    int32_t *source;
    atomic_bool failed;
} scan;

enum { BY_ENTRY, BY_COLUMN, BY_SEARCH };

/* How many labels an entry has, and in `*run` where they start. */
WH_INLINE int64_t labels_of(const scan *s, const int32_t *cols, int64_t entry, uint32_t *run,
                            const int way)
{
    if (way == BY_ENTRY) {
        *run = (uint32_t)entry;
        return s->keep[entry] != 0;
    }
    const uint32_t *bound = s->bounds + (way == BY_COLUMN ? cols[entry] : cols[entry] >> s->shift);
    *run = bound[0];
    int64_t count = bound[1] - bound[0];
    if (way == BY_COLUMN || count == 0)
        return count;
    const int64_t *keys = (const int64_t *)&s->sorted[bound[0]].key;
    int64_t low = wh_lower_bound(keys, 2, count, cols[entry]);
    *run += (uint32_t)low;
    return wh_lower_bound(keys, 2, count, cols[entry] + 1L) - low;
}

WH_INLINE void count_part(const scan *shared, int64_t part, const int way)
{
    const scan s = {.keep = shared->keep,
                    .bounds = shared->bounds,
                    .shift = shared->shift,
                    .sorted = shared->sorted};
    const wh_csr *from = shared->from;
    const int32_t *cols = from->cols;
    int64_t first = from->starts[wh_csr_split(from, part, shared->parts)];
    int64_t stop = from->starts[wh_csr_split(from, part + 1, shared->parts)];
    int64_t total = 0;
    if (shared->permutes) {
        shared->totals[part + 1] = stop - first;
        return;
    }
    for (uint64_t *marks = shared->marks + first / WORD + part; first < stop; first += WORD) {
        uint64_t bits = 0;
#pragma GCC unroll 4
        for (int64_t entry = wh_min64(first + WORD, stop) - 1; entry >= first; entry--) {
            int64_t count = labels_of(&s, cols, entry, &(uint32_t){0}, way);
            total += count;
            bits = 2 * bits + (count != 0);
        }
        *marks++ = bits;
    }
    shared->totals[part + 1] = total;
}

static void count_parts(void *args, int64_t begin, int64_t end)
{
    const scan *s = args;
    for (int64_t part = begin; part < end; part++)
        if (s->keep)
            count_part(s, part, BY_ENTRY);
        else if (s->shift == 0)
            count_part(s, part, BY_COLUMN);
        else
            count_part(s, part, BY_SEARCH);
}

/* The marked entries among BLOCK old ones. */
typedef struct {
    int64_t count;
    int32_t entries[BLOCK];
    uint32_t runs[BLOCK];
    int64_t places[BLOCK + 1];        /* the labels before each entry */
    int64_t before[BLOCK / WORD + 1]; /* the marked entries before each word */
} block;

WH_INLINE void list_marked(const scan *s, const uint64_t *marks, int64_t first, int64_t words,
                           block *restrict b, const int way)
{
    const int32_t *cols = s->from->cols;
    int64_t count = 0;
    b->before[0] = 0;
    for (int64_t word = 0, at = b->places[0]; word < words; b->before[++word] = count)
        for (uint64_t bits = marks[word]; bits; bits &= bits - 1, count++) {
            int64_t entry = first + word * WORD + __builtin_ctzll(bits);
            b->entries[count] = (int32_t)entry;
            b->places[count + 1] = at += labels_of(s, cols, entry, &b->runs[count], way);
        }
    b->count = count;
}

/* The baseline instruction set of x86 has no such instruction, and a call would cost more. */
static inline int64_t count_bits(uint64_t x)
{
    x -= x >> 1 & 0x5555555555555555U;
    x = (x & 0x3333333333333333U) + (x >> 2 & 0x3333333333333333U);
    return (int64_t)(((x + (x >> 4)) & 0x0f0f0f0f0f0f0f0fU) * 0x0101010101010101U >> 56);
}

/* Copies LANES labels for each entry, and those of the next overwrite any too many. */
WH_INLINE void copy_strip(int64_t k, const int n, const int32_t *labels, const block *b,
                          int32_t *cols, int32_t *source)
{
    wh_int32x4 held[WH_STRIP];
    int32_t entries[WH_STRIP];
    int64_t at[WH_STRIP + 1];
    for (int i = 0; i < n; i++) {
        held[i] = *(const wh_int32x4 *)(labels + b->runs[k + i]);
        entries[i] = b->entries[k + i];
        at[i] = b->places[k + i];
    }
    at[n] = b->places[k + n];
    for (int i = 0; i < n; i++) {
        wh_int32x4 entry = (wh_int32x4){0} + entries[i];
        *(wh_int32x4 *)(cols + at[i]) = held[i];
        *(wh_int32x4 *)(source + at[i]) = entry;
        for (int64_t j = LANES; __builtin_expect(at[i] + j < at[i + 1], 0); j += LANES) {
            *(wh_int32x4 *)(cols + at[i] + j) = *(const wh_int32x4 *)(labels + b->runs[k + i] + j);
            *(wh_int32x4 *)(source + at[i] + j) = entry;
        }
    }
}

static void copy_labels(const scan *s, const block *b, int64_t stop)
{
    const int32_t *labels = s->labels;
    int32_t *cols = s->to->cols;
    int32_t *source = s->source;
    int64_t roomy = b->count;
    while (roomy > 0 && b->places[roomy] + LANES > stop)
        roomy--;
    WH_IN_STRIPS(roomy, copy_strip, labels, b, cols, source);
    for (int64_t k = roomy; k < b->count; k++)
        for (int64_t at = b->places[k]; at < b->places[k + 1]; at++) {
            cols[at] = labels[b->runs[k] + at - b->places[k]];
            source[at] = b->entries[k];
        }
}

/* A row's columns are distinct, so each one's place is the number of those below it. The steps
 * overshoot the row by less than STEP entries, which are put back where they were. */
WH_INLINE void sort_short_row(int32_t *cols, int32_t *source, int count)
{
    int32_t keys[SHORT_ROW];
    int32_t entries[SHORT_ROW];
    int32_t ranks[SHORT_ROW];
    for (int k = 0; k < count; k += STEP) {
        memcpy(keys + k, cols + k, STEP * sizeof *keys);
        memcpy(entries + k, source + k, STEP * sizeof *keys);
        const wh_int32x4 *own = (const wh_int32x4 *)(keys + k);
        wh_int32x4 below[2] = {{0}, {0}};
        for (int j = 0; j < count; j++) {
            below[0] -= own[0] > cols[j];
            below[1] -= own[1] > cols[j];
        }
        for (int i = 0, first = k; i < 2; i++, first += LANES) {
            wh_int32x4 places = (wh_int32x4){0, 1, 2, 3} + first;
            *(wh_int32x4 *)(ranks + first) = places + ((below[i] - places) & (places < count));
        }
    }
    for (int k = 0; k < count; k += LANES) {
        int32_t held[3][LANES];
        for (int i = 0; i < LANES; i++) {
            held[0][i] = ranks[k + i];
            held[1][i] = keys[k + i];
            held[2][i] = entries[k + i];
        }
        for (int i = 0; i < LANES; i++) {
            cols[held[0][i]] = held[1][i];
            source[held[0][i]] = held[2][i];
        }
    }
}

static bool sort_long_row(int32_t *cols, int32_t *source, int64_t count, int bits)
{
    uint64_t *words = wh_alloc(count, 2 * sizeof *words);
    if (!words)
        return false;
    for (int64_t k = 0; k < count; k++)
        words[k] = (uint64_t)cols[k] << 32 | (uint32_t)source[k];
    wh_sort_words(words, words + count, count, 32, bits);
    for (int64_t k = 0; k < count; k++) {
        cols[k] = (int32_t)(words[k] >> 32);
        source[k] = (int32_t)words[k];
    }
    wh_free(words);
    return true;
}

static void sort_rows(scan *s, int64_t row, int64_t last, int64_t at, int64_t stop)
{
    int32_t *cols = s->to->cols;
    int32_t *source = s->source;
    for (const int64_t *ends = s->to->starts + 1; row < last; at = ends[row++]) {
        int64_t count = ends[row] - at;
        if (count > SHORT_ROW || (count > 1 && ends[row] + STEP > stop)) {
            if (!sort_long_row(cols + at, source + at, count, s->label_bits))
                s->failed = true;
        } else if (count > 1) {
            sort_short_row(cols + at, source + at, (int)count);
        }
    }
}

static void permute_parts(void *args, int64_t begin, int64_t end)
{
    scan *s = args;
    const int32_t *from = s->from->cols;
    const int32_t *labels = s->labels;
    int32_t *restrict cols = s->to->cols;
    int32_t *restrict source = s->source;
    for (int64_t part = begin; part < end; part++) {
        int64_t row = wh_csr_split(s->from, part, s->parts);
        int64_t last = wh_csr_split(s->from, part + 1, s->parts);
        memcpy(s->to->starts + row + 1, s->from->starts + row + 1,
               (size_t)(last - row) * sizeof(int64_t));
        for (int64_t k = s->totals[part], stop = s->totals[part + 1]; k < stop; k++) {
            cols[k] = labels[from[k]];
            source[k] = (int32_t)k;
        }
        if (s->shuffled)
            sort_rows(s, row, last, s->totals[part], s->totals[part + 1]);
    }
}

static void fill_parts(void *args, int64_t begin, int64_t end)
{
    scan *s = args;
    const int64_t *starts = s->from->starts;
    int64_t *ends = s->to->starts + 1;
    block b;
    for (int64_t part = begin; part < end; part++) {
        int64_t first_row = wh_csr_split(s->from, part, s->parts);
        int64_t last = wh_csr_split(s->from, part + 1, s->parts);
        const uint64_t *marks = s->marks + starts[first_row] / WORD + part;
        b.places[0] = s->totals[part];
        for (int64_t row = first_row, first = starts[row]; row < last;) {
            int64_t count = wh_min64(BLOCK, starts[last] - first);
            int64_t words = wh_ceil_div(count, WORD);
            if (s->keep)
                list_marked(s, marks, first, words, &b, BY_ENTRY);
            else if (s->shift == 0)
                list_marked(s, marks, first, words, &b, BY_COLUMN);
            else
                list_marked(s, marks, first, words, &b, BY_SEARCH);
            copy_labels(s, &b, s->totals[part + 1]);
            for (; row < last && starts[row + 1] <= first + count; row++) {
                uint64_t k = (uint64_t)(starts[row + 1] - first);
                uint64_t bits = k % WORD ? marks[k / WORD] << (WORD - k % WORD) : 0;
                ends[row] = b.places[b.before[k / WORD] + count_bits(bits)];
            }
            first += count;
            marks += words;
            b.places[0] = b.places[b.count];
        }
        if (s->shuffled)
            sort_rows(s, first_row, last, s->totals[part], s->totals[part + 1]);
    }
}

static wh_status run_scan(scan *s, int64_t width, wh_picked *picked)
{
    s->parts = (s->from->starts[s->from->count] + s->from->count) / PART + 1;
    s->to = wh_csr_new(s->from->count);
    s->marks = s->to ? wh_alloc(s->from->starts[s->from->count] / WORD + s->parts, sizeof *s->marks)
                     : NULL;
    s->totals = s->marks ? wh_alloc_zero(s->parts + 1, sizeof *s->totals) : NULL;
    wh_status status = s->totals ? WH_OK : WH_ERR_MEMORY;
    int64_t nnz = 0;
    if (s->totals) {
        wh_parallel_for(s->parts, 1, count_parts, s);
        for (int64_t part = 1; part <= s->parts; part++)
            s->totals[part] = nnz += s->totals[part];
    }
    if (s->totals && nnz <= INT32_MAX &&
        (status = wh_begin_picked(s->to, nnz, WH_INT32, picked)) == WH_OK) {
        s->source = wh_data(picked->source);
        wh_parallel_for(s->parts, 1, s->permutes ? permute_parts : fill_parts, s);
        status = s->failed ? wh_fail(WH_ERR_MEMORY, "not enough memory to sort a row") : WH_OK;
    }
    wh_free(s->totals);
    wh_free(s->marks);
    return wh_end_picked(status, s->to, width, picked);
}

wh_status wh_pick_entries(wh_pattern *p, const uint8_t *keep, wh_picked *picked)
{
    const wh_csr *from = wh_pattern_csr(p, false);
    return from ? run_scan(&(scan){from, keep, from->cols, .shift = 0}, p->shape[1], picked)
                : wh_failure();
}

/* Lists the labels by column, with a counting sort; or with a shift, by sorting `sorted`. */
static wh_status list_labels(scan *s, const int64_t *columns, int64_t count, int64_t buckets,
                             int32_t *labels, wh_keyed *sorted)
{
    uint32_t *bounds = s->bounds;
    for (int64_t j = 0; j < count; j++)
        bounds[columns[j] >> s->shift]++;
    for (uint32_t bucket = 0, total = 0; bucket <= buckets; bucket++)
        bounds[bucket] = total += bounds[bucket];
    for (int64_t j = count; j-- > 0;)
        labels[--bounds[columns[j] >> s->shift]] = (int32_t)j;
    for (int64_t j = 1; j < count && !s->shuffled; j++)
        s->shuffled = columns[j] < columns[j - 1];
    s->permutes = !sorted && count == buckets - 1;
    for (int64_t j = 0; s->permutes && j < count; j++)
        s->permutes = bounds[j] == j;
    if (!sorted)
        return WH_OK;
    for (int64_t j = 0; j < count; j++)
        sorted[j] = (wh_keyed){(uint64_t)columns[j], j};
    WH_TRY(s->shuffled ? wh_sort_keyed(sorted, count, s->shift + wh_bits_below(buckets)) : WH_OK);
    for (int64_t j = 0; j < count; j++)
        labels[j] = (int32_t)sorted[j].item;
    return WH_OK;
}

wh_status wh_scan_columns(wh_pattern *p, const int64_t *columns, int64_t count, wh_picked *picked)
{
    enum { COLUMNS_PER_ITEM = 16 };
    scan s = {wh_pattern_csr(p, false), .label_bits = wh_bits_below(count)};
    if (!s.from || count > INT32_MAX)
        return s.from ? WH_OK : wh_failure();
    /* Far more columns than entries share their bounds. */
    if (p->shape[1] > COLUMNS_PER_ITEM * (p->nnz + count))
        while (p->shape[1] >> s.shift > 2 * (p->nnz + count))
            s.shift++;
    int64_t buckets = (p->shape[1] >> s.shift) + 1;
    int32_t *labels = wh_alloc_zero(count + LANES, sizeof *labels);
    wh_keyed *sorted = s.shift ? wh_alloc(count + 1, sizeof *sorted) : NULL;
    s.bounds = wh_alloc_zero(buckets + 1, sizeof *s.bounds);
    s.labels = labels;
    s.sorted = sorted;
    wh_status status = labels && s.bounds && (sorted || !s.shift)
                           ? list_labels(&s, columns, count, buckets, labels, sorted)
                           : WH_ERR_MEMORY;
    status = status ? status : run_scan(&s, count, picked);
    wh_free(s.bounds);
    wh_free(sorted);
    wh_free(labels);
    return status;
}

/* The columns' entries are listed in order, so a stable sort by row sorts them fully. */
static wh_status list_columns(const wh_csr *csc, const int64_t *columns, int64_t count,
                              wh_keyed *found, wh_picked *picked)
{
    wh_pattern *q = picked->pattern;
    for (int64_t j = 0, k = 0; j < count; j++)
        for (int64_t slot = csc->starts[columns[j]]; slot < csc->starts[columns[j] + 1]; slot++)
            found[k++] = (wh_keyed){(uint64_t)((const int32_t *)csc->cols)[slot],
                                    j << 32 | (csc->order ? ((int32_t *)csc->order)[slot] : slot)};
    WH_TRY(wh_sort_keyed(found, q->nnz, wh_bits_below(q->shape[0])));
    int32_t *source = wh_data(picked->source);
    for (int64_t k = 0; k < q->nnz; k++) {
        q->axes[0][k] = (int64_t)found[k].key;
        q->axes[1][k] = found[k].item >> 32;
        source[k] = (int32_t)found[k].item;
    }
    q->coalesced = true;
    return WH_OK;
}

wh_status wh_look_up_columns(wh_pattern *p, const int64_t *columns, int64_t count,
                             wh_picked *picked)
{
    enum { SHARE = 6 };
    const wh_csr *csc = wh_pattern_csr(p, true);
    if (!csc)
        return wh_failure();
    int64_t nnz = 0;
    for (int64_t j = 0; j < count; j++)
        nnz += csc->starts[columns[j] + 1] - csc->starts[columns[j]];
    if (nnz > p->nnz / SHARE) /* they are hubs, and a scan is faster than the sort */
        return wh_scan_columns(p, columns, count, picked);
    wh_keyed *found = wh_alloc(nnz, sizeof *found);
    picked->pattern = wh_pattern_new(2, (int64_t[]){p->shape[0], count}, nnz);
    picked->source = wh_map_new(nnz, INT32_MAX);
    wh_status status = found && picked->pattern && picked->source
                           ? list_columns(csc, columns, count, found, picked)
                           : WH_ERR_MEMORY;
    wh_free(found);
    if (status != WH_OK) {
        wh_object_release(picked->pattern);
        wh_release(picked->source);
    }
    return status;
}
