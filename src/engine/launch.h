/* Running a checked call on a device. */
#ifndef WH_ENGINE_LAUNCH_H
#define WH_ENGINE_LAUNCH_H

#include "base/lock.h"
#include "engine/primitive.h"

/* Converts the operands to the form that `prim` takes, and computes the outputs. */
wh_status wh_execute(const wh_prim *prim, wh_call *call, const wh_tensor *donated);

/* Runs a kernel at the call's place. */
wh_status wh_launch(wh_kernel kernel, const wh_call *call);

/* Copies `source`, which broadcasts and has the same dtype, into memory that it does not overlap.
 */
wh_status wh_copy_into(wh_tensor *target, wh_tensor *source);

/* Whether a primitive with this kernel and a composition would run the kernel at `place`. */
bool wh_uses_kernel(const wh_device *place, wh_kernel kernel);

/* A contiguous copy in `dtype`, owned and unrecorded, at the place of `x` or else the ambient one.
 * Like any result it may be pending, so wh_fetch comes before wh_data. */
wh_tensor *wh_converted(wh_tensor *x, wh_dtype dtype);

#endif
