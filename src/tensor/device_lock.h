/* Each accelerator has a lock, which guards its pool, its kernels, its buffers' facts and the order
 * of its queue. A thread holds at most one: it gives that up to take another, or to wait. So there
 * is no order of locks to get wrong. Guards nest, and live on the stack. */
#ifndef WH_TENSOR_DEVICE_LOCK_H
#define WH_TENSOR_DEVICE_LOCK_H

#include "tensor/storage.h"

#include <pthread.h>

typedef struct wh_device_lock {
    pthread_mutex_t mutex;
    wh_buffer *_Atomic dropped; /* released without the lock; its next holder frees them */
} wh_device_lock;

typedef struct wh_guard {
    struct wh_guard *outer;
    const struct wh_device *device; /* whose lock is held, or NULL */
    void *token;                    /* the outermost guard's, from wh_begin_blocking */
    bool uses_facts;
} wh_guard;

void wh_lock_device(wh_guard *guard, const struct wh_device *device);

/* Inside a guard, gives up the interpreter's lock. That is taken again only when the outermost
 * guard ends, so no thread waits for it while it holds a device's. */
void wh_release_interpreter(void);

/* Gives up any device's lock, and the interpreter's. */
void wh_begin_wait(wh_guard *guard);

/* The same, except that a launch keeps its device's lock once it has called wh_use_facts. */
void wh_begin_upload(wh_guard *guard);

/* Returns to the lock that was held before. */
void wh_end_guard(wh_guard *guard);

/* Notes that the running launch may hold pointers into buffers' facts until it ends. */
void wh_use_facts(void);
bool wh_uses_facts(void);

/* Never blocks, and any thread may call it. The last reference frees the block and its facts. */
void wh_buffer_release(wh_buffer *buffer);

#endif
