/* The variants, operands and attributes of the kernels layer_norm and channel_norm. */
#ifndef WH_TENSOR_NORMS_H
#define WH_TENSOR_NORMS_H

/* The forward pass is variant 0. The last two are an accelerator's alone. UNCENTERED is
 * layer_norm's, and adds to BACKWARD: it divides by the root mean square. With REMEMBERS,
 * channel_norm writes its result to an operand, and moves the mean and the variance towards the
 * batch's. */
enum { WH_NORM_BACKWARD = 1, WH_NORM_UNCENTERED = 2, WH_NORM_REMEMBERS = 4 };

/* THIRD is the bias, or the result's gradient. Only a batch's norm has the operands after it. */
enum {
    WH_NORM_X,
    WH_NORM_WEIGHT,
    WH_NORM_THIRD,
    WH_NORM_MEAN,
    WH_NORM_VARIANCE,
    WH_NORM_MEASURES,
    WH_NORM_RESULT
};

/* channel_norm's attributes. layer_norm has only epsilon. */
enum { WH_NORM_AXIS, WH_NORM_EPSILON, WH_NORM_GROUPS };
enum { WH_NORM_MOMENTUM = WH_NORM_GROUPS };

#endif
