#include "engine/program.h"

#include "base/alloc.h"
#include "engine/tape.h"
#include "engine/transaction.h"

#include <limits.h>

static WH_THREAD_LOCAL wh_program *current;

wh_program *wh_current_program(void)
{
    return current;
}

wh_program *wh_set_program(wh_program *program)
{
    wh_program *previous = current;
    current = program;
    return previous;
}

wh_status wh_instruction_init(wh_instruction *instruction, const wh_op *op)
{
    int64_t *block = wh_alloc((int64_t)op->attr_count + op->in_count, sizeof *block);
    if (!block)
        return WH_ERR_MEMORY;
    for (int i = 0; i < op->attr_count; i++)
        block[i] = op->attr[i];
    *instruction = (wh_instruction){.prim = op->prim,
                                    .in_count = op->in_count,
                                    .attr_count = op->attr_count,
                                    .attr = block,
                                    .in = (int *)(block + op->attr_count)};
    return WH_OK;
}

static wh_status copy_instruction(wh_instruction *copy, const wh_instruction *instruction)
{
    wh_instruction from = *instruction;
    WH_TRY(wh_instruction_init(
        copy, &(wh_op){from.prim, NULL, from.in_count, from.attr, from.attr_count}));
    memcpy(copy->in, from.in, (size_t)from.in_count * sizeof(int));
    copy->out = from.out;
    copy->recorded = from.recorded;
    copy->trains = from.trains;
    return WH_OK;
}

int wh_program_add_value(wh_program *program, wh_tensor *x)
{
    wh_status status = program->value_count < INT_MAX / 2
                           ? WH_OK
                           : wh_fail(WH_ERR_VALUE, "the program has too many values");
    if (!x || status ||
        wh_reserve(&program->values, &program->value_capacity, program->value_count + 1,
                   sizeof(wh_tensor *))) {
        wh_release(x);
        return -1;
    }
    program->values[program->value_count] = x;
    return program->value_count++;
}

static bool has_int64_offsets(const wh_tensor *x)
{
    int64_t known[WH_MAX_RANK];
    for (int d = 0; d < x->rank; d++)
        known[d] = wh_max64(x->shape[d], 1);
    return wh_product(x->rank, known) > 0;
}

/* Makes `x`, which has a shape and no data, a new variable. A view of a sparse tensor's shape may
 * be larger than any dense tensor; a step that does take memory checks its size when it runs. */
static wh_status declare(wh_program *program, wh_tensor *x, bool may_be_view)
{
    static _Atomic uint64_t identities;
    if (!(x->flags & WH_IS_PATTERN) && !(may_be_view && has_int64_offsets(x)))
        WH_TRY(wh_check_dense_size(x->rank, x->shape));
    for (int d = 0; d < x->rank; d++)
        if (x->shape[d] == WH_UNKNOWN)
            x->shape[d] = wh_new_symbol();
    if (x->nnz == WH_UNKNOWN)
        x->nnz = wh_new_symbol();
    x->variable = program->value_count;
    x->identity = ++identities;
    return wh_program_add_value(program, wh_tensor_alias(x)) < 0 ? wh_failure() : WH_OK;
}

wh_status wh_check_variable(const wh_program *program, const wh_tensor *x)
{
    if (program && x->variable < program->value_count &&
        program->values[x->variable]->identity == x->identity)
        return WH_OK;
    return wh_fail(WH_ERR_VALUE, "the %s variable of shape %s belongs to another program",
                   wh_dtype_name(x->dtype), WH_SHAPE(x));
}

int wh_program_value(wh_program *program, wh_tensor *x)
{
    if (x->identity)
        return wh_check_variable(program, x) ? -1 : x->variable;
    return wh_program_add_value(program, wh_retain(x));
}

static wh_status connect(wh_program *program, wh_instruction *instruction, const wh_op *op,
                         wh_tensor *const *out)
{
    for (int i = 0; i < op->in_count; i++) {
        if (op->in[i]->identity && !(op->in[i]->flags & WH_VIEWS_HELD) &&
            wh_in_set(op->prim->writes, i))
            return wh_fail(
                WH_ERR_VALUE,
                "only a tensor made outside the program can be updated, not a variable of shape %s",
                WH_SHAPE(op->in[i]));
        instruction->in[i] = wh_program_value(program, op->in[i]);
        if (instruction->in[i] < 0)
            return wh_failure();
    }
    instruction->out = program->value_count;
    instruction->recorded = wh_is_grad_enabled();
    instruction->trains = wh_open_transaction != NULL;
    for (int i = 0; i < wh_output_count(op->prim); i++)
        WH_TRY(declare(program, out[i], !op->prim->kernel && !op->prim->host));
    return WH_OK;
}

wh_status wh_program_append(wh_program *program, const wh_op *op, wh_tensor *const *out)
{
    WH_TRY(wh_reserve(&program->code, &program->code_capacity, program->length + 1,
                      sizeof(wh_instruction)));
    wh_instruction *instruction = &program->code[program->length];
    WH_TRY(wh_instruction_init(instruction, op));
    int value_count = program->value_count;
    wh_status status = connect(program, instruction, op, out);
    if (status == WH_OK) {
        program->length++;
        return WH_OK;
    }
    while (program->value_count > value_count)
        wh_release(program->values[--program->value_count]);
    wh_free(instruction->attr);
    return status;
}

static void finish_program(void *self)
{
    wh_program *program = self;
    for (int i = 0; i < program->value_count; i++)
        wh_release(program->values[i]);
    for (int i = 0; i < program->length; i++)
        wh_free(program->code[i].attr);
    for (int i = 0; i < program->input_count; i++)
        wh_free(program->inputs[i].name);
    wh_free(program->values);
    wh_free(program->code);
    wh_free(program->inputs);
}

wh_program *wh_program_new(void)
{
    return wh_object_new(sizeof(wh_program), finish_program);
}

void wh_program_release(wh_program *program)
{
    wh_object_release(program);
}

/* Adds a copy of `port` to the inputs, with a copy of its name. */
static wh_status add_port(wh_program *program, const wh_port *port)
{
    WH_TRY(wh_reserve(&program->inputs, &program->input_capacity, program->input_count + 1,
                      sizeof *port));
    char *name = wh_copy_text(port->name);
    if (!name)
        return WH_ERR_MEMORY;
    program->inputs[program->input_count] = *port;
    program->inputs[program->input_count++].name = name;
    return WH_OK;
}

static wh_status copy_program(wh_program *copy, const wh_program *program, bool for_test)
{
    for (int i = 0; i < program->value_count; i++)
        if (wh_program_add_value(copy, wh_retain(program->values[i])) < 0)
            return wh_failure();
    for (int i = 0; i < program->input_count; i++)
        WH_TRY(add_port(copy, &program->inputs[i]));
    WH_TRY(wh_reserve(&copy->code, &copy->code_capacity, program->length, sizeof(wh_instruction)));
    for (int i = 0; i < program->length; i++) {
        if (for_test && program->code[i].prim->writes)
            continue;
        wh_instruction *instruction = &copy->code[copy->length];
        WH_TRY(copy_instruction(instruction, &program->code[i]));
        copy->length++;
        if (for_test && instruction->prim == &wh_prim_if_training)
            instruction->in[0] = instruction->in[1];
    }
    return WH_OK;
}

wh_program *wh_program_clone(const wh_program *program, bool for_test)
{
    wh_program *copy = program ? wh_program_new() : NULL;
    if (copy && copy_program(copy, program, for_test) == WH_OK)
        return copy;
    wh_failure();
    wh_program_release(copy);
    return NULL;
}

const wh_port *wh_program_find_input(const wh_program *program, const char *name)
{
    for (int i = program->input_count - 1; i >= 0; i--)
        if (strcmp(program->inputs[i].name, name) == 0)
            return &program->inputs[i];
    return NULL;
}

wh_tensor *wh_port_variable(const wh_program *program, const wh_port *port)
{
    wh_tensor *values = wh_tensor_alias(program->values[port->values]);
    if (!values || port->layout == WH_DENSE)
        return values;
    wh_tensor *x =
        wh_tensor_sparse(program->values[port->structure], values, port->layout, port->index_dtype);
    wh_release(values);
    return x;
}

static wh_status check_input(const wh_port *port, wh_dtype dtype, int sparse_rank, int rank,
                             const int64_t *shape)
{
    if (!current)
        return wh_fail(WH_ERR_STATE, "an input belongs to a program, and none is being built");
    if (!port->name || !*port->name || (rank > 0 && !shape))
        return wh_fail(WH_ERR_VALUE, "an input needs a name and a shape");
    WH_TRY(wh_check_dtype(dtype));
    WH_TRY(wh_check_rank(rank));
    for (int d = 0; d < rank; d++)
        if (shape[d] < WH_UNKNOWN)
            return wh_fail(WH_ERR_VALUE, "shape %s of '%s' has a size below -1",
                           wh_numbers_text(rank, shape).text, port->name);
    bool fits = port->layout == WH_COO
                    ? sparse_rank >= 1
                    : port->layout == WH_CSR && (sparse_rank == 2 || sparse_rank == 3);
    if (port->structure >= 0 &&
        (!fits || sparse_rank > rank || !wh_is_index_dtype(port->index_dtype)))
        return wh_fail(
            WH_ERR_VALUE, "'%s' cannot have layout %d with %d sparse axes of %d and %s indices",
            port->name, (int)port->layout, sparse_rank, rank, wh_dtype_name(port->index_dtype));
    return WH_OK;
}

static wh_status declare_input(wh_port *port, wh_dtype dtype, int sparse_rank, int rank,
                               const int64_t *shape)
{
    WH_TRY(check_input(port, dtype, sparse_rank, rank, shape));
    wh_tensor values = {.dtype = dtype};
    if (sparse_rank > 0) {
        wh_tensor structure = {.flags = WH_IS_PATTERN, .nnz = WH_UNKNOWN};
        wh_tensor_set_shape(&structure, WH_INT64, sparse_rank, shape);
        WH_TRY(declare(current, &structure, false));
        port->structure = structure.variable;
        values.shape[values.rank++] = structure.nnz;
    }
    for (int d = sparse_rank; d < rank; d++)
        values.shape[values.rank++] = shape[d];
    WH_TRY(declare(current, &values, false));
    port->values = values.variable;
    return add_port(current, port);
}

static wh_tensor *input(wh_port port, wh_dtype dtype, int sparse_rank, int rank,
                        const int64_t *shape)
{
    return declare_input(&port, dtype, sparse_rank, rank, shape)
               ? NULL
               : wh_adopt(wh_port_variable(current, &port));
}

wh_tensor *wh_input(const char *name, wh_dtype dtype, int rank, const int64_t *shape)
{
    WH_OPERATION("data",
                 input((wh_port){(char *)name, WH_DENSE, WH_INT64, -1, 0}, dtype, 0, rank, shape));
}

wh_tensor *wh_sparse_input(const char *name, wh_layout layout, wh_dtype dtype, wh_dtype index_dtype,
                           int sparse_rank, int rank, const int64_t *shape)
{
    WH_OPERATION("data", input((wh_port){(char *)name, layout, index_dtype, 0, 0}, dtype,
                               sparse_rank, rank, shape));
}

static wh_status infer_if_training(wh_call *call)
{
    const wh_tensor *a = call->in[0];
    const wh_tensor *b = call->in[1];
    if (a->dtype != b->dtype || !wh_may_be_same_shape(a, b))
        return wh_fail(WH_ERR_VALUE,
                       "the values for training and for testing differ in dtype or shape");
    return wh_infer_same(call);
}

/* Saved: `if_training` | x, like | | x, with its gradient */
WH_PRIMITIVE(if_training, .inputs = 2, .strided = WH_0, .meta = WH_1, .infer = infer_if_training,
             .run = wh_share_operand, .grads = WH_0, .grad = wh_pass_grad);

wh_tensor *wh_if_training(wh_tensor *training, wh_tensor *testing)
{
    return current ? WH_APPLY(if_training, WH_IN(training, testing), WH_NO_ATTR) : training;
}

void wh_mark_training_write(void)
{
    if (current && current->length > 0)
        current->code[current->length - 1].trains = true;
}

wh_tensor *wh_constant(wh_tensor *x)
{
    if (!x || !current)
        return x;
    x->flags |= WH_IS_CONSTANT;
    return wh_detach(x);
}
