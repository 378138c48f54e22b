/* Pairs of nodes that are no edges. */
#include "base/parallel.h"
#include "ops/graph/sampling/sampling.h"
#include "ops/ops.h"

typedef struct {
    const wh_csr *sorted;
    wh_pair_kind kind;
    int64_t sources, targets;
    uint64_t key;
    int64_t tried;
    int64_t *pairs;
} search;

static bool is_free(const search *s, int64_t source, int64_t target)
{
    if (s->kind == WH_PAIRS_UNDIRECTED &&
        (source > target || wh_has_entry(s->sorted, source, target)))
        return false;
    return (source != target || s->kind == WH_PAIRS_BIPARTITE) &&
           !wh_has_entry(s->sorted, target, source);
}

/* Writes a random pair, or -1 if that is not free. */
static void try_pairs(void *args, int64_t begin, int64_t end)
{
    const search *s = args;
    for (int64_t i = begin; i < end; i++) {
        wh_draws draws = wh_draws_of(s->key, (uint64_t)(s->tried + i));
        const int64_t a = wh_draw_below(&draws, s->sources);
        const int64_t b = wh_draw_below(&draws, s->targets);
        const bool turned = s->kind == WH_PAIRS_UNDIRECTED && a > b;
        const int64_t source = turned ? b : a;
        const int64_t target = turned ? a : b;
        s->pairs[i] = is_free(s, source, target) ? wh_pair(source, target) : -1;
    }
}

/* Keeps the first `count` different pairs that are free, of which there must be plenty. */
static int64_t *by_trying(search s, int64_t count)
{
    int64_t *pairs = wh_scratch(count, sizeof *pairs);
    const wh_hash_table found = pairs ? wh_scratch_table(count) : (wh_hash_table){NULL};
    if (!found.slots)
        return NULL;
    for (int64_t done = 0; done < count;) {
        const int64_t tries = count - done;
        s.pairs = pairs + done;
        wh_parallel_for(tries, wh_grain(32), try_pairs, &s);
        s.tried += tries;
        for (int64_t i = 0; i < tries; i++) {
            int64_t *slot = s.pairs[i] < 0 ? NULL : wh_slot_in_set(&found, s.pairs[i]);
            if (slot && *slot < 0)
                pairs[done++] = *slot = s.pairs[i];
        }
    }
    return pairs;
}

/* Keeps a shuffled reservoir of the free pairs, and lowers `*count` if they are fewer. */
static int64_t *by_listing(const search *s, int64_t *count)
{
    int64_t *pairs = wh_scratch(*count, sizeof *pairs);
    wh_draws draws = wh_draws_of(s->key, 0);
    int64_t met = 0;
    for (int64_t target = 0; pairs && *count > 0 && target < s->targets; target++)
        for (int64_t source = 0; source < s->sources; source++) {
            if (!is_free(s, source, target))
                continue;
            const int64_t at = wh_draw_below(&draws, met + 1);
            if (met < *count && at < met)
                pairs[met] = pairs[at];
            if (at < *count)
                pairs[at] = wh_pair(source, target);
            met++;
        }
    *count = wh_min64(*count, met);
    return pairs;
}

static wh_tensor *negative_edges(wh_tensor *adjacency, int64_t count, wh_pair_kind kind,
                                 uint64_t stream)
{
    if ((unsigned)kind > WH_PAIRS_BIPARTITE)
        return wh_fail_null(WH_ERR_VALUE, "kind %d is no wh_pair_kind", (int)kind);
    if (count < 0)
        return wh_fail_null(WH_ERR_VALUE, "count must not be negative, but is %" PRId64, count);
    wh_pattern *p = wh_pattern_to_sample(adjacency, kind != WH_PAIRS_BIPARTITE);
    const wh_csr *sorted = p ? wh_sorted_rows(p, false) : NULL;
    if (!sorted)
        return NULL;
    const search s = {sorted, kind, p->shape[1], p->shape[0], .key = wh_key_for_stream(stream)};
    const int64_t all = s.targets * (s.sources - (kind != WH_PAIRS_BIPARTITE)) /
                        (kind == WH_PAIRS_UNDIRECTED ? 2 : 1);
    const int64_t surely_free = all - sorted->starts[sorted->count];
    count = wh_min64(count, all);
    const int64_t *pairs = surely_free / 2 >= count && surely_free >= all / 16
                               ? by_trying(s, count)
                               : by_listing(&s, &count);
    wh_tensor *result = pairs ? wh_adopt(wh_tensor_new(WH_INT64, 2, (int64_t[]){2, count})) : NULL;
    if (!result)
        return NULL;
    int64_t *ends = wh_data(result);
    for (int64_t i = 0; i < count; i++) {
        ends[i] = pairs[i] >> 32;
        ends[count + i] = pairs[i] & UINT32_MAX;
    }
    result->place = adjacency->values->place;
    return result;
}

wh_tensor *wh_negative_edges(wh_tensor *adjacency, int64_t count, wh_pair_kind kind,
                             uint64_t stream)
{
    WH_OPERATION("negative_edges", negative_edges(adjacency, count, kind, stream));
}
