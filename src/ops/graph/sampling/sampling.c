#include "ops/graph/sampling/sampling.h"

#include "ops/graph/graph.h"
#include "tensor/random.h"

uint64_t wh_key_for_stream(uint64_t stream)
{
    return wh_draws_of(wh_next_random_key(), stream).state;
}

wh_pattern *wh_pattern_to_sample(wh_tensor *adjacency, bool square)
{
    if (wh_need_adjacency(adjacency))
        return NULL;
    if (wh_is_symbolic(adjacency))
        return wh_fail_null(WH_ERR_STATE, "a graph cannot be sampled in a program");
    wh_pattern *p = adjacency->structure->pattern;
    if (square && p->shape[0] != p->shape[1])
        return wh_fail_null(WH_ERR_VALUE, "adjacency must be square, but has shape %s",
                            WH_SHAPE(adjacency));
    if ((p->shape[0] | p->shape[1] | p->nnz) > INT32_MAX)
        return wh_fail_null(WH_ERR_UNSUPPORTED,
                            "the graph must have fewer than 2^31 nodes and edges, but has shape %s "
                            "and %" PRId64 " edges",
                            WH_SHAPE(adjacency), p->nnz);
    return p;
}

wh_tensor *wh_checked_numbers(wh_tensor *x, int rank, const char *name, int64_t limit,
                              const char *things)
{
    if (wh_need_index(x, rank, name) || wh_need_data(x, name))
        return NULL;
    x = wh_is_contiguous(x) ? x : wh_clone(x);
    wh_tensor *copy = x && !wh_fetch(x) ? wh_adopt(wh_tensor_new(WH_INT64, rank, x->shape)) : NULL;
    if (!copy)
        return NULL;
    const void *from = wh_data(x);
    const bool wide = x->dtype == WH_INT64;
    int64_t *to = wh_data(copy);
    for (int64_t i = 0, count = wh_elements(x); i < count; i++) {
        to[i] = wh_index_at(from, wide, i);
        if (to[i] < 0 || to[i] >= limit)
            return wh_fail_null(WH_ERR_INDEX,
                                "element %" PRId64 " of %s is %" PRId64 ", but there are %" PRId64
                                " %s",
                                i, name, to[i], limit, things);
    }
    return copy;
}

const wh_csr *wh_sorted_rows(wh_pattern *p, bool transposed)
{
    const wh_duplicates *d = wh_pattern_duplicates(p);
    return d ? wh_pattern_csr(d->coalesced ? d->coalesced : p, transposed) : NULL;
}
