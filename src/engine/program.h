/* A program: a list of operations on numbered values, each assigned once. A value is an input, the
 * output of an operation, or a captured tensor: one from outside, such as a parameter, that is read
 * anew at each run. Programs only grow, so a clone keeps its original's numbering, and variables
 * made before it are valid in both. */
#ifndef WH_ENGINE_PROGRAM_H
#define WH_ENGINE_PROGRAM_H

#include "engine/primitive.h"
#include "wherry/program.h"

/* An input or an output, by the numbers of its values. */
typedef struct {
    char *name; /* NULL for an output */
    wh_layout layout;
    wh_dtype index_dtype;
    int structure; /* -1 if dense */
    int values;
} wh_port;

typedef struct {
    const wh_prim *prim;
    const char *operation; /* in a queue, what the user called; else NULL */
    int in_count, attr_count;
    int out;       /* the first of its outputs, which are consecutive */
    bool recorded; /* gradients were on when it was appended */
    bool trains;   /* a write that only training makes: an optimizer's, or a running statistic's */
    int64_t *attr; /* shares one allocation with `in` */
    int *in;
} wh_instruction;

struct wh_program {
    wh_object object;
    wh_tensor **values; /* variables and captured tensors */
    wh_instruction *code;
    wh_port *inputs;
    int value_count, length, input_count;
    int64_t value_capacity, code_capacity, input_capacity;
};

/* The program that this thread's operations are appended to, or NULL. */
wh_program *wh_current_program(void);

/* Appends a checked operation, and makes its outputs variables. */
wh_status wh_program_append(wh_program *program, const wh_op *op, wh_tensor *const *out);

/* Adds a value, taking over the reference to `x`. -1 on failure. */
int wh_program_add_value(wh_program *program, wh_tensor *x);

/* The last input called `name`, or NULL. */
const wh_port *wh_program_find_input(const wh_program *program, const char *name);

/* A new variable for a port, owned. */
wh_tensor *wh_port_variable(const wh_program *program, const wh_port *port);

/* Marks a step that only training takes: its result is `training`, but `testing` in a clone for
 * test. Outside a program this is `training` itself. */
extern const wh_prim wh_prim_if_training;
wh_tensor *wh_if_training(wh_tensor *training, wh_tensor *testing);

/* Marks the write that was just appended as training-only, if a program is being built. */
void wh_mark_training_write(void);

/* Captures `x`, which must never change again, and returns a variable for it. Outside a program
 * this is `x` itself. */
wh_tensor *wh_constant(wh_tensor *x);

/* The number of variable `x`, or of a new value that captures `x`. -1 on failure. */
int wh_program_value(wh_program *program, wh_tensor *x);

wh_status wh_check_variable(const wh_program *program, const wh_tensor *x);

/* Copies `op`'s primitive and attributes, and leaves the operands for the caller to set. */
wh_status wh_instruction_init(wh_instruction *instruction, const wh_op *op);

#endif
