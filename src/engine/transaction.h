/* Writes in place that happen all together or not at all, such as an optimizer's step. While a
 * thread has a transaction open, the kernels that it launches under wh_defer_writes are only
 * queued. They run when the transaction is committed, after everything that could fail. So they
 * must be kernels that allocate nothing and cannot meet a bad index. Accelerators' kernels are
 * never deferred. */
#ifndef WH_ENGINE_TRANSACTION_H
#define WH_ENGINE_TRANSACTION_H

#include "tensor/device.h"

typedef struct wh_transaction {
    struct wh_deferred_write *deferred;
    int64_t count, capacity;
    struct wh_transaction *outer;
    uint32_t stamp; /* set on each storage that a deferred kernel will write */
    bool deferring, writes_external;
} wh_transaction;

extern WH_THREAD_LOCAL wh_transaction *wh_open_transaction;

void wh_begin_transaction(wh_transaction *transaction);

/* Runs the deferred kernels if `status` is WH_OK, and otherwise drops them. */
wh_status wh_end_transaction(wh_transaction *transaction, wh_status status);

/* Commits what the open transaction, if any, holds so far. */
wh_status wh_flush_writes(void);

/* The same, but only if it will write the memory of `x`, which may be NULL. */
wh_status wh_flush_writes_to(const wh_tensor *x);

/* Sets whether launches are deferred, if a transaction is open, and returns what it was. */
static inline bool wh_defer_writes(bool deferring)
{
    wh_transaction *transaction = wh_open_transaction;
    bool was = transaction && transaction->deferring;
    if (transaction)
        transaction->deferring = deferring;
    return was;
}

static inline bool wh_is_deferring_writes(void)
{
    return wh_open_transaction && wh_open_transaction->deferring;
}

/* Queues a CPU kernel. It writes its output, and the operands in the call's `writes`. */
wh_status wh_defer_kernel(wh_status (*kernel)(const wh_call *), const wh_call *call);

/* Adds 1 to a 0-D int64 `counter` that has been fetched, at the same time as the kernels just
 * launched at `place` make their writes. The count stays on the host, so reading it never waits. */
wh_status wh_count_update(wh_tensor *counter, const wh_device *place);

#endif
