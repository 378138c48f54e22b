/* The primitive `top_items`. Users lie in the lanes of vectors and items are read where they are.
 * A tile of scores stays in registers, and is looked at only if one beats its user's k-th best so
 * far; that user's heap then takes it. A score is one chain of additions and the order of the items
 * is total, so the result does not depend on how the work is cut. */
#include "base/alloc.h"
#include "cpu/kernels/kernels.h"
#include "pattern/pattern.h"

#include <math.h>

enum {
    TILE_ITEMS = VECTOR_BYTES == 64 ? 12 : 6,
    TILE_VECTORS = 2,
    GROUP_USERS = 128,      /* who share a pass over the items */
    BLOCK_BYTES = 128 << 10 /* of items, which stay in cache for a group */
};

typedef struct {
    int64_t key, item;
} candidate;

/* The bits of a double as an integer in the same order, and back again. */
static inline int64_t reordered(int64_t bits)
{
    return bits < 0 ? bits ^ INT64_MAX : bits;
}

static inline int64_t key_of(double score)
{
    int64_t bits = 0;
    memcpy(&bits, &score, sizeof bits);
    return IS_NAN(score) ? INT64_MAX : score == 0 ? 0 : reordered(bits);
}

static inline double score_of(int64_t key)
{
    double score = 0;
    key = reordered(key);
    memcpy(&score, &key, sizeof score);
    return score;
}

/* Worse than any item. Its score is a NaN, so no score is at or below it. */
static const candidate nobody = {INT64_MIN, -1};

static inline bool is_worse(candidate a, candidate b)
{
    return (a.key < b.key) | ((a.key == b.key) & (a.item > b.item));
}

/* The worst of a heap is first. */
static inline void replace_worst(candidate *heap, int64_t count, candidate c)
{
    int64_t at = 0;
    for (int64_t child = 1; child < count; at = child, child = 2 * at + 1) {
        child += is_worse(heap[wh_min64(child + 1, count - 1)], heap[child]);
        if (!is_worse(heap[child], c))
            break;
        heap[at] = heap[child];
    }
    heap[at] = c;
}

typedef struct {
    const wh_tensor *users, *items, *scores, *ids;
    const wh_csr *excluded; /* or NULL */
    int64_t k;              /* at most the number of items */
    int64_t group;          /* users in each */
    /* If the users are too few for the threads, the items are cut into parts too, and `heaps` has
     * each user's heap for each part. */
    int64_t parts;
    candidate *heaps;
    atomic_bool out_of_memory;
} plan;

/* One user's search, which meets the items in rising order. */
typedef struct {
    candidate *heap;
    int64_t next, end; /* the entries of `excluded` that are still ahead */
} search;

/* Returns the score that later items must beat. */
static double offer(const plan *p, search *s, double score, int64_t item)
{
    int64_t seen = -1;
    while (s->next < s->end &&
           (seen = wh_index_at(p->excluded->cols, p->excluded->wide, s->next)) < item)
        s->next++;
    const candidate c = {key_of(score), item};
    if (seen != item && c.key > s->heap->key)
        replace_worst(s->heap, p->k, c);
    return score_of(s->heap->key);
}

/* Empties a heap into a user's rows of the results. */
static void write_list(const plan *p, int64_t user, candidate *heap)
{
    const int64_t length = p->ids->shape[1];
    for (int64_t i = length - 1; i >= 0; i--) {
        const candidate c = i < p->k ? *heap : nobody;
        const double score = c.item < 0 ? -INFINITY : score_of(c.key);
        ((int64_t *)wh_data(p->ids))[user * length + i] = c.item;
        if (p->scores->dtype == WH_FLOAT32)
            ((float *)wh_data(p->scores))[user * length + i] = (float)score;
        else
            ((double *)wh_data(p->scores))[user * length + i] = score;
        if (i < p->k)
            replace_worst(heap, i, heap[i]);
    }
}

static void merge_parts(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    for (int64_t user = begin; user < end; user++) {
        candidate *heap = p->heaps + user * p->parts * p->k;
        for (int64_t i = p->k; i < p->parts * p->k; i++)
            if (is_worse(*heap, heap[i]))
                replace_worst(heap, p->k, heap[i]);
        write_list(p, user, heap);
    }
}

#define TEMPLATE "cpu/kernels/fused/recommend/top_items.inc"
#include "cpu/kernels/each_dtype.inc"

wh_status K(top_items)(const wh_call *call)
{
    enum { LEAST_PART = 4096 };
    plan p = {call->in[0], call->in[1], call->out[0], call->out[1], .group = GROUP_USERS};
    const int64_t users = p.users->shape[0];
    const int64_t items = p.items->shape[0];
    const int64_t threads = wh_running_threads();
    const int64_t tile_users = TILE_VECTORS * VECTOR_BYTES / (int64_t)wh_dtype_size(p.users->dtype);
    p.k = wh_min64(call->attr[0], items);
    if (wh_elements(p.ids) == 0)
        return WH_OK;
    if (call->in_count > 2 && !(p.excluded = wh_pattern_csr(call->in[2]->pattern, false)))
        return wh_failure();
    while (p.group > tile_users && users < 4 * threads * p.group)
        p.group /= 2;
    const int64_t groups = wh_ceil_div(users, p.group);
    p.parts = wh_max64(wh_min64(threads / groups, items / (LEAST_PART + p.k)), 1);
    if (p.parts > 1 && !(p.heaps = wh_alloc(users * p.parts * p.k, sizeof *p.heaps)))
        return WH_ERR_MEMORY;
    const int64_t cost = wh_min64(items, INT32_MAX) * (p.users->shape[1] + 1) / p.parts;
    wh_parallel_for(groups * p.parts, wh_grain(cost),
                    p.users->dtype == WH_FLOAT32 ? groups_f32 : groups_f64, &p);
    if (p.heaps && !p.out_of_memory)
        wh_parallel_for(users, wh_grain(8 * p.parts * p.k), merge_parts, &p);
    wh_free(p.heaps);
    return p.out_of_memory
               ? wh_fail(WH_ERR_MEMORY, "out of memory for lists of %" PRId64 " items", p.k)
               : WH_OK;
}
