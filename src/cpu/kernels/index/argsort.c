/* Stable sorting, and the first `k` places of it. Elements become int64 keys. A key's leading bits
 * and its position make one word, so words are distinct and any sort of them is stable; keys that
 * differ only in later bits are sorted again. Few words are sorted by counting the smaller ones,
 * more by their digits, and a long line is first partitioned by all threads. */
#include "base/alloc.h"
#include "base/sort.h"
#include "cpu/kernels/kernels.h"

enum {
    LANES = VECTOR_BYTES / 8,
    BY_COUNTING = 32 * LANES,
    SHORT_LINE = 16,
    LEADING_BITS = 3 * WH_BUCKET_BITS,
    BLOCK = 1024,
    LONG_LINE = 1 << 16
};

typedef int64_t longs __attribute__((vector_size(VECTOR_BYTES), aligned(8), may_alias));
typedef int32_t ints __attribute__((vector_size(VECTOR_BYTES), aligned(4), may_alias));

typedef struct {
    const char *data;
    wh_dtype dtype;
    int64_t flip; /* all ones for a falling order */
    int64_t lines, n, k, parts;
    int64_t *out, *room;
} plan;

/* Both zeros have one key, and every NaN the largest. */
#define KEYS_OF(real, integer, largest)                                                            \
    for (int64_t i = 0; i < count; i++) {                                                          \
        integer bits = 0;                                                                          \
        real value = ((const real *)from)[i];                                                      \
        memcpy(&bits, &value, sizeof bits);                                                        \
        bits = bits < 0 ? -(bits & (largest)) : bits;                                              \
        keys[i] = (value != value ? (largest) : bits) ^ flip;                                      \
    }

static void load_keys(const plan *p, int64_t first, int64_t count, int64_t *restrict keys)
{
    const void *from = p->data + first * (int64_t)wh_dtype_size(p->dtype);
    const int64_t flip = p->flip;
    if (p->dtype == WH_FLOAT32) {
        KEYS_OF(float, int32_t, INT32_MAX)
    } else if (p->dtype == WH_FLOAT64) {
        KEYS_OF(double, int64_t, INT64_MAX)
    } else {
        for (int64_t i = 0; i < count; i++)
            keys[i] = ((const int64_t *)from)[i] ^ flip;
    }
}

typedef struct {
    int64_t least, most;
} span;

static span span_of(const int64_t *keys, int64_t count)
{
    span s = {INT64_MAX, INT64_MIN};
    for (int64_t i = 0; i < count; i++) {
        s.least = wh_min64(s.least, keys[i]);
        s.most = wh_max64(s.most, keys[i]);
    }
    return s;
}

/* A word holds `bits` bits of a key's distance from the least, above a position of `shift` bits. */
typedef struct {
    uint64_t least;
    int shift, bits, dropped;
} packing;

/* The `spare` leading bits will be held by a bucket's number, and `most` others by the word. */
static packing packing_of(span s, int shift, int spare, int most)
{
    uint64_t range = (uint64_t)s.most - (uint64_t)s.least;
    int all = range ? 64 - __builtin_clzll(range) : 0;
    int bits = (int)wh_min64(wh_max64(all - spare, 0), wh_min64(most, 63 - shift));
    return (packing){(uint64_t)s.least, shift, bits, (int)wh_max64(all - spare - bits, 0)};
}

WH_INLINE uint64_t leading(packing f, int64_t key)
{
    return ((uint64_t)key - f.least) >> f.dropped;
}

WH_INLINE void place_strip(int64_t k, const int n, const int32_t *places, const uint64_t *from,
                           uint64_t *to)
{
    int32_t at[WH_STRIP];
    uint64_t held[WH_STRIP];
    for (int i = 0; i < n; i++) {
        at[i] = places[k + i];
        held[i] = from[k + i];
    }
    for (int i = 0; i < n; i++)
        to[at[i]] = held[i];
}

/* Counts on words cut to 32 bits; an insertion sort then mends the few that the cut confused. */
static void sort_by_counting(packing f, uint64_t *words, uint64_t *scratch, int64_t count)
{
    enum { WIDTH = 2 * LANES };
    const int shift = wh_bits_below(count);
    const int cut = f.shift + (int)wh_max64(f.bits + shift - 31, 0);
    int32_t held[BY_COUNTING + 2 * WIDTH];
    int32_t places[BY_COUNTING + 2 * WIDTH];
    *(ints *)(held + count) = *(ints *)(held + count + WIDTH) = (ints){0};
    for (int64_t i = 0; i < count; i++)
        held[i] = (int32_t)(words[i] >> cut << shift | (uint64_t)i);
    for (int64_t i = 0; i < count; i += 2 * WIDTH) {
        const ints own[] = {*(const ints *)(held + i), *(const ints *)(held + i + WIDTH)};
        ints below[2] = {0};
#pragma GCC unroll 4
        for (int64_t j = 0; j < count; j++) {
            below[0] -= (held[j] - own[0]) >> 31;
            below[1] -= (held[j] - own[1]) >> 31;
        }
        memcpy(places + i, below, sizeof below);
    }
    WH_IN_STRIPS(count, place_strip, places, words, scratch);
    words[0] = scratch[0];
    for (int64_t i = 1; i < count; i++) {
        int64_t j = i;
        for (; j > 0 && __builtin_expect(words[j - 1] > scratch[i], 0); j--)
            words[j] = words[j - 1];
        words[j] = scratch[i];
    }
}

/* Sorts words that are in order of position, and leaves only the positions. */
static void sort_words(const int64_t *keys, packing f, uint64_t *words, uint64_t *scratch,
                       int64_t count)
{
    const uint64_t position = ((uint64_t)1 << f.shift) - 1;
    if (count <= BY_COUNTING)
        sort_by_counting(f, words, scratch, count);
    else
        wh_sort_words(words, scratch, count, f.shift, f.bits);
    for (int64_t first = 0, end = 1; f.dropped && first < count; first = end++) {
        while (end < count && (words[end] ^ words[first]) <= position)
            end++;
        if (end - first == 1)
            continue;
        for (int64_t i = first; i < end; i++)
            scratch[i] = (uint64_t)keys[words[i] &= position];
        packing rest =
            packing_of(span_of((int64_t *)scratch + first, end - first), f.shift, 0, LEADING_BITS);
        for (int64_t i = first; i < end; i++)
            words[i] |= leading(rest, (int64_t)scratch[i]) << f.shift;
        sort_words(keys, rest, words + first, scratch + first, end - first);
    }
    for (int64_t i = 0; i < count; i++)
        words[i] &= position;
}

static void sort_keys(const int64_t *keys, int64_t count, int64_t *order, int64_t *scratch)
{
    packing f = packing_of(span_of(keys, count), wh_bits_below(count), 0, LEADING_BITS);
    uint64_t *words = (uint64_t *)order;
    for (int64_t i = 0; i < count; i++)
        words[i] = leading(f, keys[i]) << f.shift | (uint64_t)i;
    sort_words(keys, f, words, (uint64_t *)scratch, count);
}

/* Each of a part's four arrays; no two share a cache line. */
static int64_t room_for(int64_t n)
{
    return (n + 15) / 8 * 8;
}

/* Whether it pays to rule out most of a line before sorting. */
static bool is_few(const plan *p)
{
    return p->n >= 24 && 3 * p->k <= p->n;
}

WH_INLINE longs smaller(longs a, longs b)
{
    return (longs)(((a < b) & a) | (~(a < b) & b));
}

/* The line is dealt out to 2k or more groups. The k-th of their least keys is a bound that at least
 * k keys meet, and seldom many more; only those are sorted. */
static void select_line(const plan *p, int64_t start, int64_t *room, int64_t *out)
{
    const int64_t n = p->n;
    const int64_t k = p->k;
    int64_t *keys = room;
    int64_t *block = room + room_for(n);
    int64_t *order = room + 2 * room_for(n);
    int64_t *positions = room + 3 * room_for(n);
    const int64_t groups = (wh_max64(2 * k, wh_min64(n / 128, 256)) + 7) / 8 * 8;
    const int64_t length = groups * wh_ceil_div(BLOCK, groups);
    load_keys(p, start, groups, keys);
    for (int64_t first = 0; first < n; first += length) {
        int64_t count = wh_min64(length, n - first);
        load_keys(p, start + first, count, block);
        for (int64_t i = count; i % LANES; i++)
            block[i] = INT64_MAX;
        for (int64_t i = 0; i < groups; i += LANES) {
            longs least = *(const longs *)(keys + i);
            for (int64_t dealt = i; dealt < count; dealt += groups)
                least = smaller(least, *(const longs *)(block + dealt));
            *(longs *)(keys + i) = least;
        }
    }
    sort_keys(keys, groups, order, positions);
    const int64_t bound = keys[order[k - 1]];

    int64_t found = 0;
    for (int64_t first = 0; first < n; first += length) {
        int64_t count = wh_min64(length, n - first);
        if (length < n)
            load_keys(p, start + first, count, block);
        if (length < n && span_of(block, count).least > bound)
            continue;
        for (int64_t at = 0; at < count && (found < k || bound > INT64_MIN); at += 64) {
            int64_t most = bound - (found >= k); /* a later tie cannot be among the first k */
            uint64_t met = 0;
            for (uint64_t i = 0, end = (uint64_t)wh_min64(64, count - at); i < end; i++)
                met |= (uint64_t)(block[(uint64_t)at + i] <= most) << i;
            for (; met; met &= met - 1, found++) {
                keys[found] = block[at + __builtin_ctzll(met)];
                positions[found] = first + at + __builtin_ctzll(met);
            }
        }
    }
    sort_keys(keys, found, order, block);
    for (int64_t i = 0; i < k; i++)
        out[i] = positions[order[i]];
}

WH_INLINE void invert_strip(int64_t k, const int n, const int64_t *places, int64_t *order)
{
    int64_t at[WH_STRIP];
    for (int i = 0; i < n; i++)
        at[i] = places[k + i];
    for (int i = 0; i < n; i++)
        order[at[i]] = k + i;
}

/* The keys of many short lines are loaded at once, and each finds its place by counting. */
static void sort_short_lines(const plan *p, int64_t first, int64_t stop)
{
    const int64_t n = p->n;
    const int64_t k = p->k;
    int64_t keys[BLOCK + LANES];
    int64_t places[BLOCK + LANES];
    int64_t order[BLOCK];
    longs lanes = {0};
    for (int lane = 0; lane < LANES; lane++)
        lanes[lane] = lane;
    for (int64_t count = 0; first < stop; first += count / n) {
        count = wh_min64(BLOCK / n, stop - first) * n;
        load_keys(p, first * n, count, keys);
        *(longs *)(keys + count) = lanes;
        for (int64_t start = 0; start < count; start += n)
            for (int64_t i = 0; i < n; i += LANES) {
                const longs own = *(const longs *)(keys + start + i);
                longs place = {0};
                place += start;
                for (int64_t j = 0; j < n; j++)
                    place -= (keys[start + j] < own) | ((keys[start + j] == own) & (j - i < lanes));
                *(longs *)(places + start + i) = place;
            }
        WH_IN_STRIPS(count, invert_strip, places, order);
        for (int64_t start = 0, *out = p->out + first * k; start < count; start += n)
            for (int64_t i = 0; i < k; i++)
                *out++ = order[start + i] - start;
    }
}

static void sort_parts(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    const int64_t size = room_for(p->n);
    int64_t *room = p->room + begin * 4 * size;
    const int64_t stop = p->lines * end / p->parts;
    if (p->n <= SHORT_LINE) {
        sort_short_lines(p, p->lines * begin / p->parts, stop);
        return;
    }
    for (int64_t line = p->lines * begin / p->parts; line < stop; line++) {
        int64_t *out = p->out + line * p->k;
        if (is_few(p)) {
            select_line(p, line * p->n, room, out);
            continue;
        }
        load_keys(p, line * p->n, p->n, room);
        sort_keys(room, p->n, room + size, room + 2 * size);
        memcpy(out, room + size, (size_t)p->k * sizeof *out);
    }
}

enum { BUCKETS = 1 << WH_BUCKET_BITS, SPANS = 64 };

typedef struct {
    const plan *p;
    int64_t line;
    packing f;
    uint64_t *words;
    span spans[SPANS];
    int64_t starts[BUCKETS + 1];
} long_line;

static void load_spans(void *args, int64_t begin, int64_t end)
{
    long_line *l = args;
    const plan *p = l->p;
    for (int64_t part = begin; part < end; part++) {
        int64_t first = p->n * part / SPANS;
        int64_t count = p->n * (part + 1) / SPANS - first;
        load_keys(p, l->line * p->n + first, count, p->room + first);
        l->spans[part] = span_of(p->room + first, count);
    }
}

static void classify(const void *args, int64_t begin, int64_t end, uint64_t *restrict buckets,
                     uint64_t *restrict words)
{
    const long_line *l = args;
    const packing f = l->f;
    const int64_t *keys = l->p->room;
    const uint64_t kept = ((uint64_t)1 << f.bits) - 1;
    for (int64_t i = begin; i < end; i++)
        buckets[i - begin] = leading(f, keys[i]) >> f.bits;
    for (int64_t i = begin; words && i < end; i++)
        words[i - begin] = (leading(f, keys[i]) & kept) << f.shift | (uint64_t)i;
}

/* Sorts the buckets that start in [begin, end). */
static void sort_buckets(void *args, int64_t begin, int64_t end)
{
    const long_line *l = args;
    const plan *p = l->p;
    for (const int64_t *start = l->starts; *start < end; start++) {
        int64_t count = start[1] - *start;
        if (*start < begin || count == 0)
            continue;
        int64_t *out = p->out + l->line * p->k + *start;
        int64_t *scratch = start[1] <= p->k ? out : p->room + p->n;
        sort_words(p->room, l->f, l->words + *start, (uint64_t *)scratch, count);
        memcpy(out, l->words + *start, (size_t)wh_min64(count, p->k - *start) * sizeof *out);
    }
}

static wh_status sort_long_line(const plan *p, int64_t line)
{
    long_line l = {.p = p, .line = line};
    wh_parallel_for(SPANS, 1, load_spans, &l);
    span all = l.spans[0];
    for (int part = 1; part < SPANS; part++)
        all = (span){wh_min64(all.least, l.spans[part].least),
                     wh_max64(all.most, l.spans[part].most)};
    /* Integers tend to spread evenly, so fewer bits part them; a float leads with its exponent. */
    int shift = wh_bits_below(p->n);
    bool even = p->dtype == WH_INT64;
    int spare = even ? (int)wh_min64(shift - 7, WH_BUCKET_BITS) : WH_BUCKET_BITS;
    l.f = packing_of(all, shift, spare, even ? (int)wh_max64(shift - 2, 18) : LEADING_BITS);
    if (!(l.words = wh_partition(p->n, 1 << spare, classify, &l, l.starts)))
        return WH_ERR_MEMORY;
    wh_parallel_for(p->k, WH_GRAIN / 4, sort_buckets, &l);
    wh_free(l.words);
    return WH_OK;
}

static wh_status sort_lines(plan p)
{
    int64_t least = p.lines == 1 && p.dtype == WH_INT64 ? LONG_LINE / 8 : LONG_LINE;
    bool is_long = p.n >= least && !(is_few(&p) && p.k < LONG_LINE / 2);
    p.parts = wh_min64(wh_running_threads(), wh_ceil_div(p.lines, wh_grain(8 * p.n)));
    p.room = wh_alloc(is_long ? p.n * (1 + (p.k < p.n)) : p.parts * 4 * room_for(p.n), 8);
    wh_status status = p.room ? WH_OK : WH_ERR_MEMORY;
    for (int64_t line = 0; is_long && status == WH_OK && line < p.lines; line++)
        status = sort_long_line(&p, line);
    if (!is_long && p.room)
        wh_parallel_for(p.parts, 1, sort_parts, &p);
    wh_free(p.room);
    return status;
}

/* A matrix's rows are sorted by each column in turn, from the last. */
static wh_status sort_rows(const plan *p, int64_t columns)
{
    int64_t *keys = wh_alloc(p->n, 2 * sizeof *keys);
    if (!keys)
        return WH_ERR_MEMORY;
    plan by_keys = {(char *)keys, WH_INT64, .lines = 1, .n = p->n, .k = p->n, .out = keys + p->n};
    wh_status status = WH_OK;
    for (int64_t i = 0; i < p->n; i++)
        p->out[i] = i;
    for (int64_t column = columns - 1; column >= 0; column--) {
        for (int64_t i = 0; i < p->n; i++)
            load_keys(p, p->out[i] * columns + column, 1, keys + i);
        if ((status = sort_lines(by_keys)))
            break;
        for (int64_t i = 0; i < p->n; i++)
            keys[i] = p->out[by_keys.out[i]];
        memcpy(p->out, keys, (size_t)p->n * sizeof *keys);
    }
    wh_free(keys);
    return status;
}

/* A result with a shorter last axis gets the first places of each line. */
wh_status K(argsort)(const wh_call *call)
{
    const wh_tensor *x = call->in[0];
    const wh_tensor *out = call->out[0];
    if (wh_elements(out) == 0)
        return WH_OK;
    plan p = {wh_data(x), x->dtype, call->attr[0] ? -1 : 0, .out = wh_data(out)};
    p.n = x->shape[out->rank - 1];
    p.k = wh_size(out, -1);
    p.lines = wh_elements(out) / p.k;
    return out->rank < x->rank && x->shape[1] != 1 ? sort_rows(&p, x->shape[1]) : sort_lines(p);
}
