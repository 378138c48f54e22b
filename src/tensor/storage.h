/* The memory of dense tensors.
 *
 * A storage has a copy of its bytes on the host, on accelerators, or both. A reader adds the copy
 * that it needs; a writer keeps only its own. So what the host has built, a pattern's maps above
 * all, crosses to a device once. */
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
    void *facts; /* an object that describes the content, until the next write */
} wh_buffer;

typedef struct wh_storage {
    wh_object object;
    _Atomic uint64_t version; /* counts writes in place, through any alias */
    char *_Atomic data;       /* the host's copy, or NULL */
    wh_buffer *_Atomic buffers;
    size_t bytes;
    bool owns_data;
    bool read_only;
    /* Another library has had the host's copy. It may write there between any two calls, unseen
     * by `version`, and other external storages may overlap it. That copy never moves. */
    atomic_bool external;
    bool trusted;        /* its lender called it read-only, and is believed */
    atomic_bool pending; /* it has no copy yet: the kernel that computes it waits in a queue */
    atomic_int queued;   /* how many of its references are those of such queues */
    _Atomic uint32_t transaction; /* the stamp of the last transaction to hold a write to it */
    atomic_bool saved;            /* a gradient has needed it; see engine/watch.h */
    uint64_t checksum;            /* if so, that of its bytes when it was external */
} wh_storage;

/* On an accelerator, or for any other `place` on the host. */
wh_storage *wh_storage_new(const struct wh_device *place, int64_t count, size_t size);

/* On host memory that outlives it. */
wh_storage *wh_storage_borrow(void *data, size_t bytes);

/* A pending one. wh_storage_fulfil gives it the copies of `result`, which nothing else holds. */
wh_storage *wh_storage_promise(size_t bytes);
wh_status wh_storage_fulfil(wh_storage *storage, wh_storage *result);

/* Comes before a read, or a write, of a storage that may be NULL: runs the queued kernels that
 * compute it, and for a write also those that read it. The hook does the running. */
void wh_set_flush_hook(wh_status (*flush)(wh_storage *storage, bool writing));
wh_status wh_storage_flush(wh_storage *storage, bool writing);

static inline wh_status wh_storage_await(wh_storage *storage, bool writing)
{
    return storage && (storage->pending || (writing && storage->queued))
               ? wh_storage_flush(storage, writing)
               : WH_OK;
}

/* Whether the one holder of `storage` may write over it unseen. */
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

/* Gives it a copy on the host. */
wh_status wh_storage_fetch(wh_storage *storage);

/* Its copy on `device`, made if need be. */
wh_buffer *wh_storage_buffer(wh_storage *storage, const struct wh_device *device);

/* Before a write: drops every copy but `buffer`, or with NULL the host's. */
void wh_storage_keep_only(wh_storage *storage, wh_buffer *buffer);

/* One recursive lock guards all that the library knows of accelerators. */
void wh_lock_devices(void);
void wh_unlock_devices(void);

#endif
