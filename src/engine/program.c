#include "engine/program.h"

#include "core/alloc.h"
#include "engine/tape.h"

#include <limits.h>

static _Thread_local wh_program *current;

wh_program *wh_current_program(void)
{
    return current;
}

wh_program *wh_swap_program(wh_program *program)
{
    wh_program *previous = current;
    current = program;
    return previous;
}

wh_status wh_instruction_init(wh_instruction *instruction, const wh_op *op)
{
    int64_t *block = wh_alloc((int64_t)op->attr_count + op->in_count, sizeof *block);
    if (!block)
        return WH_ERR_MEMORY;
    for (int i = 0; i < op->attr_count; i++)
        block[i] = op->attr[i];
    *instruction = (wh_instruction){.prim = op->prim,
                                    .in_count = op->in_count,
                                    .attr_count = op->attr_count,
                                    .attr = block,
                                    .in = (int *)(block + op->attr_count)};
    return WH_OK;
}

wh_status wh_instruction_copy(wh_instruction *copy, const wh_instruction *instruction)
{
    wh_instruction from = *instruction;
    WH_TRY(wh_instruction_init(
        copy, &(wh_op){from.prim, NULL, from.in_count, from.attr, from.attr_count}));
    memcpy(copy->in, from.in, (size_t)from.in_count * sizeof(int));
    copy->out = from.out;
    copy->recorded = from.recorded;
    return WH_OK;
}

/* Takes over the reference to `x`. */
static int add_value(wh_program *program, wh_tensor *x, int producer)
{
    wh_status status = program->value_count < INT_MAX / 2
                           ? WH_OK
                           : wh_fail(WH_ERR_VALUE, "the program has too many values");
    if (!x || status ||
        wh_reserve(&program->values, &program->value_capacity, program->value_count + 1,
                   sizeof(wh_value))) {
        wh_release(x);
        return -1;
    }
    program->values[program->value_count] = (wh_value){x, producer, NULL};
    return program->value_count++;
}

wh_status wh_program_declare(wh_program *program, wh_tensor *x, int producer)
{
    static _Atomic uint64_t identities;
    if (!(x->flags & WH_IS_PATTERN))
        WH_TRY(wh_check_dense_size(x->rank, x->shape));
    for (int d = 0; d < x->rank; d++)
        if (x->shape[d] == WH_UNKNOWN)
            x->shape[d] = wh_new_symbol();
    if (x->entries == WH_UNKNOWN)
        x->entries = wh_new_symbol();
    x->variable = program->value_count;
    x->identity = ++identities;
    return add_value(program, wh_tensor_alias(x), producer) < 0 ? wh_failure() : WH_OK;
}

wh_status wh_check_variable(const wh_program *program, const wh_tensor *x)
{
    if (program && x->variable < program->value_count &&
        program->values[x->variable].tensor->identity == x->identity)
        return WH_OK;
    return wh_fail(WH_ERR_VALUE, "the %s variable of shape %s belongs to another program",
                   wh_dtype_name(x->dtype), WH_SHAPE(x));
}

int wh_program_value(wh_program *program, wh_tensor *x)
{
    if (x->identity)
        return wh_check_variable(program, x) ? -1 : x->variable;
    return add_value(program, wh_retain(x), -1);
}

static wh_status connect(wh_program *program, wh_instruction *instruction, const wh_op *op,
                         wh_tensor *const *out)
{
    for (int i = 0; i < op->in_count; i++) {
        if (op->in[i]->identity && wh_in_set(op->prim->writes, i))
            return wh_fail(
                WH_ERR_VALUE,
                "only a tensor made outside the program can be updated, not a variable of shape %s",
                WH_SHAPE(op->in[i]));
        instruction->in[i] = wh_program_value(program, op->in[i]);
        if (instruction->in[i] < 0)
            return wh_failure();
    }
    instruction->out = program->value_count;
    instruction->recorded = wh_is_grad_enabled();
    for (int i = 0; i < wh_output_count(op->prim); i++)
        WH_TRY(wh_program_declare(program, out[i], program->length));
    return WH_OK;
}

wh_status wh_program_append(wh_program *program, const wh_op *op, wh_tensor *const *out)
{
    WH_TRY(wh_reserve(&program->code, &program->code_capacity, program->length + 1,
                      sizeof(wh_instruction)));
    wh_instruction *instruction = &program->code[program->length];
    WH_TRY(wh_instruction_init(instruction, op));
    int value_count = program->value_count;
    wh_status status = connect(program, instruction, op, out);
    if (status == WH_OK) {
        program->length++;
        return WH_OK;
    }
    while (program->value_count > value_count)
        wh_release(program->values[--program->value_count].tensor);
    wh_free(instruction->attr);
    return status;
}
