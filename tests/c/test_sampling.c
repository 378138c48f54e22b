/* Sampling a graph through the public API. */
#include "check.h"

/* The edges are 3 to 2, 2 to 0, 1 to 0, 3 to 1 and 0 to 3; node 4 has none. */
static wh_tensor *graph(void)
{
    wh_tensor *ends = matrix(2, INDEX(2, 0, 0, 1, 3, 3, 2, 1, 3, 0));
    return wh_sparse_coo(ends, FLOATS(1, 1, 1, 1, 1), 2, (int64_t[]){5, 5});
}

static void hops_give_nested_blocks(void)
{
    wh_tensor *adjacency = graph();
    wh_tensor *out[4];
    CHECK(wh_sample_hops(adjacency, INDEX(0, 4), 2, (int64_t[]){-1, 3}, NULL, out) == WH_OK);
    CHECK(HOLDS(out[0], 0, 4, 1, 2, 3));
    CHECK(HOLDS(wh_sampled_edges(adjacency, out[1]), 1, 2, 3, 0));
    CHECK(HOLDS(wh_indices(out[2]), 0, 0, 3, 2));
    CHECK(HOLDS(wh_indices(out[3]), 0, 0, 2, 3, 3, 2, 4, 4));
    CHECK(HOLDS(wh_aggregate(out[2], matrix(4, FLOATS(1, 2, 4, 8)), NULL), 12, 0));
}

static void weights_of_zero_and_excluded_edges_are_not_drawn(void)
{
    const wh_hop_options options[] = {{.replace = true, .weights = FLOATS(1, 0, 1, 1, 1)},
                                      {.replace = true, .excluded = matrix(2, INDEX(2, 0))}};
    for (int i = 0; i < 2; i++) {
        wh_tensor *out[3];
        CHECK(wh_sample_hops(graph(), INDEX(0), 1, (int64_t[]){4}, &options[i], out) == WH_OK);
        CHECK(HOLDS(wh_sampled_edges(graph(), out[1]), 2, 2, 2, 2));
    }
}

static void walks_and_negatives(void)
{
    CHECK(HOLDS(wh_random_walk(graph(), INDEX(1, 4), 2, 0.5, 2), 1, 0, 3, 4, 4, 4));
    wh_tensor *row =
        wh_sparse_coo(matrix(2, INDEX(0, 0, 1, 2)), FLOATS(1, 1), 2, (int64_t[]){1, 3});
    CHECK(HOLDS(wh_negative_edges(row, 9, WH_PAIRS_BIPARTITE, 0), 0, 0));
    CHECK(!wh_negative_edges(row, 9, WH_PAIRS_DIRECTED, 0));
    CHECK(failed_with(WH_ERR_VALUE, "negative_edges: adjacency must be square"));
}

static void bad_arguments_are_named(void)
{
    wh_tensor *out[3];
    CHECK(wh_sample_hops(graph(), INDEX(0, 5), 1, (int64_t[]){1}, NULL, out) && !out[0]);
    CHECK(failed_with(WH_ERR_INDEX, "sample_hops: element 1 of seeds is 5"));
    CHECK(wh_sample_hops(graph(), INDEX(0), 1, (int64_t[]){-2}, NULL, out));
    CHECK(failed_with(WH_ERR_VALUE, "fanouts[0] must be -1"));
    const wh_hop_options options = {.weights = FLOATS(1, 1, -3, 1, 1)};
    CHECK(wh_sample_hops(graph(), INDEX(0), 1, (int64_t[]){1}, &options, out));
    CHECK(failed_with(WH_ERR_VALUE, "edge 2 has -3"));
    CHECK(!wh_sampled_edges(graph(), INDEX(5)));
    CHECK(failed_with(WH_ERR_INDEX, "element 0 of codes is 5"));
    CHECK(!wh_random_walk(NULL, INDEX(0), 1, 1, 1));
    CHECK(failed_with(WH_ERR_VALUE, "NULL"));
}

int main(void)
{
    run(hops_give_nested_blocks);
    run(weights_of_zero_and_excluded_edges_are_not_drawn);
    run(walks_and_negatives);
    run(bad_arguments_are_named);
    return failures != 0;
}
