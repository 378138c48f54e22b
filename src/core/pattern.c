#include "core/pattern.h"

#include "core/alloc.h"
#include "core/sort.h"

static void finish_pattern(void *self)
{
    wh_pattern *p = self;
    wh_free(p->axes[0]);
    for (int i = 0; i < WH_CACHE_COUNT; i++)
        wh_object_release(p->caches[i]);
}

wh_pattern *wh_pattern_new(int rank, const int64_t *shape, int64_t entries)
{
    static _Atomic uint64_t made;
    wh_pattern *p = wh_object_new(sizeof *p, finish_pattern);
    if (!p)
        return NULL;
    p->serial = ++made;
    p->rank = rank;
    p->entries = entries;
    p->axes[0] = wh_alloc(entries, (size_t)rank * sizeof(int64_t));
    if (!p->axes[0]) {
        wh_object_release(p);
        return NULL;
    }
    for (int d = 0; d < rank; d++) {
        p->shape[d] = shape[d];
        p->axes[d] = p->axes[0] + d * entries;
    }
    return p;
}

void wh_pattern_seal(wh_pattern *p)
{
    int64_t k = 1;
    while (k < p->entries && wh_compare_entries(p, k - 1, p, k, p->rank) < 0)
        k++;
    p->coalesced = k >= p->entries;
}

bool wh_same_pattern(const wh_pattern *a, const wh_pattern *b)
{
    bool same = a->rank == b->rank && a->entries == b->entries;
    for (int d = 0; a != b && same && d < a->rank; d++)
        same = a->shape[d] == b->shape[d] &&
               memcmp(a->axes[d], b->axes[d], (size_t)a->entries * sizeof(int64_t)) == 0;
    return same;
}

wh_status wh_pattern_bind(wh_tensor *x, wh_pattern *p)
{
    if (!p)
        return wh_failure();
    wh_tensor_set_shape(x, WH_INT64, p->rank, p->shape);
    x->flags = WH_IS_PATTERN | (p->coalesced ? WH_IS_COALESCED : 0);
    x->entries = p->entries;
    x->pattern = p;
    return WH_OK;
}

wh_pattern *wh_pattern_pick(const wh_pattern *p, const int64_t *which, int64_t count)
{
    wh_pattern *picked = wh_pattern_new(p->rank, p->shape, count);
    for (int d = 0; picked && d < p->rank; d++)
        for (int64_t k = 0; k < count; k++)
            picked->axes[d][k] = p->axes[d][which[k]];
    return picked;
}

void *wh_pattern_cache(wh_pattern *p, wh_cache cache, void *(*build)(wh_pattern *))
{
    void *present = p->caches[cache];
    if (present)
        return present;
    void *built = build(p);
    if (!built || atomic_compare_exchange_strong(&p->caches[cache], &present, built))
        return built;
    wh_object_release(built);
    return present;
}

static void finish_groups(void *self)
{
    wh_groups *g = self;
    wh_object_release(g->coalesced);
    wh_release(g->group);
    wh_release(g->first);
}

static bool group_unsorted(wh_pattern *p, wh_groups *g)
{
    int64_t *group = wh_data(g->group);
    g->first = wh_tensor_new(WH_INT64, 1, &p->entries);
    if (!g->first)
        return false;
    int64_t *order = wh_data(g->first);
    if (wh_sort_points(p->rank, (const int64_t *const *)p->axes, p->shape, p->entries, order))
        return false;
    wh_pattern *sorted = wh_pattern_pick(p, order, p->entries);
    if (!sorted)
        return false;
    int64_t count = 0;
    for (int64_t k = 0; k < p->entries; k++) {
        int64_t entry = order[k];
        if (count == 0 || wh_compare_entries(sorted, count - 1, sorted, k, p->rank)) {
            for (int d = 0; d < p->rank; d++)
                sorted->axes[d][count] = sorted->axes[d][k];
            order[count++] = entry;
        }
        group[entry] = count - 1;
    }
    sorted->entries = g->first->shape[0] = count;
    sorted->coalesced = true;
    g->coalesced = sorted;
    return true;
}

static void *build_groups(wh_pattern *p)
{
    wh_groups *g = wh_object_new(sizeof *g, finish_groups);
    if (g)
        g->group = wh_tensor_new(WH_INT64, 1, &p->entries);
    if (!g || !g->group || (!p->coalesced && !group_unsorted(p, g))) {
        wh_object_release(g);
        return NULL;
    }
    if (p->coalesced) {
        int64_t *group = wh_data(g->group);
        for (int64_t k = 0; k < p->entries; k++)
            group[k] = k;
        g->first = wh_retain(g->group);
    }
    return g;
}

const wh_groups *wh_pattern_groups(wh_pattern *p)
{
    return wh_pattern_cache(p, WH_CACHE_GROUPS, build_groups);
}

typedef struct {
    wh_object object;
    wh_tensor *tensor;
} offsets_cache;

static void finish_offsets(void *self)
{
    wh_release(((offsets_cache *)self)->tensor);
}

static void *build_offsets(wh_pattern *p)
{
    offsets_cache *cache = wh_object_new(sizeof *cache, finish_offsets);
    if (cache)
        cache->tensor = wh_tensor_new(WH_INT64, 1, &p->entries);
    if (!cache || !cache->tensor) {
        wh_object_release(cache);
        return NULL;
    }
    int64_t *offsets = wh_data(cache->tensor);
    for (int d = 0; d < p->rank; d++)
        for (int64_t k = 0, size = p->shape[d], count = p->entries; k < count; k++)
            offsets[k] = (d ? offsets[k] * size : 0) + p->axes[d][k];
    return cache;
}

wh_tensor *wh_pattern_offsets(wh_pattern *p)
{
    offsets_cache *cache = wh_pattern_cache(p, WH_CACHE_OFFSETS, build_offsets);
    return cache ? cache->tensor : NULL;
}
