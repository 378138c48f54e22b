/* The chains of elementwise instructions in a program, as fusion and recomputation see them. */
#ifndef WH_COMPILER_CHAINS_H
#define WH_COMPILER_CHAINS_H

#include "compiler/function.h"

/* All but `compute` have an item for each value. They are scratch. */
typedef struct {
    wh_program *program;
    wh_dtype *compute; /* of each instruction; WH_AUTO if it cannot be fused */
    int *producer;     /* an instruction that can be fused, or -1 */
    int *uses;
    int *last_use;
    int *stored; /* it has to be in memory: it is a root, or some reader cannot take its step in */
} wh_chains;

wh_status wh_survey_chains(wh_chains *c, const wh_body *body);

/* Instructions, last first, and the values that they read from outside. */
typedef struct {
    int steps[WH_MAX_CPU_STEPS];
    int inputs[WH_MAX_CPU_INPUTS + 3], uses[WH_MAX_CPU_INPUTS + 3];
    int step_count, input_count;
} wh_group;

/* Adds an instruction that is earlier than the others, unless there would be more steps or inputs
 * than these. */
bool wh_grow_group(wh_group *g, const wh_program *program, int number, int most_steps,
                   int most_inputs);

/* Sets `g` to instruction `number` and all that leads to it from stored values. False if that
 * costs more than `most_cost` simple steps. */
bool wh_find_ancestors(const wh_chains *c, int number, int most_cost, wh_group *g);

/* Whether `x` is not broadcast to the shape of `result`. */
bool wh_is_whole_operand(const wh_tensor *x, const wh_tensor *result);

/* The place of `item` among `count` items, or `count`. */
static inline int wh_position(const int *items, int count, int item)
{
    int at = 0;
    while (at < count && items[at] != item)
        at++;
    return at;
}

#endif
