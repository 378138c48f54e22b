/* Choosing among a node's edges in the general case: by weight, with some left out, or very many.
 */
#ifndef WH_OPS_GRAPH_SAMPLING_CHOICES_H
#define WH_OPS_GRAPH_SAMPLING_CHOICES_H

#include "engine/facts.h"
#include "ops/graph/sampling/sampling.h"

/* In the order of the CSR: each weight over the largest of its row, and their running sum there. */
typedef struct {
    wh_fact fact;
    double *weights, *sums;
} wh_edge_weights;

/* For this thread alone, until it hands them to wh_keep_fact with the same tensor. */
wh_edge_weights *wh_take_edge_weights(wh_pattern *p, wh_tensor *weights);

typedef struct {
    const wh_csr *graph;
    const wh_edge_weights *weights; /* or NULL */
    wh_hash_table excluded;         /* of pairs; or without slots */
    bool replace;

    /* A thread's own memory, which starts empty and which it frees. */
    int64_t *slots, slot_capacity;
    struct wh_candidate *candidates;
    int64_t candidate_capacity;
} wh_chooser;

/* Fills `chosen` with the places in the CSR of `count` edges into `node`, and with -1 where those
 * run out. It fails only for lack of memory. */
wh_status wh_choose_edges(wh_chooser *c, wh_draws draws, int64_t node, int64_t count,
                          int32_t *chosen);

#endif
