/* Losses other than the cross entropies of nn.h, and the distances that they use.
 *
 * Operands are dense and real, and the cost is linear in their size unless an entry says otherwise.
 * The result has the dtype that the floating operands promote to, or float32 if there is none, and
 * 16-bit floats are computed in float32. Shapes that do not fit fail with WH_ERR_VALUE. */
#ifndef WHERRY_LOSS_H
#define WHERRY_LOSS_H

#include "nn.h"

/* -label log(input + epsilon) - (1 - label) log(1 - input + epsilon), for each element. */
WH_API wh_tensor *wh_log_loss(wh_tensor *input, wh_tensor *label, double epsilon);

/* The same with no epsilon, times `weight`, which broadcasts and may be NULL. A logarithm is at
 * least -100, and a slope at most 1e12 in size. An input outside [0, 1] gives NaN. */
WH_API wh_tensor *wh_binary_cross_entropy(wh_tensor *input, wh_tensor *label, wh_tensor *weight,
                                          wh_reduction reduction);

/* The binary cross entropy of sigmoid(logit), times (1 - q)^gamma, where q is the probability given
 * to the label. Positives weigh `alpha` and negatives 1 - alpha. `normalizer` is NULL or holds one
 * number, which divides the loss. */
WH_API wh_tensor *wh_sigmoid_focal_loss(wh_tensor *logit, wh_tensor *label, wh_tensor *normalizer,
                                        double alpha, double gamma, wh_reduction reduction);

/* With d = |input - label|: d^2 / 2 up to `delta`, and then delta (d - delta / 2). Unless `huber`,
 * that over `delta`. */
WH_API wh_tensor *wh_smooth_l1_loss(wh_tensor *input, wh_tensor *label, double delta, bool huber,
                                    wh_reduction reduction);

/* label (log(label) - input), or 0 where the label is not positive. With `log_target`, `label`
 * holds logarithms. With `per_sample`, the result is divided by the size of the first axis. */
WH_API wh_tensor *wh_kl_div(wh_tensor *input, wh_tensor *label, bool log_target, bool per_sample,
                            wh_reduction reduction);

/* rate - label log(rate), where the rate is exp(input) if `log_input`, and otherwise `input`, with
 * `epsilon` added under the logarithm. `full` adds Stirling's log(label!) for labels above 1. */
WH_API wh_tensor *wh_poisson_nll_loss(wh_tensor *input, wh_tensor *label, bool log_input, bool full,
                                      double epsilon, wh_reduction reduction);

/* (log(v) + (input - label)^2 / v) / 2, where v is at least `epsilon`; `full` adds log(2 pi) / 2.
 * `variance` may lack the last axis, or have 1 there. A negative one gives NaN. */
WH_API wh_tensor *wh_gaussian_nll_loss(wh_tensor *input, wh_tensor *label, wh_tensor *variance,
                                       bool full, double epsilon, wh_reduction reduction);

/* Minus the element of `input`, [samples, classes, ...], that each class number in `label` picks,
 * times its class's `weight`, which may be NULL. The mean is over the weights of the samples that
 * are not labelled `ignore_index`. Any other label that is no class fails with WH_ERR_INDEX. */
WH_API wh_tensor *wh_nll_loss(wh_tensor *input, wh_tensor *label, wh_tensor *weight,
                              int64_t ignore_index, wh_reduction reduction);

/* The mean over samples of 1 - 2 |input * truth| / (|input| + |truth| + epsilon). `input` is
 * [samples, ..., classes], and `label` [samples, ..., 1] holds the class numbers of the truth. */
WH_API wh_tensor *wh_dice_loss(wh_tensor *input, wh_tensor *label, double epsilon);

/* max(0, margin - label (input - other)). The three broadcast. */
WH_API wh_tensor *wh_margin_ranking_loss(wh_tensor *input, wh_tensor *other, wh_tensor *label,
                                         double margin, wh_reduction reduction);

/* `input` where the label is 1, max(0, margin - input) where it is -1, and otherwise 0. */
WH_API wh_tensor *wh_hinge_embedding_loss(wh_tensor *input, wh_tensor *label, double margin,
                                          wh_reduction reduction);

/* For the cosine c of each pair of rows: 1 - c where the label is 1, max(0, c - margin) where it
 * is -1, and otherwise 0. */
WH_API wh_tensor *wh_cosine_embedding_loss(wh_tensor *input1, wh_tensor *input2, wh_tensor *label,
                                           double margin, wh_reduction reduction);

/* max(0, positive - negative + margin), of an anchor's distances to a positive and a negative
 * sample. `between` is NULL, or the distance of those two, which replaces a larger `negative`. */
WH_API wh_tensor *wh_triplet_margin_loss(wh_tensor *positive, wh_tensor *negative,
                                         wh_tensor *between, double margin, wh_reduction reduction);

/* log(1 + exp(-label input)). */
WH_API wh_tensor *wh_soft_margin_loss(wh_tensor *input, wh_tensor *label, wh_reduction reduction);

/* The mean over the last axis of the binary cross entropy of sigmoid(input), times `weight`, which
 * broadcasts and may be NULL. */
WH_API wh_tensor *wh_multi_label_soft_margin_loss(wh_tensor *input, wh_tensor *label,
                                                  wh_tensor *weight, wh_reduction reduction);

/* For each row x of `input` with class y: the sum over the other classes i of
 * max(0, margin - x[y] + x[i])^p, over the number of classes, times weight[y] unless it is NULL. */
WH_API wh_tensor *wh_multi_margin_loss(wh_tensor *input, wh_tensor *label, wh_tensor *weight,
                                       double p, double margin, wh_reduction reduction);

/* The mean cross entropy of the rows of anchor positive^T with the samples of the same label, plus
 * l2_reg / 4 times the mean squared norms of both. Cost: O(samples^2 * width). */
WH_API wh_tensor *wh_npair_loss(wh_tensor *anchor, wh_tensor *positive, wh_tensor *labels,
                                double l2_reg);

/* Of normal distributions with mean `loc` and standard deviation `scale`: the logarithm of the
 * density at `value`, the entropy, and the Kullback-Leibler divergence from another. The operands
 * are dense and broadcast. */
WH_API wh_tensor *wh_normal_log_prob(wh_tensor *value, wh_tensor *loc, wh_tensor *scale);
WH_API wh_tensor *wh_normal_entropy(wh_tensor *scale);
WH_API wh_tensor *wh_normal_kl(wh_tensor *loc, wh_tensor *scale, wh_tensor *other_loc,
                               wh_tensor *other_scale);

/* x1 . x2 / max(|x1| |x2|, epsilon) along `axis` of the shape that the two broadcast to. */
WH_API wh_tensor *wh_cosine_similarity(wh_tensor *x1, wh_tensor *x2, int64_t axis, double epsilon);

/* The p-norm of x - y + epsilon along the last axis. */
WH_API wh_tensor *wh_pairwise_distance(wh_tensor *x, wh_tensor *y, double p, double epsilon,
                                       bool keepdim);

#endif
