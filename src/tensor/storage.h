/* The memory of dense tensors.
 *
 * A storage has a copy of its bytes on the host, on accelerators, or both. A read adds the copy
 * that it needs, and a write drops all the others. So data built on the host, such as a pattern's
 * index maps, is uploaded to a device once. The list of copies is under the storage's wh_lock. */
#ifndef WH_TENSOR_STORAGE_H
#define WH_TENSOR_STORAGE_H

#include "base/object.h"
#include "wherry/base.h"

struct wh_device;

/* The pool's own; the pool's, but exported; or another library's. */
typedef enum { WH_BLOCK_PRIVATE, WH_BLOCK_EXPORTED, WH_BLOCK_IMPORTED } wh_block_kind;

/* A block of an accelerator's memory. A CUDA block starts at a multiple of WH_BLOCK_ALIGNMENT. */
enum { WH_BLOCK_ALIGNMENT = 256 };
typedef struct wh_buffer {
    const struct wh_device *device;
    void *handle;
    size_t bytes;
    struct wh_buffer *next;
    void *facts;     /* a wh_object that the next write drops; under the device's lock */
    atomic_int refs; /* its storage's, and one for each read that is waiting */
    _Atomic wh_block_kind kind;
    atomic_bool unwritten; /* since the pool gave it out */
} wh_buffer;

typedef struct wh_storage {
    wh_object object;
    _Atomic uint64_t version; /* counts writes in place, through any alias */
    char *_Atomic data;       /* the host's copy, or NULL */
    wh_buffer *_Atomic buffers;
    wh_buffer *_Atomic shared;             /* of those, the one that another library has too */
    struct wh_transfer *_Atomic transfers; /* the uploads and downloads under way */
    void *_Atomic facts;                   /* a wh_object that a write drops; see engine/facts.h */
    size_t bytes;
    bool owns_data;
    bool read_only;
    /* One copy has been shared through DLPack, and this is never reset: `shared`, or else the
     * host's. The other library may write there between any two calls without changing `version`,
     * and other external storages may overlap it. That copy never moves, and the others are made
     * again at each use. */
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

/* The address of the copy that is shared. CUDA's addresses differ from the host's. */
static inline uintptr_t wh_shared_address(const wh_storage *storage)
{
    return storage->shared ? (uintptr_t)storage->shared->handle : (uintptr_t)storage->data;
}

/* Whether a write to `a` could change `b`, which may be NULL. */
static inline bool wh_storages_overlap(const wh_storage *a, const wh_storage *b)
{
    return a == b || (a->external && b && b->external &&
                      wh_shared_address(a) < wh_shared_address(b) + b->bytes &&
                      wh_shared_address(b) < wh_shared_address(a) + a->bytes);
}

/* Whether `data` is known to hold its bytes. */
static inline bool wh_storage_is_on_host(const wh_storage *storage)
{
    return storage->data && !storage->shared;
}

/* These three may wait, and then give up the lock that the thread holds (tensor/device_lock.h). */

/* Downloads it, unless it is on the host. */
wh_status wh_storage_fetch(wh_storage *storage);

/* Reads a part of its copy on a device. */
wh_status wh_storage_read(wh_storage *storage, size_t offset, void *to, size_t bytes);

/* Uploads it, unless it has a copy on `device`. */
wh_status wh_storage_upload(wh_storage *storage, const struct wh_device *device);

/* The next three are for a launch on `device`. A buffer stays valid until it gives up its lock. */

/* Its copy there, or NULL. */
wh_buffer *wh_storage_find(wh_storage *storage, const struct wh_device *device);

/* Its copy there, uploaded if need be, for the sake of its `facts`. From here on the launch gives
 * up its lock only to read from a device, by wh_read_back or wh_fetch. */
wh_buffer *wh_storage_buffer(wh_storage *storage, const struct wh_device *device);

/* Drops what another library's write to an external storage would have left stale there. */
void wh_storage_distrust(wh_storage *storage, const struct wh_device *device);

/* Before a write: drops the facts, and every copy but `buffer`, or with NULL the host's. A shared
 * buffer always stays. */
void wh_storage_keep_only(wh_storage *storage, wh_buffer *buffer);

/* Frees all that it holds. A `finish` of another module's calls it. */
void wh_storage_finish(void *storage);

#endif
