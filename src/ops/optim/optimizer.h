/* The two halves of a step whose rule is written outside the library. `name` is for errors. */
#ifndef WH_OPS_OPTIM_OPTIMIZER_H
#define WH_OPS_OPTIM_OPTIMIZER_H

#include "tensor/tensor.h"

/* What a rule computes with: dense tensors, of which those of 16 bits are widened to float32. */
typedef struct {
    wh_tensor *values; /* the parameter's, or its master's */
    wh_tensor *grad;   /* in the shape of `values`, with the weight decay added */
    wh_tensor *rate;   /* 0-D */
    wh_tensor *rows;   /* the parameter's rows that `values` holds, or NULL for all */
} wh_update_operands;

/* With `by_rows`, a row-sparse gradient selects its rows. `values` is a copy, and `rate` has its
 * real dtype. The caller releases the four. */
wh_status wh_read_update(const char *name, wh_tensor *parameter, wh_tensor *master, wh_tensor *grad,
                         wh_tensor *rate, double weight_decay, bool by_rows,
                         wh_update_operands *out);

/* Writes `source` to `rows` of the values of `x`, or with NULL to all, as part of the open
 * transaction. The rows must be those of wh_read_update, which has checked them. */
wh_status wh_write_update(const char *name, wh_tensor *x, wh_tensor *rows, wh_tensor *source);

#endif
