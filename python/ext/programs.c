/* Programs and compiled functions, which Python holds in capsules. */
#include "binding.h"

#include "base/alloc.h"
#include "compiler/function.h"
#include "compiler/lazy.h"
#include "engine/lazy.h"
#include "engine/tape.h"

#define MEMOS_CAPSULE "wherry.memos"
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
    const wh_plan *plan = wh_function_plan(function, WH_PLAN_NO_GRAD);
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

static PyObject *input_like(const char *name, const wh_tensor *x)
{
    int rank = x->rank;
    int64_t shape[WH_MAX_RANK];
    for (int d = 0; d < rank; d++)
        shape[d] = wh_size(x, d);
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

/* Sets attributes of wherry._core.modes.state and the current program in one step, for a Switch. */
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

typedef struct {
    PyObject *function, *arguments, *keywords, *result;
} python_call;

static void call_python(void *context)
{
    python_call *c = context;
    c->result = PyObject_Call(c->function, c->arguments, c->keywords);
}

/* The function's own exception goes before one from the kernels that it left waiting. */
static PyObject *call_deferring(const argument *a)
{
    python_call c = {OBJECT(2), OBJECT(3), OBJECT(4), NULL};
    wh_memos *memos = PyCapsule_GetPointer(OBJECT(0), MEMOS_CAPSULE);
    if (!memos || !PyTuple_Check(c.arguments) || !PyDict_Check(c.keywords))
        return PyErr_Format(PyExc_TypeError, "call_deferring takes memos, a tuple and a dict");
    if (wh_call_lazily(memos, INT(1), call_python, &c) == WH_OK)
        return c.result;
    raise_error();
    Py_XDECREF(c.result);
    return NULL;
}

static wh_status check_lost_writes(const argument *a)
{
    WH_PROCEDURE(TEXT(0), wh_check_lost_writes(PROGRAM(1), LIST(2), INT(3)));
}

static PyObject *mark_fetched(PyObject *x)
{
    if (!PyObject_TypeCheck(x, binding.handle_type))
        return PyErr_Format(PyExc_TypeError, "mark_fetched takes a Tensor");
    ((handle *)x)->fetched = true;
    return Py_NewRef(x);
}

static PyObject *same_calls(const argument *a)
{
    bool same = false;
    wh_scope scope = wh_enter("save");
    wh_status status =
        wh_compare_calls(PROGRAM(0), a[1].count / 2, a[1].items, a[2].count / 2, a[2].items, &same);
    return wh_leave(scope, status) == WH_OK ? PyBool_FromLong(same) : raise_error();
}

/* clang-format off */
#define OPERATIONS(X) \
    X(program_new, "", capsule_result(wh_program_new(), PROGRAM_CAPSULE)) \
    X(program_clone, "program:P for_test:b", capsule_result(wh_program_clone(PROGRAM(0), INT(1)), PROGRAM_CAPSULE)) \
    X(program_text, "program:P -> str", listing(PROGRAM(0))) \
    X(program_size, "program:P", PyLong_FromLong(PROGRAM(0)->length + PROGRAM(0)->input_count)) \
    X(program_held, "program:P -> list[Tensor]", held(PROGRAM(0))) \
    X(program_input, "program:P name:n -> Tensor | None", find_input(PROGRAM(0), TEXT(1))) \
    X(program_input_names, "program:P -> set[str]", input_names(PROGRAM(0))) \
    X(program_input_name, "program:P x:t -> str | None", input_name(PROGRAM(0), TENSOR(1))) \
    X(change_mode, "state:O changes:O -> tuple[object, ...]", change_mode(OBJECT(0), OBJECT(1))) \
    X(data, "name:n dtype:d shape:l", tensor_result(wh_input(TEXT(0), DTYPE(1), LIST(2)))) \
    X(sparse_data, "name:n layout:i dtype:d index_dtype:d sparse_dim:i shape:l", tensor_result(wh_sparse_input(TEXT(0), (wh_layout)INT(1), DTYPE(2), DTYPE(3), (int)wh_min64(wh_max64(INT(4), 0), WH_MAX_RANK + 1), LIST(5)))) \
    X(data_like, "name:n x:t -> Tensor", input_like(TEXT(0), TENSOR(1))) \
    X(compile, "operation:n program:P feed:N fetch_list:T optimize:b -> object", compile(a)) \
    X(run, "function:F feed:T -> list[Tensor]", run(FUNCTION(0), LIST(1))) \
    X(function_text, "function:F -> str", plan_listing(FUNCTION(0))) \
    X(function_held, "function:F -> list[Tensor]", held(FUNCTION(0)->body.program)) \
    X(function_inputs, "function:F -> dict[str, Tensor]", function_inputs(FUNCTION(0))) \
    X(function_notes, "function:F", text_result(wh_function_notes(FUNCTION(0)))) \
    X(function_output_count, "function:F", PyLong_FromLong(wh_function_output_count(FUNCTION(0)))) \
    X(save, "function:F path:p notes:n", status_result(wh_function_save(FUNCTION(0), TEXT(1), TEXT(2)))) \
    X(load, "path:p", capsule_result(wh_function_load(TEXT(0)), FUNCTION_CAPSULE)) \
    X(check_lost_writes, "operation:n program:P outputs:T any:b", status_result(check_lost_writes(a))) \
    X(mark_fetched, "x:O -> Tensor", mark_fetched(OBJECT(0))) \
    X(memos_new, "", capsule_result(wh_memos_new(), MEMOS_CAPSULE)) \
    X(call_deferring, "memos:O least:i function:O args:O kwargs:O -> Any", call_deferring(a)) \
    X(is_deferring, "", PyBool_FromLong(wh_lazy != NULL)) \
    X(same_calls, "program:P inputs:T outputs:T -> bool", same_calls(a)) \
    X(index_dtype, "x:t", PyLong_FromLong(TENSOR(0)->index_dtype)) \
    X(address, "x:t", PyLong_FromVoidPtr(wh_tracked(TENSOR(0)))) \
    X(identity, "x:t", PyLong_FromUnsignedLongLong(wh_tracked(TENSOR(0))->identity)) \
    X(storage_address, "x:t", PyLong_FromVoidPtr(wh_tracked(TENSOR(0))->storage)) \
    X(pattern_address, "x:t", PyLong_FromVoidPtr(TENSOR(0)->structure ? TENSOR(0)->structure->pattern : NULL)) \
    X(was_written, "x:t", PyBool_FromLong(TENSOR(0)->storage && TENSOR(0)->storage->version > 0))

OPERATIONS(DEFINE_CALL)
const operation program_operations[] = {OPERATIONS(TABLE_ENTRY) {NULL}};
/* clang-format on */
