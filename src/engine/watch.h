/* Noticing another library's writes to data that a gradient needs.
 *
 * Memory shared through DLPack changes without its version moving. So whoever saves it takes a
 * checksum of the elements, and takes it again before the gradient reads them: two passes, and no
 * copy. Memory that is shared only after it was saved gets one checksum, of all its bytes, as it is
 * exported. Memory that is never shared is never read. */
#ifndef WH_ENGINE_WATCH_H
#define WH_ENGINE_WATCH_H

#include "tensor/tensor.h"

/* Notes that a gradient needs the elements of dense `x`. The result is for wh_changed_outside. */
uint64_t wh_watch(const wh_tensor *x);

bool wh_changed_outside(const wh_tensor *x, uint64_t checksum);

/* Marks a storage as external, before another library gets its host's copy. */
void wh_mark_external(wh_storage *storage);

#endif
