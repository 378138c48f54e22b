/* The reference counts tell which results anything else still holds. Those are the roots, and the
 * compiler's passes drop, fuse and reorder the rest. */
#include "compiler/drain.h"

#include "base/clock.h"
#include "base/profile.h"
#include "compiler/recipe.h"
#include "compiler/siblings.h"
#include "engine/interrupt.h"
#include "engine/launch.h"
#include "engine/place.h"

const wh_prim wh_queued_launch = {.name = "launch"};
const wh_prim wh_queued_view = {.name = "window", .view = true};

static void drop_value(wh_program *program, int value)
{
    wh_tensor *x = program->values[value];
    if (x && x->storage)
        x->storage->queued--;
    wh_release(x);
    program->values[value] = NULL;
}

/* The results that something outside the queue holds, and that have no recipe. */
static wh_status find_roots(wh_body *body)
{
    const wh_program *program = body->program;
    body->roots = wh_scratch(program->length, sizeof(int));
    body->root_count = 0;
    for (int i = 0; body->roots && i < program->length; i++) {
        const wh_storage *storage = program->values[program->code[i].out]->storage;
        if (program->code[i].prim != &wh_queued_view && storage->object.refs > storage->queued &&
            !storage->recipe)
            body->roots[body->root_count++] = program->code[i].out;
    }
    return body->roots ? WH_OK : WH_ERR_MEMORY;
}

static wh_status optimize(wh_body *body)
{
    WH_TRY(find_roots(body));
    WH_TRY(wh_remove_dead_instructions(body));
    if (body->program->length < 2)
        return WH_OK;
    WH_TRY(wh_merge_dropout_masks(body));
    WH_TRY(wh_give_recipes(body));
    WH_TRY(find_roots(body));
    WH_TRY(wh_remove_dead_instructions(body));
    WH_TRY(wh_fuse(body, true));
    return wh_schedule(body);
}

/* The operand whose memory the result may take, or -1. */
static int find_donor(const wh_program *program, int number, unsigned reuses, const int *last_read)
{
    const wh_instruction *instruction = &program->code[number];
    const wh_tensor *out = program->values[instruction->out];
    for (int i = 0; i < instruction->in_count; i++) {
        int value = instruction->in[i];
        const wh_tensor *x = program->values[value];
        bool fits = last_read[value] == number && x->storage && x->storage->owns_data &&
                    wh_storage_is_private(x->storage) && x->dtype == out->dtype &&
                    x->storage->bytes == out->storage->bytes && wh_same_shape(x, out) &&
                    wh_is_contiguous(x);
        for (int j = 0; fits && j < instruction->in_count; j++)
            fits = instruction->in[j] != value || wh_in_set(reuses, j);
        if (fits)
            return value;
    }
    return -1;
}

/* A result is computed in another storage, so that no other thread sees it half written. */
static wh_tensor *memory_for(wh_program *program, int number, unsigned reuses, const int *last_read)
{
    const wh_tensor *pending = program->values[program->code[number].out];
    int donor = find_donor(program, number, reuses, last_read);
    if (donor < 0)
        return wh_adopt(
            wh_tensor_new_on(pending->place, pending->dtype, pending->rank, pending->shape));
    wh_tensor *out = wh_adopt(wh_retain(program->values[donor]));
    if (out)
        drop_value(program, donor);
    return out;
}

/* Only the last of the siblings may write over an operand, and its result is the call's first. */
static wh_status run_siblings(wh_program *program, int first, const wh_siblings *s,
                              const int *last_read)
{
    wh_tensor *out[WH_MAX_OUTPUTS] = {NULL};
    for (int i = 0; i < s->count; i++)
        if (!(out[(i + 1) % s->count] =
                  memory_for(program, first + i, i == s->count - 1 ? WH_ALL : 0, last_read)))
            return wh_failure();
    const wh_tensor *like = program->values[program->code[first].out];
    WH_TRY(wh_launch(WH_KERNEL_map, &(wh_call){.in = s->in,
                                               .out = out,
                                               .attr = s->attr,
                                               .in_count = s->in_count,
                                               .attr_count = s->step_count * WH_STEP_ATTRS + 1,
                                               .variant = WH_F_NONE,
                                               .compute = like->dtype,
                                               .place = like->place}));
    for (int i = 0; i < s->count; i++)
        WH_TRY(wh_fulfil_once(program->values[program->code[first + i].out]->storage,
                              out[(i + 1) % s->count]->storage));
    return WH_OK;
}

/* Runs instruction `number` and its siblings, and counts them. */
static wh_status run_instruction(wh_program *program, int number, const int *last_read, int *count)
{
    const wh_instruction *instruction = &program->code[number];
    const wh_prim *prim = instruction->prim;
    const wh_tensor *pending = program->values[instruction->out];
    wh_siblings *siblings = wh_scratch(1, sizeof *siblings);
    WH_TRY(siblings ? wh_join_siblings(program, number, siblings) : WH_ERR_MEMORY);
    wh_set_ambient_place(pending->place);
    if (siblings->count > 0) {
        *count = siblings->count;
        return run_siblings(program, number, siblings, last_read);
    }
    wh_op op;
    WH_TRY(wh_op_of(program, instruction, &op));
    int attr_count = op.attr_count - (prim == &wh_queued_launch ? WH_LAUNCH_ATTRS : 0);
    const int64_t *how = prim == &wh_queued_launch
                             ? op.attr + attr_count
                             : (int64_t[]){prim->kernel, prim->variant, prim->reuses};
    wh_tensor *out = memory_for(program, number, (unsigned)how[WH_LAUNCH_REUSES], last_read);
    if (!out)
        return wh_failure();
    wh_call call = {.in = op.in,
                    .out = &out,
                    .attr = op.attr,
                    .in_count = op.in_count,
                    .attr_count = attr_count,
                    .variant = (int)how[WH_LAUNCH_VARIANT],
                    .compute = wh_compute_dtype_of(&op),
                    .place = pending->place};
    WH_TRY(wh_launch((wh_kernel)how[WH_LAUNCH_KERNEL], &call));
    return wh_fulfil_once(pending->storage, out->storage);
}

/* An interrupt loses the pending results, so a short run is allowed to finish. */
static wh_status run_program(wh_program *program, bool profiled)
{
    enum { SHORT_RUN_NS = 250000000 };
    const int64_t interruptible_after = wh_now_ns() + SHORT_RUN_NS;
    WH_TRY(optimize(&(wh_body){.program = program}));
    int *last_read = wh_per_value(program, -1);
    int *produced = wh_per_value(program, false);
    if (!last_read || !produced)
        return WH_ERR_MEMORY;
    for (int i = 0; i < program->length; i++) {
        produced[program->code[i].out] = true;
        for (int j = 0; j < program->code[i].in_count; j++)
            last_read[program->code[i].in[j]] = i;
    }
    for (int v = 0; v < program->value_count; v++)
        if (last_read[v] < 0 && !produced[v])
            drop_value(program, v);

    for (int i = 0, done = 0; i < program->length; i++) {
        const wh_instruction *instruction = &program->code[i];
        if (instruction->prim != &wh_queued_view && i >= done) {
            int count = 1;
            WH_TRY(wh_now_ns() > interruptible_after ? wh_check_interrupt() : WH_OK);
            if (profiled)
                wh_begin_event(instruction->operation ? instruction->operation
                                                      : instruction->prim->name,
                               WH_COMPILED);
            wh_scope scope = wh_scope_begin();
            wh_status status = wh_leave(scope, run_instruction(program, i, last_read, &count));
            done = i + count;
            if (profiled)
                wh_end_event();
            WH_TRY(status);
        }
        for (int j = 0; j < instruction->in_count; j++)
            if (last_read[instruction->in[j]] == i)
                drop_value(program, instruction->in[j]);
        if (last_read[instruction->out] < 0)
            drop_value(program, instruction->out);
    }
    return WH_OK;
}

wh_status wh_drain(wh_program *program, bool profiled)
{
    wh_status status = run_program(program, profiled);
    for (int v = 0; v < program->value_count; v++)
        drop_value(program, v);
    return status;
}
