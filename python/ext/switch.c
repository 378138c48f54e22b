/* Switch(function, *arguments): a `with` block's setting. The function makes a setting and returns
 * the argument, or the tuple of them, that restores the previous one.
 *
 * Ctrl-C can strike between any two lines of Python, so a context manager written there can be left
 * half entered or half exited. It cannot strike in here, nor in a function of this module. */
#include "binding.h"

typedef struct {
    PyObject_HEAD PyObject *function, *arguments;
    PyObject *outer; /* a list, with an item for each block that is open */
} setting;

static int switch_init(PyObject *object, PyObject *arguments, PyObject *keywords)
{
    (void)keywords;
    setting *self = (setting *)object;
    if (self->function || PyTuple_Size(arguments) < 1) {
        PyErr_SetString(PyExc_TypeError, "Switch takes a function, once");
        return -1;
    }
    self->function = Py_NewRef(PyTuple_GetItem(arguments, 0));
    self->arguments = PyTuple_GetSlice(arguments, 1, PY_SSIZE_T_MAX);
    self->outer = self->arguments ? PyList_New(0) : NULL;
    return self->outer ? 0 : -1;
}

static PyObject *switch_enter(PyObject *object, PyObject *unused)
{
    (void)unused;
    const setting *self = (setting *)object;
    if (!self->outer)
        return PyErr_Format(PyExc_TypeError, "the Switch has no function");
    PyObject *outer = PyObject_CallObject(self->function, self->arguments);
    int status = outer ? PyList_Append(self->outer, outer) : -1;
    Py_XDECREF(outer);
    return status < 0 ? NULL : Py_NewRef(Py_None);
}

static PyObject *switch_exit(PyObject *object, PyObject *exception)
{
    (void)exception;
    const setting *self = (setting *)object;
    Py_ssize_t count = self->outer ? PyList_Size(self->outer) : 0;
    if (count == 0)
        return PyErr_Format(PyExc_RuntimeError, "__exit__ came without __enter__");
    PyObject *outer = Py_NewRef(PyList_GetItem(self->outer, count - 1));
    PyList_SetSlice(self->outer, count - 1, count, NULL);
    PyObject *result = PyTuple_Check(outer)
                           ? PyObject_CallObject(self->function, outer)
                           : PyObject_CallFunctionObjArgs(self->function, outer, NULL);
    Py_DECREF(outer);
    Py_XDECREF(result);
    return result ? Py_NewRef(Py_None) : NULL;
}

static void switch_dealloc(PyObject *object)
{
    setting *self = (setting *)object;
    PyTypeObject *type = Py_TYPE(object);
    Py_XDECREF(self->function);
    Py_XDECREF(self->arguments);
    Py_XDECREF(self->outer);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(object);
    Py_DECREF(type);
}

int add_switch(PyObject *module)
{
    static PyMethodDef methods[] = {{"__enter__", switch_enter, METH_NOARGS, NULL},
                                    {"__exit__", switch_exit, METH_VARARGS, NULL},
                                    {NULL, NULL, 0, NULL}};
    static PyType_Slot slots[] = {{Py_tp_init, switch_init},
                                  {Py_tp_dealloc, switch_dealloc},
                                  {Py_tp_methods, methods},
                                  {0, NULL}};
    static PyType_Spec spec = {"wherry._C.Switch", sizeof(setting), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
    PyObject *type = PyType_FromSpec(&spec);
    int status = type ? PyModule_AddType(module, (PyTypeObject *)type) : -1;
    Py_XDECREF(type);
    return status;
}
