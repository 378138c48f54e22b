/* Text files. */
#include "binding.h"

#include "io/formats/matrix_market.h"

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

/* An empty word is the default. */
static PyObject *write_matrix_market(const argument *a)
{
    wh_matrix_market_options options = {.format = *TEXT(2) ? TEXT(2) : NULL,
                                        .field = *TEXT(3) ? TEXT(3) : NULL,
                                        .symmetry = TEXT(4),
                                        .comment = TEXT(5)};
    return status_result(wh_write_matrix_market(TEXT(0), TENSOR(1), &options));
}

/* The matrix, and each side's ids or None. `kind` has the fields of a wh_graph_kind. */
static PyObject *read_edge_list(const argument *a)
{
    if (strlen(TEXT(7)) != (TEXT(7)[0] == ':' ? 2U : TEXT(7)[0] != '\0') ||
        (TEXT(7)[0] == ':' && TEXT(7)[1] != ':'))
        return PyErr_Format(PyExc_ValueError,
                            "read_edge_list: separator must be a comma, a semicolon, a tab, a "
                            "space or '::', not '%s'",
                            TEXT(7));
    if (a[9].count != 5)
        return PyErr_Format(PyExc_ValueError, "read_edge_list: kind must hold 5 numbers");
    const int64_t *given = a[9].items;
    wh_graph_kind kind = {given[0], given[1], given[2], given[3], given[4]};
    wh_edge_list_options options = {.undirected = INT(2),
                                    .renumber = INT(3),
                                    .first_id = INT(4),
                                    .nodes = INT(5),
                                    .header = (wh_header)INT(6),
                                    .separator = TEXT(7)[0],
                                    .column_count = a[8].count < 0 ? 0 : a[8].count,
                                    .columns = a[8].items};
    wh_tensor *results[3];
    results[0] = wh_read_edge_list_as(TEXT(0), DTYPE(1), &options, &kind, &results[1]);
    return tensors_result(results[0] ? WH_OK : wh_failure(), 3, results);
}

/* The features, the labels, and the queries or None. */
static PyObject *read_libsvm(const argument *a)
{
    wh_libsvm_options options = {
        .features = INT(2), .first_id = (wh_first_id)INT(3), .multilabel = INT(4)};
    wh_tensor *results[3] = {NULL, NULL, NULL};
    results[0] =
        wh_read_libsvm(TEXT(0), DTYPE(1), &options, &results[1], INT(5) ? &results[2] : NULL);
    return tensors_result(results[0] ? WH_OK : wh_failure(), 3, results);
}

/* clang-format off */
#define OPERATIONS(X) \
    X(read_matrix_market, "path:p dtype:d", tensor_result(wh_read_matrix_market(TEXT(0), DTYPE(1)))) \
    X(read_matrix_market_rows, "path:p dtype:d begin:i end:i", tensor_result(wh_read_matrix_market_rows(TEXT(0), DTYPE(1), INT(2), INT(3), WH_MM_BLOCK_BYTES))) \
    X(matrix_market_shape, "path:p -> list[int]", shape_in(TEXT(0))) \
    X(write_matrix_market, "path:p x:t format:n field:n symmetry:n comment:n -> None", write_matrix_market(a)) \
    X(read_edge_list, "path:p dtype:d undirected:b renumber:b first_id:i num_nodes:i header:i separator:n columns:l kind:l -> list[Any]", read_edge_list(a)) \
    X(read_index_list, "path:p limit:i", tensor_result(wh_read_index_list(TEXT(0), INT(1)))) \
    X(read_libsvm, "path:p dtype:d num_features:i first_id:i multilabel:b query_id:b -> list[Tensor]", read_libsvm(a)) \
    X(count_matrix_market_rows, "path:p -> tuple[list[int], Tensor]", count_rows(TEXT(0)))

OPERATIONS(DEFINE_CALL)
const operation file_operations[] = {OPERATIONS(TABLE_ENTRY) {NULL}};
/* clang-format on */
