/* Both patterns are sorted, so with each site packed into a key the search for one tap is a merge.
 * Adjacent taps on the last axis have adjacent keys, and share a merge. */
#include "pattern/rule_book.h"

#include "base/alloc.h"
#include "base/lock.h"
#include "base/parallel.h"

enum { CHUNK = 2048, AHEAD = 4, SLOTS = 8, SHARE_OF_MEMORY = 8 };

/* Turns `count` sizes, from starts[1] on, into the ends of their ranges. */
static int64_t accumulate(int64_t *starts, int64_t count)
{
    starts[0] = 0;
    for (int64_t i = 0; i < count; i++)
        starts[i + 1] += starts[i];
    return starts[count];
}

typedef struct {
    const wh_pattern *from;
    wh_pattern *to; /* NULL while counting */
    const int64_t *w;
    int axis;
    int64_t size, *starts;
} spreading;

static void spread_chunks(void *args, int64_t begin, int64_t end)
{
    const spreading s = *(const spreading *)args;
    const int64_t stride = s.w[WH_STRIDE];
    const int64_t dilation = s.w[WH_DILATION];
    const int64_t span = (s.w[WH_SIZE] - 1) * dilation;
    for (int64_t chunk = begin; chunk < end; chunk++) {
        int64_t k = s.to ? s.starts[chunk] : 0;
        for (int64_t e = chunk * CHUNK; e < wh_min64((chunk + 1) * CHUNK, s.from->nnz); e++) {
            int64_t padded = s.from->axes[s.axis][e] + s.w[WH_BEFORE];
            /* Without dilation, only every stride-th tap can start a window. */
            for (int64_t back = dilation == 1 ? padded % stride : 0; back <= wh_min64(span, padded);
                 back += dilation == 1 ? stride : dilation) {
                int64_t output = (padded - back) / stride;
                if (output * stride != padded - back || output >= s.size)
                    continue;
                for (int d = 0; s.to && d < s.from->rank; d++)
                    s.to->axes[d][k] = d == s.axis ? output : s.from->axes[d][e];
                k++;
            }
        }
        if (!s.to)
            s.starts[chunk + 1] = k;
    }
}

/* The sites that `p` reaches with the window of one axis, which gets `size` positions. */
static wh_pattern *spread(wh_pattern *p, const int64_t *window, int axis, int64_t size)
{
    int64_t chunks = wh_ceil_div(p->nnz, CHUNK);
    spreading s = {p, NULL, wh_window_axis(window, axis), axis, size, NULL};
    if (wh_pattern_need_axes(p) || !(s.starts = wh_alloc(chunks + 1, sizeof *s.starts)))
        return NULL;
    int64_t shape[WH_MAX_RANK];
    memcpy(shape, p->shape, sizeof shape);
    shape[axis] = size;
    wh_parallel_for(chunks, 1, spread_chunks, &s);
    if ((s.to = wh_pattern_new(p->rank, shape, accumulate(s.starts, chunks))))
        wh_parallel_for(chunks, 1, spread_chunks, &s);
    wh_free(s.starts);
    if (!s.to || wh_pattern_seal(s.to)->coalesced)
        return s.to;
    const wh_duplicates *sorted = wh_pattern_duplicates(s.to);
    wh_pattern *result = sorted ? wh_object_retain(sorted->coalesced) : NULL;
    wh_object_release(s.to);
    return result;
}

/* An axis at a time, so that the duplicates of one are gone before the next multiplies them. */
wh_pattern *wh_sites_reached(wh_pattern *inputs, const int64_t *window, const int64_t *shape)
{
    wh_pattern *p = wh_object_retain(inputs);
    for (int d = inputs->rank - 1; p && d > 0; d--) {
        wh_pattern *next = spread(p, window, d, shape[d]);
        wh_object_release(p);
        p = next;
    }
    return p;
}

typedef struct {
    const wh_pattern *inputs, *outputs;
    wh_rule_book *book;
    int64_t steps[WH_MAX_RANK]; /* of a key along each axis of the padded grid */
    int64_t *keys;              /* of the inputs, AHEAD beyond any, and of each window's corner */
    int64_t run, chunks;        /* taps that share a merge, and chunks of outputs */
    int32_t *table;             /* [taps, outputs]: the input, or -1 */
    int64_t *starts;            /* [taps, chunks]: the first pair */
} search;

/* False if the padded grid has too many positions for a key. */
static bool find_steps(search *s)
{
    int64_t step = 1;
    for (int d = s->inputs->rank - 1; d > 0; d--) {
        const int64_t *w = wh_window_axis(s->book->window, d);
        int64_t size = 0;
        s->steps[d] = step;
        if (__builtin_mul_overflow(s->outputs->shape[d], w[WH_STRIDE], &size) ||
            __builtin_add_overflow(wh_max64(size, s->inputs->shape[d]),
                                   w[WH_BEFORE] + w[WH_SIZE] * w[WH_DILATION], &size) ||
            __builtin_mul_overflow(step, size, &step))
            return false;
    }
    s->steps[0] = step;
    return !__builtin_mul_overflow(step, wh_max64(s->inputs->shape[0], s->outputs->shape[0]),
                                   &step);
}

static void pack(const search *s, bool corners, int64_t begin, int64_t end, int64_t *restrict keys)
{
    const wh_pattern *p = corners ? s->outputs : s->inputs;
    end = wh_min64(end, p->nnz);
    for (int64_t e = begin; e < end; e++)
        keys[e] = p->axes[0][e] * s->steps[0];
    for (int d = 1; d < p->rank; d++) {
        const int64_t *w = wh_window_axis(s->book->window, d);
        int64_t step = s->steps[d] * (corners ? w[WH_STRIDE] : 1);
        int64_t shift = corners ? 0 : s->steps[d] * w[WH_BEFORE];
        for (int64_t e = begin; e < end; e++)
            keys[e] += p->axes[d][e] * step + shift;
    }
}

static void pack_keys(void *args, int64_t begin, int64_t end)
{
    const search *s = args;
    pack(s, false, begin, end, s->keys);
    pack(s, true, begin, end, s->keys + s->inputs->nnz + AHEAD);
}

/* Fills the table for the run of taps from `tap` on, and the outputs [begin, end). */
static void merge_keys(const search *s, int64_t tap, int64_t begin, int64_t end)
{
    const int64_t *keys = s->keys;
    const int64_t *corners = keys + s->inputs->nnz + AHEAD;
    int64_t shift = 0;
    for (int64_t d = s->inputs->rank - 1, rest = tap; d > 0; d--) {
        const int64_t *w = wh_window_axis(s->book->window, (int)d);
        shift += rest % w[WH_SIZE] * w[WH_DILATION] * s->steps[d];
        rest /= w[WH_SIZE];
    }
    int64_t at = 0;
    for (int64_t high = s->inputs->nnz; at < high;)
        if (keys[(at + high) / 2] < corners[begin] + shift)
            at = (at + high) / 2 + 1;
        else
            high = (at + high) / 2;
    int32_t next[CHUNK];
    for (int64_t o = begin; o < end; o++) {
        int64_t wanted = corners[o] + shift;
        while (keys[at + AHEAD - 1] < wanted)
            at += AHEAD;
        at += (keys[at] < wanted) + (keys[at + 1] < wanted) + (keys[at + 2] < wanted);
        next[o - begin] = (int32_t)at;
    }
    for (int64_t j = 0; j < s->run; j++) {
        int32_t *row = s->table + (tap + j) * s->outputs->nnz;
        for (int64_t o = begin; o < end; o++) {
            int32_t input = next[o - begin];
            int32_t found = keys[input] == corners[o] + shift + j;
            row[o] = input | (found - 1);
            next[o - begin] = input + found;
        }
    }
}

/* The table's element by bisection, for grids without keys. */
static int32_t find_input(const search *s, int64_t tap, int64_t output)
{
    const wh_pattern *p = s->inputs;
    int64_t site[WH_MAX_RANK] = {s->outputs->axes[0][output]};
    for (int d = p->rank - 1; d > 0; d--) {
        const int64_t *w = wh_window_axis(s->book->window, d);
        if (__builtin_mul_overflow(s->outputs->axes[d][output], w[WH_STRIDE], &site[d]) ||
            __builtin_add_overflow(site[d], tap % w[WH_SIZE] * w[WH_DILATION] - w[WH_BEFORE],
                                   &site[d]))
            return -1;
        tap /= w[WH_SIZE];
    }
    for (int64_t low = 0, high = p->nnz; low < high;) {
        int64_t middle = (low + high) / 2;
        int d = 0;
        while (d < p->rank && p->axes[d][middle] == site[d])
            d++;
        if (d == p->rank)
            return (int32_t)middle;
        if (p->axes[d][middle] < site[d])
            low = middle + 1;
        else
            high = middle;
    }
    return -1;
}

/* An item is a chunk of outputs and a run of taps. */
static void fill_table(void *args, int64_t first, int64_t stop)
{
    const search *s = args;
    int64_t runs = s->book->taps / s->run;
    for (int64_t item = first; item < stop; item++) {
        int64_t chunk = item / runs;
        int64_t tap = item % runs * s->run;
        int64_t begin = chunk * CHUNK;
        int64_t end = wh_min64(begin + CHUNK, s->outputs->nnz);
        if (s->keys)
            merge_keys(s, tap, begin, end);
        for (int64_t o = begin; !s->keys && o < end; o++)
            s->table[tap * s->outputs->nnz + o] = find_input(s, tap, o);
        for (int64_t t = tap; t < tap + s->run; t++) {
            const int32_t *row = s->table + t * s->outputs->nnz;
            int32_t count = 0;
            for (int64_t o = begin; o < end; o++)
                count += row[o] >= 0;
            s->starts[t * s->chunks + chunk + 1] = count;
        }
    }
}

/* An item is a chunk of outputs and a tap. */
static void list_pairs(void *args, int64_t first, int64_t stop)
{
    const search *s = args;
    int32_t *inputs = wh_data(s->book->sites[0]);
    int32_t *outputs = wh_data(s->book->sites[1]);
    for (int64_t item = first; item < stop; item++) {
        int64_t chunk = item / s->book->taps;
        int64_t tap = item % s->book->taps;
        const int32_t *row = s->table + tap * s->outputs->nnz;
        const int64_t *bounds = s->starts + tap * s->chunks + chunk;
        for (int64_t k = bounds[0], end = bounds[1], o = chunk * CHUNK; k < end; o++) {
            int32_t input = row[o];
            inputs[k] = input;
            outputs[k] = (int32_t)o;
            k += input >= 0;
        }
    }
}

static wh_status fill_book(search *s)
{
    wh_rule_book *book = s->book;
    int64_t count = s->outputs->nnz;
    s->chunks = wh_ceil_div(count, CHUNK);
    if (!(book->starts = wh_alloc(book->taps + 1, sizeof *book->starts)) ||
        !(s->starts = wh_alloc(book->taps * s->chunks + 1, sizeof *s->starts)) ||
        !(s->table = wh_alloc(book->taps * count, sizeof *s->table)))
        return WH_ERR_MEMORY;
    if (find_steps(s)) {
        const int64_t *last = wh_window_axis(book->window, s->inputs->rank - 1);
        s->run = last[WH_DILATION] == 1 ? last[WH_SIZE] : 1;
        if (!(s->keys = wh_alloc(s->inputs->nnz + AHEAD + count, sizeof *s->keys)))
            return WH_ERR_MEMORY;
        for (int i = 0; i < AHEAD; i++)
            s->keys[s->inputs->nnz + i] = INT64_MAX;
        wh_parallel_for(wh_max64(s->inputs->nnz, count), WH_GRAIN / 4, pack_keys, s);
    }
    int64_t grain = wh_grain(4 * wh_min64(count, CHUNK));
    wh_parallel_for(s->chunks * book->taps / s->run, grain, fill_table, s);
    int64_t pairs = accumulate(s->starts, book->taps * s->chunks);
    for (int64_t tap = 0; tap <= book->taps; tap++)
        book->starts[tap] = s->starts[tap * s->chunks];
    for (int i = 0; i < 2; i++)
        if (!(book->sites[i] = wh_tensor_new(WH_INT32, 1, &pairs)))
            return WH_ERR_MEMORY;
    wh_parallel_for(s->chunks * book->taps, 4 * grain, list_pairs, s);
    return WH_OK;
}

static _Atomic int64_t cached_bytes;

static void finish_book(void *self)
{
    wh_rule_book *book = self;
    wh_free(book->starts);
    wh_release(book->sites[0]);
    wh_release(book->sites[1]);
    cached_bytes -= book->cached_bytes;
}

static size_t window_bytes(const wh_pattern *p)
{
    return (size_t)(p->rank - 1) * WH_PER_AXIS * sizeof(int64_t);
}

static wh_rule_book *new_book(wh_pattern *inputs, wh_pattern *outputs, const int64_t *window)
{
    wh_rule_book *book = NULL;
    if (wh_pattern_need_axes(inputs) || wh_pattern_need_axes(outputs) ||
        !(book = wh_object_new(sizeof *book, finish_book)))
        return NULL;
    book->inputs_serial = inputs->serial;
    memcpy(book->window, window, window_bytes(inputs));
    book->taps = 1;
    for (int d = 1; d < inputs->rank; d++)
        book->taps *= wh_window_axis(window, d)[WH_SIZE];
    search s = {inputs, outputs, book, .run = 1};
    wh_status status = fill_book(&s);
    wh_free(s.keys);
    wh_free(s.table);
    wh_free(s.starts);
    if (status == WH_OK)
        return book;
    wh_object_release(book);
    return NULL;
}

typedef struct {
    wh_object object;
    wh_rule_book *books[SLOTS]; /* the latest first; under wh_lock */
} book_cache;

static void finish_cache(void *self)
{
    for (int i = 0; i < SLOTS; i++)
        wh_object_release(((book_cache *)self)->books[i]);
}

static void *new_cache(wh_pattern *p)
{
    (void)p;
    return wh_object_new(sizeof(book_cache), finish_cache);
}

static void remember(book_cache *cache, wh_rule_book *book)
{
    int64_t bytes = (book->starts[book->taps] + book->taps) * (int64_t)sizeof(int64_t);
    if (cached_bytes + bytes > (int64_t)(wh_physical_bytes() / SHARE_OF_MEMORY))
        return;
    cached_bytes += book->cached_bytes = bytes;
    wh_lock(cache);
    wh_rule_book *dropped = cache->books[SLOTS - 1];
    memmove(cache->books + 1, cache->books, (SLOTS - 1) * sizeof(wh_rule_book *));
    cache->books[0] = wh_object_retain(book);
    wh_unlock(cache);
    wh_object_release(dropped);
}

wh_rule_book *wh_rule_book_of(wh_pattern *inputs, wh_pattern *outputs, const int64_t *window)
{
    static const wh_pattern_key key = {new_cache};
    book_cache *cache = wh_pattern_cache(outputs, &key);
    if (!cache)
        return NULL;
    wh_rule_book *book = NULL;
    wh_lock(cache);
    for (int i = 0; !book && i < SLOTS && cache->books[i]; i++)
        if (cache->books[i]->inputs_serial == inputs->serial &&
            memcmp(cache->books[i]->window, window, window_bytes(inputs)) == 0)
            book = wh_object_retain(cache->books[i]);
    wh_unlock(cache);
    if (book)
        return book;
    book = new_book(inputs, outputs, window);
    if (book)
        remember(cache, book);
    return book;
}

static int64_t count_below(const int32_t *sorted, int64_t count, int64_t bound)
{
    int64_t low = 0;
    for (; count > 1; count -= count / 2)
        low += sorted[low + count / 2 - 1] < bound ? count / 2 : 0;
    return low + (count == 1 && sorted[low] < bound);
}

void wh_seek_pairs(const wh_rule_book *book, bool backwards, int64_t begin, wh_pairs *each)
{
    const int32_t *sources = wh_data(book->sites[backwards]);
    const int32_t *targets = wh_data(book->sites[!backwards]);
    for (int64_t tap = 0; tap < book->taps; tap++) {
        int64_t at = book->starts[tap];
        at += count_below(targets + at, wh_min64(book->starts[tap + 1] - at, begin), begin);
        each[tap] = (wh_pairs){sources + at, targets + at, 0};
    }
}

/* It steps a cache line at a time, since bisection would wait for each of its loads in turn. */
void wh_next_pairs(const wh_rule_book *book, bool backwards, int64_t end, wh_pairs *each)
{
    enum { LINE = 16 };
    const int32_t *all = wh_data(book->sites[!backwards]);
    for (int64_t tap = 0; tap < book->taps; tap++) {
        const int32_t *targets = each[tap].targets + each[tap].count;
        int64_t left = all + book->starts[tap + 1] - targets;
        int64_t count = 0;
        while (count + LINE < left && targets[count + LINE] < end)
            count += LINE;
        count += count_below(targets + count, wh_min64(left - count, LINE), end);
        each[tap] = (wh_pairs){each[tap].sources + each[tap].count, targets, count};
    }
}
