/* The module, the type that holds a tensor, and the one function behind every operation. */
#include "binding.h"

#include "engine/interrupt.h"
#include "engine/launch.h"
#include "engine/program.h"
#include "io/dlpack.h"

#include <stdio.h>

binding_state binding;

const operation *const operation_tables[] = {
    tensor_operations,   runtime_operations, exchange_operations, program_operations,
    size_operations,     file_operations,    rank_operations,     device_operations,
    training_operations, graph_operations,   sampling_operations, NULL};

static PyObject *decode(const char *text)
{
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "backslashreplace");
}

PyObject *text_result(const char *text)
{
    return text ? decode(text) : raise_error();
}

PyObject *raise_error(void)
{
    if (PyErr_Occurred()) {
        wh_error_clear();
        return NULL;
    }
    wh_status status = wh_failure();
    PyObject *message = decode(wh_error_message());
    PyObject *details = message && status == WH_ERR_IO && wh_error_errno()
                            ? Py_BuildValue("iO", wh_error_errno(), message)
                            : Py_XNewRef(message);
    if (details)
        PyErr_SetObject(PyTuple_GetItem(binding.exceptions, status), details);
    Py_XDECREF(details);
    Py_XDECREF(message);
    wh_error_clear();
    return NULL;
}

PyObject *status_result(wh_status status)
{
    return status == WH_OK ? Py_NewRef(Py_None) : raise_error();
}

static PyObject *wrap(PyTypeObject *type, wh_tensor *x)
{
    handle *self = (handle *)PyType_GenericAlloc(type, 0);
    if (self)
        self->tensor = x;
    else
        wh_release(x);
    return (PyObject *)self;
}

PyObject *tensor_result(wh_tensor *x)
{
    return x ? wrap(binding.tensor_type, x) : raise_error();
}

PyObject *tensors_result(wh_status status, int count, wh_tensor **tensors)
{
    if (status != WH_OK)
        return raise_error();
    PyObject *list = PyList_New(count);
    for (int i = 0; i < count; i++) {
        PyObject *item = tensors[i] ? tensor_result(tensors[i]) : Py_NewRef(Py_None);
        if (list && item) {
            PyList_SetItem(list, i, item);
        } else {
            Py_XDECREF(item);
            Py_CLEAR(list);
        }
    }
    return list;
}

/* Handle(other) holds the same tensor, which lets Python choose its class. */
static PyObject *handle_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    (void)keywords;
    handle *other = NULL;
    return PyArg_ParseTuple(arguments, "O!", binding.handle_type, &other)
               ? wrap(type, wh_retain(other->tensor))
               : NULL;
}

static void handle_dealloc(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    wh_release(((handle *)self)->tensor);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF(type);
    if (wh_dlpack_has_pending())
        run_dlpack_deleters();
}

typedef struct {
    PyMethodDef method;
    const operation *op;
    bool computes; /* it is one of tensor_operations */
    int count;
    char kinds[MAX_ARGUMENTS];
    char names[MAX_ARGUMENTS][24];
} entry;

/* The dtype that the call names, or else that of its first tensor which is no condition. */
static wh_dtype dtype_met(const entry *e, const argument *a)
{
    for (int i = 0; i < e->count; i++)
        if (e->kinds[i] == 'd' && DTYPE(i) != WH_AUTO)
            return DTYPE(i);
    for (int i = 0; i < e->count; i++)
        if (strchr("tv", e->kinds[i]) && a[i].tensor && !a[i].made &&
            strcmp(e->names[i], "condition") != 0)
            return a[i].tensor->dtype;
    return WH_AUTO;
}

/* What a NumPy value or a list becomes depends on the dtype that it meets, so it comes last. */
static int convert_foreign(const entry *e, argument *a, PyObject *const *objects)
{
    wh_dtype dtype = dtype_met(e, a);
    for (int i = 0; i < e->count; i++) {
        if (!a[i].foreign)
            continue;
        a[i].owner = PyObject_CallFunction(binding.operand, "Oiss", objects[i], (int)dtype,
                                           e->op->name, e->names[i]);
        if (!a[i].owner || convert_argument(&a[i], 'v', a[i].owner, e->op->name, e->names[i]))
            return -1;
    }
    return 0;
}

/* An operand that was given as an array or a list joins the tensors that it meets. */
static int bring_arrays_along(const entry *e, const argument *a)
{
    const wh_tensor *guide = NULL;
    for (int i = 0; i < e->count; i++)
        if (strchr("tvo", e->kinds[i]) && a[i].tensor && !a[i].owner && !a[i].made &&
            !wh_is_symbolic(a[i].tensor) &&
            (!guide || (guide->rank == 0 && wh_place_of(guide).kind == WH_CPU)))
            guide = a[i].tensor;
    for (int i = 0; guide && i < e->count; i++)
        if (e->kinds[i] == 'v' && a[i].tensor && a[i].owner && !a[i].made &&
            !wh_is_symbolic(a[i].tensor) && wh_move_to_place(a[i].tensor, wh_place_of(guide)))
            return raise_error() ? 0 : -1;
    return 0;
}

static bool is_fetched(PyObject *object)
{
    return PyObject_TypeCheck(object, binding.handle_type) && ((handle *)object)->fetched;
}

/* Whether the operands are all results that a program has given, or numbers. */
static bool reads_fetched(const entry *e, int count, PyObject *const *objects, const argument *a)
{
    bool found = false;
    for (int i = 0; i < count; i++) {
        for (int j = 0; e->kinds[i] == 's' && j < a[i].count; j++)
            if (((const wh_subscript *)a[i].items)[j].index)
                return false;
        for (int j = 0; e->kinds[i] == 'T' && j < a[i].count; j++, found = true)
            if (!is_fetched(PyTuple_GetItem(a[i].owner, j)))
                return false;
        if (strchr("tvo", e->kinds[i]) && a[i].tensor && !a[i].made) {
            if (!is_fetched(objects[i]))
                return false;
            found = true;
        }
    }
    return found;
}

/* Such an operation runs at once, also while a program is being built. */
static PyObject *call_on_fetched(const entry *e, const argument *a)
{
    wh_program *program = wh_set_program(NULL);
    PyObject *result = e->op->call(a);
    wh_set_program(program);
    if (result && PyObject_TypeCheck(result, binding.handle_type))
        ((handle *)result)->fetched = true;
    return result;
}

static PyObject *call_with_symbols(const entry *e, PyObject *const *objects, int unknown)
{
    PyObject *form = PyDict_GetItemString(binding.with_symbols, e->op->name);
    PyErr_Clear();
    if (!form)
        return PyErr_Format(PyExc_RuntimeError,
                            "%s: %s must be known while the program is built, but is a variable or "
                            "a variable's unknown size; give the input that size",
                            e->op->name, e->names[unknown]);
    PyObject *arguments = PyTuple_New(e->count);
    for (int i = 0; arguments && i < e->count; i++)
        PyTuple_SetItem(arguments, i, Py_NewRef(objects[i]));
    PyObject *result = arguments ? PyObject_CallObject(form, arguments) : NULL;
    Py_XDECREF(arguments);
    return result;
}

static PyObject *dispatch(PyObject *self, PyObject *const *objects, Py_ssize_t count)
{
    const entry *e = PyCapsule_GetPointer(self, NULL);
    if (count != e->count || (count > 0 && !binding.tensor_type))
        return PyErr_Format(PyExc_TypeError, "%s takes %d arguments, once the module is configured",
                            e->op->name, e->count);
    argument a[MAX_ARGUMENTS];
    int converted = 0;
    int problem = 0;
    bool foreign = false;
    for (; converted < count && !problem; converted++) {
        argument *next = &a[converted];
        char kind = e->kinds[converted];
        memset(next, 0, offsetof(argument, room));
        if (Py_TYPE(objects[converted]) == binding.tensor_type && (kind == 't' || kind == 'v')) {
            next->tensor = ((handle *)objects[converted])->tensor;
            continue;
        }
        problem =
            convert_argument(next, kind, objects[converted], e->op->name, e->names[converted]);
        foreign |= next->foreign;
    }
    if (foreign && !problem)
        problem = convert_foreign(e, a, objects) || bring_arrays_along(e, a);
    PyObject *result = NULL;
    if (problem == SYMBOLIC)
        result = call_with_symbols(e, objects, converted - 1);
    else if (!problem && e->computes && wh_current_program() &&
             reads_fetched(e, converted, objects, a))
        result = call_on_fetched(e, a);
    else if (!problem)
        result = e->op->call(a);
    for (int i = 0; i < converted; i++)
        clear_argument(&a[i]);
    if (wh_dlpack_has_pending())
        run_dlpack_deleters();
    return result;
}

static void free_entry(PyObject *capsule)
{
    PyMem_Free(PyCapsule_GetPointer(capsule, NULL));
}

static int add_operations(PyObject *module, const operation *table)
{
    for (const operation *op = table; op->name; op++) {
        entry *e = PyMem_Calloc(1, sizeof *e);
        if (!e) {
            PyErr_NoMemory();
            return -1;
        }
        PyObject *capsule = PyCapsule_New(e, NULL, free_entry);
        if (!capsule)
            return -1;
        e->op = op;
        e->computes = table == tensor_operations;
        e->method =
            (PyMethodDef){op->name, (PyCFunction)(void (*)(void))dispatch, METH_FASTCALL, NULL};
        int used = 0;
        for (const char *rest = op->signature;
             e->count < MAX_ARGUMENTS &&
             sscanf(rest, " %23[^:]:%c%n", e->names[e->count], &e->kinds[e->count], &used) == 2;
             rest += used)
            e->count++;
        PyObject *function = PyCFunction_New(&e->method, capsule);
        Py_DECREF(capsule);
        int status = PyModule_AddObjectRef(module, op->name, function);
        Py_XDECREF(function);
        if (status < 0)
            return -1;
    }
    return 0;
}

static PyObject *configure(PyObject *module, PyObject *arguments)
{
    (void)module;
    binding_state given = binding;
    if (!PyArg_ParseTuple(arguments, "O!O!OOO!O!", &PyType_Type, &given.tensor_type, &PyDict_Type,
                          &given.dtype_codes, &given.dtype_code, &given.operand, &PyTuple_Type,
                          &given.exceptions, &PyDict_Type, &given.with_symbols))
        return NULL;
    if (!PyType_IsSubtype(given.tensor_type, binding.handle_type) ||
        PyTuple_Size(given.exceptions) <= WH_ERR_UNSUPPORTED)
        return PyErr_Format(
            PyExc_TypeError,
            "configure takes a subclass of Handle, and an exception for each status");
    Py_INCREF(arguments);
    binding = given;
    Py_RETURN_NONE;
}

static void *release_lock(void)
{
    return PyEval_SaveThread();
}

static void take_lock(void *state)
{
    PyEval_RestoreThread(state);
}

/* A handler's exception stays set, and raise_error passes it on. */
static bool is_interrupted(void)
{
    return PyErr_Occurred() ? PyErr_ExceptionMatches(PyExc_KeyboardInterrupt)
                            : PyErr_CheckSignals() < 0;
}

PyMODINIT_FUNC PyInit__C(void)
{
    static PyMethodDef methods[] = {{"configure", configure, METH_VARARGS, NULL},
                                    {"tables", describe_tables, METH_NOARGS, NULL},
                                    {NULL, NULL, 0, NULL}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "wherry._C", .m_size = -1,
                                     .m_methods = methods};
    static PyType_Slot slots[] = {
        {Py_tp_new, handle_new}, {Py_tp_dealloc, handle_dealloc}, {0, NULL}};
    static PyType_Spec spec = {"wherry._C.Handle", sizeof(handle), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};

    PyObject *module = PyModule_Create(&definition);
    binding.handle_type = module ? (PyTypeObject *)PyType_FromSpec(&spec) : NULL;
    bool failed = !binding.handle_type || PyModule_AddType(module, binding.handle_type) < 0 ||
                  add_switch(module) < 0;
    for (const operation *const *table = operation_tables; *table && !failed; table++)
        failed = add_operations(module, *table) < 0;
    if (failed) {
        Py_XDECREF(module);
        return NULL;
    }
    wh_set_blocking_hooks(release_lock, take_lock);
    wh_set_interrupt_hook(is_interrupted);
    return module;
}
