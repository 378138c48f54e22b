/* Random parts of a graph: neighbourhoods, pairs that are no edges, and walks.
 *
 * A graph is its adjacency, as in graph.h, whose values are not read. It has fewer than 2^31 nodes
 * and edges, or the call fails with WH_ERR_UNSUPPORTED. The first call indexes it, in O(nodes +
 * edges), and the costs below are those of later ones. The work runs on the host's threads, and
 * cannot be part of a program.
 *
 * Each call takes one key from the sequence that wh_seed starts, and its draws do not depend on the
 * thread count. Processes that share a seed draw differently if their `stream` differs. */
#ifndef WHERRY_SAMPLING_H
#define WHERRY_SAMPLING_H

#include "tensor.h"

/* Either tensor may be NULL. */
typedef struct wh_hop_options {
    bool replace;
    bool disjoint; /* each seed has nodes of its own, numbered as they are met, on one thread */
    wh_tensor *weights; /* [edges], float32 or float64, finite and not negative; 0 is never drawn */
    wh_tensor
        *excluded; /* [2, n]: no edge from excluded[0, i] to the seed excluded[1, i] is drawn */
    uint64_t stream;
} wh_hop_options;

/* Draws up to fanouts[0] of the edges that enter each seed, then fanouts[1] for each node that this
 * reached first, and so on. A fan-out of -1 takes all. `options` may be NULL.
 *
 * There are hops + 2 results. The first is the sampled nodes, as int64: the seeds as they are
 * given, and then each hop's new nodes in rising order. A node's place there is its new number. The
 * second is a code for each sampled edge, for wh_sampled_edges. Result 2 + h is the adjacency, in
 * the new numbers, of the edges of hops 0 to h, sorted by target. Its values are all true, its rows
 * are the nodes known before hop h, and its columns those known after. So each is the start of the
 * next.
 *
 * A repeated seed has a row and a draw for each time. As a source it has its first number, but in
 * its own loops.
 * Cost: O(sampled edges + nodes / 4096). Weights add a search for each edge, and their sums are
 * kept until they are written. */
WH_API wh_status wh_sample_hops(wh_tensor *adjacency, wh_tensor *seeds, int hops,
                                const int64_t *fanouts, const wh_hop_options *options,
                                wh_tensor **results);

/* The int64 numbers, among the adjacency's entries, of the edges that have these codes. */
WH_API wh_tensor *wh_sampled_edges(wh_tensor *adjacency, wh_tensor *codes);

typedef enum wh_pair_kind {
    WH_PAIRS_DIRECTED = 0,   /* of two different nodes */
    WH_PAIRS_UNDIRECTED = 1, /* the smaller node first, with no edge in either direction */
    WH_PAIRS_BIPARTITE = 2   /* of any source and any target */
} wh_pair_kind;

/* `count` different pairs that are no edges, or all if there are fewer, uniformly and in random
 * order. The result is int64 [2, pairs], with the sources in row 0.
 * Cost: a search in a row for each try; all pairs are listed only if few of them are free. */
WH_API wh_tensor *wh_negative_edges(wh_tensor *adjacency, int64_t count, wh_pair_kind kind,
                                    uint64_t stream);

/* A walk of `length` steps from each of `starts`, as int64 [starts, length + 1]. Steps go from
 * source to target, and stay at a node that no edge leaves. As in node2vec, an edge back to the
 * previous node has weight 1 / p, one to a target of that node 1, and any other 1 / q. */
WH_API wh_tensor *wh_random_walk(wh_tensor *adjacency, wh_tensor *starts, int64_t length, double p,
                                 double q);

#endif
