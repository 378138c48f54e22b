#include "tensor/storage.h"

#include "base/alloc.h"
#include "base/lock.h"
#include "tensor/device.h"

#include <pthread.h>

enum { INLINE_BYTES = 256, SCALAR_BYTES = 16 };

static pthread_mutex_t devices = PTHREAD_MUTEX_INITIALIZER;
static WH_THREAD_LOCAL int lock_depth;
static _Atomic int64_t fallbacks;
static wh_status (*flush_hook)(wh_storage *storage, bool writing);

void wh_lock_devices(void)
{
    if (lock_depth++ == 0)
        pthread_mutex_lock(&devices);
}

void wh_unlock_devices(void)
{
    if (--lock_depth == 0)
        pthread_mutex_unlock(&devices);
}

int64_t wh_host_fallbacks(void)
{
    return fallbacks;
}

static void drop_data(wh_storage *storage)
{
    char *data = atomic_load_explicit(&storage->data, memory_order_relaxed);
    atomic_store_explicit(&storage->data, NULL, memory_order_relaxed);
    if (storage->owns_data)
        wh_free(data);
}

void wh_storage_keep_only(wh_storage *storage, wh_buffer *buffer)
{
    if (storage->facts) {
        wh_lock(storage);
        void *facts = atomic_exchange(&storage->facts, NULL);
        wh_unlock(storage);
        wh_object_release(facts);
    }
    if (!storage->buffers)
        return;
    wh_lock_devices();
    for (wh_buffer *b = storage->buffers, *next = NULL; b; b = next) {
        void *facts = b->facts;
        next = b->next;
        b->facts = b->next = NULL;
        if (b != buffer)
            b->device->deallocate(b);
        wh_object_release(facts);
    }
    storage->buffers = buffer;
    if (buffer)
        drop_data(storage);
    wh_unlock_devices();
}

static void finish_storage(void *self)
{
    wh_storage_keep_only(self, NULL);
    drop_data(self);
    wh_object_release(((wh_storage *)self)->recipe);
    wh_object_release(((wh_storage *)self)->keepsake);
}

void wh_storage_need_finish(wh_storage *storage)
{
    if (!storage->object.finish)
        storage->object.finish = finish_storage;
}

wh_storage *wh_storage_wrap(void *data, size_t bytes)
{
    wh_storage *storage = wh_object_new(sizeof *storage, finish_storage);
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

static wh_status fetch(wh_storage *storage)
{
    const wh_buffer *buffer = storage->buffers;
    char *data = wh_alloc((int64_t)storage->bytes, 1);
    wh_status status =
        data ? buffer->device->download(buffer, 0, data, storage->bytes) : WH_ERR_MEMORY;
    if (status != WH_OK) {
        wh_free(data);
        return status;
    }
    fallbacks += storage->bytes > SCALAR_BYTES;
    storage->owns_data = true;
    storage->data = data;
    return WH_OK;
}

wh_status wh_storage_fetch(wh_storage *storage)
{
    WH_TRY(wh_storage_await(storage, false));
    if (storage->data)
        return WH_OK;
    wh_lock_devices();
    wh_status status = storage->data ? WH_OK : fetch(storage);
    wh_unlock_devices();
    return status;
}

static wh_buffer *upload(wh_storage *storage, const wh_device *device)
{
    wh_buffer *buffer = wh_storage_fetch(storage) ? NULL : device->allocate(device, storage->bytes);
    if (!buffer)
        return NULL;
    if (device->upload(buffer, storage->data, storage->bytes) != WH_OK) {
        device->deallocate(buffer);
        return NULL;
    }
    fallbacks += storage->bytes > SCALAR_BYTES;
    wh_storage_need_finish(storage);
    buffer->next = storage->buffers;
    storage->buffers = buffer;
    return buffer;
}

wh_buffer *wh_storage_buffer(wh_storage *storage, const wh_device *device)
{
    wh_lock_devices();
    wh_buffer *buffer = storage->buffers;
    while (buffer && buffer->device != device)
        buffer = buffer->next;
    buffer = buffer ? buffer : upload(storage, device);
    wh_unlock_devices();
    return buffer;
}
