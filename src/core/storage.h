/* The memory of dense tensors.
 *
 * A storage has a copy of its bytes on the host, on accelerators, or both. A reader adds the copy
 * that it needs; a writer keeps only its own. So what the host has built, a pattern's maps above
 * all, crosses to a device once. */
#ifndef WH_CORE_STORAGE_H
#define WH_CORE_STORAGE_H

#include "core/object.h"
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
} wh_storage;

/* On an accelerator, or for any other `place` on the host. */
wh_storage *wh_storage_new(const struct wh_device *place, int64_t count, size_t size);

/* On host memory that outlives it. */
wh_storage *wh_storage_borrow(void *data, size_t bytes);

/* Gives it a copy on the host. */
wh_status wh_storage_fetch(wh_storage *storage);

/* Its copy on `device`, made if need be. */
wh_buffer *wh_storage_buffer(wh_storage *storage, const struct wh_device *device);

/* Before a write: drops every copy but `buffer`, or with NULL the host's. */
void wh_storage_keep(wh_storage *storage, wh_buffer *buffer);

/* One recursive lock guards all that the library knows of accelerators. */
void wh_lock_devices(void);
void wh_unlock_devices(void);

#endif
