/* Changing a tensor in place, defined once: check, compute, write back, rebind the node. */
#ifndef WH_ENGINE_INPLACE_H
#define WH_ENGINE_INPLACE_H

#include "engine/primitive.h"

/* Gives dense `x` the value and the history of `result`, which has its shape and dtype. */
wh_status wh_write_back(wh_tensor *x, wh_tensor *result);

/* Replaces operand 0 with the result of `op`, computing straight into its memory if nothing is
 * recorded and the primitive allows. Such a primitive must check before its first write. */
wh_status wh_apply_in_place(const wh_op *op);

/* A write to a small part of `x` that the tape records, in three steps. `op` is what it amounts to,
 * and its gradient must need neither operand 0 nor the result. wh_record_write returns operand 0
 * with the history that it will have. The caller then writes, with gradients off, and if that
 * succeeds gives `x` that history. */
wh_tensor *wh_record_write(const wh_tensor *x, const wh_op *op);
void wh_take_history(wh_tensor *x, const wh_tensor *result);

/* Whether changing `x` with `operand` must be recorded on the tape or in a program. */
bool wh_write_is_recorded(const wh_tensor *x, const wh_tensor *operand);

#endif
