#include "engine/transaction.h"

#include "base/alloc.h"
#include "engine/launch.h"

enum { MAX_OPERANDS = 8, MAX_ATTRS = 8 };

typedef struct wh_deferred_write {
    wh_status (*kernel)(const wh_call *);
    wh_call call;
    wh_tensor *in[MAX_OPERANDS], *out; /* owned */
    int64_t attr[MAX_ATTRS];
} deferred;

WH_THREAD_LOCAL wh_transaction *wh_open_transaction;

void wh_begin_transaction(wh_transaction *transaction)
{
    *transaction = (wh_transaction){.outer = wh_open_transaction};
    wh_open_transaction = transaction;
}

static void mark(wh_transaction *transaction, const wh_tensor *x)
{
    static _Atomic uint32_t stamps;
    while (!transaction->stamp)
        transaction->stamp = ++stamps;
    atomic_store_explicit(&x->storage->transaction, transaction->stamp, memory_order_relaxed);
    transaction->writes_external |= x->storage->external;
}

wh_status wh_defer_kernel(wh_status (*kernel)(const wh_call *), const wh_call *call)
{
    wh_transaction *transaction = wh_open_transaction;
    if (call->in_count > MAX_OPERANDS || call->attr_count > MAX_ATTRS)
        return wh_fail(WH_ERR_STATE, "a kernel of %d operands cannot wait", call->in_count);
    WH_TRY(wh_reserve(&transaction->deferred, &transaction->capacity, transaction->count + 1,
                      sizeof(deferred)));
    deferred *h = &transaction->deferred[transaction->count++];
    h->kernel = kernel;
    h->call = *call;
    h->out = call->out ? wh_retain(call->out[0]) : NULL;
    if (h->out)
        mark(transaction, h->out);
    for (int i = 0; i < call->in_count; i++) {
        h->in[i] = wh_retain(call->in[i]);
        if (wh_in_set(call->writes, i))
            mark(transaction, h->in[i]);
    }
    for (int i = 0; i < call->attr_count; i++)
        h->attr[i] = call->attr[i];
    return WH_OK;
}

static wh_status increment(const wh_call *call)
{
    int64_t *count = wh_data(call->in[0]);
    *count = WH_WRAP(*count, +, 1);
    return WH_OK;
}

wh_status wh_count_update(wh_tensor *counter, const wh_device *place)
{
    wh_storage_keep_only(counter->storage, NULL);
    wh_call call = {.in = &counter, .in_count = 1, .writes = WH_0};
    const wh_buffer *shared = counter->storage->shared;
    if (shared) {
        WH_TRY(increment(&call));
        return shared->device->upload(shared, counter->storage->data, counter->storage->bytes);
    }
    return wh_is_deferring_writes() && !wh_is_accelerator(place) ? wh_defer_kernel(increment, &call)
                                                                 : increment(&call);
}

static wh_status run_deferred(const wh_transaction *transaction)
{
    int64_t work = 0;
    for (int64_t i = 0; i < transaction->count; i++)
        work = wh_max64(work, wh_elements(transaction->deferred[i].in[0]));
    void *token = wh_begin_blocking(work);
    wh_status status = WH_OK;
    for (int64_t i = 0; status == WH_OK && i < transaction->count; i++) {
        deferred *h = &transaction->deferred[i];
        h->call.in = h->in;
        h->call.out = h->out ? &h->out : NULL;
        h->call.attr = h->attr;
        status = h->kernel(&h->call);
    }
    wh_end_blocking(token);
    return status;
}

static wh_status commit_or_drop(wh_transaction *transaction, wh_status status)
{
    if (!transaction->count)
        return status;
    status = status ? status : run_deferred(transaction);
    wh_transaction done = *transaction;
    *transaction = (wh_transaction){.outer = done.outer, .deferring = done.deferring};
    for (int64_t i = 0; i < done.count; i++) {
        wh_release(done.deferred[i].out);
        for (int j = 0; j < done.deferred[i].call.in_count; j++)
            wh_release(done.deferred[i].in[j]);
    }
    wh_free(done.deferred);
    return status;
}

wh_status wh_end_transaction(wh_transaction *transaction, wh_status status)
{
    wh_open_transaction = transaction->outer;
    return commit_or_drop(transaction, status);
}

wh_status wh_flush_writes(void)
{
    return wh_open_transaction ? commit_or_drop(wh_open_transaction, WH_OK) : WH_OK;
}

wh_status wh_flush_writes_to(const wh_tensor *x)
{
    wh_transaction *transaction = wh_open_transaction;
    if (!transaction || !transaction->count || !x)
        return WH_OK;
    const wh_storage *storage = wh_is_sparse(x) ? x->values->storage : x->storage;
    bool written = storage && (storage->transaction == transaction->stamp ||
                               (transaction->writes_external && storage->external));
    return written ? wh_flush_writes() : WH_OK;
}
