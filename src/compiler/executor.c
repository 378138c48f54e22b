/* Running a function. Each instruction goes through wh_apply again, so every check reruns on the
 * real sizes. A value is dropped after its last use, and an instruction that is the last to read
 * a buffer may write its result there. */
#include "base/profile.h"
#include "compiler/function.h"
#include "compiler/memo.h"
#include "engine/hook.h"
#include "engine/interrupt.h"
#include "engine/lazy.h"
#include "engine/place.h"
#include "engine/tape.h"
#include "engine/transaction.h"
#include "ops/sparse/sparse.h"

typedef struct {
    wh_plan *plan;
    const wh_program *program;
    wh_tensor **slots; /* owned; NULL for a captured tensor */
    wh_tensor **operands;
    bool recording, appending;
    wh_transaction transaction; /* the updates, which a failed run drops */
} frame;

static wh_tensor *value_of(const frame *f, int value)
{
    return f->slots[value] ? f->slots[value] : f->program->values[value];
}

static const char *layout_name(const wh_tensor *x)
{
    return (const char *[]){"dense", "COO", "CSR"}[x->layout];
}

static wh_status check_feed(const char *name, const wh_tensor *wanted, const wh_tensor *x)
{
    if (!x)
        return wh_failure();
    bool alike = x->dtype == wanted->dtype && x->layout == wanted->layout &&
                 wh_sparse_rank(x) == wh_sparse_rank(wanted);
    if (alike && wh_may_be_same_shape(x, wanted))
        return WH_OK;
    if (x->layout == wanted->layout && wh_sparse_rank(x) != wh_sparse_rank(wanted) &&
        x->rank == wanted->rank)
        return wh_fail(
            WH_ERR_TYPE, "input '%s' of shape %s has %d sparse axes, but was fed shape %s with %d",
            name, WH_SHAPE(wanted), wh_sparse_rank(wanted), WH_SHAPE(x), wh_sparse_rank(x));
    return wh_fail(alike ? WH_ERR_VALUE : WH_ERR_TYPE,
                   "input '%s' is %s %s of shape %s, but was fed %s %s of shape %s", name,
                   layout_name(wanted), wh_dtype_name(wanted->dtype), WH_SHAPE(wanted),
                   layout_name(x), wh_dtype_name(x->dtype), WH_SHAPE(x));
}

static const wh_tensor *donated_operand(const frame *f, int number)
{
    const wh_instruction *instruction = &f->program->code[number];
    for (int i = 0; !f->recording && i < instruction->in_count; i++) {
        const wh_tensor *x = f->slots[instruction->in[i]];
        if (x && x->storage && wh_in_set(instruction->prim->reuses, i) &&
            f->plan->last_read[instruction->in[i]] == number && x->refs == 1 &&
            wh_storage_is_private(x->storage) &&
            x->rank == f->program->values[instruction->out]->rank &&
            x->dtype == f->program->values[instruction->out]->dtype)
            return x;
    }
    return NULL;
}

/* After instruction `number`, frees a value, or keeps only its shape if that is still needed. */
static wh_status retire(const frame *f, int value, int number)
{
    wh_tensor *x = f->slots[value];
    if (!x || f->plan->last_read[value] > number)
        return WH_OK;
    bool outlived = f->plan->last_use[value] > number;
    if (outlived && (!x->storage || f->appending))
        return WH_OK;
    f->slots[value] = outlived ? wh_tensor_meta(x) : NULL;
    wh_release(x);
    return outlived && !f->slots[value] ? WH_ERR_MEMORY : WH_OK;
}

static wh_status step(const frame *f, int number)
{
    const wh_instruction *instruction = &f->program->code[number];
    int outputs = wh_output_count(instruction->prim);
    for (int i = 0; i < instruction->in_count; i++) {
        f->operands[i] = value_of(f, instruction->in[i]);
        if (f->transaction.count && !wh_in_set(instruction->prim->meta, i))
            WH_TRY(wh_flush_writes_to(f->operands[i]));
    }
    wh_op op = {instruction->prim, f->operands, instruction->in_count, instruction->attr,
                instruction->attr_count};
    wh_tensor **out = outputs ? f->slots + instruction->out : NULL;
    wh_set_grad_enabled(f->recording && instruction->recorded);
    wh_defer_writes(!outputs);
    if (outputs && !f->appending && f->program->values[instruction->out]->flags & WH_IS_PATTERN)
        WH_TRY(wh_apply_memoized(&f->plan->memos[number], &op, out));
    else
        WH_TRY(wh_apply_owned(&op, donated_operand(f, number), out));
    for (int i = 0; i < instruction->in_count; i++)
        WH_TRY(retire(f, instruction->in[i], number));
    for (int i = 0; i < outputs; i++)
        WH_TRY(retire(f, instruction->out + i, number));
    return WH_OK;
}

/* An item is half a storage's address, and so never negative. */
static bool is_address(const void *items, int64_t item, const void *storage)
{
    (void)items;
    return item == (int64_t)((uintptr_t)storage / 2);
}

/* Whether `x` has memory that is not yet in the table, to which it is added. */
static bool is_new_memory(const wh_hash_table *seen, const wh_tensor *x)
{
    if (!x->storage)
        return false;
    int64_t *slot =
        wh_hash_find(seen, wh_hash_word(0, (uintptr_t)x->storage), is_address, NULL, x->storage);
    bool is_new = *slot < 0;
    *slot = (int64_t)((uintptr_t)x->storage / 2);
    return is_new;
}

/* Collects the storages that the caller can already reach: of inputs and captured tensors. */
static wh_status list_memory(const frame *f, wh_tensor *const *inputs, int output_count,
                             wh_hash_table *seen)
{
    int64_t count = (int64_t)f->program->input_count + output_count;
    for (int v = 0; v < f->program->value_count; v++)
        count += f->program->values[v]->storage != NULL;
    *seen = wh_scratch_table(count);
    if (!seen->slots)
        return WH_ERR_MEMORY;
    for (int i = 0; i < f->program->input_count; i++)
        is_new_memory(seen, wh_tracked(inputs[i]));
    for (int v = 0; v < f->program->value_count; v++)
        is_new_memory(seen, f->program->values[v]);
    return WH_OK;
}

/* Whether `y` must be copied so that writing to it changes nothing else, and vice versa. */
static bool needs_copy(const frame *f, const wh_tensor *y, const wh_hash_table *seen)
{
    for (int d = 0; d < y->rank; d++)
        if (y->strides[d] == 0 && y->shape[d] > 1)
            return true;
    if (y->flags & WH_IS_NUMBER || (y->refs == 1 && wh_storage_is_private(y->storage)))
        return y->flags & WH_IS_NUMBER;
    /* Only the tape shares it, and the tape checks the version. */
    return !f->recording || y->refs > 1 || !is_new_memory(seen, y);
}

static wh_tensor *result(const frame *f, const wh_port *port, const int *root,
                         const wh_hash_table *seen)
{
    wh_tensor *values = value_of(f, root[1]);
    if (wh_flush_writes_to(values))
        return NULL;
    if (!f->slots[root[1]] ||
        (f->appending ? !values->identity || values->refs > 1 : needs_copy(f, values, seen)))
        values = wh_clone(values);
    if (values && !values->place && !values->identity)
        values->place = wh_ambient_place();
    if (!values || port->layout == WH_DENSE)
        return values;
    wh_tensor *structure = value_of(f, root[0]);
    if (wh_check_entries(values, structure))
        return NULL;
    return wh_adopt(wh_tensor_sparse(structure, values, port->layout, port->index_dtype));
}

/* Interrupts are ignored once an update has been committed, so that the rest are made too. */
static wh_status run_steps(const frame *f)
{
    bool updated = false;
    for (int i = 0; i < f->program->length; i++) {
        int64_t waiting = f->transaction.count;
        uint32_t stamp = f->transaction.stamp;
        WH_TRY(updated ? WH_OK : wh_check_interrupt());
        bool profiled = wh_is_profiling();
        if (profiled)
            wh_begin_event(f->program->code[i].prim->name, WH_COMPILED);
        wh_status status = step(f, i);
        if (profiled)
            wh_end_event();
        WH_TRY(status);
        updated |= waiting ? f->transaction.stamp != stamp
                           : f->program->code[i].prim->writes && !f->transaction.count;
    }
    return WH_OK;
}

static wh_status execute(const frame *f, const wh_function *function, wh_tensor *const *inputs,
                         wh_tensor **outputs)
{
    int input_count = f->program->input_count;
    for (int i = 0; i < input_count; i++) {
        const wh_port *port = &f->program->inputs[i];
        f->slots[port->values] = wh_retain(wh_tracked(inputs[i]));
        if (port->structure >= 0)
            f->slots[port->structure] = wh_retain(inputs[i]->structure);
    }
    WH_TRY(run_steps(f));

    wh_set_grad_enabled(f->recording);
    wh_defer_writes(false);
    wh_hash_table seen = {.slots = NULL};
    if (f->recording && !f->appending)
        WH_TRY(list_memory(f, inputs, function->output_count, &seen));
    for (int i = 0; i < function->output_count; i++) {
        outputs[i] =
            wh_retain(result(f, &function->outputs[i], &f->plan->body.roots[2 * (size_t)i], &seen));
        if (!outputs[i])
            return wh_failure();
    }
    return WH_OK;
}

static bool any_needs_grad(const wh_function *function, wh_tensor *const *inputs)
{
    const wh_program *program = function->body.program;
    bool found = false;
    for (int i = 0; i < program->input_count; i++)
        found |= wh_requires_grad(inputs[i]);
    for (int v = 0; v < program->value_count && !found; v++)
        found = wh_needs_grad(program->values[v]);
    return found;
}

/* The place for steps whose operands have none: the inputs', or else the captured tensors'. */
static const wh_device *place_of_run(const wh_program *program, wh_tensor *const *inputs)
{
    const wh_device *place = NULL;
    for (int i = 0; i < program->input_count + program->value_count; i++) {
        const wh_tensor *x = i < program->input_count ? wh_tracked(inputs[i])
                                                      : program->values[i - program->input_count];
        if (x->place && (x->rank > 0 || wh_is_accelerator(x->place)))
            return x->place;
        place = x->place ? x->place : place;
    }
    return place ? place : wh_default_place();
}

static wh_status run(wh_function *function, wh_tensor *const *inputs, wh_tensor **outputs)
{
    for (int i = 0; i < wh_function_input_count(function); i++) {
        WH_TRY(check_feed(wh_function_input_name(function, i), function->inputs[i], inputs[i]));
        if (!wh_current_program())
            WH_TRY(wh_need_data(wh_tracked(inputs[i]), wh_function_input_name(function, i)));
    }
    frame f = {.appending = wh_current_program() != NULL};
    f.recording = wh_is_grad_enabled() && (f.appending || any_needs_grad(function, inputs));
    wh_plan_kind kind = f.recording ? WH_PLAN_GRAD : WH_PLAN_NO_GRAD;
    f.plan = wh_function_plan(function, f.appending ? WH_PLAN_PLAIN : kind);
    if (!f.plan)
        return wh_failure();
    f.program = f.plan->body.program;
    int widest = 0;
    for (int i = 0; i < f.program->length; i++)
        widest = (int)wh_max64(widest, f.program->code[i].in_count);
    f.slots = wh_scratch((int64_t)f.program->value_count + widest, sizeof(wh_tensor *));
    if (!f.slots)
        return WH_ERR_MEMORY;
    f.operands = f.slots + f.program->value_count;
    memset(f.slots, 0, (size_t)f.program->value_count * sizeof(wh_tensor *));
    const wh_device *outer = wh_ambient_place();
    wh_set_ambient_place(outer ? outer : place_of_run(f.program, inputs));
    wh_begin_transaction(&f.transaction);
    wh_status status = wh_ambient_place() ? execute(&f, function, inputs, outputs) : wh_failure();
    if (status == WH_OK && wh_tape_hook && !f.appending)
        status = wh_hook_end_run(f.program);
    status = wh_end_transaction(&f.transaction, status);
    wh_set_ambient_place(outer);
    for (int v = 0; v < f.program->value_count; v++)
        wh_release(f.slots[v]);
    return status;
}

static wh_status check_counts(const wh_function *function, int input_count,
                              wh_tensor *const *inputs, int output_count)
{
    if (!function)
        return wh_failure();
    WH_TRY(wh_need_list(input_count, inputs, "inputs"));
    if (input_count != wh_function_input_count(function) || output_count != function->output_count)
        return wh_fail(WH_ERR_VALUE, "the function has %d inputs and %d outputs, not %d and %d",
                       wh_function_input_count(function), function->output_count, input_count,
                       output_count);
    return WH_OK;
}

wh_status wh_function_run(wh_function *function, int input_count, wh_tensor *const *inputs,
                          int output_count, wh_tensor **outputs)
{
    WH_TRY(wh_need_list(output_count, outputs, "outputs"));
    for (int i = 0; i < output_count; i++)
        outputs[i] = NULL;
    wh_scope scope = wh_enter("run");
    bool recording = wh_is_grad_enabled();
    wh_lazy_mode *lazy = wh_set_lazy_mode(NULL); /* the plan has been optimised already */
    wh_status status = check_counts(function, input_count, inputs, output_count);
    status = status ? status : run(function, inputs, outputs);
    wh_set_lazy_mode(lazy);
    wh_set_grad_enabled(recording);
    return wh_adopt_all(output_count, outputs, wh_leave(scope, status));
}
