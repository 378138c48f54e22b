#include "compiler/chains.h"

bool wh_is_whole_operand(const wh_tensor *x, const wh_tensor *result)
{
    for (int d = 0; x->rank == result->rank && d < x->rank; d++)
        if (x->shape[d] == 1 && result->shape[d] != 1)
            return false;
    return x->rank == result->rank;
}

/* A step whose result is broadcast is not taken in, since it would run again for each copy. */
static void note_reads(const wh_chains *c, int number)
{
    const wh_instruction *reader = &c->program->code[number];
    wh_tensor *const *values = c->program->values;
    for (int i = 0; i < reader->in_count; i++) {
        int value = reader->in[i];
        c->last_use[value] = number;
        c->stored[value] = c->stored[value] ||
                           c->compute[c->producer[value]] != c->compute[number] ||
                           !wh_is_whole_operand(values[value], values[reader->out]);
    }
}

wh_status wh_survey_chains(wh_chains *c, const wh_body *body)
{
    wh_program *program = body->program;
    *c = (wh_chains){program,
                     wh_scratch(program->length, sizeof(wh_dtype)),
                     wh_per_value(program, -1),
                     wh_per_value(program, 0),
                     wh_per_value(program, -1),
                     wh_per_value(program, true)};
    if (!c->compute || !c->producer || !c->uses || !c->last_use || !c->stored)
        return WH_ERR_MEMORY;
    wh_count_uses(body, c->uses);
    for (int i = 0; i < program->length; i++) {
        const wh_instruction *instruction = &program->code[i];
        wh_op op;
        WH_TRY(wh_op_of(program, instruction, &op));
        c->compute[i] = wh_compute_dtype_of(&op);
        if (c->compute[i] != WH_AUTO && program->values[instruction->out]->rank == 0)
            c->compute[i] = WH_AUTO;
        if (c->compute[i] != WH_AUTO) {
            c->producer[instruction->out] = i;
            c->stored[instruction->out] = false;
        }
        note_reads(c, i);
    }
    for (int i = 0; i < body->root_count; i++)
        if (body->roots[i] >= 0) {
            c->stored[body->roots[i]] = true;
            c->last_use[body->roots[i]] = program->length;
        }
    return WH_OK;
}

bool wh_grow_group(wh_group *g, const wh_program *program, int number, int most_steps,
                   int most_inputs)
{
    const wh_instruction *instruction = &program->code[number];
    int own = wh_position(g->inputs, g->input_count, instruction->out);
    int inputs = g->input_count - (own < g->input_count);
    for (int i = 0; i < instruction->in_count; i++)
        inputs += wh_position(g->inputs, g->input_count, instruction->in[i]) == g->input_count &&
                  wh_position(instruction->in, i, instruction->in[i]) == i;
    if (g->step_count == most_steps || inputs > most_inputs)
        return false;

    if (own < g->input_count) {
        g->input_count--;
        g->inputs[own] = g->inputs[g->input_count];
        g->uses[own] = g->uses[g->input_count];
    }
    g->steps[g->step_count++] = number;
    for (int i = 0; i < instruction->in_count; i++) {
        int at = wh_position(g->inputs, g->input_count, instruction->in[i]);
        if (at == g->input_count) {
            g->inputs[g->input_count++] = instruction->in[i];
            g->uses[at] = 0;
        }
        g->uses[at]++;
    }
    return true;
}

#define COST(name, flags, ...) [WH_F_##name] = (flags)&WH_COSTLY ? 6 : 1,
static const int costs[WH_FORMULA_COUNT] = {WH_FORMULAS(COST)};

bool wh_find_ancestors(const wh_chains *c, int number, int most_cost, wh_group *g)
{
    g->step_count = g->input_count = 0;
    for (int cost = 0; number >= 0;) {
        cost += costs[c->program->code[number].prim->variant];
        if (cost > most_cost ||
            !wh_grow_group(g, c->program, number, WH_MAX_CPU_STEPS, WH_MAX_CPU_INPUTS))
            return false;
        number = -1;
        for (int i = 0; i < g->input_count; i++)
            if (!c->stored[g->inputs[i]] && c->producer[g->inputs[i]] > number)
                number = c->producer[g->inputs[i]];
    }
    return true;
}
