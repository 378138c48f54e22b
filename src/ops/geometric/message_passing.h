/* The operands and attributes of the primitives that pass messages. */
#ifndef WH_OPS_GEOMETRIC_MESSAGE_PASSING_H
#define WH_OPS_GEOMETRIC_MESSAGE_PASSING_H

#include "ops/sparse/sparse.h"

/* Operands come in pairs, a tensor and its index. OUT gives only its shape. */
enum { OUT, A, B, GATE_A, GATE_B, GATE_RESULT, ROLES };
enum { OP, HOW, BY_EDGE, GATE_OP, ATTRS };
enum { COPY = WH_MESSAGE_DIVIDE + 1, NO_GATE };

typedef struct {
    wh_tensor *tensor, *index;
    bool by_edge;
} side;

static inline side side_of(const wh_call *call, int role)
{
    return (side){call->in[2 * (ptrdiff_t)role], call->in[2 * (ptrdiff_t)role + 1],
                  call->attr[BY_EDGE] >> role & 1};
}

/* Whether a call amounts to a product with the matrix of its edges, and is large enough to gain by
 * that. Only shapes decide, so a first call and a later one give the same bits. */
bool wh_is_edge_product(const wh_call *call);

/* Runs such a call on the CPU. With `mean` it also gives output 1 its data. `*result` stays NULL if
 * an index is out of range. */
wh_status wh_edge_product(const wh_call *call, bool mean, wh_tensor **result);

#endif
