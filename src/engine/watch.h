/* Detecting another library's writes to data that a gradient needs. Memory shared through DLPack
 * can change while its version does not. So a checksum is taken when it is saved, and again before
 * the gradient reads it: two passes, and no copy. Memory that is exported after it was saved gets a
 * checksum of all its bytes at export. Memory that is never shared is never read.
 *
 * On a GPU a checksum makes the host wait, so the tape saves a copy of what is shared already. */
#ifndef WH_ENGINE_WATCH_H
#define WH_ENGINE_WATCH_H

#include "tensor/tensor.h"

/* Moves the tape's alias `x` to a copy, if another library could change it on a GPU. */
wh_status wh_unshare(wh_tensor *x);

/* Notes that a gradient needs the elements of dense `x`. The result is for wh_changed_outside. */
uint64_t wh_watch(const wh_tensor *x);

bool wh_changed_outside(const wh_tensor *x, uint64_t checksum);

/* Call before a storage becomes external by an export. */
wh_status wh_watch_export(wh_storage *storage);

#endif
