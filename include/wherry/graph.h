/* The layers of graph networks.
 *
 * A graph is its adjacency: a sparse matrix with a row for each target and a column for each
 * source, so that `adjacency` times `x` sums what each node receives. Each stored entry is one
 * edge. The matrix is never coalesced here, so parallel edges count separately, and whatever has a
 * row for each edge is in the order of the entries. */
#ifndef WHERRY_GRAPH_H
#define WHERRY_GRAPH_H

#include "tensor.h"

/* Any of the tensors may be NULL. */
typedef struct wh_aggregate_options {
    wh_tensor *weight;      /* [width of x, width] */
    wh_tensor *root;        /* a row for each target; it may be `x` itself */
    wh_tensor *root_weight; /* [width of root, width] */
    wh_tensor *bias;        /* [width] */
    bool relu;
} wh_aggregate_options;

/* adjacency x weight + root root_weight + bias, and then perhaps ReLU. `x` is [sources, features];
 * it and `root` may be sparse if they have a weight. The cheaper product is taken first.
 * Cost: one SpMM and the dense products, which on the CPU share one pass over the rows. */
WH_API wh_tensor *wh_aggregate(wh_tensor *adjacency, wh_tensor *x,
                               const wh_aggregate_options *options);

/* The softmax of `scores`, [edges, ...], over the edges that enter each node. */
WH_API wh_tensor *wh_edge_softmax(wh_tensor *adjacency, wh_tensor *scores);

/* Rows ptr[i] to below ptr[i + 1] of `inputs`, [rows, features], times other[i], [features, width],
 * plus bias[i], [width]. `bias` may be NULL.
 * Cost: that of the products. On an accelerator each segment is a launch, and `ptr` is read on the
 * host. Fails with WH_ERR_VALUE unless `ptr` rises from 0 to the number of rows. */
WH_API wh_tensor *wh_segment_matmul(wh_tensor *inputs, wh_tensor *ptr, wh_tensor *other,
                                    wh_tensor *bias);

/* The score of an edge, in one head, from its target's query q and its source's key k. */
typedef enum wh_attention_score {
    WH_SCORE_DOT = 0,      /* q . k / sqrt(width) */
    WH_SCORE_ADDITIVE = 1, /* leaky_relu(q + k), where the width is 1, as in GAT */
    WH_SCORE_GATV2 = 2     /* weight . leaky_relu(q + k) */
} wh_attention_score;

/* Any of the tensors may be NULL, but GATv2 needs `weight`. An edge's features times
 * `feature_weight` are added to its key and, with WH_SCORE_DOT, also to its value. */
typedef struct wh_graph_attention_options {
    wh_attention_score score;
    wh_tensor *weight;         /* [heads, width] */
    wh_tensor *edge_features;  /* [edges, features] */
    wh_tensor *feature_weight; /* [features, heads, width] */
    wh_tensor *bias;           /* [heads, width of value], added to the result */
    double negative_slope;
    double dropout; /* the probability of dropping an edge in a head, after the softmax */

    /* [features, heads, width]. The value is then [sources, features], and is multiplied by this
     * first. A large product is made again for the gradients, and not kept. */
    wh_tensor *value_weight;
} wh_graph_attention_options;

/* For each target and head, the sum of its sources' values, weighted by the softmax of its edges'
 * scores. `query` is [targets, heads, width], `key` [sources, heads, width] and `value` [sources,
 * heads, any width]. The adjacency's values are not read.
 * Cost: on the CPU, one pass over the edges, and two for the gradients, which find the scores
 * again. Only dropout's mask, a byte for each edge and head, is kept between them. */
WH_API wh_tensor *wh_graph_attention(wh_tensor *adjacency, wh_tensor *query, wh_tensor *key,
                                     wh_tensor *value, const wh_graph_attention_options *options);

/* That result, and the weights after dropout, [edges, heads]. GATv2's scores and edge features then
 * take tensors of edges by width. */
WH_API wh_status wh_graph_attention_weights(wh_tensor *adjacency, wh_tensor *query, wh_tensor *key,
                                            wh_tensor *value,
                                            const wh_graph_attention_options *options,
                                            wh_tensor *results[2]);

#endif
