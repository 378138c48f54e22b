#include "tensor/storage.h"

#include "base/alloc.h"
#include "base/lock.h"
#include "tensor/device.h"
#include "tensor/device_lock.h"

enum { INLINE_BYTES = 256, SCALAR_BYTES = 16 };

/* A copy that is being made. No lock is held meanwhile, so a write may overtake it. */
typedef struct wh_transfer {
    struct wh_transfer *next;
    char *source;  /* an upload's */
    bool outdated; /* by a write */
    bool orphaned; /* that write dropped `source`, and its last upload must free it */
} transfer;

static _Atomic int64_t fallbacks;
static wh_status (*flush_hook)(wh_storage *storage, bool writing);

int64_t wh_host_fallbacks(void)
{
    return fallbacks;
}

/* Returns the host's copy if the caller must free it. */
static char *detach_data(wh_storage *storage)
{
    char *data = atomic_load_explicit(&storage->data, memory_order_relaxed);
    atomic_store_explicit(&storage->data, NULL, memory_order_relaxed);
    bool in_use = false;
    for (transfer *t = storage->transfers; t; t = t->next)
        if (t->source == data)
            in_use = t->orphaned = storage->owns_data;
    return storage->owns_data && !in_use ? data : NULL;
}

/* Takes `buffer` out of a list, and is false if it was not there. */
static bool unlink_buffer(wh_buffer **list, wh_buffer *buffer)
{
    while (*list && *list != buffer)
        list = &(*list)->next;
    if (!*list)
        return false;
    *list = buffer->next;
    buffer->next = NULL;
    return true;
}

static void drop_facts(wh_buffer *buffer)
{
    void *facts = buffer->facts;
    buffer->facts = NULL;
    wh_object_release(facts);
}

void wh_storage_keep_only(wh_storage *storage, wh_buffer *buffer)
{
    if (!storage->facts && !storage->buffers && !storage->transfers)
        return;
    wh_lock(storage);
    void *facts = storage->facts ? atomic_exchange(&storage->facts, NULL) : NULL;
    wh_buffer *kept = storage->shared ? storage->shared : buffer;
    wh_buffer *others = storage->buffers;
    char *data = NULL;
    if (!kept || unlink_buffer(&others, kept)) {
        atomic_store_explicit(&storage->buffers, kept, memory_order_release);
        data = buffer ? detach_data(storage) : NULL;
    } else {
        others = NULL; /* a racing write elsewhere has dropped `buffer`, and stands */
    }
    for (transfer *t = storage->transfers; t; t = t->next)
        t->outdated = true;
    wh_unlock(storage);
    wh_object_release(facts);
    wh_free(data);
    if (buffer)
        drop_facts(buffer);
    for (wh_buffer *next = NULL; others; others = next) {
        next = others->next;
        wh_buffer_release(others);
    }
}

void wh_storage_distrust(wh_storage *storage, const wh_device *device)
{
    wh_buffer *buffer = wh_storage_find(storage, device);
    if (!buffer)
        return;
    drop_facts(buffer);
    wh_lock(storage);
    wh_buffer *list = storage->buffers;
    bool dropped = buffer != storage->shared && unlink_buffer(&list, buffer);
    storage->buffers = list;
    wh_unlock(storage);
    if (dropped)
        wh_buffer_release(buffer);
}

void wh_storage_finish(void *storage)
{
    wh_storage *s = storage;
    atomic_store_explicit(&s->shared, NULL, memory_order_relaxed);
    wh_storage_keep_only(s, NULL);
    wh_free(detach_data(s));
    wh_object_release(s->recipe);
    wh_object_release(s->keepsake);
}

void wh_storage_need_finish(wh_storage *storage)
{
    if (!storage->object.finish)
        storage->object.finish = wh_storage_finish;
}

wh_storage *wh_storage_wrap(void *data, size_t bytes)
{
    wh_storage *storage = wh_object_new(sizeof *storage, wh_storage_finish);
    if (storage) {
        atomic_init(&storage->data, data);
        storage->bytes = bytes;
    }
    return storage;
}

/* A small storage shares one block with its bytes, and at first needs no `finish`. */
static wh_storage *new_inline(size_t bytes)
{
    enum { HEAD = (sizeof(wh_storage) + 15) / 16 * 16 };
    wh_storage *storage = wh_object_new(HEAD + bytes, NULL);
    if (storage) {
        atomic_init(&storage->data, (char *)storage + HEAD);
        storage->bytes = bytes;
    }
    return storage;
}

wh_storage *wh_storage_new(const wh_device *place, int64_t count, size_t size)
{
    size_t bytes = 0;
    if (count < 0 || __builtin_mul_overflow((uint64_t)count, size, &bytes))
        bytes = SIZE_MAX;
    if (!wh_is_accelerator(place) && bytes <= INLINE_BYTES)
        return new_inline(bytes);
    wh_storage *storage = wh_storage_wrap(NULL, bytes);
    if (!storage)
        return NULL;
    storage->owns_data = true;
    if (wh_is_accelerator(place))
        atomic_init(&storage->buffers, place->allocate(place, bytes));
    else
        atomic_init(&storage->data, wh_alloc(count, size));
    if (storage->data || storage->buffers)
        return storage;
    wh_object_release(storage);
    return NULL;
}

wh_storage *wh_storage_promise(size_t bytes)
{
    wh_storage *storage = wh_storage_wrap(NULL, bytes);
    if (storage) {
        storage->owns_data = true;
        atomic_init(&storage->pending, true);
    }
    return storage;
}

wh_status wh_storage_fulfil(wh_storage *storage, wh_storage *result)
{
    char *data = result->owns_data ? atomic_exchange(&result->data, NULL)
                                   : wh_alloc((int64_t)storage->bytes, 1);
    if (!result->owns_data && !data)
        return WH_ERR_MEMORY;
    if (!result->owns_data)
        memcpy(data, result->data, storage->bytes);
    storage->buffers = atomic_exchange(&result->buffers, NULL);
    storage->data = data;
    storage->pending = false;
    return WH_OK;
}

void wh_set_flush_hook(wh_status (*flush)(wh_storage *storage, bool writing))
{
    flush_hook = flush;
}

wh_status wh_storage_flush(wh_storage *storage, bool writing)
{
    WH_TRY(flush_hook(storage, writing));
    if (storage->pending)
        return wh_fail(WH_ERR_STATE, "a tensor has no value, because the to_static function that "
                                     "made it failed or was interrupted before it was computed");
    return WH_OK;
}

static wh_status refuse_race(void)
{
    return wh_fail(WH_ERR_STATE, "another thread wrote to a tensor while it was read");
}

wh_status wh_storage_read(wh_storage *storage, size_t offset, void *to, size_t bytes)
{
    wh_lock(storage);
    wh_buffer *buffer = storage->shared ? storage->shared : storage->buffers;
    if (buffer)
        buffer->refs++;
    wh_unlock(storage);
    if (!buffer)
        return refuse_race();
    /* A write that has begun holds the lock until its kernel is queued. */
    wh_guard guard;
    wh_lock_device(&guard, buffer->device);
    wh_status status = buffer->device->download(buffer, offset, to, bytes);
    wh_buffer_release(buffer);
    wh_end_guard(&guard);
    return status;
}

static void begin_transfer(wh_storage *storage, transfer *t, bool uploading)
{
    wh_lock(storage);
    *t = (transfer){storage->transfers, uploading ? storage->data : NULL, false, false};
    storage->transfers = t;
    wh_unlock(storage);
}

/* Under the storage's lock. Returns what the caller must free. */
static char *end_transfer(wh_storage *storage, const transfer *t)
{
    transfer *first = storage->transfers;
    transfer **link = &first;
    while (*link != t)
        link = &(*link)->next;
    *link = t->next;
    storage->transfers = first;
    bool last = t->orphaned;
    for (const transfer *other = first; other; other = other->next)
        last = last && other->source != t->source;
    return last ? t->source : NULL;
}

/* The host's copy of shared memory is renewed in place, since other threads may be reading it. */
static wh_status download(wh_storage *storage, bool *done)
{
    char *data = wh_alloc((int64_t)storage->bytes, 1);
    if (!data)
        return WH_ERR_MEMORY;
    transfer t;
    begin_transfer(storage, &t, false);
    wh_status status = wh_storage_read(storage, 0, data, storage->bytes);
    wh_lock(storage);
    end_transfer(storage, &t);
    *done = status == WH_OK && !t.outdated;
    if (*done && !storage->data) {
        storage->owns_data = true;
        storage->data = data;
        data = NULL;
    } else if (*done && storage->shared && memcmp(storage->data, data, storage->bytes) != 0) {
        memcpy(storage->data, data, storage->bytes);
    }
    wh_unlock(storage);
    fallbacks += *done && storage->bytes > SCALAR_BYTES;
    wh_free(data);
    return status;
}

wh_status wh_storage_fetch(wh_storage *storage)
{
    WH_TRY(wh_storage_await(storage, false));
    for (bool done = false; !done && !wh_storage_is_on_host(storage);)
        WH_TRY(download(storage, &done));
    return WH_OK;
}

static wh_buffer *find(const wh_storage *storage, const wh_device *device)
{
    wh_buffer *buffer = storage->buffers;
    while (buffer && buffer->device != device)
        buffer = buffer->next;
    return buffer;
}

wh_buffer *wh_storage_find(wh_storage *storage, const wh_device *device)
{
    wh_lock(storage);
    wh_buffer *buffer = find(storage, device);
    wh_unlock(storage);
    return buffer;
}

/* The new copy is discarded if a write or another thread's upload overtook it. */
static wh_status upload(wh_storage *storage, const wh_device *device)
{
    /* The launch has brought its operands, and a download would give up its lock. */
    WH_TRY(wh_uses_facts() ? WH_OK : wh_storage_fetch(storage));
    wh_buffer *buffer = device->allocate(device, storage->bytes);
    if (!buffer)
        return wh_failure();
    transfer t;
    begin_transfer(storage, &t, true);
    wh_status status = t.source          ? device->upload(buffer, t.source, storage->bytes)
                       : wh_uses_facts() ? refuse_race()
                                         : WH_OK;
    wh_lock(storage);
    char *orphan = end_transfer(storage, &t);
    bool kept = status == WH_OK && t.source && !t.outdated && !find(storage, device);
    if (kept) {
        wh_storage_need_finish(storage);
        buffer->next = storage->buffers;
        storage->buffers = buffer;
    }
    wh_unlock(storage);
    fallbacks += kept && storage->bytes > SCALAR_BYTES;
    wh_free(orphan);
    if (!kept)
        wh_buffer_release(buffer);
    return status;
}

wh_status wh_storage_upload(wh_storage *storage, const wh_device *device)
{
    while (!wh_storage_find(storage, device))
        WH_TRY(upload(storage, device));
    return WH_OK;
}

wh_buffer *wh_storage_buffer(wh_storage *storage, const wh_device *device)
{
    wh_use_facts();
    wh_buffer *buffer = NULL;
    while (!(buffer = wh_storage_find(storage, device)))
        if (upload(storage, device) != WH_OK)
            break;
    return buffer;
}
