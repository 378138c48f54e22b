/* Counting every destination's terms would cost as much as the scatter, so the index is sampled.
 *
 * In a sorted index, a run that fills a batch is spilled after it, so no sum passes two batches. In
 * any other, one step in each STRIDE is read, at an offset that a hash picks so that no periodic
 * data can hide a hub, and a destination is spilled at every fourth sighting: about every 256
 * terms. It takes 1,677 terms to lose 1e-4 at worst, and their odds of three sightings or fewer are
 * near 1e-8. A needless spill does no harm. */
#include "cpu/hubs.h"

#include "base/alloc.h"
#include "base/sort.h"

enum {
    STRIDE_BITS = 6,
    STRIDE = 1 << STRIDE_BITS,
    SIGHTINGS = 4,
    COUNTERS_PER_SAMPLE = 8,
    AHEAD = 32
};

typedef struct {
    wh_hubs *h;
    const wh_hub_index *index;
    int64_t capacity;
    int bits;    /* there are 2^bits counters of sightings */
    bool shared; /* ... which is fewer than the destinations */
} survey;

static uint64_t hash64(uint64_t x)
{
    x *= 0x9e3779b97f4a7c15U;
    return (x ^ x >> 32) * 0x9e3779b97f4a7c15U;
}

static wh_status propose(survey *s, int64_t block, int64_t step, int64_t place)
{
    wh_hubs *h = s->h;
    if (h->count == s->capacity)
        WH_TRY(wh_reserve(&h->spills, &s->capacity, h->count + 1, sizeof(wh_spill)));
    int64_t after = wh_min64((step / WH_HUB_BLOCK + 1) * WH_HUB_BLOCK, s->index->count);
    h->spills[h->count++] = (wh_spill){block, after, place, -1, false};
    return WH_OK;
}

static wh_status propose_runs(survey *s)
{
    const wh_hub_index *ix = s->index;
    for (int64_t step = 0; step + WH_HUB_BLOCK <= ix->count; step += WH_HUB_BLOCK) {
        int64_t at = wh_index_at(ix->data, ix->wide, step);
        if (at == wh_index_at(ix->data, ix->wide, step + WH_HUB_BLOCK - 1) && at >= 0 &&
            at < ix->size)
            WH_TRY(propose(s, 0, step, at));
    }
    return WH_OK;
}

static int64_t sampled_step(const wh_hub_index *ix, int64_t stride)
{
    int64_t offset = (int64_t)(hash64((uint64_t)stride) >> (64 - STRIDE_BITS));
    return wh_min64(stride * STRIDE + offset, ix->count - 1);
}

/* Proposes a spill at every fourth sighting of a destination. If destinations share counters, it
 * proposes one at each sighting that finds its counter full, and `choose` thins them out. */
WH_INLINE wh_status propose_samples(survey *s, int64_t block, uint8_t *restrict counters,
                                    const int64_t lanes, const bool shared)
{
    const wh_hub_index ix = *s->index;
    const int64_t strides = wh_ceil_div(ix.count, STRIDE);
    const int shift = 64 - (int)wh_max64(s->bits, 1);
    memset(counters, 0, (size_t)1 << s->bits);
    for (int64_t stride = 0; stride < strides; stride++) {
        const int64_t step = sampled_step(&ix, stride);
        const int64_t coming = (block * ix.count + sampled_step(&ix, stride + AHEAD)) * lanes;
        __builtin_prefetch((const char *)ix.data + (coming << (ix.wide ? 3 : 2)));
        for (int64_t lane = 0; lane < lanes; lane++) {
            int64_t at = wh_index_at(ix.data, ix.wide, (block * ix.count + step) * lanes + lane);
            at += at < 0 ? ix.wrap : 0;
            if ((uint64_t)at >= (uint64_t)ix.size)
                continue;
            uint64_t place = (uint64_t)(at * lanes + lane);
            uint8_t *counter = counters + (shared ? hash64(place) >> shift : place);
            if (__builtin_expect(++*counter < SIGHTINGS, 1))
                continue;
            *counter = shared ? SIGHTINGS - 1 : 0;
            WH_TRY(propose(s, block, step, (int64_t)place));
        }
    }
    return WH_OK;
}

static wh_status sample_blocks(survey *s)
{
    const wh_hub_index *ix = s->index;
    s->bits =
        wh_bits_below(wh_min64(ix->size, COUNTERS_PER_SAMPLE * (ix->count / STRIDE)) * ix->lanes);
    s->shared = ix->size * ix->lanes > (int64_t)1 << s->bits;
    uint8_t *counters = wh_alloc((int64_t)1 << s->bits, 1);
    wh_status status = counters ? WH_OK : WH_ERR_MEMORY;
    for (int64_t block = 0; status == WH_OK && block < ix->blocks; block++)
        status = ix->lanes > 1 ? propose_samples(s, block, counters, ix->lanes, s->shared)
                               : propose_samples(s, block, counters, 1, s->shared);
    wh_free(counters);
    return status;
}

/* Numbers the hubs, and keeps the first of every `period` proposals for each. */
static wh_status choose(wh_hubs *h, const wh_hub_index *ix, int64_t period)
{
    const int64_t places = ix->size * ix->lanes;
    wh_keyed *pairs = wh_alloc(h->count, sizeof *pairs);
    if (!pairs)
        return WH_ERR_MEMORY;
    for (int64_t i = 0; i < h->count; i++)
        pairs[i] = (wh_keyed){(uint64_t)(h->spills[i].block * places + h->spills[i].place), i};
    wh_status status = wh_sort_keyed(pairs, h->count, wh_bits_below(ix->blocks * places));
    for (int64_t i = 0, due = 0; status == WH_OK && i < h->count; i++) {
        bool first = i == 0 || pairs[i].key != pairs[i - 1].key;
        h->hubs += first;
        if (first || i == due) {
            h->spills[pairs[i].item].hub = h->hubs - 1;
            h->spills[pairs[i].item].is_first = first;
            due = i + period;
        }
    }
    wh_free(pairs);
    int64_t kept = 0;
    for (int64_t i = 0; i < h->count; i++) {
        h->spills[kept] = h->spills[i];
        kept += h->spills[i].hub >= 0;
    }
    h->count = kept;
    return status;
}

wh_status wh_hubs_plan(wh_hubs *h, const wh_hub_index *index, int64_t copies, int64_t width)
{
    *h = (wh_hubs){.width = width};
    if (index->count <= WH_SHORT_SUM || index->size == 0 || width == 0)
        return WH_OK;
    survey s = {.h = h, .index = index};
    WH_TRY(index->sorted ? propose_runs(&s) : sample_blocks(&s));
    if (h->count == 0)
        return WH_OK;
    WH_TRY(choose(h, index, s.shared ? SIGHTINGS : 1));
    h->totals = wh_alloc_zero(copies * h->hubs * width, sizeof(double));
    return h->totals ? WH_OK : WH_ERR_MEMORY;
}

void wh_hubs_free(wh_hubs *h)
{
    wh_free(h->spills);
    wh_free(h->totals);
}

const wh_spill *wh_first_spill(const wh_hubs *h, int64_t block, int64_t after)
{
    int64_t low = 0;
    for (int64_t high = h->count; low < high;) {
        const wh_spill *middle = h->spills + (low + high) / 2;
        if (middle->block < block || (middle->block == block && middle->after <= after))
            low = middle - h->spills + 1;
        else
            high = middle - h->spills;
    }
    return h->spills + low;
}

void wh_hub_spill(const wh_hubs *h, int64_t copy, int64_t hub, float *sum)
{
    double *total = h->totals + (copy * h->hubs + hub) * h->width;
    for (int64_t i = 0; i < h->width; i++) {
        total[i] += sum[i];
        sum[i] = 0;
    }
}

void wh_hub_restore(const wh_hubs *h, int64_t copy, int64_t hub, float *sum)
{
    const double *total = h->totals + (copy * h->hubs + hub) * h->width;
    for (int64_t i = 0; i < h->width; i++)
        sum[i] = (float)(total[i] + sum[i]);
}
