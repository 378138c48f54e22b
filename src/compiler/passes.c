/* Dead code, constant folding and common subexpressions. */
#include "base/alloc.h"
#include "compiler/function.h"
#include "engine/place.h"

/* A larger constant is made anew at each run, and so holds no memory between runs. */
enum { FOLDED_ELEMENTS = 1 << 16 };

int *wh_per_value(const wh_program *program, int initial)
{
    int *array = wh_scratch(program->value_count, sizeof *array);
    for (int v = 0; array && v < program->value_count; v++)
        array[v] = initial;
    return array;
}

void wh_count_uses(const wh_body *body, int *uses)
{
    const wh_program *program = body->program;
    for (int i = 0; i < body->root_count; i++)
        if (body->roots[i] >= 0)
            uses[body->roots[i]]++;
    for (int i = 0; i < program->length; i++)
        for (int j = 0; j < program->code[i].in_count; j++)
            uses[program->code[i].in[j]]++;
}

wh_status wh_op_of(const wh_program *program, const wh_instruction *instruction, wh_op *op)
{
    wh_tensor **in = wh_scratch(instruction->in_count, sizeof(wh_tensor *));
    if (!in)
        return WH_ERR_MEMORY;
    for (int i = 0; i < instruction->in_count; i++)
        in[i] = program->values[instruction->in[i]];
    *op = (wh_op){instruction->prim, in, instruction->in_count, instruction->attr,
                  instruction->attr_count};
    return WH_OK;
}

void wh_close_gaps(wh_program *program)
{
    int kept = 0;
    for (int i = 0; i < program->length; i++)
        if (program->code[i].prim)
            program->code[kept++] = program->code[i];
        else
            wh_free(program->code[i].attr);
    program->length = kept;
}

static void mark_live(const wh_body *body, int *live)
{
    const wh_program *program = body->program;
    for (int i = 0; i < body->root_count; i++)
        if (body->roots[i] >= 0)
            live[body->roots[i]] = true;
    for (int i = program->length - 1; i >= 0; i--) {
        wh_instruction *instruction = &program->code[i];
        int outputs = wh_output_count(instruction->prim);
        bool needed = instruction->prim->writes;
        for (int j = 0; j < outputs; j++)
            needed |= live[instruction->out + j];
        for (int j = 0; needed && j < outputs; j++)
            live[instruction->out + j] = true;
        for (int j = 0; needed && j < instruction->in_count; j++)
            live[instruction->in[j]] = true;
        if (!needed)
            instruction->prim = NULL;
    }
}

wh_status wh_remove_dead_instructions(wh_body *body)
{
    int *live = wh_per_value(body->program, false);
    if (!live)
        return WH_ERR_MEMORY;
    mark_live(body, live);
    wh_close_gaps(body->program);
    return WH_OK;
}

static void renumber(int *value, const int *numbers)
{
    *value = *value < 0 ? *value : numbers[*value];
}

/* The inputs stay, used or not. The values that are left are numbered anew, in order. */
wh_status wh_remove_dead_code(wh_body *body)
{
    wh_program *program = body->program;
    int *numbers = wh_per_value(program, false);
    if (!numbers)
        return WH_ERR_MEMORY;
    mark_live(body, numbers);
    wh_close_gaps(program);
    for (int i = 0; i < program->input_count; i++) {
        const wh_port *port = &program->inputs[i];
        numbers[port->values] = true;
        if (port->structure >= 0)
            numbers[port->structure] = true;
    }

    int kept = 0;
    for (int v = 0; v < program->value_count; v++) {
        bool live = numbers[v];
        numbers[v] = kept;
        if (live)
            program->values[kept++] = program->values[v];
        else
            wh_release(program->values[v]);
    }
    program->value_count = kept;
    for (int i = 0; i < body->root_count; i++)
        renumber(&body->roots[i], numbers);
    for (int i = 0; i < program->input_count; i++) {
        renumber(&program->inputs[i].structure, numbers);
        renumber(&program->inputs[i].values, numbers);
    }
    for (int i = 0; i < program->length; i++) {
        wh_instruction *instruction = &program->code[i];
        for (int j = 0; j < instruction->in_count; j++)
            renumber(&instruction->in[j], numbers);
        if (!instruction->prim->writes)
            renumber(&instruction->out, numbers);
    }
    return WH_OK;
}

/* A captured value's key. Scalars match by their bits, patterns and other tensors by identity. */
static void captured_key(const wh_tensor *x, uint64_t key[3])
{
    key[0] = x->pattern ? (uintptr_t)x->pattern : (uintptr_t)x;
    key[1] = key[2] = 0;
    if (x->flags & WH_IS_NUMBER && x->storage) {
        key[0] = (uint64_t)x->dtype;
        memcpy(key + 1, wh_data(x), wh_dtype_size(x->dtype));
    }
}

static bool has_captured_key(const void *program, int64_t value, const void *key)
{
    uint64_t own[3];
    captured_key(((const wh_program *)program)->values[value], own);
    return memcmp(own, key, sizeof own) == 0;
}

static int first_of_captured(const wh_program *program, const wh_hash_table *t, int value)
{
    uint64_t key[3];
    captured_key(program->values[value], key);
    uint64_t hash = wh_hash_word(wh_hash_word(wh_hash_word(0, key[0]), key[1]), key[2]);
    int64_t *slot = wh_hash_find(t, hash, has_captured_key, program, key);
    return (int)(*slot = *slot < 0 ? value : *slot);
}

static bool is_same_instruction(const void *code, int64_t number, const void *instruction)
{
    const wh_instruction *a = (const wh_instruction *)code + number;
    const wh_instruction *b = instruction;
    return a->prim == b->prim && a->recorded == b->recorded && a->in_count == b->in_count &&
           a->attr_count == b->attr_count &&
           memcmp(a->in, b->in, (size_t)a->in_count * sizeof(int)) == 0 &&
           memcmp(a->attr, b->attr, (size_t)a->attr_count * sizeof(int64_t)) == 0;
}

/* An identical instruction from number `since` on, or else `number`. */
static int first_of_instruction(const wh_program *program, const wh_hash_table *t, int number,
                                int since)
{
    const wh_instruction *instruction = &program->code[number];
    uint64_t hash = wh_hash_word(0, (uintptr_t)instruction->prim);
    for (int i = 0; i < instruction->in_count; i++)
        hash = wh_hash_word(hash, (uint64_t)instruction->in[i]);
    for (int i = 0; i < instruction->attr_count; i++)
        hash = wh_hash_word(hash, (uint64_t)instruction->attr[i]);
    int64_t *slot = wh_hash_find(t, hash, is_same_instruction, program->code, instruction);
    return (int)(*slot = *slot < since ? number : *slot);
}

/* Replaces a shape-only operand of known shape with a meta tensor, so that it need not be computed
 * or kept. `meta` maps each original value to its meta tensor. */
static wh_status use_known_shapes(wh_program *program, wh_instruction *instruction, int *meta)
{
    for (int i = 0; i < instruction->in_count; i++) {
        int value = instruction->in[i];
        if (!wh_in_set(instruction->prim->meta, i) || !wh_shape_is_known(program->values[value]))
            continue;
        if (meta[value] < 0)
            meta[value] = wh_program_add_value(program, wh_tensor_meta(program->values[value]));
        if (meta[value] < 0)
            return wh_failure();
        program->values[meta[value]]->place = NULL;
        instruction->in[i] = meta[value];
    }
    return WH_OK;
}

/* Constant folding: computes an instruction now if its operands are fixed. One that fails is left
 * to fail when it runs. */
static wh_status fold(wh_program *program, wh_instruction *instruction)
{
    for (int i = 0; i < instruction->in_count; i++)
        if (!wh_is_fixed(program->values[instruction->in[i]]))
            return WH_OK;
    wh_op op;
    wh_tensor *out[WH_MAX_OUTPUTS];
    WH_TRY(wh_op_of(program, instruction, &op));
    const wh_tensor *result = program->values[instruction->out];
    bool cheap = result->flags & WH_IS_PATTERN || wh_elements(result) <= FOLDED_ELEMENTS;
    for (int i = 0; i < op.in_count; i++)
        cheap |= op.in[i]->storage && wh_elements(op.in[i]) >= wh_elements(result) &&
                 !wh_is_uniform(op.in[i]);
    if (!cheap)
        return WH_OK;
    const wh_device *ambient = wh_set_ambient_place(NULL);
    wh_status status = wh_apply_owned(&op, NULL, out);
    wh_set_ambient_place(ambient);
    if (status == WH_ERR_MEMORY)
        return status;
    if (status != WH_OK) {
        wh_error_clear();
        return WH_OK;
    }
    for (int i = 0; i < wh_output_count(op.prim); i++) {
        out[i]->flags |= WH_IS_CONSTANT;
        wh_release(program->values[instruction->out + i]);
        program->values[instruction->out + i] = out[i];
    }
    instruction->prim = NULL;
    return WH_OK;
}

typedef struct {
    wh_program *program;
    int *same_as, *meta;
    wh_hash_table seen;
    int last_write;
} simplifier;

static wh_status simplify_instruction(simplifier *s, int number)
{
    wh_instruction *instruction = &s->program->code[number];
    const wh_prim *prim = instruction->prim;
    for (int i = 0; i < instruction->in_count; i++)
        renumber(&instruction->in[i], s->same_as);
    if (prim == &wh_prim_if_training && instruction->recorded) {
        s->same_as[instruction->out] = instruction->in[0];
        instruction->prim = NULL;
        return WH_OK;
    }
    WH_TRY(use_known_shapes(s->program, instruction, s->meta));
    s->last_write = prim->writes ? number : s->last_write;
    if (prim->writes || prim->random)
        return WH_OK;
    WH_TRY(fold(s->program, instruction));
    int first = instruction->prim
                    ? first_of_instruction(s->program, &s->seen, number, s->last_write)
                    : number;
    if (first == number)
        return WH_OK;
    for (int i = 0; i < wh_output_count(prim); i++)
        s->same_as[instruction->out + i] = s->program->code[first].out + i;
    instruction->prim = NULL;
    return WH_OK;
}

wh_status wh_simplify(wh_body *body)
{
    wh_program *program = body->program;
    simplifier s = {program, wh_per_value(program, 0), wh_per_value(program, -1),
                    wh_scratch_table(program->length), 0};
    wh_hash_table captured = wh_scratch_table(program->value_count);
    if (!s.same_as || !s.meta || !s.seen.slots || !captured.slots)
        return WH_ERR_MEMORY;
    for (int v = 0; v < program->value_count; v++)
        s.same_as[v] = program->values[v]->identity ? v : first_of_captured(program, &captured, v);
    for (int i = 0; i < program->length; i++)
        WH_TRY(simplify_instruction(&s, i));
    for (int i = 0; i < body->root_count; i++)
        renumber(&body->roots[i], s.same_as);
    wh_close_gaps(program);
    return WH_OK;
}
