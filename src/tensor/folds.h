/* The variants of the CPU's kernels `reduce_terms` and `scan`, beyond those of wh_combiner. */
#ifndef WH_TENSOR_FOLDS_H
#define WH_TENSOR_FOLDS_H

#include "tensor/fused.h"

enum {
    /* Sums of float32 or float64. */
    WH_SQUARES = WH_ARGMIN + 1,
    WH_DEVIATIONS, /* the squared distances from the mean */
    WH_NUMBERS,    /* the elements that are not NaN */

    /* Scans of them, by operands. */
    WH_SUM_BACK,     /* x: running sums from the end */
    WH_RECURRENCE,   /* a, b: y[i] = a[i] y[i - 1] + b[i] */
    WH_CUMPROD_GRAD, /* x, the gradient of y, and y = cumprod(x) */
    WH_PROD_GRAD     /* x, and the gradient of its product */
};

#endif
