/* DLPack's capsules, and a look at a few entries of a sparse tensor. */
#include "binding.h"

#include "engine/place.h"
#include "io/dlpack.h"
#include "pattern/pattern.h"
#include "tensor/scope.h"

/* By whether the record is versioned. Its borrower renames a capsule. */
static const char *const fresh_names[] = {"dltensor", "dltensor_versioned"};
static const char *const used_names[] = {"used_dltensor", "used_dltensor_versioned"};

static wh_dl_managed loan_in(PyObject *capsule, const char *const *names)
{
    for (int versioned = 0; versioned < 2; versioned++)
        if (PyCapsule_IsValid(capsule, names[versioned]))
            return (wh_dl_managed){PyCapsule_GetPointer(capsule, names[versioned]), versioned};
    return (wh_dl_managed){NULL, false};
}

void run_dlpack_deleters(void)
{
    PyObject *type = NULL;
    PyObject *value = NULL;
    PyObject *traceback = NULL;
    PyErr_Fetch(&type, &value, &traceback);
    wh_dlpack_run_deleters();
    PyErr_Restore(type, value, traceback);
}

static void drop_capsule(PyObject *capsule)
{
    wh_dl_managed managed = loan_in(capsule, fresh_names);
    if (managed.record)
        wh_dlpack_delete(managed);
}

/* The protocol has its own exception for memory that cannot be shared. */
static PyObject *refuse(void)
{
    if (wh_error_status() == WH_ERR_UNSUPPORTED)
        PyErr_SetString(PyExc_BufferError, wh_error_message());
    return raise_error();
}

static wh_copying copying_of(PyObject *copy)
{
    return copy == Py_None ? WH_COPY_IF_NEEDED : copy == Py_True ? WH_COPY_ALWAYS : WH_COPY_NEVER;
}

static PyObject *to_capsule(const char *name, wh_tensor *x, bool versioned, bool to_host,
                            PyObject *number, PyObject *copy)
{
    void *stream = PyLong_AsVoidPtr(number);
    if (PyErr_Occurred())
        return NULL;
    wh_dl_managed managed = {NULL, versioned};
    wh_scope scope = wh_enter(name);
    if (wh_leave(scope, wh_dlpack_export(x, to_host, stream, copying_of(copy), &managed)) != WH_OK)
        return refuse();
    PyObject *capsule = PyCapsule_New(managed.record, fresh_names[versioned], drop_capsule);
    if (!capsule)
        wh_dlpack_delete(managed);
    return capsule;
}

/* A negative kind of place stands for none. */
static PyObject *from_capsule(PyObject *capsule, int kind, int index, PyObject *copy)
{
    const wh_device *target =
        kind < 0 ? NULL : wh_device_at((wh_place){(wh_device_kind)kind, index});
    if (kind >= 0 && !target)
        return raise_error();
    wh_dl_managed managed = loan_in(capsule, fresh_names);
    if (!managed.record && loan_in(capsule, used_names).record)
        return PyErr_Format(PyExc_ValueError, "from_dlpack: the capsule has been used already");
    if (!managed.record)
        return PyErr_Format(PyExc_TypeError,
                            "from_dlpack: dlpack must have __dlpack__ or be a DLPack capsule, but "
                            "is a %R",
                            Py_TYPE(capsule));
    const char *outer = wh_set_operation("from_dlpack");
    wh_tensor *x = wh_dlpack_import(managed, target, copying_of(copy));
    wh_set_operation(outer);
    if (!x)
        return refuse();
    PyCapsule_SetName(capsule, used_names[managed.versioned]);
    return tensor_result(x);
}

/* The coordinates of one stored entry. */
static PyObject *entry_at(const wh_tensor *x, int64_t entry)
{
    const wh_pattern *p = wh_is_sparse(x) ? x->structure->pattern : NULL;
    if (!p || entry < 0 || entry >= p->nnz)
        return PyErr_Format(PyExc_IndexError, "there is no entry %lld", (long long)entry);
    PyObject *point = PyList_New(p->rank);
    for (int d = 0; point && d < p->rank; d++) {
        int64_t buffer = 0;
        PyObject *index = PyLong_FromLongLong(*wh_pattern_axis(p, d, entry, entry + 1, &buffer));
        if (!index || PyList_SetItem(point, d, index) < 0)
            Py_CLEAR(point);
    }
    return point;
}

/* clang-format off */
#define OPERATIONS(X) \
    X(to_capsule, "operation:n x:t versioned:b to_host:b stream:O copy:O -> object", to_capsule(TEXT(0), TENSOR(1), INT(2), INT(3), OBJECT(4), OBJECT(5))) \
    X(from_capsule, "capsule:O kind:i index:i copy:O -> Tensor", from_capsule(OBJECT(0), (int)INT(1), (int)INT(2), OBJECT(3))) \
    X(entry_at, "x:t entry:i -> list[int]", entry_at(TENSOR(0), INT(1)))

OPERATIONS(DEFINE_CALL)
const operation exchange_operations[] = {OPERATIONS(TABLE_ENTRY) {NULL}};
/* clang-format on */
