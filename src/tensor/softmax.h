/* The variants of the kernel dense_softmax, and their operands. Attribute 0 is the axis. */
#ifndef WH_TENSOR_SOFTMAX_H
#define WH_TENSOR_SOFTMAX_H

typedef enum {
    WH_DENSE_SOFTMAX,     /* x */
    WH_DENSE_LOG_SOFTMAX, /* x */
    WH_SOFTMAX_GRAD,      /* the result, and its gradient */
    WH_LOG_SOFTMAX_GRAD,  /* likewise */
    WH_CLASS_LOSS,        /* x, labels; smoothing and soft labels only along the last axis */
    WH_CLASS_LOSS_GRAD,   /* those, and the result's gradient */
    WH_CROSS_ENTROPY,     /* an accelerator's alone, as is the next; see below */
    WH_CROSS_ENTROPY_GRAD
} wh_softmax_variant;

/* The operands and attributes of the last two. An absent weight is a number. */
enum { WH_CE_X, WH_CE_LABEL, WH_CE_WEIGHT, WH_CE_G, WH_CE_DIVISOR };
enum { WH_CE_AXIS, WH_CE_SMOOTHING, WH_CE_IGNORES, WH_CE_IGNORED, WH_CE_REDUCTION, WH_CE_ATTRS };

#endif
