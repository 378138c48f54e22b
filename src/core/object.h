/* Reference counts for everything but tensors. A counted struct starts with a wh_object. */
#ifndef WH_CORE_OBJECT_H
#define WH_CORE_OBJECT_H

#include <stdatomic.h>
#include <stddef.h>

typedef struct wh_object {
    atomic_long refs;
    void (*finish)(void *self); /* releases what the object holds; may be NULL */
    struct wh_object *next_dead;
} wh_object;

/* `size` zeroed bytes with one reference. */
void *wh_object_new(size_t size, void (*finish)(void *self));

/* Both accept NULL. Objects that die while another is being finished wait in a list, so a
 * chain of any length is freed without recursion. */
void *wh_object_retain(void *object);
void wh_object_release(void *object);

#endif
