/* The samplers behind the loaders of wherry.graph. */
#include "binding.h"

#include "ops/graph/sampling/sampling.h"
#include "tensor/scope.h"

static PyObject *sample_hops(const argument *a)
{
    const int hops = a[3].count < 0 ? 0 : a[3].count;
    const wh_hop_options options = {INT(4), INT(5), TENSOR(6), TENSOR(7), (uint64_t)INT(8)};
    wh_tensor **results = PyMem_Calloc((size_t)hops + 2, sizeof(wh_tensor *));
    if (!results)
        return PyErr_NoMemory();
    const char *outer = wh_set_operation(TEXT(0));
    const wh_status status = wh_sample_hops(TENSOR(1), TENSOR(2), LIST(3), &options, results);
    wh_set_operation(outer);
    PyObject *list = tensors_result(status, hops + 2, results);
    PyMem_Free(results);
    return list;
}

static PyObject *mapped_rows(PyObject *array, wh_dtype dtype, wh_tensor *index)
{
    Py_buffer view;
    if (PyObject_GetBuffer(array, &view, PyBUF_STRIDES) < 0)
        return NULL;
    int64_t shape[WH_MAX_RANK];
    int64_t strides[WH_MAX_RANK];
    for (int d = 0; d < view.ndim && d < WH_MAX_RANK; d++) {
        shape[d] = view.shape[d];
        strides[d] = view.strides[d];
    }
    PyObject *rows =
        (size_t)view.itemsize == wh_dtype_size(dtype)
            ? tensor_result(wh_rows_of_memory(view.buf, dtype, view.ndim, shape, strides, index))
            : PyErr_Format(PyExc_TypeError, "the array's elements are not %s",
                           wh_dtype_name(dtype));
    PyBuffer_Release(&view);
    return rows;
}

/* clang-format off */
#define OPERATIONS(X) \
    X(sample_hops, "operation:n adjacency:t seeds:t fanouts:l replace:b disjoint:b weights:o excluded:o stream:i -> list[Tensor]", sample_hops(a)) \
    X(sampled_edges, "adjacency:t codes:t", tensor_result(wh_sampled_edges(TENSOR(0), TENSOR(1)))) \
    X(negative_edges, "adjacency:t count:i undirected:b bipartite:b stream:i", tensor_result(wh_negative_edges(TENSOR(0), INT(1), INT(3) ? WH_PAIRS_BIPARTITE : INT(2) ? WH_PAIRS_UNDIRECTED : WH_PAIRS_DIRECTED, (uint64_t)INT(4)))) \
    X(random_walk, "adjacency:t start:t walk_length:i p:f q:f", tensor_result(wh_random_walk(TENSOR(0), TENSOR(1), INT(2), REAL(3), REAL(4)))) \
    X(mapped_rows, "array:O dtype:d index:t -> Tensor", mapped_rows(OBJECT(0), DTYPE(1), TENSOR(2)))

OPERATIONS(DEFINE_CALL)
const operation sampling_operations[] = {OPERATIONS(TABLE_ENTRY) {NULL}};
/* clang-format on */
