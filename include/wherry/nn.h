/* Activations, losses and optimizer steps. */
#ifndef WHERRY_NN_H
#define WHERRY_NN_H

#include "tensor.h"

/* These map zero to zero, so they take a sparse tensor too, and keep its pattern. */
WH_API wh_tensor *wh_relu(wh_tensor *x);
WH_API wh_tensor *wh_relu6(wh_tensor *x);
WH_API wh_tensor *wh_leaky_relu(wh_tensor *x, double negative_slope);
WH_API wh_tensor *wh_elu(wh_tensor *x, double alpha);
WH_API wh_tensor *wh_celu(wh_tensor *x, double alpha);
WH_API wh_tensor *wh_selu(wh_tensor *x, double scale, double alpha);
WH_API wh_tensor *wh_gelu(wh_tensor *x, bool approximate);
WH_API wh_tensor *wh_silu(wh_tensor *x);
WH_API wh_tensor *wh_mish(wh_tensor *x);
WH_API wh_tensor *wh_hardswish(wh_tensor *x);
WH_API wh_tensor *wh_softsign(wh_tensor *x);
WH_API wh_tensor *wh_tanhshrink(wh_tensor *x);
WH_API wh_tensor *wh_softshrink(wh_tensor *x, double threshold);
WH_API wh_tensor *wh_hardshrink(wh_tensor *x, double threshold);

/* So do these, if their settings map zero to zero. */
WH_API wh_tensor *wh_hardtanh(wh_tensor *x, double low, double high);
WH_API wh_tensor *wh_thresholded_relu(wh_tensor *x, double threshold, double value);

WH_API wh_tensor *wh_log_sigmoid(wh_tensor *x);
WH_API wh_tensor *wh_hardsigmoid(wh_tensor *x, double slope, double offset);
WH_API wh_tensor *wh_softplus(wh_tensor *x, double beta, double threshold);

/* Scales the elements below zero: by `weight`, which holds one number or one for each position
 * along `axis`; or each by its own draw from [lower, upper), and by their mean unless `training`.
 */
WH_API wh_tensor *wh_prelu(wh_tensor *x, wh_tensor *weight, int64_t axis);
WH_API wh_tensor *wh_rrelu(wh_tensor *x, double lower, double upper, bool training);

/* The largest of each run of `groups` elements along `axis`. The first gets a tie's gradient. */
WH_API wh_tensor *wh_maxout(wh_tensor *x, int64_t groups, int64_t axis);

/* For the halves a and b of `x` along `axis`: a sigmoid(b), and silu(a) b. */
WH_API wh_tensor *wh_glu(wh_tensor *x, int64_t axis);
WH_API wh_tensor *wh_swiglu(wh_tensor *x, int64_t axis);

/* softmax((x + Gumbel noise) / temperature). With `hard` it is one-hot, with the same gradient. */
WH_API wh_tensor *wh_gumbel_softmax(wh_tensor *x, double temperature, bool hard, int64_t axis);

/* Zeroes each element, or each stored entry, with probability `p`, and divides the
 * others by 1 - p. */
WH_API wh_tensor *wh_dropout(wh_tensor *x, double p);

/* The same with one draw for each position along `axes`, shared by the other axes. */
WH_API wh_tensor *wh_dropout_along(wh_tensor *x, double p, int count, const int64_t *axes);

/* Dropout for SELU networks, which keeps a mean of 0 and a variance of 1. `x` is dense. With
 * `channels` there is one draw for each position along the first two axes. */
WH_API wh_tensor *wh_alpha_dropout(wh_tensor *x, double p, bool channels);

/* The softmax of a sparse tensor is over its stored entries. Its logarithm is refused. */
WH_API wh_tensor *wh_softmax(wh_tensor *x, int64_t axis);
WH_API wh_tensor *wh_log_softmax(wh_tensor *x, int64_t axis);

/* `x` over its p-norm along `axis`, or over `epsilon` if that is larger. */
WH_API wh_tensor *wh_normalize(wh_tensor *x, double p, int64_t axis, double epsilon);

/* Gives each block of dense `x` over its last `rank` axes, whose sizes are `normalized_shape`, mean
 * 0 and variance 1, with `epsilon` added to the variance. Then it multiplies by `weight` and adds
 * `bias`, each NULL or with an element for each of a block's. Integers give float32.
 * Cost: one pass over `x`, and one for all the gradients.
 * Fails with WH_ERR_VALUE if the shapes do not fit. */
WH_API wh_tensor *wh_layer_norm(wh_tensor *x, int rank, const int64_t *normalized_shape,
                                wh_tensor *weight, wh_tensor *bias, double epsilon);

/* Gives each of `groups` runs of channels, in each sample of dense `x`, mean 0 and variance 1. The
 * samples are on axis 0 and the channels on `axis`. `weight` and `bias` are NULL, or have an
 * element for each channel. For wh_instance_norm each channel is a group. Fails with WH_ERR_VALUE
 * if `groups` does not divide the channels. */
WH_API wh_tensor *wh_group_norm(wh_tensor *x, int64_t groups, int64_t axis, wh_tensor *weight,
                                wh_tensor *bias, double epsilon);
WH_API wh_tensor *wh_instance_norm(wh_tensor *x, int64_t axis, wh_tensor *weight, wh_tensor *bias,
                                   double epsilon);

/* The results are x * factor * weight, over the blocks that wh_layer_norm has, and a vector of each
 * block's factor, 1 / sqrt(mean(x^2) + epsilon), which is at least float32 and has no gradient. */
WH_API wh_status wh_rms_norm(wh_tensor *x, int rank, const int64_t *normalized_shape,
                             wh_tensor *weight, double epsilon, wh_tensor *results[2]);

/* y[n, k] = x1[n] weight[k] x2[n]^T + bias[k], of dense operands. `bias` may be NULL.
 * Cost: O(rows * elements of the weight). */
WH_API wh_tensor *wh_bilinear(wh_tensor *x1, wh_tensor *x2, wh_tensor *weight, wh_tensor *bias);

/* float32 with a new last axis, which is 1 at each class number of `x` and else 0. `num_classes`
 * holds one integer, or is NULL for the fewest that will do.
 * Fails with WH_ERR_INDEX for a number that is no class. */
WH_API wh_tensor *wh_one_hot(wh_tensor *x, wh_tensor *num_classes);

/* y[..., j] = j < x[...], for j below `maxlen`, which holds one integer or is NULL for max(x). */
WH_API wh_tensor *wh_sequence_mask(wh_tensor *x, wh_tensor *maxlen, wh_dtype dtype);

/* (1 - epsilon) label + epsilon prior_dist, along the last axis. A NULL prior is uniform. */
WH_API wh_tensor *wh_label_smooth(wh_tensor *label, wh_tensor *prior_dist, double epsilon);

/* Rows `x` of `weight`; zeros for `padding_index`, unless that is negative. With `sparse_grad` the
 * gradient of `weight` is a COO tensor of the rows that were read. */
WH_API wh_tensor *wh_embedding(wh_tensor *x, wh_tensor *weight, int64_t padding_index,
                               bool sparse_grad);

typedef struct wh_batch_norm_options {
    wh_tensor *running_mean, *running_var;
    wh_tensor *weight, *bias; /* or NULL */
    int64_t axis;             /* of the channels */
    bool training; /* use the batch's statistics, and move the running ones towards them */
    double momentum, epsilon;
    bool also_for_test; /* with `training`: a program's clone for test uses the batch's too */
} wh_batch_norm_options;

WH_API wh_tensor *wh_batch_norm(wh_tensor *x, const wh_batch_norm_options *options);

/* For each of up to three spatial axes. A convolution takes `size` from its weight. */
typedef struct wh_window {
    int64_t size[3], stride[3], padding[3][2], dilation[3];
} wh_window;

/* As the padding before an axis of dense images: as much on both sides as gives ceil(size / stride)
 * windows, with the odd element after. */
enum { WH_SAME_PADDING = -1 };

typedef struct wh_conv_options {
    wh_window window;
    int64_t groups;
    bool channels_last;
    /* For the transpose: more elements at each axis's end or, unless 0, the result's sizes. */
    int64_t output_padding[3], output_size[3];
} wh_conv_options;

/* The cross-correlation of dense, floating `x`, [batch, channels, spatial...] with one to three
 * spatial axes, and `weight`, [filters, channels / groups, size...]; plus `bias`, which may be
 * NULL. The transpose is its gradient in `x`, and takes a `weight` of [channels, filters / groups,
 * size...]. Cost: a matrix product, with the windows of a few images in memory at a time. Fails
 * with WH_ERR_VALUE if the shapes do not fit, or if an axis would have no window. */
WH_API wh_tensor *wh_conv(wh_tensor *x, wh_tensor *weight, wh_tensor *bias,
                          const wh_conv_options *options);
WH_API wh_tensor *wh_conv_transpose(wh_tensor *x, wh_tensor *weight, wh_tensor *bias,
                                    const wh_conv_options *options);

typedef struct wh_pool_options {
    wh_window window; /* without dilation */
    bool channels_last;
    bool ceil_mode;     /* a last window may reach beyond the padding */
    bool adaptive;      /* `window.size` is the result's, or 0 to keep one; the rest is not read */
    bool count_padding; /* a mean counts the padding as zeros */
    double divisor;     /* unless 0, what a mean divides each sum by */
} wh_pool_options;

/* The mean, or the maximum, of each window of each channel of such an `x`. The second result is the
 * int32 offset of the first maximum among the spatial axes, and that element gets the gradient. A
 * window that holds only padding has the lowest finite number as its maximum, at offset -1.
 * Cost: O(windows * their size). Fails as wh_conv does. */
WH_API wh_tensor *wh_avg_pool(wh_tensor *x, const wh_pool_options *options);
WH_API wh_status wh_max_pool(wh_tensor *x, const wh_pool_options *options, wh_tensor *results[2]);

/* Sparse `x` is [batch, spatial..., channels], and `weight` [size..., in, out]. The result stores
 * each site that a stored one reaches; if `submanifold`, the sites of `x`, with stride 1 and the
 * kernel centred. The neighbours are found once for a set of sites and a window, and kept with the
 * sites. Cost: O(sites * window size) to find them, and O(pairs of neighbours * in * out). */
WH_API wh_tensor *wh_sparse_conv(wh_tensor *x, wh_tensor *weight, const wh_window *window,
                                 bool submanifold);
WH_API wh_tensor *wh_sparse_max_pool(wh_tensor *x, const wh_window *window, bool ceil_mode);

/* Brings `x`, such as the result of wh_sparse_conv on `like` with this window, back to the sites of
 * `like`, whose values are not used: the transposed convolution, at those sites alone. `weight` is
 * [size..., channels of x, out]. Fails with WH_ERR_VALUE unless that convolution would give the
 * batch and spatial sizes of `x`. */
WH_API wh_tensor *wh_sparse_inverse_conv(wh_tensor *x, wh_tensor *weight, wh_tensor *like,
                                         const wh_window *window);

/* softmax(query key^T / sqrt(width)) value, over the entries of `sparse_mask`, which is [batch *
 * heads, length, length] or one matrix for all. The three are [batch, heads, length, width]. Zeros
 * in `key_padding_mask`, [batch, length], and in `attn_mask`, [length, length], leave entries out;
 * either may be NULL. A query with no entry gives zeros. */
WH_API wh_tensor *wh_sparse_attention(wh_tensor *query, wh_tensor *key, wh_tensor *value,
                                      wh_tensor *sparse_mask, wh_tensor *key_padding_mask,
                                      wh_tensor *attn_mask);

/* Each element's loss, which is 0 where the label is -100. `pos_weight`, which may be NULL, weighs
 * the positive labels. */
WH_API wh_tensor *wh_binary_cross_entropy_with_logits(wh_tensor *logit, wh_tensor *label,
                                                      wh_tensor *pos_weight);

/* The same times `weight`, which broadcasts and may be NULL. Where that is 0, so are the loss and
 * its gradient, whatever the logit and the label hold. */
WH_API wh_tensor *wh_weighted_binary_cross_entropy_with_logits(wh_tensor *logit, wh_tensor *label,
                                                               wh_tensor *weight,
                                                               wh_tensor *pos_weight);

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
    bool lazy;      /* a gradient with sparse rows updates those rows alone */
} wh_adam_options;

/* What Adam remembers of one parameter. The caller releases the three tensors. */
typedef struct wh_adam_state {
    wh_tensor *moment1, *moment2, *steps;
} wh_adam_state;

WH_API wh_status wh_adam_init(wh_tensor *parameter, wh_adam_state *state);
WH_API wh_status wh_adam_step(wh_tensor *parameter, wh_tensor *grad, wh_tensor *rate,
                              const wh_adam_state *state, const wh_adam_options *options);

/* Mixed precision. A float16 or bfloat16 parameter cannot hold a step smaller than its rounding
 * error, so train it through master weights: a float32 copy of its values, which takes the steps.
 * The caller releases `*master`. For any other dtype it is NULL, with which the steps below are
 * those above. */
WH_API wh_status wh_master_init(wh_tensor *parameter, wh_tensor **master);

/* These leave the rounded `master` in `parameter`. An element of the parameter that was given
 * another value since the last step continues from that value. */
WH_API wh_status wh_sgd_step_mixed(wh_tensor *parameter, wh_tensor *master, wh_tensor *grad,
                                   wh_tensor *rate, double weight_decay);
WH_API wh_status wh_adam_step_mixed(wh_tensor *parameter, wh_tensor *master, wh_tensor *grad,
                                    wh_tensor *rate, const wh_adam_state *state,
                                    const wh_adam_options *options);

/* Copies such changed elements into `master` now. Only code that reads `master` needs this. */
WH_API wh_status wh_master_refresh(wh_tensor *parameter, wh_tensor *master);

#endif
