/* New numbers for the nodes of a sample.
 *
 * Threads mark the nodes that a hop reached in bitmaps of their own, and the new ones are numbered
 * in rising order. That takes no atomics, cannot depend on the threads, and lets the next hop and
 * the features be read in the order of memory. A second level of bits says which words to visit.
 * The tables take about 5 bytes a node, and stay with the graph's pattern, all clear. */
#ifndef WH_OPS_GRAPH_SAMPLING_NUMBERING_H
#define WH_OPS_GRAPH_SAMPLING_NUMBERING_H

#include "pattern/pattern.h"

typedef struct wh_numbering wh_numbering;

/* For this thread alone. Closing takes every node that was numbered; after a failure that is NULL,
 * and the tables are freed. */
wh_numbering *wh_open_numbering(wh_pattern *p);
void wh_close_numbering(wh_pattern *p, wh_numbering *n, const wh_tensor *nodes);

/* Gives each seed its first position, and returns whether any repeats. */
bool wh_number_seeds(wh_numbering *n, const wh_tensor *seeds);

/* Replaces `reached` by their numbers. Returns `known` and then the new nodes, in the open scope.
 */
wh_tensor *wh_number_nodes(wh_numbering *n, const wh_tensor *known, int32_t *reached,
                           int64_t count);

#endif
