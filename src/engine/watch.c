#include "engine/watch.h"

#include "base/parallel.h"
#include "cpu/walk.h"
#include "engine/launch.h"

enum { NO_CHECKSUM = 0, LANES = 8, BLOCK_BYTES = 4096 };

typedef struct {
    wh_walk walk;
    int64_t count;
    _Atomic uint64_t total;
} summing;

/* One-to-one, so a change in one word is never lost. The shifts bring the high bits down: without
 * them two flipped signs would cancel. */
static uint64_t mix(uint64_t word)
{
    word = (word ^ word >> 32) * 0x9e3779b97f4a7c15U;
    return (word ^ word >> 29) * 0xd1342543de82ef95U;
}

static uint64_t block_checksum(const char *data, int64_t bytes, uint64_t position)
{
    uint64_t lanes[LANES] = {0};
    for (int64_t at = 0; at < bytes; at += (int64_t)sizeof lanes) {
        uint64_t words[LANES] = {0};
        if (bytes - at >= (int64_t)sizeof words)
            memcpy(words, data + at, sizeof words);
        else
            memcpy(words, data + at, (size_t)(bytes - at));
        for (int i = 0; i < LANES; i++)
            lanes[i] = mix(lanes[i] ^ words[i]) + 1;
    }
    uint64_t checksum = mix(position + 1);
    for (int i = 0; i < LANES; i++)
        checksum = mix(checksum ^ lanes[i]);
    return checksum;
}

/* The blocks' checksums are added, so the threads may take them in any order. */
static void sum_blocks(void *args, int64_t begin, int64_t end)
{
    summing *s = args;
    int64_t length = BLOCK_BYTES / s->walk.size;
    uint64_t total = 0;
    for (int64_t first = begin * length; first < end * length; first += length) {
        _Alignas(16) char gathered[BLOCK_BYTES];
        int64_t count = wh_min64(length, s->count - first);
        bool contiguous = wh_walk_is_contiguous(&s->walk);
        if (!contiguous)
            wh_walk_read(&s->walk, first, count, gathered);
        total += block_checksum(contiguous ? s->walk.data + first * s->walk.size : gathered,
                                count * s->walk.size, (uint64_t)first);
    }
    s->total += total;
}

/* A view in which each broadcast axis has one element. */
static wh_tensor without_repeats(const wh_tensor *x)
{
    wh_tensor view = {
        .dtype = x->dtype, .rank = x->rank, .storage = x->storage, .offset = x->offset};
    for (int d = 0; d < x->rank; d++) {
        view.shape[d] = x->strides[d] ? x->shape[d] : wh_min64(x->shape[d], 1);
        view.strides[d] = x->strides[d];
    }
    return view;
}

wh_status wh_unshare(wh_tensor *x)
{
    if (!x->storage->shared || x->storage->trusted)
        return WH_OK;
    wh_tensor view = without_repeats(x);
    view.place = x->storage->shared->device;
    wh_tensor *copy = wh_converted(&view, x->dtype);
    if (!copy)
        return wh_failure();
    wh_object_release(x->storage);
    x->storage = wh_object_retain(copy->storage);
    x->offset = 0;
    for (int d = 0; d < x->rank; d++)
        x->strides[d] = x->strides[d] ? copy->strides[d] : 0;
    wh_release(copy);
    return WH_OK;
}

static uint64_t checksum_of(const wh_tensor *x)
{
    wh_tensor view = without_repeats(x);
    summing s = {.count = wh_elements(&view)};
    if (s.count > 0) {
        wh_walk_start(&s.walk, &view, &view);
        wh_parallel_for(wh_ceil_div(s.count, BLOCK_BYTES / s.walk.size), wh_grain(BLOCK_BYTES / 16),
                        sum_blocks, &s);
    }
    return s.total == NO_CHECKSUM ? 1 : s.total;
}

static uint64_t checksum_of_all(wh_storage *storage)
{
    return checksum_of(&(wh_tensor){.dtype = WH_UINT8,
                                    .rank = 1,
                                    .storage = storage,
                                    .shape = {(int64_t)storage->bytes},
                                    .strides = {1}});
}

static bool may_change_outside(const wh_storage *storage)
{
    return storage && storage->external && !storage->trusted;
}

uint64_t wh_watch(const wh_tensor *x)
{
    if (may_change_outside(x->storage))
        return checksum_of(x);
    if (x->storage)
        atomic_store_explicit(&x->storage->saved, true, memory_order_relaxed);
    return NO_CHECKSUM;
}

bool wh_changed_outside(const wh_tensor *x, uint64_t checksum)
{
    if (!may_change_outside(x->storage))
        return false;
    if (x->storage->shared && wh_storage_fetch(x->storage) != WH_OK)
        return true;
    return checksum == NO_CHECKSUM ? checksum_of_all(x->storage) != x->storage->checksum
                                   : checksum_of(x) != checksum;
}

wh_status wh_watch_export(wh_storage *storage)
{
    if (storage->saved && !storage->external) {
        WH_TRY(wh_storage_fetch(storage));
        storage->checksum = checksum_of_all(storage);
    }
    return WH_OK;
}
