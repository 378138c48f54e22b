/* Exporting and importing dense tensors through DLPack. Either way the storage is permanently
 * marked as external (tensor/storage.h). Patterns are never exported. */
#ifndef WH_IO_DLPACK_H
#define WH_IO_DLPACK_H

#include "tensor/tensor.h"

typedef enum { WH_COPY_NEVER, WH_COPY_ALWAYS, WH_COPY_IF_NEEDED } wh_copying;

/* A wh_dl_versioned or a wh_dl_legacy. */
typedef struct {
    void *record;
    bool versioned;
} wh_dl_managed;

/* These two fail with WH_ERR_UNSUPPORTED where the memory cannot be shared as asked. */

/* Sets `managed->record`, whose memory is on the host if `to_host`, and else where `x` is. On a GPU
 * it is ready for work on the default stream, and on `stream` unless that is NULL. Any thread may
 * call its deleter. */
wh_status wh_dlpack_export(wh_tensor *x, bool to_host, void *stream, wh_copying copying,
                           wh_dl_managed *managed);

/* A new reference to a tensor where the array is. On a GPU the array must be ready for work on the
 * default stream. If `target` is another place, the caller's move there is the copy. It takes
 * ownership of `managed` only on success. */
wh_tensor *wh_dlpack_import(wh_dl_managed managed, const struct wh_device *target,
                            wh_copying copying);

void wh_dlpack_delete(wh_dl_managed managed);

/* A producer's deleter may run any code, and a storage can be freed in the middle of an operation.
 * So deleters are queued until this is called, outside any operation. One whose GPU may still be
 * using the memory stays queued: the producer could give that to another stream at once. */
void wh_dlpack_run_deleters(void);

extern struct wh_dl_import *_Atomic wh_dlpack_pending;

static inline bool wh_dlpack_has_pending(void)
{
    return atomic_load_explicit(&wh_dlpack_pending, memory_order_relaxed) != NULL;
}

#endif
