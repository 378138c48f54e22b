/* Reference counts for everything but tensors. A counted struct starts with a wh_object. */
#ifndef WH_BASE_OBJECT_H
#define WH_BASE_OBJECT_H

#include <stdatomic.h>
#include <stddef.h>

typedef struct wh_object {
    atomic_long refs;
    void (*finish)(void *self); /* releases what the object holds; may be NULL */
    struct wh_object *next_dead;
} wh_object;

/* `size` zeroed bytes with one reference. */
void *wh_object_new(size_t size, void (*finish)(void *self));

/* Frees an object whose count is 0. Objects that reach 0 during another's `finish` wait in a list,
 * so a chain of any length is freed without recursion. */
void wh_object_destroy(wh_object *object);

/* Decrements `*refs`, and is true if that was the last reference. A count of 1 means that no other
 * thread holds the object, so the usual case needs no locked instruction. */
#define WH_DROP_REFERENCE(refs)                                                                    \
    (atomic_load_explicit(refs, memory_order_acquire) == 1 ||                                      \
     atomic_fetch_sub_explicit(refs, 1, memory_order_acq_rel) == 1)

/* Both accept NULL. */
static inline void *wh_object_retain(void *object)
{
    if (object)
        atomic_fetch_add_explicit(&((wh_object *)object)->refs, 1, memory_order_relaxed);
    return object;
}

static inline void wh_object_release(void *object)
{
    if (object && WH_DROP_REFERENCE(&((wh_object *)object)->refs))
        wh_object_destroy(object);
}

#endif
