#include "compiler/siblings.h"

#include "compiler/chains.h"

static int step_count_of(const wh_instruction *instruction)
{
    return instruction->prim == &wh_prim_fused ? instruction->attr_count / WH_STEP_ATTRS : 1;
}

/* Sets `*plain` if it is a CPU map whose result has the dtype that it computes in. */
static wh_status check_plain(const wh_program *program, int number, bool *plain)
{
    const wh_tensor *out = program->values[program->code[number].out];
    wh_op op;
    WH_TRY(wh_op_of(program, &program->code[number], &op));
    *plain = !wh_is_accelerator(out->place) && wh_compute_dtype_of(&op) == out->dtype;
    return WH_OK;
}

/* Adds the operands of instruction `number` to `inputs`, if it can join those from `first` on. */
static bool admit(const wh_program *program, int first, int number, int *inputs, int *count)
{
    const wh_instruction *instruction = &program->code[number];
    const wh_tensor *like = program->values[program->code[first].out];
    const wh_tensor *out = program->values[instruction->out];
    bool shares = number == first;
    if (out->dtype != like->dtype || !wh_same_shape(out, like) ||
        *count + instruction->in_count > WH_MAX_CPU_INPUTS)
        return false;
    for (int i = 0; i < instruction->in_count; i++) {
        const wh_tensor *x = program->values[instruction->in[i]];
        if (x->storage->pending)
            return false;
        shares |=
            wh_same_shape(x, like) && wh_position(inputs, *count, instruction->in[i]) < *count;
    }
    for (int i = 0; shares && i < instruction->in_count; i++)
        if (wh_position(inputs, *count, instruction->in[i]) == *count)
            inputs[(*count)++] = instruction->in[i];
    return shares;
}

/* Returns the number of the step's value. Unless it is `needed`, an equal one serves. */
static int add_step(wh_siblings *s, const int64_t *step, bool needed)
{
    int64_t *at = s->attr;
    const int64_t *end = s->attr + (ptrdiff_t)s->step_count * WH_STEP_ATTRS;
    while (at < end && (needed || memcmp(at, step, WH_STEP_ATTRS * sizeof *at) != 0))
        at += WH_STEP_ATTRS;
    s->step_count += at == end;
    memcpy(at, step, WH_STEP_ATTRS * sizeof *at);
    return s->in_count + (int)(at - s->attr) / WH_STEP_ATTRS;
}

static void add_steps(wh_siblings *s, const wh_instruction *instruction, const int *inputs,
                      wh_dtype dtype, bool last)
{
    const int arity = instruction->in_count;
    const int64_t single[] = {instruction->prim->variant, dtype, 0, arity > 1, arity - 1};
    const bool fused = instruction->prim == &wh_prim_fused;
    const int64_t *own = fused ? instruction->attr : single;
    int64_t numbers[WH_MAX_CPU_INPUTS + WH_MAX_CPU_STEPS] = {0};
    int known = 0;
    for (; known < arity; known++)
        numbers[known] = wh_position(inputs, s->in_count, instruction->in[known]);
    for (int left = fused ? step_count_of(instruction) : 1; left > 0;
         left--, own += WH_STEP_ATTRS) {
        int64_t step[] = {own[0], own[1], numbers[own[2]], numbers[own[3]], numbers[own[4]]};
        numbers[known++] = add_step(s, step, last && left == 1);
    }
    int64_t result = numbers[known - 1];
    if (!last)
        add_step(s, (int64_t[]){WH_F_NONE, dtype, result, result, result}, true);
}

wh_status wh_join_siblings(const wh_program *program, int first, wh_siblings *s)
{
    int inputs[WH_MAX_CPU_INPUTS];
    s->count = s->in_count = s->step_count = 0;
    for (int steps = 0, at = first; at < program->length && s->count < WH_MAX_OUTPUTS; at++) {
        bool plain = false;
        WH_TRY(check_plain(program, at, &plain));
        steps += step_count_of(&program->code[at]) + 1;
        if (!plain || steps > WH_MAX_CPU_STEPS || !admit(program, first, at, inputs, &s->in_count))
            break;
        s->count++;
    }
    if (s->count == 1 && program->code[first].prim != &wh_prim_fused)
        s->count = 0;
    if (s->count == 0)
        return WH_OK;
    wh_dtype dtype = program->values[program->code[first].out]->dtype;
    for (int i = 0; i < s->in_count; i++)
        s->in[i] = program->values[inputs[i]];
    for (int i = 0; i < s->count; i++)
        add_steps(s, &program->code[first + i], inputs, dtype, i == s->count - 1);
    s->attr[(ptrdiff_t)s->step_count * WH_STEP_ATTRS] = dtype;
    return WH_OK;
}
