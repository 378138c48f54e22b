#include "core/object.h"

#include "core/alloc.h"

void *wh_object_new(size_t size, void (*finish)(void *self))
{
    wh_object *object = wh_alloc_zero(1, size);
    if (object) {
        atomic_init(&object->refs, 1);
        object->finish = finish;
    }
    return object;
}

void *wh_object_retain(void *object)
{
    if (object)
        atomic_fetch_add_explicit(&((wh_object *)object)->refs, 1, memory_order_relaxed);
    return object;
}

void wh_object_release(void *object)
{
    static _Thread_local struct {
        wh_object *waiting;
        bool draining;
    } dead;

    wh_object *self = object;
    if (!self || atomic_fetch_sub_explicit(&self->refs, 1, memory_order_acq_rel) != 1)
        return;
    if (!self->finish) {
        wh_free(self);
        return;
    }
    self->next_dead = dead.waiting;
    dead.waiting = self;
    if (dead.draining)
        return;
    dead.draining = true;
    while ((self = dead.waiting)) {
        dead.waiting = self->next_dead;
        self->finish(self);
        wh_free(self);
    }
    dead.draining = false;
}
