#include "io/dlpack.h"

#include "accel/sharing.h"
#include "base/alloc.h"
#include "cpu/walk.h"
#include "engine/launch.h"
#include "engine/place.h"
#include "engine/transfer.h"
#include "engine/watch.h"
#include "io/dlpack_abi.h"
#include "tensor/device.h"

#include <stdlib.h>

static const uint8_t kinds[WH_DTYPE_COUNT] = {
    WH_DL_BOOL,  WH_DL_UINT,   WH_DL_INT,   WH_DL_INT,   WH_DL_INT,     WH_DL_INT,
    WH_DL_FLOAT, WH_DL_BFLOAT, WH_DL_FLOAT, WH_DL_FLOAT, WH_DL_COMPLEX, WH_DL_COMPLEX};

/* Deleters */

typedef struct wh_dl_import {
    wh_dl_managed managed;
    const wh_device *place;
    void *event; /* on a GPU, follows the last work on its memory */
    struct wh_dl_import *next;
} imported;

imported *_Atomic wh_dlpack_pending;

void wh_dlpack_delete(wh_dl_managed managed)
{
    wh_dl_versioned *versioned = managed.record;
    wh_dl_legacy *legacy = managed.record;
    if (managed.versioned && versioned->deleter)
        versioned->deleter(versioned);
    else if (!managed.versioned && legacy->deleter)
        legacy->deleter(legacy);
}

static void queue_deleter(imported *d)
{
    d->next = wh_dlpack_pending;
    while (!atomic_compare_exchange_weak(&wh_dlpack_pending, &d->next, d))
        continue;
}

/* A deleter can release another import, so chains are handled by a loop, not by recursion. */
void wh_dlpack_run_deleters(void)
{
    static WH_THREAD_LOCAL bool running;
    if (running)
        return;
    running = true;
    imported *busy = NULL;
    for (imported *d = atomic_exchange(&wh_dlpack_pending, NULL); d;) {
        imported done = *d;
        if (done.event && !wh_is_done(done.place, done.event)) {
            d->next = busy;
            busy = d;
        } else {
            wh_free(d);
            wh_dlpack_delete(done.managed);
        }
        d = done.next ? done.next : atomic_exchange(&wh_dlpack_pending, NULL);
    }
    for (imported *next = NULL; busy; busy = next) {
        next = busy->next;
        queue_deleter(busy);
    }
    running = false;
}

/* Export */

/* `alias` has no autograd history, so any thread may release it. */
typedef struct {
    union {
        wh_dl_legacy legacy;
        wh_dl_versioned versioned;
    };
    wh_tensor *alias;
} exported;

static void delete_export(exported *l)
{
    wh_release(l->alias);
    wh_free(l);
    wh_dlpack_run_deleters();
}

static void delete_legacy(wh_dl_legacy *self)
{
    delete_export(self->context);
}

static void delete_versioned(wh_dl_versioned *self)
{
    delete_export(self->context);
}

/* Why `x` cannot be exported at `place` without a copy, or NULL. */
static const char *why_copy_is_needed(const wh_tensor *x, const wh_device *place, bool versioned)
{
    const wh_buffer *shared = x->storage->shared;
    if (wh_is_accelerator(x->place) && x->place != place)
        return "is on a device";
    if (x->storage->external && (shared ? shared->device : &wh_host) != place)
        return "is a view of memory that is shared on another device";
    if (x->flags & (WH_IS_NUMBER | WH_IS_CONSTANT))
        return "is a constant";
    if (x->storage->read_only && !versioned)
        return "is read-only, which DLPack cannot say before version 1";
    return NULL;
}

static wh_tensor *host_copy(wh_tensor *x)
{
    wh_tensor *copy = wh_tensor_new_on(&wh_host, x->dtype, x->rank, x->shape);
    if (copy && wh_copy_out(x, wh_data(copy)) == WH_OK)
        return copy;
    wh_release(copy);
    return NULL;
}

/* Marks the memory of `x` as external, and finds its first element. */
static wh_status share(const wh_tensor *x, const wh_device *place, void *stream, void **base)
{
    WH_TRY(wh_storage_await(x->storage, true));
    WH_TRY(wh_watch_export(x->storage));
    if (wh_is_accelerator(place)) {
        WH_TRY(wh_export_buffer(x->storage, place));
        WH_TRY(wh_hand_over(place, stream));
    } else {
        WH_TRY(wh_fetch(x));
        x->storage->external = true;
    }
    char *start = x->storage->shared ? x->storage->shared->handle : x->storage->data;
    *base = start + x->offset * (int64_t)wh_dtype_size(x->dtype);
    return WH_OK;
}

wh_status wh_dlpack_export(wh_tensor *x, bool to_host, void *stream, wh_copying copying,
                           wh_dl_managed *managed)
{
    WH_TRY(wh_need_data(x, "the tensor"));
    const bool remote = wh_is_accelerator(x->place) && !to_host;
    const wh_device *place = remote ? x->place : &wh_host;
    if (remote && !wh_can_share(place))
        return wh_fail(WH_ERR_UNSUPPORTED,
                       "the tensor is on %s, and OpenCL's memory cannot be shared; use cpu()",
                       place->name);
    const char *obstacle = why_copy_is_needed(x, place, managed->versioned);
    if (obstacle && copying == WH_COPY_NEVER)
        return wh_fail(WH_ERR_UNSUPPORTED, "copy is False, but the tensor, of shape %s, %s",
                       WH_SHAPE(x), obstacle);
    bool copied = obstacle || copying == WH_COPY_ALWAYS;
    wh_tensor *alias = !copied  ? wh_tensor_alias(x)
                       : remote ? wh_converted(x, x->dtype)
                                : host_copy(x);
    exported *l = alias ? wh_alloc(1, sizeof *l) : NULL;
    void *base = NULL;
    if (!l || share(alias, place, stream, &base) != WH_OK) {
        wh_free(l);
        wh_release(alias);
        return wh_failure();
    }
    wh_dl_tensor array = {.base = base,
                          .device_kind = remote ? WH_DL_CUDA : WH_DL_CPU,
                          .device_index = place->place.index,
                          .rank = x->rank,
                          .type = {kinds[x->dtype], (uint8_t)(8 * wh_dtype_size(x->dtype)), 1},
                          .shape = alias->shape,
                          .strides = alias->strides};
    uint64_t flags = copied ? WH_DL_COPIED : x->storage->read_only ? WH_DL_READ_ONLY : 0;
    if (managed->versioned)
        l->versioned =
            (wh_dl_versioned){WH_DL_MAJOR, WH_DL_MINOR, l, delete_versioned, flags, array};
    else
        l->legacy = (wh_dl_legacy){array, l, delete_legacy};
    l->alias = alias;
    managed->record = l;
    return WH_OK;
}

/* Import */

typedef struct {
    wh_storage storage;
    imported *imported;
} imported_storage;

static void finish_imported(void *self)
{
    imported *d = ((imported_storage *)self)->imported;
    wh_storage_finish(self);
    if (d && wh_is_accelerator(d->place))
        d->event = wh_record_event(d->place);
    if (d)
        queue_deleter(d);
}

static const wh_device *find_place(const wh_dl_tensor *a)
{
    if (a->device_kind == WH_DL_CPU || a->device_kind == WH_DL_CUDA_PINNED ||
        a->device_kind == WH_DL_ROCM_PINNED)
        return &wh_host;
    if (a->device_kind == WH_DL_CUDA)
        return wh_device_at((wh_place){WH_CUDA, a->device_index});
    return wh_fail_null(WH_ERR_UNSUPPORTED,
                        "the array is on DLPack device (%d, %d), and only the host's memory and "
                        "CUDA's can be shared; bring it to the CPU first",
                        a->device_kind, a->device_index);
}

static wh_status find_dtype(wh_dl_type type, wh_dtype *dtype)
{
    static const char *const names[] = {"int", "uint", "float", NULL, "bfloat", "complex", "bool"};
    for (int code = 0; code < WH_DTYPE_COUNT; code++) {
        *dtype = (wh_dtype)code;
        if (type.lanes == 1 && type.kind == kinds[code] && type.bits == 8 * wh_dtype_size(*dtype))
            return WH_OK;
    }
    if (type.lanes == 1 && type.kind == WH_DL_UINT && type.bits == 16)
        return wh_fail(WH_ERR_TYPE,
                       "the array is uint16, which may hold numbers or the bits of bfloat16; copy "
                       "it by to_tensor, with dtype=\"int32\" or dtype=\"bfloat16\"");
    if (type.lanes == 1 && type.kind < WH_COUNT(names) && names[type.kind])
        return wh_fail(WH_ERR_TYPE, "the array is %s%d, which no tensor can be; cast it first",
                       names[type.kind], type.bits);
    return wh_fail(WH_ERR_TYPE,
                   "no tensor has the array's dtype, of DLPack code %d, %d bits and %d lanes",
                   type.kind, type.bits, type.lanes);
}

/* Gives `x` the array's dtype, shape and strides, and `memory` the bytes that those reach. */
static wh_status describe(const wh_dl_tensor *a, wh_tensor *x, wh_storage *memory)
{
    wh_dtype dtype = WH_AUTO;
    WH_TRY(find_dtype(a->type, &dtype));
    WH_TRY(wh_check_shape(a->rank, a->shape));
    WH_TRY(wh_check_dense_size(a->rank, a->shape));
    wh_tensor_set_shape(x, dtype, a->rank, a->shape);
    wh_set_contiguous_strides(x);
    if (wh_elements(x) == 0)
        return WH_OK;
    int64_t size = (int64_t)wh_dtype_size(dtype);
    __extension__ __int128 below = 0, span = 1;
    for (int d = 0; d < x->rank && span <= INT64_MAX; d++) {
        x->strides[d] = a->strides && x->shape[d] > 1 ? a->strides[d] : x->strides[d];
        __extension__ __int128 reach = (__int128)x->strides[d] * (x->shape[d] - 1);
        below -= reach < 0 ? reach : 0;
        span += reach < 0 ? -reach : reach;
    }
    __extension__ __int128 low = (__int128)(uintptr_t)a->base + a->byte_offset - below * size;
    if (!a->base || span > INT64_MAX / 16 || low <= 0 || low + span * size > UINTPTR_MAX)
        return wh_fail(WH_ERR_VALUE, "an array of shape %s and strides %s cannot lie at address %p",
                       WH_SHAPE(x), wh_numbers_text(x->rank, x->strides).text, a->base);
    x->offset = (int64_t)below;
    memory->data = (char *)a->base + a->byte_offset - x->offset * size;
    memory->bytes = (size_t)(span * size);
    return WH_OK;
}

/* False if each axis's stride exceeds the span of the finer axes, as in any slice or transpose. */
static bool may_repeat_elements(const wh_tensor *x)
{
    for (int d = 0; d < x->rank; d++) {
        int64_t finer = 0;
        for (int e = 0; e < x->rank; e++)
            if (e != d && llabs(x->strides[e]) <= llabs(x->strides[d]))
                finer += llabs(x->strides[e]) * (x->shape[e] - 1);
        if (x->shape[d] > 1 && llabs(x->strides[d]) <= finer)
            return true;
    }
    return false;
}

/* Copies an array that is empty or on the host. wh_walk accepts unaligned data, unlike kernels. */
static wh_tensor *copy_of(const wh_tensor *outside)
{
    wh_tensor *x = wh_tensor_new_on(outside->place, outside->dtype, outside->rank, outside->shape);
    if (x && wh_elements(x) > 0) {
        wh_walk walk;
        wh_walk_start(&walk, outside, outside);
        wh_walk_read(&walk, 0, wh_elements(x), wh_data(x));
    }
    return x;
}

/* Kernels choose their vectors by a tensor's offset. So on a GPU the storage starts where a block
 * could, which is still inside the producer's, and the offset makes up for it. The tensor has no
 * deleter yet. */
static wh_tensor *wrap_memory(const wh_tensor *outside, bool read_only)
{
    const bool remote = wh_is_accelerator(outside->place);
    char *data = outside->storage->data;
    const size_t margin = remote ? (uintptr_t)data % WH_BLOCK_ALIGNMENT : 0;
    wh_tensor *x = wh_tensor_blank();
    wh_storage *s = x ? wh_object_new(sizeof(imported_storage), finish_imported) : NULL;
    if (s) {
        x->storage = s;
        s->data = remote ? NULL : data;
        s->bytes = outside->storage->bytes + margin;
    }
    if (!s || (remote && wh_import_buffer(s, outside->place, data - margin))) {
        wh_release(x);
        return NULL;
    }
    s->read_only = read_only || may_repeat_elements(outside);
    s->external = true;
    s->trusted = read_only;
    x->place = outside->place;
    x->offset = outside->offset + (int64_t)(margin / wh_dtype_size(outside->dtype));
    wh_tensor_set_shape(x, outside->dtype, outside->rank, outside->shape);
    memcpy(x->strides, outside->strides, sizeof x->strides);
    return x;
}

/* The array's bytes are copied first, since they may be unaligned. */
static wh_tensor *copy_on_gpu(const wh_tensor *outside, wh_tensor *bytes)
{
    wh_tensor *aligned = wh_converted(bytes, WH_UINT8);
    if (!aligned)
        return NULL;
    wh_tensor_set_shape(aligned, outside->dtype, outside->rank, outside->shape);
    memcpy(aligned->strides, outside->strides, sizeof aligned->strides);
    aligned->offset = outside->offset;
    if (wh_is_contiguous(aligned))
        return aligned;
    wh_tensor *x = wh_converted(aligned, aligned->dtype);
    wh_release(aligned);
    return x;
}

/* A tensor on the array's memory or on a copy. On success `d` goes with that memory. */
static wh_tensor *adopt(const wh_tensor *outside, imported *d, bool read_only, bool copied)
{
    const wh_tensor bytes = {.dtype = WH_UINT8,
                             .rank = 1,
                             .place = outside->place,
                             .storage = outside->storage,
                             .shape = {(int64_t)outside->storage->bytes},
                             .strides = {1}};
    wh_tensor *wrapped = wrap_memory(copied ? &bytes : outside, read_only);
    if (!wrapped)
        return NULL;
    wh_tensor *x = copied ? copy_on_gpu(outside, wrapped) : wh_retain(wrapped);
    if (x)
        ((imported_storage *)wrapped->storage)->imported = d;
    wh_release(wrapped);
    return x;
}

/* The tensor behind one of our own exports, or NULL. Sharing its storage lets both sides see the
 * count of writes. */
static const wh_tensor *own_export(wh_dl_managed managed)
{
    const exported *l = managed.record;
    bool own = managed.versioned ? ((wh_dl_versioned *)managed.record)->deleter == delete_versioned
                                 : ((wh_dl_legacy *)managed.record)->deleter == delete_legacy;
    return own ? l->alias : NULL;
}

wh_tensor *wh_dlpack_import(wh_dl_managed managed, const wh_device *target, wh_copying copying)
{
    const wh_dl_versioned *v = managed.record;
    const wh_dl_legacy *legacy = managed.record;
    if (managed.versioned && v->major != WH_DL_MAJOR)
        return wh_fail_null(WH_ERR_UNSUPPORTED, "the capsule is of DLPack %u.%u, and not of %d.x",
                            v->major, v->minor, WH_DL_MAJOR);
    const wh_dl_tensor *array = managed.versioned ? &v->array : &legacy->array;
    const wh_device *place = find_place(array);
    wh_tensor outside = {.place = place, .storage = &(wh_storage){.data = NULL}};
    if (!place || describe(array, &outside, outside.storage))
        return NULL;
    if (target && target != place && copying == WH_COPY_NEVER)
        return wh_fail_null(WH_ERR_UNSUPPORTED, "copy is False, but the array is on %s, not on %s",
                            place->name, target->name);
    if (target && target != place)
        copying = WH_COPY_IF_NEEDED;
    size_t size = wh_dtype_size(outside.dtype);
    bool aligned = (uintptr_t)outside.storage->data % size == 0;
    if (!aligned && copying == WH_COPY_NEVER)
        return wh_fail_null(WH_ERR_UNSUPPORTED,
                            "copy is False, but the address %p of the %s array is not a multiple "
                            "of %zu",
                            wh_data(&outside), wh_dtype_name(outside.dtype), size);
    imported *d = wh_alloc(1, sizeof *d);
    if (!d)
        return NULL;
    *d = (imported){.managed = managed, .place = place};
    bool empty = wh_elements(&outside) == 0;
    bool copied = !aligned || empty || copying == WH_COPY_ALWAYS;
    const wh_tensor *own = copied ? NULL : own_export(managed);
    bool read_only = managed.versioned && v->flags & WH_DL_READ_ONLY;
    bool finished = own || empty || (copied && place == &wh_host);
    wh_tensor *x = own        ? wh_tensor_alias(own)
                   : finished ? copy_of(&outside)
                              : adopt(&outside, d, read_only, copied);
    if (!x) {
        wh_free(d);
        return NULL;
    }
    x->place = place;
    if (finished)
        queue_deleter(d);
    return x;
}
