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

typedef struct wh_lazy_mode {
    /* Sets `*queued`, and gives the output a pending storage, if the kernel can wait. `prim` is
     * NULL for a launch of the library's own. */
    wh_status (*offer)(const wh_prim *prim, wh_kernel kernel, const wh_call *call,
                       struct wh_lazy_mode *self, bool *queued);
    /* Runs a host step. */
    wh_status (*run_host_step)(const wh_prim *prim, const wh_call *call, struct wh_lazy_mode *self);
} wh_lazy_mode;

/* Sets this thread's deferral, or with NULL none, and returns the previous one. */
wh_lazy_mode *wh_set_lazy_mode(wh_lazy_mode *next);
bool wh_is_lazy(void);

#endif
