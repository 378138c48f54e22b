/* Each thread's stack of the tensors that its open scopes own. */
#include "tensor/scope.h"

#include "base/alloc.h"
#include "base/profile.h"
#include "base/thread.h"
#include "tensor/tensor.h"

#include <stdlib.h>

enum { KEPT_SLOTS = 256 };

/* `slots` is the thread's own block. If that overflows, it is a larger array, which is freed once
 * the stack is empty. */
static WH_THREAD_LOCAL struct {
    int depth;
    uint32_t count, capacity;
    wh_tensor **slots;
} held;

static void drop_array(void)
{
    if (held.capacity > KEPT_SLOTS)
        wh_free((void *)held.slots);
    held.slots = NULL;
    held.capacity = 0;
}

static void free_slots(void *block)
{
    drop_array();
    held.count = 0;
    free(block);
}

static __attribute__((noinline)) bool grow(void)
{
    static wh_thread_key key = {.finish = free_slots};
    size_t capacity = held.capacity ? 2 * (size_t)held.capacity : KEPT_SLOTS;
    void *slots = capacity > UINT32_MAX ? NULL
                  : held.capacity       ? wh_alloc((int64_t)capacity, sizeof(wh_tensor *))
                                        : wh_thread_block(&key, capacity * sizeof(wh_tensor *));
    if (!slots) {
        wh_set_error(WH_ERR_MEMORY, "not enough memory for a scope");
        return false;
    }
    if (held.count)
        memcpy(slots, (void *)held.slots, held.count * sizeof(wh_tensor *));
    drop_array();
    held.slots = (wh_tensor **)slots;
    held.capacity = (uint32_t)capacity;
    return true;
}

wh_scope wh_enter(const char *operation)
{
    const char *outer = wh_operation();
    if (!outer)
        wh_set_operation(operation);
    if (wh_is_profiling() && !outer && operation)
        wh_begin_event(operation, WH_FORWARD);
    held.depth++;
    return (wh_scope){held.count, outer};
}

wh_scope wh_scope_begin(void)
{
    return wh_enter(NULL);
}

wh_tensor *wh_adopt(wh_tensor *owned)
{
    if (!owned || held.depth == 0)
        return owned;
    if ((!held.slots || held.count == held.capacity) && !grow()) {
        wh_release(owned);
        return NULL;
    }
    held.slots[held.count++] = owned;
    return owned;
}

wh_status wh_adopt_all(int count, wh_tensor **owned, wh_status status)
{
    for (int i = 0; i < count; i++)
        if (status != WH_OK)
            wh_release(owned[i]);
        else if (owned[i] && !wh_adopt(owned[i]))
            status = WH_ERR_MEMORY;
    for (int i = 0; status != WH_OK && i < count; i++)
        owned[i] = NULL;
    return status;
}

wh_tensor *wh_scope_end(wh_scope scope, wh_tensor *result)
{
    if (result && held.count > scope.mark_ && held.slots[held.count - 1] == result)
        held.count--;
    else
        wh_retain(result);
    while (held.count > scope.mark_)
        wh_release(held.slots[--held.count]);
    if (held.depth > 0)
        held.depth--;
    if (held.capacity > KEPT_SLOTS && held.count == 0)
        drop_array();
    if (wh_is_profiling() && !scope.outer_ && wh_operation())
        wh_end_event();
    wh_set_operation(scope.outer_);
    return wh_adopt(result);
}

wh_status wh_leave(wh_scope scope, wh_status status)
{
    wh_scope_end(scope, NULL);
    return status;
}

wh_status wh_leave_with(wh_scope scope, wh_status status, int count, wh_tensor **results)
{
    for (int i = 0; i < count; i++)
        wh_retain(results[i]);
    return wh_adopt_all(count, results, wh_leave(scope, status));
}

void *wh_scratch(int64_t count, size_t size)
{
    wh_tensor *holder = wh_adopt(wh_tensor_blank());
    if (!holder)
        return NULL;
    holder->storage = wh_storage_new(NULL, count, size);
    return holder->storage ? holder->storage->data : NULL;
}

int wh_suspend_scopes(void)
{
    int depth = held.depth;
    held.depth = 0;
    return depth;
}

void wh_resume_scopes(int depth)
{
    held.depth = depth;
}
