#include "pattern/pattern.h"

#include "base/alloc.h"
#include "base/lock.h"
#include "base/parallel.h"

typedef struct wh_attachment {
    const wh_pattern_key *key;
    void *data;
    struct wh_attachment *next;
} attachment;

static void finish_pattern(void *self)
{
    wh_pattern *p = self;
    wh_object_release(p->coordinates);
    wh_object_release(p->csr);
    wh_object_release(p->csc);
    wh_object_release(p->tours[0]);
    wh_object_release(p->tours[1]);
    for (attachment *a = p->attachments, *next = NULL; a; a = next) {
        next = a->next;
        wh_object_release(a->data);
        wh_free(a);
    }
}

static wh_pattern *new_bare(int rank, const int64_t *shape, int64_t nnz)
{
    static _Atomic uint64_t made;
    wh_pattern *p = wh_object_new(sizeof *p, finish_pattern);
    if (!p)
        return NULL;
    p->serial = ++made;
    p->rank = rank;
    p->nnz = nnz;
    memcpy(p->shape, shape, (size_t)rank * sizeof *shape);
    return p;
}

typedef struct {
    wh_object object;
    const wh_pattern *pattern;
    int64_t *block;
} coordinates;

static void finish_coordinates(void *self)
{
    wh_free(((coordinates *)self)->block);
}

static coordinates *new_coordinates(const wh_pattern *p)
{
    coordinates *c = wh_object_new(sizeof *c, finish_coordinates);
    if (!c || !(c->block = wh_alloc(p->nnz, (size_t)p->rank * sizeof(int64_t)))) {
        wh_object_release(c);
        return NULL;
    }
    c->pattern = p;
    return c;
}

static void publish_axes(wh_pattern *p, const coordinates *c)
{
    wh_lock(p);
    for (int d = 0; !p->has_axes && d < p->rank; d++)
        p->axes[d] = c->block + d * p->nnz;
    atomic_store_explicit(&p->has_axes, true, memory_order_release);
    wh_unlock(p);
}

wh_pattern *wh_pattern_new(int rank, const int64_t *shape, int64_t nnz)
{
    wh_pattern *p = new_bare(rank, shape, nnz);
    coordinates *c = p ? new_coordinates(p) : NULL;
    if (!c) {
        wh_object_release(p);
        return NULL;
    }
    p->coordinates = c;
    publish_axes(p, c);
    return p;
}

wh_pattern *wh_pattern_from_csr(int rank, const int64_t *shape, wh_csr *csr, bool coalesced)
{
    wh_pattern *p = csr ? new_bare(rank, shape, csr->starts[csr->count]) : NULL;
    if (!p) {
        wh_object_release(csr);
        return NULL;
    }
    wh_csr_seal(csr);
    p->csr = csr;
    p->coalesced = coalesced;
    return p;
}

const int64_t *wh_pattern_axis(const wh_pattern *p, int axis, int64_t begin, int64_t end,
                               int64_t *buffer)
{
    if (p->has_axes)
        return p->axes[axis] + begin;
    bool columns = axis == p->rank - 1;
    const int64_t *lines = wh_pattern_lines(p, columns, begin, end, buffer);
    if (p->rank == 2)
        return lines;
    bool batch = axis < p->rank - 2;
    int64_t period = batch ? wh_product(p->rank - 2 - axis, p->shape + axis + 1) : p->shape[axis];
    /* The entries go block by block, so only a new block needs a division. */
    for (int64_t k = 0, origin = 0, block = 0; k < end - begin; k++) {
        if (lines[k] - origin >= period) {
            origin = lines[k] / period * period;
            block = lines[k] / period % p->shape[axis];
        }
        buffer[k] = batch ? block : lines[k] - origin;
    }
    return buffer;
}

static void fill_coordinates(void *args, int64_t begin, int64_t end)
{
    const coordinates *c = args;
    for (int d = 0; d < c->pattern->rank; d++) {
        int64_t *to = c->block + d * c->pattern->nnz + begin;
        /* If another thread has won the race, the result is not `to` and this block is dropped. */
        wh_pattern_axis(c->pattern, d, begin, end, to);
    }
}

static void *build_coordinates(wh_pattern *p)
{
    coordinates *c = new_coordinates(p);
    if (c)
        wh_parallel_for(p->nnz, WH_GRAIN, fill_coordinates, c);
    return c;
}

wh_status wh_pattern_need_axes(wh_pattern *p)
{
    if (p->has_axes)
        return WH_OK;
    coordinates *c = wh_pattern_form(p, &p->coordinates, build_coordinates);
    if (!c)
        return WH_ERR_MEMORY;
    publish_axes(p, c);
    return WH_OK;
}

wh_pattern *wh_pattern_seal(wh_pattern *p)
{
    if (!p)
        return NULL;
    int64_t k = 1;
    while (k < p->nnz && wh_compare_entries(p, k - 1, p, k, p->rank) < 0)
        k++;
    p->coalesced = k >= p->nnz;
    return p;
}

static bool same_csr(const wh_csr *a, const wh_csr *b)
{
    size_t bytes = (size_t)a->starts[a->count] * (a->wide ? sizeof(int64_t) : sizeof(int32_t));
    return memcmp(a->starts, b->starts, (size_t)(a->count + 1) * sizeof(int64_t)) == 0 &&
           memcmp(a->cols, b->cols, bytes) == 0;
}

bool wh_same_pattern(const wh_pattern *a, const wh_pattern *b)
{
    if (a == b || a->rank != b->rank || a->nnz != b->nnz ||
        memcmp(a->shape, b->shape, (size_t)a->rank * sizeof(int64_t)) != 0)
        return a == b;
    if (!a->has_axes && !b->has_axes)
        return same_csr(a->csr, b->csr);
    int64_t buffers[2][WH_PATTERN_BLOCK];
    for (int64_t begin = 0, end = 0; begin < a->nnz; begin = end) {
        end = wh_min64(begin + WH_PATTERN_BLOCK, a->nnz);
        for (int d = 0; d < a->rank; d++)
            if (memcmp(wh_pattern_axis(a, d, begin, end, buffers[0]),
                       wh_pattern_axis(b, d, begin, end, buffers[1]),
                       (size_t)(end - begin) * sizeof(int64_t)) != 0)
                return false;
    }
    return true;
}

wh_status wh_pattern_bind(wh_tensor *x, wh_pattern *p)
{
    if (!p)
        return wh_failure();
    wh_tensor_set_shape(x, WH_INT64, p->rank, p->shape);
    x->flags = WH_IS_PATTERN | (p->coalesced ? WH_IS_COALESCED : 0);
    x->nnz = p->nnz;
    x->pattern = p;
    return WH_OK;
}

void *wh_pattern_form(wh_pattern *p, void *_Atomic *form, void *(*build)(wh_pattern *))
{
    void *present = *form;
    if (present)
        return present;
    void *built = build(p);
    if (!built || atomic_compare_exchange_strong(form, &present, built))
        return built;
    wh_object_release(built);
    return present;
}

void *wh_pattern_find(const wh_pattern *p, const wh_pattern_key *key)
{
    for (const attachment *a = p->attachments; a; a = a->next)
        if (a->key == key)
            return a->data;
    return NULL;
}

void *wh_pattern_attach(wh_pattern *p, const wh_pattern_key *key, void *data)
{
    attachment *a = data ? wh_alloc(1, sizeof *a) : NULL;
    void *present = NULL;
    if (a) {
        *a = (attachment){key, data, p->attachments};
        while (!(present = wh_pattern_find(p, key)))
            if (atomic_compare_exchange_weak(&p->attachments, &a->next, a))
                return data;
    }
    wh_free(a);
    wh_object_release(data);
    return present;
}

void *wh_pattern_cache(wh_pattern *p, const wh_pattern_key *key)
{
    void *present = wh_pattern_find(p, key);
    return present ? present : wh_pattern_attach(p, key, key->build(p));
}

wh_tensor *wh_map_new(int64_t count, int64_t limit)
{
    return wh_tensor_new(limit > INT32_MAX ? WH_INT64 : WH_INT32, 1, &count);
}

void wh_offsets_in(const wh_pattern *p, const int64_t *shape, int64_t begin, int64_t count,
                   int64_t *restrict offsets)
{
    int64_t buffer[WH_PATTERN_BLOCK];
    bool started = false;
    for (int d = 0; d < p->rank; d++) {
        if (shape[d] == 1)
            continue;
        const int64_t *axis = wh_pattern_axis(p, d, begin, begin + count, buffer);
        if (started)
            for (int64_t k = 0, size = shape[d]; k < count; k++)
                offsets[k] = offsets[k] * size + axis[k];
        else
            memcpy(offsets, axis, (size_t)count * sizeof *offsets);
        started = true;
    }
    if (!started)
        memset(offsets, 0, (size_t)count * sizeof *offsets);
}

typedef struct {
    const wh_pattern *pattern;
    const int64_t *shape;
    wh_tensor *map;
} offsets_job;

static void fill_offsets(void *args, int64_t begin, int64_t end)
{
    const offsets_job *job = args;
    int64_t buffer[WH_PATTERN_BLOCK];
    void *to = wh_data(job->map);
    bool wide = job->map->dtype == WH_INT64;
    for (int64_t count = 0; begin < end; begin += count) {
        count = wh_min64(WH_PATTERN_BLOCK, end - begin);
        wh_offsets_in(job->pattern, job->shape, begin, count,
                      wide ? (int64_t *)to + begin : buffer);
        for (int64_t k = 0; !wide && k < count; k++)
            ((int32_t *)to)[begin + k] = (int32_t)buffer[k];
    }
}

wh_tensor *wh_offsets_map(const wh_pattern *p, const int64_t *shape)
{
    wh_tensor *map = wh_map_new(p->nnz, wh_product(p->rank, shape));
    if (map)
        wh_parallel_for(p->nnz, WH_GRAIN, fill_offsets, &(offsets_job){p, shape, map});
    return map;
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
        cache->tensor = wh_offsets_map(p, p->shape);
    if (cache && cache->tensor)
        return cache;
    wh_object_release(cache);
    return NULL;
}

wh_tensor *wh_pattern_offsets(wh_pattern *p)
{
    static const wh_pattern_key key = {build_offsets};
    offsets_cache *cache = wh_pattern_cache(p, &key);
    return cache ? cache->tensor : NULL;
}
