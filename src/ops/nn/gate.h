/* ReLU and dropout of large tensors, whose gradients need a bit for each element. The plain forms
 * keep the whole result and a byte. The results are the same. */
#ifndef WH_OPS_NN_GATE_H
#define WH_OPS_NN_GATE_H

#include "ops/ops.h"

/* Whether `x` may be given to the other two, of which dropout needs 0 <= p < 1. */
bool wh_suits_gate(const wh_tensor *x);
wh_tensor *wh_gate_positive(wh_tensor *x);
wh_tensor *wh_gate_at_random(wh_tensor *x, double p);

#endif
