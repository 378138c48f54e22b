#include "engine/transaction.h"

#include "base/alloc.h"
#include "engine/launch.h"

enum { MOST_OPERANDS = 4, WRITTEN_OPERANDS = 3 };

typedef struct wh_held {
    wh_status (*kernel)(const wh_call *);
    wh_call call;
    wh_tensor *in[MOST_OPERANDS], *out; /* owned */
    int64_t attr[WH_INDEX_ATTRS];
    wh_adam_settings settings;
} held;

WH_THREAD_LOCAL wh_batch *wh_open_batch;

void wh_begin_batch(wh_batch *batch)
{
    *batch = (wh_batch){.outer = wh_open_batch};
    wh_open_batch = batch;
}

static void mark(wh_batch *batch, const wh_tensor *x)
{
    static _Atomic uint32_t stamps;
    while (!batch->stamp)
        batch->stamp = ++stamps;
    atomic_store_explicit(&x->storage->batch, batch->stamp, memory_order_relaxed);
    batch->writes_exposed |= x->storage->exposed;
}

wh_status wh_hold_kernel(wh_status (*kernel)(const wh_call *), const wh_call *call)
{
    wh_batch *batch = wh_open_batch;
    if (call->in_count > MOST_OPERANDS || call->attr_count > WH_INDEX_ATTRS)
        return wh_fail(WH_ERR_STATE, "a kernel of %d operands cannot wait", call->in_count);
    WH_TRY(wh_reserve(&batch->held, &batch->capacity, batch->count + 1, sizeof(held)));
    held *h = &batch->held[batch->count++];
    h->kernel = kernel;
    h->call = *call;
    h->out = call->out ? wh_retain(call->out[0]) : NULL;
    if (h->out)
        mark(batch, h->out);
    for (int i = 0; i < call->in_count; i++) {
        h->in[i] = wh_retain(call->in[i]);
        if (!h->out && i < WRITTEN_OPERANDS)
            mark(batch, h->in[i]);
    }
    for (int i = 0; i < call->attr_count; i++)
        h->attr[i] = call->attr[i];
    if (call->settings)
        h->settings = *(const wh_adam_settings *)call->settings;
    return WH_OK;
}

static wh_status run_held(const wh_batch *batch)
{
    int64_t work = 0;
    for (int64_t i = 0; i < batch->count; i++)
        work = wh_max64(work, wh_elements(batch->held[i].in[0]));
    void *token = wh_begin_blocking(work);
    wh_status status = WH_OK;
    for (int64_t i = 0; status == WH_OK && i < batch->count; i++) {
        held *h = &batch->held[i];
        h->call.in = h->in;
        h->call.out = h->out ? &h->out : NULL;
        h->call.attr = h->attr;
        h->call.settings = &h->settings;
        status = h->kernel(&h->call);
    }
    wh_end_blocking(token);
    return status;
}

static wh_status empty(wh_batch *batch, wh_status status)
{
    if (!batch->count)
        return status;
    status = status ? status : run_held(batch);
    wh_batch done = *batch;
    *batch = (wh_batch){.outer = done.outer, .holding = done.holding};
    for (int64_t i = 0; i < done.count; i++) {
        wh_release(done.held[i].out);
        for (int j = 0; j < done.held[i].call.in_count; j++)
            wh_release(done.held[i].in[j]);
    }
    wh_free(done.held);
    return status;
}

wh_status wh_end_batch(wh_batch *batch, wh_status status)
{
    wh_open_batch = batch->outer;
    return empty(batch, status);
}

wh_status wh_commit(void)
{
    return wh_open_batch ? empty(wh_open_batch, WH_OK) : WH_OK;
}

wh_status wh_settle(const wh_tensor *x)
{
    wh_batch *batch = wh_open_batch;
    if (!batch || !batch->count || !x)
        return WH_OK;
    const wh_storage *storage = wh_is_sparse(x) ? x->values->storage : x->storage;
    bool written =
        storage && (storage->batch == batch->stamp || (batch->writes_exposed && storage->exposed));
    return written ? wh_commit() : WH_OK;
}
