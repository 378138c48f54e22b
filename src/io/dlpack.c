#include "io/dlpack.h"

#include "base/alloc.h"
#include "cpu/walk.h"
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
    for (imported *d = atomic_exchange(&wh_dlpack_pending, NULL); d;) {
        imported done = *d;
        wh_free(d);
        wh_dlpack_delete(done.managed);
        d = done.next ? done.next : atomic_exchange(&wh_dlpack_pending, NULL);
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

/* Why `x` cannot be exported without a copy, or NULL. */
static const char *why_copy_is_needed(const wh_tensor *x, bool versioned)
{
    if (wh_is_accelerator(x->place))
        return "is on a device";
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

wh_status wh_dlpack_export(wh_tensor *x, wh_copying copying, wh_dl_managed *managed)
{
    WH_TRY(wh_need_data(x, "the tensor"));
    const char *obstacle = why_copy_is_needed(x, managed->versioned);
    if (obstacle && copying == WH_COPY_NEVER)
        return wh_fail(WH_ERR_UNSUPPORTED, "copy is False, but the tensor, of shape %s, %s",
                       WH_SHAPE(x), obstacle);
    bool copied = obstacle || copying == WH_COPY_ALWAYS;
    WH_TRY(wh_storage_await(x->storage, !copied));
    wh_tensor *alias = copied ? host_copy(x) : wh_fetch(x) ? NULL : wh_tensor_alias(x);
    exported *l = alias ? wh_alloc(1, sizeof *l) : NULL;
    if (!l) {
        wh_release(alias);
        return wh_failure();
    }
    wh_mark_external(alias->storage);
    wh_dl_tensor array = {.base = wh_data(alias),
                          .device_kind = WH_DL_CPU,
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
    wh_storage_keep_only(self, NULL);
    queue_deleter(((imported_storage *)self)->imported);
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
    if (a->device_kind != WH_DL_CPU && a->device_kind != WH_DL_CUDA_PINNED &&
        a->device_kind != WH_DL_ROCM_PINNED)
        return wh_fail(WH_ERR_UNSUPPORTED,
                       "the array is on DLPack device (%d, %d), and only the host's memory can be "
                       "shared; bring it to the CPU first",
                       a->device_kind, a->device_index);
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

/* Copies with wh_walk, which accepts unaligned data. The kernels do not. */
static wh_tensor *copy_of(const wh_tensor *outside)
{
    wh_tensor *x = wh_tensor_new_on(&wh_host, outside->dtype, outside->rank, outside->shape);
    if (x && wh_elements(x) > 0) {
        wh_walk walk;
        wh_walk_start(&walk, outside, outside);
        wh_walk_read(&walk, 0, wh_elements(x), wh_data(x));
    }
    return x;
}

static wh_tensor *wrap_memory(const wh_tensor *outside, imported *d, bool read_only)
{
    wh_tensor *x = wh_tensor_blank();
    imported_storage *b = x ? wh_object_new(sizeof *b, finish_imported) : NULL;
    if (!b) {
        wh_release(x);
        return NULL;
    }
    b->imported = d;
    b->storage.data = outside->storage->data;
    b->storage.bytes = outside->storage->bytes;
    b->storage.read_only = read_only || may_repeat_elements(outside);
    b->storage.external = true;
    b->storage.trusted = read_only;
    x->storage = &b->storage;
    x->offset = outside->offset;
    wh_tensor_set_shape(x, outside->dtype, outside->rank, outside->shape);
    memcpy(x->strides, outside->strides, sizeof x->strides);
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

wh_tensor *wh_dlpack_import(wh_dl_managed managed, wh_copying copying)
{
    const wh_dl_versioned *v = managed.record;
    const wh_dl_legacy *legacy = managed.record;
    if (managed.versioned && v->major != WH_DL_MAJOR)
        return wh_fail_null(WH_ERR_UNSUPPORTED, "the capsule is of DLPack %u.%u, and not of %d.x",
                            v->major, v->minor, WH_DL_MAJOR);
    wh_tensor outside = {.storage = &(wh_storage){.data = NULL}};
    if (describe(managed.versioned ? &v->array : &legacy->array, &outside, outside.storage))
        return NULL;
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
    d->managed = managed;
    bool copied = !aligned || wh_elements(&outside) == 0 || copying == WH_COPY_ALWAYS;
    const wh_tensor *own = own_export(managed);
    wh_tensor *x = copied ? copy_of(&outside)
                   : own
                       ? wh_tensor_alias(own)
                       : wrap_memory(&outside, d, managed.versioned && v->flags & WH_DL_READ_ONLY);
    if (!x) {
        wh_free(d);
        return NULL;
    }
    x->place = &wh_host;
    if (copied || own)
        queue_deleter(d);
    return x;
}
