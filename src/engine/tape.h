/* The record of operations that gradients are computed from.
 *
 * It points one way: a tensor to the node that made it, and a node to the nodes of its operands.
 * A node keeps snapshots, never the user's tensors, so dropping a tensor frees what only it
 * needed. autograd/backward.c walks it. */
#ifndef WH_ENGINE_TAPE_H
#define WH_ENGINE_TAPE_H

#include "engine/primitive.h"
#include "wherry/autograd.h"

typedef struct {
    wh_tensor *tensor; /* with data if the gradient needs it, and with the operand's node */
    wh_tensor *held;   /* in a program, the operand itself if it is captured; owned */
    uint64_t version;  /* of that data when it was saved */
    uint64_t checksum; /* from wh_watch */
    bool has_data;     /* a backward pass may since have freed it, under wh_lock */
    bool counted;      /* in its storage's `taped` */
} wh_snapshot;

bool wh_take_snapshot(wh_snapshot *s, wh_tensor *x, bool with_data);

/* Frees the data, and leaves the shape. */
void wh_drop_snapshot_data(wh_snapshot *s);

/* Whether another library has written to a node's saved data. */
bool wh_snapshot_changed_outside(const wh_snapshot *s);

typedef struct wh_callback {
    wh_object object;
    wh_gradient_rule rule;
    struct wh_callback *next; /* in a node's hooks; owned */
    bool communicates;        /* other processes wait for the rule; see hook.h */
} wh_callback;

typedef struct wh_node {
    wh_object object;
    const wh_prim *prim;   /* NULL for a leaf */
    uint64_t order;        /* greater than that of every node it points to */
    wh_grad_box *box;      /* if the result keeps its gradient */
    wh_callback *callback; /* takes the place of the primitive's rule */
    wh_callback *hooks;    /* each may replace the result's gradient */
    const char *operation; /* what the user called, for the profiler; may be NULL */
    uint32_t call;         /* tells that call from the next, if it was profiled */
    int in_count, attr_count;
    int64_t *attr;
    wh_snapshot saved[]; /* the operands, then the outputs, which may be NULL */
} wh_node;

/* Gives out[0] a node if an operand needs a gradient. Inside a program everything is saved,
 * which costs nothing. */
wh_status wh_record(const wh_op *op, wh_tensor *const *out, bool in_program);

/* The dense tensor that carries the history of `x`. */
static inline wh_tensor *wh_tracked(const wh_tensor *x)
{
    return wh_is_sparse(x) ? x->values : (wh_tensor *)x;
}

static inline bool wh_needs_grad(const wh_tensor *x)
{
    return x->flags & WH_NEEDS_GRAD;
}

/* Makes dense `x` a result of `node`, or of nothing. */
void wh_bind_node(wh_tensor *x, wh_node *node);

wh_status wh_set_view_base(wh_tensor *view, wh_tensor *base);

/* Fails if `x` was changed in place through another view, which its history does not show. */
wh_status wh_check_history(const wh_tensor *x);
wh_status wh_check_histories(const wh_op *op);

#endif
