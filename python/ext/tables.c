/* The module's tables as Python data, from which tools/generate.py writes the stub and the
 * package's constants. */
#include "binding.h"

#include "engine/hook.h"
#include "engine/lazy.h"

/* clang-format off */
#define CONSTANTS(X) \
    X(MAX_RANK) X(LEAST_FUSED) \
    X(ERR_VALUE) X(ERR_TYPE) X(ERR_INDEX) X(ERR_MEMORY) X(ERR_STATE) X(ERR_IO) X(ERR_UNSUPPORTED) \
    X(DENSE) X(COO) X(CSR) \
    X(CPU) X(CUDA) X(OPENCL) \
    X(RETAIN_GRAPH) X(CREATE_GRAPH) X(FOR_UPDATE) \
    X(PASS_LOCAL) X(PASS_ACCUMULATES) X(PASS_FOR_UPDATE) \
    X(SCATTER_ASSIGN) X(SCATTER_ADD) X(SCATTER_MULTIPLY) X(SCATTER_MEAN) X(SCATTER_MAX) X(SCATTER_MIN) \
    X(MESSAGE_ADD) X(MESSAGE_SUBTRACT) X(MESSAGE_MULTIPLY) X(MESSAGE_DIVIDE) \
    X(PAD_CONSTANT) X(PAD_REFLECT) X(PAD_REPLICATE) X(PAD_CIRCULAR) X(ALIGN_EDGES) X(ALIGN_FIRST) X(ALIGN_CORNERS) \
    X(REDUCE_NONE) X(REDUCE_MEAN) X(REDUCE_SUM) \
    X(CELL_TANH) X(CELL_RELU) X(CELL_GRU) X(CELL_LSTM) \
    X(SCORE_DOT) X(SCORE_ADDITIVE) X(SCORE_GATV2) \
    X(UNIFORM) X(NORMAL) X(INTEGERS) \
    X(HEADER_AUTO) X(HEADER_PRESENT) X(HEADER_ABSENT) \
    X(FIRST_ID_AUTO) X(FIRST_ID_ZERO) X(FIRST_ID_ONE)
/* clang-format on */
#define CONSTANT(name) {#name, WH_##name},

#define UNARY(name, flags, formulas, gradient, doc) {#name, doc, 1},
#define BINARY(name, flags, formulas, gradient, doc) {#name, doc, 2},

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
    static const struct {
        const char *name, *doc;
        int operands;
    } rows[] = {WH_UNARY_OPS(UNARY) WH_BINARY_OPS(BINARY)};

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
    PyObject *elementwise = dtypes ? PyList_New(0) : NULL;
    for (int i = 0; elementwise && i < WH_COUNT(rows); i++)
        append(&elementwise, Py_BuildValue("ssi", rows[i].name, rows[i].doc, rows[i].operands));
    PyObject *primitives = elementwise ? PyList_New(0) : NULL;
    for (const wh_prim_entry *at = wh_registered_prims(); primitives && at; at = at->next)
        if (!at->prim->writes)
            append(&primitives, Py_BuildValue("siii", at->prim->name, at->prim->inputs,
                                              at->prim->attrs, wh_output_count(at->prim)));
    return Py_BuildValue("{sNsNsNsNsN}", "operations", operations, "constants", constants, "dtypes",
                         dtypes, "elementwise", elementwise, "primitives", primitives);
}
