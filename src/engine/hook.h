/* The tape's hook, through which several processes train as one.
 *
 * It hears of the end of each backward pass, before that is final, and may replace the gradients or
 * fail the pass. Inside a program it may append steps that call it again at each run. No pass
 * drops, merges or reorders those, a clone for test keeps only those that it needs, and no file
 * holds one. The hook's functions are called outside any scope. */
#ifndef WH_ENGINE_HOOK_H
#define WH_ENGINE_HOOK_H

#include "engine/program.h"

/* A flag of wh_gradients: the results are for an optimizer, so the hook may replace them. */
enum { WH_FOR_UPDATE = 1 << 8 };

typedef enum { WH_PASS_LOCAL, WH_PASS_ACCUMULATES, WH_PASS_FOR_UPDATE } wh_pass_kind;

typedef struct {
    wh_pass_kind kind;
    wh_status status;
    bool communicates;   /* one of its rules does, whether or not it came that far */
    wh_grad_box **boxes; /* of the tensors in its graph; NULL if it failed before it found them */
    int64_t box_count;

    /* For an update: the inputs, and the gradient of each one's values or NULL. The hook puts in
     * `replaced`, which are NULL, references that it gives up. */
    int count;
    wh_tensor *const *inputs, *const *grads;
    wh_tensor **replaced;
} wh_pass_end;

/* What a step is to do is the hook's own business, as are `key` and `height`. */
enum { WH_HOOK_KEY, WH_HOOK_ACTION, WH_HOOK_HEIGHT, WH_HOOK_ATTRS };

typedef struct {
    /* A failure undoes the pass. The result is ignored if that had failed already. */
    wh_status (*end_pass)(const wh_pass_end *end);

    /* Puts in `results` a reference for each operand. */
    wh_status (*step)(const wh_call *call, wh_tensor **results);

    /* Ends a run of a program that has steps. A failure drops the updates that are waiting. */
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
