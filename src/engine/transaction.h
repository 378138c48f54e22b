/* Writes in place that happen all together or not at all, such as an optimizer's step.
 *
 * While a thread has a batch open, the kernels that it launches under wh_hold are
 * only listed. They run when the batch is committed, after everything that could fail. So they must
 * be kernels that allocate nothing and meet no bad index. Accelerators' kernels are never held. */
#ifndef WH_ENGINE_TRANSACTION_H
#define WH_ENGINE_TRANSACTION_H

#include "tensor/device.h"

typedef struct wh_batch {
    struct wh_held *held;
    int64_t count, capacity;
    struct wh_batch *outer;
    uint32_t stamp; /* on each storage that a held kernel will write */
    bool holding, writes_exposed;
} wh_batch;

extern WH_THREAD_LOCAL wh_batch *wh_open_batch;

void wh_begin_batch(wh_batch *batch);

/* Runs the held kernels if `status` is WH_OK, and otherwise drops them. */
wh_status wh_end_batch(wh_batch *batch, wh_status status);

/* Commits what the open batch, if any, holds so far. */
wh_status wh_commit(void);

/* The same, but only if it will write the memory of `x`, which may be NULL. */
wh_status wh_settle(const wh_tensor *x);

/* Sets whether launches are held, if a batch is open, and returns what it was. */
static inline bool wh_hold(bool holding)
{
    wh_batch *batch = wh_open_batch;
    bool was = batch && batch->holding;
    if (batch)
        batch->holding = holding;
    return was;
}

static inline bool wh_is_holding(void)
{
    return wh_open_batch && wh_open_batch->holding;
}

/* Lists a kernel of the CPU. It writes its output or, having none, its first three operands. */
wh_status wh_hold_kernel(wh_status (*kernel)(const wh_call *), const wh_call *call);

#endif
