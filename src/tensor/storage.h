/* The memory of dense tensors.
 *
 * A storage has a copy of its bytes on the host, on accelerators, or both. A read adds the copy
 * that it needs, and a write drops all the others. So data built on the host, such as a pattern's
 * index maps, is uploaded to a device once. */
#ifndef WH_TENSOR_STORAGE_H
#define WH_TENSOR_STORAGE_H

#include "base/object.h"
#include "wherry/base.h"

struct wh_device;

/* A block of an accelerator's memory. */
typedef struct wh_buffer {
    const struct wh_device *device;
    void *handle;
    size_t bytes;
    struct wh_buffer *next;
    void *facts; /* a wh_object derived from the content, cached until the next write */
} wh_buffer;

typedef struct wh_storage {
    wh_object object;
    _Atomic uint64_t version; /* counts writes in place, through any alias */
    char *_Atomic data;       /* the host's copy, or NULL */
    wh_buffer *_Atomic buffers;
    void *_Atomic facts; /* a wh_object that a write drops; see engine/facts.h */
    size_t bytes;
    bool owns_data;
    bool read_only;
    /* The host's copy has been shared through DLPack, and this is never reset. The other library
     * may write there between any two calls without changing `version`, and other external storages
     * may overlap it. That copy never moves. */
    atomic_bool external;
    bool trusted;        /* its producer marked it read-only, so it is taken not to change */
    atomic_bool pending; /* it has no copy yet: the kernel that computes it waits in a queue */
    atomic_int queued;   /* how many of its references those queues hold */
    atomic_int taped;    /* how many of them the tape has taken while it was pending */
    /* A pending storage may have a recipe in place of a queued kernel, and what a recipe reads has
     * a keepsake. Both are wh_objects, under wh_lock; see compiler/recipe.h. */
    void *_Atomic recipe, *_Atomic keepsake;
    _Atomic uint32_t transaction; /* the last transaction that deferred a write to it */
    atomic_bool saved;            /* a gradient has needed it; see engine/watch.h */
    uint64_t checksum;            /* if `saved`, of its bytes when it became external */
} wh_storage;

/* Allocates on `place` if that is an accelerator, and else on the host. */
wh_storage *wh_storage_new(const struct wh_device *place, int64_t count, size_t size);

/* Wraps host memory that it does not own, and that must outlive it. */
wh_storage *wh_storage_wrap(void *data, size_t bytes);

/* Call before giving a storage a buffer or a keepsake, which it must then free. */
void wh_storage_need_finish(wh_storage *storage);

/* A `pending` storage. wh_storage_fulfil moves into it the data of `result`, which nothing else
 * holds. */
wh_storage *wh_storage_promise(size_t bytes);
wh_status wh_storage_fulfil(wh_storage *storage, wh_storage *result);

/* Call wh_storage_await before a read or a write of a storage, which may be NULL. It runs the
 * queued kernels that compute it, and for a write also those that read it, through the hook. */
void wh_set_flush_hook(wh_status (*flush)(wh_storage *storage, bool writing));
wh_status wh_storage_flush(wh_storage *storage, bool writing);

static inline wh_status wh_storage_await(wh_storage *storage, bool writing)
{
    return storage && (storage->pending || (writing && (storage->queued || storage->keepsake)))
               ? wh_storage_flush(storage, writing)
               : WH_OK;
}

/* Whether `storage` has one holder and is not external, so that no one else would see a write. */
static inline bool wh_storage_is_private(const wh_storage *storage)
{
    return storage->object.refs == 1 && !storage->external;
}

/* Whether a write to `a` could change `b`, which may be NULL. */
static inline bool wh_storages_overlap(const wh_storage *a, const wh_storage *b)
{
    return a == b ||
           (a->external && b && b->external && (uintptr_t)a->data < (uintptr_t)b->data + b->bytes &&
            (uintptr_t)b->data < (uintptr_t)a->data + a->bytes);
}

/* Downloads it, unless it has a copy on the host. */
wh_status wh_storage_fetch(wh_storage *storage);

/* Its copy on `device`, uploaded if need be. */
wh_buffer *wh_storage_buffer(wh_storage *storage, const struct wh_device *device);

/* Before a write: drops the facts, and every copy but `buffer`, or with NULL the host's. */
void wh_storage_keep_only(wh_storage *storage, wh_buffer *buffer);

/* One recursive lock guards all of the library's accelerator state. */
void wh_lock_devices(void);
void wh_unlock_devices(void);

#endif
