/* Losses that rank samples or keep them a margin apart. */
#include "ops/math/formula.h"
#include "ops/nn/formula.h"
#include "tensor/folds.h"

/* max(0, x), with slope 1 at 0, where relu has 0. */
static wh_tensor *hinge(wh_tensor *x)
{
    return WH_MAP(where_positive, wh_neg(x), wh_scalar(0), x);
}

static wh_tensor *by_label(wh_tensor *label, wh_tensor *if_one, wh_tensor *if_minus_one)
{
    return WH_MAP(where, WH_MAP(equal, label, wh_scalar(1)), if_one,
                  WH_MAP(where, WH_MAP(equal, label, wh_scalar(-1)), if_minus_one, wh_scalar(0)));
}

static wh_tensor *squared_norms(wh_tensor *x)
{
    return wh_sum_terms(WH_SQUARES, x, WH_AXIS(x->rank - 1), false);
}

static wh_tensor *margin_ranking_loss(wh_tensor *input, wh_tensor *other, wh_tensor *label,
                                      double margin, wh_reduction reduction)
{
    wh_dtype dtype = WH_FLOAT32;
    if (WH_WIDEN(&dtype, WH_NEEDED(input), WH_NEEDED(other), WH_NEEDED(label)))
        return NULL;
    return wh_reduce_loss(
        wh_relu(wh_plus(WH_MAP(multiply, label, WH_MAP(subtract, other, input)), margin)),
        reduction, dtype);
}

wh_tensor *wh_margin_ranking_loss(wh_tensor *input, wh_tensor *other, wh_tensor *label,
                                  double margin, wh_reduction reduction)
{
    WH_FUSED_OPERATION("margin_ranking_loss", input,
                       margin_ranking_loss(input, other, label, margin, reduction));
}

static wh_tensor *hinge_embedding_loss(wh_tensor *input, wh_tensor *label, double margin,
                                       wh_reduction reduction)
{
    wh_dtype dtype = WH_FLOAT32;
    if (WH_WIDEN(&dtype, WH_NEEDED(input), WH_NEEDED(label)))
        return NULL;
    return wh_reduce_loss(
        by_label(label, input, wh_relu(WH_MAP(subtract, wh_scalar(margin), input))), reduction,
        dtype);
}

wh_tensor *wh_hinge_embedding_loss(wh_tensor *input, wh_tensor *label, double margin,
                                   wh_reduction reduction)
{
    WH_FUSED_OPERATION("hinge_embedding_loss", input,
                       hinge_embedding_loss(input, label, margin, reduction));
}

static wh_tensor *cosine_embedding_loss(wh_tensor *input1, wh_tensor *input2, wh_tensor *label,
                                        double margin, wh_reduction reduction)
{
    const double epsilon = 1e-11;
    wh_dtype dtype = WH_FLOAT32;
    if (WH_WIDEN(&dtype, WH_NEEDED(input1), WH_NEEDED(input2), WH_NEEDED(label)))
        return NULL;
    if (label->rank != 1 || input1->rank != input2->rank || input1->rank < 1 || input1->rank > 2)
        return wh_fail_null(WH_ERR_VALUE,
                            "input1 and input2 must be two vectors or two matrices, and label a "
                            "vector, but they have shapes %s, %s and %s",
                            WH_SHAPE(input1), WH_SHAPE(input2), WH_SHAPE(label));
    wh_tensor *norms = WH_MAP(multiply, wh_sqrt(wh_plus(squared_norms(input1), epsilon)),
                              wh_sqrt(wh_plus(squared_norms(input2), epsilon)));
    wh_tensor *cosine = WH_MAP(divide, wh_sum_along(WH_MAP(multiply, input1, input2), -1), norms);
    return wh_reduce_loss(by_label(label, wh_one_minus(cosine), hinge(wh_plus(cosine, -margin))),
                          reduction, dtype);
}

wh_tensor *wh_cosine_embedding_loss(wh_tensor *input1, wh_tensor *input2, wh_tensor *label,
                                    double margin, wh_reduction reduction)
{
    WH_OPERATION("cosine_embedding_loss",
                 cosine_embedding_loss(input1, input2, label, margin, reduction));
}

static wh_tensor *triplet_margin_loss(wh_tensor *positive, wh_tensor *negative, wh_tensor *between,
                                      double margin, wh_reduction reduction)
{
    wh_dtype dtype = WH_FLOAT32;
    if (WH_WIDEN(&dtype, WH_NEEDED(positive), WH_NEEDED(negative), WH_OPTIONAL(between)))
        return NULL;
    if (!(margin >= 0))
        return wh_fail_null(WH_ERR_VALUE, "margin must be at least 0, not %g", margin);
    wh_tensor *nearest = between ? WH_MAP(minimum, negative, between) : negative;
    return wh_reduce_loss(hinge(wh_plus(WH_MAP(subtract, positive, nearest), margin)), reduction,
                          dtype);
}

wh_tensor *wh_triplet_margin_loss(wh_tensor *positive, wh_tensor *negative, wh_tensor *between,
                                  double margin, wh_reduction reduction)
{
    WH_OPERATION("triplet_margin_loss",
                 triplet_margin_loss(positive, negative, between, margin, reduction));
}

static wh_tensor *soft_margin_loss(wh_tensor *input, wh_tensor *label, wh_reduction reduction)
{
    wh_dtype dtype = WH_FLOAT32;
    if (WH_WIDEN(&dtype, WH_NEEDED(input), WH_NEEDED(label)) || WH_NEED_ONE_SHAPE(input, label))
        return NULL;
    return wh_reduce_loss(wh_neg(wh_log_sigmoid(WH_MAP(multiply, input, label))), reduction, dtype);
}

wh_tensor *wh_soft_margin_loss(wh_tensor *input, wh_tensor *label, wh_reduction reduction)
{
    WH_FUSED_OPERATION("soft_margin_loss", input, soft_margin_loss(input, label, reduction));
}

static wh_tensor *multi_label_soft_margin_loss(wh_tensor *input, wh_tensor *label,
                                               wh_tensor *weight, wh_reduction reduction)
{
    wh_dtype dtype = WH_FLOAT32;
    if (WH_WIDEN(&dtype, WH_NEEDED(input), WH_NEEDED(label), WH_OPTIONAL(weight)) ||
        WH_NEED_ONE_SHAPE(input, label))
        return NULL;
    wh_tensor *loss = wh_weighted_binary_cross_entropy_with_logits(input, label, weight, NULL);
    if (reduction != WH_REDUCE_MEAN)
        loss = wh_mean(loss, 1, (int64_t[]){-1}, false);
    return wh_reduce_loss(loss, reduction, dtype);
}

wh_tensor *wh_multi_label_soft_margin_loss(wh_tensor *input, wh_tensor *label, wh_tensor *weight,
                                           wh_reduction reduction)
{
    WH_FUSED_OPERATION("multi_label_soft_margin_loss", input,
                       multi_label_soft_margin_loss(input, label, weight, reduction));
}

static wh_tensor *multi_margin_loss(wh_tensor *input, wh_tensor *label, wh_tensor *weight, double p,
                                    double margin, wh_reduction reduction)
{
    wh_dtype dtype = WH_FLOAT32;
    if (WH_WIDEN(&dtype, WH_NEEDED(input), WH_OPTIONAL(weight)) || wh_need_index(label, 1, "label"))
        return NULL;
    if (input->rank != 2)
        return wh_fail_null(WH_ERR_VALUE, "input must be [samples, classes], not %s",
                            WH_SHAPE(input));
    if (wh_need_one_each(label, "label", input, 0) ||
        (weight && wh_need_one_each(weight, "weight", input, 1)))
        return NULL;
    wh_tensor *index = wh_unsqueeze(label, 1);
    wh_tensor *picked = wh_take(input, index, (wh_addressing){.axis = 1, .along = true});
    wh_tensor *is_rival = WH_MAP(not_equal, index, wh_iota(wh_axes_size(input, WH_AXIS(1)), input));
    wh_tensor *terms = hinge(wh_plus(WH_MAP(subtract, input, picked), margin));
    terms =
        WH_MAP(where, is_rival, p == 1 ? terms : WH_MAP(pow, terms, wh_scalar(p)), wh_scalar(0));
    wh_tensor *loss = wh_mean(terms, 1, (int64_t[]){1}, false);
    return wh_reduce_loss(weight ? WH_MAP(multiply, loss, wh_take(weight, label, WH_ROWS)) : loss,
                          reduction, dtype);
}

wh_tensor *wh_multi_margin_loss(wh_tensor *input, wh_tensor *label, wh_tensor *weight, double p,
                                double margin, wh_reduction reduction)
{
    WH_FUSED_OPERATION("multi_margin_loss", input,
                       multi_margin_loss(input, label, weight, p, margin, reduction));
}

static wh_tensor *npair_loss(wh_tensor *anchor, wh_tensor *positive, wh_tensor *labels,
                             double l2_reg)
{
    wh_dtype dtype = WH_FLOAT32;
    if (WH_WIDEN(&dtype, WH_NEEDED(anchor), WH_NEEDED(positive)) ||
        WH_NEED_ONE_SHAPE(anchor, positive) || wh_need_dense(labels, "labels"))
        return NULL;
    if (anchor->rank != 2)
        return wh_fail_null(WH_ERR_VALUE, "anchor must be a matrix, not of shape %s",
                            WH_SHAPE(anchor));
    labels = wh_flatten(labels, 0, -1);
    if (!labels || wh_need_one_each(labels, "labels", anchor, 0))
        return NULL;
    wh_tensor *alike = wh_as_dtype(WH_MAP(equal, wh_unsqueeze(labels, 1), labels), anchor->dtype);
    wh_tensor *log_p = wh_log_softmax(wh_matmul(anchor, wh_matrix_transpose(positive)), 1);
    wh_tensor *likelihood =
        WH_MAP(divide, wh_sum_along(WH_MAP(multiply, alike, log_p), 1), wh_sum_along(alike, 1));
    wh_tensor *penalty =
        wh_times(WH_MAP(add, squared_norms(anchor), squared_norms(positive)), l2_reg / 4);
    return wh_reduce_loss(WH_MAP(subtract, penalty, likelihood), WH_REDUCE_MEAN, dtype);
}

wh_tensor *wh_npair_loss(wh_tensor *anchor, wh_tensor *positive, wh_tensor *labels, double l2_reg)
{
    WH_OPERATION("npair_loss", npair_loss(anchor, positive, labels, l2_reg));
}
