#include "ops/graph/sampling/numbering.h"

#include "base/alloc.h"
#include "base/sort.h"
#include "tensor/scope.h"

/* A group is the 4096 nodes under one word of a summary. */
enum { MOST_PARTS = 8, GROUP_BITS = 12 };

struct wh_numbering {
    int64_t groups;
    int32_t *numbers; /* valid where `seen` is set */
    uint64_t *seen;
    uint64_t *marks[MOST_PARTS]; /* 64 words for each group, and then the summary */
    int64_t *firsts;             /* each group's first new number */

    /* The hop in hand. */
    int64_t parts, count;
    int32_t *reached;
    int64_t *nodes;
};

typedef struct {
    wh_object object;
    wh_numbering *_Atomic idle;
} shelf;

static void free_numbering(wh_numbering *n)
{
    if (!n)
        return;
    for (int part = 0; part < MOST_PARTS; part++)
        wh_free(n->marks[part]);
    wh_free(n->numbers);
    wh_free(n->seen);
    wh_free(n->firsts);
    wh_free(n);
}

static void finish_shelf(void *self)
{
    free_numbering(((shelf *)self)->idle);
}

static void *new_shelf(wh_pattern *p)
{
    (void)p;
    return wh_object_new(sizeof(shelf), finish_shelf);
}

static const wh_pattern_key shelves = {new_shelf};

wh_numbering *wh_open_numbering(wh_pattern *p)
{
    shelf *s = wh_pattern_cache(p, &shelves);
    wh_numbering *n = s ? atomic_exchange(&s->idle, NULL) : NULL;
    if (n || !s || !(n = wh_alloc_zero(1, sizeof *n)))
        return n;
    n->groups = wh_ceil_div(p->shape[0], 1 << GROUP_BITS);
    n->numbers = wh_alloc(p->shape[0], sizeof *n->numbers);
    n->seen = wh_alloc_zero(64 * n->groups, sizeof *n->seen);
    n->firsts = wh_alloc(n->groups, sizeof *n->firsts);
    if (n->numbers && n->seen && n->firsts)
        return n;
    free_numbering(n);
    return NULL;
}

void wh_close_numbering(wh_pattern *p, wh_numbering *n, const wh_tensor *nodes)
{
    if (n && nodes) {
        const int64_t *list = wh_data(nodes);
        if (nodes->shape[0] > 8 * n->groups)
            memset(n->seen, 0, (size_t)n->groups * 64 * sizeof *n->seen);
        else
            for (int64_t i = 0; i < nodes->shape[0]; i++)
                n->seen[list[i] >> 6] = 0;
        n = atomic_exchange(&((shelf *)wh_pattern_find(p, &shelves))->idle, n);
    }
    free_numbering(n);
}

static uint64_t bit(uint64_t i)
{
    return (uint64_t)1 << i % 64;
}

bool wh_number_seeds(wh_numbering *n, const wh_tensor *seeds)
{
    const int64_t *list = wh_data(seeds);
    uint64_t repeats = 0;
    for (int64_t i = seeds->shape[0] - 1; i >= 0; i--) {
        const uint64_t node = (uint64_t)list[i];
        repeats |= n->seen[node / 64] & bit(node);
        n->seen[node / 64] |= bit(node);
        n->numbers[node] = (int32_t)i;
    }
    return repeats != 0;
}

WH_INLINE void mark_strip(int64_t k, const int count, const int32_t *reached, uint64_t *marks,
                          uint64_t *summary)
{
    uint32_t nodes[WH_STRIP];
    for (int i = 0; i < count; i++)
        nodes[i] = (uint32_t)reached[k + i];
    for (int i = 0; i < count; i++)
        marks[nodes[i] / 64] |= bit(nodes[i]);
    for (int i = 0; summary && i < count; i++)
        summary[nodes[i] >> GROUP_BITS] |= bit(nodes[i] / 64);
}

static void mark_parts(void *args, int64_t begin, int64_t end)
{
    const wh_numbering *n = args;
    for (int64_t part = begin; part < end; part++) {
        const int64_t first = n->count * part / n->parts;
        const int64_t count = n->count * (part + 1) / n->parts - first;
        const int32_t *reached = n->reached + first;
        uint64_t *marks = n->marks[part];
        uint64_t *summary = marks + 64 * n->groups;
        if (count > 2 * 64 * n->groups) { /* most words will have a mark */
            memset(summary, -1, (size_t)n->groups * sizeof *summary);
            WH_IN_STRIPS(count, mark_strip, reached, marks, NULL);
        } else {
            WH_IN_STRIPS(count, mark_strip, reached, marks, summary);
        }
    }
}

/* The union of one word of every part's marks, which it clears. */
static uint64_t take_word(const wh_numbering *n, int64_t word)
{
    uint64_t bits = 0;
    for (int64_t part = 0; part < n->parts; part++) {
        bits |= n->marks[part][word];
        n->marks[part][word] = 0;
    }
    return bits;
}

/* Leaves the new nodes alone in the first part's marks, and counts them. */
static void merge_groups(void *args, int64_t begin, int64_t end)
{
    const wh_numbering *n = args;
    for (int64_t group = begin; group < end; group++) {
        const uint64_t summary = take_word(n, 64 * n->groups + group);
        int64_t count = 0;
        for (uint64_t words = summary; words; words &= words - 1) {
            const int64_t word = 64 * group + __builtin_ctzll(words);
            const uint64_t fresh = take_word(n, word) & ~n->seen[word];
            n->seen[word] |= fresh;
            n->marks[0][word] = fresh;
            count += __builtin_popcountll(fresh);
        }
        n->marks[0][64 * n->groups + group] = summary;
        n->firsts[group] = count;
    }
}

static void list_groups(void *args, int64_t begin, int64_t end)
{
    const wh_numbering *n = args;
    uint64_t *restrict marks = n->marks[0];
    uint64_t *summary = marks + 64 * n->groups;
    int64_t *restrict nodes = n->nodes;
    int32_t *restrict numbers = n->numbers;
    for (int64_t group = begin; group < end; summary[group++] = 0) {
        int64_t number = n->firsts[group];
        for (uint64_t words = summary[group]; words; words &= words - 1) {
            const int64_t word = 64 * group + __builtin_ctzll(words);
            for (uint64_t bits = marks[word]; bits; bits &= bits - 1) {
                const int64_t node = 64 * word + __builtin_ctzll(bits);
                nodes[number] = node;
                numbers[node] = (int32_t)number++;
            }
            marks[word] = 0;
        }
    }
}

static void translate(void *args, int64_t begin, int64_t end)
{
    const wh_numbering *n = args;
    const int32_t *restrict numbers = n->numbers;
    int32_t *restrict reached = n->reached;
    for (int64_t i = begin; i < end; i++)
        reached[i] = numbers[reached[i]];
}

wh_tensor *wh_number_nodes(wh_numbering *n, const wh_tensor *known, int32_t *reached, int64_t count)
{
    n->reached = reached;
    n->count = count;
    n->parts = wh_min64(wh_min64(wh_running_threads(), MOST_PARTS), 1 + count / WH_GRAIN);
    for (int64_t part = 0; part < n->parts; part++)
        if (!n->marks[part] && !(n->marks[part] = wh_alloc_zero(65 * n->groups, sizeof(uint64_t))))
            return NULL;
    const int64_t grain = wh_grain(1 + 4 * count / wh_max64(n->groups, 1));
    wh_parallel_for(n->parts, 1, mark_parts, n);
    wh_parallel_for(n->groups, grain, merge_groups, n);
    int64_t total = known->shape[0];
    for (int64_t group = 0; group < n->groups; group++) {
        const int64_t fresh = n->firsts[group];
        n->firsts[group] = total;
        total += fresh;
    }
    if (total > INT32_MAX)
        return wh_fail_null(WH_ERR_UNSUPPORTED, "the sample has %" PRId64 " nodes", total);
    wh_tensor *nodes = wh_adopt(wh_tensor_new(WH_INT64, 1, &total));
    if (!nodes)
        return NULL;
    n->nodes = memcpy(wh_data(nodes), wh_data(known), (size_t)known->shape[0] * sizeof(int64_t));
    wh_parallel_for(n->groups, grain, list_groups, n);
    wh_parallel_for(count, WH_GRAIN / 4, translate, n);
    return nodes;
}
