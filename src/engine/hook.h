/* The hook for distributed training. It is called at the end of each backward pass, before the
 * gradients are final, and may replace them or fail the pass. Inside a program it may append steps
 * that call it again at each run. No compiler pass drops, merges or reorders those, a clone for
 * test keeps only those it needs, and they cannot be saved. The hook's functions are called outside
 * any scope. */
#ifndef WH_ENGINE_HOOK_H
#define WH_ENGINE_HOOK_H

#include "engine/program.h"

/* A flag of wh_gradients: the results are for an optimizer, so the hook may replace them. */
enum { WH_FOR_UPDATE = 1 << 8 };

typedef enum { WH_PASS_LOCAL, WH_PASS_ACCUMULATES, WH_PASS_FOR_UPDATE } wh_pass_kind;

typedef struct {
    wh_pass_kind kind;
    wh_status status;
    bool communicates;   /* a rule in its graph communicates, even if it was not reached */
    wh_grad_box **boxes; /* of the tensors in its graph; NULL if it failed before it found them */
    int64_t box_count;

    /* For an update: the inputs, and the gradient of each one's values or NULL. `replaced` starts
     * as NULLs, and the hook may store new references there. */
    int count;
    wh_tensor *const *inputs, *const *grads;
    wh_tensor **replaced;
} wh_pass_end;

/* A step's attributes, which only the hook interprets. */
enum { WH_HOOK_KEY, WH_HOOK_ACTION, WH_HOOK_HEIGHT, WH_HOOK_ATTRS };

typedef struct {
    /* A failure undoes the pass. The result is ignored if that had failed already. */
    wh_status (*end_pass)(const wh_pass_end *end);

    /* Puts in `results` a reference for each operand. */
    wh_status (*step)(const wh_call *call, wh_tensor **results);

    /* Ends a run of a program that has steps. A failure drops the updates that were deferred. */
    wh_status (*end_run)(const wh_program *program);
} wh_hook;

/* NULL unless the process is one of several. */
extern const wh_hook *_Atomic wh_tape_hook;

wh_status wh_hook_end_pass(const wh_pass_end *end);
wh_status wh_hook_end_run(const wh_program *program);

/* Appends a step to the current program. One operand gives a result like it. Two, some rows and
 * their indices, give any number of both. */
wh_status wh_hook_step(int count, wh_tensor *const *operands, const int64_t *attr,
                       wh_tensor **results);

/* One of these follows each step, with its attributes, and keeps it in the program. */
extern const wh_prim wh_prim_keep_step;

#endif
