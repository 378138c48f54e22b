/* The CPython extension. It only converts arguments and results: every check is the library's.
 * The interpreter's lock is given up inside large kernels alone, so tensors' records, the tape
 * and programs are always changed under it. */
#ifndef WH_BINDING_H
#define WH_BINDING_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "tensor/tensor.h"
#include "wherry/wherry.h"

enum { MAX_ARGUMENTS = 13 };

typedef struct {
    PyObject_HEAD wh_tensor *tensor;
    bool fetched; /* a program's result, or computed from such alone */
} handle;

/* What wherry._C.configure() was given. */
typedef struct {
    PyTypeObject *handle_type, *tensor_type;
    PyObject *dtype_codes;  /* a dict of the usual spellings' numbers */
    PyObject *dtype_code;   /* any spelling of a dtype -> its number */
    PyObject *operand;      /* a NumPy value or a list -> a tensor or a number */
    PyObject *exceptions;   /* a class for each wh_status */
    PyObject *with_symbols; /* a dict of operations' forms for sizes that a program does not know */
} binding_state;

extern binding_state binding;

/* One converted argument. In an operation's signature each is written name:kind, with kind
 *   t tensor      v tensor or number   o tensor or None    T list of tensors or Nones
 *   i integer     f float              b truth             l None, an integer or a list of them
 *   d dtype       s subscript          p path              n text
 *   N list of texts   P program   F function   O any object
 * A signature ends with `-> TYPE`, the result's Python type, unless its row's expression begins
 * with a function that implies one, as tensor_result does. `make generate` writes the stub. */
typedef struct {
    union {
        wh_tensor *tensor;
        int64_t integer;
        double real;
        const char *text;
        PyObject *object;
        void *items;
    };
    int count;       /* of a list; -1 for None */
    bool foreign;    /* a 'v' that was no tensor and no Python number, for `operand` to convert */
    PyObject *owner; /* keeps what the union points to alive */
    wh_tensor *made;
    void *memory;
    int64_t room[16]; /* for a short list's items */
} argument;

typedef struct {
    const char *name;
    const char *signature;
    const char *expression; /* the text of what `call` returns */
    PyObject *(*call)(const argument *a);
} operation;

/* The tables, each ended by an entry without a name. */
extern const operation tensor_operations[], runtime_operations[], program_operations[],
    exchange_operations[], rank_operations[], device_operations[], file_operations[],
    size_operations[], training_operations[], graph_operations[], sampling_operations[];
extern const operation *const operation_tables[]; /* all of those, and then NULL */

#define PROGRAM_CAPSULE "wherry.program"
#define FUNCTION_CAPSULE "wherry.function"

int add_switch(PyObject *module);
PyObject *describe_tables(PyObject *module, PyObject *unused);

/* What convert_argument returns for an integer that a program learns only when it runs. An
 * exception is set, for an operation that has no form for that. */
enum { SYMBOLIC = -2 };

/* Converts `object` for an operation's parameter, into an argument that owns nothing yet; 0 on
 * success. Always call clear_argument. */
int convert_argument(argument *a, char kind, PyObject *object, const char *operation_name,
                     const char *parameter);

static inline void clear_argument(argument *a)
{
    Py_XDECREF(a->owner);
    if (a->made)
        wh_release(a->made);
    if (a->memory)
        PyMem_Free(a->memory);
}

/* These raise the library's error for NULL or a failure. The first takes over the reference. */
PyObject *tensor_result(wh_tensor *x);
PyObject *status_result(wh_status status);
PyObject *text_result(const char *text);
PyObject *raise_error(void);

/* A list of tensors, with None for NULL. Takes over the references. */
PyObject *tensors_result(wh_status status, int count, wh_tensor **tensors);

/* wh_dlpack_run_deleters, with any exception set aside. */
void run_dlpack_deleters(void);

/* For the tables. */
#define TENSOR(i) (a[i].tensor)
#define INT(i) (a[i].integer)
#define REAL(i) (a[i].real)
#define TEXT(i) (a[i].text)
#define OBJECT(i) (a[i].object)
#define DTYPE(i) ((wh_dtype)a[i].integer)
#define LIST(i) (a[i].count < 0 ? 0 : a[i].count), (a[i].items)
#define NOTHING(call) ((call), Py_NewRef(Py_None))
#define DEFINE_CALL(name, signature, result)                                                       \
    static PyObject *call_##name(const argument *a)                                                \
    {                                                                                              \
        (void)a;                                                                                   \
        return result;                                                                             \
    }
#define TABLE_ENTRY(name, signature, result) {#name, signature, #result, call_##name},

#endif
