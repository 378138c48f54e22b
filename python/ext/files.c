/* Text files. */
#include "binding.h"

#include "io/matrix_market.h"

static PyObject *count_rows(const char *path)
{
    int64_t shape[2];
    PyObject *counts = tensor_result(wh_count_matrix_market_rows(path, shape, WH_MM_BLOCK_BYTES));
    return counts ? Py_BuildValue("[LL]N", (long long)shape[0], (long long)shape[1], counts) : NULL;
}

static PyObject *shape_in(const char *path)
{
    int64_t shape[2];
    return wh_matrix_market_shape(path, shape) == WH_OK
               ? Py_BuildValue("[LL]", (long long)shape[0], (long long)shape[1])
               : raise_error();
}

/* clang-format off */
#define OPERATIONS(X) \
    X(read_matrix_market, "path:p dtype:d", tensor_result(wh_read_matrix_market(TEXT(0), DTYPE(1)))) \
    X(read_matrix_market_rows, "path:p dtype:d begin:i end:i", tensor_result(wh_read_matrix_market_rows(TEXT(0), DTYPE(1), INT(2), INT(3), WH_MM_BLOCK_BYTES))) \
    X(matrix_market_shape, "path:p", shape_in(TEXT(0))) \
    X(count_matrix_market_rows, "path:p", count_rows(TEXT(0)))

OPERATIONS(DEFINE_CALL)
const operation file_operations[] = {OPERATIONS(TABLE_ENTRY) {NULL, NULL, NULL}};
/* clang-format on */
