/* Reverse-mode gradients. An operation is recorded when one of its operands requires a
 * gradient and recording is on in the calling thread. */
#ifndef WHERRY_AUTOGRAD_H
#define WHERRY_AUTOGRAD_H

#include "tensor.h"

WH_API wh_status wh_set_requires_grad(wh_tensor *x, bool requires_grad);
WH_API bool wh_requires_grad(const wh_tensor *x);

/* Whether no recorded operation made `x`. */
WH_API bool wh_is_leaf(const wh_tensor *x);

/* Turns recording on or off for this thread, and returns what it was. */
WH_API bool wh_set_grad_enabled(bool enabled);
WH_API bool wh_is_grad_enabled(void);

/* A tensor with the memory of `x` and none of its history. */
WH_API wh_tensor *wh_detach(wh_tensor *x);

/* Makes a tensor that is not a leaf keep its gradient too. */
WH_API wh_status wh_retain_grad(wh_tensor *x);

enum {
    WH_RETAIN_GRAPH = 1, /* keep the saved tensors, for another pass */
    WH_CREATE_GRAPH = 2  /* record the pass, so that its results have gradients */
};

/* Adds the gradient of the sum of `y` to each leaf that it depends on. */
WH_API wh_status wh_backward(wh_tensor *y);

/* The same for several outputs, each weighted by its entry in `seeds`. A NULL `seeds`,
 * or a NULL in it, stands for ones. A failure changes no gradient. */
WH_API wh_status wh_backward_from(int count, wh_tensor *const *outputs, wh_tensor *const *seeds,
                                  unsigned flags);

/* Puts in `grads` the gradient of the outputs with respect to each input, or NULL where they do not
 * depend on it, and changes no leaf. */
WH_API wh_status wh_gradients(int count, wh_tensor *const *outputs, wh_tensor *const *seeds,
                              int input_count, wh_tensor *const *inputs, unsigned flags,
                              wh_tensor **grads);

/* Puts in `grad` what `x` has accumulated, in the layout of `x`, or NULL if nothing. */
WH_API wh_status wh_get_grad(wh_tensor *x, wh_tensor **grad);

/* Replaces it. */
WH_API wh_status wh_set_grad(wh_tensor *x, wh_tensor *grad);

/* Drops it. With `to_zero`, a tensor that had a gradient then reads as having zeros. */
WH_API void wh_clear_grad(wh_tensor *x, bool to_zero);

/* `backward` gets the gradient of the result and the result itself. `grads` starts as NULLs, and it
 * stores there a new reference for each input that has a gradient. For sparse tensors all of these
 * are the stored values. It is called outside any scope. `release` may be NULL. */
typedef struct wh_gradient_rule {
    wh_status (*backward)(void *context, wh_tensor *grad, wh_tensor *result, int count,
                          wh_tensor **grads);
    void (*release)(void *context);
    void *context;
} wh_gradient_rule;

/* A tensor with the memory of `result`, whose gradient goes to `inputs` by `rule`. The context is
 * released once, also after a failure. */
WH_API wh_tensor *wh_with_gradient(wh_tensor *result, int count, wh_tensor *const *inputs,
                                   wh_gradient_rule rule);

/* Has each backward pass call `rule` on the gradient of `x`, given as both `grad` and `result`,
 * with a count of 1. What it stores, if anything, replaces that gradient, and must have its shape.
 */
WH_API wh_status wh_add_grad_hook(wh_tensor *x, wh_gradient_rule rule);

#endif
