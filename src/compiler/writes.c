/* The writes that saving a program would lose. */
#include "compiler/function.h"
#include "engine/tape.h"

/* For each value, the captured tensor whose memory it lies in, or -1. */
static int *find_bases(const wh_program *program)
{
    int *base = wh_per_value(program, -1);
    for (int v = 0; base && v < program->value_count; v++)
        base[v] = program->values[v]->storage ? v : -1;
    for (int i = 0; base && i < program->length; i++) {
        const wh_instruction *instruction = &program->code[i];
        if (instruction->prim->view || instruction->prim->alias)
            base[instruction->out] = base[instruction->in[0]];
    }
    return base;
}

static bool is_read(const wh_program *program, const int *base, const int *live,
                    const wh_storage *storage)
{
    for (int v = 0; v < program->value_count; v++)
        if (live[v] && base[v] >= 0 && program->values[base[v]]->storage == storage)
            return true;
    return false;
}

static wh_status refuse(const wh_tensor *x)
{
    return wh_fail(WH_ERR_VALUE,
                   "a %s tensor of shape %s that was made outside the program is changed in place, "
                   "and a saved program changes nothing; write to a clone(), or take the state as "
                   "an input and return its new value",
                   wh_dtype_name(x->dtype), WH_SHAPE(x));
}

wh_status wh_check_lost_writes(const wh_program *program, int count, wh_tensor *const *outputs,
                               bool any)
{
    int *base = find_bases(program);
    int *live = wh_per_value(program, false);
    if (!base || !live)
        return WH_ERR_MEMORY;
    for (int i = 0; i < count; i++) {
        const wh_tensor *y = outputs[i] ? wh_tracked(outputs[i]) : NULL;
        for (int v = 0; y && v < program->value_count; v++)
            live[v] |= y->identity ? program->values[v]->identity == y->identity
                                   : program->values[v]->storage == y->storage;
    }
    for (int i = program->length - 1; i >= 0; i--) {
        const wh_instruction *instruction = &program->code[i];
        if (instruction->prim->writes && !instruction->trains && base[instruction->in[0]] >= 0) {
            const wh_tensor *target = program->values[base[instruction->in[0]]];
            if (any || is_read(program, base, live, target->storage))
                return refuse(target);
        }
        bool needed = false;
        for (int j = 0; j < wh_output_count(instruction->prim); j++)
            needed |= live[instruction->out + j];
        for (int j = 0; needed && j < instruction->in_count; j++)
            live[instruction->in[j]] = true;
    }
    return WH_OK;
}
