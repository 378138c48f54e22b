/* Programs and compiled functions, which Python holds in capsules. */
#include "binding.h"

#include "core/alloc.h"
#include "engine/tape.h"
#include "graph/function.h"

#define PROGRAM(i) ((wh_program *)a[i].items)
#define FUNCTION(i) ((wh_function *)a[i].items)

static void release_capsule(PyObject *capsule)
{
    wh_object_release(PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule)));
}

static PyObject *capsule_result(void *object, const char *kind)
{
    PyObject *capsule = object ? PyCapsule_New(object, kind, release_capsule) : raise_error();
    if (!capsule)
        wh_object_release(object);
    return capsule;
}

static PyObject *listing(const wh_program *program)
{
    size_t length = wh_program_text(program, NULL, 0);
    char *text = wh_alloc((int64_t)length + 1, 1);
    if (!text)
        return raise_error();
    wh_program_text(program, text, length + 1);
    PyObject *result = text_result(text);
    wh_free(text);
    return result;
}

static PyObject *plan_listing(wh_function *function)
{
    const wh_plan *plan = wh_function_plan(function, WH_PLAN_QUIET);
    return plan ? listing(plan->body.program) : raise_error();
}

/* The held tensors that can change, in order of use, each as often as it is used. */
static PyObject *held(const wh_program *program)
{
    wh_tensor **found = wh_alloc(program->value_count, sizeof(wh_tensor *));
    int count = 0;
    for (int v = 0; found && v < program->value_count; v++)
        if (!program->values[v]->identity && !wh_is_fixed(program->values[v]))
            found[count++] = wh_retain(program->values[v]);
    PyObject *result = tensors_result(found ? WH_OK : WH_ERR_MEMORY, count, found);
    wh_free(found);
    return result;
}

static PyObject *find_input(const wh_program *program, const char *name)
{
    const wh_port *port = wh_program_find_input(program, name);
    return port ? tensor_result(wh_port_variable(program, port)) : Py_NewRef(Py_None);
}

static PyObject *input_names(const wh_program *program)
{
    PyObject *names = PySet_New(NULL);
    for (int i = 0; names && i < program->input_count; i++) {
        PyObject *name = text_result(program->inputs[i].name);
        if (!name || PySet_Add(names, name) < 0)
            Py_CLEAR(names);
        Py_XDECREF(name);
    }
    return names;
}

static PyObject *input_name(const wh_program *program, const wh_tensor *x)
{
    const wh_tensor *values = wh_is_sparse(x) ? x->values : x;
    for (int i = 0; values->identity && i < program->input_count; i++)
        if (program->values[program->inputs[i].values]->identity == values->identity)
            return text_result(program->inputs[i].name);
    Py_RETURN_NONE;
}

/* A new input like `x`, but of `shape`. */
static PyObject *input_like(const char *name, const wh_tensor *x, int rank, const int64_t *shape)
{
    if (!wh_is_sparse(x))
        return tensor_result(wh_input(name, x->dtype, rank, shape));
    return tensor_result(wh_sparse_input(name, x->layout, x->dtype, x->index_dtype,
                                         x->structure->rank, rank, shape));
}

static PyObject *run(wh_function *function, int count, wh_tensor *const *inputs)
{
    wh_tensor **outputs = wh_alloc(function->output_count, sizeof(wh_tensor *));
    wh_status status =
        outputs ? wh_function_run(function, count, inputs, function->output_count, outputs)
                : WH_ERR_MEMORY;
    PyObject *result = tensors_result(status, function->output_count, outputs);
    wh_free(outputs);
    return result;
}

static PyObject *function_inputs(const wh_function *function)
{
    PyObject *inputs = PyDict_New();
    for (int i = 0; inputs && i < wh_function_input_count(function); i++) {
        PyObject *name = text_result(wh_function_input_name(function, i));
        PyObject *variable = name ? tensor_result(wh_retain(function->inputs[i])) : NULL;
        if (!variable || PyDict_SetItem(inputs, name, variable) < 0)
            Py_CLEAR(inputs);
        Py_XDECREF(name);
        Py_XDECREF(variable);
    }
    return inputs;
}

/* Errors carry the name of what the user called. */
static PyObject *compile(const argument *a)
{
    const char *outer = wh_set_operation(TEXT(0));
    wh_function *function = wh_compile(PROGRAM(1), LIST(2), LIST(3), INT(4) ? 0 : WH_UNOPTIMIZED);
    wh_set_operation(outer);
    return capsule_result(function, FUNCTION_CAPSULE);
}

static int follow_state(PyObject *state)
{
    PyObject *is_static = PyObject_GetAttrString(state, "static");
    PyObject *owner = is_static == Py_True ? PyObject_GetAttrString(state, "main") : NULL;
    PyObject *capsule = owner ? PyObject_GetAttrString(owner, "_handle") : NULL;
    wh_program *program = capsule ? PyCapsule_GetPointer(capsule, PROGRAM_CAPSULE) : NULL;
    bool found = program || is_static == Py_False;
    wh_set_program(program);
    Py_XDECREF(is_static);
    Py_XDECREF(owner);
    Py_XDECREF(capsule);
    return found ? 0 : -1;
}

/* Sets attributes of wherry._mode.state and the current program in one step, for a Switch. */
static PyObject *change_mode(PyObject *state, PyObject *changes)
{
    PyObject *outer = PyDict_New();
    PyObject *name = NULL;
    PyObject *value = NULL;
    for (Py_ssize_t at = 0; outer && PyDict_Next(changes, &at, &name, &value);) {
        PyObject *old = PyObject_GetAttr(state, name);
        if (!old || PyDict_SetItem(outer, name, old) < 0 ||
            PyObject_SetAttr(state, name, value) < 0)
            Py_CLEAR(outer);
        Py_XDECREF(old);
    }
    PyObject *result = outer && follow_state(state) == 0 ? PyTuple_Pack(2, state, outer) : NULL;
    Py_XDECREF(outer);
    return result;
}

/* Everything about a tensor that a trace depends on. */
static PyObject *signature(const wh_tensor *x, bool with_shape)
{
    int64_t words[WH_MAX_RANK + 2] = {x->dtype | x->layout << 8 | wh_sparse_rank(x) << 16 |
                                          wh_requires_grad(x) << 24,
                                      wh_is_sparse(x) ? x->index_dtype : 0};
    memcpy(words + 2, x->shape, (size_t)x->rank * sizeof *words);
    return PyBytes_FromStringAndSize((const char *)words,
                                     (with_shape * x->rank + 2) * (Py_ssize_t)sizeof *words);
}

/* clang-format off */
#define OPERATIONS(X) \
    X(program_new, "", capsule_result(wh_program_new(), PROGRAM_CAPSULE)) \
    X(program_clone, "program:P for_test:b", capsule_result(wh_program_clone(PROGRAM(0), INT(1)), PROGRAM_CAPSULE)) \
    X(program_text, "program:P", listing(PROGRAM(0))) \
    X(program_size, "program:P", PyLong_FromLong(PROGRAM(0)->length + PROGRAM(0)->input_count)) \
    X(program_held, "program:P", held(PROGRAM(0))) \
    X(program_input, "program:P name:n", find_input(PROGRAM(0), TEXT(1))) \
    X(program_input_names, "program:P", input_names(PROGRAM(0))) \
    X(program_input_name, "program:P x:t", input_name(PROGRAM(0), TENSOR(1))) \
    X(change_mode, "state:O changes:O", change_mode(OBJECT(0), OBJECT(1))) \
    X(data, "name:n dtype:d shape:l", tensor_result(wh_input(TEXT(0), DTYPE(1), LIST(2)))) \
    X(data_like, "name:n x:t shape:l", input_like(TEXT(0), TENSOR(1), LIST(2))) \
    X(compile, "operation:n program:P feed:N fetch_list:T optimize:b", compile(a)) \
    X(run, "function:F feed:T", run(FUNCTION(0), LIST(1))) \
    X(function_text, "function:F", plan_listing(FUNCTION(0))) \
    X(function_held, "function:F", held(FUNCTION(0)->body.program)) \
    X(function_inputs, "function:F", function_inputs(FUNCTION(0))) \
    X(function_notes, "function:F", text_result(wh_function_notes(FUNCTION(0)))) \
    X(function_output_count, "function:F", PyLong_FromLong(wh_function_output_count(FUNCTION(0)))) \
    X(save, "function:F path:p notes:n", status_result(wh_function_save(FUNCTION(0), TEXT(1), TEXT(2)))) \
    X(load, "path:p", capsule_result(wh_function_load(TEXT(0)), FUNCTION_CAPSULE)) \
    X(signature, "x:t with_shape:b", signature(TENSOR(0), INT(1))) \
    X(address, "x:t", PyLong_FromVoidPtr(wh_tracked(TENSOR(0)))) \
    X(identity, "x:t", PyLong_FromUnsignedLongLong(wh_tracked(TENSOR(0))->identity)) \
    X(storage_address, "x:t", PyLong_FromVoidPtr(wh_tracked(TENSOR(0))->storage)) \
    X(pattern_address, "x:t", PyLong_FromVoidPtr(TENSOR(0)->structure ? TENSOR(0)->structure->pattern : NULL)) \
    X(was_written, "x:t", PyBool_FromLong(TENSOR(0)->storage && TENSOR(0)->storage->version > 0))

OPERATIONS(DEFINE_CALL)
const operation program_operations[] = {OPERATIONS(TABLE_ENTRY) {NULL, NULL, NULL}};
/* clang-format on */
