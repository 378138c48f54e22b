/* A backward pass. Nodes are numbered as they are made, so descending order visits each after all
 * its users. The pass keeps its state in arrays of its own, never in the nodes, and runs in loops,
 * so a tape may be any length. Gradient rules call ordinary operations: inside a program the same
 * pass appends the gradient to it. */
#ifndef WH_AUTOGRAD_PASS_H
#define WH_AUTOGRAD_PASS_H

#include "autograd/sum.h"

typedef struct {
    wh_node *node;
    wh_terms terms;
    bool target; /* its gradient is a result */
    bool needed; /* it is a target or leads to one */
} wh_visit;

typedef struct {
    wh_visit *visits; /* in descending order */
    wh_node **heap;
    uint64_t number;
    bool collected;     /* `visits` is complete */
    wh_box_state *undo; /* scratch; with a hook, the gradients as they were before the pass */
    int64_t undo_count;
    int64_t count, capacity, heap_count, heap_capacity;
} wh_pass;

/* Lists the nodes that `outputs` depend on. Finish the pass even if this fails. */
wh_status wh_start_pass(wh_pass *p, int count, wh_tensor *const *outputs);
void wh_finish_pass(wh_pass *p);

/* NULL if `node`, which may be NULL, is not in the pass. */
wh_visit *wh_find_visit(const wh_pass *p, const wh_node *node);

/* Likewise for operand `i`, which must be `needed` too. */
wh_visit *wh_needed_operand(const wh_pass *p, const wh_node *node, int i);

/* Whether the node's rule will run, which is known once its operands are marked. */
bool wh_node_runs(const wh_pass *p, const wh_node *node);

/* Runs the rules, once the targets are marked, and leaves each target its gradient. */
wh_status wh_propagate(const wh_pass *p, int count, wh_tensor *const *outputs,
                       wh_tensor *const *seeds, unsigned flags);

#endif
