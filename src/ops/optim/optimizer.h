/* The parts of an optimizer's step: for the fused rules, and for rules written in Python. */
#ifndef WH_OPS_OPTIM_OPTIMIZER_H
#define WH_OPS_OPTIM_OPTIMIZER_H

#include "engine/transaction.h"
#include "ops/sparse/sparse.h"

/* A step joins the open transaction, or has its own, so that a failure changes nothing. */
typedef struct {
    wh_scope scope;
    wh_transaction transaction;
    bool recording;
} wh_update;

/* Call the second even if the first fails. `name` is for errors. */
wh_status wh_begin_update(wh_update *u, const char *name, const wh_tensor *parameter,
                          const wh_tensor *master, const wh_tensor *grad);
wh_status wh_end_update(wh_update *u, wh_status status);

static inline bool wh_needs_master(const wh_tensor *x)
{
    return x->dtype == WH_FLOAT16 || x->dtype == WH_BFLOAT16;
}

wh_status wh_check_master(const wh_tensor *values, const wh_tensor *master);

/* What 16-bit `values` stand for, as a new float32 tensor. */
wh_tensor *wh_precise_values(wh_tensor *values, wh_tensor *master);

/* Brings `*grad` to the shape of the parameter's values or, if `rows` is given and it has sparse
 * rows, to those rows and their numbers. `*decay` times the parameter is still to be added. */
wh_status wh_align_grad(wh_tensor *parameter, wh_tensor **grad, wh_tensor *rate, double *decay,
                        wh_tensor **rows);

typedef struct {
    wh_tensor *values; /* the parameter's, or its master's */
    wh_tensor *grad;   /* dense, in the shape of `values`, with the weight decay added */
    wh_tensor *rate;   /* 0-D */
    wh_tensor *rows;   /* the parameter's rows that `values` holds, or NULL for all */
} wh_update_operands;

/* With `by_rows`, a row-sparse gradient selects its rows. The scope owns the results, and `values`
 * may be the parameter's own. */
wh_status wh_read_operands(wh_tensor *parameter, wh_tensor *master, wh_tensor *grad,
                           wh_tensor *rate, double weight_decay, bool by_rows,
                           wh_update_operands *out);

/* Writes `source` to `rows` of `x`, or with NULL to all of it. The rows must be those of
 * wh_read_operands, which has checked them. */
wh_status wh_write_rows(wh_tensor *x, wh_tensor *rows, wh_tensor *source);

/* The same two, each as an update of its own. Here the caller owns the operands, `values` is a copy
 * of at least 32 bits, and `rate` has its real dtype. */
wh_status wh_read_update(const char *name, wh_tensor *parameter, wh_tensor *master, wh_tensor *grad,
                         wh_tensor *rate, double weight_decay, bool by_rows,
                         wh_update_operands *out);
wh_status wh_write_update(const char *name, wh_tensor *x, wh_tensor *rows, wh_tensor *source);

typedef struct {
    const char *rule; /* a name of tensor/rules.h */
    double settings[4];
    wh_tensor *parameter, *master, *grad, *rate;
    wh_tensor *const *state;
    int state_count;
    double weight_decay;
    bool decoupled, by_rows;
} wh_rule_step;

/* A built-in rule's step in place, as an update of its own. It is not `*taken`, and nothing is
 * done, in a program, where the place lacks the kernel, or for complex or strided tensors. */
wh_status wh_step_by_rule(const char *name, const wh_rule_step *step, bool *taken);

#endif
