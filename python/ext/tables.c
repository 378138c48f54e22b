/* The module's tables as Python data, from which tools/generate.py writes the stub and the
 * package's constants. */
#include "binding.h"

#include "engine/hook.h"

/* clang-format off */
#define CONSTANTS(X) \
    X(MAX_RANK) \
    X(ERR_VALUE) X(ERR_TYPE) X(ERR_INDEX) X(ERR_MEMORY) X(ERR_STATE) X(ERR_IO) X(ERR_UNSUPPORTED) \
    X(DENSE) X(COO) X(CSR) \
    X(CPU) X(CUDA) X(OPENCL) \
    X(RETAIN_GRAPH) X(CREATE_GRAPH) X(FOR_UPDATE) \
    X(PASS_LOCAL) X(PASS_ACCUMULATES) X(PASS_FOR_UPDATE) \
    X(SCATTER_ASSIGN) X(SCATTER_ADD) X(SCATTER_MULTIPLY) X(SCATTER_MEAN) X(SCATTER_MAX) X(SCATTER_MIN) \
    X(MESSAGE_ADD) X(MESSAGE_SUBTRACT) X(MESSAGE_MULTIPLY) X(MESSAGE_DIVIDE) \
    X(REDUCE_NONE) X(REDUCE_MEAN) X(REDUCE_SUM) \
    X(UNIFORM) X(NORMAL) X(INTEGERS) \
    X(HEADER_AUTO) X(HEADER_PRESENT) X(HEADER_ABSENT) \
    X(FIRST_ID_AUTO) X(FIRST_ID_ZERO) X(FIRST_ID_ONE)
/* clang-format on */
#define CONSTANT(name) {#name, WH_##name},

/* Takes over `item`. After a failure `*list` is NULL, with an exception set. */
static void append(PyObject **list, PyObject *item)
{
    if (*list && (!item || PyList_Append(*list, item) < 0))
        Py_CLEAR(*list);
    Py_XDECREF(item);
}

PyObject *describe_tables(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    static const struct {
        const char *name;
        int value;
    } named[] = {CONSTANTS(CONSTANT)};

    PyObject *operations = PyList_New(0);
    for (const operation *const *table = operation_tables; *table; table++)
        for (const operation *op = *table; operations && op->name; op++)
            append(&operations, Py_BuildValue("sss", op->name, op->signature, op->expression));
    PyObject *constants = operations ? PyList_New(0) : NULL;
    for (size_t i = 0; constants && i < sizeof named / sizeof *named; i++)
        append(&constants, Py_BuildValue("si", named[i].name, named[i].value));
    PyObject *dtypes = constants ? PyList_New(0) : NULL;
    for (int dtype = 0; dtypes && dtype < WH_DTYPE_COUNT; dtype++)
        append(&dtypes, Py_BuildValue("si", wh_dtype_name((wh_dtype)dtype), dtype));
    return Py_BuildValue("{sNsNsN}", "operations", operations, "constants", constants, "dtypes",
                         dtypes);
}
