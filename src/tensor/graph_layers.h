/* The operands and attributes of the primitives of graph layers, for them and for their kernels. */
#ifndef WH_TENSOR_GRAPH_LAYERS_H
#define WH_TENSOR_GRAPH_LAYERS_H

#include "tensor/operands.h"
#include "wherry/graph.h"

/* `aggregate`. A root weight without a root is for `x` itself. With WH_AG_KEEPS_SUMS, output 1 is
 * the sparse product alone. */
enum {
    WH_AG_PATTERN,
    WH_AG_VALUES,
    WH_AG_X,
    WH_AG_WEIGHT,
    WH_AG_ROOT,
    WH_AG_ROOT_WEIGHT,
    WH_AG_BIAS,
    WH_AG_OPERANDS
};
enum { WH_AG_TRANSPOSED, WH_AG_RELU, WH_AG_KEEPS_SUMS, WH_AG_ATTRS };

/* What aggregating before the dense product costs, as a share of doing so after it. Sizes that are
 * not known count as a square graph's. */
static inline double wh_cost_of_aggregating_first(const wh_tensor *structure, bool transposed,
                                                  const wh_tensor *weight)
{
    enum { GATHERED = 8 }; /* an element of a neighbour's row costs so many multiplications */
    const bool known = wh_shape_is_known(structure) && structure->nnz >= 0;
    const double targets = known ? (double)structure->shape[transposed] : 1;
    const double sources = known ? (double)structure->shape[!transposed] : 1;
    const double reads = GATHERED * (known ? (double)structure->nnz : GATHERED);
    const double in = (double)wh_max64(weight->shape[0], 1);
    const double out = (double)wh_max64(weight->shape[1], 1);
    return (1 + reads * in + targets * in * out) / (1 + reads * out + sources * in * out);
}

/* `graph_attention`. Its gradient's primitive has the result's gradient in place of the bias. With
 * WH_AT_SHARED the value is the key, which gets both gradients. */
enum {
    WH_AT_PATTERN,
    WH_AT_QUERY,
    WH_AT_KEY,
    WH_AT_VALUE,
    WH_AT_WEIGHT,
    WH_AT_FEATURES,
    WH_AT_FEATURE_WEIGHT,
    WH_AT_KEEP,
    WH_AT_BIAS,
    WH_AT_OPERANDS
};
enum { WH_AT_G = WH_AT_BIAS };
enum { WH_AT_SCORE, WH_AT_SHARED, WH_AT_SLOPE, WH_AT_KEPT_SCALE, WH_AT_ATTRS };

/* The variants of its kernel. The second's outputs are the gradients in the query, the key and the
 * value, and in the weight and the features' weight together, [1 + features, heads, width]. */
enum { WH_AT_RESULT, WH_AT_GRADIENTS, WH_AT_FEATURES_GRADIENT };

/* The variants of the kernel `segment_matmul`. */
enum { WH_SEGMENT_ROWS, WH_SEGMENT_OUTER };

#endif
