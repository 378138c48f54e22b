/* The variants of the kernel dense_softmax, and their operands. Attribute 0 is the axis. */
#ifndef WH_TENSOR_SOFTMAX_H
#define WH_TENSOR_SOFTMAX_H

typedef enum {
    WH_DENSE_SOFTMAX,     /* x */
    WH_DENSE_LOG_SOFTMAX, /* x */
    WH_SOFTMAX_GRAD,      /* the result, and its gradient */
    WH_LOG_SOFTMAX_GRAD,  /* likewise */
    WH_CLASS_LOSS,        /* x, labels; smoothing and soft labels only along the last axis */
    WH_CLASS_LOSS_GRAD    /* those, and the result's gradient */
} wh_softmax_variant;

#endif
