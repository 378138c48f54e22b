#include "accel/devices.h"

#include "accel/driver.h"
#include "accel/job.h"
#include "base/alloc.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

enum { MAX_DEVICES = 64, MOST_QUEUED = 1024 };

typedef struct {
    const wh_driver *driver;
    bool started, lost;
    int count;
    const char *why;
    wh_accelerator *open[MAX_DEVICES];
} backend;

static backend backends[] = {{.driver = &wh_cuda_driver}, {.driver = &wh_opencl_driver}};
static atomic_bool in_use;

/* Guards `backends`. Its holder takes a device's lock only to fork. */
static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;

static void for_each_lock(int (*apply)(pthread_mutex_t *mutex))
{
    for (backend *f = backends; f != backends + WH_COUNT(backends); f++)
        for (int i = 0; i < f->count; i++)
            if (f->open[i])
                apply(&f->open[i]->lock.mutex);
}

static void lock_all(void)
{
    pthread_mutex_lock(&opening);
    for_each_lock(pthread_mutex_lock);
}

static void unlock_all(void)
{
    for_each_lock(pthread_mutex_unlock);
    pthread_mutex_unlock(&opening);
}

/* After a fork, a driver's threads and its link to the device stay with the parent. */
static void lose_drivers(void)
{
    for (backend *f = backends; f != backends + WH_COUNT(backends); f++) {
        f->lost = f->started && f->count > 0;
        if (f->lost)
            f->why = "this process was forked after the driver had started; start processes by "
                     "spawning them";
    }
    unlock_all();
}

static void watch_forks(void)
{
    pthread_atfork(lock_all, unlock_all, lose_drivers);
}

static backend *backend_of(wh_device_kind kind)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    backend *f = &backends[kind - WH_CUDA];
    pthread_mutex_lock(&opening);
    if (!f->started) {
        f->count = (int)wh_min64(f->driver->start(&f->why), MAX_DEVICES);
        f->started = true;
    }
    pthread_mutex_unlock(&opening);
    return f;
}

int wh_device_count(wh_device_kind kind)
{
    if (kind != WH_CUDA && kind != WH_OPENCL)
        return kind == WH_CPU;
    const backend *f = backend_of(kind);
    return f->lost ? 0 : f->count;
}

bool wh_is_lost(const wh_accelerator *a)
{
    return backends[a->device.place.kind - WH_CUDA].lost;
}

wh_status wh_need_driver(const wh_accelerator *a)
{
    const backend *f = &backends[a->device.place.kind - WH_CUDA];
    return f->lost ? wh_fail(WH_ERR_STATE, "%s cannot be used: %s", a->name, f->why) : WH_OK;
}

static wh_status upload(const wh_buffer *buffer, const void *from, size_t bytes)
{
    wh_accelerator *a = wh_accelerator_of(buffer->device);
    WH_TRY(wh_need_driver(a));
    ((wh_buffer *)buffer)->unwritten = false;
    wh_guard guard;
    wh_begin_upload(&guard);
    wh_status status = bytes ? a->driver->upload(a, (wh_pointer){buffer, 0}, from, bytes) : WH_OK;
    wh_end_guard(&guard);
    return status;
}

static wh_status download(const wh_buffer *buffer, size_t offset, void *to, size_t bytes)
{
    wh_accelerator *a = wh_accelerator_of(buffer->device);
    WH_TRY(wh_need_driver(a));
    if (!bytes)
        return WH_OK;
    wh_guard guard;
    wh_begin_wait(&guard);
    a->queued = 0;
    wh_status status = a->driver->download(a, to, (wh_pointer){buffer, (int64_t)offset}, bytes);
    wh_end_guard(&guard);
    return status;
}

static wh_status limit_queue(const wh_device *device)
{
    return wh_accelerator_of(device)->queued < MOST_QUEUED ? WH_OK : wh_wait_for(device);
}

static wh_accelerator *open_device(const wh_driver *driver, wh_place place)
{
    wh_accelerator *a = wh_alloc_zero(1, sizeof *a);
    if (!a)
        return NULL;
    (void)snprintf(a->name, sizeof a->name, "%s:%d", driver->prefix, place.index);
    a->driver = driver;
    a->device = (wh_device){.name = a->name,
                            .place = place,
                            .lock = &a->lock,
                            .allocate = wh_pool_alloc,
                            .deallocate = wh_pool_free,
                            .upload = upload,
                            .download = download,
                            .limit_queue = limit_queue};
    pthread_mutex_init(&a->lock.mutex, NULL);
    wh_install_kernels(&a->device);
    if (driver->open(a) != WH_OK) {
        wh_free(a);
        return NULL;
    }
    in_use = true;
    return a;
}

const wh_device *wh_open_accelerator(wh_place place)
{
    backend *f = backend_of(place.kind);
    if (f->lost || f->count == 0)
        return wh_fail_null(f->lost ? WH_ERR_STATE : WH_ERR_VALUE,
                            "the device %s:%d cannot be used: %s", f->driver->prefix, place.index,
                            f->why);
    if (place.index < 0 || place.index >= f->count)
        return wh_fail_null(WH_ERR_VALUE, "there is no device %s:%d; the last is %s:%d",
                            f->driver->prefix, place.index, f->driver->prefix, f->count - 1);
    pthread_mutex_lock(&opening);
    if (!f->open[place.index])
        f->open[place.index] = open_device(f->driver, place);
    const wh_accelerator *a = f->open[place.index];
    pthread_mutex_unlock(&opening);
    return a ? &a->device : NULL;
}

bool wh_accelerator_in_use(void)
{
    return in_use;
}

const char *wh_model_of(const wh_device *device)
{
    return wh_accelerator_of(device)->model;
}

wh_status wh_wait_for(const wh_device *device)
{
    wh_accelerator *a = wh_accelerator_of(device);
    WH_TRY(wh_need_driver(a));
    wh_guard guard;
    wh_begin_wait(&guard);
    a->queued = 0;
    wh_status status = a->driver->wait(a);
    wh_end_guard(&guard);
    return status;
}

bool wh_bind_functions(void *library, const char *names, void *table)
{
    for (char *slot = table; library && *names; slot += sizeof(void *)) {
        char name[64];
        int length = (int)strcspn(names, " ");
        (void)snprintf(name, sizeof name, "%.*s", length, names);
        void *function = dlsym(library, name);
        if (!function)
            return false;
        memcpy(slot, &function, sizeof function);
        names += length + 1;
    }
    return library != NULL;
}
