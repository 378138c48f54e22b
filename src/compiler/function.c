/* Compiling a function, and planning its runs. */
#include "compiler/function.h"

#include "base/alloc.h"
#include "engine/tape.h"
#include "ops/ops.h"

#include <limits.h>

static void clear_body(wh_body *body)
{
    wh_program_release(body->program);
    wh_free(body->roots);
}

static void finish_function(void *self)
{
    wh_function *f = self;
    for (int i = 0; f->inputs && i < f->body.program->input_count; i++)
        wh_release(f->inputs[i]);
    for (int i = 0; i < WH_PLAN_COUNT; i++)
        wh_object_release(f->plans[i]);
    clear_body(&f->body);
    wh_free(f->inputs);
    wh_free(f->outputs);
    wh_free(f->notes);
}

void wh_function_release(wh_function *function)
{
    wh_object_release(function);
}

static wh_status set_outputs(wh_function *f, int count, wh_tensor *const *outputs)
{
    WH_TRY(wh_need_list(count, outputs, "outputs"));
    f->outputs = wh_alloc(count, sizeof *f->outputs);
    f->body.roots = wh_alloc(count, 2 * sizeof(int));
    if (!f->outputs || !f->body.roots)
        return WH_ERR_MEMORY;
    for (int *root = f->body.roots; f->output_count < count; root += 2, f->body.root_count += 2) {
        wh_tensor *y = outputs[f->output_count];
        if (!y)
            return wh_failure();
        wh_tensor *values = wh_tracked(y);
        if (values->identity)
            WH_TRY(wh_check_history(values));
        root[0] = wh_is_sparse(y) ? wh_program_value(f->body.program, y->structure) : -1;
        root[1] = wh_program_value(f->body.program, values);
        if (root[1] < 0 || (wh_is_sparse(y) && root[0] < 0))
            return wh_failure();
        f->outputs[f->output_count++] =
            (wh_port){.layout = y->layout, .index_dtype = y->index_dtype};
    }
    return WH_OK;
}

static wh_status refuse_unfed(const wh_program *program, const wh_port *port)
{
    const wh_tensor *x = wh_adopt(wh_port_variable(program, port));
    if (!x)
        return WH_ERR_MEMORY;
    return wh_fail(WH_ERR_VALUE, "input '%s' (%s, shape %s) is needed but is not fed%s", port->name,
                   wh_dtype_name(x->dtype), WH_SHAPE(x),
                   wh_program_find_input(program, port->name) == port
                       ? ""
                       : "; a later input has taken its name");
}

static bool has_name(const void *ports, int64_t port, const void *name)
{
    return strcmp(((const wh_port *)ports)[port].name, name) == 0;
}

static int64_t *find_input(const wh_hash_table *table, const wh_program *program, const char *name)
{
    return wh_hash_find(table, wh_hash_text(name), has_name, program->inputs, name);
}

/* Sets each input's index in `names`, or -1. */
static wh_status match_inputs(const wh_program *program, int count, const char *const *names,
                              int *positions)
{
    wh_hash_table ports = wh_scratch_table(program->input_count);
    if (!ports.slots)
        return WH_ERR_MEMORY;
    for (int i = 0; i < program->input_count; i++) {
        *find_input(&ports, program, program->inputs[i].name) = i;
        positions[i] = -1;
    }
    for (int i = 0; i < count; i++) {
        int64_t port = names[i] ? *find_input(&ports, program, names[i]) : -1;
        if (port < 0)
            return wh_fail(WH_ERR_VALUE, "the program has no input '%s'", names[i] ? names[i] : "");
        if (positions[port] >= 0)
            return wh_fail(WH_ERR_VALUE, "input '%s' is named twice", names[i]);
        positions[port] = i;
    }
    return WH_OK;
}

/* Keeps the named inputs, in order, and drops the others, which must be unused. */
static wh_status set_inputs(wh_function *f, int count, const char *const *names)
{
    wh_program *program = f->body.program;
    WH_TRY(wh_need_list(count, names, "inputs"));
    int *uses = wh_per_value(program, 0);
    int *positions = wh_scratch(program->input_count, sizeof *positions);
    wh_port *ports = wh_scratch(program->input_count, sizeof *ports);
    WH_TRY(uses && positions && ports ? match_inputs(program, count, names, positions)
                                      : WH_ERR_MEMORY);
    wh_count_uses(&f->body, uses);
    for (int i = 0; i < program->input_count; i++) {
        ports[i] = program->inputs[i];
        if (positions[i] < 0 &&
            (uses[ports[i].values] || (ports[i].structure >= 0 && uses[ports[i].structure])))
            return refuse_unfed(program, &program->inputs[i]);
    }
    for (int i = 0; i < program->input_count; i++)
        if (positions[i] >= 0)
            program->inputs[positions[i]] = ports[i];
        else
            wh_free(ports[i].name);
    program->input_count = count;
    return WH_OK;
}

static wh_status compile(wh_function *f, int input_count, const char *const *names,
                         int output_count, wh_tensor *const *outputs)
{
    wh_program *program = f->body.program;
    WH_TRY(set_outputs(f, output_count, outputs));
    WH_TRY(wh_remove_dead_code(&f->body));
    WH_TRY(set_inputs(f, input_count, names));
    WH_TRY(wh_remove_dead_code(&f->body));
    f->inputs = wh_alloc_zero(input_count, sizeof(wh_tensor *));
    for (int i = 0; f->inputs && i < input_count; i++)
        if (!(f->inputs[i] = wh_port_variable(program, &program->inputs[i])))
            return wh_failure();
    return f->inputs ? WH_OK : WH_ERR_MEMORY;
}

wh_function *wh_compile(const wh_program *program, int input_count, const char *const *input_names,
                        int output_count, wh_tensor *const *outputs, unsigned flags)
{
    wh_scope scope = wh_enter("compile");
    wh_function *f = wh_object_new(sizeof *f, finish_function);
    if (f) {
        f->optimized = !(flags & WH_UNOPTIMIZED);
        f->body.program = wh_program_clone(program, false);
    }
    if (wh_leave(scope, f && f->body.program
                            ? compile(f, input_count, input_names, output_count, outputs)
                            : wh_failure()) == WH_OK)
        return f;
    wh_function_release(f);
    return NULL;
}

int wh_function_input_count(const wh_function *function)
{
    return function ? function->body.program->input_count : 0;
}

int wh_function_output_count(const wh_function *function)
{
    return function ? function->output_count : 0;
}

const wh_tensor *wh_function_input(const wh_function *function, int input)
{
    return input >= 0 && input < wh_function_input_count(function) ? function->inputs[input] : NULL;
}

const char *wh_function_input_name(const wh_function *function, int input)
{
    return wh_function_input(function, input) ? function->body.program->inputs[input].name : NULL;
}

const char *wh_function_notes(const wh_function *function)
{
    return function && function->notes ? function->notes : "";
}

static void finish_plan(void *self)
{
    wh_plan *plan = self;
    for (int i = 0; plan->memos && i < plan->body.program->length; i++)
        wh_object_release(plan->memos[i]);
    clear_body(&plan->body);
    wh_free(plan->last_read);
    wh_free(plan->last_use);
    wh_free(plan->memos);
}

static wh_status find_lifetimes(wh_plan *plan)
{
    const wh_program *program = plan->body.program;
    plan->last_read = wh_alloc(program->value_count, sizeof(int));
    plan->last_use = wh_alloc(program->value_count, sizeof(int));
    plan->memos = wh_alloc_zero(program->length, sizeof(void *));
    if (!plan->last_read || !plan->last_use || !plan->memos)
        return WH_ERR_MEMORY;
    for (int v = 0; v < program->value_count; v++)
        plan->last_read[v] = plan->last_use[v] = -1;
    for (int i = 0; i < program->length; i++)
        for (int j = 0; j < program->code[i].in_count; j++) {
            plan->last_use[program->code[i].in[j]] = i;
            if (!wh_in_set(program->code[i].prim->meta, j))
                plan->last_read[program->code[i].in[j]] = i;
        }
    for (int i = 0; i < plan->body.root_count; i++)
        if (plan->body.roots[i] >= 0)
            plan->last_read[plan->body.roots[i]] = plan->last_use[plan->body.roots[i]] = INT_MAX;
    return WH_OK;
}

static wh_status build_plan(wh_plan *plan, const wh_body *source, wh_plan_kind kind)
{
    wh_body *body = &plan->body;
    *body = (wh_body){wh_program_clone(source->program, false),
                      wh_alloc(source->root_count, sizeof(int)), source->root_count};
    if (!body->program || !body->roots)
        return wh_failure();
    memcpy(body->roots, source->roots, (size_t)source->root_count * sizeof(int));
    if (kind != WH_PLAN_PLAIN) {
        WH_TRY(wh_simplify(body));
        WH_TRY(wh_remove_dead_code(body));
    }
    if (kind == WH_PLAN_NO_GRAD) {
        WH_TRY(wh_merge_dropout_masks(body));
        WH_TRY(wh_fuse(body, false));
        WH_TRY(wh_remove_dead_code(body));
        WH_TRY(wh_schedule(body));
    }
    return find_lifetimes(plan);
}

wh_plan *wh_function_plan(wh_function *function, wh_plan_kind kind)
{
    kind = function->optimized ? kind : WH_PLAN_PLAIN;
    wh_plan *present = function->plans[kind];
    if (present)
        return present;
    wh_scope scope = wh_scope_begin();
    wh_program *outer = wh_set_program(NULL);
    wh_plan *plan = wh_object_new(sizeof *plan, finish_plan);
    wh_status status = plan ? build_plan(plan, &function->body, kind) : WH_ERR_MEMORY;
    wh_set_program(outer);
    if (wh_leave(scope, status) == WH_OK &&
        atomic_compare_exchange_strong(&function->plans[kind], &present, plan))
        return plan;
    wh_object_release(plan);
    return present;
}
