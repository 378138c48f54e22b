#include "tensor/device_lock.h"

#include "base/lock.h"
#include "tensor/device.h"

static WH_THREAD_LOCAL wh_guard *innermost;

static const wh_device *held_by(const wh_guard *guard)
{
    return guard ? guard->device : NULL;
}

static void free_buffer(wh_buffer *buffer)
{
    void *facts = buffer->facts;
    buffer->facts = NULL;
    buffer->device->deallocate(buffer);
    wh_object_release(facts);
}

void wh_buffer_release(wh_buffer *buffer)
{
    if (--buffer->refs > 0)
        return;
    if (innermost && innermost->device == buffer->device) {
        free_buffer(buffer);
        return;
    }
    wh_device_lock *lock = buffer->device->lock;
    buffer->next = lock->dropped;
    while (!atomic_compare_exchange_weak(&lock->dropped, &buffer->next, buffer))
        continue;
}

void wh_release_interpreter(void)
{
    wh_guard *outermost = innermost;
    while (outermost->outer)
        outermost = outermost->outer;
    if (!outermost->token)
        outermost->token = wh_begin_blocking(INT64_MAX);
}

static void switch_to(wh_guard *guard)
{
    const wh_device *from = held_by(innermost);
    const wh_device *to = held_by(guard);
    innermost = guard;
    if (from == to)
        return;
    if (from)
        pthread_mutex_unlock(&from->lock->mutex);
    if (!to)
        return;
    if (pthread_mutex_trylock(&to->lock->mutex) != 0) {
        wh_release_interpreter();
        pthread_mutex_lock(&to->lock->mutex);
    }
    wh_buffer *dropped = to->lock->dropped ? atomic_exchange(&to->lock->dropped, NULL) : NULL;
    for (wh_buffer *next = NULL; dropped; dropped = next) {
        next = dropped->next;
        free_buffer(dropped);
    }
}

void wh_lock_device(wh_guard *guard, const wh_device *device)
{
    *guard = (wh_guard){innermost, device, NULL, wh_uses_facts()};
    switch_to(guard);
}

void wh_begin_wait(wh_guard *guard)
{
    wh_lock_device(guard, NULL);
    wh_release_interpreter();
}

void wh_begin_upload(wh_guard *guard)
{
    wh_lock_device(guard, wh_uses_facts() ? innermost->device : NULL);
    wh_release_interpreter();
}

void wh_end_guard(wh_guard *guard)
{
    switch_to(guard->outer);
    wh_end_blocking(guard->token);
}

void wh_use_facts(void)
{
    innermost->uses_facts = true;
}

bool wh_uses_facts(void)
{
    return innermost && innermost->uses_facts;
}
