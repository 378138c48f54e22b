/* Deferred execution, which `to_static` stands on.
 *
 * While a thread has a deferral, operations check their operands, record on the tape and make views
 * as they always do, but a kernel may wait in a queue. Its result then has a pending storage, and
 * whatever reads that, or writes memory that the queue reads, first runs the queue
 * (wh_storage_await). So no program can tell that anything waited. compiler/queue.c is the queue.
 */
#ifndef WH_ENGINE_LAZY_H
#define WH_ENGINE_LAZY_H

#include "engine/primitive.h"

typedef struct wh_deferral {
    /* Sets `*queued`, and gives the output a pending storage, if the kernel can wait. `prim` is
     * NULL for a launch of the library's own. */
    wh_status (*offer)(const wh_prim *prim, wh_kernel kernel, const wh_call *call,
                       struct wh_deferral *self, bool *queued);
    /* Runs a host step. */
    wh_status (*run_host_step)(const wh_prim *prim, const wh_call *call, struct wh_deferral *self);
} wh_deferral;

/* Sets this thread's deferral, or with NULL none, and returns the previous one. */
wh_deferral *wh_set_deferral(wh_deferral *next);
bool wh_is_deferring(void);

#endif
