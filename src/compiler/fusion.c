/* Fusion: elementwise instructions whose results only feed one another become one pass over
 * memory. A group grows backwards from its last instruction. It takes in a producer once all the
 * uses of its result are in the group, or if repeating that step in each group costs less than
 * storing it. The kernel rounds after each step as the separate instructions would, so no bit of
 * the result changes. */
#include "base/alloc.h"
#include "compiler/chains.h"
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
    wh_chains chains;
    int *repeatable; /* for each value */
    bool placed;
} fuser;

/* Repeating the steps must read few operands, and keep no more memory alive than their result. */
static bool is_cheap_to_repeat(const wh_chains *c, int number)
{
    enum { MOST_COST = 24, MOST_LARGE = 3 };
    wh_group g;
    if (!wh_find_ancestors(c, number, MOST_COST, &g))
        return false;
    int value = c->program->code[number].out;
    const wh_tensor *result = c->program->values[value];
    size_t kept = 0;
    int large = 0;
    for (int i = 0; i < g.input_count; i++) {
        const wh_tensor *x = c->program->values[g.inputs[i]];
        bool whole = wh_is_whole_operand(x, result);
        large += whole;
        kept +=
            whole && c->last_use[g.inputs[i]] < c->last_use[value] ? wh_dtype_size(x->dtype) : 0;
    }
    return large <= MOST_LARGE && kept <= wh_dtype_size(c->compute[number]);
}

static void find_repeatable(const fuser *f)
{
    const wh_chains *c = &f->chains;
    for (int number = 0; number < c->program->length; number++) {
        int value = c->program->code[number].out;
        if (c->compute[number] == WH_AUTO || c->stored[value])
            continue;
        f->repeatable[value] = is_cheap_to_repeat(c, number);
        c->stored[value] = !f->repeatable[value] && c->uses[value] > 1;
    }
}

/* The last instruction in (`after`, `before`) that the group may take in, or -1. */
static int next_step(const fuser *f, const wh_group *g, int after, int before)
{
    const wh_chains *c = &f->chains;
    wh_tensor *const *values = c->program->values;
    int root = g->steps[0];
    int best = -1;
    for (int i = 0; i < g->input_count; i++) {
        int value = g->inputs[i];
        int p = c->producer[value];
        if (p > after && p < before && p > best && (c->uses[value] == 0 || f->repeatable[value]) &&
            c->compute[p] == c->compute[root] &&
            wh_is_whole_operand(values[value], values[c->program->code[root].out]))
            best = p;
    }
    return best;
}

static wh_status emit(const wh_chains *c, const wh_group *g)
{
    wh_instruction *code = c->program->code;
    int64_t attr[WH_MAX_CPU_STEPS * WH_STEP_ATTRS + 1];
    int registers[WH_MAX_CPU_INPUTS + WH_MAX_CPU_STEPS];
    int register_count = g->input_count;
    int count = 0;
    memcpy(registers, g->inputs, (size_t)g->input_count * sizeof(int));
    for (int s = g->step_count - 1; s >= 0; s--) {
        const wh_instruction *step = &code[g->steps[s]];
        attr[count++] = step->prim->variant;
        attr[count++] = c->program->values[step->out]->dtype;
        for (int i = 0; i < 3; i++)
            attr[count++] =
                wh_position(registers, register_count, step->in[i < step->in_count ? i : 0]);
        registers[register_count++] = step->out;
    }
    attr[count++] = c->compute[g->steps[0]];

    wh_instruction fused;
    WH_TRY(
        wh_instruction_init(&fused, &(wh_op){&wh_prim_fused, NULL, g->input_count, attr, count}));
    memcpy(fused.in, g->inputs, (size_t)g->input_count * sizeof(int));
    fused.out = code[g->steps[0]].out;
    for (int s = 1; s < g->step_count; s++)
        if (c->uses[code[g->steps[s]].out] == 0)
            code[g->steps[s]].prim = NULL;
    wh_free(code[g->steps[0]].attr);
    code[g->steps[0]] = fused;
    return WH_OK;
}

/* Meanwhile `uses` leaves out the group's own, and those of the steps that it makes needless. */
static wh_status fuse_into(const fuser *f, int root, int last_write)
{
    const wh_chains *c = &f->chains;
    const wh_instruction *code = c->program->code;
    bool on_cpu = f->placed && !wh_is_accelerator(c->program->values[code[root].out]->place);
    int most_steps = on_cpu ? WH_MAX_CPU_STEPS : WH_MAX_FUSED_STEPS;
    int most_inputs = on_cpu ? WH_MAX_CPU_INPUTS : WH_MAX_FUSED_INPUTS;
    wh_group g;
    g.step_count = g.input_count = 0;
    for (int p = root; p >= 0; p = next_step(f, &g, last_write, p))
        if (wh_grow_group(&g, c->program, p, most_steps, most_inputs) &&
            (p == root || c->uses[code[p].out] == 0))
            for (int i = 0; i < code[p].in_count; i++)
                c->uses[code[p].in[i]]--;
    for (int i = 0; i < g.input_count; i++)
        c->uses[g.inputs[i]]++;
    return g.step_count > 1 ? emit(c, &g) : WH_OK;
}

wh_status wh_fuse(wh_body *body, bool placed)
{
    wh_program *program = body->program;
    fuser f = {.repeatable = wh_per_value(program, false), .placed = placed};
    WH_TRY(f.repeatable ? wh_survey_chains(&f.chains, body) : WH_ERR_MEMORY);
    find_repeatable(&f);
    for (int root = program->length - 1, last_write = root; root >= 0; root--) {
        last_write = last_write > root ? root : last_write;
        while (last_write >= 0 &&
               !(program->code[last_write].prim && program->code[last_write].prim->writes))
            last_write--;
        if (program->code[root].prim && f.chains.compute[root] != WH_AUTO)
            WH_TRY(fuse_into(&f, root, last_write));
    }
    wh_close_gaps(program);
    return WH_OK;
}
