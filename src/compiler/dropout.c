/* Simplifies the gradient of ReLU followed by dropout. An element passes both exactly where the
 * dropout's result is positive, so the backward pass needs only that result. The mask and the
 * ReLU's result are then freed in the forward pass, and no bit changes. */
#include "compiler/function.h"
#include "ops/ops.h"

enum { MASK, OPERAND, SCALE };

static bool is_dropout(const wh_program *program, const wh_instruction *instruction)
{
    if (instruction->prim != &wh_prim_keep_scaled)
        return false;
    const wh_tensor *scale = program->values[instruction->in[SCALE]];
    const wh_tensor *x = program->values[instruction->in[OPERAND]];
    const wh_tensor *out = program->values[instruction->out];
    return scale->flags & WH_IS_NUMBER && scale->storage && scale->dtype == WH_FLOAT64 &&
           wh_first_double(scale) >= 1 && wh_first_double(scale) < 0x1p100 &&
           wh_kind_of(out->dtype) == WH_KIND_FLOAT && x->dtype == out->dtype &&
           wh_same_shape(x, out);
}

wh_status wh_merge_dropout_masks(wh_body *body)
{
    wh_program *program = body->program;
    int *uses = wh_per_value(program, 0);
    int *producer = wh_per_value(program, -1);
    int *dropped_by = wh_per_value(program, -1);
    if (!uses || !producer || !dropped_by)
        return WH_ERR_MEMORY;
    wh_count_uses(body, uses);
    for (int i = 0; i < program->length; i++) {
        wh_instruction *gate = &program->code[i];
        if (is_dropout(program, gate))
            dropped_by[gate->in[OPERAND]] = i;
        if (!gate->prim->writes)
            producer[gate->out] = i;
        if (gate->prim != &wh_prim_where_positive || producer[gate->in[0]] < 0 ||
            dropped_by[gate->in[0]] < 0 || producer[gate->in[1]] < 0 || uses[gate->in[1]] != 1 ||
            !wh_is_zero(program->values[gate->in[2]]))
            continue;
        const wh_instruction *forward = &program->code[dropped_by[gate->in[0]]];
        wh_instruction *backward = &program->code[producer[gate->in[1]]];
        int mask = forward->in[MASK];
        if (program->code[producer[gate->in[0]]].prim != &wh_prim_relu ||
            (producer[mask] < 0 ? !wh_is_fixed(program->values[mask])
                                : !program->code[producer[mask]].prim->random) ||
            backward == forward || !is_dropout(program, backward) || backward->in[MASK] != mask)
            continue;
        gate->in[0] = forward->out;
        backward->in[MASK] = backward->in[SCALE];
    }
    return WH_OK;
}
