#include "ops/graph/graph.h"

static wh_tensor *edge_softmax(wh_tensor *adjacency, wh_tensor *scores)
{
    if (wh_need_adjacency(adjacency) || wh_need_dense(scores, "scores") ||
        wh_need_real(scores, "scores"))
        return NULL;
    if (scores->rank == 0 || !wh_may_equal(scores->shape[0], adjacency->structure->nnz))
        return wh_fail_null(WH_ERR_VALUE,
                            "scores of shape %s must have a row for each of %" PRId64 " edges",
                            WH_SHAPE(scores), adjacency->structure->nnz);
    scores = wh_kind_of(scores->dtype) < WH_KIND_FLOAT ? wh_widen(scores) : scores;
    return WH_MAP(row_softmax, scores, adjacency->structure);
}

wh_tensor *wh_edge_softmax(wh_tensor *adjacency, wh_tensor *scores)
{
    WH_OPERATION("edge_softmax", edge_softmax(adjacency, scores));
}
