/* Whether two calls of a function, recorded in one program, compute the same. */
#include "compiler/function.h"
#include "engine/tape.h"
#include "pattern/pattern.h"

typedef struct {
    const wh_program *program;
    int *producer;
    int *partner; /* for each value of the first call, that of the second; -1 until it is met */
    int *stack;
    int depth;
    bool same;
} comparison;

static wh_status compare_captured(const wh_tensor *a, const wh_tensor *b, bool *same)
{
    *same = !a->identity && !b->identity && a->dtype == b->dtype && wh_same_shape(a, b) &&
            !a->pattern == !b->pattern && !a->storage == !b->storage;
    if (*same && a->pattern)
        *same = wh_same_pattern(a->pattern, b->pattern);
    if (!*same || !a->storage || wh_same_memory(a, b))
        return WH_OK;
    WH_TRY(wh_fetch(a));
    WH_TRY(wh_fetch(b));
    *same = wh_is_contiguous(a) && wh_is_contiguous(b) &&
            memcmp(wh_data(a), wh_data(b), (size_t)wh_elements(a) * wh_dtype_size(a->dtype)) == 0;
    return WH_OK;
}

static void pair_values(comparison *c, int first, int second)
{
    if (c->partner[first] >= 0) {
        c->same &= c->partner[first] == second;
        return;
    }
    c->partner[first] = second;
    c->stack[c->depth++] = first;
}

static wh_status pair_dense(comparison *c, const wh_tensor *a, const wh_tensor *b)
{
    if (!a->identity || !b->identity)
        return c->same ? compare_captured(a, b, &c->same) : WH_OK;
    WH_TRY(wh_check_variable(c->program, a));
    WH_TRY(wh_check_variable(c->program, b));
    pair_values(c, a->variable, b->variable);
    return WH_OK;
}

static wh_status pair_lists(comparison *c, int count, wh_tensor *const *first,
                            wh_tensor *const *second)
{
    for (int i = 0; c->same && i < count; i++) {
        if (!first[i] || !second[i])
            return wh_failure();
        c->same = first[i]->layout == second[i]->layout;
        WH_TRY(pair_dense(c, wh_tracked(first[i]), wh_tracked(second[i])));
        if (c->same && wh_is_sparse(first[i]))
            WH_TRY(pair_dense(c, first[i]->structure, second[i]->structure));
    }
    return WH_OK;
}

static wh_status compare_values(comparison *c, int first, int second)
{
    const wh_program *program = c->program;
    if (c->producer[first] < 0 || c->producer[second] < 0)
        return compare_captured(program->values[first], program->values[second], &c->same);
    const wh_instruction *a = &program->code[c->producer[first]];
    const wh_instruction *b = &program->code[c->producer[second]];
    c->same = a->prim == b->prim && first - a->out == second - b->out &&
              a->in_count == b->in_count && a->attr_count == b->attr_count &&
              memcmp(a->attr, b->attr, (size_t)a->attr_count * sizeof(int64_t)) == 0;
    for (int i = 0; c->same && i < a->in_count; i++)
        pair_values(c, a->in[i], b->in[i]);
    return WH_OK;
}

wh_status wh_compare_calls(const wh_program *program, int input_count, wh_tensor *const *inputs,
                           int output_count, wh_tensor *const *outputs, bool *same)
{
    comparison c = {
        program, wh_per_value(program, -1), wh_per_value(program, -1), wh_per_value(program, 0), 0,
        true};
    if (!c.producer || !c.partner || !c.stack)
        return WH_ERR_MEMORY;
    for (int i = 0; i < program->length; i++)
        for (int j = 0; j < wh_output_count(program->code[i].prim); j++)
            c.producer[program->code[i].out + j] = i;
    WH_TRY(pair_lists(&c, input_count, inputs, inputs + input_count));
    c.depth = 0;
    WH_TRY(pair_lists(&c, output_count, outputs, outputs + output_count));
    while (c.same && c.depth > 0) {
        int first = c.stack[--c.depth];
        WH_TRY(compare_values(&c, first, c.partner[first]));
    }
    *same = c.same;
    return WH_OK;
}
