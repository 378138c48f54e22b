/* Fusion: elementwise instructions whose results only feed one another become one pass over
 * memory. A group grows backwards from its last instruction, and takes in a producer once all the
 * uses of its result are in the group. The kernel rounds after each step as the separate
 * instructions would, so no bit of the result changes. */
#include "base/alloc.h"
#include "compiler/function.h"
#include "ops/ops.h"

static wh_status infer_fused(wh_call *call)
{
    const int64_t *end = call->attr + call->attr_count - 1;
    call->compute = (wh_dtype)*end;
    call->out[0]->dtype = (wh_dtype)end[1 - WH_STEP_ATTRS];
    return wh_infer_broadcast(call);
}

/* Not registered: only this pass makes it, so its attributes need no check, and no file has it. */
const wh_prim wh_prim_fused = {.name = "fused",
                               .inputs = WH_ANY,
                               .attrs = WH_ANY,
                               .strided = WH_ALL,
                               .reuses = WH_ALL,
                               .infer = infer_fused,
                               .kernel = WH_KERNEL_map,
                               .variant = WH_F_NONE};

typedef struct {
    wh_program *program;
    int *uses, *producer;
    wh_dtype *compute; /* of each instruction; WH_AUTO if it cannot be fused */
} fuser;

typedef struct {
    int steps[WH_MAX_FUSED_STEPS]; /* instructions, last first */
    int inputs[WH_MAX_FUSED_INPUTS + 3], uses[WH_MAX_FUSED_INPUTS + 3];
    int step_count, input_count;
} group;

static int position(const int *items, int count, int item)
{
    int at = 0;
    while (at < count && items[at] != item)
        at++;
    return at;
}

static void add_step(group *g, const wh_program *program, int number)
{
    const wh_instruction *instruction = &program->code[number];
    int at = position(g->inputs, g->input_count, instruction->out);
    if (at < g->input_count) {
        g->input_count--;
        g->inputs[at] = g->inputs[g->input_count];
        g->uses[at] = g->uses[g->input_count];
    }
    g->steps[g->step_count++] = number;
    for (int i = 0; i < instruction->in_count; i++) {
        at = position(g->inputs, g->input_count, instruction->in[i]);
        if (at == g->input_count) {
            g->inputs[g->input_count++] = instruction->in[i];
            g->uses[at] = 0;
        }
        g->uses[at]++;
    }
}

/* Whether `x` is not broadcast. Fusing one that is would recompute it for each copy. */
static bool is_not_broadcast(const wh_tensor *x, const wh_tensor *result)
{
    for (int d = 0; x->rank == result->rank && d < x->rank; d++)
        if (x->shape[d] == 1 && result->shape[d] != 1)
            return false;
    return x->rank == result->rank;
}

/* The last instruction in (`after`, `before`) that the group may take in, or -1. */
static int next_step(const fuser *f, const group *g, int after, int before)
{
    wh_tensor *const *values = f->program->values;
    int root = g->steps[0];
    int best = -1;
    for (int i = 0; i < g->input_count; i++) {
        int value = g->inputs[i];
        int p = f->producer[value];
        if (p > after && p < before && p > best && g->uses[i] == f->uses[value] &&
            f->compute[p] == f->compute[root] &&
            is_not_broadcast(values[value], values[f->program->code[root].out]))
            best = p;
    }
    return best;
}

static wh_status emit(const fuser *f, const group *g)
{
    wh_instruction *code = f->program->code;
    int64_t attr[WH_MAX_FUSED_STEPS * WH_STEP_ATTRS + 1];
    int registers[WH_MAX_FUSED_INPUTS + WH_MAX_FUSED_STEPS];
    int register_count = g->input_count;
    int count = 0;
    memcpy(registers, g->inputs, (size_t)g->input_count * sizeof(int));
    for (int s = g->step_count - 1; s >= 0; s--) {
        const wh_instruction *step = &code[g->steps[s]];
        attr[count++] = step->prim->variant;
        attr[count++] = f->program->values[step->out]->dtype;
        for (int i = 0; i < 3; i++)
            attr[count++] =
                position(registers, register_count, step->in[i < step->in_count ? i : 0]);
        registers[register_count++] = step->out;
    }
    attr[count++] = f->compute[g->steps[0]];

    wh_instruction fused;
    WH_TRY(
        wh_instruction_init(&fused, &(wh_op){&wh_prim_fused, NULL, g->input_count, attr, count}));
    memcpy(fused.in, g->inputs, (size_t)g->input_count * sizeof(int));
    fused.out = code[g->steps[0]].out;
    for (int s = 1; s < g->step_count; s++)
        code[g->steps[s]].prim = NULL;
    wh_free(code[g->steps[0]].attr);
    code[g->steps[0]] = fused;
    return WH_OK;
}

static wh_status fuse_into(const fuser *f, int root, int last_write)
{
    group g = {.step_count = 0};
    add_step(&g, f->program, root);
    for (int p = root;
         g.step_count < WH_MAX_FUSED_STEPS && (p = next_step(f, &g, last_write, p)) >= 0;) {
        group grown = g;
        add_step(&grown, f->program, p);
        if (grown.input_count <= WH_MAX_FUSED_INPUTS)
            g = grown;
    }
    return g.step_count > 1 ? emit(f, &g) : WH_OK;
}

static wh_status survey(fuser *f, const wh_body *body)
{
    const wh_program *program = f->program;
    wh_count_uses(body, f->uses);
    for (int i = 0; i < program->length; i++) {
        const wh_instruction *instruction = &program->code[i];
        wh_op op;
        WH_TRY(wh_op_of(program, instruction, &op));
        f->compute[i] = wh_compute_dtype_of(&op);
        if (f->compute[i] != WH_AUTO && program->values[instruction->out]->rank == 0)
            f->compute[i] = WH_AUTO;
        if (f->compute[i] != WH_AUTO)
            f->producer[instruction->out] = i;
    }
    return WH_OK;
}

wh_status wh_fuse(wh_body *body)
{
    wh_program *program = body->program;
    fuser f = {program, wh_per_value(program, 0), wh_per_value(program, -1),
               wh_scratch(program->length, sizeof(wh_dtype))};
    if (!f.uses || !f.producer || !f.compute)
        return WH_ERR_MEMORY;
    WH_TRY(survey(&f, body));
    for (int root = program->length - 1, last_write = root; root >= 0; root--) {
        last_write = last_write > root ? root : last_write;
        while (last_write >= 0 &&
               !(program->code[last_write].prim && program->code[last_write].prim->writes))
            last_write--;
        if (program->code[root].prim && f.compute[root] != WH_AUTO)
            WH_TRY(fuse_into(&f, root, last_write));
    }
    wh_close_gaps(program);
    return WH_OK;
}
