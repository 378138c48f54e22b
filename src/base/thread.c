#include "base/thread.h"

#include <pthread.h>
#include <stdlib.h>

static unsigned long handle_of(wh_thread_key *key)
{
    unsigned long handle = key->handle;
    pthread_key_t made = 0;
    if (handle || pthread_key_create(&made, key->finish) != 0)
        return handle;
    if (!atomic_compare_exchange_strong(&key->handle, &handle, made + 1UL))
        pthread_key_delete(made);
    return key->handle;
}

void *wh_thread_block(wh_thread_key *key, size_t bytes)
{
    unsigned long handle = handle_of(key);
    void *block = handle ? pthread_getspecific((pthread_key_t)(handle - 1)) : NULL;
    if (block || !handle)
        return block;
    block = calloc(1, bytes);
    if (pthread_setspecific((pthread_key_t)(handle - 1), block) == 0)
        return block;
    free(block);
    return NULL;
}
