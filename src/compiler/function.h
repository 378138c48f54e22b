/* A compiled function: the live part of a program, its inputs and outputs, and plans to run it. */
#ifndef WH_COMPILER_FUNCTION_H
#define WH_COMPILER_FUNCTION_H

#include "engine/program.h"

/* A program and its roots. Each output has two: its pattern (or -1), then its values. */
typedef struct {
    wh_program *program;
    int *roots;
    int root_count;
} wh_body;

typedef enum {
    WH_PLAN_PLAIN,   /* the body as it is */
    WH_PLAN_GRAD,    /* optimised, but with every step's gradient */
    WH_PLAN_NO_GRAD, /* for when nothing is recorded: fused and scheduled too */
    WH_PLAN_COUNT
} wh_plan_kind;

typedef struct {
    wh_object object;
    wh_body body;
    int *last_read;       /* for each value, the last instruction that needs its data, or -1 */
    int *last_use;        /* ... or its shape */
    void *_Atomic *memos; /* for each instruction; see memo.h */
} wh_plan;

struct wh_function {
    wh_object object;
    wh_body body;       /* its program's inputs are the function's */
    wh_tensor **inputs; /* a variable for each */
    wh_port *outputs;   /* their values are in the roots */
    int output_count;
    bool optimized;
    char *notes;
    wh_plan *_Atomic plans[WH_PLAN_COUNT];
};

/* Builds the plan on first use. The function owns it. */
wh_plan *wh_function_plan(wh_function *function, wh_plan_kind kind);

/* The passes, each in place. None changes what the roots compute, or moves a read past a write. */
wh_status wh_remove_dead_code(wh_body *body);
wh_status wh_remove_dead_instructions(wh_body *body); /* the same, but the values stay */
wh_status wh_simplify(wh_body *body); /* folds constants and merges common subexpressions */
wh_status wh_merge_dropout_masks(wh_body *body);
wh_status wh_fuse(wh_body *body, bool placed); /* `placed`: the values' places are final */
wh_status wh_schedule(wh_body *body);          /* delays results, so that fewer are held at once */

extern const wh_prim wh_prim_fused;

/* A saved function makes no writes, so this fails on a user's write to a captured tensor: on every
 * one if `any`, and else only on one that the outputs depend on. */
wh_status wh_check_lost_writes(const wh_program *program, int count, wh_tensor *const *outputs,
                               bool any);

/* Whether two calls compute the same outputs from their inputs. Each list has the first call's
 * tensors, and then as many of the second's. */
wh_status wh_compare_calls(const wh_program *program, int input_count, wh_tensor *const *inputs,
                           int output_count, wh_tensor *const *outputs, bool *same);

/* Drops the instructions whose primitive is NULL. */
void wh_close_gaps(wh_program *program);

/* Scratch: an int for each value, all set to `initial`. */
int *wh_per_value(const wh_program *program, int initial);

/* Adds to `uses` how often each value is an operand or a result. */
void wh_count_uses(const wh_body *body, int *uses);

/* The operation of an instruction, on the program's own values. The operand list is scratch. */
wh_status wh_op_of(const wh_program *program, const wh_instruction *instruction, wh_op *op);

/* Whether `x` is a captured tensor that can never change. */
static inline bool wh_is_fixed(const wh_tensor *x)
{
    return !x->identity &&
           (x->flags & (WH_IS_NUMBER | WH_IS_PATTERN | WH_IS_CONSTANT) || !x->storage);
}

#endif
