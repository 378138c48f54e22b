/* Lending dense tensors to other libraries, and borrowing theirs. Either way the storage is marked
 * as external for good (tensor/storage.h). Patterns are never lent. */
#ifndef WH_IO_DLPACK_H
#define WH_IO_DLPACK_H

#include "tensor/tensor.h"

typedef enum { WH_COPY_NEVER, WH_COPY_ALWAYS, WH_COPY_IF_NEEDED } wh_copying;

/* One of the two records of dlpack_abi.h. */
typedef struct {
    void *record;
    bool versioned;
} wh_dl_managed;

/* These two fail with WH_ERR_UNSUPPORTED where the memory cannot be shared as asked. */

/* Fills `loan->record`, which is on the host, and may be given back by any thread. */
wh_status wh_dlpack_export(wh_tensor *x, wh_copying copying, wh_dl_managed *managed);

/* A tensor on the CPU, owned. It takes over the loan only if it succeeds. */
wh_tensor *wh_dlpack_import(wh_dl_managed managed, wh_copying copying);

void wh_dlpack_delete(wh_dl_managed managed);

/* A lender may run any code when it gets its memory back, and a storage dies in the middle of the
 * library's work. So finished loans wait until this is called, from outside any operation. */
void wh_dlpack_run_deleters(void);

extern struct wh_dl_import *_Atomic wh_dlpack_pending;

static inline bool wh_dlpack_has_pending(void)
{
    return atomic_load_explicit(&wh_dlpack_pending, memory_order_relaxed) != NULL;
}

#endif
