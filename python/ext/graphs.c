/* The operations of wherry.graph. */
#include "binding.h"

#include "engine/facts.h"
#include "ops/graph/graph.h"
#include "pattern/pattern.h"

static PyObject *aggregate(const argument *a)
{
    wh_aggregate_options options = {TENSOR(2), TENSOR(3), TENSOR(4), TENSOR(5), INT(6)};
    return tensor_result(wh_aggregate(TENSOR(0), TENSOR(1), &options));
}

static PyObject *attention(const argument *a)
{
    wh_graph_attention_options options = {(wh_attention_score)INT(4),
                                          TENSOR(5),
                                          TENSOR(6),
                                          TENSOR(7),
                                          TENSOR(8),
                                          REAL(9),
                                          REAL(10),
                                          TENSOR(12)};
    wh_tensor *results[2] = {NULL};
    if (INT(11))
        return tensors_result(wh_graph_attention_weights(TENSOR(0), TENSOR(1), TENSOR(2), TENSOR(3),
                                                         &options, results),
                              2, results);
    results[0] = wh_graph_attention(TENSOR(0), TENSOR(1), TENSOR(2), TENSOR(3), &options);
    return tensors_result(results[0] ? WH_OK : wh_failure(), 1, results);
}

static PyObject *embedding_bag(const argument *a)
{
    wh_embedding_bag_options options = {
        (wh_scatter_mode)INT(2), TENSOR(3), TENSOR(4), INT(5), INT(6), INT(7)};
    return tensor_result(wh_embedding_bag(TENSOR(0), TENSOR(1), &options));
}

static PyObject *top_k_items(const argument *a)
{
    wh_tensor *results[2] = {NULL};
    return tensors_result(wh_top_k_items(TENSOR(0), TENSOR(1), INT(2), TENSOR(3), results), 2,
                          results);
}

/* Equal stamps mean equal elements or, of sparse tensors, one pattern. None is for a tensor whose
 * writes cannot be followed. */
static PyObject *stamp(const wh_tensor *x)
{
    if (wh_is_sparse(x) && x->structure->pattern)
        return PyLong_FromUnsignedLongLong(x->structure->pattern->serial);
    wh_content content = {0};
    if (x->storage && !x->identity && x->rank > 0 &&
        (wh_storage_await(x->storage, false) || wh_content_of(x, &content)))
        return raise_error();
    if (!content.serial)
        Py_RETURN_NONE;
    const Py_ssize_t bytes = x->rank * (Py_ssize_t)sizeof(int64_t);
    return Py_BuildValue("y#y#y#", (const char *)&content, (Py_ssize_t)sizeof content,
                         (const char *)x->shape, bytes, (const char *)x->strides, bytes);
}

/* clang-format off */
#define OPERATIONS(X) \
    X(aggregate, "adjacency:t x:t weight:o root:o root_weight:o bias:o relu:b -> Tensor", aggregate(a)) \
    X(edge_softmax, "adjacency:t scores:t", tensor_result(wh_edge_softmax(TENSOR(0), TENSOR(1)))) \
    X(embedding_bag, "input:t weight:t mode:i offsets:o per_sample_weights:o padding_idx:i include_last_offset:b sparse:b -> Tensor", embedding_bag(a)) \
    X(top_k_items, "users:t items:t k:i exclude:o -> list[Tensor]", top_k_items(a)) \
    X(graph_attention, "adjacency:t query:t key:t value:t score:i weight:o edge_attr:o attr_weight:o bias:o negative_slope:f dropout:f return_weights:b value_weight:o -> list[Tensor]", attention(a)) \
    X(scatter_rows, "src:t index:t reduce:i dim_size:v", tensor_result(wh_scatter_rows(TENSOR(0), TENSOR(1), INT(2), TENSOR(3)))) \
    X(segment_matmul, "inputs:t ptr:t other:t bias:o", tensor_result(wh_segment_matmul(TENSOR(0), TENSOR(1), TENSOR(2), TENSOR(3)))) \
    X(send_rows, "x:t weights:o src_index:t dst_index:t reduce:i size:v", tensor_result(wh_send_rows(TENSOR(0), TENSOR(1), TENSOR(2), TENSOR(3), INT(4), TENSOR(5)))) \
    X(stamp, "x:t -> object", stamp(TENSOR(0)))

OPERATIONS(DEFINE_CALL)
const operation graph_operations[] = {OPERATIONS(TABLE_ENTRY) {NULL}};
/* clang-format on */
