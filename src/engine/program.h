/* A program: a list of operations on numbered values, each set once.
 *
 * A value is an input, the output of an operation, or a tensor from outside that the program
 * holds and reads anew at each run: a parameter, say. Programs only grow, so a clone shares the
 * numbers of its original's values, and the variables made before it are good in both. */
#ifndef WH_ENGINE_PROGRAM_H
#define WH_ENGINE_PROGRAM_H

#include "engine/primitive.h"

typedef struct wh_program wh_program;

typedef struct {
    wh_tensor *tensor; /* symbolic, or the held tensor itself */
    int producer;      /* an instruction, or -1 */
    char *name;        /* of an input */
} wh_value;

typedef struct {
    const wh_prim *prim;
    int in_count, attr_count;
    int out;       /* the first of its outputs, which are consecutive */
    bool recorded; /* gradients were on when it was appended */
    int64_t *attr; /* one block with `in` */
    int *in;
} wh_instruction;

struct wh_program {
    wh_object object;
    wh_value *values;
    wh_instruction *code;
    int value_count, length;
    int64_t value_capacity, code_capacity;
};

/* The program that this thread's operations are appended to, or NULL. The setter returns the
 * previous one, and neither takes nor drops a reference. */
wh_program *wh_current_program(void);
wh_program *wh_swap_program(wh_program *program);

/* Appends a checked operation, and makes its outputs variables. */
wh_status wh_program_append(wh_program *program, const wh_op *op, wh_tensor *const *out);

/* Makes `x`, which has a shape and no data, a new variable. */
wh_status wh_program_declare(wh_program *program, wh_tensor *x, int producer);

/* The number of variable `x`, or of a new value that holds `x`. -1 on failure. */
int wh_program_value(wh_program *program, wh_tensor *x);

wh_status wh_check_variable(const wh_program *program, const wh_tensor *x);

/* Copies `op`'s primitive and attributes, and leaves the operands for the caller to set. */
wh_status wh_instruction_init(wh_instruction *instruction, const wh_op *op);
wh_status wh_instruction_copy(wh_instruction *copy, const wh_instruction *instruction);

#endif
