/* Refusing a number that a dtype cannot hold: one outside an integer's range, or with an imaginary
 * part for a real dtype. Fractions are truncated and floats are rounded, as in a cast. Only numbers
 * from wh_scalar and its variants are checked; NULL and all other tensors pass. */
#ifndef WH_OPS_MATH_NUMBER_RANGE_H
#define WH_OPS_MATH_NUMBER_RANGE_H

#include "engine/primitive.h"

wh_status wh_need_fit(const wh_tensor *number, wh_dtype dtype);

/* wh_as_dtype after that check, for a caller's value that is to be written into a tensor. */
wh_tensor *wh_as_element(wh_tensor *value, wh_dtype dtype);

/* For the numbers among an elementwise primitive's operands, where they would wrap the result. */
wh_status wh_need_operands_fit(const wh_prim *prim, wh_tensor *const *operands, int count);

/* For `count` numbers from `start` by `step`, which are real tensors with data. */
wh_status wh_need_range_fit(const wh_tensor *start, const wh_tensor *step, int64_t count,
                            wh_dtype dtype);

#endif
