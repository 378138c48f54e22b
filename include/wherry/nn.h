/* Activations, losses and optimizer steps. */
#ifndef WHERRY_NN_H
#define WHERRY_NN_H

#include "tensor.h"

/* These take a sparse tensor too, and act on its stored values. */
WH_API wh_tensor *wh_relu(wh_tensor *x);
WH_API wh_tensor *wh_relu6(wh_tensor *x);
WH_API wh_tensor *wh_leaky_relu(wh_tensor *x, double negative_slope);

/* Zeroes each element, or each stored entry, with probability `p`, and divides the
 * others by 1 - p. */
WH_API wh_tensor *wh_dropout(wh_tensor *x, double p);

/* The same with one draw for each position along `axes`, shared by the other axes. */
WH_API wh_tensor *wh_dropout_along(wh_tensor *x, double p, int count, const int64_t *axes);

WH_API wh_tensor *wh_softmax(wh_tensor *x, int64_t axis);
WH_API wh_tensor *wh_log_softmax(wh_tensor *x, int64_t axis);

typedef enum wh_reduction {
    WH_REDUCE_NONE = 0,
    WH_REDUCE_MEAN = 1,
    WH_REDUCE_SUM = 2
} wh_reduction;

/* Zero in every field gives the plain loss of each sample, with classes on axis 0. */
typedef struct wh_cross_entropy_options {
    int64_t axis; /* of the classes */
    wh_reduction reduction;
    wh_tensor *weight;  /* one for each class, or NULL */
    bool soft_label;    /* labels are distributions, in the shape of the input */
    bool probabilities; /* the input has been through a softmax already */
    bool ignore;        /* leave out the samples labelled `ignore_index` */
    int64_t ignore_index;
    double label_smoothing;
} wh_cross_entropy_options;

/* `label` holds class numbers, in the shape of `input` without the class axis or with 1
 * there. NULL options give the mean, with classes on the last axis. */
WH_API wh_tensor *wh_cross_entropy(wh_tensor *input, wh_tensor *label,
                                   const wh_cross_entropy_options *options);

/* The optimizer steps change `parameter` in place and record nothing. `rate` holds one
 * number. `weight_decay` times the parameter is added to the gradient. */
WH_API wh_status wh_sgd_step(wh_tensor *parameter, wh_tensor *grad, wh_tensor *rate,
                             double weight_decay);

typedef struct wh_adam_options {
    double beta1, beta2, epsilon, weight_decay;
    bool decoupled; /* AdamW: the decay shrinks the parameter, and skips the moments */
} wh_adam_options;

/* What Adam remembers of one parameter. The caller releases the three tensors. */
typedef struct wh_adam_state {
    wh_tensor *moment1, *moment2, *steps;
} wh_adam_state;

WH_API wh_status wh_adam_init(wh_tensor *parameter, wh_adam_state *state);
WH_API wh_status wh_adam_step(wh_tensor *parameter, wh_tensor *grad, wh_tensor *rate,
                              const wh_adam_state *state, const wh_adam_options *options);

#endif
