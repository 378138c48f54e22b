#include "core/scope.h"

#include "core/alloc.h"
#include "core/tensor.h"

enum { INLINE_SLOTS = 64 };

/* The overflow is freed whenever the last scope ends, so an exiting thread leaves nothing. */
static _Thread_local struct held {
    int depth;
    size_t count;
    wh_tensor *first[INLINE_SLOTS];
    wh_tensor **overflow;
    int64_t capacity;
} held;

static wh_tensor **slot(struct held *h, size_t i)
{
    return i < INLINE_SLOTS ? &h->first[i] : &h->overflow[i - INLINE_SLOTS];
}

wh_scope wh_enter(const char *operation)
{
    const char *outer = wh_operation();
    if (!outer)
        wh_set_operation(operation);
    held.depth++;
    return (wh_scope){held.count, outer};
}

wh_scope wh_scope_begin(void)
{
    return wh_enter(NULL);
}

wh_tensor *wh_adopt(wh_tensor *owned)
{
    struct held *h = &held;
    if (!owned || h->depth == 0)
        return owned;
    int64_t overflow = (int64_t)h->count + 1 - INLINE_SLOTS;
    if (overflow > h->capacity &&
        wh_reserve(&h->overflow, &h->capacity, overflow, sizeof(wh_tensor *))) {
        wh_release(owned);
        return NULL;
    }
    *slot(h, h->count++) = owned;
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
    struct held *h = &held;
    if (result && h->count > scope.mark_ && *slot(h, h->count - 1) == result)
        h->count--;
    else
        wh_retain(result);
    while (h->count > scope.mark_)
        wh_release(*slot(h, --h->count));
    if (h->depth > 0)
        h->depth--;
    if (h->overflow && h->count == 0) {
        wh_free(h->overflow);
        h->overflow = NULL;
        h->capacity = 0;
    }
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
