/* Moving data between places, and to and from a caller's memory. */
#ifndef WH_ENGINE_TRANSFER_H
#define WH_ENGINE_TRANSFER_H

#include "tensor/device.h"

/* Fills new, contiguous `x` from row-major `data`, and `data` from any dense `x`. */
wh_status wh_copy_in(wh_tensor *x, const void *data);
wh_status wh_copy_out(wh_tensor *x, void *data);

/* `x`, which the caller has just built on the host, moved to `place`. */
wh_tensor *wh_moved_to(wh_tensor *x, const wh_device *place);

#endif
