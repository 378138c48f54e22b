#include "ops/geometric/weight_trees.h"

#include "base/alloc.h"
#include "base/hash_table.h"
#include "engine/facts.h"
#include "tensor/device.h"

enum { BLOCK = 16, HUB_BLOCKS = 16 };

typedef struct {
    int64_t first, degree;
    double *sums; /* followed by `taken` */
} hub;

struct wh_weight_trees {
    wh_fact fact;
    const wh_tensor *weights; /* while they are open */
    hub *hubs;
    int64_t count, capacity;
    wh_hash_table table; /* of `hubs`, with room for `capacity` */

    /* The tree of the latest node that is no hub. */
    double sums[2 * HUB_BLOCKS];
    uint16_t taken[HUB_BLOCKS];
};

static void finish_trees(void *self)
{
    wh_weight_trees *trees = self;
    for (int64_t i = 0; i < trees->count; i++)
        wh_free(trees->hubs[i].sums);
    wh_free(trees->hubs);
    wh_free(trees->table.slots);
}

wh_weight_trees *wh_open_trees(const wh_tensor *weights)
{
    static const char kind = 0;
    struct wh_fact_key key = {.kind = &kind};
    if (wh_content_of(weights, &key.contents[0]))
        return NULL;
    wh_weight_trees *trees = wh_take_fact(weights, &key);
    trees = trees ? trees : wh_object_new(sizeof *trees, finish_trees);
    if (trees) {
        trees->fact.key = key;
        trees->weights = weights;
    }
    return trees;
}

void wh_close_trees(wh_weight_trees *trees)
{
    if (trees)
        wh_keep_fact(trees->weights, &trees->fact);
}

double wh_weight_at(const wh_weight_tree *tree, int64_t edge)
{
    const wh_tensor *x = tree->weights;
    char *element = (char *)wh_data(x) +
                    (tree->first + edge) * x->strides[0] * (int64_t)wh_dtype_size(x->dtype);
    return wh_first_double(WH_AROUND(x->dtype, element));
}

/* The weights of a block, with 0 for the edges that are taken or lie past the last. */
static void read_block(const wh_weight_tree *tree, int64_t block, double *weights)
{
    const wh_tensor *x = tree->weights;
    const void *data = wh_data(x);
    const int64_t count = wh_min64(BLOCK, tree->degree - block * BLOCK);
    for (int64_t i = 0, edge = block * BLOCK; i < BLOCK; i++, edge++) {
        const int64_t at = (tree->first + edge) * x->strides[0];
        weights[i] = i >= count || tree->taken[block] >> i & 1 ? 0
                     : x->dtype == WH_FLOAT32                  ? ((const float *)data)[at]
                     : x->dtype == WH_FLOAT64                  ? ((const double *)data)[at]
                                                               : wh_weight_at(tree, edge);
    }
}

static double total(const double *weights)
{
    double sums[4] = {0};
    for (int i = 0; i < BLOCK; i++)
        sums[i % 4] += weights[i];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

/* Sums are made anew and never by subtraction, so what is taken leaves no rounding error. */
static void set_block(const wh_weight_tree *tree, int64_t block, const double *weights)
{
    int64_t node = tree->blocks + block;
    tree->sums[node] = total(weights);
    for (node /= 2; node > 0; node /= 2)
        tree->sums[node] = tree->sums[2 * node] + tree->sums[2 * node + 1];
}

static wh_status fill(const wh_weight_tree *tree)
{
    memset(tree->taken, 0, (size_t)tree->blocks * sizeof *tree->taken);
    for (int64_t block = 0; block < tree->blocks; block++) {
        double weights[BLOCK];
        read_block(tree, block, weights);
        for (int i = 0; i < BLOCK; i++)
            if (!(weights[i] >= 0))
                return wh_fail(WH_ERR_VALUE, "edge_weight must not be negative, but holds %g",
                               weights[i]);
        tree->sums[tree->blocks + block] = total(weights);
    }
    for (int64_t node = tree->blocks - 1; node > 0; node--)
        tree->sums[node] = tree->sums[2 * node] + tree->sums[2 * node + 1];
    return WH_OK;
}

static bool is_hub(const void *hubs, int64_t i, const void *key)
{
    const hub *h = (const hub *)hubs + i;
    return h->first == ((const hub *)key)->first && h->degree == ((const hub *)key)->degree;
}

static int64_t *slot_of(const wh_weight_trees *trees, const hub *h)
{
    return wh_hash_find(&trees->table, wh_hash_word(0, (uint64_t)h->first), is_hub, trees->hubs, h);
}

static wh_status make_room(wh_weight_trees *trees)
{
    int64_t capacity = trees->capacity;
    if (trees->count < capacity)
        return WH_OK;
    WH_TRY(wh_reserve(&trees->hubs, &capacity, trees->count + 1, sizeof(hub)));
    int64_t *slots = wh_alloc(wh_hash_slots(capacity), sizeof *slots);
    if (!slots)
        return WH_ERR_MEMORY;
    wh_free(trees->table.slots);
    trees->table = wh_hash_table_in(slots, trees->capacity = capacity);
    for (int64_t i = 0; i < trees->count; i++)
        *slot_of(trees, &trees->hubs[i]) = i;
    return WH_OK;
}

wh_status wh_find_tree(wh_weight_trees *trees, int64_t first, int64_t degree, wh_weight_tree *tree)
{
    const int64_t blocks = wh_ceil_div(degree, BLOCK);
    *tree = (wh_weight_tree){trees->weights, first, degree, blocks, trees->sums, trees->taken};
    if (blocks <= HUB_BLOCKS)
        return fill(tree);
    WH_TRY(make_room(trees));
    hub h = {first, degree, NULL};
    int64_t *slot = slot_of(trees, &h);
    h.sums = *slot >= 0 ? trees->hubs[*slot].sums
                        : wh_alloc(blocks, 2 * sizeof *tree->sums + sizeof *tree->taken);
    if (!h.sums)
        return WH_ERR_MEMORY;
    tree->sums = h.sums;
    tree->taken = (uint16_t *)(h.sums + 2 * blocks);
    if (*slot >= 0)
        return WH_OK;
    wh_status status = fill(tree);
    if (status == WH_OK)
        trees->hubs[ *slot = trees->count++] = h;
    else
        wh_free(h.sums);
    return status;
}

/* Whatever the rounding, neither the descent nor the scan ends on a weight of 0. */
int64_t wh_take_edge(const wh_weight_tree *tree, double fraction)
{
    const double *sums = tree->sums;
    double rest = fraction * sums[1];
    int64_t node = 1;
    while (node < tree->blocks) {
        bool right = rest >= sums[2 * node] && sums[2 * node + 1] > 0;
        rest -= right ? sums[2 * node] : 0;
        node = 2 * node + right;
    }
    const int64_t block = node - tree->blocks;
    double weights[BLOCK];
    read_block(tree, block, weights);
    int pick = 0;
    for (int i = 0; i < BLOCK; rest -= weights[i++])
        pick = rest >= 0 && weights[i] > 0 ? i : pick;
    weights[pick] = 0;
    tree->taken[block] |= (uint16_t)(1U << pick);
    set_block(tree, block, weights);
    return block * BLOCK + pick;
}

void wh_return_edges(const wh_weight_tree *tree, int64_t count, const int64_t *edges)
{
    for (int64_t i = 0; tree->blocks > HUB_BLOCKS && i < count; i++) {
        const int64_t block = edges[i] / BLOCK;
        double weights[BLOCK];
        tree->taken[block] = 0;
        read_block(tree, block, weights);
        set_block(tree, block, weights);
    }
}
