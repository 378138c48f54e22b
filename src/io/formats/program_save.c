/* Saving a function. The file has the operations as they were recorded: the passes run after
 * loading, so they are free to change from release to release. */
#include "base/alloc.h"
#include "compiler/function.h"
#include "engine/tape.h"
#include "io/bytes.h"
#include "io/formats/program_format.h"
#include "ops/ops.h"
#include "pattern/pattern.h"

/* After a failure every step does nothing, so the caller checks once. */
typedef struct {
    const wh_program *program;
    wh_bytes bytes;
    wh_status status;
    int *numbers;          /* each value's number in the file, or -1 */
    wh_hash_table written; /* the first value that held each tensor or pattern */
    int count;
} writer;

/* Room for `size` bytes, padded with zeros. */
static char *extend(writer *w, int64_t size)
{
    int64_t padded = wh_ceil_div(size, WH_WORD) * WH_WORD;
    if (w->status == WH_OK)
        w->status = wh_reserve(&w->bytes.data, &w->bytes.capacity, w->bytes.size + padded, 1);
    if (w->status != WH_OK)
        return NULL;
    char *room = w->bytes.data + w->bytes.size;
    memset(room + size, 0, (size_t)(padded - size));
    w->bytes.size += padded;
    return room;
}

static void put_bytes(writer *w, const void *data, int64_t size)
{
    char *room = extend(w, size);
    if (room)
        memcpy(room, data, (size_t)size);
}

static void put(writer *w, int64_t word)
{
    put_bytes(w, &word, WH_WORD);
}

static void put_text(writer *w, const char *text)
{
    put(w, (int64_t)strlen(text) + 1);
    put_bytes(w, text, (int64_t)strlen(text) + 1);
}

static void put_shape(writer *w, const wh_tensor *x)
{
    put(w, x->rank);
    for (int d = 0; d < x->rank; d++)
        put(w, wh_size(x, d));
}

static void put_tensor(writer *w, wh_tensor *x)
{
    put(w, WH_RECORD_TENSOR);
    wh_tensor_role role = wh_needs_grad(x) ? WH_ROLE_PARAMETER : WH_ROLE_DATA;
    put(w, x->flags & WH_IS_NUMBER ? WH_ROLE_NUMBER : role);
    put(w, x->dtype);
    put_shape(w, x);
    int64_t size = wh_elements(x) * (int64_t)wh_dtype_size(x->dtype);
    char *room = extend(w, size);
    if (room)
        w->status = x->storage
                        ? wh_to_data(x, room, (size_t)size)
                        : wh_fail(WH_ERR_STATE, "the function holds a shape from an eager tape");
}

static void put_pattern(writer *w, const wh_tensor *x)
{
    put(w, WH_RECORD_PATTERN);
    put_shape(w, x);
    put(w, x->nnz);
    w->status = w->status ? w->status : wh_pattern_need_axes(x->pattern);
    for (int d = 0; !w->status && d < x->rank; d++)
        put_bytes(w, x->pattern->axes[d], x->nnz * WH_WORD);
}

static const void *content_of(const wh_tensor *x)
{
    return x->pattern ? (const void *)x->pattern : x;
}

static bool has_content(const void *program, int64_t value, const void *content)
{
    return content_of(((const wh_program *)program)->values[value]) == content;
}

/* Writes a captured tensor or pattern before its first use, and only once. */
static void define(writer *w, int value)
{
    if (value < 0 || w->numbers[value] >= 0)
        return;
    wh_tensor *x = w->program->values[value];
    int64_t *first = wh_hash_find(&w->written, wh_hash_word(0, (uintptr_t)content_of(x)),
                                  has_content, w->program, content_of(x));
    if (*first >= 0 && !(x->flags & WH_IS_NUMBER)) {
        w->numbers[value] = w->numbers[*first];
        return;
    }
    if (x->pattern)
        put_pattern(w, x);
    else
        put_tensor(w, x);
    *first = value;
    w->numbers[value] = w->count++;
}

static void put_instruction(writer *w, const wh_instruction *instruction)
{
    if (instruction->prim->writes && w->status == WH_OK)
        w->status =
            wh_fail(WH_ERR_VALUE, "the function updates a tensor (%s); compile a clone for test",
                    instruction->prim->name);
    if (w->status == WH_OK && !wh_find_prim(instruction->prim->name))
        w->status = wh_fail(WH_ERR_VALUE,
                            "an output needs the other ranks (%s), which a file cannot hold; save "
                            "this rank's gradient, from static.gradients()",
                            instruction->prim->name);
    for (int i = 0; i < instruction->in_count; i++)
        define(w, instruction->in[i]);
    put(w, WH_RECORD_OPERATION);
    put_text(w, instruction->prim->name);
    put(w, instruction->recorded);
    put(w, instruction->in_count);
    for (int i = 0; i < instruction->in_count; i++)
        put(w, w->numbers[instruction->in[i]]);
    put(w, instruction->attr_count);
    put_bytes(w, instruction->attr, (int64_t)instruction->attr_count * WH_WORD);
    for (int i = 0; i < wh_output_count(instruction->prim); i++)
        w->numbers[instruction->out + i] = w->count++;
}

static void put_layout(writer *w, const wh_port *port)
{
    put(w, port->layout);
    put(w, port->layout == WH_DENSE ? WH_INT64 : port->index_dtype);
}

static void put_function(writer *w, const wh_function *function)
{
    const wh_program *program = w->program;
    put(w, program->input_count);
    for (int i = 0; i < program->input_count; i++) {
        const wh_port *port = &program->inputs[i];
        put_text(w, port->name);
        put_layout(w, port);
        put(w, wh_sparse_rank(function->inputs[i]));
        put(w, function->inputs[i]->dtype);
        put_shape(w, function->inputs[i]);
        if (port->structure >= 0)
            w->numbers[port->structure] = w->count++;
        w->numbers[port->values] = w->count++;
    }
    for (int i = 0; i < program->length; i++)
        put_instruction(w, &program->code[i]);
    const int *roots = function->body.roots;
    for (int i = 0; i < function->body.root_count; i++)
        define(w, roots[i]);
    put(w, WH_RECORD_END);
    put(w, function->output_count);
    for (int i = 0; i < function->output_count; i++, roots += 2) {
        put_layout(w, &function->outputs[i]);
        put(w, roots[0] < 0 ? -1 : w->numbers[roots[0]]);
        put(w, w->numbers[roots[1]]);
    }
}

static wh_status save(const wh_function *function, const char *path, const char *notes)
{
    if (!function || !path)
        return wh_failure();
    writer w = {.program = function->body.program,
                .numbers = wh_per_value(function->body.program, -1),
                .written = wh_scratch_table(function->body.program->value_count)};
    if (!w.numbers || !w.written.slots)
        return WH_ERR_MEMORY;
    put_bytes(&w, WH_PROGRAM_MAGIC, WH_WORD);
    put(&w, WH_PROGRAM_VERSION);
    put(&w, 0);
    put_text(&w, notes ? notes : "");
    put_function(&w, function);
    if (w.status == WH_OK) {
        ((int64_t *)w.bytes.data)[WH_LENGTH_AT] = w.bytes.size + WH_WORD;
        put(&w, wh_crc32(w.bytes.data, w.bytes.size));
    }
    wh_status status = w.status ? w.status : wh_replace_file(path, w.bytes.data, w.bytes.size);
    wh_free(w.bytes.data);
    return status;
}

wh_status wh_function_save(const wh_function *function, const char *path, const char *notes)
{
    WH_PROCEDURE("save", save(function, path, notes));
}
