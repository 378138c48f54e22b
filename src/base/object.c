#include "base/object.h"

#include "base/alloc.h"
#include "base/util.h"

void *wh_object_new(size_t size, void (*finish)(void *self))
{
    wh_object *object = wh_alloc_zero(1, size);
    if (object) {
        atomic_init(&object->refs, 1);
        object->finish = finish;
    }
    return object;
}

void wh_object_destroy(wh_object *object)
{
    static WH_THREAD_LOCAL wh_object
        *dead; /* the first to die stays last, until the others are freed */

    if (!object->finish) {
        wh_free(object);
        return;
    }
    object->next_dead = dead;
    dead = object;
    if (object->next_dead)
        return;
    object->finish(object);
    while (dead != object) {
        wh_object *next = dead;
        dead = next->next_dead;
        next->finish(next);
        wh_free(next);
    }
    dead = NULL;
    wh_free(object);
}
