/* What the layers of graph networks share. The rules of ops.h hold here too. */
#ifndef WH_OPS_GRAPH_GRAPH_H
#define WH_OPS_GRAPH_GRAPH_H

#include "ops/sparse/sparse.h"
#include "tensor/graph_layers.h"

extern const wh_prim wh_prim_row_softmax, wh_prim_row_totals;

/* Refuses all but a sparse matrix with two sparse axes. */
wh_status wh_need_adjacency(const wh_tensor *adjacency);

/* For shape rules: an operand that is given must have that shape, and the dtype of `like`. `axes`
 * says what the sizes stand for. */
wh_status wh_check_operand(const wh_tensor *x, const char *name, const wh_tensor *like,
                           const char *axes, int rank, const int64_t *shape);

/* A user's tensor as an operand: in its compute dtype, or a number if it is NULL. */
wh_tensor *wh_optional_operand(wh_tensor *x, const char *name);

/* Whether the pattern's CSR and CSC have 32-bit indices. */
bool wh_has_narrow_indices(const wh_tensor *structure);

/* wh_graph_attention on a sparse tensor, which with WH_SCORE_DOT and no options may be a batch. The
 * operands then have its batch axes first. `weights` may be NULL. */
wh_tensor *wh_attend(wh_tensor *adjacency, wh_tensor *query, wh_tensor *key, wh_tensor *value,
                     const wh_graph_attention_options *options, wh_tensor **weights);

/* Attention from other operations. The call is that of `graph_attention`. The second function sets
 * grads[i] for each operand but the bias; an absent one's may stay NULL. */
wh_tensor *wh_composed_attention(const wh_call *call, wh_tensor **weights);
wh_status wh_composed_attention_grads(const wh_call *call, wh_tensor *g, wh_tensor **grads);

/* wh_send_u_recv into `size` rows, each message times its edge's weight unless `weights` is NULL.
 * Here the messages that tie for a maximum or a minimum share its gradient. */
wh_tensor *wh_send_rows(wh_tensor *x, wh_tensor *weights, wh_tensor *src_index,
                        wh_tensor *dst_index, wh_scatter_mode mode, wh_tensor *size);

/* Reduces row i of `src` into row index[i] of `size` rows, as wh_send_rows does. */
wh_tensor *wh_scatter_rows(wh_tensor *src, wh_tensor *index, wh_scatter_mode mode, wh_tensor *size);

#endif
