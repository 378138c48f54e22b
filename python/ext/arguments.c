/* Python objects to the library's arguments. */
#include "binding.h"

#include "engine/program.h"
#include "engine/transfer.h"

#include <limits.h>

static wh_tensor *tensor_of(PyObject *object)
{
    bool is_tensor =
        Py_TYPE(object) == binding.tensor_type || PyObject_TypeCheck(object, binding.handle_type);
    return is_tensor ? ((handle *)object)->tensor : NULL;
}

/* The converters return 0, or -1 with an exception, or WRONG_TYPE without one. */
enum { WRONG_TYPE = 1, TOO_LARGE = 2 };

/* After Python has failed to read a number. Variables and their sizes raise RuntimeError. */
static int unreadable(void)
{
    return wh_current_program() && PyErr_ExceptionMatches(PyExc_RuntimeError) ? SYMBOLIC : -1;
}

static int to_integer(PyObject *object, int64_t *value)
{
    if (!PyLong_CheckExact(object) && !PyIndex_Check(object))
        return WRONG_TYPE;
    int overflow = 0;
    *value = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (overflow) {
        *value = overflow > 0 ? INT64_MAX : INT64_MIN;
        return TOO_LARGE;
    }
    return *value == -1 && PyErr_Occurred() ? unreadable() : 0;
}

static int to_operand(argument *a, PyObject *object)
{
    a->tensor = PyFloat_CheckExact(object) || PyLong_CheckExact(object) ? NULL : tensor_of(object);
    if (a->tensor)
        return 0;
    if (PyFloat_Check(object)) {
        a->made = wh_scalar(PyFloat_AsDouble(object));
    } else if (PyBool_Check(object)) {
        a->made = wh_scalar_bool(object == Py_True);
    } else if (PyLong_Check(object)) {
        int64_t value = 0;
        int problem = to_integer(object, &value);
        if (problem)
            return problem;
        a->made = wh_scalar_int(value);
    } else if (PyComplex_Check(object)) {
        a->made = wh_scalar_complex(PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object));
    } else if (a->owner) {
        return WRONG_TYPE;
    } else {
        a->foreign = true;
        return 0;
    }
    a->tensor = a->made;
    return a->made || raise_error() ? 0 : -1;
}

static int to_real(argument *a, PyObject *object)
{
    if (!PyNumber_Check(object) || PyComplex_Check(object))
        return WRONG_TYPE;
    a->real = PyFloat_AsDouble(object);
    return a->real == -1 && PyErr_Occurred() ? unreadable() : 0;
}

static int to_dtype(argument *a, PyObject *object)
{
    a->integer = WH_AUTO;
    if (object == Py_None)
        return 0;
    a->owner = Py_XNewRef(PyDict_GetItem(binding.dtype_codes, object));
    if (!a->owner)
        a->owner = PyObject_CallFunctionObjArgs(binding.dtype_code, object, NULL);
    return a->owner ? to_integer(a->owner, &a->integer) : -1;
}

static int integer_item(PyObject *object, void *item)
{
    return to_integer(object, item);
}

static int tensor_item(PyObject *object, void *item)
{
    *(wh_tensor **)item = tensor_of(object);
    return *(wh_tensor **)item || object == Py_None ? 0 : WRONG_TYPE;
}

/* A 0-D tensor of integers is a position, and so gives a view. */
static int position_item(wh_subscript *s)
{
    _Alignas(16) char element[16];
    if (wh_current_program()) {
        PyErr_SetString(PyExc_RuntimeError, "a position is not known until the program runs");
        return SYMBOLIC;
    }
    if (wh_need_data(s->index, "an index") || wh_copy_out(s->index, element))
        return raise_error() ? 0 : -1;
    *s = (wh_subscript){WH_AT, .start = wh_first_int(WH_AROUND(s->index->dtype, element))};
    return 0;
}

static int subscript_item(PyObject *object, void *item)
{
    wh_subscript *s = item;
    *s = (wh_subscript){object == Py_None ? WH_NEW_AXIS : WH_ELLIPSIS, .index = tensor_of(object)};
    if (s->index) {
        s->kind = WH_BY_TENSOR;
        if (s->index->rank == 0 && wh_kind_of(s->index->dtype) == WH_KIND_INT)
            return position_item(s);
    } else if (PySlice_Check(object)) {
        Py_ssize_t parts[3];
        if (PySlice_Unpack(object, &parts[0], &parts[1], &parts[2]) < 0)
            return unreadable();
        *s = (wh_subscript){WH_SLICE, parts[0], parts[1], parts[2], NULL};
    } else if (object != Py_None && object != Py_Ellipsis) {
        s->kind = WH_AT;
        int problem = PyBool_Check(object) ? WRONG_TYPE : to_integer(object, &s->start);
        return problem == TOO_LARGE ? 0 : problem;
    }
    return 0;
}

/* A tuple is taken first, so that no code run for one item can change the others. */
static int to_list(argument *a, PyObject *object, bool lone, size_t size,
                   int (*convert)(PyObject *, void *))
{
    a->items = a->room;
    if (lone) {
        a->count = 1;
        return convert(object, a->items);
    }
    a->owner = PySequence_Tuple(object);
    if (!a->owner)
        return -1;
    Py_ssize_t count = PyTuple_Size(a->owner);
    if (count > INT_MAX / 2)
        return TOO_LARGE;
    a->count = (int)count;
    if ((size_t)count * size > sizeof a->room)
        a->items = a->memory = PyMem_Malloc((size_t)count * size);
    if (!a->items)
        return PyErr_NoMemory() ? 0 : -1;
    int problem = 0;
    for (Py_ssize_t i = 0; i < count && !problem; i++)
        problem = convert(PyTuple_GetItem(a->owner, i), (char *)a->items + (size_t)i * size);
    return problem;
}

static int to_integers(argument *a, PyObject *object)
{
    if (object == Py_None) {
        a->count = -1;
        return 0;
    }
    const wh_tensor *x = tensor_of(object);
    return to_list(a, object, x ? x->rank == 0 : !PySequence_Check(object), sizeof(int64_t),
                   integer_item);
}

static int text_item(PyObject *object, void *item)
{
    if (!PyUnicode_Check(object))
        return WRONG_TYPE;
    return PyArg_Parse(object, "s", item) ? 0 : -1;
}

static int convert(argument *a, char kind, PyObject *object, const char **expected)
{
    switch (kind) {
    case 't':
    case 'o':
        *expected = "a Tensor";
        a->tensor = tensor_of(object);
        return a->tensor || (kind == 'o' && object == Py_None) ? 0 : WRONG_TYPE;
    case 'v':
        *expected = "a Tensor or a number";
        return to_operand(a, object);
    case 'T':
        *expected = "a list of Tensors";
        return PySequence_Check(object)
                   ? to_list(a, object, false, sizeof(wh_tensor *), tensor_item)
                   : WRONG_TYPE;
    case 'i':
        *expected = "an integer";
        return to_integer(object, &a->integer);
    case 'f':
        *expected = "a real number";
        return to_real(a, object);
    case 'b':
        a->integer = PyObject_IsTrue(object);
        return a->integer < 0 ? -1 : 0;
    case 'l':
        *expected = "an integer or a list of integers";
        return to_integers(a, object);
    case 'd':
        return to_dtype(a, object);
    case 's':
        *expected = "made of integers, slices, tensors, lists, None and ...";
        return to_list(a, object, !PyTuple_Check(object), sizeof(wh_subscript), subscript_item);
    case 'p':
        *expected = "a path";
        if (!PyUnicode_Check(object) && !PyBytes_Check(object) &&
            !PyObject_HasAttrString(object, "__fspath__"))
            return WRONG_TYPE;
        if (!PyUnicode_FSConverter(object, &a->owner))
            return -1;
        a->text = PyBytes_AsString(a->owner);
        return 0;
    case 'n':
        *expected = "a string";
        return text_item(object, &a->text);
    case 'N':
        *expected = "a list of strings";
        return to_list(a, object, false, sizeof(char *), text_item);
    case 'P':
    case 'F':
        a->items = PyCapsule_GetPointer(object, kind == 'P' ? PROGRAM_CAPSULE : FUNCTION_CAPSULE);
        return a->items ? 0 : -1;
    default:
        a->object = object;
        return 0;
    }
}

int convert_argument(argument *a, char kind, PyObject *object, const char *operation_name,
                     const char *parameter)
{
    const char *expected = "";
    int problem = convert(a, kind, object, &expected);
    if (problem == WRONG_TYPE)
        PyErr_Format(PyTuple_GetItem(binding.exceptions, WH_ERR_TYPE),
                     "%s: %s must be %s, not %.80R", operation_name, parameter, expected, object);
    else if (problem == TOO_LARGE)
        PyErr_Format(PyExc_ValueError, "%s: %s must fit 64 bits, but is %.80R", operation_name,
                     parameter, object);
    return problem;
}
