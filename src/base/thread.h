/* Per-thread blocks, for data that is too large to be WH_THREAD_LOCAL. */
#ifndef WH_BASE_THREAD_H
#define WH_BASE_THREAD_H

#include <stdatomic.h>
#include <stddef.h>

typedef struct {
    void (*finish)(void *block); /* frees the block, on its thread, as that exits */
    atomic_ulong handle;         /* the system's key plus 1; 0 until the first use */
} wh_thread_key;

/* This thread's block for `key`, from calloc at the first call. NULL, with no error set, if there
 * is no memory. */
void *wh_thread_block(wh_thread_key *key, size_t bytes);

#endif
