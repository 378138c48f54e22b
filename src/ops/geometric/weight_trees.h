/* Trees of partial sums over the weights of a node's edges, from which one edge is drawn in
 * O(log degree). A hub's tree is built at its first draw, takes about a byte for each edge, and is
 * kept with the weights until they are written. */
#ifndef WH_OPS_GEOMETRIC_WEIGHT_TREES_H
#define WH_OPS_GEOMETRIC_WEIGHT_TREES_H

#include "tensor/tensor.h"

typedef struct wh_weight_trees wh_weight_trees;

/* The trees of real 1-D `weights`, for this thread alone until it closes them. NULL may be closed.
 */
wh_weight_trees *wh_open_trees(const wh_tensor *weights);
void wh_close_trees(wh_weight_trees *trees);

/* A heap of sums, with its root at 1, whose leaves are blocks of edges. */
typedef struct {
    const wh_tensor *weights;
    int64_t first, degree, blocks;
    double *sums;
    uint16_t *taken; /* for each block, a bit for each edge */
} wh_weight_tree;

/* The tree of edges [first, first + degree), which is valid until the next call. It fails for a
 * weight that is negative or NaN. */
wh_status wh_find_tree(wh_weight_trees *trees, int64_t first, int64_t degree, wh_weight_tree *tree);

/* Edges are numbered from the node's first. */
double wh_weight_at(const wh_weight_tree *tree, int64_t edge);

static inline double wh_weight_left(const wh_weight_tree *tree)
{
    return tree->sums[1];
}

/* Takes out the edge that lies `fraction` of the way through the weight that is left, which must be
 * positive and finite. Returning the edges leaves a hub's tree as it was, bit for bit. */
int64_t wh_take_edge(const wh_weight_tree *tree, double fraction);
void wh_return_edges(const wh_weight_tree *tree, int64_t count, const int64_t *edges);

#endif
