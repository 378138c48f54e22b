/* Gradients as users see them. A box (wh_grad_box) is where a tensor's gradient accumulates. All of
 * these need an open scope. */
#ifndef WH_AUTOGRAD_GRAD_H
#define WH_AUTOGRAD_GRAD_H

#include "engine/tape.h"

/* `g`, contiguous and in memory of its own, so that a user may change it. */
wh_tensor *wh_own_grad(wh_tensor *g);

/* The gradient of `x`, in its layout, from that of its values. */
wh_tensor *wh_grad_from_values(wh_tensor *x, wh_tensor *g);

/* The reverse: a gradient of `x` in any layout, as one of its values. */
wh_tensor *wh_grad_to_values(wh_tensor *x, wh_tensor *g);

/* A dense tensor's gradient may have sparse rows. A sum stays so while all its terms are. */
wh_tensor *wh_add_grads(wh_tensor *a, wh_tensor *b);

/* What `x` has accumulated, as it is kept: the gradient of its values, perhaps with sparse rows.
 * `*grad` is NULL if there is none. Neither function needs a scope. */
wh_status wh_stored_grad(const wh_tensor *x, wh_tensor **grad);
void wh_store_grad(wh_tensor *x, wh_tensor *grad);

/* Stops the custom gradient of the new tensor `y` from saving `y` itself. */
void wh_forget_result(wh_tensor *y);

/* A unique number for the backward pass that this thread is in. */
uint64_t wh_backward_pass(void);

/* Adds `count` gradients to their boxes: all of them, or on failure none. */
wh_status wh_accumulate(int64_t count, wh_grad_box *const *boxes, wh_tensor *const *grads);

/* A box's saved content, valid while the scope is open. */
typedef struct {
    wh_grad_box *box;
    wh_tensor *grad;
    bool zeroed;
} wh_box_state;

wh_status wh_save_box(wh_grad_box *box, wh_box_state *state);
void wh_restore_box(const wh_box_state *state);

/* Tells the tape's hook of a pass from `outputs` whose other arguments the caller has refused.
 * It needs no scope. */
void wh_refuse_backward(int count, wh_tensor *const *outputs);

#endif
