/* Message passing on a graph given as lists of edges, and sampling from one. */
#ifndef WHERRY_GEOMETRIC_H
#define WHERRY_GEOMETRIC_H

#include "index.h"

typedef enum wh_message_op {
    WH_MESSAGE_ADD = 0,
    WH_MESSAGE_SUBTRACT = 1,
    WH_MESSAGE_MULTIPLY = 2,
    WH_MESSAGE_DIVIDE = 3
} wh_message_op;

/* Reduces row src_index[e] of `x` into row dst_index[e], by a sum, mean, maximum or minimum. The
 * result has `out_size` rows if that is given and positive, else as many as `x`; rows that no edge
 * reaches are 0. Integers stay integers, and divide towards zero. No tensor of edges by features
 * is made, in either direction.
 * Cost: on the CPU, many rows are reduced as in one SpMM, plus one sort for new edges. */
WH_API wh_tensor *wh_send_u_recv(wh_tensor *x, wh_tensor *src_index, wh_tensor *dst_index,
                                 wh_scatter_mode mode, wh_tensor *out_size);

/* The same, with each message first combined with row e of `y`. The features broadcast. */
WH_API wh_tensor *wh_send_ue_recv(wh_tensor *x, wh_tensor *y, wh_tensor *src_index,
                                  wh_tensor *dst_index, wh_message_op op, wh_scatter_mode mode,
                                  wh_tensor *out_size);

/* For each edge, row src_index[e] of `x` combined with row dst_index[e] of `y`. */
WH_API wh_tensor *wh_send_uv(wh_tensor *x, wh_tensor *y, wh_tensor *src_index, wh_tensor *dst_index,
                             wh_message_op op);

/* Reduces the rows of `data` by their ids, which must not decrease. */
WH_API wh_tensor *wh_segment_reduce(wh_tensor *data, wh_tensor *segment_ids, wh_scatter_mode mode);

/* Draws, without replacement, up to `sample_size` of the edges row[colptr[n] : colptr[n + 1]] of
 * each input node; all if that is negative. `edge_weight` may be NULL; an edge of weight 0 is
 * never drawn. The results are the neighbours, their int32 count for each node, and their positions
 * in `row`.
 * Cost: O(log degree) for each weighted edge drawn. A node's weights are read in full at its first
 * draw, and again only if it has at most 256, they were written, or their memory is shared. */
WH_API wh_status wh_sample_neighbors(wh_tensor *row, wh_tensor *colptr, wh_tensor *input_nodes,
                                     wh_tensor *edge_weight, int64_t sample_size,
                                     wh_tensor *results[3]);

/* Numbers the distinct nodes `x` first, and then their neighbours as they appear. The results are
 * each edge's source and destination in the new numbers, and each new number's old one. */
WH_API wh_status wh_reindex_graph(wh_tensor *x, wh_tensor *neighbors, wh_tensor *count,
                                  wh_tensor *results[3]);

#endif
