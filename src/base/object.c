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
    static WH_THREAD_LOCAL struct {
        wh_object *waiting;
        bool draining;
    } dead;

    wh_object *self = object;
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
