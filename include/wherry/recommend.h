/* Recommenders: bags of embeddings, and each user's best items. */
#ifndef WHERRY_RECOMMEND_H
#define WHERRY_RECOMMEND_H

#include "index.h"

/* Either tensor may be NULL. */
typedef struct wh_embedding_bag_options {
    wh_scatter_mode mode;          /* WH_SCATTER_ADD, WH_SCATTER_MEAN or WH_SCATTER_MAX */
    wh_tensor *offsets;            /* where each bag of a 1-D input starts, from 0 */
    wh_tensor *per_sample_weights; /* like the input; for sums only */
    int64_t padding_index;         /* an id that is in no bag; negative for none */
    bool include_last_offset;      /* `offsets` ends with the number of ids */
    bool sparse_grad;              /* the table's gradient is a COO tensor of the rows read */
} wh_embedding_bag_options;

/* For each bag of ids, the sum, mean or maximum of those rows of `weight`; zeros for an empty bag.
 * A bag is a row of 2-D `input`, or a run of a 1-D one. A maximum's gradient goes to its first id.
 * Cost: one pass over the rows that are read. A sparse gradient adds one sort of the ids.
 * Fails with WH_ERR_INDEX for an id out of range, and with WH_ERR_VALUE for bad offsets or if the
 * ids, the bags or the rows number 2^31 or more. */
WH_API wh_tensor *wh_embedding_bag(wh_tensor *input, wh_tensor *weight,
                                   const wh_embedding_bag_options *options);

/* For each row of `users`, its `k` largest dot products with the rows of `items`, and those rows'
 * numbers: both [users, k], best first. Of equal scores the lower number is first, and NaN is the
 * largest. Positions that sparse `exclude`, [users, items] or NULL, stores are left out; a list
 * that runs out of items ends in -inf and -1. The results have no gradient.
 * Cost: the product's arithmetic, but memory for only a block of it. */
WH_API wh_status wh_top_k_items(wh_tensor *users, wh_tensor *items, int64_t k, wh_tensor *exclude,
                                wh_tensor *results[2]);

#endif
