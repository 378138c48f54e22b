/* Neighbouring elementwise instructions that read the same operands, such as the gradients of one
 * formula, as one call of the CPU's `map` with several results. Equal steps run once. */
#ifndef WH_COMPILER_SIBLINGS_H
#define WH_COMPILER_SIBLINGS_H

#include "compiler/function.h"

typedef struct {
    int count; /* of instructions */
    int in_count, step_count;
    wh_tensor *in[WH_MAX_CPU_INPUTS];
    int64_t attr[WH_MAX_CPU_STEPS * WH_STEP_ATTRS + 1];
} wh_siblings;

/* Joins the instructions of a queue from `first` on, as far as they go together. One that is fused
 * may stay alone, since it can repeat a step too. `count` is 0 if there is nothing to gain. */
wh_status wh_join_siblings(const wh_program *program, int first, wh_siblings *s);

#endif
